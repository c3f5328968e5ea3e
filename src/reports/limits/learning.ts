// Estimates what a quota charges for, by regressing its rise on the requests made between readings.
import { regress, type Estimate, type Sample } from "../../base/statistics.ts";
import { HOUR_MS, MINUTE_MS } from "../../base/time.ts";
import { type Meter } from "../../core/billing/meter.ts";
import { windowsOf, type Point, type Reading } from "../../core/billing/readings.ts";

export const KINDS = ["read", "write", "output"] as const;
export type Kind = (typeof KINDS)[number];

/** One request, in list dollars of each kind. `surcharge` is the part of `write` that 5m writes would not have cost. */
export interface Spent extends Readonly<Record<Kind | "surcharge" | "at", number>> {
  /** Its dollars are a stand-in, which nothing can be learned from. */
  readonly isUnpriced?: boolean;
}

/** `xs` has the dollars of each kind, the surcharge and the hours. `y` is the rise, and `at` its end. */
export interface Stretch extends Sample {
  readonly at: number;
  readonly isUnpriced: boolean;
}

export interface LearnedMeter {
  readonly basis: "estimated";
  /** Tight is narrow enough for the policy to decide by. */
  readonly state: "not known yet" | "loose" | "tight";
  /** How many five-hour windows it rests on. */
  readonly windows: number;
  /** Against the list price, with writes as 1. Null until it is known. */
  readonly weights: Readonly<Record<Kind, Estimate>> | null;
  /** The points of a five-hour window that one list dollar of each kind takes. */
  readonly percentPerUsd: Readonly<Record<Kind, Estimate>> | null;
  /**
   * The share of a 1h write's surcharge that the quota counts: 1 as in list prices, and 0 if both lifetimes weigh
   * the same. Null until the readings can tell those two apart. Once they can, `write` is a 5m write.
   */
  readonly hourSurcharge: Estimate | null;
}

/** Over a shorter stretch, late readings would drown what the requests show. Over a longer one, unseen use would. */
const STRETCH_MS = 12 * MINUTE_MS;
/** A reading may or may not count the requests this near it. */
const DOUBT_MS = MINUTE_MS;
/** A write of this many times the usual one is a miss, too large to leave in doubt. */
const MISS_TIMES = 8;
const FEWEST_WINDOWS = 8;
const FEWEST_STRETCHES = 20;
/** The widest interval of the reads' weight that the policy trusts. */
const TIGHT_WIDTH = 0.5;

/** The surcharge is none of a 5m write's price and 37.5% of a 1h write's. Beyond these shares, one of the two is rare. */
const SURCHARGE_SHARES = { someHour: 0.04, someShort: 0.335 };

const usdOf = (requests: readonly Spent[]): number[] =>
  [...KINDS, "surcharge" as const].map((kind) => requests.reduce((sum, request) => sum + request[kind], 0));

/**
 * A stretch runs from one rise of the figure to a later one, since rounding hides least at the moment of a rise.
 * Steady use that lagan never saw is taken up by the last term, and bursts of it are outliers.
 */
function stretchesOf(points: readonly Point[], spent: readonly Spent[]): Stretch[] {
  const within = spent.filter(({ at }) => at > points[0]!.at && at <= points.at(-1)!.at);
  const usualWrite = within.map(({ write }) => write).toSorted((a, b) => a - b)[within.length >> 1] ?? 0;
  const misses = within.filter(({ write }) => write > usualWrite * MISS_TIMES);
  const isNear = (moment: number): boolean => misses.some(({ at }) => Math.abs(at - moment) < DOUBT_MS);
  const samples: Stretch[] = [];
  let from: Point | undefined;
  let peak = points[0]!.usedPercent;
  for (const to of points) {
    // A full window rises no further, whatever is used.
    if (to.usedPercent <= peak || to.usedPercent >= 100) continue;
    peak = to.usedPercent;
    if (to.at - (from?.at ?? 0) < STRETCH_MS || isNear(to.at)) continue;
    const since = from?.at ?? 0;
    const made = within.filter(({ at }) => at > since && at <= to.at);
    const xs = [...usdOf(made), (to.at - since) / HOUR_MS];
    const isUnpriced = made.some((request) => request.isUnpriced);
    if (from) samples.push({ at: to.at, xs, y: to.usedPercent - from.usedPercent, isUnpriced });
    from = to;
  }
  return samples;
}

type Fit = Pick<LearnedMeter, "state" | "weights" | "percentPerUsd" | "hourSurcharge">;

