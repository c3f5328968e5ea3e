// Plans a cut: what leaves a conversation's window (all that a request sends), and how many tokens that frees.
//
// A conversation is a list of blocks (a prompt, a call, a result), grouped into steps. A step is one response of the
// model with all that follows it until the next response, and a step that called tools is a round. What happens to a
// step depends on how many requests old it is. With the default options:
//
//   0 to 4       It stays whole (`keep`).
//   5 or more    Each large result that a rule matches becomes a pointer, one line with the id that recalls it.
//   7 or more    The whole round may be folded (`fold.age`). Its blocks go, and a log gets the model's words and one
//                line for each call. The log is appended to a result (its host) in an earlier round, which stays
//                (its carrier).
//
// `planCut` chooses the logs first (fold.ts), then pointers for the blocks that are left (judge.ts), and last the
// thinking that must go with them: providers sign thinking together with all that precedes it, and refuse it after
// an edit.
//
// A plan is made from the blocks' sizes and never from their text, so it is cheap enough to make before every
// request, as policy.ts does to decide whether a cut pays. Sizes come in three measures: characters, `units` (the
// estimate of tokens.ts, which `model.tokenScale` turns into one model's tokens), and a block's `tokens` (its share of
// what was billed). edits.ts turns a plan into the texts and edits that apply it.
import { sumBy } from "../../base/lists.ts";
import type { Model } from "../billing/models.ts";
import {
  isFromModel,
  splitSteps,
  sumTokens,
  type Block,
  type Conversation,
  type Step,
} from "../conversation/conversation.ts";
import { measure } from "../conversation/tokens.ts";
import { isReport } from "../conversation/tools.ts";
import { scaleUnits, estimateTokens } from "../conversation/weights.ts";
import { lastStepOfLog, partsOfCall, planLogs, type Log } from "./fold.ts";
import { SHORT_CHARS } from "./gist.ts";
import { mayBecomePointer, Judge, findOpenStep, SAMPLE_ID, USUAL_KEEP } from "./judge.ts";
import { formatLog } from "./log-text.ts";
import type { Reach } from "./reach.ts";
import { listLevelRules, type Level, type RuleName } from "./rules.ts";
import { estimateStateUnits } from "./work-state.ts";

export interface CutOptions {
  /** How much may go: `safe`, `standard` or `max`. */
  readonly level: Level;
  /** How many of the latest requests stay whole. */
  readonly keep: number;
  /** How far `keep` may be lowered when the only other choice is a summary. By default, not at all. */
  readonly leastKeep?: number;
  /** Shorter texts get no pointer. */
  readonly minChars: number;
  readonly rules: readonly RuleName[];
  /** `all` if any block can be changed. `plugin` if only whole rows of the client's list of messages can. */
  readonly reach: Reach;
  /** Lets files in use and recent errors go too. Without it, only the `max` level takes them. */
  readonly tight?: boolean;
  /** Absent for a cut that makes only pointers. */
  readonly fold?: FoldOptions | undefined;
}

interface FoldOptions {
  /** Rounds that are at least this many requests old are folded. */
  readonly age: number;
  /** A round stays if its result is shorter. It is 0 unless the user chose a `minChars`. */
  readonly minChars: number;
  /** A result with its log stays under this size, beyond which the client may shorten it. */
  readonly maxLogChars: number;
  /** Earlier logs keep their words, lose their lines for calls, and are merged. */
  readonly briefLogs?: boolean;
}

/** What a user or a caller chose. `cutOptions` fills in the rest. */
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

/** For a cut that is only priced, where just the advice's length matters. It is as long as the plugin's. */
export const NOMINAL_ADVICE: RecallAdvice = (id) => `call the mcp__lagan__recall tool with id "${id}"`;

/** A block whose content is stored, and leaves the window. */
export interface Replacement {
  readonly block: Block;
  readonly rule: RuleName;
  /** Whether its pointer is the guide: the one that tells the model what pointers are and how to recall. */
  readonly guide: boolean;
  /** The block's tokens less its pointer's. A call's include the long strings of its input. */
  readonly freedTokens: number;
  /** `folded`: it leaves no pointer. `quoted`: its pointer quotes how the call came out. Absent: a plain pointer. */
  readonly as?: "folded" | "quoted";
  /** The likely size of its pointer, if it has one. */
  readonly left?: Pick<Block, "chars" | "lines" | "units">;
}

export interface Cut {
  /** In the order of the conversation. */
  readonly replacements: readonly Replacement[];
  readonly logs: readonly Log[];
  /** The thinking of folded rounds and, unless it is paired with its response, all thinking after the first edit. */
  readonly droppedThinking: readonly Block[];
  /** The block at which the window starts to differ. Undefined if nothing is cut. */
  readonly firstEdit: Block | undefined;
  /** What the logs weigh beyond the model's words in them, which were in the window before. */
  readonly logTokens: number;
  /** By how much the next request shrinks. */
  readonly freedTokens: number;
  /** The same by estimate alone, and without the thinking. It stands in for `freedTokens` after a change of model. */
  readonly contentTokens: number;
}

