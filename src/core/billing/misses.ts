// Tells a cache miss from ordinary growth, and names its cause.
//
// A request normally reads from the cache all that the one before it left there, and writes only what is new. If it
// reads less, it has written the rest again, which is a miss: after a request that cached 100k tokens, one that reads
// 20k and writes 85k has missed 80k, and grown by 5k. `rewrittenTokens` finds that figure from the bills alone.
//
// A bill does not say why. So each client's reader collects `MissEvidence` on the time between the two requests, and
// `diagnoseMiss` picks one cause. Several can be true at once, such as a long pause and a new client version.
import { TTL_MS } from "./cache.ts";
import { duration } from "../../base/figures.ts";
import { cachedTokens, type Ttl, type Usage } from "./usage.ts";

/** Each cause, with its label. */
export const MISS_CAUSES = {
  idle: "idle",
  "model-switch": "model switch",
  compaction: "compaction",
  "client-upgrade": "client upgrade",
  "tools-changed": "tools changed",
  "system-changed": "system changed",
  "lifetime-downgrade": "lifetime downgrade",
  "lagan-cut": "lagan cut",
  "settings-changed": "settings changed",
  "thinking-dropped": "thinking dropped",
  "results-cleared": "results cleared",
  "history-changed": "history changed",
  unknown: "unknown",
  "cuts-lifted": "cuts lifted",
} as const;

export type MissCause = keyof typeof MISS_CAUSES;

export interface Miss {
  readonly cause: MissCause;
  /** Tokens written again that the previous request had left in the cache. */
  readonly tokens: number;
  /** Since the start of the last request or refresh that used those tokens; zero if unknown. */
  readonly gapMs: number;
  /** The evidence, in a few words. */
  readonly detail: string;
}

/** Less than the smallest prefix that most models cache is a shifted marker, not a miss. */
const MIN_MISS_TOKENS = 1024;

/** How many of the `cachedBefore` tokens a request with this usage wrote again. Zero for ordinary growth. */
export function rewrittenTokens(cachedBefore: number, usage: Usage): number {
  const lost = Math.min(cachedBefore, cachedTokens(usage)) - usage.read;
  return lost >= MIN_MISS_TOKENS ? lost : 0;
}

/** A request outside the conversation that used its cache, and how much of that it kept warm. */
export interface CacheRefresh {
  readonly at: number;
  readonly tokens: number;
}

/**
 * When the tokens that a request wrote again were last used. A refresh during a tool call leaves the newest step
 * out, so if the request still read all that the refresh kept, the rest has been idle since `requestedAt`.
 */
export function rewrittenSince(requestedAt: number, refresh: CacheRefresh | undefined, usage: Usage): number {
  if (!refresh || rewrittenTokens(refresh.tokens, usage) === 0) return requestedAt;
  return Math.max(requestedAt, refresh.at);
}

/** The settings of a request that the cache depends on. */
export interface CacheSettings {
  readonly model: string;
  readonly ttl: Ttl;
  /** The client's version. */
  readonly client: string;
  readonly effort: string;
  readonly fast: boolean;
}

/** What is known of the time between two requests. */
interface MissEvidence {
  readonly before: CacheSettings;
  readonly after: CacheSettings;
  readonly gapMs: number;
  /** Whether an earlier request of the session was cached for an hour. */
  readonly hadHour: boolean;
  /** The API's own `cache_miss_reason`, where the client asked for it. */
  readonly apiReason: string | undefined;
  /** Events on record, each with a few words of detail. */
  readonly events: ReadonlyMap<MissCause, string>;
}

const API_REASONS: ReadonlyMap<string | undefined, MissCause> = new Map([
  ["model_changed", "model-switch"],
  ["tools_changed", "tools-changed"],
  ["system_changed", "system-changed"],
]);

type Diagnosis = Pick<Miss, "cause" | "detail">;

/**
 * Names the cause of a miss: the first one below that would have been enough alone. A cause comes before its symptoms,
 * as a new client version comes before the changed tools that it brings. With no evidence it is `unknown`,
 * since a guess would send the user after the wrong habit.
 */
export function diagnoseMiss({ before, after, gapMs, hadHour, apiReason, events }: MissEvidence): Diagnosis {
  const blame = (cause: MissCause, detail = events.get(cause) ?? ""): Diagnosis => ({ cause, detail });
  const isExpired = gapMs > TTL_MS[before.ttl];
  const isSameModel = before.model === after.model;
  // A cut that is made because the cache is lost anyway is not why it was lost.
  if (events.has("lagan-cut") && !isExpired && isSameModel) return blame("lagan-cut");
  // The client records the plugin's cut as a compaction.
  if (events.has("compaction") && !events.has("lagan-cut")) return blame("compaction");
  if (!isSameModel) return blame("model-switch", `${before.model} to ${after.model}`);
  if (isExpired) {
    const idle = `idle ${duration(gapMs)} on a ${before.ttl} cache`;
    const wouldHaveLasted = hadHour && gapMs <= TTL_MS["1h"];
    return wouldHaveLasted ? blame("lifetime-downgrade", `${idle} that had been 1h`) : blame("idle", idle);
  }
  if (events.has("cuts-lifted")) return blame("cuts-lifted");
  if (before.client !== after.client) return blame("client-upgrade", `${before.client} to ${after.client}`);
  if (API_REASONS.has(apiReason)) return blame(API_REASONS.get(apiReason)!, "says the API");
  if (events.has("tools-changed") && apiReason !== "messages_changed") return blame("tools-changed");
  if (events.has("system-changed")) return blame("system-changed");
  if (before.ttl === "1h" && after.ttl === "5m") return blame("lifetime-downgrade", "1h to 5m");
  if (events.has("results-cleared")) return blame("results-cleared");
  if (events.has("thinking-dropped")) return blame("thinking-dropped");
  if (before.fast !== after.fast) return blame("settings-changed", `fast mode ${after.fast ? "on" : "off"}`);
  if (events.has("settings-changed")) return blame("settings-changed");
  if (events.has("history-changed")) return blame("history-changed");
  if (apiReason === "messages_changed") return blame("history-changed", "says the API");
  if (before.effort !== "" && before.effort !== after.effort)
    return blame("settings-changed", `effort ${before.effort} to ${after.effort}`);
  return blame("unknown", "");
}
