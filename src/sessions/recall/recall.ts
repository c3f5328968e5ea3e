// Gives back what an id stands for, or some of its lines. A result comes back as its exact bytes, and the
// id of a call's record gives the call with its result.
import { LaganError } from "../../base/errors.ts";
import { formatThousands } from "../../base/text.ts";
import {
  clipMatches,
  selectLines,
  lineMatches,
  parseLineRange,
  parsePattern,
} from "../../core/cut/excerpt.ts";
import { parsePointerIds } from "../../core/cut/pointer.ts";
import { heldIds, readLedger } from "../../store/content/ledger.ts";
import { idOfDigest } from "../../store/content/pack-index.ts";
import { PackReader } from "../../store/content/packs.ts";
import { sha256Hex, type Content } from "../../system/content.ts";
import { withinTime } from "../../system/time-limit.ts";
import {
  formatStoredCall,
  mediaLine,
  recordPartIds,
  parseStoredRecord,
  type StoredPiece,
} from "./call-text.ts";

const MATCHING_MS = 2000;
const TOO_SLOW = `The pattern took over ${MATCHING_MS / 1000} s to match. Avoid a repeat inside a repeat, as in (a+)+.`;

/** As the user or the model typed them. */
export interface RecallFilter {
  readonly lines?: string | undefined;
  readonly grep?: string | undefined;
  /** Clips long matching lines, and gives an image or a document whole where a filter on it would be an error. */
  readonly forModel?: boolean;
}

export interface Recalled extends StoredPiece {
  /** For a call: the images and documents of its result. */
  readonly media?: readonly StoredPiece[] | undefined;
}

/** Whether some cut took this content out of a conversation, as opposed to writing it as a record. */
function isPartOfCall(home: string, reader: PackReader, { bytes }: Content): boolean {
  const id = idOfDigest(sha256Hex(bytes));
  const holders = readLedger(home).entries.filter((entry) => heldIds(entry).includes(id));
  return [...new Set(holders.flatMap(heldIds))].some((other) => {
    const content = reader.find(other);
    const record = content && parseStoredRecord(content);
    return record !== undefined && recordPartIds(record).includes(id);
  });
}

/** Stored content as recall shows it: as it is, unless it is a call's record. */
export function makeReadable(
  home: string,
  content: Content,
  reader = new PackReader(home),
): Omit<Recalled, "id"> {
  const record = parseStoredRecord(content);
  if (!record || isPartOfCall(home, reader, content)) return content;
  return { kind: "text", ...formatStoredCall(reader, record) };
}

/** The bytes that a pointer stands for or, for the id on a line of a log, that call with its result as text. */
export function recall(home: string, id: string): Content {
  const reader = new PackReader(home);
  const { kind, bytes } = makeReadable(home, reader.recall(id), reader);
  return { kind, bytes };
}

export function applyFilter(whole: Recalled, filter: RecallFilter): Recalled {
  const { id, kind, bytes } = whole;
  const lines = filter.lines === undefined ? undefined : parseLineRange(filter.lines);
  const pattern = filter.grep === undefined ? undefined : parsePattern(filter.grep);
  if (!lines && !pattern) return whole;
  if (kind === "binary" && filter.forModel) return whole;
  if (kind === "binary") throw new LaganError(`${id} is an image or a document, and has no lines.`, "usage");
  if (pattern && filter.forModel) {
    const matches = (line: string): string[] => clipMatches(line, pattern);
    return { id, kind, bytes: Buffer.from(selectLines(bytes.toString(), { lines, matches })) };
  }
  // As Latin-1 every byte survives, even in text that is not valid UTF-8.
  const matches =
    pattern &&
    ((line: string): string[] =>
      lineMatches(Buffer.from(line, "latin1").toString(), pattern) ? [line] : []);
  return {
    id,
    kind,
    bytes: Buffer.from(selectLines(bytes.toString("latin1"), { lines, matches }), "latin1"),
  };
}

/** Runs `work`, and gives up if a pattern of the user's or the model's makes it take too long. */
export const withPatternTimeLimit = <T>({ grep }: RecallFilter, work: () => T): T =>
  grep === undefined ? work() : withinTime(MATCHING_MS, TOO_SLOW, work);

/** `typed` has one id or several. */
export function recallParts(home: string, typed: string, filter: RecallFilter): Recalled[] {
  const ids = [...new Set(parsePointerIds(typed))];
  // A mistyped filter is a usage error, whether or not the content is there.
  if (filter.lines !== undefined) parseLineRange(filter.lines);
  if (filter.grep !== undefined) parsePattern(filter.grep);
  const reader = new PackReader(home);
  const wholes = ids.map((id) => ({ id, ...makeReadable(home, reader.recall(id), reader) }));
  return withPatternTimeLimit(filter, () => wholes.map((whole) => applyFilter(whole, filter)));
}

/** Several pieces as one text, each under its id. */
export function joinRecalled(parts: readonly Recalled[]): Buffer {
  return Buffer.concat(
    parts.flatMap(({ id, kind, bytes }) =>
      kind === "text"
        ? [Buffer.from(`[lagan:${id}]\n`), bytes, Buffer.from(bytes.at(-1) === 0x0a ? "" : "\n")]
        : [Buffer.from(mediaLine(id))],
    ),
  );
}

/** Under the size at which Claude Code moves a result to a file. */
const PAGE_CHARS = 40_000;

/** As much of a text as a model gets at once, with how to ask for the rest. */
export function formatPage(
  whole: string,
  { grep, lines }: RecallFilter,
  start = 0,
  pageChars = PAGE_CHARS,
): string {
  if (start > 0 && whole.length <= start) return "There is nothing past that offset.";
  if (whole.length <= start) return (grep ?? lines) ? "No line matches." : "It was empty.";
  if (whole.length - start <= pageChars) return whole.slice(start);
  // A page ends at the end of a line if one is near, and never inside a character.
  const page = whole
    .slice(start, start + pageChars)
    .replace(/\n[^\n]{0,2000}$/, "\n")
    .replace(/\p{Surrogate}$/u, "");
  const next = start + page.length;
  return `${page}\n[lagan: ${formatThousands(whole.length - next)} more characters. Call again with offset ${next}, or narrow it with lines or pattern.]`;
}
