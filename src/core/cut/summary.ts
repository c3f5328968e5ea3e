// The client's own summary, which is what a user gets without lagan: when it comes, and what it leaves.
// Its price is in cost.ts, with the price of a cut.
//
// A client summarises before a request that would be larger than its threshold. Claude Code's threshold is 33k below
// its window, and `inferSummariser` finds it from the user's settings and from what the session shows. Claude Code also
// summarises a large session that has been idle for nearly an hour, just before the 1h cache would expire.
import { sumBy } from "../../base/lists.ts";
import { MINUTE_MS } from "../../base/time.ts";
import { followsTtl } from "../billing/cache.ts";
import { askedWindow, type Model } from "../billing/models.ts";
import type { Call, Ttl } from "../billing/usage.ts";
import { copyBlock, isFromModel, sumTokens, type Block } from "../conversation/conversation.ts";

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
  /**
   * How it sends the history that is to be summarised: as it was, so that the cache is read; in a way that
   * no cache entry matches; or as one text in which each result is cut short.
   */
  readonly request: "cached" | "uncached" | "abridged";
  readonly summaryTokens: number;
  /** It keeps the latest whole steps that fit into this many tokens. */
  readonly recentTokens: number;
  /** It keeps all of the turn in which those steps begin, but never the first turn, and cuts short each result. */
  readonly keepsAbridged?: true;
  readonly keepsPrompts?: true;
  /** It holds the last request's bill against the threshold, so one request goes over. */
  readonly judgesByLastBill?: true;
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

/** From the client's documents. The idle summary could not be made to happen against the simulated API. */
export const IDLE_SUMMARY_MS = 54 * MINUTE_MS;
export const IDLE_SUMMARY_TOKENS = 200_000;

/** The length of a summary: the median of 17 real summaries, in the estimator's units. */
export const SUMMARY_UNITS = 5000;
/** What the client adds to the history to ask for one. */
const SUMMARY_REQUEST_TOKENS = 2300;
/** The words that it puts around the summary afterwards. */
const SUMMARY_FRAME_TOKENS = 700;
/** The same two for the other clients, whose instructions are shorter. */
const SHORT_REQUEST_TOKENS = 600;
const SHORT_FRAME_TOKENS = 100;
/** pi and opencode cut a result to 2,000 characters. */
const ABRIDGED_RESULT_TOKENS = 600;
/** No real summary left more. A first request that is larger held history too. */
const MOST_OPENING_TOKENS = 70_000;

/** The model's window as a session shows it, unless a request of that session was larger, or else as it is listed. */
const modelWindow = (model: Model, { windowTokens, peakTokens = 0 }: SummaryEvidence): number | undefined =>
  windowTokens && windowTokens >= peakTokens ? windowTokens : model.windowTokens;

/** The threshold that Claude Code's settings give a model. Undefined if they leave it to the client. */
export function configuredThreshold(
  model: Model,
  settings: SummarySettings,
  evidence: SummaryEvidence,
): number | undefined {
  const { off, percent, offline, replyTokens } = settings;
  if (off) return Infinity;
  const modelTokens = modelWindow(model, evidence);
  const chosen = settings.modelWindows?.get(model.id) ?? settings.windowTokens ?? "auto";
  const isCappedOffline = offline && modelTokens !== undefined && askedWindow(model.id, true) === undefined;
  const byDefault =
    settings.servedWindows?.get(model.id) ?? (isCappedOffline ? OFFLINE_WINDOW_TOKENS : undefined);
  const limits = [
    chosen === "auto" ? byDefault : chosen,
    settings.largestWindowTokens,
    modelTokens ? undefined : settings.unknownWindowTokens,
  ].filter((tokens) => tokens !== undefined);
  if (limits.length === 0 && percent === undefined && replyTokens === undefined) return undefined;
  const window = Math.min(...limits, modelTokens ?? Infinity);
  const replyMargin = Math.min(replyTokens ?? Infinity, REPLY_MARGIN_TOKENS);
  return atPercent(window - replyMargin - SPARE_TOKENS, percent);
}

/** A threshold, as `CLAUDE_AUTOCOMPACT_PCT_OVERRIDE` lowers it. The client ignores a percentage outside 1 to 100. */
export function atPercent(thresholdTokens: number, percent = 100): number {
  if (!(percent >= 1 && percent < 100)) return thresholdTokens;
  return Math.min(thresholdTokens, Math.floor(((thresholdTokens + SPARE_TOKENS) * percent) / 100));
}

/**
 * When Claude Code summarises a session. The threshold is the first of these that is known: what the client told the
 * plugin, what the settings give, the size at which the session was summarised, and 33k below the model's window.
 */
export function inferSummariser(
  model: Model,
  settings: SummarySettings = {},
  evidence: SummaryEvidence = {},
): Summariser {
  const { asked, summarisedAtTokens, peakTokens = 0, headless } = evidence;
  const candidates = [
    configuredThreshold(model, settings, evidence),
    summarisedAtTokens,
    (modelWindow(model, evidence) ?? Infinity) - FULL_MARGIN_TOKENS,
  ];
  // A session that went far past a threshold did not have it.
  const likely = candidates.find((tokens) => tokens !== undefined && tokens * OVERSHOOT >= peakTokens);
  const neverIdle = settings.off || settings.offline || headless || !followsTtl(model);
  return {
    thresholdTokens: asked?.thresholdTokens ?? Math.max(likely ?? Infinity, peakTokens),
    idleTokens: neverIdle ? Infinity : (asked?.idleTokens ?? settings.idleTokens ?? IDLE_SUMMARY_TOKENS),
  };
}

