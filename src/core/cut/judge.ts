// Decides, for each block of one conversation, whether a cut may take it and what would be left in its place.
//
// A block goes only if it passes three tests:
//
// 1. Nothing protects it. Its `hold` may be `always`, as for a prompt or a skill, or the work may still rest on it, as
//    on a running task or the plan (in-force.ts). A weaker protection makes it "valued", so that only the rules of the
//    `max` level take it: a subagent's recent report, a recent error, or a file that the model is working on.
// 2. A rule matches it (rules.ts). The first that does is recorded as the reason for the cut.
// 3. Whatever applies the cut can change it (reach.ts). A fork and the proxy can change any block, but a plugin can
//    only rebuild whole rows of the client's list of messages, and loses the client's notes on a row that it rebuilds.
//
// A block then leaves in one of two ways: with its whole round, into a log (`mayFoldAway`), or alone, behind a pointer
// (`planPointer`). Its age is the caller's to check, against `untilStep` and `foldUntilStep`. A step is one response of
// the model with all that follows it, and steps are numbered in order.
import type { Model } from "../billing/models.ts";
import {
  isFromModel,
  isMedia,
  outputChars,
  type Block,
  type Conversation,
  type Step,
} from "../conversation/conversation.ts";
import { measure, type TextSize } from "../conversation/tokens.ts";
import { isReport } from "../conversation/tools.ts";
import { scaleUnits, estimateTokens } from "../conversation/weights.ts";
import type { CutOptions, Replacement } from "./cut.ts";
import { chooseExcerpt, gistUnits, isPartial } from "./gist.ts";
import { findBlocksInForce } from "./in-force.ts";
import { ID_CHARS, formatPointer } from "./pointer.ts";
import { listPluginEditable, isStaleNote } from "./reach.ts";
import { findFirstRule, gatherHindsight, type Hindsight, type RuleName } from "./rules.ts";

/** How many of the latest requests stay whole below `max`. */
export const USUAL_KEEP = 5;
/** An error this recent may still be what the model is working on. */
const RECENT_ERROR_STEPS = 10;
/** The labels of the lists that the client sends again, in full, when they change. */
const LISTS = /^(?:skill list|agent list|deferred tool list|MCP instructions)$/;
/** Stands in for an id while planning, when the content has not been hashed. */
export const SAMPLE_ID = "9f2c41d07be3".slice(0, ID_CHARS);

const QUOTING_POINTER_LINES = 3;

/** The number of the last step if that called tools, since the model has not yet answered their results. */
export function findOpenStep(blocks: readonly Block[]): number | undefined {
  const last = blocks.findLast((block) => isFromModel(block) && block.kind !== "thinking")?.step;
  return blocks.findLast((block) => block.kind === "call")?.step === last ? last : undefined;
}

/** Whether a block may become a pointer, as far as that depends on nothing but itself. */
export function mayBecomePointer(block: Block, { minChars }: CutOptions): boolean {
  if (block.hold === "always" || isFromModel(block)) return false;
  return block.form === "text" ? outputChars(block) >= minChars : isMedia(block);
}

/** The size of a block's pointer without a guide or a quotation. */
function measurePlainPointer(block: Block): TextSize {
  // Remembered on the original, since the proxy weighs new copies of the same blocks at every prompt.
  const { origin } = block;
  const holder = origin && origin.call === block.call ? origin : block;
  return (holder.pointer ??= measure(formatPointer(block, SAMPLE_ID)));
}

/** The calls that got a result after their own step. Folding one would leave that result without its call. */
function findCallsAnsweredLater(blocks: readonly Block[]): Set<Block["call"]> {
  const later = new Set<Block["call"]>();
  // The calls of the current step.
  let open: Block[] = [];
  for (const block of blocks) {
    if (open.length > 0 && open[0]!.step !== block.step) open = [];
    if (block.kind === "call") open.push(block);
    else if (block.kind === "result" && !open.some(({ call }) => call === block.call)) later.add(block.call);
  }
  return later;
}

export class Judge {
  readonly options: CutOptions;
  readonly model: Model;
  /** The last step that is old enough for pointers. */
  readonly untilStep: number;
  /** The last step that is old enough to fold. It is -Infinity if the cut does not fold. */
  readonly foldUntilStep: number;
  readonly #lastStep: number;
  readonly #rules: ReadonlySet<RuleName>;
  readonly #hindsight: Hindsight;
  readonly #inForce: ReadonlySet<Block>;
  readonly #answeredLater: ReadonlySet<Block["call"]>;

