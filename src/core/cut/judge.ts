// Says of each block whether a cut may take it, and what would be left in its place. It puts together the rules
// (rules.ts), what the work stands on (in-force.ts), and what the way of applying the cut can change (reach.ts).
import type { Model } from "../billing/models.ts";
import {
  isFromModel,
  isMedia,
  outputChars,
  type Block,
  type Conversation,
} from "../conversation/conversation.ts";
import { measure, type Measure } from "../conversation/tokens.ts";
import { isReport } from "../conversation/tools.ts";
import { unanchoredTokens } from "../conversation/weights.ts";
import type { CutOptions, Replacement } from "./cut.ts";
import { excerptFor, gistUnits } from "./gist.ts";
import { blocksInForce } from "./in-force.ts";
import { ID_CHARS, pointerText } from "./pointer.ts";
import { inPluginReach, isStale } from "./reach.ts";
import { firstMatch, hindsightOf, type Hindsight, type RuleName } from "./rules.ts";

/** How many of the latest requests stay whole below `max`. */
export const USUAL_KEEP = 5;
/** An error this recent may still be what the model is working on. */
const RECENT_ERROR_STEPS = 10;
const LISTS = /^(?:skill list|agent list|deferred tool list|MCP instructions)$/;
/** Stands in for an id while planning, when the content has not been hashed. */
export const SAMPLE_ID = "9f2c41d07be3".slice(0, ID_CHARS);

/** The step of a last response that called tools: the model has not seen their results yet. */
export function openStep(blocks: readonly Block[]): number | undefined {
  const last = blocks.findLast((block) => isFromModel(block) && block.kind !== "thinking")?.step;
  return blocks.findLast((block) => block.kind === "call")?.step === last ? last : undefined;
}

/** Whether a block may become a pointer, as far as that depends on nothing but itself. */
export function isCandidate(block: Block, { minChars }: CutOptions): boolean {
  if (block.hold === "always" || isFromModel(block)) return false;
  return block.form === "text" ? outputChars(block) >= minChars : isMedia(block);
}

function plainPointer(block: Block): Measure {
  // Remembered on the original, since the proxy weighs new copies of the same blocks at every prompt.
  const { origin } = block;
  const holder = origin && origin.call === block.call ? origin : block;
  return (holder.pointer ??= measure(pointerText(block, SAMPLE_ID)));
}

/** The calls that got a result after their own step. Folding one would leave that result without its call. */
function callsAnsweredLater(blocks: readonly Block[]): Set<Block["call"]> {
  const later = new Set<Block["call"]>();
  let open: Block[] = [];
  for (const block of blocks) {
    if (open.length > 0 && open[0]!.step !== block.step) open = [];
    if (block.kind === "call") open.push(block);
    else if (block.kind === "result" && !open.some(({ call }) => call === block.call)) later.add(block.call);
  }
  return later;
}

/** Applies the rules and the guards to the blocks of one conversation. */
export class Judge {
  /** The last steps that are old enough for pointers, and for a fold. */
  readonly untilStep: number;
  readonly foldUntilStep: number;
  readonly #options: CutOptions;
  readonly #model: Model;
  readonly #lastStep: number;
  readonly #rules: ReadonlySet<RuleName>;
  readonly #hindsight: Hindsight;
  readonly #inForce: ReadonlySet<Block>;
  readonly #answeredLater: ReadonlySet<Block["call"]>;

