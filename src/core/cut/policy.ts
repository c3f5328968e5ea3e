// When to cut. It decides from the past alone, so a replay runs the very code that a live session does.
import type { CacheState } from "../billing/cache.ts";
import { metered, type Meter } from "../billing/meter.ts";
import type { Block, Conversation } from "../conversation/conversation.ts";
import { cutBeforeSummary } from "./last-resort.ts";
import { isCandidate } from "./judge.ts";
import { planCut, type Cut, type CutOptions, type RecallAdvice } from "./cut.ts";
import { dollars, percent, shortCount } from "../../base/figures.ts";
import { economicsOf, ratesAt, recallUsd, rethinkingUsd, TYPICAL_REQUEST } from "./cost.ts";
import { blocksLeftBy } from "./edits.ts";
import { isEcho, SHORT_CHARS } from "./gist.ts";
import { FULL_MARGIN_TOKENS, type SummaryStyle } from "./summary.ts";
import type { PolicyName } from "./policy-names.ts";
import { plural } from "../../base/text.ts";

export interface Policy {
  readonly name: PolicyName;
  readonly cut: CutOptions;
  /** Also cut between the steps of a turn. */
  readonly midTurn: boolean;
  /** Cut above this size whatever it costs. */
  readonly maxContext: number | undefined;
  /** What a cut must pay in. By default, list prices. */
  readonly meter?: Meter | undefined;
  /** Only `scripts/refit.mjs` sets this. */
  readonly expectations?: Expectations | undefined;
}

/** What the policy expects of the future. These were fitted on real sessions. */
export interface Expectations {
  /** Sessions have no typical length: the longer one has run, the longer it tends to go on. */
  readonly requestsLeftPerRequest: number;
  readonly mostRequestsLeft: number;
  /** At a prompt, this many turns of the usual length are expected as well. */
  readonly turnsLeft: number;
  /** A warm cut waits until carrying has cost this share of what cutting would. */
  readonly patience: number;
  /** The share of a cut's pointers that the model recalls. */
  readonly recalledPointerShare: number;
  /** The same share of its tokens, leaving out thinking. */
  readonly recalledTokenShare: number;
}

export const EXPECTATIONS: Expectations = {
  requestsLeftPerRequest: 0.35,
  mostRequestsLeft: 150,
  turnsLeft: 1,
  patience: 1,
  recalledPointerShare: 0.04,
  recalledTokenShare: 0.1,
};

/** All that is known just before a request. */
export interface Situation {
  readonly conversation: Conversation;
  readonly atPrompt: boolean;
  /** The size of the request if nothing is cut. */
  readonly tokens: number;
  readonly cache: CacheState;
  readonly cachedTokens: number;
  /** What is still read from the cache after an edit at this step, which leaves these blocks or else all. */
  readonly surviving: (step: number, left?: readonly Block[]) => number;
  /** Infinity if there has been none. */
  readonly requestsSinceCut: number;
  readonly advice: RecallAdvice;
  /** How many requests the conversation has had, if its steps no longer show that. */
  readonly requests?: number | undefined;
  /** The size at which the client summarises, where that is known. */
  readonly thresholdTokens?: number | undefined;
  /** Says how much the summary that a last cut replaces would leave. By default, as much as Claude Code's. */
  readonly summaryStyle?: SummaryStyle | undefined;
}

export type Reason =
  | "off"
  | "mid-turn"
  | "too-little"
  | "warm"
  | "not-yet"
  | "unpriced"
  | "cold"
  | "paid"
  | "full";

/** `shownTokens` is what to say that a cut frees, for a caller that has a better estimate on the same screen. */
type Explain = (shownTokens?: number) => string;

export interface Decision {
  /** Undefined to leave the conversation as it is. */
  readonly cut: Cut | undefined;
  readonly reason: Reason;
  /** The decision and its grounds, in a sentence. */
  readonly explain: Explain;
}

/** A cut loses reasoning and the client's checkpoints, so it has to free this much, and this share of the window. */
export const MIN_FREED_TOKENS = 10_000;
const MIN_FREED_SHARE = 0.1;

/** The fewest requests between two cuts within a turn. */
export const MID_TURN_SPACING = 10;

/** What a cut would come to. */
interface Yield {
  readonly freedTokens: number;
  readonly thinkingTokens: number;
  readonly pointers: number;
  /** Each freed token, times the requests that have carried it since it could have gone. */
  readonly carriedTokens: number;
  readonly firstStep: number;
  /** What the cut would leave, once it has been planned. */
  readonly left?: readonly Block[];
}

