// How far below its threshold a client must be kept, if it decides on a summary before lagan is shown the request.
// opencode does: 1.x judges by the last bill with its reply, and 2.x adds that reply's results, the whole round. A
// round that outgrows this margin gets the client's summary after all. A replay does not model the margin.
import { maxBy } from "../../base/lists.ts";
import { isFromModel, splitSteps, sumTokens, type Block } from "../../core/conversation/conversation.ts";
import type { Operations } from "../contract.ts";

/** What may be added to a request before the client next looks: at least this much, or this share of the threshold. */
const LEAST = {
  reply: { tokens: 4000, share: 0.05 },
  // opencode shortens a result at 50 KB, so this is two of the longest.
  round: { tokens: 26_000, share: 0.1 },
};
/** The next one may be this much larger than any so far. */
const GROWTH = 1.5;
/** How far an estimate of new results can fall short of their bill. */
const ESTIMATE_ERROR = 0.25;
/** A small window must still have room for work. */
const MOST_SHARE = 1 / 3;

export function headroomTokens(
  blocks: readonly Block[],
  thresholdTokens: number,
  judgesAfter: Operations["step"][0]["judgesAfter"],
): number {
  if (!judgesAfter || !Number.isFinite(thresholdTokens)) return 0;
  const steps = [...splitSteps(blocks)].filter((step) => step.some(isFromModel));
  const largest = maxBy(steps, (step) =>
    sumTokens(judgesAfter === "reply" ? step.filter(isFromModel) : step),
  );
  const unbilled = sumTokens(steps.at(-1)?.filter((block) => !isFromModel(block)) ?? []);
  const { tokens, share } = LEAST[judgesAfter];
  const next = Math.max(tokens, thresholdTokens * share, largest * GROWTH);
  return Math.min(next + unbilled * ESTIMATE_ERROR, thresholdTokens * MOST_SHARE);
}
