// Explains a cache miss by comparing the request with the one before it.
import { followsTtl } from "../../core/billing/cache.ts";
import { isStep, type ProxyFinding, type RecordedCall } from "../../recordings/recorded-call.ts";
import {
  diagnoseMiss,
  rewrittenSince,
  rewrittenTokens,
  type MissCause,
  type CacheSettings,
} from "../../core/billing/misses.ts";
import { canonicalModelId } from "../../core/billing/model-ids.ts";
import { cachedTokens } from "../../core/billing/usage.ts";
import { divergence, isRewind } from "../../wire/divergence.ts";
import type { FinishedRequest } from "./observed.ts";

function readSetting(call: RecordedCall, isAutomatic: boolean): CacheSettings {
  const { served, model, ttl, version, effort = "", extras } = call;
  return {
    model: canonicalModelId(served ?? model),
    ttl: ttl ?? (isAutomatic ? "1h" : "5m"),
    client: version,
    effort,
    fast: extras?.terms.fast === true,
  };
}

const FOUND_CAUSES: Partial<Record<ProxyFinding["kind"], readonly [MissCause, string]>> = {
  "result-cleared": ["results-cleared", "by the client"],
  "result-shortened": ["results-cleared", "shortened by the client"],
  "server-cleared": ["results-cleared", "by the server"],
  "server-dropped-thinking": ["thinking-dropped", "by the server"],
};

/** Undefined unless the bill shows that something was written again which the last request had cached. */
export function explainMiss(
  finished: FinishedRequest,
  findings: readonly ProxyFinding[],
): RecordedCall["miss"] {
  const { recorded, call, agent, request, sent, model, outcome } = finished;
  const { last } = agent;
  if (!call || !last || !isStep(recorded)) return undefined;
  const sameEra = recorded.era === last.era;
  const wentBack = sameEra && recorded.step !== undefined && recorded.step <= (last.step ?? 0);
  const before = wentBack ? agent.steps.upTo(recorded.era, recorded.step - 1).at(-1) : agent.lastCall;
  const tokens = before ? rewrittenTokens(cachedTokens(before.passes.at(-1)!), call.passes[0]!) : 0;
  if (!before || tokens === 0) return undefined;

  // --filter edits every request, but only its uncached end, so then the client's own bodies are compared.
  const isFiltered = last.deferred && !recorded.cut;
  const old = isFiltered ? agent.request : agent.sent;
  const now = isFiltered ? request : sent;
  let found = old && now && divergence(old, now);
  // After a rewind the two differ where the conversation went back to, which loses nothing.
  if (old && now && found?.inMessages && wentBack && isRewind(old, now)) found = undefined;
  const events = new Map<MissCause, string>(found ? [[found.cause, ""]] : []);
  for (const { kind } of findings) if (FOUND_CAUSES[kind]) events.set(...FOUND_CAUSES[kind]);
  if (recorded.cut) events.set("lagan-cut", "by the proxy");
  else if (found?.toPointer) events.set("lagan-cut", "by the plugin");
  if (recorded.lifted) events.set("cuts-lifted", "the proxy was restarted without --optimize");
  if (!sameEra && (recorded.step ?? Infinity) <= (last.step ?? 0)) events.set("compaction", "");
  const gapMs =
    recorded.at - rewrittenSince(before.at, wentBack ? undefined : agent.touched, call.passes[0]!);
  const isAutomatic = !followsTtl(model);
  const { cause, detail } = diagnoseMiss({
    before: readSetting(last, isAutomatic),
    after: readSetting(recorded, isAutomatic),
    gapMs,
    hadHour: agent.hadHour,
    apiReason: outcome.reply.missReason,
    events,
  });
  const where =
    found && cause !== "compaction" && cause !== "cuts-lifted" && `diverged at ${found.path} (${found.what})`;
  // An automatic cache states no lifetime.
  const evidence = isAutomatic ? detail.replace(/ on a \w+ cache.*/, "") : detail;
  // A cache that had expired, or that another model cannot read, was lost whatever else changed.
  const lostAnyway = detail.startsWith("idle") || (cause === "model-switch" && recorded.cut);
  const words = lostAnyway ? [evidence, recorded.cut ? "so the proxy cut it" : where] : [where, evidence];
  return { cause, tokens, gapMs, detail: words.filter(Boolean).join(", "), block: found?.path };
}
