// A record remembers the bytes that it was read from, so that a copy of it differs only where it was changed.
import { withChanges } from "../../base/json-changes.ts";
import { JsonBytes, toLatin1Bytes } from "../../base/json-spans.ts";
import type { JsonPath } from "../../base/json.ts";

/** A symbol is carried along by a spread, and left out by `JSON.stringify`. */
const SPELLING = Symbol("spelling");

/** `raw` is the record's bytes, as Latin-1. */
export const keepSpelling = (record: object, raw: string): boolean => Reflect.set(record, SPELLING, raw);

const savedSpelling = (record: object): string | undefined => (record as { [SPELLING]?: string })[SPELLING];

/** The record as it now is, as Latin-1. */
export function spellRecord(record: object): string {
  const raw = savedSpelling(record);
  return raw === undefined ? toLatin1Bytes(JSON.stringify(record)) : withChanges(raw, record);
}

/** The records as a file of JSON lines. */
export const spellLines = (records: readonly object[]): Buffer =>
  Buffer.concat(records.map((record) => Buffer.from(`${spellRecord(record)}\n`, "latin1")));

function pathTo(root: unknown, inner: unknown): JsonPath | undefined {
  if (root === inner) return [];
  if (typeof root !== "object" || root === null) return undefined;
  for (const [key, value] of Object.entries(root)) {
    const rest = pathTo(value, inner);
    if (rest) return [Array.isArray(root) ? Number(key) : key, ...rest];
  }
  return undefined;
}

/** The JSON of an object that lies within a record, as it was read. Undefined if the record's bytes were not kept. */
export function spellingWithin(record: object, inner: unknown): string | undefined {
  const raw = savedSpelling(record);
  const path = raw !== undefined && typeof inner === "object" && pathTo(record, inner);
  const span = path && new JsonBytes(raw).find(path);
  return span ? Buffer.from(raw.slice(span.start, span.end), "latin1").toString() : undefined;
}
