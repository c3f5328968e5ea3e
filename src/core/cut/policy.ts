// When to cut. It decides from the past alone, so a replay runs the very code that a live session does.
import type { CacheState } from "../billing/cache.ts";
import type { Block, Conversation } from "../conversation/conversation.ts";
import { isCandidate, planCut, type Cut, type CutOptions, type RecallAdvice } from "./cut.ts";
import { dollars, percent, shortCount } from "../../base/figures.ts";
import { economicsOf, ratesAt, recallUsd, rethinkingUsd, TYPICAL_REQUEST } from "./cost.ts";
import { FULL_MARGIN_TOKENS } from "./summary.ts";
import type { PolicyName } from "./policy-names.ts";
import { plural } from "../../base/text.ts";

export interface Policy {
  readonly name: PolicyName;
  readonly cut: CutOptions;
  /** Also cut between the steps of a turn. */
  readonly midTurn: boolean;
  /** Cut above this size whatever it costs. */
  readonly maxContext: number | undefined;
  /** Only `scripts/refit.mjs` sets this. */
  readonly expectations?: Expectations | undefined;
}

/** What the policy expects of the future. These were fitted on real sessions. */
export interface Expectations {
  /** Sessions have no typical length: the longer one has run, the longer it tends to go on. */
  readonly requestsLeftPerRequest: number;
  readonly mostRequestsLeft: number;
  /** The share of a cut's pointers that the model recalls. */
  readonly recalledPointerShare: number;
  /** The same share of its tokens, leaving out thinking. */
  readonly recalledTokenShare: number;
}

export const EXPECTATIONS: Expectations = {
  requestsLeftPerRequest: 0.35,
  mostRequestsLeft: 150,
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
  /** What is still read from the cache after an edit at this step. */
  readonly surviving: (step: number) => number;
  /** Infinity if there has been none. */
  readonly requestsSinceCut: number;
  readonly advice: RecallAdvice;
  /** How many requests the conversation has had, if its steps no longer show that. */
  readonly requests?: number | undefined;
  /** The size at which the client summarises, where that is known. */
  readonly thresholdTokens?: number | undefined;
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

export interface Decision {
  /** Undefined to leave the conversation as it is. */
  readonly cut: Cut | undefined;
  readonly reason: Reason;
  /** The decision and its grounds, in a sentence. */
  readonly explain: () => string;
}

/** A cut loses reasoning and the client's checkpoints, so it has to free this much, and this share of the window. */
export const MIN_FREED_TOKENS = 10_000;
const MIN_FREED_SHARE = 0.1;
/** A cut that frees less would soon be followed by the summariser anyway. */
const MIN_SHARE_BEFORE_SUMMARY = 0.3;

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
}

function yieldOf(freed: Iterable<readonly [Block, number]>, lastStep: number, keep: number): Yield {
  const sum = { freedTokens: 0, thinkingTokens: 0, pointers: 0, carriedTokens: 0, firstStep: lastStep };
  for (const [{ kind, step }, tokens] of freed) {
    sum.freedTokens += tokens;
    sum.carriedTokens += tokens * Math.max(0, lastStep - step - keep);
    sum.firstStep = Math.min(sum.firstStep, step);
    if (kind === "thinking") sum.thinkingTokens += tokens;
    else sum.pointers++;
  }
  return sum;
}

/** No plan can do better than this, and it costs far less to work out. */
function bestCase({ blocks }: Conversation, options: CutOptions): Yield {
  const lastStep = blocks.at(-1)?.step ?? 0;
  let [freedTokens, carriedTokens] = [0, 0];
  for (const block of blocks) {
    const idle = lastStep - block.step - options.keep;
    if (block.kind !== "thinking" && (idle < 0 || !isCandidate(block, options))) continue;
    freedTokens += block.tokens;
    if (idle > 0) carriedTokens += block.tokens * idle;
  }
  return { freedTokens, thinkingTokens: 0, pointers: 0, carriedTokens, firstStep: lastStep - options.keep };
}

type Ruling = readonly [Reason, cut: boolean, explain: () => string];

