// What each way of applying a cut is able to change.
import { eachStep, isFromModel, type Block } from "../conversation/conversation.ts";
import { isReport } from "../conversation/tools.ts";
import { INDEX } from "./pointer.ts";

/** A fork and a proxy can change any block. A plugin can only rebuild whole rows of the client's list. */
export type Reach = "all" | "plugin";

/**
 * The client deletes whatever it attached after a result row that a plugin rebuilds. The plugin
 * puts these kinds back, as text or as pointers; any other attachment puts its whole step out of reach.
 */
const STALE = new Set(["reminder", "hook output", "file-change notice", "diagnostics"]);

export const isStale = ({ kind, label, hold, chars }: Block): boolean =>
  kind === "injected" && STALE.has(label) && (hold === "none" || chars === 0);

const NONE: ReadonlySet<Block> = new Set();

/** The label of what a hook said before a tool ran. It hangs on the row before the result. */
export const BEFORE_TOOL = "hook output before a tool";

function limitStep(step: readonly Block[], unreachable: Set<Block>, folds: boolean): void {
  const calls = step.filter(({ kind }) => kind === "call").length;
  const firstCall = step.findIndex(({ kind }) => kind === "call");
  const answered = step.some(({ kind }) => kind === "result");
  const attachments =
    firstCall < 0
      ? []
      : step
          .slice(firstCall)
          .filter((block) => !isFromModel(block) && block.kind !== "result" && block.label !== INDEX);
  const hooked = attachments.some(({ label }) => label === BEFORE_TOOL);
  const wouldLoseAttachment = attachments.some((block) =>
    block.label === BEFORE_TOOL ? calls > 1 : !isStale(block),
  );
  for (const block of step) {
    // Rebuilding one call of a parallel batch splits its response, and its siblings lose their results.
    const reachable =
      block.kind === "input"
        ? calls === 1 && !hooked
        : (answered && !wouldLoseAttachment && block.label !== BEFORE_TOOL) ||
          (folds && calls === 0 && isReport(block));
    if (!reachable && block.hold !== "always") unreachable.add(block);
  }
}

export function outOfReach(blocks: readonly Block[], reach: Reach, folds = false): ReadonlySet<Block> {
  if (reach === "all") return NONE;
  const unreachable = new Set<Block>();
  eachStep(
    blocks,
    ({ hold }) => hold !== "always",
    (step) => limitStep(step, unreachable, folds),
  );
  return unreachable;
}
