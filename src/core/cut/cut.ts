// Plans a cut: which rounds are folded, which blocks become pointers, and which thinking goes with them.
//
// A round is treated by its age in requests. The last `keep` stay whole. In older ones, each large result that a rule
// matches becomes a pointer. From `fold.age` on, whole rounds go into logs (fold.ts). A call's input is never edited.
// A plan is made from sizes alone, with no text, so the policy and the replay can afford one at every request.
// edits.ts turns a plan into the edits that apply it.
import type { Model } from "../billing/models.ts";
import {
  isFromModel,
  isMedia,
  stepsOf,
  sumTokens,
  type Block,
  type Conversation,
} from "../conversation/conversation.ts";
import { measure, type Measure } from "../conversation/tokens.ts";
import { isReport } from "../conversation/tools.ts";
import { unanchoredTokens } from "../conversation/weights.ts";
import { partsOfCall, planLogs, type Log } from "./fold.ts";
import { excerptFor, gistUnits, SHORT_CHARS } from "./gist.ts";
import { blocksInForce } from "./in-force.ts";
import { logText } from "./log-text.ts";
import { ID_CHARS, pointerText } from "./pointer.ts";
import { inPluginReach, isStale, type Reach } from "./reach.ts";
import { firstMatch, hindsightOf, rulesOf, type Level, type RuleName } from "./rules.ts";
import { stateUnits } from "./work-state.ts";

export interface CutOptions {
  readonly level: Level;
  /** How many of the latest requests stay whole. */
  readonly keep: number;
  /** How far `keep` may be lowered when the only other choice is a summary. */
  readonly leastKeep: number;
  /** Shorter texts get no pointer. */
  readonly minChars: number;
  readonly rules: readonly RuleName[];
  readonly reach: Reach;
  /** Files in use and recent errors go too. */
  readonly tight?: boolean;
  /** Absent for a cut that makes only pointers. */
  readonly fold?: FoldOptions | undefined;
}

export interface FoldOptions {
  /** Rounds older than this many requests are folded. */
  readonly age: number;
  /** A round stays if its result is shorter. Only a size that the user chose counts. */
  readonly minChars: number;
  /** A result with its log stays under this size, beyond which the client may shorten it. */
  readonly maxLogChars: number;
  /** Earlier logs keep their words, lose their lines for calls, and are merged. */
  readonly briefLogs?: boolean;
}

export interface CutChoices {
  readonly reach?: Reach | undefined;
  readonly level?: Level | undefined;
  readonly keep?: number | undefined;
  readonly minChars?: number | undefined;
  /** On unless it is false. `safe` never folds. */
  readonly fold?: boolean | undefined;
  readonly withRules?: readonly RuleName[] | undefined;
  readonly withoutRules?: readonly RuleName[] | undefined;
}

/** Finishes the sentence "To get this one back, ..." for a pointer's id. */
export type RecallAdvice = (id: string) => string;

/** For a cut that is only priced. It is as long as the plugin's, which is all that matters there. */
export const NOMINAL_ADVICE: RecallAdvice = (id) => `call the mcp__lagan__recall tool with id "${id}"`;

/** A block whose content is stored, and leaves the window. */
export interface Replacement {
  readonly block: Block;
  readonly rule: RuleName;
  /** Whether this pointer explains pointers to the model. */
  readonly guide: boolean;
  /** Net of the pointer. For a call, with the long strings of its input. */
  readonly freedTokens: number;
  /** The block goes and leaves no pointer, or its pointer quotes the lines that say how the call came out. */
  readonly as?: "folded" | "quoted";
}

export interface Cut {
  /** In the order of the conversation. */
  readonly replacements: readonly Replacement[];
  readonly logs: readonly Log[];
  /** Thinking is signed together with all that precedes it, so it is invalid after the first edit. */
  readonly droppedThinking: readonly Block[];
  /** The block at which the window starts to differ. Undefined if nothing is cut. */
  readonly firstEdit: Block | undefined;
  /** What the logs weigh beyond the words that they take over. */
  readonly logTokens: number;
  readonly freedTokens: number;
  /** Freed by estimate alone and without the thinking: all that it saves if the next request goes to another model. */
  readonly contentTokens: number;
}

const DEFAULTS: Readonly<Record<Level, Pick<CutOptions, "keep" | "minChars">>> = {
  safe: { keep: 5, minChars: SHORT_CHARS },
  standard: { keep: 5, minChars: SHORT_CHARS },
  max: { keep: 0, minChars: SHORT_CHARS },
};

const FOLD_AGE = 7;
const LEAST_KEEP = 1;
/** Claude Code can move a result of over 50,000 characters to a file. */
const MAX_LOG_CHARS = 48_000;
/** An error this recent may still be what the model is working on. */
const RECENT_ERROR_STEPS = 10;
const LISTS = /^(?:skill list|agent list|deferred tool list|MCP instructions)$/;
/** Stands in for an id while planning, when the content has not been hashed. */
const SAMPLE_ID = "9f2c41d07be3".slice(0, ID_CHARS);

