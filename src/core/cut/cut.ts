// Plans a cut: which rounds are folded, which blocks become pointers, and which thinking goes with them.
import {
  isFromModel,
  isMedia,
  sumTokens,
  type Block,
  type Conversation,
} from "../conversation/conversation.ts";
import type { Model } from "../billing/models.ts";
import { isReport } from "../conversation/tools.ts";
import { planFold } from "./fold.ts";
import { describeCut, indexText, indexUnits, type Index } from "./index-text.ts";
import { HEAD_CHARS, ID_CHARS, INDEX, pointerText } from "./pointer.ts";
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
  /** Absent for a cut that makes only pointers. */
  readonly fold?: FoldOptions | undefined;
}

export interface FoldOptions {
  /** Rounds older than this many requests are folded. */
  readonly age: number;
  /** How far `keep` may be lowered when the only other choice is a summary. */
  readonly leastKeep: number;
  /** A round stays if its result is shorter. Only a size that the user chose counts. */
  readonly minChars: number;
  /** Files in use and recent errors go too. */
  readonly tight?: boolean;
  /** Earlier indexes become pointers. */
  readonly indexes?: boolean;
}

export interface CutChoices {
  readonly reach?: Reach | undefined;
  readonly level?: Level | undefined;
  readonly keep?: number | undefined;
  readonly minChars?: number | undefined;
  /** Off unless asked for, since a caller that applies `replacements` itself must know of folds. `safe` never folds. */
  readonly fold?: boolean | undefined;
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
  /** Only in a cut that folds: the block goes and leaves no pointer, or its pointer keeps its opening lines. */
  readonly as?: "folded" | "head";
}

export interface Cut {
  readonly replacements: readonly Replacement[];
  /** Thinking is signed together with all that precedes it, so it is invalid after the first edit. */
  readonly droppedThinking: readonly Block[];
  /** Set if any round is folded. It belongs where the last folded block was. */
  readonly index?: (Index & { readonly after: Block; readonly tokens: number }) | undefined;
  readonly freedTokens: number;
}

const DEFAULTS: Readonly<Record<Level, Pick<CutOptions, "keep" | "minChars">>> = {
  safe: { keep: 5, minChars: 120 },
  standard: { keep: 5, minChars: 120 },
  max: { keep: 0, minChars: 0 },
};

const FOLD_AGE = 20;
const LEAST_KEEP = 1;
/** An error this recent may still be what the model is working on. */
const RECENT_ERROR_STEPS = 20;
const HEAD_UNITS = 150;
/** Stands in for an id while planning, when the content has not been hashed. */
const SAMPLE_ID = "9f2c41d07be3".slice(0, ID_CHARS);

export function cutOptions(choices: CutChoices = {}): CutOptions {
  const level = choices.level ?? "standard";
  const rules = new Set([...rulesOf(level), ...(choices.withRules ?? [])]);
  for (const rule of choices.withoutRules ?? []) rules.delete(rule);
  const keep = choices.keep ?? DEFAULTS[level].keep;
  const fold = {
    age: level === "max" ? 0 : FOLD_AGE,
    leastKeep: choices.keep ?? Math.min(keep, LEAST_KEEP),
    minChars: choices.minChars ?? 0,
  };
  return {
    level,
    keep,
    minChars: choices.minChars ?? DEFAULTS[level].minChars,
    rules: [...rules].toSorted(),
    reach: choices.reach ?? "all",
    ...(choices.fold && level !== "safe" && { fold }),
  };
}

/** `text` is the block's own, which only a pointer that keeps its opening lines asks for. */
export function pointerFor(
  { block, guide, as }: Pick<Replacement, "block" | "guide" | "as">,
  id: string,
  advice: RecallAdvice,
  text?: () => string,
): string {
  return pointerText(block, id, guide ? advice(id) : undefined, as === "head" ? text?.() : undefined);
}

/** What has been stored of a cut: an id for each replacement, and one for the listing of what it folded. */
export interface StoredCut {
  readonly ids: readonly string[];
  readonly listingId?: string | undefined;
}

/** What the listing says of each replacement. */
export function listed({ replacements }: Cut): (string | undefined)[] {
  return replacements.map(({ block, as }) => (as === "folded" ? describeCut(block) : undefined));
}

/** The cut's index, as the model is to read it. Undefined if it folds nothing. */
export function indexFor(
  { index, replacements }: Cut,
  { ids, listingId }: StoredCut,
  advice: RecallAdvice,
  textOf: (prompt: Block) => string,
): string | undefined {
  if (!index || listingId === undefined) return undefined;
  const byBlock = new Map(replacements.map(({ block }, i) => [block, ids[i]!]));
  return indexText(index, {
    listingId,
    idOf: (block) => byBlock.get(block)!,
    textOf,
    howToRecall: advice(listingId),
  });
}

/** The step of a last response that called tools: the model has not seen their results yet. */
function openStep(blocks: readonly Block[]): number | undefined {
  const last = blocks.findLast((block) => isFromModel(block) && block.kind !== "thinking")?.step;
  return blocks.findLast((block) => block.kind === "call")?.step === last ? last : undefined;
}

