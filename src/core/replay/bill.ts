// Prices a replayed request under the replay's assumptions.
import { weighted, type Meter } from "../billing/meter.ts";
import type { Model } from "../billing/models.ts";
import { pricesFor, usdOf } from "../billing/pricing.ts";
import { STANDARD_TERMS, type Call, type Ttl, type Usage } from "../billing/usage.ts";

export interface Assumptions {
  /** Prices every request as this model. */
  readonly model?: Model | undefined;
  /** The share of cache reads that really hit; the rest is written again. */
  readonly hitRate?: number | undefined;
  /** What the bill is counted in. */
  readonly meter?: Meter | undefined;
}

/** `call` is the real request, made to `model`. Undefined if it is unpriced. */
export function replayedUsd(
  usage: Usage,
  { call, model, ttl }: { readonly call: Call; readonly model: Model; readonly ttl: Ttl },
  { model: priced, hitRate = 1, meter }: Assumptions,
): number | undefined {
  const lost = usage.read * (1 - hitRate);
  const write5m = usage.write5m + (ttl === "5m" ? lost : 0);
  const write1h = usage.write1h + (ttl === "1h" ? lost : 0);
  const billed = {
    ...usage,
    read: usage.read - lost,
    write5m,
    write1h,
  };
  const prices = priced
    ? pricesFor(billed, priced, STANDARD_TERMS, Infinity)
    : pricesFor(billed, model, call.terms, call.at);
  return prices && usdOf(billed, meter ? weighted(prices, meter) : prices);
}