export function cutOptions(choices: CutChoices = {}): CutOptions {
  const level = choices.level ?? "standard";
  const rules = new Set([...rulesOf(level), ...(choices.withRules ?? [])]);
  for (const rule of choices.withoutRules ?? []) rules.delete(rule);
  const keep = choices.keep ?? DEFAULTS[level].keep;
  const fold = {
    age: level === "max" ? 0 : FOLD_AGE,
    minChars: choices.minChars ?? 0,
    maxLogChars: MAX_LOG_CHARS,
  };
  return {
    level,
    keep,
    leastKeep: choices.keep ?? Math.min(keep, LEAST_KEEP),
    minChars: choices.minChars ?? DEFAULTS[level].minChars,
    rules: [...rules].toSorted(),
    reach: choices.reach ?? "all",
    ...(choices.fold !== false && level !== "safe" && { fold }),
  };
}

/** The step of a last response that called tools: the model has not seen their results yet. */
function openStep(blocks: readonly Block[]): number | undefined {
  const last = blocks.findLast((block) => isFromModel(block) && block.kind !== "thinking")?.step;
  return blocks.findLast((block) => block.kind === "call")?.step === last ? last : undefined;
}

export function thinkingAfter(blocks: readonly Block[], firstEdit: Block | undefined): Block[] {
  return firstEdit ? blocks.slice(blocks.indexOf(firstEdit)).filter(({ kind }) => kind === "thinking") : [];
}

