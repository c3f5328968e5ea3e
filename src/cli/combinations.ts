// Refuses flags that make no sense together. A flag's value is undefined unless it was typed or has a default.
import { reject } from "../core/inputs.ts";
import type { FlagTable } from "./table/entry.ts";

/** Enforces the `conflicts` and `needs` that the flags declare. */
export function checkCombinations(declared: FlagTable, values: Readonly<Record<string, unknown>>): void {
  const isGiven = (name: string): boolean => values[name] !== undefined;
  // An argument has no dashes to go by, so `[session]` is called "a session".
  const spell = (name: string): string => /--[\w-]+/.exec(declared[name]!.flag)?.[0] ?? `a ${name}`;
  for (const [name, { conflicts, needs }] of Object.entries(declared)) {
    if (!isGiven(name)) continue;
    const other = conflicts?.find(isGiven);
    if (other) reject(`Pass ${spell(name)} or ${spell(other)}, not both.`);
    if (needs && !isGiven(needs)) reject(`${spell(name)} needs ${spell(needs)}.`);
  }
}

/**
 * For a rule that a flag cannot declare: throws a usage error if any of the named flags was typed. `why` goes on from
 * the flag, as in "needs --optimize". A variable or a setting of the same option is no error.
 */
export function rejectFlags<Given extends object>(
  flags: Given,
  names: readonly (keyof Given & string)[],
  why: string,
): void {
  const name = names.find((each) => flags[each] !== undefined);
  if (name === undefined) return;
  const dashed = name.replace(/[A-Z]/g, "-$&").toLowerCase();
  reject(`--${flags[name] === false ? "no-" : ""}${dashed} ${why}.`);
}
