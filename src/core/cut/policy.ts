// Decides whether to cut before the next request. It knows only the past, so a replay runs the very code that a live
// session does. It keeps no state either: what carrying has cost follows from each block's age, so a resumed session
// decides as if it had never stopped.
//
// A cut takes old content out of the window, which is all that a request sends. It leaves pointers: lines with an id by
// which the model can recall the content (cut.ts). A turn is a prompt and all the requests that answer it, and a step
// is one response with what follows it.
//
// The provider caches a prompt by its exact start. A cut edits the history, so the next request has to write all that
// follows the edit to the cache again, at many times the price of reading it. That is free when the cache has expired
// (it is cold), since everything is then written anyway. `decide` goes by the first of these checks that applies:
//
//   1. The policy is `off`: no cut.
//   2. The client is about to summarise: cut in its place, if a cut can (last-resort.ts).
//   3. The model is in the middle of a turn, and the policy may not cut there: no cut.
//   4. A cut would free too little: no cut.
//   5. The window is over the user's limit, or nearly full: cut.
//   6. The cache is cold: cut.
//   7. The policy is `cold`, or the model has no price: no cut.
//   8. Cut once carrying (sending again) what it would free has cost as much as the cut would, if the session is
//      likely to last until the cut has paid back. It is like renting skis until the rent would have bought a pair.
//
// For example, a cut would free 60k tokens and cost $0.30, and carrying those tokens costs $0.012 a request. The policy
// waits until they have been carried for 25 requests, and then cuts if it expects at least 25 more.
//
// Planning a cut is slow, and the answer is nearly always no. So checks 4 to 8 are first tried on a quick upper bound
// of what a cut could free (best-case.ts), and a cut is planned only if that bound would pass.
import { dollars, percent, shortCount } from "../../base/figures.ts";
import { plural } from "../../base/text.ts";
import type { CacheState } from "../billing/cache.ts";
import { metered, type Meter } from "../billing/meter.ts";
import { sumTokens, type Block, type Conversation } from "../conversation/conversation.ts";
import { bestCases } from "./best-case.ts";
import { priceCut, findRates, recallUsd, rethinkingUsd, TYPICAL_REQUEST } from "./cost.ts";
import { planCut, type Cut, type CutOptions, type RecallAdvice } from "./cut.ts";
import { listRemainingBlocks } from "./edits.ts";
import { isEcho, SHORT_CHARS } from "./gist.ts";
import { cutBeforeSummary } from "./last-resort.ts";
import type { PolicyName } from "./policy-names.ts";
import { FULL_MARGIN_TOKENS, type SummaryStyle } from "./summary.ts";

export interface Policy {
  readonly name: PolicyName;
  readonly cut: CutOptions;
  /** Also cut between the steps of a turn. */
  readonly midTurn: boolean;
  /** Cut above this size whatever it costs. */
  readonly maxContext: number | undefined;
  /** How the user pays for tokens: at list prices, which is the default, or from a subscription's quota. */
  readonly meter?: Meter | undefined;
  /** Replaces `EXPECTATIONS`. Only scripts/leave-out.mjs sets this, to try other values. */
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
  /** The share of a cut's freed tokens that the model recalls. Thinking does not count. */
  readonly recalledTokenShare: number;
}

const EXPECTATIONS: Expectations = {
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
  /** The request starts a turn. */
  readonly atPrompt: boolean;
  /** The size of the request if nothing is cut. */
  readonly tokens: number;
  readonly cache: CacheState;
  /** What the last request left in the cache. */
  readonly cachedTokens: number;
  /**
   * How many tokens are still read from the cache after a cut whose first edit is at `step`. `remaining` is the blocks
   * that the cut leaves, by default all.
   */
  readonly surviving: (step: number, remaining?: readonly Block[]) => number;
  /** Infinity if there has been no cut. */
  readonly requestsSinceCut: number;
  /** The words in a pointer that tell the model how to recall. */
  readonly advice: RecallAdvice;
  /** How many requests the conversation has had. By default the last step's number, which is too low after a fold. */
  readonly requests?: number | undefined;
  /** The size at which the client summarises, where that is known. */
  readonly thresholdTokens?: number | undefined;
  /** How the client summarises, which tells check 2 how large a window that would leave. By default, as Claude Code. */
  readonly summaryStyle?: SummaryStyle | undefined;
}

const REASONS_TO_CUT = ["cold", "paid", "full"] as const;
type ReasonToWait = "off" | "mid-turn" | "too-little" | "warm" | "not-yet" | "unpriced";
export type Reason = ReasonToWait | (typeof REASONS_TO_CUT)[number];

interface Ruling {
  readonly reason: Reason;
  /** The reason, in a sentence. It gives `shownTokens` as what a cut would free, if the caller has its own figure. */
  readonly explain: (shownTokens?: number) => string;
}

export interface Decision extends Ruling {
  /** Undefined to leave the conversation as it is. */
  readonly cut: Cut | undefined;
}

const saysCut = ({ reason }: Ruling): boolean => REASONS_TO_CUT.some((each) => each === reason);

