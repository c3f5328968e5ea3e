// The most that a cut could take. The policy is asked before every request, and nearly always says no. It can tell
// that from this bound, which looks at each step by itself and so costs far less than a plan.
//
// It must never leave out a block that `planCut` takes. It may count one that a rule or a guard would keep.
import { isFromModel, splitSteps, type Block, type Conversation } from "../conversation/conversation.ts";
import { isPairedThinking, type CutOptions } from "./cut.ts";
import { mayBecomePointer } from "./judge.ts";
import { listPluginEditable, isStaleNote } from "./reach.ts";

/** The most that any cut takes if it edits nothing before `firstStep`. */
interface BestCase {
  readonly firstStep: number;
  readonly freedTokens: number;
  /** Each freed token, times the requests that have carried it since it could have gone. */
  readonly carriedTokens: number;
}

/** Only a note that the client injected can be dropped outright, and a plugin can drop only the stale ones. */
const mayBeDead = (block: Block, { reach }: CutOptions): boolean =>
  reach === "all" ? block.kind === "injected" : isStaleNote(block);

/** A round is folded only if all its blocks can go. */
function mayLeaveWithRound(block: Block, options: CutOptions): boolean {
  if (block.kind === "call") return block.call?.inputHold !== "always";
  if (block.kind === "result") return block.hold !== "always";
  if (block.kind === "log") return options.fold?.briefLogs === true;
  return isFromModel(block) || mayBeDead(block, options);
}

/** A folded round's log is added to the result of the step before it, or to the log into which that step went. */
function mayBeFolded(step: readonly Block[], before: readonly Block[], options: CutOptions): boolean {
  return (
    before.some(({ kind, hold }) => kind === "result" && hold !== "always") &&
    before.every((block) => block.kind !== "log" || mayLeaveWithRound(block, options)) &&
    step.some(({ kind }) => kind === "call") &&
    step.every((block) => mayLeaveWithRound(block, options))
  );
}

/** One bound for each step that has something to give, from the latest step back. So the last one frees the most. */
export function bestCases({ blocks, model }: Conversation, options: CutOptions): BestCase[] {
  const { keep, fold, reach } = options;
  const lastStep = blocks.at(-1)?.step ?? 0;
  const steps = [...splitSteps(blocks)];
  const cases: BestCase[] = [];
  let freedTokens = 0;
  let carriedTokens = 0;
  for (let i = steps.length - 1; i >= 0; i--) {
    const step = steps[i]!;
    const firstStep = step[0]!.step;
    const age = lastStep - firstStep;
    const isOld = fold !== undefined && age >= Math.max(keep, fold.age);
    const isFolded = isOld && mayBeFolded(step, steps[i - 1] ?? [], options);
    let tokens = 0;
    for (const block of step) {
      // The model's words stay in a log, where they weigh what the estimate says.
      if (isFolded && block.kind === "reply")
        tokens += Math.max(0, block.tokens - block.units * model.tokenScale);
      else if (isFolded || (block.kind === "thinking" && !isPairedThinking(block, model)))
        tokens += block.tokens;
      else if ((age >= keep && mayBecomePointer(block, options)) || (isOld && mayBeDead(block, options)))
        tokens += reach === "all" || listPluginEditable(step).includes(block) ? block.tokens : 0;
    }
    if (tokens === 0) continue;
    freedTokens += tokens;
    carriedTokens += tokens * Math.max(0, age - keep);
    cases.push({ firstStep, freedTokens, carriedTokens });
  }
  return cases;
}
