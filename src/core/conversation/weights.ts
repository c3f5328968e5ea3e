// Gives each block of a conversation its weight in tokens.
//
// The API bills whole requests, and lagan can only estimate a text's tokens (tokens.ts). So the estimates are used to
// share out what was billed. A step is one response, and the results and prompts that follow it until the next. Say
// that a request of 20,000 tokens got a response of 300, and the next request had 21,500:
//
// 1. `weighStep` shares the 300 among the response's blocks, and gives the blocks after it their estimates.
// 2. `correctByGrowth` sees that the prompt grew by 1,500, and scales those later blocks to the 1,200 that are left. If that is
//    far from their estimates, something happened that the source does not record, and the estimates stand.
// 3. `fitWindow` compares the sum with the last billed request, which is the window. What the blocks do not explain is
//    the prefix (the system prompt and tools) or else unattributed. If they weigh too much, they are scaled down.
//
// A `Call` here is one billed request, and `calls[n - 1]` made the response of step n. It has several `passes` if a
// server tool ran, and the first has the prompt as the client sent it. These functions set `block.tokens` in place, so
// they are given only the copies that `assembleConversation` makes.
import { apportion } from "../../base/apportion.ts";
import {
  assembleConversation,
  isFromModel,
  isMedia,
  sumTokens,
  type Assembled,
  type Block,
  type Conversation,
  type Unweighed,
} from "./conversation.ts";
import type { Model } from "../billing/models.ts";
import { imageTokens } from "./tokens.ts";
import { outputTokens, promptTokens, windowTokens, type Call } from "../billing/usage.ts";

/** The least and the most by which a bill may multiply an estimate. Beyond these, something unrecorded happened. */
const TRUST = { low: 0.6, high: 1.6 };
/** A short response can be billed this many tokens more than that, for its framing. */
const RESPONSE_SLACK_TOKENS = 50;

const isThinking = ({ kind }: Block): boolean => kind === "thinking";
/** Whether a block is a part of a response whose whole text is recorded: its words or its calls. */
const isVisible = (block: Block): boolean => isFromModel(block) && !isThinking(block);

/** The estimator's units as tokens of `model`. */
export const scaleUnits = (units: number, model: Model): number => Math.round(units * model.tokenScale);

/** A block's tokens by estimate alone, with no regard to what was billed. */
export function estimateTokens(block: Block, model: Model): number {
  return block.image ? imageTokens(block.image, model) : scaleUnits(block.units, model);
}

/** The blocks of each step, in order; index 0 is what came before the first response. */
export function groupByStep({ blocks, calls }: Conversation): Block[][] {
  const steps = Array.from({ length: calls.length + 1 }, (): Block[] => []);
  for (const block of blocks) steps[block.step]?.push(block);
  return steps;
}

/** Changes the blocks' tokens, in proportion, to whole numbers that add up to `total`. */
export function rescale(blocks: readonly Block[], total: number): void {
  const weights = blocks.map((block) => block.tokens);
  apportion(Math.max(0, Math.round(total)), weights).forEach((share, i) => (blocks[i]!.tokens = share));
}

/** Whether the output count is too low to be true. Older clients often record only the first few output tokens. */
function isUndercounted(call: Call, visibleTokens: number): boolean {
  return outputTokens(call) < visibleTokens * TRUST.low;
}

/** Weighs a step with no help from the next request: its response by the output count of `call`, the rest by estimate. */
export function weighStep(step: readonly Block[], call: Call | undefined, model: Model): void {
  for (const block of step) block.tokens = estimateTokens(block, model);
  const thinking = step.filter(isThinking);
  const visible = step.filter(isVisible);
  const shown = sumTokens(visible);
  if (!call || isUndercounted(call, shown)) return;
  const output = outputTokens(call);
  const thought = thinking.length === 0 ? 0 : (call.thinkingTokens ?? Math.max(0, output - shown));
  rescale(thinking, Math.min(output, thought));
  // Output far above the estimate with no thinking block: the thinking was not recorded.
  if (output - thought <= shown * TRUST.high + RESPONSE_SLACK_TOKENS) rescale(visible, output - thought);
}

/** Corrects a step, after `weighStep`, by how much the prompt grew from its own request to the next. */
export function correctByGrowth(step: readonly Block[], call: Call, next: Call): void {
  if (next.model !== call.model) return;
  const thinking = step.filter(isThinking);
  const shown = sumTokens(step.filter(isVisible));
  const added = step.filter((block) => !isFromModel(block));
  const growth = promptTokens(next.passes[0]!) - promptTokens(call.passes[0]!);
  // How much more the prompt grew than the step's blocks weigh so far.
  const surplus = growth - sumTokens(step);
  if (surplus > 0 && thinking.length > 0 && isUndercounted(call, shown)) {
    // With no true output count, the thinking is what has not been weighed.
    return rescale(thinking, sumTokens(thinking) + surplus);
  }
  // An image's tokens follow exactly from its size. Media of unknown size can weigh anything, and text is near its estimate.
  const unsized = added.filter((block) => isMedia(block) && !block.image);
  const uncertain = unsized.length > 0 ? unsized : added.filter((block) => !block.image);
  const target = sumTokens(uncertain) + surplus;
  const ratio = target / sumTokens(uncertain);
  const isCredible = unsized.length > 0 ? target > 0 : ratio >= TRUST.low && ratio <= TRUST.high;
  if (isCredible) rescale(uncertain, target);
}

