// Finds words in all past sessions, by a scan with no index.
//
// A source is a transcript, a snapshot or content that was cut. It holds passages: prompts, replies, tool inputs and
// results. A passage matches if it has all the words. Parsing is the slow part, so a source goes through three steps:
//
// 1. It is skipped if its raw bytes lack a word, or if it has nothing that could beat the bar. The bar is the best
//    match so far that will not be shown; ranking.ts explains it.
// 2. Its reader parses only the lines whose raw bytes may have the words, and hands over their passages.
// 3. The best few that match become candidates, each with a snippet and a digest by which copies are told.
//
// ranking.ts then chooses among all candidates. Each chosen one becomes a hit, with a command to go on from there.
// `--file` keeps only sources in which some call read or changed that file. With no words, those calls are the hits.
//
// An index would be a second copy of private text to keep in step.
import { Calendar, type TimeRange } from "../../base/calendar.ts";
import { LaganError, unlessFault } from "../../base/errors.ts";
import { getOrInsert } from "../../base/lists.ts";
import { SearchTerms, type TermsMatch, type Snippet } from "../../base/terms.ts";
import { isoTimeOrNull } from "../../base/time.ts";
import type { Passage, PassageKind, PassagesRead } from "../../clients/passages.ts";
import { pathKey } from "../../core/conversation/paths.ts";
import { changesFile, listCallFiles, isShell, searchesWords } from "../../core/conversation/tools.ts";
import { ID_CHARS } from "../../core/cut/pointer.ts";
import { COUNT, withDefault, type Values } from "../../core/inputs.ts";
import type { Progress } from "../../sessions/billing/scan-queue.ts";
import { matchesProject } from "../../sessions/projects.ts";
import { fileSources, NO_PASSAGES, type SearchSource } from "../../sessions/search/sources.ts";
import { storedSources } from "../../sessions/search/stored.ts";
import { sessionId } from "../../sessions/find.ts";
import { spellCommand, type Workspace } from "../../sessions/workspace.ts";
import { sha256Hex } from "../../system/content.ts";
import type { Caveats } from "../caveats.ts";
import { SEARCH_INPUTS } from "../inputs.ts";
import { defineReport } from "../report.ts";
import { lastSegment, shortId } from "../words.ts";
import {
  bestFirst,
  gatherMatches,
  isBelow,
  rankMatches,
  chooseHits,
  type PlacedMatch,
  type Rank,
} from "./ranking.ts";

type SearchQuery = Values<typeof SEARCH_INPUTS> & { readonly limit: number };

export interface Hit extends Snippet {
  readonly sessionId: string;
  /** The prompt whose turn it is in, as `--at` takes it. Null where that is not known. */
  readonly prompt: number | null;
  readonly at: string | null;
  readonly kind: PassageKind;
  readonly where: SearchSource["where"];
  /** With `sessionId`, `recall` takes it for the whole passage. */
  readonly id: string;
  readonly title: string;
  readonly project: string;
  /** For an input: its tool, and with `file` whether it read or changed that. */
  readonly tool?: string;
  /** Goes on from there. */
  readonly command: string;
}

export interface SearchReport extends Caveats {
  readonly hits: readonly Hit[];
  /** There are more than the limit. */
  readonly more: boolean;
}

type HitCandidate = PlacedMatch & Snippet & Pick<Hit, "id" | "tool" | "prompt">;

const textDigest = (passage: Passage): string => sha256Hex(Buffer.from(passage.text));
/** The id that `recall` takes. `digest` saves working it out again. */
export const passageId = (passage: Passage, digest?: string): string =>
  passage.cutId ?? (digest ?? textDigest(passage)).slice(0, ID_CHARS);

