// Learns a subscription's meter: how much of its quota a cache read, a cache write and output each take. No provider
// publishes that.
//
// The quota is granted for five hours at a time, and here a window is one such period. A reading says how full the
// window was at one moment, in points from 0 to 100. Each window is divided into stretches of 12 minutes or more, and
// each stretch gives one equation. If the window rose by 3 points in 15 minutes, while requests cost $2 for reads, $1
// for writes and $0.50 for output at list prices, then
//
//   3 = 2 × read + 1 × write + 0.5 × output + 0.25 × unseen
//
// The first three unknowns are points for each list dollar. The last is points for each hour, and absorbs steady use
// that lagan never sees, such as another device's. Bursts of such use are outliers, which the fit plays down.
// A regression over all stretches solves for the unknowns. Dividing by `write` then gives the meter's weights.
// Each comes with a 95% confidence interval.
//
// A write that is cached for an hour costs more than one for 5 minutes, and the difference is called the surcharge.
// If both lifetimes are in use, a second fit has one more unknown for it, and is preferred if it can tell whether the
// quota counts the surcharge.
// If the only 5m writes are those of subagents on another model, that fit cannot tell the lifetime from the model.
import { sumBy } from "../../base/lists.ts";
import { regress, type Estimate, type Sample } from "../../base/statistics.ts";
import { HOUR_MS, MINUTE_MS } from "../../base/time.ts";
import type { Meter } from "../../core/billing/meter.ts";
import { traceWindows, type Point, type Reading } from "../../core/billing/readings.ts";

type TokenKind = "read" | "write" | "output";

/** The dollars in a stretch's equation, in the order of its `xs`. The hours follow them. */
const TERMS = ["read", "write", "output", "surcharge"] as const;
const WRITE = TERMS.indexOf("write");
const SURCHARGE = TERMS.indexOf("surcharge");

/** When one request was made, and what it cost at list prices. `write` includes the surcharge and uncached input. */
export interface RequestCost extends Readonly<Record<(typeof TERMS)[number] | "at", number>> {
  /** Its model has no known price, so nothing can be learned from its dollars. */
  readonly isUnpriced?: boolean;
}

/** One equation: `xs` has the dollars of each term and then the hours, and `y` is the rise in points. */
export interface QuotaStretch extends Sample {
  /** When it ends. */
  readonly at: number;
  readonly isUnpriced: boolean;
}

export interface LearnedMeter {
  readonly basis: "estimated";
  /** `tight` means that the reads' weight is precise enough for the autopilot, which cuts by itself, to decide by. */
  readonly state: "not known yet" | "loose" | "tight";
  /** How many five-hour windows it rests on. */
  readonly windows: number;
  /** Against the list price, with writes as 1. Null until it is known. */
  readonly weights: Readonly<Record<TokenKind, Estimate>> | null;
  /** The points of a five-hour window that one list dollar of each kind takes. */
  readonly percentPerUsd: Readonly<Record<TokenKind, Estimate>> | null;
  /**
   * The share of a 1h write's surcharge that the quota counts: 1 as in list prices, and 0 if both lifetimes weigh
   * the same. Null until the readings can tell those two apart. Once they can, `write` is a 5m write.
   */
  readonly hourSurcharge: Estimate | null;
}

/** In shorter stretches, readings that come late would distort the fit. In longer ones, unseen use would. */
const STRETCH_MS = 12 * MINUTE_MS;
/** A reading may or may not count the requests this near it. */
const DOUBT_MS = MINUTE_MS;
/** A write of this many times the median is a cache miss: too large to leave in doubt, so no stretch ends near it. */
const MISS_TIMES = 8;
const FEWEST_WINDOWS = 8;
const FEWEST_STRETCHES = 20;
/** The widest interval of the reads' weight that counts as tight. */
const TIGHT_WIDTH = 0.5;

/**
 * The surcharge is none of a 5m write's price and 37.5% of a 1h write's. So a window has some 1h writes if the
 * surcharge's share of its writes is above the first figure, and some 5m writes if it is below the second.
 */
const SURCHARGE_SHARES = { some1h: 0.04, some5m: 0.335 };

const sumTerms = (requests: readonly RequestCost[]): number[] =>
  TERMS.map((term) => sumBy(requests, (request) => request[term]));

/**
 * Divides one window into stretches. The provider rounds its readings, so the true figure is best known at the moment
 * when a reading rises. A stretch therefore runs from one such moment to a later one.
 */
function divideWindow(readings: readonly Point[], requests: readonly RequestCost[]): QuotaStretch[] {
  const within = requests.filter(({ at }) => at > readings[0]!.at && at <= readings.at(-1)!.at);
  const medianWrite = within.map(({ write }) => write).toSorted((a, b) => a - b)[within.length >> 1] ?? 0;
  const misses = within.filter(({ write }) => write > medianWrite * MISS_TIMES);
  const isCloseToMiss = (moment: number): boolean =>
    misses.some(({ at }) => Math.abs(at - moment) < DOUBT_MS);
  const stretches: QuotaStretch[] = [];
  let from: Point | undefined;
  let peak = readings[0]!.usedPercent;
  for (const to of readings) {
    // A full window rises no further, whatever is used.
    if (to.usedPercent <= peak || to.usedPercent >= 100) continue;
    peak = to.usedPercent;
    const since = from?.at ?? 0;
    if (to.at - since < STRETCH_MS || isCloseToMiss(to.at)) continue;
    if (from) {
      const made = within.filter(({ at }) => at > since && at <= to.at);
      const xs = [...sumTerms(made), (to.at - since) / HOUR_MS];
      const isUnpriced = made.some((request) => request.isUnpriced);
      stretches.push({ at: to.at, xs, y: to.usedPercent - from.usedPercent, isUnpriced });
    }
    from = to;
  }
  return stretches;
}

