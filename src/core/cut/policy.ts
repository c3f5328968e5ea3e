// When to cut. It decides from the past alone, so a replay runs the very code that a live session does.
import type { CacheState } from "../billing/cache.ts";
import { metered, type Meter } from "../billing/meter.ts";
import { sumTokens, type Block, type Conversation } from "../conversation/conversation.ts";
import { cutBeforeSummary } from "./last-resort.ts";
import { bestCases } from "./best-case.ts";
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
  /** Each freed token, times the requests that have carried it since it could have gone. */
  readonly carriedTokens: number;
  /** What is still read from the cache. */
  readonly survivingTokens: number;
  /** What the model may have to fetch back, and whether it loses thinking. */
  readonly pointers: number;
  readonly recallableTokens: number;
  readonly dropsThinking: boolean;
}

function yieldOf(cut: Cut, { conversation: { blocks }, surviving }: Situation, keep: number): Yield {
  const lastStep = blocks.at(-1)?.step ?? 0;
  const idleRequests = ({ step }: Block): number => Math.max(0, lastStep - step - keep);
  let carriedTokens = 0;
  let pointers = 0;
  for (const { block, freedTokens } of cut.replacements) {
    const { kind, form, chars } = block;
    carriedTokens += freedTokens * idleRequests(block);
    // A log quotes a short result whole, so nothing will recall it.
    if (kind !== "call" && form !== "pointer" && chars > SHORT_CHARS && !isEcho(block)) pointers++;
  }
  for (const block of cut.droppedThinking) carriedTokens += block.tokens * idleRequests(block);
  const thinkingTokens = sumTokens(cut.droppedThinking);
  return {
    freedTokens: cut.freedTokens,
    carriedTokens,
    survivingTokens: surviving(cut.firstEdit?.step ?? lastStep, blocksLeftBy(cut, blocks)),
    pointers,
    recallableTokens: cut.freedTokens - thinkingTokens,
    dropsThinking: thinkingTokens > 0,
  };
}

/**
 * No plan does better than all of these. A cut that starts earlier frees more, but leaves less of the cache, so there
 * is one for each part of the cache that could survive. The last frees the most.
 */
function bestYields({ conversation, surviving }: Situation, options: CutOptions): Yield[] {
  const { blocks } = conversation;
  const foldUntilStep = (blocks.at(-1)?.step ?? 0) - Math.max(options.keep, options.fold?.age ?? Infinity);
  // The fewer blocks a cut leaves, the further back the provider finds an entry. Every cut leaves these.
  const left = blocks.slice(blocks.findLastIndex(({ step }) => step <= foldUntilStep) + 1);
  const bySurviving = new Map<number, Yield>();
  for (const { firstStep, freedTokens, carriedTokens } of bestCases(conversation, options)) {
    const survivingTokens = surviving(firstStep, left);
    bySurviving.set(survivingTokens, {
      freedTokens,
      carriedTokens,
      survivingTokens,
      pointers: 0,
      recallableTokens: 0,
      dropsThinking: false,
    });
  }
  return [...bySurviving.values()];
}

/** How many turns have ended. */
function turnsIn(blocks: readonly Block[]): number {
  const last = blocks.at(-1)?.step;
  let turns = 0;
  let counted = -Infinity;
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
  const { blocks } = conversation;
  const model = metered(conversation.model, policy.meter);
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
    survivingTokens: found.survivingTokens,
  };
  const economics = economicsOf(rewrite, model, cache);
  const rates = ratesAt(model, tokensAfter, cache.ttl);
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
  const recalledTokens = found.recallableTokens * expected.recalledTokenShare;
  const recallsUsd = recallUsd(
    rates,
    found.pointers * expected.recalledPointerShare,
    tokensAfter,
    recalledTokens,
  );
  const rethinking = found.dropsThinking && situation.requestsSinceCut === Infinity;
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

/** Plans the cut and weighs it. `decide` comes to the same cut, but plans only if the best case would do. */
export function decideExactly(policy: Policy, situation: Situation): Decision {
  const cut = planCut(situation.conversation, policy.cut, situation.advice);
  const [reason, cuts, explain] = judge(policy, situation, yieldOf(cut, situation, policy.cut.keep));
  return { cut: cuts ? cut : undefined, reason, explain };
}

/** Undefined if no cut can take the summary's place. */
export function decideBeforeSummary(policy: Policy, situation: Situation): Decision | undefined {
  const cut = cutBeforeSummary(policy.cut, situation);
  return cut && { cut, reason: "full", explain: () => "The client was about to summarise the session." };
}

export function decide(policy: Policy, situation: Situation): Decision {
  const { atPrompt, tokens, thresholdTokens = Infinity, requestsSinceCut } = situation;
  if (policy.name === "off") return { cut: undefined, reason: "off", explain: () => "The policy is off." };
  if (tokens > thresholdTokens && requestsSinceCut >= MIN_REQUESTS_BETWEEN) {
    const decision = decideBeforeSummary(policy, situation);
    if (decision) return decision;
  }
  if (!atPrompt && !mayCutMidTurn(policy, situation))
    return { cut: undefined, reason: "mid-turn", explain: () => "The model is in the middle of a turn." };
  const rulings = bestYields(situation, policy.cut).map((best) => judge(policy, situation, best));
  if (rulings.some(([, cuts]) => cuts)) return decideExactly(policy, situation);
  const reason = rulings.at(-1)?.[0] ?? "too-little";
  return { cut: undefined, reason, explain: (shown) => decideExactly(policy, situation).explain(shown) };
}
