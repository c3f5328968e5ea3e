// A journal is an append-only file of JSON lines. Each line has its format's version as `v`, so old and new lines can
// share a file. A line that cannot be read is skipped and reported, so a write that was cut short loses only itself.
import fs from "node:fs";
import path from "node:path";
import { asObject, parseJson, type JsonObject } from "../../base/json.ts";
import { replaceFile } from "../../system/drafts.ts";
import { makePrivateFolder, readAt, withFile } from "../../system/files.ts";
import { appendLines } from "../../system/lines.ts";
import { defineFormat, isNewer, upgrade, type StoredFormat } from "./format.ts";

interface JournalFormat extends StoredFormat {
  /** Whether a line, once upgraded, has the fields that its readers rely on. */
  readonly isEntry?: (line: JsonObject) => boolean;
  /** Skips the lines of a newer lagan. Without this, one such line refuses the whole file. */
  readonly skipsNewer?: boolean;
}

export interface JournalContents<Entry> {
  readonly entries: Entry[];
  /** The numbers of the lines that were skipped, and their text. */
  readonly skipped: number[];
  readonly skippedLines: string[];
  /** Where a later read can go on from. */
  readonly endByte: number;
}

function readFrom(file: string, fromByte: number): Buffer {
  if (!fs.existsSync(file)) return Buffer.alloc(0);
  return withFile(file, (fd, size) => readAt(fd, fromByte, Math.max(0, size - fromByte)));
}

/** Reads and writes the journals of one format. */
export class Journal<Entry extends object> {
  readonly format: JournalFormat;

  constructor(format: JournalFormat) {
    this.format = defineFormat(format);
  }

  /** If `durable`, the entries are on the disk when this returns. */
  append(file: string, entries: readonly Entry[], durable = true): void {
    if (entries.length === 0) return;
    makePrivateFolder(path.dirname(file));
    const lines = entries.map((entry) => ({ v: this.format.version, ...entry }));
    appendLines(file, lines, { durable });
  }

  #parse(file: string, text: string): Entry | undefined {
    const { format } = this;
    const line = asObject(parseJson(text));
    if (!line || (format.skipsNewer && isNewer(format, line.v))) return undefined;
    const entry = upgrade(format, line.v, line, file, "refused");
    return entry && format.isEntry?.(entry) !== false ? (entry as Entry) : undefined;
  }

  /** A file that is not there is an empty journal. */
  read(file: string, fromByte = 0): JournalContents<Entry> {
    const bytes = readFrom(file, fromByte);
    const endByte = fromByte + bytes.lastIndexOf("\n") + 1;
    const contents: JournalContents<Entry> = { entries: [], skipped: [], skippedLines: [], endByte };
    for (const [i, text] of bytes.toString().split("\n").entries()) {
      if (text === "") continue;
      const entry = this.#parse(file, text);
      if (entry) {
        contents.entries.push(entry);
      } else {
        contents.skipped.push(i + 1);
        contents.skippedLines.push(text);
      }
    }
    return contents;
  }

  /** Removes some entries, and the `unreadable` lines. Others stay as they were written. The caller keeps writers out. */
  remove(file: string, goes: (entry: Entry) => boolean, unreadable?: ReadonlySet<string>): void {
    const lines = readFrom(file, 0).toString().split("\n");
    const kept = lines.filter((text) => {
      const entry = this.#parse(file, text);
      return entry ? !goes(entry) : !unreadable?.has(text);
    });
    if (kept.length < lines.length) replaceFile(file, kept.join("\n"));
  }
}
