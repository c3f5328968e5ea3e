// The last `savings` figures of each transcript and recording, kept for when it has been deleted.
import path from "node:path";
import { readSealedJson, writeSealedJson } from "../formats/sealed.ts";
import { savingsFile } from "../home.ts";
import { defineFormat } from "../formats/format.ts";

const FORMAT = defineFormat<unknown>({ name: "lagan-savings", version: 1 });

interface Figures {
  readonly cuts: readonly { readonly session: string }[];
}

/** By the path of the file that they came from. */
export function readSavings<Saved extends Figures>(home: string): Map<string, Saved> {
  return new Map(readSealedJson(savingsFile(home), FORMAT) as [string, Saved][] | undefined);
}

export function writeSavings(home: string, figures: Iterable<readonly [string, Figures]>): void {
  writeSealedJson(savingsFile(home), FORMAT, [...figures]);
}

export function forgetSavings(home: string, session: string): void {
  const all = [...readSavings(home)];
  const rest = all.filter(
    ([file, { cuts }]) => path.parse(file).name !== session && cuts[0]?.session !== session,
  );
  if (rest.length < all.length) writeSavings(home, rest);
}