/** Whether a block may become a pointer, as far as that depends on nothing but itself. */
export function isCandidate(block: Block, { minChars }: CutOptions): boolean {
  if (block.hold === "always" || isFromModel(block)) return false;
  return block.form === "text" ? block.chars >= minChars : isMedia(block);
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

/** Applies the rules and the guards to the blocks of one conversation. */
class Judge {
  /** The last steps that are old enough for pointers, and for a fold. */
  readonly untilStep: number;
  readonly foldUntilStep: number;
  readonly #options: CutOptions;
  readonly #model: Model;
  readonly #lastStep: number;
  readonly #rules: ReadonlySet<RuleName>;
  readonly #hindsight: ReturnType<typeof hindsightOf>;
  readonly #inForce: ReadonlySet<Block>;

  constructor({ blocks, model }: Conversation, options: CutOptions) {
    this.#options = options;
    this.#model = model;
    this.#lastStep = blocks.at(-1)?.step ?? 0;
    this.#rules = new Set(options.rules);
    this.#hindsight = hindsightOf(blocks);
    this.#inForce = blocksInForce(blocks);
    this.untilStep = Math.min(this.#lastStep - options.keep, (openStep(blocks) ?? Infinity) - 1);
    this.foldUntilStep = mayFold(options, model)
      ? Math.min(this.untilStep, this.#lastStep - options.fold!.age)
      : -Infinity;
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
    const inUse = keep >= DEFAULTS.standard.keep && this.#hindsight.inUse.has(block);
    const oldReport = isReport(block) && block.step <= this.foldUntilStep;
    const valued = (hold === "valued" && !oldReport) || (!tight && (recentError || inUse));
    return firstMatch(block, valued, this.#rules, this.#hindsight);
  }

  /** Whether a block may leave with its round, and with no pointer. */
  mayFoldAway(block: Block): boolean {
    const { kind, form, chars } = block;
    if (kind === "result" && form === "text" && chars < this.#options.fold!.minChars) return false;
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
    const leftTokens = Math.round((pointer.units + (quoted ? gistUnits(block) : 0)) * this.#model.tokenScale);
    // A quotation can run over its likely size, and a pointer must never be the longer of the two.
    const leftChars = pointer.chars + (quoted ? 2 * excerpt.chars : 0);
    if ((leftChars >= block.chars && !isMedia(block)) || leftTokens >= unanchoredTokens(block, this.#model))
      return undefined;
    const freedTokens = Math.max(0, block.tokens - leftTokens);
    return { block, rule, guide, freedTokens, leftTokens, ...(quoted && { as: "quoted" }) };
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

/** Has the window's first log say how to recall, and its last log say where the work stood. */
function withGuideAndState(planned: readonly Log[], blocks: readonly Block[], advice: RecallAdvice): Log[] {
  const logs = [...planned];
  const [first] = logs;
  if (!first) return logs;
  const replaced = new Set(logs.flatMap(({ earlier, rounds }) => [earlier, ...rounds.flat()]));
  const staying = blocks.filter((block) => block.kind === "log" && !replaced.has(block));
  if (!staying.some(({ facts }) => facts?.log?.guided)) {
    const frame = { id: SAMPLE_ID, toolUseId: "", after: "output" } as const;
    const unitsWith = (howToRecall: string | undefined): number =>
      measure(logText({ ...frame, howToRecall }, "")).units;
    logs[0] = {
      ...first,
      guided: true,
      units: first.units + unitsWith(advice(SAMPLE_ID)) - unitsWith(undefined),
    };
  }
  const last = logs.at(-1)!;
  if (!staying.some(({ step }) => step > last.host.step)) {
    const units = stateUnits(blocks, (last.rounds.at(-1)?.[0] ?? last.host).step);
    logs[logs.length - 1] = { ...last, stateUnits: units, units: last.units + units };
  }
  return logs;
}

/** Building a prompt's row anew is not worth it for less than this, in the estimator's units. */
const MIN_SHED_UNITS = 200;

/** The dead notes of an old step that can go although the step stays. */
function deadNotesIn(step: readonly Block[], isCarrier: boolean, judge: Judge, reach: Reach): Block[] {
  // The opening is in the cache for other sessions too.
  if (!step.some(isFromModel)) return [];
  // A note inside a result's own text goes only with that result.
  const dead = judge.editableIn(step).filter((block) => judge.isDead(block) && block.toolUseId === undefined);
  const going = dead.filter((block) => judge.mayFoldAway(block));
  if (reach === "all") return going;
  // A plugin drops a row's notes all at once, by building that row anew.
  if (going.length < dead.length) return [];
  if (step.some(({ kind }) => kind === "result")) return isCarrier ? going : [];
  // A notification is rebuilt only as a pointer, since it would lose the client's warning that it is not the user's.
  const report = step.find(isReport);
  if (report) return judge.pointerFor(report) ? going : [];
  return going.reduce((sum, { units }) => sum + units, 0) >= MIN_SHED_UNITS ? going : [];
}

/** The blocks that go without a pointer: the logs' rounds and earlier logs, and the dead notes of old steps. */
function foldedBlocks(
  logs: readonly Log[],
  old: readonly (readonly Block[])[],
  judge: Judge,
  reach: Reach,
): Set<Block> {
  const folded = new Set(
    logs.flatMap(({ earlier, rounds }) => [...(earlier ? [earlier] : []), ...rounds.flat()]),
  );
  const carriers = new Set(logs.map(({ host }) => host.step));
  for (const step of logs.length > 0 ? old : [])
    if (!folded.has(step[0]!))
      for (const note of deadNotesIn(step, carriers.has(step[0]!.step), judge, reach)) folded.add(note);
  return folded;
}

/**
 * Plans a cut of `conversation`, and changes nothing. The plan takes nothing that anyone said out of the window,
 * edits no response, and leaves nothing for a second cut with the same options.
 */
export function planCut(conversation: Conversation, options: CutOptions, advice: RecallAdvice): Cut {
  const { blocks, model } = conversation;
  const judge = new Judge(conversation, options);
  const steps = [...stepsOf(blocks)].filter(([first]) => first!.step <= judge.untilStep);
  const old = steps.filter(([first]) => first!.step <= judge.foldUntilStep);
  const planned = planLogs(old, {
    model,
    maxLogChars: options.fold?.maxLogChars ?? 0,
    briefLogs: options.fold?.briefLogs === true,
    mayGo: (block) => judge.mayFoldAway(block),
    mayCarry: (host, step) => judge.mayCarry(host, step),
  });
  const logs = withGuideAndState(planned, blocks, advice);
  const folded = foldedBlocks(logs, old, judge, options.reach);

  const replacements: Replacement[] = [];
  let contentTokens = 0;
  let saidTokens = 0;
  // A log's guide explains pointers too.
  let guided = logs.length > 0 || blocks.some(({ form, facts }) => form === "guide" || facts?.log?.guided);
  for (const step of steps) {
    const editable = step.some((block) => isCandidate(block, options))
      ? judge.replaceableIn(step, folded)
      : [];
    for (const block of step) {
      if (folded.has(block)) {
        if (block.kind === "reply") saidTokens += block.tokens;
        if (block.kind !== "thinking") contentTokens += unanchoredTokens(block, model);
        if (isFromModel(block) && block.kind !== "call") continue;
        const freedTokens = block.kind === "call" ? sumTokens(partsOfCall(block, step)) : block.tokens;
        const rule = judge.ruleFor(block) ?? "stale-context";
        replacements.push({ block, rule, guide: false, freedTokens, as: "folded" });
      } else if (editable.includes(block)) {
        const pointer = judge.pointerFor(block, guided ? undefined : advice(SAMPLE_ID));
        if (!pointer) continue;
        const { leftTokens, ...replacement } = pointer;
        replacements.push(replacement);
        contentTokens += unanchoredTokens(block, model) - leftTokens;
        guided = true;
      }
    }
  }

  const firsts = new Set([replacements[0]?.block, logs[0]?.host]);
  const firstEdit = replacements.length > 0 ? blocks.find((block) => firsts.has(block)) : undefined;
  const droppedThinking = thinkingAfter(blocks, firstEdit);
  const allLogTokens = logs.reduce((sum, { units }) => sum + Math.round(units * model.tokenScale), 0);
  const logTokens = allLogTokens - saidTokens;
  return {
    replacements,
    logs,
    droppedThinking,
    firstEdit,
    logTokens,
    freedTokens: replacements.reduce(
      (sum, each) => sum + each.freedTokens,
      sumTokens(droppedThinking) - logTokens,
    ),
    contentTokens: contentTokens - allLogTokens,
  };
}
