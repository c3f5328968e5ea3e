// Chooses the old rounds that leave the window altogether. A step folds whole or not at all, so that no
// call is parted from its result or from its parallel siblings.
import { eachStep, isFromModel, type Block } from "../conversation/conversation.ts";
import { setsTaskList } from "../conversation/tools.ts";
import { addToTurn, type Index, type IndexTurn } from "./index-text.ts";
import { INDEX } from "./pointer.ts";
import { isStale, type Reach } from "./reach.ts";
import type { RuleName } from "./rules.ts";

export interface Fold {
  /** Each block that goes, with the rule that lets it. */
  readonly blocks: ReadonlyMap<Block, RuleName>;
  readonly index: Index;
}

export interface FoldLimits {
  /** The last step that is old enough. */
  readonly untilStep: number;
  readonly reach: Reach;
  readonly minChars: number;
  /** Whether earlier indexes go too. */
  readonly indexes: boolean;
  /** Undefined for a block that the options protect. */
  readonly ruleOf: (block: Block) => RuleName | undefined;
}

const isRoundPart = ({ kind }: Block): boolean => kind === "call" || kind === "input" || kind === "result";

/** Undefined if anything in the step's rounds must stay. */
function roundsOf(
  step: readonly Block[],
  taskList: Block | undefined,
  { ruleOf, minChars }: FoldLimits,
): Map<Block, RuleName> | undefined {
  const found = new Map<Block, RuleName>();
  for (const block of step) {
    // A note inside a result's own text cannot stay without it, and a server tool's blocks are not understood.
    if (block.form === "opaque" || (block.kind === "injected" && block.toolUseId !== undefined))
      return undefined;
    if (!isRoundPart(block)) continue;
    const { call, kind } = block;
    if (!call) continue;
    const outdated = setsTaskList(call) && call !== taskList?.call;
    const hold = kind === "result" ? block.hold : outdated ? "none" : call.inputHold;
    const answered = kind !== "call" || step.some(({ toolUseId }) => toolUseId === call.id);
    // The rules see a call as the input that it holds.
    const rule = ruleOf(
      kind === "result" ? block : kind === "input" && !outdated ? block : { ...block, kind: "input", hold },
    );
    const isShort = kind === "result" && block.form === "text" && block.chars < minChars;
    if (hold === "always" || isShort || !answered || !rule) return undefined;
    found.set(block, rule);
  }
  return found;
}

/** What stays of a step that is neither the model's words nor its rounds. */
export function lastingIn(step: readonly Block[], folded: { has(block: Block): boolean }): Block[] {
  return step.filter((block) => !isFromModel(block) && !folded.has(block) && block.label !== INDEX);
}

/**
 * A plugin drops attachments only all at once, with the row that they follow. That is a folded result, or a
 * prompt of plain text, which it builds anew when an index after it is to go.
 */
function dropsAttachments(
  step: readonly Block[],
  going: Map<Block, RuleName>,
  hasRounds: boolean,
  hasIndex: boolean,
): boolean {
  const [first, ...others] = lastingIn(step, going);
  return hasRounds
    ? !first
    : hasIndex && others.length === 0 && first?.kind === "prompt" && first.form === "text";
}

export function planFold(blocks: readonly Block[], limits: FoldLimits): Fold | undefined {
  const { untilStep, reach, indexes, ruleOf } = limits;
  const taskList = blocks.findLast(({ kind, call }) => kind === "call" && call && setsTaskList(call));
  const folded = new Map<Block, RuleName>();
  const [turns, earlier]: [IndexTurn[], Block[]] = [[], []];
  let calls = 0;
  let [prompt, searched]: [Block | undefined, number] = [undefined, 0];
  const mayGo = (block: Block): boolean =>
    block.step <= untilStep && (isRoundPart(block) || isStale(block) || (indexes && block.label === INDEX));
  eachStep(blocks, mayGo, (step, start) => {
    // What comes before the first response is the opening, which other sessions keep in the cache too.
    const rounds = start > 0 || step.some(isFromModel) ? roundsOf(step, taskList, limits) : undefined;
    if (!rounds) return;
    for (; searched < start; searched++) {
      const block = blocks[searched]!;
      if (block.kind === "prompt" && block.form === "text") prompt = block;
    }
    const going = new Map(rounds);
    for (const block of step) if (isStale(block) && ruleOf(block)) going.set(block, "stale-context");
    const indexed = indexes ? step.filter(({ label }) => label === INDEX) : [];
    const reachable = reach === "all" || dropsAttachments(step, going, rounds.size > 0, indexed.length > 0);
    for (const [block, rule] of reachable ? going : rounds) folded.set(block, rule);
    if (reachable) earlier.push(...indexed);
    for (const { kind, call } of rounds.keys()) {
      if (kind !== "call" || !call) continue;
      if (turns.length === 0 || turns.at(-1)!.prompt !== prompt) turns.push({ prompt, lines: new Map() });
      addToTurn(
        turns.at(-1)!,
        call,
        step.filter((block) => block.call === call && block.kind !== "call"),
      );
      calls++;
    }
  });
  for (const block of earlier) folded.set(block, "stale-context");
  return calls > 0 ? { blocks: folded, index: { turns, calls, earlier } } : undefined;
}
