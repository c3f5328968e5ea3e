// The client's own summary, which is what a user gets without lagan: when it comes, and what it leaves.
// Its price is in cost.ts, with the price of a cut.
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

export const IDLE_SUMMARY_MS = 54 * MINUTE_MS;
export const IDLE_SUMMARY_TOKENS = 200_000;

/** The median of 17 real summaries, in the estimator's units. */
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
  const neverIdle = settings.off || settings.offline || headless || !followsTtl(model);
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

export const summaryTokens = (model: Model, style?: SummaryStyle): number =>
  style?.summaryTokens ?? Math.round(SUMMARY_UNITS * model.tokenScale);

export const summaryRequestTokens = (style?: SummaryStyle): number =>
  style ? SHORT_REQUEST_TOKENS : SUMMARY_REQUEST_TOKENS;

const abridged = ({ kind, tokens }: Block): number =>
  kind === "result" ? Math.min(tokens, ABRIDGED_RESULT_TOKENS) : tokens;

/** What a summary does with a window. */
export interface SummaryPlan {
  readonly kept: ReadonlySet<Block>;
  readonly keptTokens: number;
  /** The kept blocks, at what they weigh afterwards. */
  readonly left: readonly Block[];
  /** How much of the window the request for the summary carries. */
  readonly sentTokens: number;
}

/** The request that a summary comes before. */
export interface FullWindow {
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

export function planSummary(
  window: readonly Block[],
  { step, tokens, unseenTokens, earlierTokens }: FullWindow,
  style: SummaryStyle | undefined,
): SummaryPlan {
  const weightOf = style?.keepsAbridged ? abridged : (block: Block): number => block.tokens;
  const sum = (blocks: readonly Block[], of = weightOf): number =>
    blocks.reduce((total, block) => total + of(block), 0);
  let recent = 0;
  const tooOld = style && window.findLast((block) => (recent += weightOf(block)) > style.recentTokens);
  const fromStep = style ? (tooOld?.step ?? -Infinity) + 1 : step - 1;
  const isKept = ({ kind, step: own }: Block): boolean =>
    own >= fromStep
      ? kind !== "thinking"
      : kind === "prompt" && (own === step - 1 || style?.keepsPrompts === true);
  const keptBlocks = style?.keepsAbridged ? latestTurns(window, fromStep) : window.filter(isKept);
  const kept = new Set(keptBlocks);
  const left = style?.keepsAbridged
    ? keptBlocks.map((block) => copyBlock(block, block.step, abridged(block)))
    : keptBlocks;
  if (!style) return { kept, left, keptTokens: sum(keptBlocks), sentTokens: tokens };

  // Pointers say nothing of how large the latest steps were, but the growth of the requests does.
  const isByGrowth = unseenTokens > 0 && style.recentTokens > 0 && !style.keepsAbridged;
  const keptTokens = isByGrowth
    ? Math.max(0, tokens - (earlierTokens.find((size) => tokens - size <= style.recentTokens) ?? tokens))
    : sum(keptBlocks);
  if (style.request !== "abridged")
    return { kept, left, keptTokens, sentTokens: Math.max(0, tokens - sumTokens(keptBlocks)) };
  const older = window.filter((block) => isByGrowth || !kept.has(block));
  const room = sum(older, (block) =>
    block.kind === "result" ? ABRIDGED_RESULT_TOKENS - abridged(block) : 0,
  );
  return { kept, left, keptTokens, sentTokens: sum(older, abridged) + Math.min(unseenTokens, room) };
}

/** The request after a summary: the opening again, the summary, and what the client keeps beside it. */
export function tokensAfterSummary(
  model: Model,
  openingTokens: number,
  keptTokens: number,
  style?: SummaryStyle,
): number {
  const frameTokens = style ? SHORT_FRAME_TOKENS : SUMMARY_FRAME_TOKENS;
  return (
    Math.min(openingTokens, MOST_OPENING_TOKENS) + summaryTokens(model, style) + frameTokens + keptTokens
  );
}
