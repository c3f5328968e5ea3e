// The client's own summary, which is what a user gets without lagan: when it comes, and what it leaves.
// Its price is in cost.ts, with the price of a cut.
import { MINUTE_MS } from "../../base/time.ts";
import type { Model } from "../billing/models.ts";
import type { Ttl } from "../billing/usage.ts";

/** When one user's client summarises one session. */
export interface Summariser {
  /** It summarises before a request that would be larger. Infinity if it never does. */
  readonly thresholdTokens: number;
  /** It also summarises an idle session of this size or more. Infinity if it never does. */
  readonly idleTokens: number;
}

/** What the user's settings and environment say. Anything left out is as the client has it by default. */
export interface SummarySettings {
  readonly off?: boolean | undefined;
  readonly windowTokens?: number | undefined;
  /** Summarise at this percentage of the window. */
  readonly percent?: number | undefined;
  /** The client is kept from asking its maker for feature flags. */
  readonly offline?: boolean | undefined;
  readonly idleTokens?: number | undefined;
}

/** What a session itself shows. */
export interface SummaryEvidence {
  /** What the client said when the plugin asked. */
  readonly asked?: Summariser | undefined;
  /** The largest window at which it has summarised because the window was full. */
  readonly summarisedAtTokens?: number | undefined;
  /** The largest request that it has let through. */
  readonly peakTokens?: number | undefined;
  /** A program ran the client, which then never summarises an idle session. */
  readonly headless?: boolean | undefined;
}

/** A summary in a session's record, and why it came. */
export interface PastSummary {
  readonly cause: "full" | "idle" | "asked";
  readonly tokensBefore: number;
}

/** The client summarises this far below its window. */
export const FULL_MARGIN_TOKENS = 33_000;
/** A percentage is of the window less this much, which is kept for the reply. */
const REPLY_MARGIN_TOKENS = 20_000;
/** The threshold of a 200k window, which one setting gives on any model. */
export const EARLY_THRESHOLD_TOKENS = 167_000;
/** Without feature flags, these models get a smaller window. */
const OFFLINE_WINDOW = { models: /^claude-opus-5-[56]$/, tokens: 400_000 };
/** The client's check is an estimate, so a request can be this much over the threshold. */
const OVERSHOOT = 1.1;

export const IDLE_SUMMARY_MS = 54 * MINUTE_MS;
export const IDLE_SUMMARY_TOKENS = 200_000;

/** The median of 17 real summaries, in the estimator's units. */
export const SUMMARY_UNITS = 5000;
/** What the client adds to the history to ask for one. */
export const SUMMARY_REQUEST_TOKENS = 2300;
/** The words that it puts around the summary afterwards. */
const SUMMARY_FRAME_TOKENS = 700;
/** No real summary left more. A first request that is larger held history too. */
const MOST_OPENING_TOKENS = 70_000;

/** Undefined if the settings leave it to the client. */
export function configuredThreshold(model: Model, settings: SummarySettings): number | undefined {
  const { off, windowTokens, percent, offline } = settings;
  if (off) return Infinity;
  const chosen =
    windowTokens ?? (offline && OFFLINE_WINDOW.models.test(model.id) ? OFFLINE_WINDOW.tokens : undefined);
  if (chosen === undefined && percent === undefined) return undefined;
  const window = Math.min(chosen ?? Infinity, model.windowTokens ?? Infinity);
  return Math.min(
    window - FULL_MARGIN_TOKENS,
    Math.floor(((window - REPLY_MARGIN_TOKENS) * (percent ?? 100)) / 100),
  );
}

/** The client's own word, else the settings, else the session's summaries, else the model's largest window. */
export function summariserOf(
  model: Model,
  settings: SummarySettings = {},
  { asked, summarisedAtTokens, peakTokens = 0, headless }: SummaryEvidence = {},
): Summariser {
  const candidates = [
    configuredThreshold(model, settings),
    summarisedAtTokens,
    (model.windowTokens ?? Infinity) - FULL_MARGIN_TOKENS,
  ];
  // A session that went far past a threshold did not have it.
  const likely = candidates.find((tokens) => tokens !== undefined && tokens * OVERSHOOT >= peakTokens);
  const neverIdle = settings.off || settings.offline || headless || model.automaticCacheMs !== undefined;
  return {
    thresholdTokens: asked?.thresholdTokens ?? Math.max(likely ?? Infinity, peakTokens),
    idleTokens: neverIdle ? Infinity : (asked?.idleTokens ?? settings.idleTokens ?? IDLE_SUMMARY_TOKENS),
  };
}

/** Whether the client would have summarised during a pause, shortly before the one-hour cache expired. */
export function summarisesIdle(
  { idleTokens }: Summariser,
  tokens: number,
  ttl: Ttl,
  pauseMs: number,
): boolean {
  return ttl === "1h" && pauseMs > IDLE_SUMMARY_MS && tokens >= idleTokens;
}

export const summaryTokens = (model: Model): number => Math.round(SUMMARY_UNITS * model.tokenScale);

/** The request after a summary: the opening again, the summary, and the last round, which is kept. */
export function tokensAfterSummary(model: Model, openingTokens: number, keptTokens: number): number {
  return (
    Math.min(openingTokens, MOST_OPENING_TOKENS) + summaryTokens(model) + SUMMARY_FRAME_TOKENS + keptTokens
  );
}
