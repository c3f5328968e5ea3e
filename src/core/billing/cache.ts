// Whether the provider's prefix cache is still warm, and the price of writing to it.
import type { Prices, Model } from "./models.ts";
import type { Ttl } from "./usage.ts";

export const TTL_MS: Readonly<Record<Ttl, number>> = { "5m": 300_000, "1h": 3_600_000 };
export const OTHER_TTL: Readonly<Record<Ttl, Ttl>> = { "5m": "1h", "1h": "5m" };

export interface CacheState {
  readonly warm: boolean;
  readonly ttl: Ttl;
  /** Zero once cold. */
  readonly remainingMs: number;
}

/** What a model says of its provider's cache. Other code asks the functions here, and does not read it. */
export type Caching = Pick<Model, "automaticCacheMs">;

/** A cache that keeps what a request marks, for the lifetime that the request asks for. */
export const MARKED: Caching = { automaticCacheMs: undefined };

/**
 * Whether a request marks what is cached, and for how long. An automatic cache keeps every prefix, for a time of
 * its own.
 */
export const followsTtl = (model: Caching): boolean => model.automaticCacheMs === undefined;

/** How long an entry may last after its last use, if its request asked for `ttl`. */
export const lifetimeMs = (model: Caching, ttl: Ttl): number => model.automaticCacheMs ?? TTL_MS[ttl];

/** Whether plain input is cached too, at no extra price. */
export const cachesForFree = (model: Model): boolean =>
  !followsTtl(model) && model.prices?.write5m === model.prices?.input;

/**
 * Whether the cache is warm `now`. Its lifetime runs from the start of the last request. An unknown time, NaN, is
 * cold.
 */
export function cacheState(lastUsedAt: number, ttl: Ttl, now: number, model = MARKED): CacheState {
  const wholeMs = lifetimeMs(model, ttl);
  const left = Math.min(wholeMs, lastUsedAt + wholeMs - now);
  return left > 0 ? { warm: true, ttl, remainingMs: left } : { warm: false, ttl, remainingMs: 0 };
}

/** The price of a million tokens that are written with this lifetime. */
export function writePrice(prices: Prices, ttl: Ttl): number {
  return ttl === "1h" ? prices.write1h : prices.write5m;
}
