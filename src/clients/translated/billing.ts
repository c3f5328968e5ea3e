// A translated session's requests as charges, each with the cause of its miss.
import { rememberLast } from "../../base/remember.ts";
import { followsTtl } from "../../core/billing/cache.ts";
import { chargeKey, splitIntoCharges, REFRESH_AGENT, type Charge } from "../../core/billing/charge.ts";
import {
  diagnoseMiss,
  rewrittenSince,
  rewrittenTokens,
  type Miss,
  type MissCause,
  type CacheRefresh,
} from "../../core/billing/misses.ts";
import { modelTable } from "../../core/billing/models.ts";
import { cachedTokens, promptTokens, readTierTerms, writtenTtl, type Ttl } from "../../core/billing/usage.ts";
import type { WindowSummary } from "../summary.ts";
import { withCaches } from "./conversation.ts";
import type { Translated, ApiRequest } from "./session.ts";

const builtIn = modelTable();
const lastNeedsMarkers = rememberLast<boolean>();
/** Claude caches only what a request marks, for a stated time. Other providers cache every prompt by themselves. */
const needsMarkers = (model: string): boolean =>
  lastNeedsMarkers(model, () => followsTtl(withCaches(builtIn)(model)));

/**
 * The cache's lifetime after a request. Other providers do not state one, and mostly keep an entry for under an
 * hour.
 */
const ttlAfter = ({ model, usage }: ApiRequest, before: Ttl): Ttl =>
  needsMarkers(model) ? (writtenTtl({ passes: [usage] }) ?? before) : "1h";

/** The usage with plain input counted as written to the cache, on a model whose cache needs no markers. */
const asCached = ({ usage, model: own }: ApiRequest, model = own): ApiRequest["usage"] =>
  needsMarkers(model) ? usage : { ...usage, input: 0, write5m: usage.write5m + usage.input };

/** What the conversation's last step left in the cache, and the latest refresh of that. */
interface CacheLeft {
  step?: ApiRequest;
  ttl: Ttl;
  refresh?: CacheRefresh;
}

/** `compactions` has the time of each. Undefined if the request read all that was cached. */
function detectMiss(
  { step, ttl, refresh }: CacheLeft,
  next: ApiRequest,
  compactions: number[],
): Miss | undefined {
  if (!step) return undefined;
  const usage = asCached(next);
  const tokens = rewrittenTokens(cachedTokens(asCached(step, next.model)), usage);
  if (tokens === 0) return undefined;
  const before = {
    model: builtIn(step.model).id,
    ttl: ttlAfter(step, ttl),
    client: "",
    effort: "",
    fast: false,
  };
  const after = { ...before, model: builtIn(next.model).id, ttl: ttlAfter(next, ttl) };
  const gapMs = Math.max(0, next.startedAt - rewrittenSince(step.startedAt, refresh, usage)) || 0;
  const events = new Map<MissCause, string>();
  if (compactions.some((at) => at >= step.endedAt && at <= next.endedAt)) events.set("compaction", "");
  const cause = diagnoseMiss({ before, after, gapMs, hadHour: false, apiReason: undefined, events });
  return { tokens, gapMs, ...cause };
}

export function listCharges({ requests, agent, eras }: Translated): Charge[] {
  const compactions = eras.flatMap(({ compactedAt }) => compactedAt ?? []);
  const cached: CacheLeft = { ttl: "5m" };
  return requests.flatMap((request) => {
    const { id, model, usage, endedAt: at, purpose, tier, recordedUsd, effort, headless } = request;
    const miss = purpose ? undefined : detectMiss(cached, request, compactions);
    if (!purpose) {
      cached.step = request;
      cached.ttl = ttlAfter(request, cached.ttl);
    } else if (purpose === "refresh")
      cached.refresh = { at: request.startedAt, tokens: cachedTokens(asCached(request)) };
    return splitIntoCharges(chargeKey(id), {
      passes: [usage],
      extras: { terms: readTierTerms(tier), webSearches: 0, others: [] },
      at,
      model,
      agent: (purpose === "refresh" ? REFRESH_AGENT : purpose) ?? agent?.type ?? "main",
      finished: true,
      secondHand: false,
      miss,
      recordedUsd,
      effort,
      headless,
    });
  });
}

/** Clients record a cost of 0 for a subscription and for a model that they do not know, so 0 counts as none. */
export const recordedCost = (usd: unknown): number | undefined =>
  typeof usd === "number" && usd > 0 && Number.isFinite(usd) ? usd : undefined;

export function latestTtl({ requests }: Translated): Ttl {
  return requests.reduce<Ttl>((ttl, request) => ttlAfter(request, ttl), "5m");
}

/** `estimate` is for a window that no request has carried yet. */
export function summariseWindow(translated: Translated, estimate: () => number): WindowSummary {
  const last = translated.requests.findLast(({ purpose }) => !purpose);
  const used = translated.requests.findLast(({ purpose }) => !purpose || purpose === "refresh");
  const isBilled = last !== undefined && last.endedAt >= (translated.eras.at(-1)?.compactedAt ?? 0);
  return {
    model: builtIn(translated.model).id,
    ttl: latestTtl(translated),
    tokens: isBilled ? promptTokens(last.usage) : estimate(),
    basis: isBilled ? "billed" : "estimated",
    lastUsedAt: used?.startedAt || null,
    activeAt: translated.activeAt || null,
  };
}
