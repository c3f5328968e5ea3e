// Gives each block its weight in tokens. Estimates only share out what was billed: a response
// weighs its billed output, and what follows it weighs the rest of the growth to the next request.
import { apportion } from "../../base/apportion.ts";
import {
  assemble,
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

/** How far billed growth may move an estimate. Beyond this, something unrecorded happened. */
const TRUST = { low: 0.6, high: 1.6 };

export function unanchoredTokens(block: Block, model: Model): number {
  return block.image ? imageTokens(block.image, model) : Math.round(block.units * model.tokenScale);
}

/** The blocks of each step, in order; index 0 is what came before the first response. */
export function byStep({ blocks, calls }: Conversation): Block[][] {
  const steps = Array.from({ length: calls.length + 1 }, (): Block[] => []);
  for (const block of blocks) steps[block.step]?.push(block);
  return steps;
}

/** Shares `total` among blocks that are still being weighed, as `weighAhead` and `anchor` also take them. */
export function rescale(blocks: readonly Block[], total: number): void {
  if (blocks.length === 0) return;
  const weights = blocks.map((block) => block.tokens);
  apportion(Math.max(0, Math.round(total)), weights).forEach((share, i) => (blocks[i]!.tokens = share));
}

/** Older clients often record only the first few output tokens. Such a count is a lower bound. */
function isStub(call: Call, visibleTokens: number): boolean {
  return outputTokens(call) < visibleTokens * TRUST.low;
}

/** What a step weighs before the next request is billed: its response by its output count, the rest by estimate. */
export function weighAhead(step: readonly Block[], call: Call | undefined, model: Model): void {
  for (const block of step) block.tokens = unanchoredTokens(block, model);
  const thinking = step.filter((block) => block.kind === "thinking");
  const visible = step.filter((block) => block.kind !== "thinking" && isFromModel(block));
  const shown = sumTokens(visible);
  if (!call || isStub(call, shown)) return;
  const output = outputTokens(call);
  const thought = thinking.length === 0 ? 0 : (call.thinkingTokens ?? Math.max(0, output - shown));
  rescale(thinking, Math.min(output, thought));
  // Output far above the estimate with no thinking block: the thinking was not recorded.
  if (output - thought <= shown * TRUST.high + 50) rescale(visible, output - thought);
}

/** Corrects a step that `weighAhead` has weighed by the growth to the next request. */
export function anchor(step: readonly Block[], call: Call, next: Call): void {
  if (next.model !== call.model) return;
  const thinking = step.filter((block) => block.kind === "thinking");
  const visible = step.filter((block) => block.kind !== "thinking" && isFromModel(block));
  const added = step.filter((block) => !isFromModel(block));
  const stub = isStub(call, sumTokens(visible));
  const first = next.passes[0]!;
  const rest = promptTokens(first) - promptTokens(call.passes[0]!) - sumTokens(thinking) - sumTokens(visible);
  const expected = sumTokens(added);
  if (stub && thinking.length > 0 && rest > expected) {
    rescale(thinking, sumTokens(thinking) + rest - expected);
    return;
  }
  // An image's area is exact, and media of unknown size can be any size; text is near its estimate.
  const unsized = added.filter((block) => isMedia(block) && !block.image);
  const loose = unsized.length > 0 ? unsized : added.filter((block) => !block.image);
  const target = rest - (expected - sumTokens(loose));
  const ratio = target / sumTokens(loose);
  if (unsized.length > 0 ? target > 0 : ratio >= TRUST.low && ratio <= TRUST.high) rescale(loose, target);
}

/** The conversation with each block at what it weighed when it first went out. */
export function weigh(unweighed: Unweighed, modelOf: (id: string) => Model): Assembled {
  const { conversation, orphans } = assemble(unweighed);
  const { calls, model } = conversation;
  for (const [index, step] of byStep(conversation).entries()) {
    const call = calls[index - 1];
    const own = call ? modelOf(call.model) : model;
    const next = calls[index];
    weighAhead(step, call, own);
    if (call && next) anchor(step, call, next);
    // After a switch of model, the whole history is counted by the new tokenizer.
    const ratio = model.tokenScale / own.tokenScale;
    if (ratio !== 1)
      for (const block of step) if (!block.image) block.tokens = Math.round(block.tokens * ratio);
  }
  return { conversation, orphans };
}

/** The window's accounts. Its blocks' tokens, the prefix and the unattributed rest add up to the total. */
export interface Window {
  readonly totalTokens: number;
  readonly basis: "billed" | "estimated";
  /** The system prompt and tool definitions. */
  readonly prefixTokens: number;
  /** Residual when it is the first request less the estimate of its messages. */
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

/** Takes `excess` tokens off the blocks. A large excess is thinking first: it gets dropped unrecorded. */
function shed(blocks: readonly Block[], excess: number): void {
  const thinking = blocks.filter((block) => block.kind === "thinking");
  const text = blocks.filter((block) => block.kind !== "thinking" && !block.image);
  const order = excess <= sumTokens(text) * NOISE ? [text] : [thinking, text, blocks];
  for (const group of order) {
    const taken = Math.min(excess, sumTokens(group));
    if (taken > 0) rescale(group, sumTokens(group) - taken);
    excess -= taken;
  }
}

/** The first billed request less its messages, if that leaves anything. */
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

/** The conversation as it now stands: weighed, and then fitted into the last billed request. */
export function weighWindow(
  unweighed: Unweighed,
  modelOf: (id: string) => Model,
  hintsOf: (weighed: Conversation) => WindowHints,
): Weighed & Assembled {
  const weighed = weigh(unweighed, modelOf);
  return { ...weighed, window: fitWindow(weighed.conversation, hintsOf(weighed.conversation)) };
}

function fitWindow(conversation: Conversation, hints: WindowHints): Window {
  const { blocks, calls, model } = conversation;
  const untilStep = calls.findLastIndex((call) => call !== undefined) + 1;
  const lastPrompt = model.keepsThinking
    ? 0
    : blocks.findLastIndex((block) => block.kind === "prompt" && (untilStep === 0 || block.step < untilStep));
  for (const block of blocks.slice(0, Math.max(hints.thinkingFrom ?? 0, lastPrompt)))
    if (block.kind === "thinking") block.tokens = 0;
  const last = calls[untilStep - 1];
  let prefixTokens = hints.prefixTokens ?? billedPrefix(conversation);
  const carried = last ? blocks.filter((block) => block.step < untilStep) : blocks;
  const content = sumTokens(carried);
  prefixTokens ??= last || blocks.length === 0 ? 0 : TYPICAL_PREFIX_TOKENS;
  const billedTokens = last && windowTokens(last);
  const overBill = hints.billedAfterCuts === true && prefixTokens + content > (billedTokens ?? Infinity);
  const totalTokens = overBill
    ? prefixTokens + content
    : (billedTokens ?? hints.totalTokens ?? prefixTokens + content);
  prefixTokens = Math.min(prefixTokens, totalTokens);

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