/**
 * A cut loses the model's thinking and can disturb the client's `/rewind`. So it has to free this many tokens, and this
 * share of the window.
 */
export const MIN_FREED_TOKENS = 10_000;
const MIN_FREED_SHARE = 0.1;

/** The fewest requests between two cuts within a turn. */
export const MID_TURN_SPACING = 10;

/** The figures of a cut that the checks go by. */
interface Yield {
  readonly freedTokens: number;
  /** Each freed token, times the requests that have carried it since it could have gone. */
  readonly carriedTokens: number;
  /** What is still read from the cache. */
  readonly survivingTokens: number;
  /** How many blocks the model may have to recall. */
  readonly pointers: number;
  /** The freed tokens less the thinking, which cannot be recalled. */
  readonly recallableTokens: number;
  readonly dropsThinking: boolean;
}

function measureYield(cut: Cut, { conversation: { blocks }, surviving }: Situation, keep: number): Yield {
  const lastStep = blocks.at(-1)?.step ?? 0;
  // A block could have gone once it was older than the latest `keep` requests, which no cut touches.
  const idleRequests = ({ step }: Block): number => Math.max(0, lastStep - step - keep);
  let carriedTokens = 0;
  let pointers = 0;
  for (const { block, freedTokens } of cut.replacements) {
    const { kind, form, chars } = block;
    carriedTokens += freedTokens * idleRequests(block);
    // A short result is still quoted whole after the cut, and an echo only says that a tool did as it was asked.
    const isWorthRecalling = chars > SHORT_CHARS && !isEcho(block);
    if (kind !== "call" && form !== "pointer" && isWorthRecalling) pointers++;
  }
  for (const block of cut.droppedThinking) carriedTokens += block.tokens * idleRequests(block);
  const thinkingTokens = sumTokens(cut.droppedThinking);
  return {
    freedTokens: cut.freedTokens,
    carriedTokens,
    survivingTokens: surviving(cut.firstEdit?.step ?? lastStep, listRemainingBlocks(cut, blocks)),
    pointers,
    recallableTokens: cut.freedTokens - thinkingTokens,
    dropsThinking: thinkingTokens > 0,
  };
}

/**
 * Upper bounds: for any real cut, one of these yields is at least as good. A cut that starts earlier frees more, but
 * leaves less of the cache, so there is one for each part of the cache that could survive. The last frees the most.
 */
