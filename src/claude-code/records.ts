// Turns one line into JSON records, recovering what it can from a damaged one.
import { isUtf8 } from "node:buffer";
import { LaganError } from "../core/errors.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { containerEnd, TOO_DEEP } from "../wire/json-spans.ts";
import type { Line } from "./lines.ts";

/** The deepest real records, which hold tool schemas, have about 20 levels. */
export const MAX_DEPTH = 500;
/** Parsing a long line of brackets takes seconds, so long lines have their depth checked first. */
const CHECK_FIRST_BYTES = 1 << 18;
const COPY_KEY = '"toolUseResult":';
const COPY_WORTH_SKIPPING_BYTES = 2048;
const MAX_RESTARTS = 32;
const RECORD_START = /\{"(?:parentUuid|type|uuid)":/g;

export interface RawRecord {
  readonly value: JsonObject;
  readonly offset: number;
  readonly length: number;
}

export type Warn = (line: number, message: string) => void;

function parse(bytes: Buffer, start: number, end: number): unknown {
  try {
    return JSON.parse(bytes.toString("utf8", start, end));
  } catch {
    return undefined;
  }
}

function tooDeep(value: object, room: number): boolean {
  if (room === 0) return true;
  for (const key in value) {
    const child: unknown = Reflect.get(value, key);
    if (typeof child === "object" && child !== null && tooDeep(child, room - 1)) return true;
  }
  return false;
}

/**
 * Nearly half of a transcript's bytes are display copies of results, which lagan never reads.
 * This parses a record with its copy replaced by 0, or gives undefined for the caller to parse it all.
 */
function parseWithoutCopy(bytes: Buffer, raw: string, start: number, end: number): unknown {
  const key = raw.indexOf(COPY_KEY);
  const copyEnd = key < 0 ? key : containerEnd(raw, key + COPY_KEY.length, MAX_DEPTH - 1);
  if (copyEnd < 0) return undefined;
  try {
    const value: unknown = JSON.parse(`${bytes.toString("utf8", start, key)}${COPY_KEY}0${bytes.toString("utf8", copyEnd, end)}`);
    // Otherwise the key belonged to something nested.
    return isObject(value) && value.toolUseResult === 0 ? value : undefined;
  } catch {
    return undefined;
  }
}

function refuseDepth(file: string, line: Line): never {
  throw new LaganError(
    `${file}:${line.number}: the record nests deeper than the limit of ${MAX_DEPTH} levels.`,
    "refused",
  );
}

/** Whole records on a line that holds several, or a torn one followed by whole ones. */
function salvage(file: string, line: Line, from: number, to: number): RawRecord[] {
  const { bytes } = line;
  const text = bytes.toString("latin1");
  const records: RawRecord[] = [];
  let restarts = 0;
  for (let at = from; at < to && restarts < MAX_RESTARTS;) {
    const end = containerEnd(text, at, MAX_DEPTH);
    if (end === TOO_DEEP) refuseDepth(file, line);
    // An object inside a torn record is followed by a comma or a bracket, and is no record.
    const value = end > at && !/[,\]}]/.test(text[end] ?? "") ? parse(bytes, at, end) : undefined;
    if (isObject(value) && (restarts === 0 || "uuid" in value || "sessionId" in value)) {
      records.push({ value, offset: line.offset + at, length: end - at });
      for (at = end; at < to && bytes[at]! <= 0x20;) at++;
    } else {
      restarts++;
      RECORD_START.lastIndex = at + 1;
      at = RECORD_START.exec(text)?.index ?? to;
    }
  }
  return records;
}

export function recordsOn(file: string, line: Line, warn: Warn): RawRecord[] {
  const { bytes } = line;
  let start = bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? 3 : 0;
  let end = bytes.length;
  while (start < end && bytes[start]! <= 0x20) start++;
  while (end > start && bytes[end - 1]! <= 0x20) end--;
  if (start === end) return [];
  const raw = end - start > COPY_WORTH_SKIPPING_BYTES ? bytes.toString("latin1") : "";
  if (end - start > CHECK_FIRST_BYTES && containerEnd(raw, start, MAX_DEPTH) === TOO_DEEP) refuseDepth(file, line);

  const value = parseWithoutCopy(bytes, raw, start, end) ?? parse(bytes, start, end);
  if (
    typeof value === "object" &&
    value !== null &&
    end - start > MAX_DEPTH * 2 &&
    tooDeep(value, MAX_DEPTH)
  ) {
    refuseDepth(file, line);
  }
  if (isObject(value)) {
    if (!isUtf8(bytes)) warn(line.number, "invalid UTF-8; the bytes are kept as they are");
    return [{ value, offset: line.offset + start, length: end - start }];
  }
  const records = value === undefined ? salvage(file, line, start, end) : [];
  const whole = records.reduce((sum, record) => sum + record.length, 0) === end - start;
  if (whole) warn(line.number, `${records.length} records on one line; all were read`);
  else if (records.length > 0) warn(line.number, "part of the line is damaged; its whole records were read");
  else if (value !== undefined) warn(line.number, "not a record; skipped");
  else if (line.ended) warn(line.number, "damaged line; skipped");
  else warn(line.number, "unfinished last line (is the session still running?); skipped");
  return records;
}
