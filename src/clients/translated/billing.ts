// A translated session's requests as charges, each with the cause of its miss.
import { followsTtl, needsMarkers } from "../../core/billing/cache.ts";
import { chargeKey, chargesOf, type Charge } from "../../core/billing/charge.ts";
import {
  causeOf,
  rewrittenTokens,
  type Miss,
  type MissCause,
  type Setting,
} from "../../core/billing/misses.ts";
import { modelTable } from "../../core/billing/models.ts";
import { promptTokens, termsOfTier, writtenTtl, type Ttl } from "../../core/billing/usage.ts";
import type { WindowSummary } from "../summary.ts";
import { withCaches } from "./conversation.ts";
import type { Translated, Request } from "./session.ts";

const builtIn = modelTable();
const cachingOf = withCaches(builtIn);

/** Other providers do not say how long they keep an entry, and mostly do for under an hour. */
const ttlOf = ({ model, usage }: Request, before: Ttl): Ttl =>
  followsTtl(cachingOf(model)) ? (writtenTtl({ passes: [usage] }) ?? before) : "1h";

function missOf(before: Request, after: Request, ttl: Ttl, events: Map<MissCause, string>): Miss | undefined {
  const { usage } = after;
  const tokens = needsMarkers(cachingOf(after.model))
    ? rewrittenTokens(promptTokens(before.usage) - before.usage.input, usage)
    : rewrittenTokens(promptTokens(before.usage), { ...usage, write5m: usage.write5m + usage.input });
  if (tokens === 0) return undefined;
  const settingOf = (each: Request): Setting => ({
    model: builtIn(each.model).id,
    ttl: ttlOf(each, ttl),
    client: "",
    effort: "",
    fast: false,
  });
  const gapMs = Math.max(0, after.startedAt - before.startedAt) || 0;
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
  let [before, ttl]: [Request | undefined, Ttl] = [undefined, "5m"];
  return requests.flatMap((request) => {
    const { id, model, usage, endedAt: at, purpose, tier, recordedUsd, effort, headless } = request;
    const compacted = compactions.some((each) => each >= (before?.endedAt ?? 0) && each <= at);
    const miss =
      before && !purpose
        ? missOf(before, request, ttl, new Map(compacted ? [["compaction", ""]] : []))
        : undefined;
    if (!purpose) [before, ttl] = [request, ttlOf(request, ttl)];
    const extras = { terms: termsOfTier(tier), webSearches: 0, others: [] };
    return chargesOf(chargeKey(id), {
      passes: [usage],
      extras,
      at,
      model,
      agent: (purpose === "refresh" ? "side call" : purpose) ?? agent?.type ?? "main",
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
  const isBilled = last !== undefined && last.endedAt >= (translated.stretches.at(-1)?.compactedAt ?? 0);
  return {
    model: builtIn(translated.model).id,
    ttl: lifetimeIn(translated),
    tokens: isBilled ? promptTokens(last.usage) : estimate(),
    basis: isBilled ? "billed" : "estimated",
    lastUsedAt: last?.startedAt || null,
    activeAt: translated.activeAt || null,
  };
}
