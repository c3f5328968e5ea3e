// A body as tokens, written as its difference from an earlier body.

/** Starts a token that is the bytes themselves, as Latin-1. Any other is a piece's id. */
export const LITERAL = "=";

/** A token, or a stretch of the base's tokens. */
type Run = string | readonly [from: number, count: number];

export interface Layout {
  readonly id: string;
  readonly base?: string | undefined;
  readonly runs: readonly Run[];
}

export function runsOf(tokens: readonly string[], base: readonly string[]): Run[] {
  const runs: Run[] = [];
  for (let i = 0, next = 0; i < tokens.length;) {
    const token = tokens[i]!;
    let from = base[next] === token ? next : -1;
    if (from < 0 && !token.startsWith(LITERAL)) from = base.indexOf(token);
    let count = 0;
    while (from >= 0 && i + count < tokens.length && base[from + count] === tokens[i + count]) count++;
    runs.push(count > 0 ? [from, count] : token);
    next = count > 0 ? from + count : next + 1;
    i += count || 1;
  }
  return runs;
}

/** `count` tokens of a layout, starting at `from`, that belong at `to` in the result. */
type Gap = readonly [to: number, from: number, count: number];

const lengthOf = (run: Run): number => (typeof run === "string" ? 1 : run[1]);

/**
 * The tokens of `chain[0]`. Each layout is based on the next, and the last on `base`; undefined if they do not fit.
 * It follows only what is still missing down the chain: building each layout in turn is quadratic.
 */
export function expand(chain: readonly Layout[], base: readonly string[]): readonly string[] | undefined {
  const length = chain[0]?.runs.reduce((sum, run) => sum + lengthOf(run), 0) ?? base.length;
  const tokens = Array.from<string | undefined>({ length });
  let gaps: Gap[] = [[0, 0, length]];
  for (const { runs } of chain) {
    const left: Gap[] = [];
    for (const [to, from, count] of gaps) {
      let at = 0;
      for (const run of runs) {
        const [start, end] = [Math.max(at, from), Math.min(at + lengthOf(run), from + count)];
        if (start < end && typeof run === "string") tokens[to + start - from] = run;
        else if (start < end) left.push([to + start - from, (run[0] as number) + start - at, end - start]);
        at += lengthOf(run);
        if (at >= from + count) break;
      }
    }
    gaps = left;
  }
  for (const [to, from, count] of gaps) for (let i = 0; i < count; i++) tokens[to + i] = base[from + i];
  return tokens.every((token) => token !== undefined) ? tokens : undefined;
}
