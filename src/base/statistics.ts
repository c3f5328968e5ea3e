// Estimates from a handful of runs. Every interval is two-sided, at 95%.
import jStat from "jstat";

export interface Estimate {
  readonly value: number;
  /** Null if there are too few values to have one. */
  readonly interval: readonly [low: number, high: number] | null;
}

export interface Share {
  readonly hits: number;
  /** At least 1. */
  readonly trials: number;
}

export const ALPHA = 0.05;
const Z = 1.959963984540054;

const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);
export const mean = (values: readonly number[]): number => sum(values) / values.length;

function wilson({ hits, trials }: Share): [low: number, high: number] {
  const centre = hits + Z ** 2 / 2;
  const half = Z * Math.sqrt((hits * (trials - hits)) / trials + Z ** 2 / 4);
  const scale = trials + Z ** 2;
  return [hits === 0 ? 0 : (centre - half) / scale, hits === trials ? 1 : (centre + half) / scale];
}

/** With Wilson's interval, which holds up at none and at all. */
export function rate(share: Share): Estimate {
  return { value: share.hits / share.trials, interval: wilson(share) };
}

/** The rate of `a` less that of `b`, with Newcombe's interval. */
export function rateDifference(a: Share, b: Share): Estimate {
  const [p, q] = [a.hits / a.trials, b.hits / b.trials];
  const [[lowP, highP], [lowQ, highQ]] = [wilson(a), wilson(b)];
  const value = p - q;
  return {
    value,
    interval: [value - Math.hypot(p - lowP, highQ - q), value + Math.hypot(highP - p, q - lowQ)],
  };
}

const logChoose = (n: number, k: number): number => jStat.combinationln(n, k);

/** Fisher's exact test: the chance of a split at least this unlikely, if both have one rate. */
export function exactP(a: Share, b: Share): number {
  const hits = a.hits + b.hits;
  const all = logChoose(a.trials + b.trials, hits);
  const chance = (k: number): number =>
    Math.exp(logChoose(a.trials, k) + logChoose(b.trials, hits - k) - all);
  // Rounding must not part two splits that are equally likely.
  const seen = chance(a.hits) * (1 + 1e-9);
  let p = 0;
  for (let k = Math.max(0, hits - b.trials); k <= Math.min(hits, a.trials); k++)
    if (chance(k) <= seen) p += chance(k);
  return Math.min(1, p);
}

/** Student's critical value. */
export const criticalT = (df: number): number => jStat.studentt.inv(1 - ALPHA / 2, df);

function varianceOfMean(values: readonly number[]): number {
  const centre = mean(values);
  return sum(values.map((value) => (value - centre) ** 2)) / (values.length - 1) / values.length;
}

/** Welch's interval, which for one sample is Student's. */
function around(value: number, samples: readonly (readonly number[])[]): Estimate {
  if (samples.some(({ length }) => length < 2)) return { value, interval: null };
  const variances = samples.map(varianceOfMean);
  const total = sum(variances);
  if (total === 0) return { value, interval: [value, value] };
  const df = 1 / sum(variances.map((variance, i) => (variance / total) ** 2 / (samples[i]!.length - 1)));
  const half = criticalT(df) * Math.sqrt(total);
  return { value, interval: [value - half, value + half] };
}

/** Of amounts, which cannot be below zero. */
export function average(amounts: readonly number[]): Estimate {
  const { value, interval } = around(mean(amounts), [amounts]);
  return { value, interval: interval && [Math.max(0, interval[0]), interval[1]] };
}

export function averageDifference(a: readonly number[], b: readonly number[]): Estimate {
  return around(mean(a) - mean(b), [a, b]);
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
  const critical = jStat.studentt.inv(1 - ALPHA / 2 / looks, Math.min(a.length, b.length) - 1);
  const half = critical * Math.sqrt(Math.max(apart, pooled));
  return { value, interval: [value - half, value + half] };
}
