// A request's body as a list of segments, written as its difference from an earlier body, its base. A request mostly
// repeats the one before, so its layout is short. `[[0, 57], "=,", "kQ3x…", [57, 2]]` reads: the base's first 57
// segments, a comma, a new piece, and two more of the base's segments.

/** Starts a segment that is the bytes themselves, as Latin-1. Any other is a piece's id. */
export const LITERAL = "=";

/** A segment, or a stretch of the base's segments. */
type Run = string | readonly [from: number, count: number];

export interface Layout {
  readonly id: string;
  readonly base?: string | undefined;
  readonly runs: readonly Run[];
}

/** Writes `segments` as runs of `base` wherever it can. A literal is too common to be searched for. */
export function findRuns(segments: readonly string[], base: readonly string[]): Run[] {
  const runs: Run[] = [];
  for (let i = 0, next = 0; i < segments.length;) {
    const segment = segments[i]!;
    let from = base[next] === segment ? next : -1;
    if (from < 0 && !segment.startsWith(LITERAL)) from = base.indexOf(segment);
    let count = 0;
    while (from >= 0 && i + count < segments.length && base[from + count] === segments[i + count]) count++;
    runs.push(count > 0 ? [from, count] : segment);
    next = count > 0 ? from + count : next + 1;
    i += count || 1;
  }
  return runs;
}

/** `count` segments of a layout, starting at `from`, that belong at `to` in the result. */
type Gap = readonly [to: number, from: number, count: number];

const runLength = (run: Run): number => (typeof run === "string" ? 1 : run[1]);

/**
 * The segments of `chain[0]`. Each layout is based on the next, and the last on `base`; undefined if they do not fit.
 * It follows only what is still missing down the chain: building each layout in turn is quadratic.
 */
export function expand(chain: readonly Layout[], base: readonly string[]): readonly string[] | undefined {
  const length = chain[0]?.runs.reduce((sum, run) => sum + runLength(run), 0) ?? base.length;
  const segments = Array.from<string | undefined>({ length });
  let gaps: Gap[] = [[0, 0, length]];
  for (const { runs } of chain) {
    const left: Gap[] = [];
    for (const [to, from, count] of gaps) {
      let at = 0;
      for (const run of runs) {
        const start = Math.max(at, from);
        const end = Math.min(at + runLength(run), from + count);
        if (start < end && typeof run === "string") segments[to + start - from] = run;
        else if (start < end) left.push([to + start - from, (run[0] as number) + start - at, end - start]);
        at += runLength(run);
        if (at >= from + count) break;
      }
    }
    gaps = left;
  }
  for (const [to, from, count] of gaps) for (let i = 0; i < count; i++) segments[to + i] = base[from + i];
  return segments.every((segment) => segment !== undefined) ? segments : undefined;
}