/** What the replacements free by estimate alone. It is all that a cut saves if the next request goes to another model. */
export function contentFreed({ replacements, index }: Cut, model: Model): number {
  return replacements.reduce(
    (sum, { block, as }) =>
      sum + unanchoredTokens(block, model) - (as === "folded" ? 0 : leftOf(block, as, model)),
    0 - (index?.tokens ?? 0),
  );
}

/** What stays of a block that becomes a pointer. */
function leftOf(block: Block, as: Replacement["as"], model: Model, pointer = plainPointer(block)): number {
  return Math.round((pointer.units + (as === "head" ? HEAD_UNITS : 0)) * model.tokenScale);
}

/** With `wholeStep`, also the thinking that led to the first edit, which would be left with no call. */
export function thinkingAfter(
  blocks: readonly Block[],
  firstEdit: Block | undefined,
  wholeStep = false,
): Block[] {
  if (!firstEdit) return [];
  const from = wholeStep
    ? blocks.findIndex(({ step }) => step === firstEdit.step)
    : blocks.indexOf(firstEdit);
  return blocks.slice(from).filter((block) => block.kind === "thinking");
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

/** Other providers' rules tie a tool call to its reasoning, which a fold would break. */
export const mayFold = ({ fold }: CutOptions, model: Model): boolean =>
  fold !== undefined && model.automaticCacheMs === undefined;

export function planCut({ blocks, model }: Conversation, options: CutOptions, advice: RecallAdvice): Cut {
  const { keep, reach } = options;
  const folding = mayFold(options, model) ? options.fold : undefined;
  const enabled = new Set(options.rules);
  const hindsight = hindsightOf(blocks, folding !== undefined);
  const lastStep = blocks.at(-1)?.step ?? 0;
  const untilStep = Math.min(lastStep - keep, (openStep(blocks) ?? Infinity) - 1);
  const foldUntil = folding ? Math.min(untilStep, lastStep - folding.age) : -Infinity;
  // Someone who asks to keep less than the default has asked for the files in use to go too.
  const keepsWork = (block: Block): boolean =>
    (block.outcome === "error" && lastStep - block.step < RECENT_ERROR_STEPS) ||
    (keep >= DEFAULTS.standard.keep && hindsight.inUse.has(block));
  const ruleOf = (block: Block): RuleName | undefined =>
    firstMatch(block, block.hold === "valued" || (!folding?.tight && keepsWork(block)), enabled, hindsight);

  let fold =
    folding &&
    planFold(blocks, {
      untilStep: foldUntil,
      reach,
      minChars: folding.minChars,
      indexes: folding.indexes === true,
      ruleOf,
    });
  const indexTokens = fold ? Math.round(indexUnits(fold.index, advice(SAMPLE_ID)) * model.tokenScale) : 0;
  // Judged on the estimate and not on the billed weight, which a fork forgets: a second cut must agree.
  const foldedTokens = [...(fold?.blocks.keys() ?? [])].reduce(
    (sum, block) => sum + unanchoredTokens(block, model),
    0,
  );
  if (foldedTokens <= indexTokens) fold = undefined;

  const replacements: Replacement[] = [];
  const unreachable = outOfReach(blocks, reach, folding !== undefined);
  // An index explains pointers too.
  let guided = fold !== undefined || blocks.some(({ label }) => label === INDEX);
  for (const block of blocks) {
    guided ||= block.form === "guide";
    if (block.step > untilStep) break;
    const foldedBy = fold?.blocks.get(block);
    if (foldedBy)
      replacements.push({ block, rule: foldedBy, guide: false, freedTokens: block.tokens, as: "folded" });
    if (foldedBy || !isCandidate(block, options) || unreachable.has(block)) continue;
    const as =
      !ruleOf(block) && block.step <= foldUntil && isReport(block) && !isMedia(block) ? "head" : undefined;
    const rule = as ? firstMatch(block, false, enabled, hindsight) : ruleOf(block);
    if (!rule) continue;
    const pointer = guided
      ? plainPointer(block)
      : measure(pointerFor({ block, guide: true }, SAMPLE_ID, advice));
    const left = leftOf(block, as, model, pointer);
    const chars = pointer.chars + (as ? 2 * HEAD_CHARS : 0);
    if ((chars >= block.chars && !isMedia(block)) || left >= unanchoredTokens(block, model)) continue;
    replacements.push({
      block,
      rule,
      guide: !guided,
      freedTokens: Math.max(0, block.tokens - left),
      ...(as && { as }),
    });
    guided = true;
  }

  const droppedThinking = thinkingAfter(blocks, replacements[0]?.block, fold !== undefined);
  const after = replacements.findLast(({ as, block }) => as === "folded" && block.kind === "result")?.block;
  const index = fold && { ...fold.index, after: after!, tokens: indexTokens };
  const freedTokens = replacements.reduce(
    (sum, { freedTokens: freed }) => sum + freed,
    sumTokens(droppedThinking) - (index?.tokens ?? 0),
  );
  return { replacements, droppedThinking, freedTokens, ...(index && { index }) };
}
