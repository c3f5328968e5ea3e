// What each way of applying a cut is able to change.
import { isFromModel, type Block } from "./conversation.ts";

/** A fork and a proxy can change any block. A plugin can only rebuild whole rows of the client's list. */
export type Reach = "all" | "plugin";

/**
 * The client deletes whatever it attached after a result row that a plugin rebuilds. The plugin
 * puts these kinds back, as text or as pointers; any other rider puts its whole step out of reach.
 */
const STALE = new Set(["reminder", "hook output", "file-change notice", "diagnostics"]);

const isStale = ({ kind, label, hold, chars }: Block): boolean =>
  kind === "injected" && STALE.has(label) && (hold === "none" || chars === 0);

const NONE: ReadonlySet<Block> = new Set();

function limitStep(step: readonly Block[], unreachable: Set<Block>): void {
  let calls = 0;
  let ridden = false;
  let answered = false;
  for (const block of step) {
    if (block.kind === "call") calls++;
    else if (block.kind === "result") answered = true;
    else if (!isFromModel(block) && answered) ridden ||= !isStale(block);
  }
  for (const block of step) {
    // Rebuilding one call of a parallel batch splits its response, and its siblings lose their results.
    const reachable = block.kind === "input" ? calls === 1 : answered && !ridden;
    if (!reachable && block.hold !== "always") unreachable.add(block);
  }
}

export function outOfReach(blocks: readonly Block[], reach: Reach): ReadonlySet<Block> {
  if (reach === "all") return NONE;
  const unreachable = new Set<Block>();
  for (let start = 0, end = 0; start < blocks.length; start = end) {
    while (blocks[end]?.step === blocks[start]!.step) end++;
    limitStep(blocks.slice(start, end), unreachable);
  }
  return unreachable;
}
