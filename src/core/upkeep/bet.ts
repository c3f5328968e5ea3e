// What it is worth to go on refreshing through a pause of unknown length. Each refresh is paid for in the pauses that
// last long enough to need it, and wins a warm cache in those that end within the time that it buys. One that loses by
// itself can still be worth making for the sake of the next, so every number of further refreshes is tried.
import { DAY_MS } from "../../base/time.ts";
import { TTL_MS } from "../billing/cache.ts";
import type { Ttl } from "../billing/usage.ts";
import { shareEnding, shareLasting, type Lengths } from "./pauses.ts";

/** A refresh is sent this long before the cache expires, so that it reaches the provider in time. */
const MARGIN_MS = 15_000;

/** From the start of one request to the refresh that follows it. */
export const refreshIntervalMs = (ttl: Ttl): number => TTL_MS[ttl] - MARGIN_MS;

interface Bet {
  /** How long pauses like this one last. */
  readonly lengths: Lengths;
  readonly ttl: Ttl;
  /** What a warm cache saves, and what one refresh costs. */
  readonly worthUsd: number;
  readonly refreshUsd: number;
  /** The refreshes that this pause has had, and the most that all of its refreshes may cost. */
  readonly made: number;
  readonly mostUsd: number;
  /** What may still be spent before the session counts as dearer, and the penalty if it then never goes on. */
  readonly spareUsd: number;
  readonly regretUsd: number;
}

/** The gain from the best number of further refreshes, averaged over all pauses in `lengths`. Zero if none pays. */
export function bestGainUsd(bet: Bet): number {
  const { lengths, ttl, worthUsd, refreshUsd, made, spareUsd } = bet;
  // The share of the pauses that this many refreshes do not cover.
  const outlasting = (refreshes: number): number =>
    shareLasting(lengths, TTL_MS[ttl] + refreshes * refreshIntervalMs(ttl));
  const most = Math.min(bet.mostUsd / refreshUsd, DAY_MS / TTL_MS[ttl]);
  let gainUsd = 0;
  let bestUsd = 0;
  for (let count = made + 1; count < most; count++) {
    const needing = outlasting(count - 1);
    gainUsd += (needing - outlasting(count)) * worthUsd - needing * refreshUsd;
    const turnsDearer = spareUsd >= 0 && (count - made) * refreshUsd > spareUsd;
    bestUsd = Math.max(bestUsd, gainUsd - (turnsDearer ? shareEnding(lengths) * bet.regretUsd : 0));
  }
  return bestUsd;
}
