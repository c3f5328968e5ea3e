// What a conversation has taken over from others. A client that forks a session copies its pointers and logs, and tells
// lagan nothing, so the ledger has no entry for the fork: only its transcript shows what it inherited.
import { unlessFault } from "../../base/errors.ts";
import { SearchTerms } from "../../base/terms.ts";
import { PlacedFinder, type Passage } from "../../clients/passages.ts";
import type { PlacedId } from "../../core/cut/placed.ts";
import { collectStoredIds } from "../../store/content/keeping.ts";
import { heldIds, isBeforeSummary, entrySessionId, type LedgerEntry } from "../../store/content/ledger.ts";
import { PackReader } from "../../store/content/packs.ts";
import { isObserved, isOfClient, isPlainFile, listSessions, sessionId, USUAL } from "../find.ts";
import { fileOfCut } from "../open.ts";
import { holdsAll, readFilePassages } from "../search/sources.ts";

/** A session, with its file if that is known. */
export interface SessionRef {
  readonly id: string;
  readonly file?: string | undefined;
}

export function locateSession(folders: readonly string[], id: string): SessionRef {
  return { id, file: listSessions(folders, undefined, id).files.find((file) => sessionId(file) === id) };
}

/** What cuts placed in a transcript. With `bytes`, `file` only says which client's it is. */
export function scanPlaced(file: string, bytes?: Buffer): PlacedId[] {
  const finder = new PlacedFinder();
  readFilePassages(file, {
    bytes,
    wants: (raw) => raw.includes("[lagan:") || raw.includes('"tool_use"'),
    visit: (passage) => finder.see(passage),
    visitNote: (text) => finder.see({ kind: "result", text }),
  });
  return finder.placed;
}

/** Quick. Only the usual client's plain files can be ruled out by their raw bytes. */
const mayHavePointers = (file: string): boolean =>
  !isPlainFile(file) || !isOfClient(file, USUAL) || holdsAll(file, new SearchTerms(["lagan:"]).sieves);

function readSummaries(file: string): Passage[] {
  const summaries: Passage[] = [];
  readFilePassages(file, {
    wants: (raw) => raw.includes("isCompactSummary"),
    visit(passage) {
      if (passage.kind === "summary") summaries.push(passage);
    },
  });
  return summaries;
}

/** lagan stores what a summary replaces just before the client writes that summary. */
const SUMMARY_TAKES_MS = 30 * 60_000;

/** A summary leaves no pointer. A fork that has the very summary of another session inherits all that came before it. */
function findEntriesBehindSummaries(
  home: string,
  file: string,
  others: readonly LedgerEntry[],
): LedgerEntry[] {
  const stored = others.filter(isBeforeSummary);
  if (stored.length === 0) return [];
  return readSummaries(file).flatMap(({ at, text }) => {
    const hasSameSummary = (entry: LedgerEntry): boolean | undefined =>
      unlessFault(() => readSummaries(fileOfCut(home, entry)))?.some(
        (each) => each.at === at && each.text === text,
      );
    const near = stored.filter((entry) => Math.abs(at - Date.parse(entry.at)) < SUMMARY_TAKES_MS);
    const sessions = new Set(near.filter(hasSameSummary).map(entrySessionId));
    return others.filter((entry) => sessions.has(entrySessionId(entry)) && Date.parse(entry.at) <= at);
  });
}

/**
 * A fold also takes notes of the client's that no log names. An entry lists its pieces in the conversation's order, so
 * whoever has one of its logs has lost all that it lists before that log.
 */
function listIdsBeforeLogs(entry: LedgerEntry, inherited: ReadonlySet<string>): readonly string[] {
  const log = entry.carriers?.findLast(([, id]) => inherited.has(id));
  return log ? entry.ids.slice(0, entry.ids.indexOf(log[1]) + 1) : [];
}

/** The ids of all the cut content that the session in `file` needs. `others` are the ledger's entries for other sessions. */
export function findInheritedIds(
  home: string,
  file: string,
  others: readonly LedgerEntry[],
  reader = new PackReader(home),
): Set<string> {
  if (others.length === 0 || isObserved(file)) return new Set();
  const placed = mayHavePointers(file) ? scanPlaced(file) : [];
  const named = collectStoredIds(reader, placed);
  return new Set([
    ...named,
    ...others.flatMap((entry) => listIdsBeforeLogs(entry, named)),
    ...findEntriesBehindSummaries(home, file, others).flatMap(heldIds),
  ]);
}

/** The sessions in `folders` that inherited some of what `entries` hold, and would lose it with them. */
export function findHeirs(
  home: string,
  entries: readonly LedgerEntry[],
  ids: ReadonlySet<string>,
  folders: readonly string[],
): string[] {
  if (ids.size === 0) return [];
  const reader = new PackReader(home);
  const own = new Set(entries.map(entrySessionId));
  const isHeir = (file: string): boolean =>
    [...findInheritedIds(home, file, entries, reader)].some((id) => ids.has(id));
  const others = listSessions(folders).files.filter((file) => !own.has(sessionId(file)));
  return others.filter((file) => unlessFault(() => isHeir(file))).map(sessionId);
}
