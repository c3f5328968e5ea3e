// A session's history as a move tells it: what was said, and a line for each call and attachment. It is stored in the
// form of a log's stored copy, so that recall, search and `gc` treat it as one.
import type { Template } from "../cut/call-record.ts";
import { formatSpeakerEntry, type Said } from "../cut/log-text.ts";

export interface Words extends Said {
  /** They stood in the call before them or in its result, as a plan or the user's answer does, and are stored with it. */
  readonly inCall?: true;
}

interface PieceEntry {
  readonly kind: "call" | "attached";
  readonly text: string;
  /** The position, among the move's stored pieces, of the call's record or of what was attached. */
  readonly piece: number;
}

export type HistoryEntry = Words | PieceEntry;

export const isPrompt = (entry: HistoryEntry | undefined): boolean =>
  entry?.kind === "words" && entry.by === "user";

function storedEntry(entry: HistoryEntry): Template {
  if (entry.kind !== "words") return ["[lagan:", entry.piece, ` ${entry.kind}] ${entry.text}\n`];
  return entry.inCall ? [] : [`${formatSpeakerEntry(entry)}\n`];
}

/** The text to store for a history, with the positions of its pieces in place of their ids. */
export const storedHistory = (entries: readonly HistoryEntry[]): Template => entries.flatMap(storedEntry);

/** The first and last line of each entry in the stored history. Words in a call have that call's line. */
export function storedLines(entries: readonly HistoryEntry[]): (readonly [first: number, last: number])[] {
  let last = 0;
  return entries.map((entry) => {
    if (entry.kind === "words" && entry.inCall) return [last, last];
    const first = last + 1;
    last += entry.text.split("\n").length;
    return [first, last];
  });
}
