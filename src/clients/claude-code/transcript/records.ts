// Turns a transcript's lines into JSON records. A line usually holds one, but two writers at once can glue several
// together, and a crash can leave half of one. Whatever is whole is recovered.
import { isUtf8 } from "node:buffer";
import { LaganError } from "../../../base/errors.ts";
import { containerEnd, TOO_DEEP, type Span } from "../../../base/json-spans.ts";
import { asString, isObject, parseJson, type JsonObject } from "../../../base/json.ts";
import { formatThousands } from "../../../base/text.ts";
import { withFile } from "../../../system/files.ts";
import { eachFileLine, fromLastLine, type FileLine } from "../../../system/lines.ts";

/** The deepest real records, which hold tool schemas, have about 20 levels. */
export const MAX_DEPTH = 500;
/** Too short to nest past the limit, or to have a display copy worth skipping. */
const SHORT_LINE_BYTES = MAX_DEPTH * 2;
/**
 * Beside each result the client records a display copy, `toolUseResult`, which it shows and never sends. A small one is
 * worth keeping, since it makes the screen readable on resume.
 */
export const MAX_DISPLAY_COPY_BYTES = 1024;
const SPACE = 0x20;
const COPY_KEY_TAIL = 'UseResult":';
const MAX_RESTARTS = 32;
const RECORD_START = /\{"(?:parentUuid|type|uuid)":/g;

export interface RawRecord {
  readonly value: JsonObject;
  readonly offset: number;
  readonly length: number;
  /** Where in the record a large display copy lies. In `value` it is 0. */
  readonly copy?: Span;
}

/** In epoch milliseconds; NaN for a record that has none. */
export const recordTime = ({ timestamp }: JsonObject): number => Date.parse(asString(timestamp) ?? "");

/** A cheap sign that a line could nest too deeply. Parsing a long line of brackets takes seconds. */
function hasManyBrackets(raw: string): boolean {
  let count = 0;
  for (let at = raw.indexOf("{"); at >= 0 && count <= MAX_DEPTH; at = raw.indexOf("{", at + 1)) count++;
  for (let at = raw.indexOf("["); at >= 0 && count <= MAX_DEPTH; at = raw.indexOf("[", at + 1)) count++;
  return count > MAX_DEPTH;
}

/**
 * Nearly half of a transcript's bytes are display copies of results, which lagan never reads.
 * This parses a record without its copy, or gives undefined for the caller to parse it all.
 */
function parseWithoutCopy(
  { bytes, offset }: FileLine,
  raw: string,
  start: number,
  end: number,
): RawRecord | undefined {
  // Searching for the key's rarest letter is several times faster than for the quote that opens it.
  const found = raw.indexOf(COPY_KEY_TAIL);
  const from = found + COPY_KEY_TAIL.length;
  const to = found < 0 ? found : containerEnd(raw, from);
  if (to - from <= MAX_DISPLAY_COPY_BYTES) return undefined;
  const value = parseJson(`${bytes.toString("utf8", start, from)}0${bytes.toString("utf8", to, end)}`);
  // Otherwise the key belonged to something nested.
  if (!isObject(value) || value.toolUseResult !== 0) return undefined;
  const copy = { start: from - start, end: to - start };
  return { value, offset: offset + start, length: end - start, copy };
}

function refuseDepth(file: string, line: FileLine): never {
  throw new LaganError(
    `${file}:${line.number}: the record nests deeper than the limit of ${MAX_DEPTH} levels.`,
    "refused",
  );
}

/** Whole records on a line that holds several, or a torn one followed by whole ones. */
function salvage(file: string, line: FileLine, from: number, to: number): RawRecord[] {
  const { bytes } = line;
  const text = bytes.toString("latin1");
  const records: RawRecord[] = [];
  let restarts = 0;
  for (let at = from; at < to && restarts < MAX_RESTARTS;) {
    const end = containerEnd(text, at, MAX_DEPTH);
    if (end === TOO_DEEP) refuseDepth(file, line);
    // An object inside a torn record is followed by a comma or a bracket, and is no record.
    const value =
      end > at && !/[,\]}]/.test(text[end] ?? "") ? parseJson(bytes.toString("utf8", at, end)) : undefined;
    if (isObject(value) && (restarts === 0 || "uuid" in value || "sessionId" in value)) {
      records.push({ value, offset: line.offset + at, length: end - at });
      for (at = end; at < to && bytes[at]! <= SPACE;) at++;
    } else {
      restarts++;
      RECORD_START.lastIndex = at + 1;
      at = RECORD_START.exec(text)?.index ?? to;
    }
  }
  return records;
}

/** The whole records on a line. `warn` is told of any damage. Throws for one that nests too deeply to be parsed safely. */
export function parseRecords(
  file: string,
  line: FileLine,
  warn?: (line: number, message: string) => void,
): RawRecord[] {
  const { bytes } = line;
  const hasByteOrderMark = bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf;
  let start = hasByteOrderMark ? 3 : 0;
  let end = bytes.length;
  while (start < end && bytes[start]! <= SPACE) start++;
  while (end > start && bytes[end - 1]! <= SPACE) end--;
  if (start === end) return [];
  const raw = end - start > SHORT_LINE_BYTES ? bytes.toString("latin1") : "";
  if (hasManyBrackets(raw) && containerEnd(raw, start, MAX_DEPTH) === TOO_DEEP) refuseDepth(file, line);

  const slim = parseWithoutCopy(line, raw, start, end);
  const value = slim?.value ?? parseJson(bytes.toString("utf8", start, end));
  if (isObject(value)) {
    if (!isUtf8(bytes)) warn?.(line.number, "invalid UTF-8; the bytes are kept as they are");
    return [slim ?? { value, offset: line.offset + start, length: end - start }];
  }
  const records = value === undefined ? salvage(file, line, start, end) : [];
  const whole = records.reduce((sum, record) => sum + record.length, 0) === end - start;
  // Two writers at once can glue their records together, which loses nothing.
  if (whole) return records;
  if (records.length > 0) warn?.(line.number, "part of the line is damaged; its whole records were read");
  else if (value !== undefined) warn?.(line.number, "not a record; skipped");
  else if (line.ended) warn?.(line.number, "damaged line; skipped");
  else warn?.(line.number, "unfinished last line (is the session still running?); skipped");
  return records;
}

/** Visits a file's records, and ignores any damage. Only lines that `wants` accepts are parsed. */
export function eachRecord(
  file: string,
  wants: (bytes: Buffer) => boolean,
  visit: (record: JsonObject) => void,
): void {
  eachFileLine(file, undefined, (line) => {
    if (wants(line.bytes)) for (const { value } of parseRecords(file, line)) visit(value);
  });
}

/** What `read` makes of the last line that it accepts, if one is near the file's end. */
export const readFromEnd = <T>(file: string, read: (latin1: string) => T | undefined): T | undefined =>
  withFile(file, (fd, sizeBytes) => fromLastLine(fd, sizeBytes, read));

const MAX_USELESS_LINES = 50_000;

/** Call the result for each line read. It refuses a file that is mostly empty or damaged lines, which cost time each. */
export function limitUselessLines(file: string): (line: FileLine, useful: boolean) => void {
  let balance = 0;
  return (line, useful) => {
    balance += useful ? -2 : 1;
    if (balance > MAX_USELESS_LINES)
      throw new LaganError(
        `${file}:${line.number}: over ${formatThousands(MAX_USELESS_LINES)} lines hold no record.`,
        "refused",
      );
  };
}
