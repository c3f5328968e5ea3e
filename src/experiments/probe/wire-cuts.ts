// The two edits that `probe cut` makes on the wire, because the plugin would not risk them.
import type { Block } from "../../core/conversation/conversation.ts";
import { mayCutMidTurn } from "../../core/cut/policy.ts";
import type { Request } from "../../wire/request.ts";
import type { Edits } from "../../wire/rewrite.ts";

export interface Trial {
  readonly change: "mid-turn cut" | "stale thinking";
  readonly blocks: Edits["blocks"];
}

interface Keyed {
  readonly block: Block;
  readonly key: string;
}

/** Less the thinking that earlier edits leave out. */
function keyed({ messages }: Request, standing: Edits["blocks"]): Keyed[] {
  return messages
    .flatMap(({ blocks, keys }) => blocks.map((block, i) => ({ block, key: keys[i]! })))
    .filter(({ key }) => standing.get(key) !== null);
}

/** A cut as `--mid-turn` makes it, at the first step where it would drop thinking of the open turn. */
export function midTurnCut(request: Request, step: number): Trial | undefined {
  const all = keyed(request, new Map());
  const firstStep = (all.at(-1)?.block.step ?? 0) - step + 1;
  const turn = all.filter(({ block }) => block.step >= firstStep);
  const result = turn.find(({ block }) => block.kind === "result");
  const thinks = ({ block }: Keyed): boolean => block.kind === "thinking";
  const blocks = all.map(({ block }) => block);
  if (!result || !turn.some(thinks) || !mayCutMidTurn(blocks, Infinity)) return undefined;
  const dropped = all.filter(thinks).map(({ key }) => [key, null] as const);
  return { change: "mid-turn cut", blocks: new Map([[result.key, "[This page was left out.]"], ...dropped]) };
}

/** What lagan never does otherwise: edits a result, and keeps the thinking after it. */
export function staleThinking(request: Request, standing: Edits["blocks"]): Trial | undefined {
  const all = keyed(request, standing);
  const thinking = all.findLast(({ block }) => block.kind === "thinking");
  const result =
    thinking && all.findLast(({ block }) => block.kind === "result" && block.step < thinking.block.step);
  return result && { change: "stale thinking", blocks: new Map([[result.key, "[This page was changed.]"]]) };
}