/** Undefined if it says nothing. Unless `apart`, a 1h write is taken to weigh what the price list says. */
function fitOf(groups: readonly Sample[][], apart: boolean): Fit | undefined {
  const samples = apart
    ? groups
    : groups.map((group) => group.map(({ xs, y }) => ({ xs: xs.toSpliced(KINDS.length, 1), y })));
  const [read, write, output, readWeight, outputWeight, hourSurcharge = null] = regress(
    samples,
    // The writes' term has the surcharge in it already, so its own term is what the quota adds to that.
    ([r = 0, w = 0, o = 0, s = 0]) => [r, w, o, r / w, o / w, ...(apart ? [1 + s / w] : [])],
  );
  // A ratio means nothing while its divisor could be near zero.
  if (!readWeight?.interval || !outputWeight?.interval || !(write!.interval![0] > write!.value / 3))
    return undefined;
  const [low, high] = readWeight.interval;
  return {
    state: high - low <= TIGHT_WIDTH ? "tight" : "loose",
    weights: { read: readWeight, write: { value: 1, interval: [1, 1] }, output: outputWeight },
    percentPerUsd: { read: read!, write: write!, output: output! },
    hourSurcharge,
  };
}

/** Whether enough windows have writes of each lifetime for a fit to compare them. */
function hasBothLifetimes(groups: readonly Sample[][]): boolean {
  const total = (samples: Sample[], term: number): number =>
    samples.reduce((sum, { xs }) => sum + xs[term]!, 0);
  const shares = groups.map(
    (samples) => total(samples, KINDS.length) / total(samples, KINDS.indexOf("write")),
  );
  return (
    shares.filter((share) => share > SURCHARGE_SHARES.someHour).length >= FEWEST_WINDOWS &&
    shares.filter((share) => share < SURCHARGE_SHARES.someShort).length >= FEWEST_WINDOWS
  );
}

/** Whether its interval rules out a surcharge of nothing, or the listed one. */
function tellsApart({ hourSurcharge }: Fit): boolean {
  const [low, high] = hourSurcharge?.interval ?? [0, 1];
  return low > 0 || high < 1;
}

/** The stretches of each five-hour window of one account. */
export const stretchesIn = (readings: readonly Reading[], spent: readonly Spent[]): Stretch[][] =>
  windowsOf(readings, "five_hour").map(({ points }) => stretchesOf(points, spent));

export function learnMeter(windows: readonly Stretch[][]): LearnedMeter {
  const groups = windows
    .map((stretches) => stretches.filter(({ isUnpriced }) => !isUnpriced))
    .filter((samples) => samples.some(({ xs }) => xs[1]! > 0));
  const unknown = {
    basis: "estimated",
    state: "not known yet",
    windows: groups.length,
    weights: null,
    percentPerUsd: null,
    hourSurcharge: null,
  } as const;
  if (groups.length < FEWEST_WINDOWS || groups.flat().length < FEWEST_STRETCHES) return unknown;
  const apart = hasBothLifetimes(groups) ? fitOf(groups, true) : undefined;
  return { ...unknown, ...(apart && tellsApart(apart) ? apart : fitOf(groups, false)) };
}

/** The points of a five-hour window that these requests take. Undefined until that is known. */
export function pointsOf(
  { percentPerUsd: rates, hourSurcharge }: LearnedMeter,
  spent: readonly Spent[],
): number | undefined {
  if (!rates || spent.some(({ isUnpriced }) => isUnpriced)) return undefined;
  const [read = 0, write = 0, output = 0, surcharge = 0] = usdOf(spent);
  const counted = write - surcharge * (1 - (hourSurcharge?.value ?? 1));
  return read * rates.read.value + counted * rates.write.value + output * rates.output.value;
}

/** A fit can put reads at nothing or less, and the policy divides by their price. */
const LEAST_READ_WEIGHT = 0.02;

/** Undefined until the weights are tight. */
export function meterOf({ state, weights, hourSurcharge }: LearnedMeter): Meter | undefined {
  if (state !== "tight" || !weights) return undefined;
  const read = Math.max(LEAST_READ_WEIGHT, weights.read.value);
  const meter = { name: "learned", read, write: 1, output: Math.max(0, weights.output.value) } as const;
  if (!hourSurcharge) return meter;
  // The policy chooses a lifetime only where there is a surcharge, so one that could be nothing counts as nothing.
  return { ...meter, hourSurcharge: hourSurcharge.interval![0] > 0 ? hourSurcharge.value : 0 };
}
