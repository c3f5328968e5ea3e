import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { inject } from "vitest";

export const { source, projects, otherClients } = inject("corpus");

export function readTsv(name: string) {
  const [header, ...rows] = readFileSync(join(source, name), "utf8")
    .trim()
    .split(/\r?\n/)
    .map((line) => line.split("\t"));
  return rows.map((row) => Object.fromEntries(header!.map((key, i) => [key, row[i]!])));
}

export const mainSessions = readTsv("MANIFEST.tsv")
  .filter(({ path }) => !basename(path!).startsWith("agent-"))
  .map(({ path, requests }) => ({
    id: basename(path!, ".jsonl"),
    file: join(projects, "..", path!),
    requests: Number(requests),
  }));

export const quantile = (values: number[], share: number) =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length * share)]!;

export const asPercent = (share: number) => `${(share * 100).toFixed(1)}%`;
