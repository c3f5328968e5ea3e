// What billed requests would have cost had lagan not cut. The cuts' own rewrites and recalls are in
// the real bill and not in this one, so the difference is net of both, and can be negative.
import { cacheState } from "../billing/cache.ts";
import { rewrittenTokens } from "../billing/misses.ts";
import type { ModelTable } from "../billing/models.ts";
import { FULL_MARGIN_TOKENS, RETHINKING_SHARE } from "./cost.ts";
import { pricesFor, usdOf } from "../billing/pricing.ts";
import { cachedTokens, promptTokens, writtenTtl, type Call, type Ttl } from "../billing/usage.ts";

export type CutEvent<Cut> =
  | {
      readonly kind: "call";
      readonly call: Call;
      readonly onlyRecalls: boolean;
      /** Its plain input would have been cached, had lagan not moved the marker. */
      readonly deferred?: boolean;
    }
  | {
      readonly kind: "cut";
      readonly cut: Cut;
      /** What the next request would have been, and what the pointers alone took off it. */
      readonly tokensBefore: number;
      readonly contentTokens: number;
      /** The last response, for a fork, which has no billed call before the cut. */
      readonly last?: Pick<Call, "at" | "model">;
    }
  | { readonly kind: "shortened"; readonly cut: Cut; readonly freedTokens: number }
  /** Only this share of what was cut is still part of the conversation, as after a rewind. */
  | { readonly kind: "shrunk"; readonly share: number }
  | { readonly kind: "compaction" };

export interface Outcome {
  /** Billed windows; null where there was no such request. */
  windowBefore: number | null;
  windowAfter: number | null;
  /** The requests from this cut to the next, and their figures. */
  requests: number;
  recalls: number;
  billedUsd: number;
  savedUsd: number;
  priced: boolean;
}

function newOutcome(windowBefore: number | null): Outcome {
  return {
    windowBefore,
    windowAfter: null,
    requests: 0,
    recalls: 0,
    billedUsd: 0,
    savedUsd: 0,
    priced: true,
  };
}

export function outcomesOf<Cut>(events: readonly CutEvent<Cut>[], models: ModelTable): Map<Cut, Outcome> {
  const outcomes = new Map<Cut, Outcome>();
  let current: Outcome | undefined;
  /** The first deferral saves a write one request before its pointer is on record. */
  let early: Outcome | undefined;
  let cutJustNow: Extract<CutEvent<Cut>, { kind: "cut" }> | undefined;
  let previous: Call | undefined;
  let afterRecall = false;
  let rethinking = false;
  let ttl: Ttl = "5m";
  /** How much larger the uncut window is, what it has in the cache, and the most that its next request can read. */
  let extra = 0;
  let cached = 0;
  let readLimit = Infinity;

  for (const event of events) {
    if (event.kind === "compaction") {
      [current, cutJustNow, extra, rethinking, afterRecall] = [undefined, undefined, 0, false, false];
      continue;
    }
    if (event.kind === "shrunk") {
      extra *= event.share;
      rethinking &&= event.share > 0;
      continue;
    }
    if (event.kind !== "call") {
      const windowBefore = previous ? promptTokens(previous.passes.at(-1)!) : null;
      const outcome = early ?? newOutcome(windowBefore);
      early = undefined;
      outcomes.set(event.cut, outcome);
      if (event.kind === "cut") [current, cutJustNow] = [outcome, cutJustNow ?? event];
      else [current, extra] = [rethinking ? current : outcome, extra + event.freedTokens];
      continue;
    }

    const { call, onlyRecalls } = event;
    const real = call.passes[0]!;
    const before = previous?.passes.at(-1);
    const model = models(call.model);
    if (cutJustNow) {
      const last = previous ?? cutJustNow.last;
      const sameModel = last !== undefined && models(last.model).id === model.id;
      // Another model would not have been sent the thinking either, and counts the rest differently.
      extra += sameModel ? cutJustNow.tokensBefore - promptTokens(real) : cutJustNow.contentTokens;
      rethinking = true;
      cached ||= cutJustNow.tokensBefore;
      const warm =
        sameModel &&
        cacheState(last.at, previous ? ttl : (writtenTtl(call) ?? ttl), call.at, model.automaticCacheMs).warm;
      if (!warm) readLimit = real.read;
    } else if (before) {
      if (rewrittenTokens(cachedTokens(before), real) > 0) readLimit = Math.min(readLimit, real.read);
      // What the recall brought back was never gone from the uncut window.
      if (afterRecall) extra -= promptTokens(real) - promptTokens(before);
    } else if (real.read > 0) {
      // Another conversation warmed this prefix, and would have warmed the uncut one.
      cached = real.read + extra;
    }
    ttl = writtenTtl(call) ?? ttl;
    [previous, cutJustNow, afterRecall] = [call, undefined, onlyRecalls && current !== undefined];

    // Past its limit the uncut session would have been summarised; no credit is taken for more than that.
    const room = Math.max(promptTokens(real), (model.windowTokens ?? Infinity) - FULL_MARGIN_TOKENS);
    const input = event.deferred ? 0 : real.input;
    const prompt = Math.min(room, promptTokens(real) + extra) - input;
    const read = Math.max(0, Math.min(cached, readLimit, prompt));
    const written = { write5m: ttl === "5m" ? prompt - read : 0, write1h: ttl === "1h" ? prompt - read : 0 };
    const uncut = {
      input,
      output: real.output / (rethinking ? 1 + RETHINKING_SHARE : 1),
      read,
      ...written,
    };
    if (!afterRecall) [cached, readLimit] = [prompt, Infinity];
    if (event.deferred) current ??= early = newOutcome(null);
    if (!current) continue;

    const [realPrices, uncutPrices] = [real, uncut].map((usage) =>
      pricesFor(usage, model, call.terms, call.at),
    );
    current.windowAfter ??= promptTokens(real);
    current.requests++;
    current.recalls += Number(afterRecall);
    current.priced &&= realPrices !== undefined;
    if (!realPrices || !uncutPrices) continue;
    current.billedUsd += usdOf(real, realPrices);
    current.savedUsd += (afterRecall ? 0 : usdOf(uncut, uncutPrices)) - usdOf(real, realPrices);
  }
  return outcomes;
}
