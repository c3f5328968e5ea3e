// All that has been cut from one session, each piece labelled with the call that it came from.
//
// The store holds bare content, so a label comes from whatever names the piece: a call's record or, for what
// version 0.1.0 stored, a line of a listing or the pointer in the transcript.
import { unlessFault } from "../../base/errors.ts";
import { isObject, parseJson } from "../../base/json.ts";
import { addIfNew, maxBy } from "../../base/lists.ts";
import { SearchTerms } from "../../base/terms.ts";
import { headline, plural } from "../../base/text.ts";
import type { CallRecord } from "../../core/cut/call-record.ts";
import { opensStoredLog, replaceLogs } from "../../core/cut/log-text.ts";
import { CALL_INPUT, isPointer, findPointerIds } from "../../core/cut/pointer.ts";
import {
  heldIds,
  isBeforeSummary,
  readLedger,
  entrySessionId,
  type LedgerEntry,
} from "../../store/content/ledger.ts";
import { PackReader } from "../../store/content/packs.ts";
import { isThere } from "../find.ts";
import { fileOfCut } from "../open.ts";
import { readFilePassages } from "../search/sources.ts";
import {
  listFields,
  formatFields,
  findStored,
  followPointer,
  isEscapedJson,
  recordPartIds,
  parseStoredRecord,
  type StoredPiece,
} from "./call-text.ts";
import { findInheritedIds, type SessionRef } from "./inherited.ts";

export interface LabelledPiece extends StoredPiece {
  /** An input is JSON. Whatever is neither that nor a log counts as a result. */
  readonly role: "result" | "input" | "log";
  /** What its pointer says or would say, or else its first words. */
  readonly what: string;
  readonly call?: (CallRecord & { readonly id: string }) | undefined;
  /** Set if it was found through the pointer that an earlier cut left. */
  readonly isCutAgain?: boolean;
}

export interface CutPiece extends LabelledPiece {
  readonly entry: LedgerEntry;
  /** The file of the conversation that it is missing from. */
  readonly file: string;
}

const LABEL_CHARS = 100;
const OPENING_BYTES = 400;

/** The cuts that stand in a session, or else those that were made of it for its forks. */
function selectCuts(entries: readonly LedgerEntry[], session: string): LedgerEntry[] {
  const own = entries.filter((entry) => entrySessionId(entry) === session);
  return own.length > 0
    ? own
    : entries.filter((entry) => entry.kind === "fork" && entry.sourceId === session);
}

function notePointers(text: string, labels: Map<string, string>): void {
  // Records and logs spell the ids that they name as pointers with one word, which says nothing of the content.
  for (const [, id, what] of text.matchAll(/\[lagan:([0-9a-f]{12}) ([^\]\n]*, [^\]\n]*)\]/g))
    labels.set(id!, what!);
}

function describeSize({ kind, bytes }: StoredPiece): string {
  if (kind === "binary") return "image or document";
  let lines = bytes.at(-1) === 0x0a ? 0 : 1;
  for (let at = bytes.indexOf(0x0a); at >= 0; at = bytes.indexOf(0x0a, at + 1)) lines++;
  return lines > 1 ? plural(lines, "line") : `${bytes.toString().length} chars`;
}

function piecesOfCall(
  reader: PackReader,
  call: NonNullable<LabelledPiece["call"]>,
  near: Map<string, StoredPiece>,
): LabelledPiece[] {
  const name = headline(`${call.tool.replace(/^mcp__.*__/, "")} ${call.subject}`, 72);
  return recordPartIds(call).flatMap((id): LabelledPiece[] => {
    const content = near.get(id) ?? reader.find(id);
    if (!content) return [];
    const isNote = !call.results.includes(id);
    const piece = followPointer(reader, { ...content, id }, isNote ? undefined : call);
    if (id === call.input) return [{ ...piece, role: "input", what: `${name}, ${CALL_INPUT}`, call }];
    const what = `${name}, ${isNote ? "attached, " : ""}${describeSize(piece)}`;
    return [{ ...piece, role: "result", what, call, isCutAgain: piece.id !== id }];
  });
}

