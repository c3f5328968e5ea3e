// A journal is an append-only file of JSON lines. Each line has its format's version as `v`, so
// old and new lines can share a file. A line that cannot be read is skipped, and reported.
import fs from "node:fs";
import path from "node:path";
import { asObject, parseJson, type JsonObject } from "../../base/json.ts";
import { replaceFile } from "../../system/drafts.ts";
import { makePrivateFolder, readAt, withFile } from "../../system/files.ts";
import { appendLines } from "../../system/lines.ts";
import { isNewer, upgrade, type Format } from "./format.ts";

export interface JournalFormat extends Format {
  /** Whether a line, once upgraded, has the fields that its readers rely on. */
  readonly isEntry?: (line: JsonObject) => boolean;
  /** Skips the lines of a newer lagan. Without this, one such line refuses the whole file. */
  readonly skipsNewer?: boolean;
}

export interface Journal<Entry> {
  readonly entries: Entry[];
  /** The numbers of the lines that were skipped, and their text. */
  readonly skipped: number[];
  readonly skippedLines: string[];
  /** Where a later read can go on from. */
  readonly endByte: number;
}

/** If `durable`, the entries are on the disk when this returns. */
export function appendToJournal(
  file: string,
  format: Format,
  entries: readonly object[],
  durable = true,
): void {
  makePrivateFolder(path.dirname(file));
  const lines = entries.map((entry) => ({ v: format.version, ...entry }));
  appendLines(file, lines, { durable });
}

function readFrom(file: string, fromByte: number): Buffer {
  if (!fs.existsSync(file)) return Buffer.alloc(0);
  return withFile(file, (fd, size) => readAt(fd, fromByte, Math.max(0, size - fromByte)));
}

function parseEntry(file: string, format: JournalFormat, text: string): JsonObject | undefined {
  const line = asObject(parseJson(text));
  if (!line || (format.skipsNewer && isNewer(format, line.v))) return undefined;
  const entry = upgrade(format, line.v, line, file, "refused");
  return entry && format.isEntry?.(entry) !== false ? entry : undefined;
}

/** A file that is not there is an empty journal. */
export function readJournal<Entry = JsonObject>(
  file: string,
  format: JournalFormat,
  fromByte = 0,
): Journal<Entry> {
  const bytes = readFrom(file, fromByte);
  const endByte = fromByte + bytes.lastIndexOf(0x0a) + 1;
  const journal: Journal<Entry> = { entries: [], skipped: [], skippedLines: [], endByte };
  for (const [i, text] of bytes.toString().split("\n").entries()) {
    if (text === "") continue;
    const entry = parseEntry(file, format, text);
    if (entry) {
      journal.entries.push(entry as Entry);
    } else {
      journal.skipped.push(i + 1);
      journal.skippedLines.push(text);
    }
  }
  return journal;
}

/** Removes some entries, and the lines in `unreadable`. Every other line stays as it was written. The caller keeps writers out. */
export function removeFromJournal<Entry>(
  file: string,
  format: JournalFormat,
  remove: (entry: Entry) => boolean,
  unreadable: ReadonlySet<string> = new Set(),
): void {
  const lines = readFrom(file, 0).toString().split("\n");
  const kept = lines.filter((text) => {
    const entry = parseEntry(file, format, text);
    return entry ? !remove(entry as Entry) : !unreadable.has(text);
  });
  if (kept.length < lines.length) replaceFile(file, kept.join("\n"));
}
