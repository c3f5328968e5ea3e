// Whether the provider's prefix cache is still warm, and the price of writing to it.
import type { Prices } from "./models.ts";
import type { Ttl } from "./usage.ts";

export const TTL_MS: Readonly<Record<Ttl, number>> = { "5m": 300_000, "1h": 3_600_000 };

export interface CacheState {
  readonly warm: boolean;
  readonly ttl: Ttl;
  /** Zero once cold. */
  readonly remainingMs: number;
}

/** The lifetime runs from the start of the last request. An unknown time counts as cold. */
export function cacheState(lastUsedAt: number, ttl: Ttl, now: number, lifetimeMs = TTL_MS[ttl]): CacheState {
  const left = Math.min(lifetimeMs, lastUsedAt + lifetimeMs - now);
  return left > 0 ? { warm: true, ttl, remainingMs: left } : { warm: false, ttl, remainingMs: 0 };
}

export function writePrice(prices: Prices, ttl: Ttl): number {
  return ttl === "1h" ? prices.write1h : prices.write5m;
}