function pieceWithoutRecord(piece: StoredPiece, label: string | undefined): LabelledPiece {
  if (piece.kind === "binary") return { ...piece, role: "result", what: label ?? "an image or a document" };
  const opening = piece.bytes.toString("utf8", 0, OPENING_BYTES);
  if (opensStoredLog(opening)) return { ...piece, role: "log", what: `log, ${describeSize(piece)}` };
  const isInput =
    label?.endsWith(CALL_INPUT) ?? (opening[0] === "{" && isObject(parseJson(piece.bytes.toString())));
  return { ...piece, role: isInput ? "input" : "result", what: headline(label ?? opening, LABEL_CHARS) };
}

/** Whether a text has nothing of its own to find: it is a listing, or a bare pointer to something stored. */
function hasOnlyPointers(reader: PackReader, text: string): boolean {
  if (/^(?!\[lagan:|>|<).+$/m.test(text)) return false;
  const ids = findPointerIds(text);
  return (ids.length > 1 || !text.includes("\n>")) && ids.some((id) => reader.find(id));
}

/**
 * Labels the content of one cut, in its order. Records and listings only name other pieces, and are left out.
 * Content that several calls share comes once for each. `labels` has what pointers say, by id, and gains what listings say.
 */
export function labelPieces(
  reader: PackReader,
  stored: readonly StoredPiece[],
  labels = new Map<string, string>(),
): LabelledPiece[] {
  const near = new Map(stored.map((piece) => [piece.id, piece]));
  const records = new Map(stored.map((piece) => [piece.id, parseStoredRecord(piece)]));
  const parts = new Set([...records.values()].flatMap((record) => (record ? recordPartIds(record) : [])));
  const own = stored.filter(({ id, kind, bytes }) => {
    if (parts.has(id)) return false;
    const opening = kind === "text" ? bytes.toString("utf8", 0, OPENING_BYTES) : "";
    const isListing =
      isPointer(opening) && !opensStoredLog(opening) && hasOnlyPointers(reader, bytes.toString());
    if (isListing) notePointers(bytes.toString(), labels);
    return !isListing;
  });
  return own.flatMap((piece) => {
    const record = records.get(piece.id);
    return record
      ? piecesOfCall(reader, { ...record, id: piece.id }, near)
      : pieceWithoutRecord(piece, labels.get(piece.id));
  });
}

function pointerLabels(
  home: string,
  entries: readonly LedgerEntry[],
  own: string | undefined,
): Map<string, string> {
  const labels = new Map<string, string>();
  for (const entry of entries) if (entry.kind !== "fork") notePointers(entry.edits?.join() ?? "", labels);
  const files = new Set(entries.flatMap((entry) => (entry.kind === "proxy" ? [] : fileOfCut(home, entry))));
  if (own !== undefined) files.add(own);
  for (const file of [...files].filter(isThere))
    unlessFault(() =>
      readFilePassages(file, {
        wants: (raw) => raw.includes("[lagan:"),
        visit: ({ text }) => notePointers(text, labels),
      }),
    );
  return labels;
}

/**
 * Puts the pieces of several cuts in the conversation's order, each once. A later cut can take an earlier call, so the
 * pieces are sorted by their call's turn. Turns count from 1 again after a summary, which begins a new "era". That shows
 * as a ledger entry for the summary, or as a cut that ends at an earlier turn than the cut before it.
 */
function orderPieces(cuts: readonly (readonly CutPiece[])[]): CutPiece[] {
  const places = new Map<string, { piece: CutPiece; era: number; turn: number }>();
  let era = 0;
  let lastTurn = 0;
  for (const cut of cuts) {
    const fresh = cut.filter((piece) => {
      const known = places.get(piece.id);
      if (!known || (piece.call && !piece.isCutAgain)) return true;
      if (piece.call) known.piece = { ...piece, entry: known.piece.entry };
      return false;
    });
    const endTurn = maxBy(fresh, ({ call }) => call?.turn ?? 0);
    if (endTurn > 0 && endTurn < lastTurn) era++;
    lastTurn = endTurn || lastTurn;
    for (const piece of fresh) {
      if (!piece.call && places.has(piece.id)) continue;
      places.delete(piece.id);
      places.set(piece.id, { piece, era, turn: piece.call?.turn ?? lastTurn });
    }
    if (cut[0] && isBeforeSummary(cut[0].entry)) {
      era++;
      lastTurn = 0;
    }
  }
  return [...places.values()].toSorted((a, b) => a.era - b.era || a.turn - b.turn).map(({ piece }) => piece);
}

/**
 * What was cut from a session, and what it inherited, in the order of the conversation. Content that several calls
 * share is labelled with the latest.
 */
export function listCutPieces(home: string, session: SessionRef): CutPiece[] {
  const all = readLedger(home).entries;
  const entries = selectCuts(all, session.id);
  const reader = new PackReader(home);
  const main = entries.find(
    (entry) =>
      entrySessionId(entry) === session.id &&
      (entry.kind === "fork" || (entry.kind !== "proxy" && !entry.agentId)),
  );
  const file = session.file ?? (main && fileOfCut(home, main));
  const isOwn = new Set(entries);
  const others = all.filter((entry) => !isOwn.has(entry));
  const inherited =
    (file && unlessFault(() => findInheritedIds(home, file, others, reader))) || new Set<string>();
  for (const id of entries.flatMap(heldIds)) inherited.delete(id);
  const labels = pointerLabels(home, entries, file);
  const seen = new Set<string>();
  const readCut = (entry: LedgerEntry, ids: readonly string[], from = fileOfCut(home, entry)): CutPiece[] => {
    const fresh = ids.filter((id) => addIfNew(seen, id));
    return labelPieces(reader, findStored(reader, fresh), labels).map((piece) => ({
      ...piece,
      entry,
      file: from,
    }));
  };
  const isInherited = (id: string): boolean => inherited.has(id);
  return orderPieces([
    ...(inherited.size > 0 ? others : []).map((entry) =>
      readCut(entry, heldIds(entry).filter(isInherited), file),
    ),
    ...entries.flatMap((entry) => [
      readCut(entry, (entry.kind === "fork" && entry.inherited) || []),
      readCut(entry, entry.ids),
    ]),
  ]);
}

/** The id that shows a piece best: for an input, that of its call, which is readable and has the result too. */
export const idToShow = ({ id, role, call }: LabelledPiece): string =>
  role === "input" && call ? call.id : id;

/** A piece as text to search. JSON is unescaped, since its escapes would hide and fake matches. */
export function plainText(reader: PackReader, { kind, role, bytes }: LabelledPiece): string {
  if (kind === "binary") return "";
  if (role === "input" || isEscapedJson({ kind, bytes })) return formatFields(listFields(reader, bytes));
  // A result that a summary replaced is stored with the log that it carried. That log is searched as a piece of its
  // own, so here its lines are blanked, which keeps the others' numbers.
  return replaceLogs(bytes.toString(), (log, id) => (reader.find(id) ? log.replace(/[^\n]+/g, "") : log));
}

/** Every piece whose label or text has all the words. Results are preferred, since inputs often repeat them. */
export function piecesWithWords(
  home: string,
  pieces: readonly CutPiece[],
  words: readonly string[],
): CutPiece[] {
  const terms = new SearchTerms(words);
  const reader = new PackReader(home);
  const found = pieces.filter(
    (piece) => piece.role !== "log" && terms.find(`${piece.what}\n${plainText(reader, piece)}`),
  );
  const results = found.filter(({ role }) => role === "result");
  return results.length > 0 ? results : found;
}
