// The two edits that `probe cut` makes on the wire, because the plugin would not risk them.
import type { Block } from "../../core/conversation/conversation.ts";
import { mayCutMidTurn } from "../../core/cut/policy.ts";
import { type Request, keyedBlocks } from "../../wire/request.ts";
import type { Edits } from "../../wire/rewrite.ts";

export interface Trial {
  readonly change: "mid-turn cut" | "stale thinking";
  readonly blocks: Edits["blocks"];
}

/** A cut as `--mid-turn` makes it, at the first step where it would drop thinking of the open turn. */
export function midTurnCut(request: Request, step: number): Trial | undefined {
  const all = keyedBlocks(request);
  const firstStep = (all.at(-1)?.block.step ?? 0) - step + 1;
  const turn = all.filter(({ block }) => block.step >= firstStep);
  const result = turn.find(({ block }) => block.kind === "result");
  const thinks = ({ block }: { block: Block }): boolean => block.kind === "thinking";
  const blocks = all.map(({ block }) => block);
  if (!result || !turn.some(thinks) || !mayCutMidTurn(blocks, Infinity)) return undefined;
  const dropped = all.filter(thinks).map(({ key }) => [key, null] as const);
  return { change: "mid-turn cut", blocks: new Map([[result.key, "[This page was left out.]"], ...dropped]) };
}

/** What lagan never does otherwise: edits a result, and keeps the thinking after it. */
export function staleThinking(request: Request, standing: Edits["blocks"]): Trial | undefined {
  const all = keyedBlocks(request).filter(({ key }) => standing.get(key) !== null);
  const thinking = all.findLast(({ block }) => block.kind === "thinking");
  const result =
    thinking && all.findLast(({ block }) => block.kind === "result" && block.step < thinking.block.step);
  return result && { change: "stale thinking", blocks: new Map([[result.key, "[This page was changed.]"]]) };
}