  constructor({ blocks, model }: Conversation, options: CutOptions) {
    this.options = options;
    this.model = model;
    this.#lastStep = blocks.at(-1)?.step ?? 0;
    this.#rules = new Set(options.rules);
    this.#hindsight = gatherHindsight(blocks);
    this.#inForce = findBlocksInForce(blocks);
    this.#answeredLater = findCallsAnsweredLater(options.fold ? blocks : []);
    this.untilStep = Math.min(this.#lastStep - options.keep, (findOpenStep(blocks) ?? Infinity) - 1);
    this.foldUntilStep = Math.min(this.untilStep, this.#lastStep - (options.fold?.age ?? Infinity));
  }

  /** Whether a block is a note of the client's that mattered only when it came, or a list that it has sent again. */
  isDead(block: Block): boolean {
    const isList = block.kind === "injected" && LISTS.test(block.label) && this.options.reach === "all";
    return isStaleNote(block) || (isList && this.#hindsight.repeated.has(block));
  }

  /** The rule that lets a block go. Undefined if none does, or if the block is protected. */
  findRule(block: Block): RuleName | undefined {
    const { keep, tight } = this.options;
    let hold = block.kind === "call" ? block.call?.inputHold : block.hold;
    if (this.isDead(block)) hold = "none";
    if (hold === "always" || this.#inForce.has(block)) return undefined;
    const isRecentError = block.outcome === "error" && this.#lastStep - block.step < RECENT_ERROR_STEPS;
    // Someone who asks to keep less than the default has asked for the files in use to go too.
    const isInUse = keep >= USUAL_KEEP && this.#hindsight.inUse.has(block);
    // A report stops being valued once it is old enough to fold.
    const isHeld = hold === "valued" && !(isReport(block) && block.step <= this.foldUntilStep);
    const isValued = isHeld || (!tight && (isRecentError || isInUse));
    return findFirstRule(block, isValued, this.#rules, this.#hindsight);
  }

  /** Whether a block may leave with its round, and with no pointer. Ask only if the cut folds. */
  mayFoldAway(block: Block): boolean {
    const { kind, form, chars } = block;
    if (kind === "result" && form === "text" && chars < this.options.fold!.minChars) return false;
    if (kind === "call" && this.#answeredLater.has(block.call)) return false;
    const isRoundPart = kind === "call" || kind === "input" || kind === "result";
    return (isRoundPart || this.isDead(block)) && form !== "opaque" && this.findRule(block) !== undefined;
  }

  /**
   * Plans the pointer for a block. Undefined if the block must stay, or the pointer would be no smaller. Given
   * `howToRecall`, the pointer is the longer one that also tells the model how to recall.
   */
  planPointer(block: Block, howToRecall?: string): Replacement | undefined {
    const rule = mayBecomePointer(block, this.options) && this.findRule(block);
    if (!rule) return undefined;
    const guide = howToRecall !== undefined;
    const pointer = guide
      ? measure(formatPointer(block, SAMPLE_ID, howToRecall))
      : measurePlainPointer(block);
    const excerpt = chooseExcerpt(block);
    const isQuoted = isPartial(excerpt.part);
    const quotedChars = isQuoted ? excerpt.chars : 0;
    const units = pointer.units + (isQuoted ? gistUnits(block) : 0);
    const leftTokens = scaleUnits(units, this.model);
    // A quotation can run over its likely size, so it counts twice: a pointer must never be the longer text.
    const isShorter = isMedia(block) || pointer.chars + 2 * quotedChars < block.chars;
    if (!isShorter || leftTokens >= estimateTokens(block, this.model)) return undefined;
    const freedTokens = Math.max(0, block.tokens - leftTokens);
    const left = { units, chars: pointer.chars + quotedChars, lines: isQuoted ? QUOTING_POINTER_LINES : 1 };
    return { block, rule, guide, freedTokens, left, ...(isQuoted && { as: "quoted" }) };
  }

  /** The blocks of a step that this way of applying the cut can change or remove. */
  findEditable(step: Step): readonly Block[] {
    if (this.options.reach === "all") return step;
    // A result that a plugin rebuilds is text alone, so the step stays whole if any other part would be lost.
    const wouldBeLost = (block: Block): boolean =>
      block.kind === "result" && (block.form === "opaque" || (isMedia(block) && !this.planPointer(block)));
    return step.some(wouldBeLost) ? [] : listPluginEditable(step);
  }

  /** The editable blocks of a step that can take a pointer. `folded` are the blocks that go anyway. */
  findReplaceable(step: Step, folded: ReadonlySet<Block>): readonly Block[] {
    const editable = this.findEditable(step);
    if (this.options.reach === "all" || step.some(({ kind }) => kind === "result")) return editable;
    // Between turns a plugin can only rewrite a background task's report, and that deletes the notes after it.
    const losesNote = editable.some(
      (block) => isStaleNote(block) && block.label !== "reminder" && !folded.has(block),
    );
    return losesNote ? [] : editable.filter(isReport);
  }

  /** Whether a log can be added to `host`, which is the last result of `step`. */
  mayCarry(host: Block, step: Step): boolean {
    const takesText = isMedia(host) ? this.planPointer(host) !== undefined : host.form !== "opaque";
    // The client reads some results again when it resumes, and one that holds the user's words must end with them.
    return takesText && host.hold !== "always" && this.findEditable(step).includes(host);
  }
}
