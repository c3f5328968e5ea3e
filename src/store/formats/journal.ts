// Append-only files of JSON lines, each with the format's version.
import fs from "node:fs";
import path from "node:path";
import { LaganError } from "../../base/errors.ts";
import { asObject, parseJson, type JsonObject } from "../../base/json.ts";
import { makePrivateFolder, readWhole } from "../../system/files.ts";
import { appendLines } from "../../system/lines.ts";

export function appendToJournal(file: string, version: number, rows: readonly object[]): void {
  makePrivateFolder(path.dirname(file));
  appendLines(
    file,
    rows.map((row) => ({ v: version, ...row })),
    { durable: true },
  );
}

export interface Journal {
  readonly rows: readonly JsonObject[];
  /** Lines that a crash tore. */
  readonly damagedLines: number;
}

export function readJournal(file: string, version: number): Journal {
  const text = fs.existsSync(file) ? readWhole(file).toString() : "";
  const lines = text
    .split("\n")
    .filter(Boolean)
    .map((line) => asObject(parseJson(line)));
  if (lines.some((row) => Number(row?.v) > version))
    throw new LaganError(`${file} was written by a newer lagan; upgrade to read it.`, "refused");
  const rows = lines.filter((row): row is JsonObject => row?.v === version);
  return { rows, damagedLines: lines.length - rows.length };
}
