// Plans a cut: which blocks become pointers, and which thinking goes with them.
import {
  isFromModel,
  isMedia,
  sumTokens,
  type Block,
  type Conversation,
} from "../conversation/conversation.ts";
import type { Model } from "../billing/models.ts";
import { ID_CHARS, pointerText } from "./pointer.ts";
import { outOfReach, type Reach } from "./reach.ts";
import { firstMatch, hindsightOf, rulesOf, type Level, type RuleName } from "./rules.ts";
import { measure, type Measure } from "../conversation/tokens.ts";
import { unanchoredTokens } from "../conversation/weights.ts";

export interface CutOptions {
  readonly level: Level;
  /** How many of the latest requests stay whole. */
  readonly keep: number;
  /** Shorter texts stay. */
  readonly minChars: number;
  readonly rules: readonly RuleName[];
  readonly reach: Reach;
}

export interface CutChoices {
  readonly reach?: Reach | undefined;
  readonly level?: Level | undefined;
  readonly keep?: number | undefined;
  readonly minChars?: number | undefined;
  readonly withRules?: readonly RuleName[] | undefined;
  readonly withoutRules?: readonly RuleName[] | undefined;
}

/** Finishes the sentence "To get this one back, ..." for a pointer's id. */
export type RecallAdvice = (id: string) => string;

/** For a cut that is only priced. It is as long as the plugin's, which is all that matters there. */
export const NOMINAL_ADVICE: RecallAdvice = (id) => `call the mcp__lagan__recall tool with id "${id}"`;

export interface Replacement {
  readonly block: Block;
  readonly rule: RuleName;
  /** Whether this pointer explains pointers to the model. */
  readonly guide: boolean;
  /** Net of the pointer. */
  readonly freedTokens: number;
}

export interface Cut {
  readonly replacements: readonly Replacement[];
  /** Thinking is signed together with all that precedes it, so it is invalid after the first edit. */
  readonly droppedThinking: readonly Block[];
  readonly freedTokens: number;
}

const DEFAULTS: Readonly<Record<Level, Pick<CutOptions, "keep" | "minChars">>> = {
  safe: { keep: 5, minChars: 120 },
  standard: { keep: 5, minChars: 120 },
  max: { keep: 0, minChars: 0 },
};

/** An error this recent may still be what the model is working on. */
const RECENT_ERROR_STEPS = 20;
/** Stands in for an id while planning, when the content has not been hashed. */
const SAMPLE_ID = "9f2c41d07be3".slice(0, ID_CHARS);

export function cutOptions(choices: CutChoices = {}): CutOptions {
  const level = choices.level ?? "standard";
  const rules = new Set([...rulesOf(level), ...(choices.withRules ?? [])]);
  for (const rule of choices.withoutRules ?? []) rules.delete(rule);
  return {
    level,
    keep: choices.keep ?? DEFAULTS[level].keep,
    minChars: choices.minChars ?? DEFAULTS[level].minChars,
    rules: [...rules].toSorted(),
    reach: choices.reach ?? "all",
  };
}

export function pointerFor(
  { block, guide }: Pick<Replacement, "block" | "guide">,
  id: string,
  advice: RecallAdvice,
): string {
  return pointerText(block, id, guide ? advice(id) : undefined);
}

/** The step of a last response that called tools: the model has not seen their results yet. */
function openStep(blocks: readonly Block[]): number | undefined {
  const last = blocks.findLast((block) => isFromModel(block) && block.kind !== "thinking")?.step;
  return blocks.findLast((block) => block.kind === "call")?.step === last ? last : undefined;
}

/** What the replacements free by estimate alone. It is all that a cut saves if the next request goes to another model. */
export function contentFreed({ replacements }: Cut, model: Model): number {
  return replacements.reduce(
    (sum, { block }) =>
      sum + unanchoredTokens(block, model) - Math.round(plainPointer(block).units * model.tokenScale),
    0,
  );
}

export function thinkingAfter(blocks: readonly Block[], firstEdit: Block | undefined): Block[] {
  return firstEdit
    ? blocks.slice(blocks.indexOf(firstEdit)).filter((block) => block.kind === "thinking")
    : [];
}

/** Whether a block passes the guards that depend on nothing but itself. */
export function isCandidate(block: Block, { minChars }: CutOptions): boolean {
  return block.hold !== "always" && (block.form === "text" ? block.chars >= minChars : isMedia(block));
}

function plainPointer(block: Block): Measure {
  // Remembered on the original, since the proxy weighs new copies of the same blocks at every prompt.
  const { origin } = block;
  const holder = origin && origin.call === block.call ? origin : block;
  return (holder.pointer ??= measure(pointerText(block, SAMPLE_ID)));
}

export function planCut({ blocks, model }: Conversation, options: CutOptions, advice: RecallAdvice): Cut {
  const enabled = new Set(options.rules);
  const hindsight = hindsightOf(blocks);
  const lastStep = blocks.at(-1)?.step ?? 0;
  const open = openStep(blocks) ?? Infinity;
  const replacements: Replacement[] = [];
  const unreachable = outOfReach(blocks, options.reach);
  let guided = false;

  for (const block of blocks) {
    guided ||= block.form === "guide";
    const age = lastStep - block.step;
    if (age < options.keep || block.step >= open) break;
    if (!isCandidate(block, options) || unreachable.has(block)) continue;
    // Someone who asks to keep less than the default has asked for the files in use to go too.
    const valued =
      block.hold === "valued" ||
      (block.outcome === "error" && age < RECENT_ERROR_STEPS) ||
      (options.keep >= DEFAULTS.standard.keep && hindsight.inUse.has(block));
    const rule = firstMatch(block, valued, enabled, hindsight);
    if (!rule) continue;
    const pointer = guided
      ? plainPointer(block)
      : measure(pointerFor({ block, guide: true }, SAMPLE_ID, advice));
    // Judged on the estimate and not on the billed weight, which a fork forgets: a second cut must agree.
    const pointerTokens = Math.round(pointer.units * model.tokenScale);
    if ((pointer.chars >= block.chars && !isMedia(block)) || pointerTokens >= unanchoredTokens(block, model))
      continue;
    replacements.push({
      block,
      rule,
      guide: !guided,
      freedTokens: Math.max(0, block.tokens - pointerTokens),
    });
    guided = true;
  }

  const droppedThinking = thinkingAfter(blocks, replacements[0]?.block);
  const freedTokens = replacements.reduce(
    (sum, { freedTokens: freed }) => sum + freed,
    sumTokens(droppedThinking),
  );
  return { replacements, droppedThinking, freedTokens };
}
