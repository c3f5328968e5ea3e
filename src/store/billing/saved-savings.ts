// The last `savings` figures of each transcript and recording, kept for when it has been deleted.
import fs from "node:fs";
import path from "node:path";
import { attempt } from "../../system/files.ts";
import { readSealedJson, writeSealedJson } from "../formats/sealed.ts";
import { savingsFile } from "../home.ts";
import { defineFormat } from "../formats/format.ts";

const FORMAT = defineFormat<unknown>({ name: "lagan-savings", version: 1 });

interface Figures {
  readonly cuts: readonly { readonly session: string }[];
  readonly keptWarm?: readonly { readonly session: string }[];
}

/** By the path of the file that they came from. */
export function readSavings<Saved extends Figures = Figures>(home: string): Map<string, Saved> {
  return new Map(readSealedJson(savingsFile(home), FORMAT) as [string, Saved][] | undefined);
}

const setAsideFile = (home: string): string => `${savingsFile(home)}.damaged`;
const isDamaged = (home: string): boolean =>
  fs.existsSync(savingsFile(home)) && readSealedJson(savingsFile(home), FORMAT) === undefined;

export function savingsFaults(home: string): string[] {
  const file = isDamaged(home) ? savingsFile(home) : setAsideFile(home);
  return fs.existsSync(file)
    ? [
        `${file} is damaged, so the savings of deleted transcripts are missing. Delete it to end this warning.`,
      ]
    : [];
}

/** A damaged file is set aside, since it may be all that is left of those figures. */
export function writeSavings(home: string, figures: Iterable<readonly [string, Figures]>): void {
  if (isDamaged(home))
    attempt(`rename ${savingsFile(home)}`, () => fs.renameSync(savingsFile(home), setAsideFile(home)));
  writeSealedJson(savingsFile(home), FORMAT, [...figures]);
}

export function forgetSavings(home: string, sessions: ReadonlySet<string>): void {
  const all = [...readSavings(home)];
  const rest = all.filter(
    ([file, { cuts, keptWarm }]) =>
      !sessions.has(path.parse(file).name) && !sessions.has((cuts[0] ?? keptWarm?.[0])?.session ?? ""),
  );
  if (rest.length < all.length) writeSavings(home, rest);
}
