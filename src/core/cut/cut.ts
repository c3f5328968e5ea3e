// Plans a cut: which rounds are folded, which blocks become pointers, and which thinking goes with them.
//
// A round is treated by its age in requests. The last `keep` stay whole. In older ones, each large result that a rule
// matches becomes a pointer. From `fold.age` on, whole rounds go into logs (fold.ts). A call's input is never edited.
// A plan is made from sizes alone, with no text, so the policy and the replay can afford one at every request.
// edits.ts turns a plan into the edits that apply it.
import type { Model } from "../billing/models.ts";
import {
  isFromModel,
  stepsOf,
  sumTokens,
  type Block,
  type Conversation,
} from "../conversation/conversation.ts";
import { measure } from "../conversation/tokens.ts";
import { isReport } from "../conversation/tools.ts";
import { unanchoredTokens } from "../conversation/weights.ts";
import { partsOfCall, planLogs, type Log } from "./fold.ts";
import { SHORT_CHARS } from "./gist.ts";
import { isCandidate, Judge, openStep, SAMPLE_ID, USUAL_KEEP } from "./judge.ts";
import { logText } from "./log-text.ts";
import type { Reach } from "./reach.ts";
import { rulesOf, type Level, type RuleName } from "./rules.ts";
import { stateUnits } from "./work-state.ts";

export interface CutOptions {
  readonly level: Level;
  /** How many of the latest requests stay whole. */
  readonly keep: number;
  /** How far `keep` may be lowered when the only other choice is a summary. By default, not at all. */
  readonly leastKeep?: number;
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
  /** The likely size of its pointer, if it has one. */
  readonly left?: Pick<Block, "chars" | "lines" | "units">;
}

export interface Cut {
  /** In the order of the conversation. */
  readonly replacements: readonly Replacement[];
  readonly logs: readonly Log[];
  /** By the model's `reasoning` rule: all that follows the first edit, or only that of the folded responses. */
  readonly droppedThinking: readonly Block[];
  /** The block at which the window starts to differ. Undefined if nothing is cut. */
  readonly firstEdit: Block | undefined;
  /** What the logs weigh beyond the words that they take over. */
  readonly logTokens: number;
  readonly freedTokens: number;
  /** Freed by estimate alone and without the thinking: all that it saves if the next request goes to another model. */
  readonly contentTokens: number;
}

const FOLD_AGE = 7;
const LEAST_KEEP = 1;
/** Claude Code can move a result of over 50,000 characters to a file. */
const MAX_LOG_CHARS = 48_000;

export function cutOptions(choices: CutChoices = {}): CutOptions {
  const level = choices.level ?? "standard";
  const rules = new Set([...rulesOf(level), ...(choices.withRules ?? [])]);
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

/** For a client that shortens a result sooner than Claude Code does. */
export function withLogCap(options: CutOptions, maxChars = Infinity): CutOptions {
  const { fold } = options;
  return fold && maxChars < fold.maxLogChars
    ? { ...options, fold: { ...fold, maxLogChars: maxChars } }
    : options;
}

export function thinkingAfter(blocks: readonly Block[], firstEdit: Block | undefined): Block[] {
  return firstEdit ? blocks.slice(blocks.indexOf(firstEdit)).filter(({ kind }) => kind === "thinking") : [];
}

/** Whether this thinking may go only with its response. */
export const isPaired = ({ facts }: Block, model: Model): boolean =>
  (facts?.reasoning ?? model.reasoning) === "paired";

/** The API refuses an open round without its thinking, unless no thinking is left at all. */
function thinkingToDrop(blocks: readonly Block[], firstChange: Block | undefined): Block[] {
  const after = thinkingAfter(blocks, firstChange);
  const takesOpenRounds = after.length > 0 && after.at(-1)!.step === openStep(blocks);
  return takesOpenRounds ? thinkingAfter(blocks, blocks[0]) : after;
}

/** Has the window's first log say how to recall, and its last log say where the work stood. */
function withGuideAndState(
  planned: readonly Log[],
  blocks: readonly Block[],
  folded: ReadonlySet<Block>,
  advice: RecallAdvice,
): Log[] {
  const logs = [...planned];
  const [first] = logs;
  if (!first) return logs;
  const staying = blocks.filter((block) => block.kind === "log" && !folded.has(block));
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
  const folded = new Set<Block>();
  for (const { earlier, rounds } of logs) {
    if (earlier) folded.add(earlier);
    for (const round of rounds) for (const block of round) folded.add(block);
  }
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
  const folded = foldedBlocks(planned, old, judge, options.reach);
  const logs = withGuideAndState(planned, blocks, folded, advice);

  const replacements: Replacement[] = [];
  let contentTokens = 0;
  let saidTokens = 0;
  const editable = new Set<Block>();
  for (const step of steps) {
    if (!step.some((block) => !folded.has(block) && isCandidate(block, options))) continue;
    for (const block of judge.replaceableIn(step, folded)) editable.add(block);
  }
  // A log's guide explains pointers too. Otherwise the guide goes to the first block that is large enough for it.
  const guided = logs.length > 0 || blocks.some(({ form, facts }) => form === "guide" || facts?.log?.guided);
  const guide = guided
    ? undefined
    : [...editable].find((block) => judge.pointerFor(block, advice(SAMPLE_ID)));
  for (const step of guided || guide ? steps : []) {
    for (const block of step) {
      if (folded.has(block)) {
        if (block.kind === "reply") saidTokens += block.tokens;
        if (block.kind !== "thinking") contentTokens += unanchoredTokens(block, model);
        if (isFromModel(block) && block.kind !== "call") continue;
        const freedTokens = block.kind === "call" ? sumTokens(partsOfCall(block, step)) : block.tokens;
        const rule = judge.ruleFor(block) ?? "stale-context";
        replacements.push({ block, rule, guide: false, freedTokens, as: "folded" });
      } else if (editable.has(block)) {
        const pointer = judge.pointerFor(block, block === guide ? advice(SAMPLE_ID) : undefined);
        if (!pointer) continue;
        const { leftTokens, ...replacement } = pointer;
        replacements.push(replacement);
        contentTokens += unanchoredTokens(block, model) - leftTokens;
      }
    }
  }

  const firsts = new Set([replacements[0]?.block, logs[0]?.host]);
  const firstChange = replacements.length > 0 ? blocks.find((block) => firsts.has(block)) : undefined;
  const unsealed = new Set(thinkingToDrop(blocks, firstChange).filter((block) => !isPaired(block, model)));
  const droppedThinking = blocks.filter(
    (block) => block.kind === "thinking" && (folded.has(block) || unsealed.has(block)),
  );
  const firstEdit =
    firstChange && blocks.find((block) => block === firstChange || block === droppedThinking[0]);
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
