// What the prefix cache holds, and what editing the prefix costs.
import { pricesAt, type Model, type Prices } from "./models.ts";
import type { Ttl } from "./usage.ts";

export const TTL_MS: Readonly<Record<Ttl, number>> = { "5m": 300_000, "1h": 3_600_000 };

export interface CacheState {
  readonly warm: boolean;
  readonly ttl: Ttl;
  /** Zero once cold. */
  readonly remainingMs: number;
}

/** The lifetime runs from the start of the last request. An unknown time counts as cold. */
export function cacheState(lastUsedAt: number, ttl: Ttl, now: number): CacheState {
  const left = Math.min(TTL_MS[ttl], lastUsedAt + TTL_MS[ttl] - now);
  return left > 0 ? { warm: true, ttl, remainingMs: left } : { warm: false, ttl, remainingMs: 0 };
}

export function writePrice(prices: Prices, ttl: Ttl): number {
  return ttl === "1h" ? prices.write1h : prices.write5m;
}

/** The next request, with and without a cut. */
export interface Rewrite {
  readonly tokensBefore: number;
  readonly tokensAfter: number;
  /** What the next request would read from the cache if nothing were cut. */
  readonly cachedTokens: number;
  /** What it still reads after the cut: the last usable entry before the first edit. */
  readonly survivingTokens: number;
}

/** Dollar figures are modelled, and null for an unpriced model. */
export type Verdict =
  | { readonly kind: "never" }
  | { readonly kind: "unpriced" }
  | { readonly kind: "free"; readonly savedNowUsd: number | null; readonly savedPerRequestUsd: number | null }
  | {
      readonly kind: "pays-back";
      /** Requests after the first; zero when the first is already cheaper. */
      readonly requests: number;
      readonly extraNowUsd: number;
      readonly savedPerRequestUsd: number;
    };

/** With all S tokens after the surviving entry cached, this is ((w-r)/r)(S/D) - w/r requests. */
export function verdictOf(rewrite: Rewrite, model: Model, cache: CacheState): Verdict {
  const { tokensBefore, tokensAfter } = rewrite;
  if (tokensAfter >= tokensBefore) return { kind: "never" };
  const before = pricesAt(model, tokensBefore);
  const after = pricesAt(model, tokensAfter);
  if (!before || !after) {
    return cache.warm ? { kind: "unpriced" } : { kind: "free", savedNowUsd: null, savedPerRequestUsd: null };
  }
  const requestUsd = (prices: Prices, tokens: number, cached: number): number => {
    const read = cache.warm ? Math.min(cached, tokens) : 0;
    return (read * prices.read + (tokens - read) * writePrice(prices, cache.ttl)) / 1e6;
  };
  const extraNowUsd =
    requestUsd(after, tokensAfter, rewrite.survivingTokens) -
    requestUsd(before, tokensBefore, rewrite.cachedTokens);
  const savedPerRequestUsd = (tokensBefore * before.read - tokensAfter * after.read) / 1e6;
  if (!cache.warm) return { kind: "free", savedNowUsd: -extraNowUsd, savedPerRequestUsd };
  if (extraNowUsd > 0 && savedPerRequestUsd <= 0) return { kind: "never" };
  // The allowance keeps an exact 18 from becoming 19 through rounding error.
  const requests = extraNowUsd <= 0 ? 0 : Math.ceil(extraNowUsd / savedPerRequestUsd - 1e-9);
  return { kind: "pays-back", requests, extraNowUsd, savedPerRequestUsd };
}