function yieldOf(freed: Iterable<readonly [Block, number]>, lastStep: number, keep: number): Yield {
  const sum = { freedTokens: 0, thinkingTokens: 0, pointers: 0, carriedTokens: 0, firstStep: lastStep };
  for (const [block, tokens] of freed) {
    const { kind, form, step, chars } = block;
    sum.freedTokens += tokens;
    sum.carriedTokens += tokens * Math.max(0, lastStep - step - keep);
    sum.firstStep = Math.min(sum.firstStep, step);
    if (kind === "thinking") sum.thinkingTokens += tokens;
    // A log quotes a short result whole, so nothing will recall it.
    else if (kind !== "call" && form !== "pointer" && chars > SHORT_CHARS && !isEcho(block)) sum.pointers++;
  }
  return sum;
}

/** No plan can do better than this, and it costs far less to work out. */
function bestCase({ blocks }: Conversation, options: CutOptions): Yield {
  const lastStep = blocks.at(-1)?.step ?? 0;
  let [freedTokens, carriedTokens] = [0, 0];
  for (const block of blocks) {
    const idle = lastStep - block.step - options.keep;
    const mayGo = options.fold
      ? block.call !== undefined || block.hold !== "always" || block.chars === 0
      : isCandidate(block, options);
    if (block.kind !== "thinking" && (idle < 0 || !mayGo)) continue;
    freedTokens += block.tokens;
    if (idle > 0) carriedTokens += block.tokens * idle;
  }
  return { freedTokens, thinkingTokens: 0, pointers: 0, carriedTokens, firstStep: lastStep - options.keep };
}

/** How many turns have ended. */
function turnsIn(blocks: readonly Block[]): number {
  const last = blocks.at(-1)?.step;
  let [turns, counted] = [0, -Infinity];
  for (const { kind, step } of blocks) {
    if (kind !== "prompt" || step === last || step === counted) continue;
    turns++;
    counted = step;
  }
  return turns || 1;
}

type Ruling = readonly [Reason, cut: boolean, explain: Explain];

function judge(policy: Policy, situation: Situation, found: Yield): Ruling {
  const { conversation, tokens, cache, cachedTokens } = situation;
  const [{ blocks }, model] = [conversation, metered(conversation.model, policy.meter)];
  const { freedTokens } = found;
  const frees = (shown = freedTokens): string => `${shortCount(shown)} tokens (${percent(shown, tokens)})`;
  if (freedTokens < MIN_FREED_TOKENS || freedTokens < tokens * MIN_FREED_SHARE) {
    if (freedTokens === 0) return ["too-little", false, () => "Nothing is old and large enough to cut."];
    return [
      "too-little",
      false,
      (shown) => `A cut would free ${frees(shown)}, too little to give up the model's reasoning for.`,
    ];
  }
  if (tokens > (policy.maxContext ?? Infinity))
    return ["full", true, () => `The window is over your limit of ${shortCount(policy.maxContext ?? 0)}.`];
  const limit = model.windowTokens ?? Infinity;
  if (tokens > limit - FULL_MARGIN_TOKENS && tokens <= limit)
    return ["full", true, () => "The window is nearly full."];
  if (cache.warm && policy.name === "cold")
    return ["warm", false, (shown) => `A cut would free ${frees(shown)}, but the cache is warm.`];

  const tokensAfter = tokens - freedTokens;
  const rewrite = {
    tokensBefore: tokens,
    tokensAfter,
    cachedTokens,
    survivingTokens: situation.surviving(found.firstStep, found.left),
  };
  const [economics, rates] = [economicsOf(rewrite, model, cache), ratesAt(model, tokensAfter, cache.ttl)];
  const free: Ruling = ["cold", true, () => "The cache has expired, so the cut costs no rewrite."];
  if (!economics || !rates) {
    return cache.warm
      ? [
          "unpriced",
          false,
          () => `The cache is warm, and ${model.id || "the model"} has no known price to weigh a cut by.`,
        ]
      : free;
  }
  if (!cache.warm) return free;

  const expected = policy.expectations ?? EXPECTATIONS;
  const requests = situation.requests ?? blocks.at(-1)?.step ?? 0;
  const nextTurns = situation.atPrompt ? (expected.turnsLeft * requests) / turnsIn(blocks) : 0;
  const horizon = Math.min(expected.mostRequestsLeft, requests * expected.requestsLeftPerRequest + nextTurns);
  const recalledTokens = (freedTokens - found.thinkingTokens) * expected.recalledTokenShare;
  const recallsUsd = recallUsd(
    rates,
    found.pointers * expected.recalledPointerShare,
    tokensAfter,
    recalledTokens,
  );
  const rethinking = found.thinkingTokens > 0 && situation.requestsSinceCut === Infinity;
  // Every later request carries what was recalled, and thinks a little more.
  const dragUsd =
    recalledTokens * rates.read + (rethinking ? rethinkingUsd(rates, TYPICAL_REQUEST.outputTokens) : 0);
  const costUsd = Math.max(0, economics.penaltyUsd) + recallsUsd;
  const gainUsd = economics.savedPerRequestUsd - dragUsd;
  const payback = gainUsd > 0 ? Math.ceil(costUsd / gainUsd) : Infinity;
  const carriedUsd = found.carriedTokens * rates.read;
  if (policy.meter?.name === "subscription" && payback > horizon)
    return [
      "not-yet",
      false,
      (shown) =>
        `A cut would free ${frees(shown)}, but on a subscription a warm cache may cost next to nothing to carry.`,
    ];
  if (carriedUsd < costUsd * expected.patience) {
    return [
      "not-yet",
      false,
      (shown) =>
        `Carrying ${frees(shown)} has cost ${dollars(carriedUsd)} so far, and cutting a warm cache would cost ${dollars(costUsd)}.`,
    ];
  }
  if (payback > horizon) {
    return [
      "not-yet",
      false,
      () =>
        `A cut would take ${plural(payback, "request")} to pay back, and a session of this length tends to have about ${Math.round(horizon)} left.`,
    ];
  }
  return [
    "paid",
    true,
    () =>
      `Carrying it has cost ${dollars(carriedUsd)}. The cut costs ${dollars(costUsd)}, and pays back in ${plural(payback, "request")}.`,
  ];
}