function bestYields({ conversation, surviving }: Situation, options: CutOptions): Yield[] {
  const { blocks } = conversation;
  const foldUntilStep = (blocks.at(-1)?.step ?? 0) - Math.max(options.keep, options.fold?.age ?? Infinity);
  // The provider looks back only so many blocks for a cached start, so the best case leaves the fewest: those too new
  // to be folded, that is, taken out with their whole step.
  const remaining = blocks.slice(blocks.findLastIndex(({ step }) => step <= foldUntilStep) + 1);
  const bySurviving = new Map<number, Yield>();
  for (const { firstStep, freedTokens, carriedTokens } of bestCases(conversation, options)) {
    const survivingTokens = surviving(firstStep, remaining);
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

/** How many more requests a session of this length tends to have. */
function expectRequestsLeft(situation: Situation, expected: Expectations): number {
  const { blocks } = situation.conversation;
  const lastStep = blocks.at(-1)?.step ?? 0;
  const requests = situation.requests ?? lastStep;
  let left = requests * expected.requestsLeftPerRequest;
  if (situation.atPrompt) {
    const endedTurns = new Set<number>();
    for (const { kind, step } of blocks) if (kind === "prompt" && step !== lastStep) endedTurns.add(step);
    left += (expected.turnsLeft * requests) / (endedTurns.size || 1);
  }
  return Math.min(expected.mostRequestsLeft, left);
}

const formatShare = (freed: number, { tokens }: Situation): string =>
  `${shortCount(freed)} tokens (${percent(freed, tokens)})`;

/** Checks 4 to 8, for a cut with this yield. */
function judge(policy: Policy, situation: Situation, cutYield: Yield): Ruling {
  const { conversation, tokens, cache } = situation;
  const { freedTokens } = cutYield;
  const maxContext = policy.maxContext ?? Infinity;
  const limit = conversation.model.windowTokens ?? Infinity;
  const wouldFree = (shown = freedTokens): string => `A cut would free ${formatShare(shown, situation)}`;
  if (freedTokens === 0)
    return { reason: "too-little", explain: () => "Nothing is old and large enough to cut." };
  if (freedTokens < MIN_FREED_TOKENS || freedTokens < tokens * MIN_FREED_SHARE)
    return {
      reason: "too-little",
      explain: (shown) => `${wouldFree(shown)}, too little to give up the model's reasoning for.`,
    };
  if (tokens > maxContext)
    return { reason: "full", explain: () => `The window is over your limit of ${shortCount(maxContext)}.` };
  // A window beyond the model's listed limit shows that the limit is wrong.
  if (tokens > limit - FULL_MARGIN_TOKENS && tokens <= limit)
    return { reason: "full", explain: () => "The window is nearly full." };
  if (!cache.warm)
    return { reason: "cold", explain: () => "The cache has expired, so the cut costs no rewrite." };
  if (policy.name === "cold")
    return { reason: "warm", explain: (shown) => `${wouldFree(shown)}, but the cache is warm.` };
  return judgeWarmCut(policy, situation, cutYield);
}

/** Check 8, with prices weighed by the user's meter. */
function judgeWarmCut(policy: Policy, situation: Situation, cutYield: Yield): Ruling {
  const { conversation, tokens: tokensBefore, cache, cachedTokens } = situation;
  const { freedTokens, survivingTokens } = cutYield;
  const model = metered(conversation.model, policy.meter);
  const tokensAfter = tokensBefore - freedTokens;
  const economics = priceCut({ tokensBefore, tokensAfter, cachedTokens, survivingTokens }, model, cache);
  const rates = findRates(model, tokensAfter, cache.ttl);
  if (!economics || !rates)
    return {
      reason: "unpriced",
      explain: () =>
        `The cache is warm, and ${model.id || "the model"} has no known price to weigh a cut by.`,
    };

  const expected = policy.expectations ?? EXPECTATIONS;
  const recalls = cutYield.pointers * expected.recalledPointerShare;
  const recalledTokens = cutYield.recallableTokens * expected.recalledTokenShare;
  const costUsd = Math.max(0, economics.penaltyUsd) + recallUsd(rates, recalls, tokensAfter, recalledTokens);
  // Two things lessen the gain of each later request. It carries what was recalled, and a model that has lost its
  // earlier thinking thinks a little more. Only the session's first cut is charged for that.
  const losesThinking = cutYield.dropsThinking && situation.requestsSinceCut === Infinity;
  const thinkingUsd = losesThinking ? rethinkingUsd(rates, TYPICAL_REQUEST.outputTokens) : 0;
  const gainUsd = economics.savedPerRequestUsd - (recalledTokens * rates.read + thinkingUsd);
  const paybackRequests = gainUsd > 0 ? Math.ceil(costUsd / gainUsd) : Infinity;
  const requestsLeft = expectRequestsLeft(situation, expected);
  const carriedUsd = cutYield.carriedTokens * rates.read;

  const hasWaited = carriedUsd >= costUsd * expected.patience;
  const paysInTime = paybackRequests <= requestsLeft;
  const explain = (shown = freedTokens): string => {
    if (!paysInTime && policy.meter?.name === "subscription")
      return `A cut would free ${formatShare(shown, situation)}, but on a subscription a warm cache may cost next to nothing to carry.`;
    if (!hasWaited)
      return `Carrying ${formatShare(shown, situation)} has cost ${dollars(carriedUsd)} so far, and cutting a warm cache would cost ${dollars(costUsd)}.`;
    if (!paysInTime)
      return `A cut would take ${plural(paybackRequests, "request")} to pay back, and a session of this length tends to have about ${Math.round(requestsLeft)} left.`;
    return `Carrying it has cost ${dollars(carriedUsd)}. The cut costs ${dollars(costUsd)}, and pays back in ${plural(paybackRequests, "request")}.`;
  };
  return { reason: hasWaited && paysInTime ? "paid" : "not-yet", explain };
}

/** Claude 3 to 4.5. These stop thinking for the rest of a turn if a cut drops the turn's first thinking. */
const MANUAL_THINKING = /^claude-(?:3-|[a-z]+-4(?:-[0-5])?$)/;
/**
 * The fewest requests between any cut and one in place of a summary. The client gives up a turn that is compacted three
 * times within a few steps.
 */
export const MIN_REQUESTS_BETWEEN = 3;

function mayCutMidTurn({ midTurn }: Policy, { conversation, requestsSinceCut }: Situation): boolean {
  if (!midTurn || requestsSinceCut < MID_TURN_SPACING) return false;
  const { blocks, model } = conversation;
  return !MANUAL_THINKING.test(model.id) || !blocks.some(({ kind }) => kind === "thinking");
}

/** Checks 4 to 8 on a real plan, with no upper bound first. Once past check 3, `decide` comes to the same cut. */
export function decideExactly(policy: Policy, situation: Situation): Decision {
  const cut = planCut(situation.conversation, policy.cut, situation.advice);
  const ruling = judge(policy, situation, measureYield(cut, situation, policy.cut.keep));
  return { ...ruling, cut: saysCut(ruling) ? cut : undefined };
}

/** Check 2, for a caller that knows that the client is about to summarise. Undefined to let it do so. */
export function decideBeforeSummary(policy: Policy, situation: Situation): Decision | undefined {
  const cut = cutBeforeSummary(policy.cut, situation);
  return cut && { cut, reason: "full", explain: () => "The client was about to summarise the session." };
}

/** Says whether to cut before the next request, and why. It returns the plan of the cut, and changes nothing. */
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
  if (rulings.some(saysCut)) return decideExactly(policy, situation);
  // The sentence needs real figures, so a cut is planned only if someone asks for it.
  const reason = rulings.at(-1)?.reason ?? "too-little";
  return { cut: undefined, reason, explain: (shown) => decideExactly(policy, situation).explain(shown) };
}
