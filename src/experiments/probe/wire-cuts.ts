// The two edits that `probe cut` makes on the wire, because the plugin would not risk them.
import type { Block } from "../../core/conversation/conversation.ts";
import { type Request, keyedBlocks } from "../../wire/request.ts";
import type { Edits } from "../../wire/message-edits.ts";

export interface Trial {
  readonly change: "mid-turn cut" | "stale thinking";
  readonly openRound?: boolean;
  readonly blocks: Edits["blocks"];
}

/** The script's turn has this many rounds. */
const ROUNDS = 3;

/** A cut inside a turn: at the first step whose open round has thinking, or else at the last one that can show anything. */
export function midTurnCut(request: Request, step: number): Trial | undefined {
  const all = keyedBlocks(request);
  const lastStep = all.at(-1)?.block.step ?? 0;
  const turn = all.filter(({ block }) => block.step > lastStep - step);
  const result = turn.find(({ block }) => block.kind === "result" && block.step < lastStep);
  const thinks = ({ block }: { block: Block }): boolean => block.kind === "thinking";
  const openRound = turn.some((each) => thinks(each) && each.block.step === lastStep);
  if (!result || !turn.some(thinks) || !(openRound || step >= ROUNDS)) return undefined;
  const dropped = all.filter(thinks).map(({ key }) => [key, null] as const);
  return {
    change: "mid-turn cut",
    openRound,
    blocks: new Map([[result.key, "[This page was left out.]"], ...dropped]),
  };
}

/** What lagan never does otherwise: edits a result, and keeps the thinking after it. */
export function staleThinking(request: Request, standing: Edits["blocks"]): Trial | undefined {
  const all = keyedBlocks(request).filter(({ key }) => standing.get(key) !== null);
  const thinking = all.findLast(({ block }) => block.kind === "thinking");
  const result =
    thinking && all.findLast(({ block }) => block.kind === "result" && block.step < thinking.block.step);
  return result && { change: "stale thinking", blocks: new Map([[result.key, "[This page was changed.]"]]) };
}