/** Whether a passage is a call that read or changed `file`. Either path may be the end of the other. */
function touchesFile({ call, text: input }: Passage, file: string): boolean {
  if (!call) return false;
  const wanted = pathKey(file);
  // A command such as grep or jq reads the files that it names, though it prints no copy of them.
  const named = call.purpose === "inspection" && isShell(call) ? input.split(/[\s"';|&<>]+/) : [];
  return [...listCallFiles(call), ...named]
    .map(pathKey)
    .some((path) => path.endsWith(wanted) || (path.includes("/", 1) && wanted.endsWith(path)));
}

/**
 * Whether a session's own file is of another project, by a quick read that asks for no passage.
 * Matches in other projects set no bar, so without this each of their files would be read in full.
 */
function isElsewhere(source: SearchSource, project: string): boolean {
  if (source.changedAt === undefined) return false;
  const ranIn = source.read({ ...NO_PASSAGES, least: { kind: "prompt", time: Infinity } }).project;
  return ranIn !== "" && !matchesProject(ranIn, project);
}

type Match = TermsMatch & Rank & { readonly passage: Passage };

class Search {
  readonly #query: SearchQuery;
  readonly #range: TimeRange;
  readonly #words: SearchTerms;
  /** The last segment of `--file`, which any call on that file spells out. */
  readonly #fileName: SearchTerms;

  constructor(query: SearchQuery, range: TimeRange) {
    this.#query = query;
    this.#range = range;
    this.#words = new SearchTerms(query.words);
    this.#fileName = new SearchTerms(query.file ? [`"${lastSegment(query.file)}"`] : []);
    if (this.#words.isEmpty && this.#fileName.isEmpty)
      throw new LaganError("Give words to search for, or a file.", "usage");
  }

  #isInRange(at: number): boolean {
    return at >= this.#range.since && at < this.#range.until;
  }

  #canSkip(source: SearchSource, bar: Rank | undefined): boolean {
    const { kind: bestKind = "prompt", project } = this.#query;
    if (source.isSavedOutput && isBelow(bar, "result", 0)) return true;
    // Once the bar is of the best kind that can be shown, only a later passage can beat it.
    if (bar?.kind === bestKind && bar.time > 0 && source.endsBefore?.(bar.time)) return true;
    if (!source.mayHold([...this.#words.sieves, ...this.#fileName.sieves])) return true;
    return project !== undefined && isElsewhere(source, project);
  }

  /** A source's best matches: one more than the limit, which shows whether there are more. */
  findCandidates(source: SearchSource, barSoFar?: Rank): HitCandidate[] {
    if (this.#canSkip(source, barSoFar)) return [];
    const { kind, file, project, limit } = this.#query;
    const words = this.#words;
    const fileName = this.#fileName;
    const best = (some: Match[]): Match[] => some.toSorted(bestFirst).slice(0, limit + 1);
    let bar = barSoFar;
    let matches: Match[] = [];
    let isFileTouched = file === undefined;
    const read = source.read({
      wants: (raw) =>
        (!words.isEmpty && words.mayMatchBytes(raw)) || (!fileName.isEmpty && fileName.mayMatchBytes(raw)),
      // The reader may pass over what ranks below this. With a file it must not, since any call may touch that.
      get least() {
        return file === undefined ? (bar ?? (kind && { kind, time: 0 })) : undefined;
      },
      visit: (passage) => {
        // The client may write a model's search down before it is answered, and it would be its own best hit.
        if (passage.call && searchesWords(passage.call, passage.text, this.#query.words)) return;
        const touches = file !== undefined && touchesFile(passage, file);
        isFileTouched ||= touches;
        if (kind !== undefined && kind !== passage.kind) return;
        if (passage.at > 0 && !this.#isInRange(passage.at)) return;
        if (isBelow(bar, passage.kind, passage.at)) return;
        const found = words.isEmpty ? touches && fileName.find(passage.text) : words.find(passage.text);
        if (found) matches.push({ ...found, kind: passage.kind, time: passage.at, passage });
        // Once there are twice as many as are needed, the worse half goes, and the last one left is the new bar.
        if (matches.length <= 2 * limit + 1) return;
        matches = best(matches);
        if (matches[limit]!.together && matches[limit]!.wholeWords) bar = matches[limit];
      },
    });
    if (!isFileTouched || !matchesProject(read.project, project)) return [];
    // Candidates outlive the read, so they keep neither the session's prompts nor the source, whose getters open files.
    const about = { ...read, prompts: [] };
    const { where, name, isLeftover, isObserved } = source;
    // A passage with no time is dated by its session's last activity.
    const inRange = matches.filter(({ time }) => time > 0 || this.#isInRange(about.activeAt));
    return best(inRange).map(({ passage, at, ...rank }) => {
      const { call, text } = passage;
      const digest = textDigest(passage);
      const fileAction = call && (changesFile(call) ? "changed" : "read");
      return {
        ...rank,
        ...(words.isEmpty ? fileName : words).makeSnippet(text, at),
        id: passageId(passage, digest),
        digest,
        prompt: (!isLeftover && passage.prompt) || null,
        tool: words.isEmpty ? fileAction : call?.name,
        source: { where, name, isLeftover, isObserved },
        about,
      };
    });
  }
}

/** `parent` is the main session of a subagent's candidate, if its transcript is still there. */
function makeHit(candidate: HitCandidate, parent: PassagesRead | undefined, workspace: Workspace): Hit {
  const { source, about, time, snippet, marks, kind, id, tool } = candidate;
  const { where } = source;
  // A subagent's passage belongs to the last prompt that its parent had by then.
  const parentPrompt = parent?.prompts.filter(({ at }) => at <= time).length || null;
  const prompt = where === "subagent" ? parentPrompt : candidate.prompt;
  const from = where === "snapshot" ? source.name : shortId(about.id);
  // There is no transcript to branch from once its client has deleted it, or if only the proxy saw the session.
  const isGone = where === "cut" || (where === "subagent" ? !parent : source.isObserved);
  const args = isGone
    ? ["recall", id, ...(where === "cut" ? [] : ["--session", about.id])]
    : ["branch", from, ...(prompt ? ["--at", String(prompt)] : [])];
  const { title, project } = parent ?? about;
  const at = isoTimeOrNull(time || about.activeAt);
  const command = spellCommand(workspace, ...args);
  return { sessionId: about.id, prompt, snippet, marks, at, kind, where, id, title, project, tool, command };
}

interface FoundSources {
  readonly sources: SearchSource[];
  readonly faults: string[];
  readonly warnings: string[];
}

export function allSources({ home, sources: folders, flags, client }: Workspace): FoundSources {
  const files = fileSources(folders, client);
  const stored = storedSources(home);
  const listed = new Set(files.sources.map(({ name }) => sessionId(name)));
  // `--dir` and `--client` read only what they name, and of the store only what belongs to that.
  const own = (source: SearchSource): SearchSource => ({
    ...source,
    read: (request) => {
      const about = source.read(NO_PASSAGES);
      return listed.has(about.id) ? source.read(request) : about;
    },
  });
  const isNarrowed = flags.includes("--dir") || client !== undefined;
  return {
    sources: [...files.sources, ...(isNarrowed ? stored.sources.map(own) : stored.sources)],
    warnings: [...files.warnings],
    faults: [...files.faults, ...stored.faults],
  };
}

function searchReport(job: Search, workspace: Workspace, limit: number, progress: Progress): SearchReport {
  const { sources, faults, warnings } = allSources(workspace);
  const all = gatherMatches(sources, limit, (source, i, bar) => {
    progress(i, sources.length);
    return unlessFault(() => job.findCandidates(source, bar), faults) ?? [];
  });
  const inOrder = rankMatches(all);
  const readMain = (id: string): PassagesRead | undefined => {
    const source = sources.find(
      (each) => !each.isLeftover && !each.isObserved && sessionId(each.name) === id,
    );
    return source?.where === "session" ? unlessFault(() => source.read(NO_PASSAGES)) : undefined;
  };
  const parents = new Map<string, PassagesRead | undefined>();
  const findParent = ({ source, about: { id } }: HitCandidate): PassagesRead | undefined =>
    source.where === "subagent" ? getOrInsert(parents, id, () => readMain(id)) : undefined;
  if (all.length > 0 && !all.some(({ together }) => together))
    warnings.push("Nothing has those words as a phrase. These have them apart.");
  return {
    hits: chooseHits(inOrder, limit).map((candidate) => makeHit(candidate, findParent(candidate), workspace)),
    more: inOrder.length > limit,
    warnings,
    unreadable: [...new Set(faults)],
  };
}

export const search = defineReport({
  query: { ...SEARCH_INPUTS, limit: withDefault(COUNT, 30) },
  stamp: (_, sessions) => sessions.stamp(),
  async run(query, { workspace, track }): Promise<SearchReport> {
    const range = await new Calendar(query.timezone).range(query.since, query.until, workspace.now);
    const job = new Search(query, range);
    return track("Searching", (progress) => searchReport(job, workspace, query.limit, progress));
  },
});
