// Picks lines out of recalled text.
import { LaganError } from "../../base/errors.ts";

interface TypedLines {
  readonly first: number;
  readonly last: number;
}

interface LineSelection {
  readonly lines?: TypedLines | undefined;
  /** What to show of a line: nothing if it does not match. */
  readonly matches?: ((line: string) => readonly string[]) | undefined;
}

/** Reads `12`, `12-40`, `12-` or `-40`; a colon or a comma works as the dash does. */
export function parseLineRange(typed: string): TypedLines {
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

/** A regular expression that matches in any case. Throws a usage error if it is not valid. */
export function parsePattern(typed: string): RegExp {
  try {
    return new RegExp(typed.normalize(), "i");
  } catch (error) {
    throw new LaganError(`${error instanceof Error ? error.message : "Invalid pattern"}.`, "usage");
  }
}

/** `parsePattern` composes a pattern's accents, so a line is also tried with its own composed. */
export const lineMatches = (line: string, pattern: RegExp): boolean =>
  pattern.test(line) || (line.normalize() !== line && pattern.test(line.normalize()));

const WHOLE_LINE_CHARS = 240;
const AROUND_CHARS = 100;
const MATCH_CHARS = 200;

/** A short line that matches, whole. Of a long one, the text around each match, with "…" where it is clipped. */
export function clipMatches(written: string, pattern: RegExp): string[] {
  if (!lineMatches(written, pattern)) return [];
  if (written.length <= WHOLE_LINE_CHARS) return [written];
  const line = pattern.test(written) ? written : written.normalize();
  const clips: string[] = [];
  let shownTo = 0;
  for (const { 0: match, index } of line.matchAll(new RegExp(pattern, `${pattern.flags}g`))) {
    const matchEnd = index + Math.min(match.length, MATCH_CHARS);
    if (clips.length > 0 && matchEnd <= shownTo) continue;
    const start = Math.min(index, Math.max(shownTo, index - AROUND_CHARS));
    shownTo = matchEnd + AROUND_CHARS;
    const clip = line.slice(start, shownTo).replace(/^\p{Surrogate}|\p{Surrogate}$/gu, "");
    clips.push(`${start > 0 ? "…" : ""}${clip}${shownTo < line.length ? "…" : ""}`);
  }
  return clips;
}

/** The selected lines of a text. A range comes back exactly as it was, and matches with their numbers, as from `grep -n`. */
export function selectLines(text: string, { lines, matches }: LineSelection): string {
  const all = text.match(/[^\n]*\n|[^\n]+/g) ?? [];
  const { first = 1, last } = lines ?? {};
  if (lines && first > all.length) throw new LaganError(`The content ends at line ${all.length}.`, "usage");
  const chosen = all.slice(first - 1, last);
  if (!matches) return chosen.join("");
  return chosen
    .map((line) => line.replace(/\r?\n$/, ""))
    .flatMap((line, i) => matches(line).map((shown) => `${first + i}:${shown}\n`))
    .join("");
}
