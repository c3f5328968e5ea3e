// The last `savings` figures of each transcript and recording, kept for when it has been deleted.
import fs from "node:fs";
import path from "node:path";
import { readSealed, writeSealed } from "./sealed.ts";

const FORMAT = { name: "lagan-savings", version: 1 };
const FILE = "savings";

interface Figures {
  readonly cuts: readonly { readonly session: string }[];
}

/** By the path of the file that they came from. */
export function readSavings<Saved extends Figures>(home: string): Map<string, Saved> {
  const file = path.join(home, FILE);
  const body = fs.existsSync(file) ? readSealed(file, FORMAT) : undefined;
  return new Map(body ? (JSON.parse(body.toString()) as [string, Saved][]) : []);
}

export function writeSavings(home: string, figures: Iterable<readonly [string, Figures]>): void {
  writeSealed(home, FORMAT, Buffer.from(JSON.stringify([...figures])), () => FILE);
}

export function forgetSavings(home: string, session: string): void {
  const all = [...readSavings(home)];
  const rest = all.filter(
    ([file, { cuts }]) => path.parse(file).name !== session && cuts[0]?.session !== session,
  );
  if (rest.length < all.length) writeSavings(home, rest);
}
