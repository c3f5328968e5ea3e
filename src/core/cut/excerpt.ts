// Picks lines out of recalled text.
import { LaganError } from "../../base/errors.ts";

export interface LineRange {
  readonly first: number;
  readonly last: number;
}

export interface Selection {
  readonly lines?: LineRange | undefined;
  readonly matches?: ((line: string) => boolean) | undefined;
}

/** Reads `12`, `12-40`, `12-` or `-40`; a colon or a comma works as the dash does. */
export function parseLineRange(typed: string): LineRange {
  const [, from, dash, to] = /^\s*(\d*)\s*([-:,]|\.\.)?\s*(\d*)\s*$/.exec(typed) ?? [];
  const first = Number(from || 1);
  const last = dash ? Number(to || Infinity) : first;
  if (!(from || to) || (!dash && to) || first < 1 || last < first) {
    throw new LaganError(
      `"${typed}" is not a line range. Lines count from 1: try 12, 12-40 or 12-.`,
      "usage",
    );
  }
  return { first, last };
}

export function parsePattern(typed: string): RegExp {
  try {
    return new RegExp(typed);
  } catch (error) {
    throw new LaganError(`${error instanceof Error ? error.message : "Invalid pattern"}.`, "usage");
  }
}

/** A range comes back exactly as it was. Matching lines come with their numbers, as from `grep -n`. */
export function excerpt(text: string, { lines, matches }: Selection): string {
  const all = text.match(/[^\n]*\n|[^\n]+/g) ?? [];
  const { first, last } = lines ?? { first: 1, last: Infinity };
  if (lines && first > all.length) throw new LaganError(`The content ends at line ${all.length}.`, "usage");
  const chosen = all.slice(first - 1, last);
  if (!matches) return chosen.join("");
  return chosen
    .map((line) => line.replace(/\r?\n$/, ""))
    .flatMap((line, i) => (matches(line) ? [`${first + i}:${line}\n`] : []))
    .join("");
}