/** Such a model stops thinking for the rest of a turn that has lost its first thoughts. */
const MANUAL_THINKING = /^claude-(?:3-|[a-z]+-4(?:-[0-5])?$)/;
/** The client gives up a turn that is compacted three times within a few steps. */
export const MIN_REQUESTS_BETWEEN = 3;

function mayCutMidTurn(
  { midTurn }: Policy,
  { conversation: { blocks, model }, requestsSinceCut }: Situation,
): boolean {
  if (!midTurn || requestsSinceCut < MID_TURN_SPACING) return false;
  return !MANUAL_THINKING.test(model.id) || !blocks.some(({ kind }) => kind === "thinking");
}

function decideExactly(policy: Policy, situation: Situation): Decision {
  const { conversation, advice } = situation;
  const cut = planCut(conversation, policy.cut, advice);
  const freed = [
    ...cut.replacements.map(({ block, freedTokens }) => [block, freedTokens] as const),
    ...cut.droppedThinking.map((block) => [block, block.tokens] as const),
  ];
  const found = yieldOf(freed, conversation.blocks.at(-1)?.step ?? 0, policy.cut.keep);
  const [reason, cuts, explain] = judge(policy, situation, {
    ...found,
    freedTokens: cut.freedTokens,
    firstStep: cut.firstEdit?.step ?? found.firstStep,
    left: blocksLeftBy(cut, conversation.blocks),
  });
  return { cut: cuts ? cut : undefined, reason, explain };
}

/** Undefined if no cut can take the summary's place. */
export function decideBeforeSummary(policy: Policy, situation: Situation): Decision | undefined {
  const cut = cutBeforeSummary(policy.cut, situation);
  return cut && { cut, reason: "full", explain: () => "The client was about to summarise the session." };
}

export function decide(policy: Policy, situation: Situation): Decision {
  const { conversation, atPrompt, tokens, thresholdTokens = Infinity, requestsSinceCut } = situation;
  if (policy.name === "off") return { cut: undefined, reason: "off", explain: () => "The policy is off." };
  if (tokens > thresholdTokens && requestsSinceCut >= MIN_REQUESTS_BETWEEN) {
    const decision = decideBeforeSummary(policy, situation);
    if (decision) return decision;
  }
  if (!atPrompt && !mayCutMidTurn(policy, situation))
    return { cut: undefined, reason: "mid-turn", explain: () => "The model is in the middle of a turn." };
  const [reason, possible] = judge(policy, situation, bestCase(conversation, policy.cut));
  if (possible) return decideExactly(policy, situation);
  return { cut: undefined, reason, explain: (shown) => decideExactly(policy, situation).explain(shown) };
}
