// The prices of modelled requests. The simulator (replay/simulator.ts) bills a whole session with them. The policy,
// the verdict of `trim` and the status line know only the past, so they ask `priceCut`, which is what the simulator
// gives for the requests after one cut. What the policy expects of the future is in policy.ts.
import { writePrice, type CacheState } from "../billing/cache.ts";
import { weighted, type Meter } from "../billing/meter.ts";
import { findListPrices, type Model, type Prices } from "../billing/models.ts";
import { findPassPrices, usageUsd } from "../billing/pricing.ts";
import type { Call, Ttl, Usage } from "../billing/usage.ts";
import { summaryRequestTokens, type SummaryStyle, summaryTokens } from "./summary.ts";

/** A recall is one short tool call, and one more request. */
export const RECALL_OUTPUT_TOKENS = 80;
/** The recall tool's definition, which every request carries. */
export const RECALL_TOOL_TOKENS = 220;
/** The provider's estimate of the extra output, at medium effort, of a session that has lost its thinking once. */
export const RETHINKING_SHARE = 0.039;
/** What an ordinary request gets as output, and adds to the window. */
export const TYPICAL_REQUEST = { outputTokens: 500, addedTokens: 1500 };

/** Dollars for one token. */
export interface Rates {
  readonly read: number;
  readonly write: number;
  readonly output: number;
}

/** How a modelled bill differs from the list prices of the recorded model. */
export interface Assumptions {
  /** Prices every request as this model. */
  readonly model?: Model | undefined;
  /** The share of cache reads that really hit. */
  readonly hitRate?: number | undefined;
  /** What the bill is counted in. */
  readonly meter?: Meter | undefined;
}

/** A read that misses is written again, which makes the average read dearer. */
const withMisses = (prices: Prices, ttl: Ttl, hitRate = 1): Prices =>
  hitRate === 1
    ? prices
    : { ...prices, read: hitRate * prices.read + (1 - hitRate) * writePrice(prices, ttl) };

/** The prices of `usage`, if it were sent in place of a real request to `model`. Undefined if it is unpriced. */
export function assumedPrices(
  usage: Usage,
  { call, model }: { readonly call: Call; readonly model: Model },
  ttl: Ttl,
  assumed: Assumptions,
): Prices | undefined {
  const list = assumed.model
    ? findPassPrices(usage, assumed.model)
    : findPassPrices(usage, model, call.terms, call.at);
  return list && withMisses(assumed.meter ? weighted(list, assumed.meter) : list, ttl, assumed.hitRate);
}

/** Turns prices for a million tokens into rates for one, with writes at this lifetime's price. */
export function toRates(prices: Prices, ttl: Ttl): Rates {
  return { read: prices.read / 1e6, write: writePrice(prices, ttl) / 1e6, output: prices.output / 1e6 };
}

/** The rates of a prompt of this size. Undefined for an unpriced model. */
export function findRates(model: Model, tokens: number, ttl: Ttl, hitRate = 1): Rates | undefined {
  const prices = findListPrices(model, tokens);
  return prices && toRates(withMisses(prices, ttl, hitRate), ttl);
}

/** A prompt reads as much of its start as is cached, and writes the rest. */
export function promptUsd(rates: Rates, tokens: number, cachedTokens: number): number {
  const read = Math.min(cachedTokens, tokens);
  return read * rates.read + (tokens - read) * rates.write;
}

/** Each recall sends the window once more, and the `backTokens` that come back are written to the cache. */
export function recallUsd(rates: Rates, recalls: number, windowTokens: number, backTokens: number): number {
  const requestUsd = windowTokens * rates.read + RECALL_OUTPUT_TOKENS * rates.output;
  return recalls * requestUsd + backTokens * rates.write;
}

/** A request that reads what it can of its prompt from the cache, and writes the rest. */
export function makeUsage(tokens: number, cachedTokens: number, output: number, ttl: Ttl): Usage {
  const read = Math.max(0, Math.min(cachedTokens, tokens));
  const written = tokens - read;
  return { input: 0, output, read, write5m: ttl === "5m" ? written : 0, write1h: ttl === "1h" ? written : 0 };
}

/** The summariser's pass over the history. What it cannot read is plain input, as nothing reads it again. */
export function summaryUsage(model: Model, tokens: number, cached: number, style?: SummaryStyle): Usage {
  const read = style && style.request !== "cached" ? 0 : Math.max(0, Math.min(cached, tokens));
  const input = tokens - read + summaryRequestTokens(style);
  return { input, output: summaryTokens(model, style), read, write5m: 0, write1h: 0 };
}

/** What Claude Code's summary of a window costs. Undefined for an unpriced model. */
export function summaryUsd(model: Model, tokens: number, cachedTokens: number): number | undefined {
  const prices = findListPrices(model, tokens);
  return prices && usageUsd(summaryUsage(model, tokens, cachedTokens), prices);
}

/** What a response of this size costs extra once the session has lost its thinking. */
export function rethinkingUsd(rates: Rates, outputTokens: number): number {
  return outputTokens * RETHINKING_SHARE * rates.output;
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

/** Whether a cut pays: `never`, at once since it is `free`, or after some requests. Dollars are null if unpriced. */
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
 * What a cut costs now, and what it saves in each later request, leaving recalls aside. Undefined for an unpriced model.
 * On a warm cache, if the cut takes D of the S tokens that follow the last surviving entry, and a token costs w to write
 * and r to read, it pays back in ((w-r)/r)(S/D) - w/r requests.
 */
export function priceCut(
  rewrite: Rewrite,
  model: Model,
  cache: CacheState,
  hitRate = 1,
): Economics | undefined {
  const { tokensBefore, tokensAfter } = rewrite;
  const before = findRates(model, tokensBefore, cache.ttl, hitRate);
  const after = findRates(model, tokensAfter, cache.ttl, hitRate);
  if (!before || !after) return undefined;
  const cached = cache.warm ? rewrite.cachedTokens : 0;
  const surviving = cache.warm ? rewrite.survivingTokens : 0;
  const penaltyUsd = promptUsd(after, tokensAfter, surviving) - promptUsd(before, tokensBefore, cached);
  const savedPerRequestUsd =
    promptUsd(before, tokensBefore, Infinity) - promptUsd(after, tokensAfter, Infinity);
  // The allowance keeps an exact 18 from becoming 19 through rounding error.
  const requests = savedPerRequestUsd > 0 ? Math.ceil(penaltyUsd / savedPerRequestUsd - 1e-9) : Infinity;
  const paysAtOnce = tokensAfter < tokensBefore && penaltyUsd <= 0;
  return { penaltyUsd, savedPerRequestUsd, paybackRequests: paysAtOnce ? 0 : requests };
}

/** Says whether a cut pays, at the model's prices and with the cache in this state. The figures are modelled. */
export function verdictOf(rewrite: Rewrite, model: Model, cache: CacheState): Verdict {
  if (rewrite.tokensAfter >= rewrite.tokensBefore) return { kind: "never" };
  const economics = priceCut(rewrite, model, cache);
  if (!economics)
    return cache.warm ? { kind: "unpriced" } : { kind: "free", savedNowUsd: null, savedPerRequestUsd: null };
  const { penaltyUsd, savedPerRequestUsd, paybackRequests } = economics;
  if (!cache.warm) return { kind: "free", savedNowUsd: -penaltyUsd, savedPerRequestUsd };
  if (paybackRequests === Infinity) return { kind: "never" };
  return { kind: "pays-back", requests: paybackRequests, extraNowUsd: penaltyUsd, savedPerRequestUsd };
}
