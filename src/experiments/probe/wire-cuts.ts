// The two edits that `probe cut` makes on the wire, because the plugin would not risk them.
import { toUnweighed } from "../../recordings/conversation.ts";
import type { Model } from "../../core/billing/models.ts";
import { assembleConversation, type Block } from "../../core/conversation/conversation.ts";
import { estimateTokens } from "../../core/conversation/weights.ts";
import { cutOptions, NOMINAL_ADVICE, planCut } from "../../core/cut/cut.ts";
import { locateEdits } from "../../proxy/optimise/locating.ts";
import { combineEdits } from "../../proxy/optimise/stored-edits.ts";
import { keepCut } from "../../store/content/keeping.ts";
import { sha256Hex } from "../../system/content.ts";
import { readBlockContent, type WireEdits } from "../../wire/message-edits.ts";
import { type WireRequest, keyedBlocks, countResponses } from "../../wire/request.ts";

export interface Trial {
  readonly change: "mid-turn cut" | "stale thinking";
  readonly openRound?: boolean;
  /** With those that stood before it. */
  readonly edits: WireEdits;
}

/** The last step of the script's turn at which the model is still to call for a page. */
const LAST_CHANCE = 4;

/**
 * The core's own cut inside a turn, once there is a round to fold: at the first step whose open round has
 * thinking, or else at the last one that a call should follow. Nothing needs the pages again, so none is stored.
 */
export function midTurnCut(request: WireRequest, step: number, model: Model): Trial | undefined {
  const { conversation } = assembleConversation(toUnweighed(request, [], model));
  const { blocks } = conversation;
  for (const block of blocks) block.tokens = estimateTokens(block, model);
  const cut = planCut(conversation, cutOptions({ level: "max" }), NOMINAL_ADVICE);
  const openRound = cut.droppedThinking.some((block) => block.step === countResponses(request));
  const foldsThisTurn = cut.logs.some(({ host }) => host.step > countResponses(request) - step);
  if (!foldsThisTurn || !(openRound || step >= LAST_CHANCE)) return undefined;
  const { messages } = request;
  const source = {
    blocks,
    advice: NOMINAL_ADVICE,
    blockContent: (block: Block) => readBlockContent(messages[block.source]!, block),
  };
  const { edits } = keepCut(cut, source, ({ bytes }) => sha256Hex(bytes));
  return {
    change: "mid-turn cut",
    openRound,
    edits: combineEdits([{ ...locateEdits(edits, messages), tools: [] }]),
  };
}

/**
 * What lagan never does otherwise: edits a result, and keeps the thinking after it. `edited` has the standing
 * edits.
 */
export function staleThinking(edited: WireRequest, standing: WireEdits): Trial | undefined {
  const all = keyedBlocks(edited);
  const thinking = all.findLast(({ block }) => block.kind === "thinking");
  const result =
    thinking && all.findLast(({ block }) => block.kind === "result" && block.step < thinking.block.step);
  return (
    result && {
      change: "stale thinking",
      edits: combineEdits([{ edits: [[result.key, "[This page was changed.]"]], tools: [] }], standing),
    }
  );
}