  constructor({ blocks, model }: Conversation, options: CutOptions) {
    this.#options = options;
    this.#model = model;
    this.#lastStep = blocks.at(-1)?.step ?? 0;
    this.#rules = new Set(options.rules);
    this.#hindsight = hindsightOf(blocks);
    this.#inForce = blocksInForce(blocks);
    this.#answeredLater = callsAnsweredLater(options.fold ? blocks : []);
    this.untilStep = Math.min(this.#lastStep - options.keep, (openStep(blocks) ?? Infinity) - 1);
    this.foldUntilStep = Math.min(this.untilStep, this.#lastStep - (options.fold?.age ?? Infinity));
  }

  /** Whether a note of the client's mattered only when it came, or is a list that it has sent again since. */
  isDead(block: Block): boolean {
    const isList = block.kind === "injected" && LISTS.test(block.label) && this.#options.reach === "all";
    return isStale(block) || (isList && this.#hindsight.repeated.has(block));
  }

  /** The rule that lets a block go. Undefined if none does, or a guard keeps it. */
  ruleFor(block: Block): RuleName | undefined {
    const { keep, tight } = this.#options;
    const hold = block.kind === "call" ? block.call?.inputHold : this.isDead(block) ? "none" : block.hold;
    if (hold === "always" || this.#inForce.has(block)) return undefined;
    const recentError = block.outcome === "error" && this.#lastStep - block.step < RECENT_ERROR_STEPS;
    // Someone who asks to keep less than the default has asked for the files in use to go too.
    const inUse = keep >= USUAL_KEEP && this.#hindsight.inUse.has(block);
    const oldReport = isReport(block) && block.step <= this.foldUntilStep;
    const valued = (hold === "valued" && !oldReport) || (!tight && (recentError || inUse));
    return firstMatch(block, valued, this.#rules, this.#hindsight);
  }

  /** Whether a block may leave with its round, and with no pointer. */
  mayFoldAway(block: Block): boolean {
    const { kind, form, chars } = block;
    if (kind === "result" && form === "text" && chars < this.#options.fold!.minChars) return false;
    if (kind === "call" && this.#answeredLater.has(block.call)) return false;
    const isRoundPart = kind === "call" || kind === "input" || kind === "result";
    return (isRoundPart || this.isDead(block)) && form !== "opaque" && this.ruleFor(block) !== undefined;
  }

  /** Undefined if a block gets no pointer. With `howToRecall` it is a guide. */
  pointerFor(block: Block, howToRecall?: string): (Replacement & { leftTokens: number }) | undefined {
    const rule = isCandidate(block, this.#options) && this.ruleFor(block);
    if (!rule) return undefined;
    const guide = howToRecall !== undefined;
    const pointer = guide ? measure(pointerText(block, SAMPLE_ID, howToRecall)) : plainPointer(block);
    const excerpt = excerptFor(block);
    const quoted = excerpt.part === "ending" || excerpt.part === "beginning";
    const units = pointer.units + (quoted ? gistUnits(block) : 0);
    const leftTokens = Math.round(units * this.#model.tokenScale);
    // A quotation can run over its likely size, and a pointer must never be the longer of the two.
    const leftChars = pointer.chars + (quoted ? 2 * excerpt.chars : 0);
    if ((leftChars >= block.chars && !isMedia(block)) || leftTokens >= unanchoredTokens(block, this.#model))
      return undefined;
    const freedTokens = Math.max(0, block.tokens - leftTokens);
    const left = { units, chars: pointer.chars + (quoted ? excerpt.chars : 0), lines: quoted ? 3 : 1 };
    return { block, rule, guide, freedTokens, left, leftTokens, ...(quoted && { as: "quoted" }) };
  }

  /** The blocks of a step that this way of applying the cut can edit. */
  editableIn(step: readonly Block[]): readonly Block[] {
    if (this.#options.reach === "all") return step;
    // A rebuilt result is text alone, so a step must stay whole if some other part of it would be left.
    const isLeft = (block: Block): boolean =>
      block.kind === "result" && (block.form === "opaque" || (isMedia(block) && !this.pointerFor(block)));
    return step.some(isLeft) ? [] : inPluginReach(step);
  }

  /** Between turns a plugin can only rewrite a notification, and loses any note after it that is not `folded`. */
  replaceableIn(step: readonly Block[], folded: ReadonlySet<Block>): readonly Block[] {
    const editable = this.editableIn(step);
    if (this.#options.reach === "all" || step.some(({ kind }) => kind === "result")) return editable;
    const losesNote = editable.some(
      (block) => isStale(block) && block.label !== "reminder" && !folded.has(block),
    );
    return losesNote ? [] : editable.filter(isReport);
  }

  mayCarry(host: Block, step: readonly Block[]): boolean {
    const takesText = isMedia(host) ? this.pointerFor(host) !== undefined : host.form !== "opaque";
    // The client reads some results again when it resumes, and one that holds the user's words must end with them.
    return takesText && host.hold !== "always" && this.editableIn(step).includes(host);
  }
}
