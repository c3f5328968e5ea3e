// The whole text behind a hit or a pointer.
import { LaganError, unlessFault } from "../../base/errors.ts";
import { SearchTerms } from "../../base/terms.ts";
import { headline } from "../../base/text.ts";
import type { Passage } from "../../clients/passages.ts";
import { parsePointerId } from "../../core/cut/pointer.ts";
import { TEXT } from "../../core/inputs.ts";
import { matchId, sessionId } from "../../sessions/find.ts";
import { matchesProject } from "../../sessions/projects.ts";
import { makeReadable } from "../../sessions/recall/recall.ts";
import { NO_PASSAGES } from "../../sessions/search/sources.ts";
import { makeSessionDescriber } from "../../sessions/search/stored.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { heldIds, readLedger, entrySessionId, type LedgerEntry } from "../../store/content/ledger.ts";
import { PackReader } from "../../store/content/packs.ts";
import type { Content } from "../../system/content.ts";
import { defineReport } from "../report.ts";
import { MAX_SHOWN_CHARS } from "../words.ts";
import { allSources, passageId } from "./search.ts";

interface PassageQuery {
  readonly id?: string;
  /** Only for a hit that is in a session's own file. */
  readonly session?: string;
  readonly project?: string;
  /** The session that asks. It may have what was cut from itself, whichever project that is filed under. */
  readonly caller?: string;
}

function findCutContent(
  { home }: Workspace,
  id: string,
  { project, caller }: PassageQuery,
): Content | undefined {
  const describeSession = makeSessionDescriber(home);
  const holdsIt = (entry: LedgerEntry): boolean =>
    heldIds(entry).some((held) => held.startsWith(id) || id.startsWith(held));
  const isInReach = (entry: LedgerEntry): boolean =>
    (Boolean(caller) && entrySessionId(entry) === caller) ||
    matchesProject(describeSession(entry).project, project);
  const allowed = project === undefined || readLedger(home).entries.filter(holdsIt).some(isInReach);
  const content = allowed ? new PackReader(home).find(id) : undefined;
  return content && makeReadable(home, content);
}

function findInSession(
  workspace: Workspace,
  id: string,
  session: string,
  project?: string,
): Content | undefined {
  const { sources } = allSources(workspace);
  const isNamed = (name: string): boolean =>
    matchId(session, [name], sessionId).matches.length > 0 || name.includes(session);
  // Another file can belong to it too, such as a subagent's or a snapshot's, and names it inside.
  const naming = new SearchTerms([session]).sieves;
  const namedFirst = [
    ...sources.filter(({ name }) => isNamed(name)),
    ...sources.filter(({ name }) => !isNamed(name)),
  ];
  for (const source of namedFirst) {
    if (source.where === "cut") continue;
    if (!isNamed(source.name) && !unlessFault(() => source.mayHold(naming))) continue;
    let found: string | undefined;
    const visit = (each: Passage): void => {
      if (found === undefined && passageId(each).startsWith(id)) found = each.text;
    };
    const about = unlessFault(() => source.read({ ...NO_PASSAGES, wants: () => !found, visit }));
    if (about && found !== undefined && matchesProject(about.project, project))
      return { kind: "text", bytes: Buffer.from(found) };
  }
  return undefined;
}

/** Looks among cut content first, and then in the session that the query names. It throws if neither has the id. */
export function findPassage(workspace: Workspace, query: PassageQuery): Content {
  const { id: typed = "", session, project } = query;
  const id = parsePointerId(typed);
  const found =
    findCutContent(workspace, id, query) ??
    (session ? findInSession(workspace, id, session, project) : undefined);
  if (found) return found;
  const where = session ? ` in session ${headline(session, 60)}` : "";
  throw new LaganError(`Nothing has the id ${id}${where}${project === undefined ? "" : " in this project"}.`);
}

/** How much is shown before a match that lies beyond the start of a very long text. */
const LEAD_CHARS = 10_000;

interface ShownPassage {
  readonly text: string | null;
  /** How many characters the whole has, and how many of them come before `text`. */
  readonly chars: number;
  readonly skippedChars: number;
}

/** With the `words` that found it, the part that is shown holds their match. */
export const passage = defineReport({
  query: { id: TEXT, session: TEXT, words: TEXT },
  stamp: () => "",
  run(query, { workspace }): ShownPassage {
    const { kind, bytes } = findPassage(workspace, query);
    if (kind !== "text") return { text: null, chars: 0, skippedChars: 0 };
    const whole = bytes.toString();
    const at = new SearchTerms((query.words ?? "").split(/\s+/)).find(whole)?.at ?? 0;
    const skippedChars = at > MAX_SHOWN_CHARS - LEAD_CHARS ? at - LEAD_CHARS : 0;
    return {
      text: whole.slice(skippedChars, skippedChars + MAX_SHOWN_CHARS),
      chars: whole.length,
      skippedChars,
    };
  },
});
