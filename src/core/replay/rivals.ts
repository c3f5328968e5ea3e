// Other tools' methods, as strategies for the simulator. Each is lagan's own planner, set to cut as that tool does.
// They pay for recalls as lagan does, which stands in for running the tool again.
import { sumBy } from "../../base/lists.ts";
import { copyBlock, type Block } from "../conversation/conversation.ts";
import { cutOptions, NOMINAL_ADVICE, planCut, type Cut, type CutOptions } from "../cut/cut.ts";
import { FILTER } from "../cut/filter.ts";
import { mayBecomePointer } from "../cut/judge.ts";
import type { Simulator, Strategy } from "./simulator.ts";
import type { Timeline } from "./timeline.ts";

const PRUNE_AFTER_REQUESTS = 6;
const PRUNE = cutOptions({
  level: "safe",
  keep: 0,
  minChars: 0,
  withRules: ["old-result", "result-image", "valued"],
});
const CMV = cutOptions({
  level: "standard",
  keep: 0,
  minChars: 500,
  fold: false,
  withRules: ["valued"],
  withoutRules: ["stale-context"],
});

/** A cut of one step's results, which drops no thinking. Undefined if all of them are too small. */
function cutResults(simulator: Simulator, step: number, options: CutOptions): Cut | undefined {
  const { blocks, model } = simulator.conversation;
  const latest = blocks.slice(blocks.findLastIndex((block) => block.step < step) + 1);
  const results = latest.filter((block) => block.step === step && block.kind === "result");
  if (!results.some((block) => mayBecomePointer(block, options))) return undefined;
  // The planner explains pointers in the first one, unless the window has such a guide. A rival writes none.
  const guide = Object.assign(copyBlock(results[0]!, step, 0), { form: "guide" as const });
  return planCut({ blocks: [guide, ...results], calls: [], model }, options, NOMINAL_ADVICE);
}

/**
 * winnow's filter: a listing, an inspection or a passing check goes out whole once, uncached, and then as a
 * pointer.
 */
export const sendOnce: Strategy = (simulator, { step }) => {
  const cut = cutResults(simulator, step - 2, FILTER);
  if (cut) simulator.apply(cut, false);
  const next = cutResults(simulator, step - 1, FILTER)?.replacements ?? [];
  simulator.uncachedTokens = sumBy(next, ({ block }) => block.tokens);
};

/**
 * Before every request, results that have grown old become pointers. The client's cache markers stay where they are,
 * so nearly every request rewrites the history. A pruner that placed its own markers would lose far less.
 */
export const pruneOld: Strategy = (simulator, { step }) => {
  const cut = cutResults(simulator, step - 1 - PRUNE_AFTER_REQUESTS, PRUNE);
  if (cut) simulator.apply(cut);
};

/** One trim by CMV. That leaves the moment to the user, so this takes the prompt nearest the session's middle. */
export function cmvTrim(timeline: Timeline): Strategy {
  const distance = (i: number): number => Math.abs(i - timeline.length / 2);
  const [middle = -1] = timeline
    .flatMap((moment, i) => (moment.atPrompt && !moment.restart ? i : []))
    .toSorted((a, b) => distance(a) - distance(b));
  return (simulator, moment) => {
    if (moment !== timeline[middle]) return;
    const { blocks } = simulator.conversation;
    // CMV also replaces long strings in calls' inputs, which lagan never does, so they pose as results here.
    const posing = blocks.map((block): Block =>
      block.kind === "input" ? { ...block, kind: "result" } : block,
    );
    const originals = new Map(posing.map((block, i) => [block, blocks[i]!]));
    const cut = planCut({ ...simulator.conversation, blocks: posing }, CMV, NOMINAL_ADVICE);
    const replacements = cut.replacements.map((each) => ({ ...each, block: originals.get(each.block)! }));
    simulator.apply({ ...cut, replacements });
  };
}