/** Whether the client would have summarised during a pause, shortly before the one-hour cache expired. */
export function summarisesIdle(client: Summariser, tokens: number, ttl: Ttl, pauseMs: number): boolean {
  return ttl === "1h" && pauseMs > IDLE_SUMMARY_MS && tokens >= client.idleTokens;
}

/** The length of the summary itself. */
export const summaryTokens = (model: Model, style?: SummaryStyle): number =>
  style?.summaryTokens ?? Math.round(SUMMARY_UNITS * model.tokenScale);

/** The length of the instruction that asks for it. */
export const summaryRequestTokens = (style?: SummaryStyle): number =>
  style ? SHORT_REQUEST_TOKENS : SUMMARY_REQUEST_TOKENS;

/** What a block weighs for a client that cuts each result short. */
const abridgedTokens = ({ kind, tokens }: Block): number =>
  kind === "result" ? Math.min(tokens, ABRIDGED_RESULT_TOKENS) : tokens;

/** What a summary does with a window. */
interface SummaryPlan {
  readonly kept: ReadonlySet<Block>;
  readonly keptTokens: number;
  /** The kept blocks, at what they weigh afterwards. */
  readonly left: readonly Block[];
  /** How much of the window the request for the summary carries. */
  readonly sentTokens: number;
}

/** The request that a summary comes before. */
interface FullWindow {
  readonly step: number;
  readonly tokens: number;
  /** This many of its tokens are in no block, because the record has only lagan's pointers to them. */
  readonly unseenTokens: number;
  /** The sizes of the requests before it, oldest first. */
  readonly earlierTokens: readonly number[];
}

/** The turns from the one that holds `fromStep`, or else the last turn. Nothing if there is only one turn. */
function latestTurns(window: readonly Block[], fromStep: number): Block[] {
  const firstResponse = window.findIndex(isFromModel);
  const opensLaterTurn = ({ kind }: Block, i: number): boolean => kind === "prompt" && i > firstResponse;
  const holding = window.findLastIndex((block, i) => opensLaterTurn(block, i) && block.step < fromStep);
  const start = holding >= 0 ? holding : window.findLastIndex(opensLaterTurn);
  return start < 0 ? [] : window.slice(start).filter(({ kind }) => kind !== "thinking");
}

/** The blocks that a client keeps beside its summary, before the request at `step`. No thinking is kept. */
function findKept(window: readonly Block[], step: number, style: SummaryStyle | undefined): Block[] {
  let fromStep = step - 1;
  if (style) {
    let recentTokens = 0;
    const tooOld = window.findLast((block) => {
      recentTokens += style.keepsAbridged ? abridgedTokens(block) : block.tokens;
      return recentTokens > style.recentTokens;
    });
    fromStep = (tooOld?.step ?? -Infinity) + 1;
  }
  if (style?.keepsAbridged) return latestTurns(window, fromStep);
  return window.filter(({ kind, step: own }) => {
    if (own >= fromStep) return kind !== "thinking";
    return kind === "prompt" && (own === step - 1 || style?.keepsPrompts);
  });
}

/** What a client of this style, or else Claude Code, sends and keeps when it summarises `window`. */
export function planSummary(window: readonly Block[], full: FullWindow, style?: SummaryStyle): SummaryPlan {
  const { step, tokens, unseenTokens, earlierTokens } = full;
  const blocks = findKept(window, step, style);
  const kept = new Set(blocks);
  const left = style?.keepsAbridged
    ? blocks.map((block) => copyBlock(block, block.step, abridgedTokens(block)))
    : blocks;
  if (!style) return { kept, left, keptTokens: sumTokens(left), sentTokens: tokens };

  // Pointers say nothing of how large the latest steps were, but the growth of the requests does.
  const isByGrowth = unseenTokens > 0 && style.recentTokens > 0 && !style.keepsAbridged;
  const keptTokens = isByGrowth
    ? Math.max(0, tokens - (earlierTokens.find((size) => tokens - size <= style.recentTokens) ?? tokens))
    : sumTokens(left);
  if (style.request !== "abridged")
    return { kept, left, keptTokens, sentTokens: Math.max(0, tokens - sumTokens(blocks)) };
  // What the pointers stand for is sent too, but only as far as each result has room before it is cut short.
  const older = window.filter((block) => isByGrowth || !kept.has(block));
  const results = older.filter(({ kind }) => kind === "result");
  const roomTokens = sumBy(results, (block) => ABRIDGED_RESULT_TOKENS - abridgedTokens(block));
  const sentTokens = sumBy(older, abridgedTokens) + Math.min(unseenTokens, roomTokens);
  return { kept, left, keptTokens, sentTokens };
}

/** The size of the request after a summary: the opening again, the summary, and what the client keeps beside it. */
export function tokensAfterSummary(
  model: Model,
  opening: number,
  kept: number,
  style?: SummaryStyle,
): number {
  const frameTokens = style ? SHORT_FRAME_TOKENS : SUMMARY_FRAME_TOKENS;
  return Math.min(opening, MOST_OPENING_TOKENS) + summaryTokens(model, style) + frameTokens + kept;
}
