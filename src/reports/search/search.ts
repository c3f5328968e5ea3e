// Finds words in all past sessions, by a scan with no index. Only a source whose raw bytes could hold them is parsed.
import { Calendar, type Range } from "../../base/calendar.ts";
import { LaganError, unlessFault } from "../../base/errors.ts";
import { Terms, type Found, type Snippet } from "../../base/terms.ts";
import type { Passage, PassageKind, PassagesRead } from "../../clients/passages.ts";
import { changesFile, filesOf, isShell, isSearchFor } from "../../core/conversation/tools.ts";
import { ID_CHARS } from "../../core/cut/pointer.ts";
import { COUNT, withDefault, type Values } from "../../core/inputs.ts";
import type { Progress } from "../../sessions/billing/scan-queue.ts";
import { matchesProject } from "../../sessions/projects.ts";
import { fileSources, NO_PASSAGES, type Source } from "../../sessions/search/sources.ts";
import { storedSources } from "../../sessions/search/stored.ts";
import { sessionId } from "../../sessions/find.ts";
import { commandIn, type Workspace } from "../../sessions/workspace.ts";
import { digestOf } from "../../system/content.ts";
import { SEARCH_INPUTS } from "../inputs.ts";
import { defineReport } from "../report.ts";
import { lastSegment, shortId } from "../words.ts";
import { bestFirst, gather, isBelow, ranked, spread, type Placing, type Rank } from "./ranking.ts";

type SearchQuery = Values<typeof SEARCH_INPUTS> & { readonly limit: number };

export interface Hit extends Snippet {
  readonly sessionId: string;
  /** The prompt whose turn it is in, as `--at` takes it. Null where that is not known. */
  readonly prompt: number | null;
  readonly at: string | null;
  readonly kind: PassageKind;
  readonly where: Source["where"];
  /** With `sessionId`, `recall` takes it for the whole passage. */
  readonly id: string;
  readonly title: string;
  readonly project: string;
  /** For an input: its tool, and with `file` whether it read or changed that. */
  readonly tool?: string | undefined;
  /** Goes on from there. */
  readonly command: string;
}

export interface SearchReport {
  readonly hits: readonly Hit[];
  /** There are more than the limit. */
  readonly more: boolean;
  readonly warnings: readonly string[];
  readonly unreadable: readonly string[];
}

type Candidate = Placing & Snippet & Pick<Hit, "id" | "tool" | "prompt">;

const digestOfText = (passage: Passage): string => digestOf(Buffer.from(passage.text));
export const passageId = (passage: Passage, digest?: string): string =>
  passage.cutId ?? (digest ?? digestOfText(passage)).slice(0, ID_CHARS);

const pathKey = (file: string): string =>
  `/${file
    .toLowerCase()
    .normalize()
    .replaceAll("\\", "/")
    .replace(/^\.?\//, "")}`;

/** A quick read tells where a session ran. Matches in other projects set no bar, so each would be read in full. */
function isElsewhere(source: Source, project: string): boolean {
  if (source.changedAt === undefined) return false;
  const ranIn = source.read({ ...NO_PASSAGES, least: { kind: "prompt", time: Infinity } }).project;
  return ranIn !== "" && !matchesProject(ranIn, project);
}

class Search {
  readonly #query: SearchQuery;
  readonly #range: Range;
  readonly #terms: Terms;
  /** The file's own name, which any call on it spells out. */
  readonly #named: Terms;

