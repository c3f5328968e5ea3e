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
export function cacheState(lastUsedAt: number, ttl: Ttl, now: number, lifetimeMs = TTL_MS[ttl]): CacheState {
  const left = Math.min(lifetimeMs, lastUsedAt + lifetimeMs - now);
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

export interface Economics {
  /** What the first request after the cut costs beyond the same request uncut; negative when it is cheaper. */
  readonly penaltyUsd: number;
  readonly savedPerRequestUsd: number;
  /** Requests after the first until the cut has paid; Infinity if it never does. */
  readonly paybackRequests: number;
}

/**
 * With all S tokens after the surviving entry cached, and D of them cut, the payback is
 * ((w-r)/r)(S/D) - w/r requests. Below a `hitRate` of 1, that share of what is cached is written again anyway.
 */
export function economicsOf(
  rewrite: Rewrite,
  model: Model,
  cache: CacheState,
  hitRate = 1,
): Economics | undefined {
  const { tokensBefore, tokensAfter } = rewrite;
  const before = pricesAt(model, tokensBefore);
  const after = pricesAt(model, tokensAfter);
  if (!before || !after) return undefined;
  const requestUsd = (prices: Prices, tokens: number, cached: number): number => {
    const read = Math.min(cached, tokens) * hitRate;
    return (read * prices.read + (tokens - read) * writePrice(prices, cache.ttl)) / 1e6;
  };
  const [cached, surviving] = cache.warm ? [rewrite.cachedTokens, rewrite.survivingTokens] : [0, 0];
  const penaltyUsd = requestUsd(after, tokensAfter, surviving) - requestUsd(before, tokensBefore, cached);
  const savedPerRequestUsd =
    requestUsd(before, tokensBefore, Infinity) - requestUsd(after, tokensAfter, Infinity);
  // The allowance keeps an exact 18 from becoming 19 through rounding error.
  const requests = savedPerRequestUsd > 0 ? Math.ceil(penaltyUsd / savedPerRequestUsd - 1e-9) : Infinity;
  return {
    penaltyUsd,
    savedPerRequestUsd,
    paybackRequests: tokensAfter < tokensBefore && penaltyUsd <= 0 ? 0 : requests,
  };
}

export function verdictOf(rewrite: Rewrite, model: Model, cache: CacheState): Verdict {
  if (rewrite.tokensAfter >= rewrite.tokensBefore) return { kind: "never" };
  const economics = economicsOf(rewrite, model, cache);
  if (!economics)
    return cache.warm ? { kind: "unpriced" } : { kind: "free", savedNowUsd: null, savedPerRequestUsd: null };
  const { penaltyUsd, savedPerRequestUsd, paybackRequests } = economics;
  if (!cache.warm) return { kind: "free", savedNowUsd: -penaltyUsd, savedPerRequestUsd };
  if (paybackRequests === Infinity) return { kind: "never" };
  return { kind: "pays-back", requests: paybackRequests, extraNowUsd: penaltyUsd, savedPerRequestUsd };
}
