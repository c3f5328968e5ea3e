// The last `savings` figures of each transcript and recording, kept for when it has been deleted.
import fs from "node:fs";
import path from "node:path";
import { attempt } from "../../system/files.ts";
import { defineFormat } from "../formats/format.ts";
import { readSealedJson, writeSealedJson } from "../formats/sealed.ts";
import { savingsFile } from "../home.ts";

interface FileSavings {
  readonly cuts: readonly { readonly session: string }[];
  readonly keptWarm?: readonly { readonly session: string }[];
}

type SavingsEntry = readonly [file: string, FileSavings];

/** Version 1 did not count these three. */
function addCounts([file, figures]: SavingsEntry): SavingsEntry {
  const cuts = figures.cuts.map((cut) => ({ repeats: 0, refusedEdits: 0, summariesAvoided: 0, ...cut }));
  return [file, { ...figures, cuts }];
}

const FORMAT = defineFormat<SavingsEntry[]>({
  name: "lagan-savings",
  version: 2,
  upgrades: { 1: (entries) => entries.map(addCounts) },
});

/** By the path of the file that they came from. */
export function readSavings<Saved extends FileSavings = FileSavings>(home: string): Map<string, Saved> {
  return new Map(readSealedJson(savingsFile(home), FORMAT)) as Map<string, Saved>;
}

/** The session that the figures are of, if they name one. */
export const findSavingSession = ({ cuts, keptWarm }: FileSavings): string | undefined =>
  (cuts[0] ?? keptWarm?.[0])?.session;

const setAsideFile = (home: string): string => `${savingsFile(home)}.damaged`;
const isDamaged = (home: string): boolean =>
  fs.existsSync(savingsFile(home)) && readSealedJson(savingsFile(home), FORMAT) === undefined;

export function savingsFaults(home: string): string[] {
  const file = isDamaged(home) ? savingsFile(home) : setAsideFile(home);
  const fault = `${file} is damaged, so the savings of deleted transcripts are missing. Delete it to end this warning.`;
  return fs.existsSync(file) ? [fault] : [];
}

/** A damaged file is set aside, since it may be all that is left of those figures. */
export function writeSavings(home: string, figures: Iterable<SavingsEntry>): void {
  if (isDamaged(home))
    attempt(`rename ${savingsFile(home)}`, () => fs.renameSync(savingsFile(home), setAsideFile(home)));
  writeSealedJson(savingsFile(home), FORMAT, [...figures]);
}

export function forgetSavings(home: string, sessions: ReadonlySet<string>): void {
  const all = [...readSavings(home)];
  const rest = all.filter(
    ([file, figures]) =>
      !sessions.has(path.parse(file).name) && !sessions.has(findSavingSession(figures) ?? ""),
  );
  if (rest.length < all.length) writeSavings(home, rest);
}