/** Assembles a conversation, and gives each block what it weighed when it was first sent, in its last model's tokens. */
export function weighConversation(unweighed: Unweighed, modelOf: (id: string) => Model): Assembled {
  const { conversation, orphans } = assembleConversation(unweighed);
  const { calls, model } = conversation;
  for (const [index, step] of groupByStep(conversation).entries()) {
    const call = calls[index - 1];
    const own = call ? modelOf(call.model) : model;
    const next = calls[index];
    weighStep(step, call, own);
    if (call && next) correctByGrowth(step, call, next);
    // After a switch of model, the whole history is counted by the new tokenizer.
    const ratio = model.tokenScale / own.tokenScale;
    if (ratio !== 1)
      for (const block of step) if (!block.image) block.tokens = Math.round(block.tokens * ratio);
  }
  return { conversation, orphans };
}

/** What one request's tokens are made of. The blocks' tokens, the prefix and the unattributed rest add up to the total. */
export interface Window {
  readonly totalTokens: number;
  readonly basis: "billed" | "estimated";
  /** The system prompt and tool definitions. */
  readonly prefixTokens: number;
  /** `residual` means that the prefix was found as the first billed request less the estimate of its messages. */
  readonly prefixBasis: "residual" | "estimated";
  /** Billed, but matched by nothing in the source. */
  readonly unattributedTokens: number;
  /** Blocks from this step on came after the measured request. */
  readonly untilStep: number;
}

/** What is known of a window beyond its calls. */
export interface WindowHints {
  /** The prefix, where the source records it or the first call cannot show it. */
  readonly prefixTokens?: number | undefined;
  /** An earlier estimate of the whole, for a conversation with no billed call. */
  readonly totalTokens?: number | undefined;
  /** The client no longer sends the thinking in this many blocks at the start. */
  readonly thinkingFrom?: number | undefined;
  /** The bills are for less than the blocks hold, because a proxy cut the requests. */
  readonly billedAfterCuts?: boolean | undefined;
}

/** Claude Code's prefix with its default tools, for when nothing shows the real one. */
export const TYPICAL_PREFIX_TOKENS = 18_000;

/** Estimates that overshoot by no more than this share are merely imprecise. */
const NOISE = 0.05;

/** Takes `excess` tokens off the blocks. A large excess comes off thinking first, since clients drop that unrecorded. */
function shed(blocks: readonly Block[], excess: number): void {
  const thinking = blocks.filter(isThinking);
  const text = blocks.filter((block) => block.kind !== "thinking" && !block.image);
  const order = excess <= sumTokens(text) * NOISE ? [text] : [thinking, text, blocks];
  for (const group of order) {
    const taken = Math.min(excess, sumTokens(group));
    if (taken > 0) rescale(group, sumTokens(group) - taken);
    excess -= taken;
  }
}

/** The prefix as the first billed request shows it: that request less its messages. Undefined if nothing is left. */
export function billedPrefix({ blocks, calls }: Conversation): number | undefined {
  const firstStep = calls.findIndex((call) => call !== undefined) + 1;
  const first = calls[firstStep - 1]?.passes[0];
  const rest = first && promptTokens(first) - sumTokens(blocks.filter((block) => block.step < firstStep));
  return rest !== undefined && rest > 0 ? rest : undefined;
}

export interface Weighed {
  readonly conversation: Conversation;
  readonly window: Window;
}

/** Weighs a conversation, and fits it into its last billed request. `hintsOf` is asked between those two steps. */
export function weighWindow(
  unweighed: Unweighed,
  modelOf: (id: string) => Model,
  hintsOf: (weighed: Conversation) => WindowHints,
): Weighed & Assembled {
  const weighed = weighConversation(unweighed, modelOf);
  return { ...weighed, window: fitWindow(weighed.conversation, hintsOf(weighed.conversation)) };
}

/** Accounts for the last billed request, or estimates one if there is none, and scales the blocks down to fit it. */
function fitWindow(conversation: Conversation, hints: WindowHints): Window {
  const { blocks, calls, model } = conversation;
  const untilStep = calls.findLastIndex((call) => call !== undefined) + 1;
  // Thinking that is no longer sent weighs nothing. Older models drop it at each new prompt.
  const lastPrompt = model.keepsThinking
    ? 0
    : blocks.findLastIndex((block) => block.kind === "prompt" && (untilStep === 0 || block.step < untilStep));
  for (const block of blocks.slice(0, Math.max(hints.thinkingFrom ?? 0, lastPrompt)))
    if (block.kind === "thinking") block.tokens = 0;
  const last = calls[untilStep - 1];
  const carried = last ? blocks.filter((block) => block.step < untilStep) : blocks;
  const content = sumTokens(carried);
  const usualPrefix = last || blocks.length === 0 ? 0 : TYPICAL_PREFIX_TOKENS;
  const prefix = hints.prefixTokens ?? billedPrefix(conversation) ?? usualPrefix;
  const estimate = prefix + content;
  const billed = last && windowTokens(last);
  // After a proxy's cut the bill is for less than the client holds, so it says nothing of the whole.
  const overBill = hints.billedAfterCuts === true && estimate > (billed ?? Infinity);
  const totalTokens = overBill ? estimate : (billed ?? hints.totalTokens ?? estimate);
  const prefixTokens = Math.min(prefix, totalTokens);

  const spare = totalTokens - prefixTokens - content;
  if (spare < 0) shed(carried, -spare);
  return {
    totalTokens,
    basis: last && !overBill ? "billed" : "estimated",
    prefixTokens,
    prefixBasis: last && hints.prefixTokens === undefined ? "residual" : "estimated",
    unattributedTokens: Math.max(0, spare),
    untilStep: last ? untilStep : Infinity,
  };
}

/** The size of the next request: the window, and whatever has been added since. */
export function nextRequestTokens({ blocks }: Conversation, window: Window): number {
  return window.totalTokens + sumTokens(blocks.filter((block) => block.step >= window.untilStep));
}