/** The stretches of each five-hour window of one account. */
export const findStretches = (
  readings: readonly Reading[],
  requests: readonly RequestCost[],
): QuotaStretch[][] =>
  traceWindows(readings, "five_hour").map(({ points }) => divideWindow(points, requests));

type Fit = Omit<LearnedMeter, "basis" | "windows">;

/** Undefined if the fit says nothing. Without `withSurcharge`, a 1h write is taken to weigh its list price. */
function fitWeights(windows: readonly Sample[][], withSurcharge: boolean): Fit | undefined {
  const dropSurcharge = ({ xs, y }: Sample): Sample => ({ xs: xs.toSpliced(SURCHARGE, 1), y });
  const samples = withSurcharge ? windows : windows.map((stretches) => stretches.map(dropSurcharge));
  const [read, write, output, readWeight, outputWeight, hourSurcharge = null] = regress(
    samples,
    // Makes the figures named above from the fitted points for a dollar of reads, writes, output and surcharge.
    // `w` already counts the surcharge in full, so `s` is what the quota counts beyond that: -w if it counts none.
    ([r = 0, w = 0, o = 0, s = 0]) => [r, w, o, r / w, o / w, ...(withSurcharge ? [1 + s / w] : [])],
  );
  if (!readWeight?.interval || !outputWeight?.interval) return undefined;
  // The weights are divided by the writes' rate, so they mean nothing while that could be near zero.
  const isWriteKnown = write!.interval![0] > write!.value / 3;
  if (!isWriteKnown) return undefined;
  const [low, high] = readWeight.interval;
  return {
    state: high - low <= TIGHT_WIDTH ? "tight" : "loose",
    weights: { read: readWeight, write: { value: 1, interval: [1, 1] }, output: outputWeight },
    percentPerUsd: { read: read!, write: write!, output: output! },
    hourSurcharge,
  };
}

/** Whether enough windows have writes of each lifetime for a fit to compare them. */
function hasBothLifetimes(windows: readonly Sample[][]): boolean {
  const shares = windows.map(
    (stretches) => sumBy(stretches, ({ xs }) => xs[SURCHARGE]!) / sumBy(stretches, ({ xs }) => xs[WRITE]!),
  );
  return (
    shares.filter((share) => share > SURCHARGE_SHARES.some1h).length >= FEWEST_WINDOWS &&
    shares.filter((share) => share < SURCHARGE_SHARES.some5m).length >= FEWEST_WINDOWS
  );
}

const NOT_KNOWN: Fit = { state: "not known yet", weights: null, percentPerUsd: null, hourSurcharge: null };

function chooseFit(windows: readonly Sample[][]): Fit | undefined {
  if (windows.length < FEWEST_WINDOWS || windows.flat().length < FEWEST_STRETCHES) return undefined;
  const fit = hasBothLifetimes(windows) ? fitWeights(windows, true) : undefined;
  // That fit tells something only if its interval rules out 0 (none of the surcharge counts) or 1 (all of it does).
  const [low, high] = fit?.hourSurcharge?.interval ?? [0, 1];
  return low > 0 || high < 1 ? fit : fitWeights(windows, false);
}

/**
 * Fits the meter to the stretches of each window, from `findStretches`. Stretches with an unpriced request, and windows
 * with no writes, are left out. With too few left, or no usable fit, the state is "not known yet".
 */
export function learnMeter(all: readonly QuotaStretch[][]): LearnedMeter {
  const windows = all
    .map((stretches) => stretches.filter(({ isUnpriced }) => !isUnpriced))
    .filter((stretches) => stretches.some(({ xs }) => xs[WRITE]! > 0));
  return { basis: "estimated", windows: windows.length, ...(chooseFit(windows) ?? NOT_KNOWN) };
}

/** The points of a five-hour window that these requests take. Undefined until that is known. */
export function predictPoints(meter: LearnedMeter, requests: readonly RequestCost[]): number | undefined {
  const { percentPerUsd: rates, hourSurcharge } = meter;
  if (!rates || requests.some(({ isUnpriced }) => isUnpriced)) return undefined;
  const [read = 0, write = 0, output = 0, surcharge = 0] = sumTerms(requests);
  const countedWrite = write - surcharge * (1 - (hourSurcharge?.value ?? 1));
  return read * rates.read.value + countedWrite * rates.write.value + output * rates.output.value;
}

/** A fit can put reads at nothing or less, and the autopilot divides by their price. */
const LEAST_READ_WEIGHT = 0.02;

/** The meter for the autopilot to decide by. Undefined until the weights are tight. */
export function trustedMeter({ state, weights, hourSurcharge }: LearnedMeter): Meter | undefined {
  if (state !== "tight" || !weights) return undefined;
  const read = Math.max(LEAST_READ_WEIGHT, weights.read.value);
  const meter = { name: "learned", read, write: 1, output: Math.max(0, weights.output.value) } as const;
  if (!hourSurcharge) return meter;
  // `--keep-warm` chooses a lifetime only where there is a surcharge, so one that could be nothing counts as nothing.
  return { ...meter, hourSurcharge: hourSurcharge.interval![0] > 0 ? hourSurcharge.value : 0 };
}
