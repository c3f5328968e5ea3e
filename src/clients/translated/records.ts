// Reads a file of JSON lines, and says which were damaged.
import { isObject, parseJson } from "../../base/json.ts";
import type { Warnings } from "../../base/warnings.ts";
import { readAt, withFile } from "../../system/files.ts";
import { eachLineOf, type Line } from "../../system/lines.ts";
import { recordsOn, uselessLineLimit } from "../claude-code/transcript/records.ts";
import type { Native, ReadOptions } from "./session.ts";
import { keepSpelling } from "./spelling.ts";

/** `shortcut` may pass over a line unparsed, by returning true, or give its record in a quicker way. */
export function eachRecord(
  file: string,
  { bytes, skim, least }: ReadOptions,
  warnings: Warnings,
  visit: (record: Native, line: number) => void,
  shortcut?: (line: Line) => boolean | Native | undefined,
): void {
  const limit = uselessLineLimit(file);
  eachLineOf(file, bytes, (line) => {
    const taken = shortcut?.(line);
    if (taken) return taken === true ? undefined : visit(taken, line.number);
    const faults: string[] = [];
    const found = recordsOn(file, line, (_, message) => faults.push(message));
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

/** A header can hold the whole of a client's instructions. */
const HEADER_BYTES = [1 << 12, 1 << 16, 1 << 22];

/** `shorten` may close the line early, where all that is wanted has been. */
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
