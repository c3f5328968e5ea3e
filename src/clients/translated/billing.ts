// A translated session's requests as charges, each with the cause of its miss.
import { rememberLast } from "../../base/remember.ts";
import { followsTtl } from "../../core/billing/cache.ts";
import { chargeKey, chargesOf, REFRESH_AGENT, type Charge } from "../../core/billing/charge.ts";
import {
  causeOf,
  rewrittenSince,
  rewrittenTokens,
  type Miss,
  type MissCause,
  type Refreshed,
  type Setting,
} from "../../core/billing/misses.ts";
import { modelTable } from "../../core/billing/models.ts";
import {
  cachedTokens,
  promptTokens,
  termsOfTier,
  writtenTtl,
  type Ttl,
  type Usage,
} from "../../core/billing/usage.ts";
import type { WindowSummary } from "../summary.ts";
import { withCaches } from "./conversation.ts";
import type { Translated, Request } from "./session.ts";

const builtIn = modelTable();
const lastNeedsMarkers = rememberLast<boolean>();
const needsMarkers = (model: string): boolean =>
  lastNeedsMarkers(model, () => followsTtl(withCaches(builtIn)(model)));

/** Other providers do not say how long they keep an entry, and mostly do for under an hour. */
const ttlOf = ({ model, usage }: Request, before: Ttl): Ttl =>
  needsMarkers(model) ? (writtenTtl({ passes: [usage] }) ?? before) : "1h";

/** A cache that needs no markers keeps plain input too. */
const asCached = ({ usage, model: own }: Request, model = own): Usage =>
  needsMarkers(model) ? usage : { ...usage, input: 0, write5m: usage.write5m + usage.input };

function missOf(
  before: Request,
  after: Request,
  ttl: Ttl,
  events: Map<MissCause, string>,
  refresh: Refreshed | undefined,
): Miss | undefined {
  const usage = asCached(after);
  const tokens = rewrittenTokens(cachedTokens(asCached(before, after.model)), usage);
  if (tokens === 0) return undefined;
  const settingOf = (each: Request): Setting => ({
    model: builtIn(each.model).id,
    ttl: ttlOf(each, ttl),
    client: "",
    effort: "",
    fast: false,
  });
  const gapMs = Math.max(0, after.startedAt - rewrittenSince(before.startedAt, refresh, usage)) || 0;
  const evidence = {
    before: settingOf(before),
    after: settingOf(after),
    gapMs,
    hadHour: false,
    apiReason: undefined,
    events,
  };
  return { tokens, gapMs, ...causeOf(evidence) };
}

export function chargesIn({ requests, agent, stretches }: Translated): Charge[] {
  const compactions = stretches.flatMap(({ compactedAt }) => compactedAt ?? []);
  let before: Request | undefined = undefined;
  let ttl: Ttl = "5m";
  let refresh: Refreshed | undefined;
  return requests.flatMap((request) => {
    const { id, model, usage, endedAt: at, purpose, tier, recordedUsd, effort, headless } = request;
    const compacted = compactions.some((each) => each >= (before?.endedAt ?? 0) && each <= at);
    const miss =
      before && !purpose
        ? missOf(before, request, ttl, new Map(compacted ? [["compaction", ""]] : []), refresh)
        : undefined;
    if (!purpose) [before, ttl] = [request, ttlOf(request, ttl)];
    if (purpose === "refresh") refresh = { at: request.startedAt, tokens: cachedTokens(asCached(request)) };
    const extras = { terms: termsOfTier(tier), webSearches: 0, others: [] };
    return chargesOf(chargeKey(id), {
      passes: [usage],
      extras,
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

export function lifetimeIn({ requests }: Translated): Ttl {
  return requests.reduce<Ttl>((ttl, request) => ttlOf(request, ttl), "5m");
}

/** `estimate` is for a window that no request has carried yet. */
export function summaryOf(translated: Translated, estimate: () => number): WindowSummary {
  const last = translated.requests.findLast(({ purpose }) => !purpose);
  const used = translated.requests.findLast(({ purpose }) => !purpose || purpose === "refresh");
  const isBilled = last !== undefined && last.endedAt >= (translated.stretches.at(-1)?.compactedAt ?? 0);
  return {
    model: builtIn(translated.model).id,
    ttl: lifetimeIn(translated),
    tokens: isBilled ? promptTokens(last.usage) : estimate(),
    basis: isBilled ? "billed" : "estimated",
    lastUsedAt: used?.startedAt || null,
    activeAt: translated.activeAt || null,
  };
}
