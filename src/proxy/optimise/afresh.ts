// Replaces the edits of lagan 0.1, which left words without their calls and pointers in inputs. The client still
// sends the whole history, so nothing has to be put back: the next cut is planned on that, as if it were the first.
import { weighRequest } from "../../recordings/conversation.ts";
import { sumTokens } from "../../core/conversation/conversation.ts";
import { estimateTokens } from "../../core/conversation/weights.ts";
import { planCut, findThinkingAfter, type Cut } from "../../core/cut/cut.ts";
import { cutBeforeSummary } from "../../core/cut/last-resort.ts";
import { isInputPointer } from "../../core/cut/old-cuts.ts";
import type { Situation } from "../../core/cut/policy.ts";
import { keyedBlocks } from "../../wire/request.ts";
import type { RequestJob } from "./job.ts";
import { findBlockKey } from "./locating.ts";

/** The request as the client sent it, at its estimated size. */
export type Uncut = Pick<Situation, "conversation" | "tokens">;

/** Undefined if the request has no edits of lagan 0.1, or if a new plan would leave a window that the client summarises. */
export function planAfresh(
  { request, editing, optimiser }: RequestJob,
  situation: Situation,
): (Uncut & { cut: Cut }) | undefined {
  const { edits } = editing;
  const { conversation: sent, advice, thresholdTokens = Infinity } = situation;
  const hasOldFold = [...edits.folded.values()].some(Boolean);
  const hasInputPointer =
    sent.blocks.some(isInputPointer) &&
    keyedBlocks(request).some(({ block, key }) => block.kind === "input" && edits.blocks.has(key));
  if (!hasOldFold && !hasInputPointer) return undefined;

  const { model } = sent;
  const { conversation } = weighRequest(request, [], model, optimiser.models);
  // The bills are for the edited request, so they say nothing of these blocks.
  const { blocks } = conversation;
  for (const block of blocks) block.tokens = block.kind === "thinking" ? 0 : estimateTokens(block, model);
  const uncut = { conversation, tokens: situation.tokens - sumTokens(sent.blocks) + sumTokens(blocks) };
  const options = optimiser.policy.cut;
  const cut =
    situation.tokens > thresholdTokens
      ? cutBeforeSummary(options, situation, uncut)
      : planCut(conversation, options, advice);
  if (!cut) return undefined;
  if (model.reasoning === "paired") return { ...uncut, cut };
  // Thinking that was made after an old edit is bound to it, so it goes from the first edit on, old or new.
  const first = blocks.find((block) => {
    const key = findBlockKey(request.messages, block);
    return block === cut.firstEdit || edits.blocks.has(key) || edits.folded.has(key);
  });
  return { ...uncut, cut: { ...cut, droppedThinking: findThinkingAfter(blocks, first) } };
}
