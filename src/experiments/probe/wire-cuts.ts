// The two edits that `probe cut` makes on the wire, because the plugin would not risk them.
import { unweighed } from "../../recordings/conversation.ts";
import type { Model } from "../../core/billing/models.ts";
import { assemble, type Block } from "../../core/conversation/conversation.ts";
import { unanchoredTokens } from "../../core/conversation/weights.ts";
import { cutOptions, NOMINAL_ADVICE, planCut } from "../../core/cut/cut.ts";
import { locateEdits } from "../../proxy/optimise/locating.ts";
import { editsIn } from "../../proxy/optimise/stored-edits.ts";
import { keepCut } from "../../store/content/keeping.ts";
import { digestOf } from "../../system/content.ts";
import { contentOf, type Edits } from "../../wire/message-edits.ts";
import { type Request, keyedBlocks, stepOf } from "../../wire/request.ts";

export interface Trial {
  readonly change: "mid-turn cut" | "stale thinking";
  readonly openRound?: boolean;
  /** With those that stood before it. */
  readonly edits: Edits;
}

/** The last step of the script's turn at which the model is still to call for a page. */
const LAST_CHANCE = 4;

/**
 * The core's own cut inside a turn, once there is a round to fold: at the first step whose open round has
 * thinking, or else at the last one that a call should follow. Nothing needs the pages again, so none is stored.
 */
export function midTurnCut(request: Request, step: number, model: Model): Trial | undefined {
  const { conversation } = assemble(unweighed(request, [], model));
  const { blocks } = conversation;
  for (const block of blocks) block.tokens = unanchoredTokens(block, model);
  const cut = planCut(conversation, cutOptions({ level: "max" }), NOMINAL_ADVICE);
  const openRound = cut.droppedThinking.some((block) => block.step === stepOf(request));
  const foldsThisTurn = cut.logs.some(({ host }) => host.step > stepOf(request) - step);
  if (!foldsThisTurn || !(openRound || step >= LAST_CHANCE)) return undefined;
  const { messages } = request;
  const source = {
    blocks,
    advice: NOMINAL_ADVICE,
    contentOf: (block: Block) => contentOf(messages[block.source]!, block),
  };
  const { edits } = keepCut(cut, source, ({ bytes }) => digestOf(bytes));
  return {
    change: "mid-turn cut",
    openRound,
    edits: editsIn([{ ...locateEdits(edits, messages), tools: [] }]),
  };
}

/**
 * What lagan never does otherwise: edits a result, and keeps the thinking after it. `edited` has the standing
 * edits.
 */
export function staleThinking(edited: Request, standing: Edits): Trial | undefined {
  const all = keyedBlocks(edited);
  const thinking = all.findLast(({ block }) => block.kind === "thinking");
  const result =
    thinking && all.findLast(({ block }) => block.kind === "result" && block.step < thinking.block.step);
  return (
    result && {
      change: "stale thinking",
      edits: editsIn([{ edits: [[result.key, "[This page was changed.]"]], tools: [] }], standing),
    }
  );
}
