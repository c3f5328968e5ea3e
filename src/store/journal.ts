// Append-only files of JSON lines, each with the format's version.
import fs from "node:fs";
import path from "node:path";
import { LaganError } from "../core/errors.ts";
import { asObject, type JsonObject } from "../core/json.ts";
import { appendLines, attempt, makePrivateFolder } from "./files.ts";

export function appendToJournal(file: string, version: number, rows: readonly object[]): void {
  makePrivateFolder(path.dirname(file));
  appendLines(
    file,
    rows.map((row) => ({ v: version, ...row })),
    { durable: true },
  );
}

function rowOn(line: string): JsonObject | undefined {
  try {
    return asObject(JSON.parse(line));
  } catch {
    return undefined;
  }
}

/** Leaves out lines that a crash tore. */
export function readJournal(file: string, version: number): JsonObject[] {
  if (!fs.existsSync(file)) return [];
  const lines = attempt(`read ${file}`, () => fs.readFileSync(file, "utf8")).split("\n");
  const rows = lines.map(rowOn).filter((row) => row !== undefined);
  if (rows.some(({ v }) => Number(v) > version))
    throw new LaganError(`${file} was written by a newer lagan; upgrade to read it.`);
  return rows.filter(({ v }) => v === version);
}
