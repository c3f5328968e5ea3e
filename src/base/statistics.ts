// Estimates from a handful of runs. Every interval is two-sided, at 95%.
import jStat from "jstat";

export interface Estimate {
  readonly value: number;
  /** Null if there are too few values to have one. */
  readonly interval: readonly [low: number, high: number] | null;
}

export interface HitRate {
  readonly hits: number;
  /** At least 1. */
  readonly trials: number;
}

export const ALPHA = 0.05;
/** How many standard deviations of a normal distribution hold 95% of it. */
const Z = 1.959963984540054;

const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);
export const mean = (values: readonly number[]): number => sum(values) / values.length;

const withMargin = (value: number, margin: number): Estimate => ({
  value,
  interval: [value - margin, value + margin],
});

function wilson({ hits, trials }: HitRate): [low: number, high: number] {
  const centre = hits + Z ** 2 / 2;
  const half = Z * Math.sqrt((hits * (trials - hits)) / trials + Z ** 2 / 4);
  const scale = trials + Z ** 2;
  return [hits === 0 ? 0 : (centre - half) / scale, hits === trials ? 1 : (centre + half) / scale];
}

/** The share of hits, with Wilson's interval, which holds up at none and at all. */
export function rate(share: HitRate): Estimate {
  return { value: share.hits / share.trials, interval: wilson(share) };
}

/** The rate of `a` less that of `b`, with Newcombe's interval. */
export function rateDifference(a: HitRate, b: HitRate): Estimate {
  const p = a.hits / a.trials;
  const q = b.hits / b.trials;
  const [lowP, highP] = wilson(a);
  const [lowQ, highQ] = wilson(b);
  const value = p - q;
  return {
    value,
    interval: [value - Math.hypot(p - lowP, highQ - q), value + Math.hypot(highP - p, q - lowQ)],
  };
}

/** Fisher's exact test: the chance of a split at least this unlikely, if both have one rate. */
export function exactP(a: HitRate, b: HitRate): number {
  const hits = a.hits + b.hits;
  const all = jStat.combinationln(a.trials + b.trials, hits);
  const chance = (k: number): number =>
    Math.exp(jStat.combinationln(a.trials, k) + jStat.combinationln(b.trials, hits - k) - all);
  // Rounding must not part two splits that are equally likely.
  const seen = chance(a.hits) * (1 + 1e-9);
  let p = 0;
  for (let k = Math.max(0, hits - b.trials); k <= Math.min(hits, a.trials); k++)
    if (chance(k) <= seen) p += chance(k);
  return Math.min(1, p);
}

/** Student's critical value. */
export const criticalT = (df: number, looks = 1): number => jStat.studentt.inv(1 - ALPHA / 2 / looks, df);

function varianceOfMean(values: readonly number[]): number {
  const centre = mean(values);
  return sum(values.map((value) => (value - centre) ** 2)) / (values.length - 1) / values.length;
}

/** Welch's interval, which for one sample is Student's. */
function withWelchInterval(value: number, samples: readonly (readonly number[])[]): Estimate {
  if (samples.some(({ length }) => length < 2)) return { value, interval: null };
  const variances = samples.map(varianceOfMean);
  const total = sum(variances);
  if (total === 0) return withMargin(value, 0);
  const df = 1 / sum(variances.map((variance, i) => (variance / total) ** 2 / (samples[i]!.length - 1)));
  return withMargin(value, criticalT(df) * Math.sqrt(total));
}

/** The mean of amounts that cannot be below zero, so neither is its interval. */
export function average(amounts: readonly number[]): Estimate {
  const { value, interval } = withWelchInterval(mean(amounts), [amounts]);
  return { value, interval: interval && [Math.max(0, interval[0]), interval[1]] };
}

export function averageDifference(a: readonly number[], b: readonly number[]): Estimate {
  return withWelchInterval(mean(a) - mean(b), [a, b]);
}

/**
 * For two groups drawn at random, when `looks` differences are judged at once and at most 5% of such
 * judgements may hold a false one. A small group that happens to vary little fools Welch's interval, and
 * a rare large value fools Student's, so this is the wider of the two.
 */
export function cautiousDifference(a: readonly number[], b: readonly number[], looks: number): Estimate {
  const value = mean(a) - mean(b);
  if (a.length < 2 || b.length < 2) return { value, interval: null };
  const apart = varianceOfMean(a) + varianceOfMean(b);
  const pooled = varianceOfMean([...a, ...b]) * (a.length + b.length) * (1 / a.length + 1 / b.length);
  const critical = criticalT(Math.min(a.length, b.length) - 1, looks);
  return withMargin(value, critical * Math.sqrt(Math.max(apart, pooled)));
}

export interface Sample {
  readonly xs: readonly number[];
  readonly y: number;
}

const FIT_ROUNDS = 30;
const REFIT_ROUNDS = 8;
/** A sample this many median errors away counts a quarter. */
const OUTLIER_ERRORS = 4;

function fitError({ xs, y }: Sample, fit: readonly number[]): number {
  let error = y;
  for (let i = 0; i < xs.length; i++) error -= xs[i]! * fit[i]!;
  return Math.abs(error);
}

/** `weights` has one for each sample. */
function leastSquares(samples: readonly Sample[], weights: Float64Array): number[] {
  const size = samples[0]!.xs.length;
  const right = new Float64Array(size);
  // The small ridge keeps a column of zeros from spoiling the others.
  const left = Array.from(right, (_, i) => right.with(i, 1e-9));
  for (let n = 0; n < samples.length; n++) {
    const { xs, y } = samples[n]!;
    for (let i = 0; i < size; i++) {
      const weighted = weights[n]! * xs[i]!;
      const row = left[i]!;
      right[i]! += weighted * y;
      for (let j = 0; j < size; j++) row[j]! += weighted * xs[j]!;
    }
  }
  const inverse = jStat.inv(left.map((row) => [...row]));
  return inverse.map((row) => sum(row.map((value, j) => value * right[j]!)));
}

/** Fits again and again, each time giving less weight to the samples that the last fit missed by most. */
function refit(samples: readonly Sample[], start: number[], rounds: number): number[] {
  const errors = new Float64Array(samples.length);
  const weights = new Float64Array(samples.length);
  let fit = start;
  for (let round = 0; round < rounds; round++) {
    for (let n = 0; n < samples.length; n++) errors[n] = fitError(samples[n]!, fit);
    const scale = OUTLIER_ERRORS * errors.toSorted()[errors.length >> 1]! || 1;
    for (let n = 0; n < samples.length; n++) weights[n] = (1 + (errors[n]! / scale) ** 2) ** -2;
    fit = leastSquares(samples, weights);
  }
  return fit;
}

/**
 * A linear fit that outliers do not sway, with an interval for each figure that `derive` makes of the coefficients.
 * The intervals hold together. Samples in one group may depend on each other, so the spread is found by leaving out each group in turn.
 */
export function regress(
  groups: readonly (readonly Sample[])[],
  derive: (fit: number[]) => number[],
): Estimate[] {
  const all = groups.flat();
  const fit = refit(all, leastSquares(all, new Float64Array(all.length).fill(1)), FIT_ROUNDS);
  const without = groups.map((_, i) => derive(refit(groups.toSpliced(i, 1).flat(), fit, REFIT_ROUNDS)));
  const count = groups.length;
  return derive(fit).map((value, k) => {
    const spread = Math.sqrt(varianceOfMean(without.map((figures) => figures[k]!))) * (count - 1);
    const half = criticalT(count - 1, without[0]!.length) * spread;
    return Number.isFinite(half) ? withMargin(value, half) : { value, interval: null };
  });
}