const FOLD_AGE = 7;
const LEAST_KEEP = 1;
/** Claude Code can move a result of over 50,000 characters to a file. */
const MAX_LOG_CHARS = 48_000;

/** Gives the full options for some choices. What was not chosen is the level's default, and the level is `standard`. */
export function cutOptions(choices: CutChoices = {}): CutOptions {
  const level = choices.level ?? "standard";
  const rules = new Set([...listLevelRules(level), ...(choices.withRules ?? [])]);
  for (const rule of choices.withoutRules ?? []) rules.delete(rule);
  const keep = choices.keep ?? (level === "max" ? 0 : USUAL_KEEP);
  const fold = {
    age: level === "max" ? 0 : FOLD_AGE,
    minChars: choices.minChars ?? 0,
    maxLogChars: MAX_LOG_CHARS,
  };
  return {
    level,
    keep,
    leastKeep: choices.keep ?? Math.min(keep, LEAST_KEEP),
    minChars: choices.minChars ?? SHORT_CHARS,
    rules: [...rules].toSorted(),
    reach: choices.reach ?? "all",
    ...(choices.fold !== false && level !== "safe" && { fold }),
  };
}

/** Lowers the logs' size limit to `maxChars`, for a client that shortens a result sooner than Claude Code does. */
export function withLogCap(options: CutOptions, maxChars = Infinity): CutOptions {
  const { fold } = options;
  return fold && maxChars < fold.maxLogChars
    ? { ...options, fold: { ...fold, maxLogChars: maxChars } }
    : options;
}

/** The thinking blocks from `firstEdit` on. None if there is no edit. */
export function findThinkingAfter(blocks: readonly Block[], firstEdit: Block | undefined): Block[] {
  return firstEdit ? blocks.slice(blocks.indexOf(firstEdit)).filter(({ kind }) => kind === "thinking") : [];
}

/** Whether a thinking block is bound to its response alone, so it survives earlier edits and goes only with that. */
export const isPairedThinking = ({ facts }: Block, model: Model): boolean =>
  (facts?.reasoning ?? model.reasoning) === "paired";

/** The thinking that goes when the window changes from `firstChange` on. */
function findDroppedThinking(
  { blocks, model }: Conversation,
  firstChange: Block | undefined,
  folded: ReadonlySet<Block>,
): Block[] {
  const after = findThinkingAfter(blocks, firstChange);
  // The API refuses an unanswered last round that has lost its thinking, unless no thinking is left at all.
  const reachesOpenRound = after.length > 0 && after.at(-1)!.step === findOpenStep(blocks);
  const all = findThinkingAfter(blocks, blocks[0]);
  const invalid = new Set(reachesOpenRound ? all : after);
  return all.filter((block) => folded.has(block) || (invalid.has(block) && !isPairedThinking(block, model)));
}

/**
 * Has the first of the new logs say how to recall, and the last say where the work stood, and adds what those texts
 * weigh. Neither is added if a log that stays in the window does that job already.
 */
function addGuideAndState(
  logs: Log[],
  blocks: readonly Block[],
  folded: ReadonlySet<Block>,
  howToRecall: string,
): void {
  const [first] = logs;
  if (!first) return;
  const staying = blocks.filter((block) => block.kind === "log" && !folded.has(block));
  if (!staying.some(({ facts }) => facts?.log?.guided)) {
    const plain = { id: SAMPLE_ID, toolUseId: "" };
    const guideUnits =
      measure(formatLog({ ...plain, howToRecall }, "")).units - measure(formatLog(plain, "")).units;
    logs[0] = { ...first, guided: true, units: first.units + guideUnits };
  }
  const last = logs.at(-1)!;
  if (!staying.some(({ step }) => step > last.host.step)) {
    const units = estimateStateUnits(blocks, lastStepOfLog(last));
    logs[logs.length - 1] = { ...last, stateUnits: units, units: last.units + units };
  }
}

/** A plugin does not rebuild a prompt's row for notes that weigh less than this, in the estimator's units. */
const MIN_PROMPT_NOTES_UNITS = 200;

/** The client's notes in an old step, such as reminders, that no longer matter and can go although the step stays. */
function findDeadNotes(step: readonly Block[], isCarrier: boolean, judge: Judge): Block[] {
  // What precedes the first response is cached for other sessions too.
  if (!step.some(isFromModel)) return [];
  // A note inside a result's own text goes only with that result.
  const dead = judge
    .findEditable(step)
    .filter((block) => judge.isDead(block) && block.toolUseId === undefined);
  const going = dead.filter((block) => judge.mayFoldAway(block));
  if (judge.options.reach === "all") return going;
  // A plugin can drop a row's notes only all at once, by rebuilding that row. A carrier's row is rebuilt anyway.
  if (going.length < dead.length) return [];
  if (step.some(({ kind }) => kind === "result")) return isCarrier ? going : [];
  // A background task's report is rebuilt only as a pointer. Its full text would otherwise stay without the client's
  // warning that the user did not write it.
  const report = step.find(isReport);
  if (report) return judge.planPointer(report) ? going : [];
  return sumBy(going, ({ units }) => units) >= MIN_PROMPT_NOTES_UNITS ? going : [];
}

