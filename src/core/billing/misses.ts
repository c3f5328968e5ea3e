// Tells a cache miss from ordinary growth, and names its cause from the evidence.
import { TTL_MS } from "./cache.ts";
import { duration } from "../../base/figures.ts";
import { cachedTokens, type Ttl, type Usage } from "./usage.ts";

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

/** How much of what was cached before a request it wrote again; zero for ordinary growth. */
export function rewrittenTokens(cachedBefore: number, usage: Usage): number {
  const lost = Math.min(cachedBefore, cachedTokens(usage)) - usage.read;
  return lost >= MIN_MISS_TOKENS ? lost : 0;
}

/** A request outside the conversation that used its cache, and how much of that it kept warm. */
export interface Refreshed {
  readonly at: number;
  readonly tokens: number;
}

/**
 * When the tokens that a request wrote again were last used. A refresh during a tool call leaves the newest step
 * out, so if the request still read all that the refresh kept, the rest has been idle since `requestedAt`.
 */
export function rewrittenSince(requestedAt: number, refresh: Refreshed | undefined, usage: Usage): number {
  return refresh && rewrittenTokens(refresh.tokens, usage) > 0
    ? Math.max(requestedAt, refresh.at)
    : requestedAt;
}

/** The settings of a request that the cache depends on. */
export interface Setting {
  readonly model: string;
  readonly ttl: Ttl;
  readonly client: string;
  readonly effort: string;
  readonly fast: boolean;
}

/** What is known of the time between two requests. */
export interface Evidence {
  readonly before: Setting;
  readonly after: Setting;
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

/** The first cause that would have been enough alone, roots before their symptoms. */
export function causeOf({
  before,
  after,
  gapMs,
  hadHour,
  apiReason,
  events,
}: Evidence): Pick<Miss, "cause" | "detail"> {
  const recorded = (cause: MissCause): readonly [MissCause, string] | false =>
    events.has(cause) && [cause, events.get(cause)!];
  const expired = gapMs > TTL_MS[before.ttl];
  const idle = `idle ${duration(gapMs)} on a ${before.ttl} cache`;
  const diagnosed = API_REASONS.get(apiReason);
  const candidates: readonly (readonly [MissCause, string] | false | undefined)[] = [
    // A cut that is made because the cache is lost anyway is not why it was lost.
    !expired && before.model === after.model && recorded("lagan-cut"),
    !events.has("lagan-cut") && recorded("compaction"),
    before.model !== after.model && ["model-switch", `${before.model} to ${after.model}`],
    expired && hadHour && gapMs <= TTL_MS["1h"] && ["lifetime-downgrade", `${idle} that had been 1h`],
    expired && ["idle", idle],
    recorded("cuts-lifted"),
    before.client !== after.client && ["client-upgrade", `${before.client} to ${after.client}`],
    diagnosed && [diagnosed, "says the API"],
    apiReason !== "messages_changed" && recorded("tools-changed"),
    recorded("system-changed"),
    before.ttl === "1h" && after.ttl === "5m" && ["lifetime-downgrade", "1h to 5m"],
    recorded("results-cleared"),
    recorded("thinking-dropped"),
    before.fast !== after.fast && ["settings-changed", `fast mode ${after.fast ? "on" : "off"}`],
    recorded("settings-changed"),
    recorded("history-changed"),
    apiReason === "messages_changed" && ["history-changed", "says the API"],
    before.effort !== after.effort &&
      before.effort !== "" && ["settings-changed", `effort ${before.effort} to ${after.effort}`],
  ];
  const [cause, detail] = candidates.find(Boolean) || ["unknown", ""];
  return { cause, detail };
}
