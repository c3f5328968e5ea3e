// Replaces the edits of lagan 0.1, which left words without their calls and pointers in inputs. The client still
// sends the whole history, so nothing has to be put back: the next cut is planned on that, as if it were the first.
import { weighed } from "../../recordings/conversation.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { originOf, sumTokens } from "../../core/conversation/conversation.ts";
import { unanchoredTokens } from "../../core/conversation/weights.ts";
import { planCut, thinkingAfter, type Cut, type CutOptions } from "../../core/cut/cut.ts";
import { cutBeforeSummary } from "../../core/cut/last-resort.ts";
import { isInputPointer } from "../../core/cut/old-cuts.ts";
import type { Situation } from "../../core/cut/policy.ts";
import type { Edits } from "../../wire/message-edits.ts";
import type { Request } from "../../wire/request.ts";

/** The request as the client sent it, at its estimated size. */
export type Uncut = Pick<Situation, "conversation" | "tokens">;

/** Undefined if `edits` has none of lagan 0.1's, or if a new plan would leave a window that the client summarises. */
export function planAfresh(
  request: Request,
  edits: Edits,
  situation: Situation,
  options: CutOptions,
  models: ModelTable,
): (Uncut & { readonly cut: Cut }) | undefined {
  const { conversation: sent, advice, thresholdTokens = Infinity } = situation;
  const editsInput = (): boolean =>
    request.messages.some(({ blocks, keys }) =>
      blocks.some(({ kind }, i) => kind === "input" && edits.blocks.has(keys[i]!)),
    );
  if (![...edits.folded.values()].some(Boolean) && !(sent.blocks.some(isInputPointer) && editsInput()))
    return undefined;

  const { model } = sent;
  const all = weighed(request, [], model, models).conversation;
  // The bills are for the edited request, so they say nothing of these blocks.
  const { blocks } = all;
  for (const block of blocks) block.tokens = block.kind === "thinking" ? 0 : unanchoredTokens(block, model);
  const tokens = situation.tokens - sumTokens(sent.blocks) + sumTokens(blocks);
  const uncut = { conversation: all, tokens };
  const cut =
    situation.tokens > thresholdTokens
      ? cutBeforeSummary(options, situation, uncut)
      : planCut(uncut.conversation, options, advice);
  if (!cut) return undefined;
  if (model.reasoning === "paired") return { ...uncut, cut };
  // Thinking that was made after an old edit is bound to it.
  const first = blocks.find((block) => {
    const { keys, blocks: own } = request.messages[block.source]!;
    const key = keys[own.indexOf(originOf(block))]!;
    return block === cut.firstEdit || edits.blocks.has(key) || edits.folded.has(key);
  });
  return { ...uncut, cut: { ...cut, droppedThinking: thinkingAfter(blocks, first) } };
}