  constructor(query: SearchQuery, range: Range) {
    [this.#query, this.#range, this.#terms] = [query, range, new Terms(query.words)];
    this.#named = new Terms(query.file ? [`"${lastSegment(query.file)}"`] : []);
    if (this.#terms.isEmpty && this.#named.isEmpty)
      throw new LaganError("Give words to search for, or a file.", "usage");
  }

  #touches({ call, text: input }: Passage): boolean {
    const wanted = pathKey(this.#query.file ?? "");
    // A command such as grep or jq reads the files that it names, though it prints no copy of them.
    const named = call?.purpose === "inspection" && isShell(call) ? input.split(/[\s"';|&<>]+/) : [];
    return (
      call !== undefined &&
      [...filesOf(call), ...named]
        .map(pathKey)
        .some((file) => file.endsWith(wanted) || (file.includes("/", 1) && wanted.endsWith(file)))
    );
  }

  /** A source's best, as no more than the limit can be shown. */
  candidatesIn(source: Source, barSoFar?: Rank): Candidate[] {
    const { words, kind, file, project, limit } = this.#query;
    const terms = this.#terms;
    const named = this.#named;
    let bar = barSoFar;
    if (source.isSavedOutput && isBelow(bar, "result", 0)) return [];
    // Once the bar is of the best kind that can be shown, only a later passage can beat it.
    if (bar?.kind === (kind ?? "prompt") && bar.time > 0 && source.endsBefore?.(bar.time)) return [];
    if (!source.mayHold([...terms.sieves, ...named.sieves])) return [];
    if (project !== undefined && isElsewhere(source, project)) return [];
    const best = (some: typeof found): typeof found => some.toSorted(bestFirst).slice(0, limit + 1);
    let found: (Found & Rank & { readonly passage: Passage })[] = [];
    let touched = file === undefined;
    const read = source.read({
      wants: (raw) => (!terms.isEmpty && terms.mayBeIn(raw)) || (!named.isEmpty && named.mayBeIn(raw)),
      get least() {
        // With a file, any call may be the one that touches it.
        return file === undefined ? (bar ?? (kind && { kind, time: 0 })) : undefined;
      },
      visit: (passage) => {
        // The client may write a model's search down before it is answered, and it would be its own best hit.
        if (passage.call && isSearchFor(passage.call, passage.text, words)) return;
        const touches = file !== undefined && this.#touches(passage);
        touched ||= touches;
        if ((kind ?? passage.kind) !== passage.kind || (passage.at > 0 && !this.#within(passage.at))) return;
        if (isBelow(bar, passage.kind, passage.at)) return;
        const match = terms.isEmpty ? touches && named.find(passage.text) : terms.find(passage.text);
        if (match) found.push({ ...match, kind: passage.kind, time: passage.at, passage });
        if (found.length <= 2 * limit + 1) return;
        found = best(found);
        // The source's own best are a bar for the rest of it.
        if (found[limit]!.together && found[limit]!.wholeWords) bar = found[limit];
      },
    });
    const about = { ...read, prompts: [] };
    if (!touched || !matchesProject(about.project, project)) return [];
    // Some clients' files are opened to tell where they stand, and ranking asks again and again.
    const { where, name, isLeftover, isObserved } = source;
    return best(found.filter(({ time }) => time > 0 || this.#within(about.activeAt))).map(
      ({ passage, together, wholeWords, at }) => {
        const digest = digestOfText(passage);
        return {
          together,
          wholeWords,
          kind: passage.kind,
          time: passage.at,
          ...(terms.isEmpty ? named : terms).snippetOf(passage.text, at),
          id: passageId(passage, digest),
          digest,
          prompt: (!source.isLeftover && passage.prompt) || null,
          tool:
            passage.call &&
            (terms.isEmpty ? (changesFile(passage.call) ? "changed" : "read") : passage.call.name),
          source: { where, name, isLeftover, isObserved },
          about,
        };
      },
    );
  }

  #within(at: number): boolean {
    return at >= this.#range.since && at < this.#range.until;
  }
}

function hitOf(
  found: Candidate,
  workspace: Workspace,
  parentOf: (id: string) => PassagesRead | undefined,
): Hit {
  const { source, about, time, snippet, marks, kind, id, tool } = found;
  const parent = source.where === "subagent" ? parentOf(about.id) : undefined;
  const prompt =
    source.where === "subagent"
      ? parent?.prompts.filter(({ at }) => at <= time).length || null
      : found.prompt;
  const from = source.where === "snapshot" ? source.name : shortId(about.id);
  // There is no transcript to branch from once its client has deleted it, or if only the proxy saw the session.
  const isGone = source.where === "cut" || (source.where === "subagent" ? !parent : source.isObserved);
  const args = isGone
    ? ["recall", id, ...(source.where === "cut" ? [] : ["--session", about.id])]
    : ["branch", from, ...(prompt ? ["--at", String(prompt)] : [])];
  const { title, project } = parent ?? about;
  const at = (time || about.activeAt) > 0 ? new Date(time || about.activeAt).toISOString() : null;
  return {
    sessionId: about.id,
    prompt,
    snippet,
    marks,
    at,
    kind,
    where: source.where,
    id,
    title,
    project,
    tool,
    command: commandIn(workspace, ...args),
  };
}

export function allSources({ home, sources: folders, flags, client }: Workspace): {
  sources: Source[];
  faults: string[];
  warnings: string[];
} {
  const files = fileSources(folders, client);
  const stored = storedSources(home);
  const listed = new Set(files.sources.map(({ name }) => sessionId(name)));
  // `--dir` and `--client` read only what they name, and of the store only what belongs to that.
  const own = (source: Source): Source => ({
    ...source,
    read: (request) => {
      const about = source.read(NO_PASSAGES);
      return listed.has(about.id) ? source.read(request) : about;
    },
  });
  return {
    sources: [
      ...files.sources,
      ...(flags.includes("--dir") || client ? stored.sources.map(own) : stored.sources),
    ],
    warnings: files.warnings,
    faults: [...files.faults, ...stored.faults],
  };
}

function searchReport(job: Search, workspace: Workspace, limit: number, progress: Progress): SearchReport {
  const { sources, faults, warnings } = allSources(workspace);
  const all = gather(sources, limit, (source, i, bar) => {
    progress(i, sources.length);
    return unlessFault(() => job.candidatesIn(source, bar), faults) ?? [];
  });
  const inOrder = ranked(all);
  const parents = new Map<string, PassagesRead | undefined>();
  const parentOf = (id: string): PassagesRead | undefined => {
    const source = parents.has(id)
      ? undefined
      : sources.find(
          ({ name, isLeftover, isObserved }) => !isLeftover && !isObserved && sessionId(name) === id,
        );
    if (source?.where === "session")
      parents.set(
        id,
        unlessFault(() => source.read(NO_PASSAGES)),
      );
    return parents.get(id);
  };
  return {
    hits: spread(inOrder, limit).map((found) => hitOf(found, workspace, parentOf)),
    more: inOrder.length > limit,
    warnings: [
      ...warnings,
      ...(all.length > 0 && !all.some(({ together }) => together)
        ? ["Nothing has those words as a phrase. These have them apart."]
        : []),
    ],
    unreadable: [...new Set(faults)],
  };
}

export const search = defineReport({
  query: { ...SEARCH_INPUTS, limit: withDefault(COUNT, 30) },
  stamp: (_, sessions) => sessions.stamp(),
  async run(query, { workspace, track }): Promise<SearchReport> {
    const job = new Search(
      query,
      await new Calendar(query.timezone).range(query.since, query.until, workspace.now),
    );
    return track("Searching", (progress) => searchReport(job, workspace, query.limit, progress));
  },
});
