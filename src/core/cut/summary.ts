// The client's own summary, which is what a user gets without lagan: when it comes, and what it leaves.
// Its price is in cost.ts, with the price of a cut.
import { MINUTE_MS } from "../../base/time.ts";
import { askedWindow, type Model } from "../billing/models.ts";
import type { Call, Ttl } from "../billing/usage.ts";
import type { Block } from "../conversation/conversation.ts";

/** When one user's client summarises one session. */
export interface Summariser {
  /** It summarises before a request that would be larger. Infinity if it never does. */
  readonly thresholdTokens: number;
  /** It also summarises an idle session of this size or more. Infinity if it never does. */
  readonly idleTokens: number;
  /** Absent for Claude Code, which reads its cache for a summary, and keeps the last round. */
  readonly style?: SummaryStyle | undefined;
}

/** How a client other than Claude Code makes its summary, and what it keeps beside it. */
export interface SummaryStyle {
  readonly readsCache: boolean;
  readonly keepsPrompts: boolean;
  /** It keeps the latest whole steps that fit into this many tokens. */
  readonly recentTokens: number;
}

/** What the user's settings and environment say. Anything left out is as the client has it by default. */
export interface SummarySettings {
  readonly off?: boolean | undefined;
  /** The window that the user chose for every model. */
  readonly windowTokens?: number | undefined;
  /** Those chosen for one model, by its id, which come first. "auto" leaves that model to the client. */
  readonly modelWindows?: ReadonlyMap<string, number | "auto"> | undefined;
  /** The windows that the client's maker sent it, for where the user chose none. */
  readonly servedWindows?: ReadonlyMap<string, number> | undefined;
  /** No model has more, whatever was chosen. */
  readonly largestWindowTokens?: number | undefined;
  /** The window of a model that the client does not know. */
  readonly unknownWindowTokens?: number | undefined;
  /** The longest reply that the user allows. A short one needs less room. */
  readonly replyTokens?: number | undefined;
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
  /** The model's window, where that depends on whether the client asked for the larger one. */
  readonly windowTokens?: number | undefined;
  /** The largest request that it has let through. */
  readonly peakTokens?: number | undefined;
  /** A program ran the client, which then never summarises an idle session. */
  readonly headless?: boolean | undefined;
}

/** A summary in a session's record, and why it came. */
export interface PastSummary {
  readonly cause: "full" | "idle" | "asked";
  readonly tokensBefore: number;
  /** The requests that made it, if the record has their bills. */
  readonly billed?: readonly Call[] | undefined;
}

/** The client summarises this far below its window. */
export const FULL_MARGIN_TOKENS = 33_000;
/** A percentage is of the window less this much, which is kept for the reply. */
const REPLY_MARGIN_TOKENS = 20_000;
const SPARE_TOKENS = FULL_MARGIN_TOKENS - REPLY_MARGIN_TOKENS;
/** The threshold of a 200k window, which one setting gives on any model. */
export const EARLY_THRESHOLD_TOKENS = 167_000;
/** Without feature flags, a model gets no more by default, unless its larger window has to be asked for. */
const OFFLINE_WINDOW_TOKENS = 400_000;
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
  const { off, percent, offline, largestWindowTokens, unknownWindowTokens, replyTokens } = settings;
  if (off) return Infinity;
  const { windowTokens, modelWindows, servedWindows } = settings;
  const own = modelWindows?.get(model.id) ?? windowTokens;
  const isLargeByItself = model.windowTokens !== undefined && askedWindow(model.id, true) === undefined;
  const byDefault =
    servedWindows?.get(model.id) ?? (offline && isLargeByItself ? OFFLINE_WINDOW_TOKENS : undefined);
  const limits = [
    own === "auto" ? byDefault : (own ?? byDefault),
    largestWindowTokens,
    model.windowTokens ? undefined : unknownWindowTokens,
  ].filter((tokens) => tokens !== undefined);
  if (limits.length === 0 && percent === undefined && replyTokens === undefined) return undefined;
  const window = Math.min(...limits, model.windowTokens ?? Infinity);
  const replyMargin = Math.min(replyTokens ?? Infinity, REPLY_MARGIN_TOKENS);
  return atPercent(window - replyMargin - SPARE_TOKENS, percent);
}

/** A threshold, as `CLAUDE_AUTOCOMPACT_PCT_OVERRIDE` lowers it. The client ignores a percentage outside 1 to 100. */
export function atPercent(thresholdTokens: number, percent = 100): number {
  if (!(percent >= 1 && percent < 100)) return thresholdTokens;
  return Math.min(thresholdTokens, Math.floor(((thresholdTokens + SPARE_TOKENS) * percent) / 100));
}

/** The model with the window that a session shows it had, unless a request of that session was larger. */
export function withShownWindow(model: Model, { windowTokens, peakTokens = 0 }: SummaryEvidence): Model {
  return windowTokens && windowTokens >= peakTokens ? { ...model, windowTokens } : model;
}

/** The client's own word, else the settings, else the session's summaries, else the model's largest window. */
export function summariserOf(
  listed: Model,
  settings: SummarySettings = {},
  evidence: SummaryEvidence = {},
): Summariser {
  const { asked, summarisedAtTokens, peakTokens = 0, headless } = evidence;
  const model = withShownWindow(listed, evidence);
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

/** The blocks of a window that a summary before the request at `step` leaves in it. */
export function keptBySummary(
  window: readonly Block[],
  step: number,
  style: SummaryStyle | undefined,
): Set<Block> {
  let fromStep = step - 1;
  if (style) {
    let tokens = 0;
    const tooOld = window.findLast((block) => (tokens += block.tokens) > style.recentTokens);
    fromStep = (tooOld?.step ?? -Infinity) + 1;
  }
  const isKept = ({ kind, step: own }: Block): boolean =>
    own >= fromStep
      ? kind !== "thinking"
      : kind === "prompt" && (own === step - 1 || style?.keepsPrompts === true);
  return new Set(window.filter(isKept));
}

/** The request after a summary: the opening again, the summary, and the last round, which is kept. */
export function tokensAfterSummary(model: Model, openingTokens: number, keptTokens: number): number {
  return (
    Math.min(openingTokens, MOST_OPENING_TOKENS) + summaryTokens(model) + SUMMARY_FRAME_TOKENS + keptTokens
  );
}
