// The cut that takes the place of the client's summary. It must last as a summary would, and cost no more.
//
// Ever deeper cuts are planned, until one leaves a window that is as cheap to go on with as the summary's. If even the
// deepest frees too little, the client is left to summarise.
import { isMedia, sumTokens, type Block } from "../conversation/conversation.ts";
import { findRates, summaryUsd } from "./cost.ts";
import { planCut, type Cut, type CutOptions } from "./cut.ts";
import type { Situation } from "./policy.ts";
import { tokensAfterSummary } from "./summary.ts";

/**
 * If the deepest cut frees less than these shares of the window and of what a summary would free, words alone fill the
 * window. It would then be full again soon, and the cuts would cost far more than one summary.
 */
const MIN_SHARE = 0.2;
const MIN_SHARE_OF_SUMMARY = 0.5;
/** The two are compared over about as many requests as pass between two summaries. */
const CARRIED_REQUESTS = 50;

/** From the usual cut to the deepest. */
function depths(options: CutOptions): CutOptions[] {
  const { keep, leastKeep = keep, fold } = options;
  const tight = { ...options, tight: true, fold: fold && { ...fold, age: 0 } };
  return [
    options,
    tight,
    { ...tight, keep: Math.ceil((keep + leastKeep) / 2) },
    { ...tight, keep: leastKeep },
    { ...tight, keep: leastKeep, fold: tight.fold && { ...tight.fold, briefLogs: true } },
  ];
}

/** The size of the window that the client's summary would leave. */
function tokensLeftBySummary({ conversation: { blocks, model }, tokens, summaryStyle }: Situation): number {
  const lastStep = blocks.at(-1)?.step ?? 0;
  const replaced = blocks.filter(({ kind, step }) => step > blocks[0]!.step || kind !== "injected");
  const kept = blocks.filter(({ kind, step }) => step === lastStep && kind !== "thinking");
  // A short summary that reads the cache is so cheap that only a deep cut matches it. The other kinds are dearer.
  const style = summaryStyle?.request === "cached" ? summaryStyle : undefined;
  return tokensAfterSummary(model, tokens - sumTokens(replaced), sumTokens(kept), style);
}

/** The largest window that is no dearer to write and carry than a summary is to make, write and carry. */
function affordableTokens({ conversation, tokens, cache, cachedTokens }: Situation, left: number): number {
  const rates = findRates(conversation.model, left, cache.ttl);
  const usd = summaryUsd(conversation.model, tokens, cachedTokens);
  return left + (rates && usd ? usd / (rates.write + CARRIED_REQUESTS * rates.read) : 0);
}

/**
 * Returns the cut to make in place of a summary, or undefined to let the client summarise. `whole` is what to plan on,
 * if that is not the window as it is being sent but the window with an earlier cut put back.
 */
export function cutBeforeSummary(
  options: CutOptions,
  situation: Situation,
  whole: Pick<Situation, "conversation" | "tokens"> = situation,
): Cut | undefined {
  const { conversation, tokens } = whole;
  const left = tokensLeftBySummary(situation);
  const affordable = affordableTokens(situation, left);
  let best: Cut | undefined;
  for (const depth of depths(options)) {
    const cut = planCut(conversation, depth, situation.advice);
    if (cut.freedTokens > (best?.freedTokens ?? 0)) best = cut;
    if (tokens - cut.freedTokens <= affordable) break;
  }
  const sentTokens = situation.tokens;
  const freedTokens = (best?.freedTokens ?? 0) - (tokens - sentTokens);
  const isEnough =
    freedTokens >= Math.max(sentTokens * MIN_SHARE, (sentTokens - left) * MIN_SHARE_OF_SUMMARY);
  return isEnough ? best : undefined;
}

/** The blocks to store before a summary replaces them. A call is stored with its whole input. */
export const storedBeforeSummary = (blocks: readonly Block[]): Block[] =>
  blocks.filter((block) => {
    if (block.kind === "input" || block.kind === "thinking") return false;
    return block.kind === "call" || ((block.form === "text" || isMedia(block)) && block.chars > 0);
  });