/** The blocks that go without a pointer: the logs' rounds, the logs that they replace, and old steps' dead notes. */
function findFolded(logs: readonly Log[], foldable: readonly Step[], judge: Judge): Set<Block> {
  const folded = new Set<Block>();
  if (logs.length === 0) return folded;
  for (const { earlier, rounds } of logs) {
    if (earlier) folded.add(earlier);
    for (const round of rounds) for (const block of round) folded.add(block);
  }
  const carriers = new Set(logs.map(({ host }) => host.step));
  for (const step of foldable) {
    if (folded.has(step[0]!)) continue;
    for (const note of findDeadNotes(step, carriers.has(step[0]!.step), judge)) folded.add(note);
  }
  return folded;
}

/**
 * Lists the blocks to store: the folded ones, and those that get a pointer. `howToRecall` is given if the window has
 * no guide yet. The first block that is large enough then gets the guide, and if there is none, nothing is replaced.
 */
function planReplacements(
  steps: readonly Step[],
  folded: ReadonlySet<Block>,
  judge: Judge,
  howToRecall: string | undefined,
): Replacement[] {
  const editable = new Set<Block>();
  for (const step of steps) {
    if (!step.some((block) => !folded.has(block) && mayBecomePointer(block, judge.options))) continue;
    for (const block of judge.findReplaceable(step, folded)) editable.add(block);
  }
  const needsGuide = howToRecall !== undefined;
  const guide = needsGuide && [...editable].find((block) => judge.planPointer(block, howToRecall));
  if (needsGuide && !guide) return [];

  const replacements: Replacement[] = [];
  for (const step of steps) {
    for (const block of step) {
      if (folded.has(block)) {
        // The model's words move into the log, its thinking is not kept, and an input is stored with its call.
        if (isFromModel(block) && block.kind !== "call") continue;
        const freedTokens = block.kind === "call" ? sumTokens(partsOfCall(block, step)) : block.tokens;
        const rule = judge.findRule(block) ?? "stale-context";
        replacements.push({ block, rule, guide: false, freedTokens, as: "folded" });
      } else if (editable.has(block)) {
        const pointer = judge.planPointer(block, block === guide ? howToRecall : undefined);
        if (pointer) replacements.push(pointer);
      }
    }
  }
  return replacements;
}

/** What leaves the window less the pointers, by estimate alone and without the thinking. */
function estimateGoneTokens(
  folded: Iterable<Block>,
  replacements: readonly Replacement[],
  model: Model,
): number {
  let tokens = 0;
  for (const block of folded) if (block.kind !== "thinking") tokens += estimateTokens(block, model);
  for (const { block, left } of replacements)
    if (left) tokens += estimateTokens(block, model) - scaleUnits(left.units, model);
  return tokens;
}

/**
 * Plans a cut of `conversation`, and changes nothing. `advice` words how the model is to recall, and matters here
 * only for its length. All that the user and the model said stays in the window, if only in a log. No reply or call
 * is rewritten in place. Nothing is left for a second cut with the same options. If there is nothing to cut, the
 * plan's lists are empty.
 */
export function planCut(conversation: Conversation, options: CutOptions, advice: RecallAdvice): Cut {
  const { blocks, model } = conversation;
  const judge = new Judge(conversation, options);
  const howToRecall = advice(SAMPLE_ID);
  // `steps` are old enough for pointers, and `foldable` are those of them that are old enough to fold.
  const steps = [...splitSteps(blocks)].filter(([first]) => first!.step <= judge.untilStep);
  const foldable = steps.filter(([first]) => first!.step <= judge.foldUntilStep);

  const logs = planLogs(foldable, judge);
  const folded = findFolded(logs, foldable, judge);
  addGuideAndState(logs, blocks, folded, howToRecall);
  // A log's guide explains pointers too.
  const hasGuide =
    logs.length > 0 || blocks.some(({ form, facts }) => form === "guide" || facts?.log?.guided);
  const replacements = planReplacements(steps, folded, judge, hasGuide ? undefined : howToRecall);

  // The window starts to differ at a replaced block or a log's host, or earlier if thinking before those must go.
  const changed = new Set([replacements[0]?.block, logs[0]?.host]);
  const firstChange = replacements[0] && blocks.find((block) => changed.has(block));
  const droppedThinking = findDroppedThinking(conversation, firstChange, folded);
  const firstEdit =
    firstChange && blocks.find((block) => block === firstChange || block === droppedThinking[0]);

  // The model's words only move into the logs, so they count as neither freed nor added.
  const wholeLogTokens = sumBy(logs, ({ units }) => scaleUnits(units, model));
  const logTokens = wholeLogTokens - sumBy(folded, ({ kind, tokens }) => (kind === "reply" ? tokens : 0));
  const goneTokens = sumBy(replacements, ({ freedTokens }) => freedTokens) + sumTokens(droppedThinking);
  const freedTokens = goneTokens - logTokens;
  const contentTokens = estimateGoneTokens(folded, replacements, model) - wholeLogTokens;
  return { replacements, logs, droppedThinking, firstEdit, logTokens, freedTokens, contentTokens };
}
