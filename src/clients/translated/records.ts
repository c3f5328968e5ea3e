// Reads a file of JSON lines, and says which were damaged.
import { isObject, parseJson } from "../../base/json.ts";
import { headline } from "../../base/text.ts";
import type { Warnings } from "../../base/warnings.ts";
import { readAt, withFile } from "../../system/files.ts";
import { eachFileLine, type FileLine } from "../../system/lines.ts";
import { parseRecords, limitUselessLines } from "../claude-code/transcript/records.ts";
import type { Native, ReadOptions } from "./session.ts";
import { keepSpelling } from "./spelling.ts";

/**
 * A quick look at a line before it is parsed. It gives "skip", or the line's record, or undefined to have it
 * parsed.
 */
export type Shortcut = (line: FileLine) => "skip" | Native | undefined;

/** Warns, once for each type, of a record that a newer client may have written. `what` is its kind, in the plural. */
export function warnUnknown(warnings: Warnings, line: number, what: string, type: unknown): void {
  const effect = what === "records" ? "any usage in them is not counted" : "they are left as they are";
  warnings.once(line, `lagan does not know ${what} of the type "${headline(String(type), 40)}"; ${effect}`);
}

export function eachRecord(
  file: string,
  { bytes, skim, least }: ReadOptions,
  warnings: Warnings,
  visit: (record: Native, line: number) => void,
  shortcut?: Shortcut,
): void {
  const limit = limitUselessLines(file);
  eachFileLine(file, bytes, (line) => {
    const taken = shortcut?.(line);
    if (taken) return taken === "skip" ? undefined : visit(taken, line.number);
    const faults: string[] = [];
    const found = parseRecords(file, line, (_, message) => faults.push(message));
    // These clients pass over a line that is not one record, so what it holds is not part of the session.
    const isTorn =
      found.length > 1 || (found.length === 1 && faults.some((each) => each.includes("damaged")));
    for (const fault of isTorn ? ["damaged line; skipped"] : faults) warnings.add(line.number, fault);
    const records = isTorn ? [] : found;
    limit(line, records.length > 0);
    for (const { value, offset, length } of records) {
      const start = offset - line.offset;
      if (!skim && !least) keepSpelling(value, line.bytes.toString("latin1", start, start + length));
      visit(value, line.number);
    }
  });
}

/** The lengths to try in turn. A first line is mostly short, but can hold all of a client's instructions. */
const HEADER_BYTES = [1 << 12, 1 << 16, 1 << 22];

/** Empty if the first line is no JSON object. `shorten` may drop the line's unwanted end, so that less is read. */
export function firstRecord(file: string, shorten = (line: string): string => line): Native {
  return withFile(file, (fd, size) => {
    for (const length of HEADER_BYTES) {
      const [line = ""] = readAt(fd, 0, Math.min(size, length)).toString().trimStart().split("\n", 1);
      const record = parseJson(shorten(line));
      if (isObject(record)) return record;
      if (length >= size) break;
    }
    return {};
  });
}
