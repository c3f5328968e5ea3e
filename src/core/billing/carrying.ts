// Charges each block for every request that carried it. A request reads the start of its prompt from the cache and
// writes the rest, so a block's price each time depends on where it lies.
//
// A prompt is laid out as the prefix, then whatever was billed beyond the known blocks (`unattributed`), then the
// blocks. If the blocks weigh more than was billed, all are scaled down alike.
import { firstAtLeast } from "../../base/lists.ts";
import type { Block, Conversation } from "../conversation/conversation.ts";

/** One request's prompt as it was billed. */
export interface PromptBill {
  /** It carried the blocks before this step. */
  readonly step: number;
  readonly readTokens: number;
  readonly readUsd: number;
  /** Written to the cache, or plain input. */
  readonly freshTokens: number;
  readonly freshUsd: number;
}

export interface Carried {
  tokens: number;
  usd: number;
}

interface CarryingCosts {
  readonly prefix: Carried;
  readonly unattributed: Carried;
  /** For each of the conversation's blocks. */
  readonly blocks: readonly Carried[];
}

/** The order and sizes of a conversation's blocks. */
export interface WindowLayout {
  readonly prefixTokens: number;
  /** For each block. */
  readonly steps: Float64Array;
  readonly tokens: Float64Array;
}

/** All that `carryingCosts` needs of a conversation, in a form that is cheap to store. */
export function layOutWindow({ blocks, model }: Conversation, prefixTokens: number): WindowLayout {
  // Thinking that the model drops at each prompt is in the window too briefly to place.
  const weight = (block: Block): number =>
    block.kind === "thinking" && !model.keepsThinking ? 0 : block.tokens;
  return {
    prefixTokens,
    steps: new Float64Array(blocks.map(({ step }) => step)),
    tokens: new Float64Array(blocks.map(weight)),
  };
}

/** Shares out the bills of one window's requests among its parts. The shares add up to the bills exactly. */
export function carryingCosts(layout: WindowLayout, bills: readonly PromptBill[]): CarryingCosts {
  const { prefixTokens, steps, tokens: sizes } = layout;
  const starts = new Float64Array(sizes.length + 1);
  const blocks: Carried[] = [];
  for (let i = 0; i < sizes.length; i++) {
    starts[i + 1] = starts[i]! + sizes[i]!;
    blocks.push({ tokens: 0, usd: 0 });
  }
  const costs = { prefix: { tokens: 0, usd: 0 }, unattributed: { tokens: 0, usd: 0 }, blocks };
  // A rate at index i applies to all the blocks before i. So a request only notes where its rates change, and one pass
  // at the end adds them up.
  const usdRates = new Float64Array(blocks.length + 1);
  const tokenRates = new Float64Array(blocks.length + 1);

  for (const { step, readTokens, readUsd, freshTokens, freshUsd } of bills) {
    const total = readTokens + freshTokens;
    const readRate = readUsd / readTokens || 0;
    const freshRate = freshUsd / freshTokens || 0;
    const charge = (to: Carried, from: number, tokens: number): void => {
      const read = Math.max(0, Math.min(tokens, readTokens - from));
      to.tokens += tokens;
      to.usd += read * readRate + (tokens - read) * freshRate;
    };
    const count = firstAtLeast(steps, step);
    const prefix = Math.min(prefixTokens, total);
    const scale = Math.min(1, (total - prefix) / starts[count]! || 0);
    const spare = Math.max(0, total - prefix - starts[count]! * scale);
    charge(costs.prefix, 0, prefix);
    charge(costs.unattributed, prefix, spare);
    if (scale === 0 || count === 0) continue;

    // The block in which the read ends is charged by itself. Those before it were read, and those after it were not.
    const boundary = Math.max(0, firstAtLeast(starts, (readTokens - prefix - spare) / scale, count) - 1);
    charge(costs.blocks[boundary]!, prefix + spare + starts[boundary]! * scale, sizes[boundary]! * scale);
    const addRates = (rates: Float64Array, before: number, after: number): void => {
      rates[boundary]! += before * scale;
      rates[count]! += after * scale;
      rates[boundary + 1]! -= after * scale;
    };
    addRates(usdRates, readRate, freshRate);
    addRates(tokenRates, 1, 1);
  }
  let usdRate = 0;
  let tokenRate = 0;
  for (let i = blocks.length - 1; i >= 0; i--) {
    usdRate += usdRates[i + 1]!;
    tokenRate += tokenRates[i + 1]!;
    costs.blocks[i]!.usd += usdRate * sizes[i]!;
    costs.blocks[i]!.tokens += tokenRate * sizes[i]!;
  }
  return costs;
}