function judge(policy: Policy, situation: Situation, found: Yield, atMost: string): Ruling {
  const { conversation, tokens, cache, cachedTokens } = situation;
  const { model, blocks } = conversation;
  const { freedTokens } = found;
  const frees = (): string => `${atMost}${shortCount(freedTokens)} tokens (${percent(freedTokens, tokens)})`;
  if (freedTokens < MIN_FREED_TOKENS || freedTokens < tokens * MIN_FREED_SHARE) {
    if (freedTokens === 0) return ["too-little", false, () => "Nothing is old and large enough to cut."];
    return [
      "too-little",
      false,
      () => `A cut would free ${frees()}, too little to give up the model's reasoning for.`,
    ];
  }
  if (tokens > (policy.maxContext ?? Infinity))
    return ["full", true, () => `The window is over your limit of ${shortCount(policy.maxContext ?? 0)}.`];
  const limit = model.windowTokens ?? Infinity;
  if (tokens > (situation.thresholdTokens ?? limit - FULL_MARGIN_TOKENS) && tokens <= limit)
    return ["full", true, () => "The window is nearly full."];
  if (cache.warm && policy.name === "cold")
    return ["warm", false, () => `A cut would free ${frees()}, but the cache is warm.`];

  const tokensAfter = tokens - freedTokens;
  const rewrite = {
    tokensBefore: tokens,
    tokensAfter,
    cachedTokens,
    survivingTokens: situation.surviving(found.firstStep),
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
  const horizon = Math.min(expected.mostRequestsLeft, requests * expected.requestsLeftPerRequest);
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
  const atLeast = atMost && "at least ";
  if (carriedUsd < costUsd) {
    return [
      "not-yet",
      false,
      () =>
        `Carrying ${frees()} has cost ${atMost}${dollars(carriedUsd)} so far, and cutting a warm cache would cost ${atLeast}${dollars(costUsd)}.`,
    ];
  }
  if (payback > horizon) {
    return [
      "not-yet",
      false,
      () =>
        `A cut would take ${atLeast}${plural(payback, "request")} to pay back, and a session of this length tends to have about ${Math.round(horizon)} left.`,
    ];
  }
  return [
    "paid",
    true,
    () =>
      `Carrying it has cost ${dollars(carriedUsd)}, more than the ${dollars(costUsd)} that the cut costs; it pays back in ${plural(payback, "request")}.`,
  ];
}

/** No document says whether a model accepts a cut inside a turn, so the safest steps alone are used. */
export function mayCutMidTurn(blocks: readonly Block[], requestsSinceCut: number): boolean {
  const lastStep = blocks.at(-1)?.step;
  for (let i = blocks.length - 1; i >= 0 && blocks[i]!.step === lastStep; i--)
    if (blocks[i]!.kind === "thinking") return false;
  return requestsSinceCut >= MID_TURN_SPACING;
}

export function decide(policy: Policy, situation: Situation): Decision {
  const { conversation, atPrompt, requestsSinceCut, advice } = situation;
  if (policy.name === "off") return { cut: undefined, reason: "off", explain: () => "The policy is off." };
  if (!atPrompt && !(policy.midTurn && mayCutMidTurn(conversation.blocks, requestsSinceCut))) {
    return { cut: undefined, reason: "mid-turn", explain: () => "The model is in the middle of a turn." };
  }
  const [reason, possible, explain] = judge(
    policy,
    situation,
    bestCase(conversation, policy.cut),
    "at most ",
  );
  if (!possible) return { cut: undefined, reason, explain };

  const cut = planCut(conversation, policy.cut, advice);
  const freed = [
    ...cut.replacements.map(({ block, freedTokens }) => [block, freedTokens] as const),
    ...cut.droppedThinking.map((block) => [block, block.tokens] as const),
  ];
  const ruling = judge(
    policy,
    situation,
    yieldOf(freed, conversation.blocks.at(-1)?.step ?? 0, policy.cut.keep),
    "",
  );
  return { cut: ruling[1] ? cut : undefined, reason: ruling[0], explain: ruling[2] };
}

/** The cut to make when the client is about to summarise. Undefined to let it. */
export function cutBeforeSummary(
  policy: Policy,
  { conversation, tokens, advice }: Situation,
): Cut | undefined {
  const cut = planCut(conversation, policy.cut, advice);
  return cut.freedTokens >= tokens * MIN_SHARE_BEFORE_SUMMARY ? cut : undefined;
}
