// Chooses the old rounds that are folded into logs, and the results that carry those logs.
//
// A step is one response of the model with all that follows it, and a round is a step that called tools. A log
// (log-text.ts) stands in for a run of rounds. It cannot be a message of its own, so it is added to the last result
// of the round before the run. That round is the carrier, and that result is the host.
//
// `planLogs` walks the steps in order, with at most one log open. A round that may go is added to the open log. Any
// other step, or a round that would make the log too long, closes it and opens the next one if it can carry a log:
//
//   prompt   round 1   round 2   round 3   round 4 (must stay)   round 5   reply
//            carrier   folded    folded    carrier               folded
//
// So the first round of a turn always stays. A step goes whole or not at all, so that no response is parted from its
// calls. No text is read here: a log has a likely weight (`units`), which decides whether it saves anything, and an
// upper bound on its length (`mostChars`), which keeps the client from shortening it.
//
// A log that an earlier cut left stays as it is, for the cache's sake, except in the deepest cut (`briefLogs`). There,
// all steps up to the last earlier log go into brief logs, which keep the model's words and have one pointer in place
// of their lines for calls.
import { sumBy } from "../../base/lists.ts";
import type { Model } from "../billing/models.ts";
import { isFromModel, isMedia, type Block, type LogFacts, type Step } from "../conversation/conversation.ts";
import { estimateTokens } from "../conversation/weights.ts";
import type { Judge } from "./judge.ts";
import { estimateEntryUnits, mostEntryChars } from "./log-line.ts";
import { listAttachments } from "./reach.ts";
import { MOST_STATE_CHARS } from "./work-state.ts";

/** A log as it is planned, before any text has been read. */
export interface Log extends LogFacts {
  /** The part of the carrier's result that it follows. */
  readonly host: Block;
  /** The log that the carrier has already, which this one takes the place of. */
  readonly earlier: Block | undefined;
  /** The steps that go into it. */
  readonly rounds: readonly Step[];
  /** Its likely weight, in the estimator's units. */
  readonly units: number;
}

/** A log that is still taking rounds. */
interface OpenLog extends Log {
  readonly rounds: Step[];
  /** It is never longer than this, with the carrier's own text. */
  readonly mostChars: number;
  /** What the blocks that go weigh, by estimate. */
  readonly goneTokens: number;
}

/** What a log's first and last lines weigh, and the pointer that ends a brief log. */
const FRAME_UNITS = 48;
const CALLS_POINTER_UNITS = 32;
/** What `said: ` adds to the model's words: its likely weight, and the most that it can be long. */
const SAID_UNITS = 3;
const SAID_CHARS = 24;
const MOST_POINTER_CHARS = 1000;
/** Room for the first and last lines with the advice on recalling, and for the note on where the work stood. */
const SPARE_CHARS = 1500 + MOST_STATE_CHARS;

/** The parts of the result that answers a call's block within its step. */
export const findResults = ({ call }: Block, step: Step): Block[] =>
  step.filter((block) => block.kind === "result" && block.call === call);

/** A call's block with the long strings of its input, which are blocks of their own. */
export const partsOfCall = (block: Block, step: Step): Block[] =>
  step.filter((other) => other === block || (other.kind === "input" && other.call === block.call));

/** The number of the last step that a log tells of, or of its carrier if it has no rounds. */
export const lastStepOfLog = ({ rounds, host }: Log): number => (rounds.at(-1)?.[0] ?? host).step;

/** Whether a step is a round that has all of its results and no others, and whose every block may go. */
function isFoldable(step: Step, judge: Judge, brief: boolean): boolean {
  const calls = step.filter(({ kind }) => kind === "call");
  if (calls.length === 0 || calls.some((call) => findResults(call, step).length === 0)) return false;
  return step.every((block) => {
    // A server tool's blocks are not understood, so a log could not say what they were.
    if (block.kind === "reply") return block.form === "text";
    if (block.kind === "log") return brief;
    if (block.kind === "result" && !calls.some(({ call }) => call === block.call)) return false;
    return block.kind === "thinking" || judge.mayFoldAway(block);
  });
}

/** A copy of `log` whose sizes also count these blocks of one step. The caller adds the step to its rounds. */
function withEntries(log: OpenLog, blocks: Step, model: Model): OpenLog {
  const sum = { ...log };
  for (const block of blocks) {
    if (block.kind !== "thinking") sum.goneTokens += estimateTokens(block, model);
    // The words come from a reply, or from an earlier log that is merged into this one.
    const earlier = block.facts?.log;
    const isReply = block.kind === "reply";
    const saidChars = earlier?.saidChars ?? (isReply ? block.chars + SAID_CHARS : 0);
    const saidUnits = earlier?.saidUnits ?? (isReply ? block.units + SAID_UNITS : 0);
    sum.saidChars += saidChars;
    sum.mostChars += saidChars;
    sum.saidUnits += saidUnits;
    sum.units += saidUnits;
    sum.calls += earlier?.calls ?? Number(block.kind === "call");
    if (block.kind !== "call" || log.brief) continue;
    const results = findResults(block, blocks);
    const inputUnits = sumBy(partsOfCall(block, blocks), ({ units }) => units);
    sum.units += estimateEntryUnits(block.call!, inputUnits, results);
    sum.mostChars += mostEntryChars(block.call!, results);
  }
  return sum;
}

/** The most text that the cut leaves of one part of a carrier's result, which may itself become a pointer. */
function mostCharsLeft(part: Block, judge: Judge): number {
  if (judge.mayFoldAway(part)) return Math.min(part.chars, MOST_POINTER_CHARS);
  return isMedia(part) ? 0 : part.chars;
}

/** Starts a log on the last result of `step`. Undefined if that step cannot carry one. */
function openLog(step: Step, judge: Judge, brief: boolean): OpenLog | undefined {
  const earlier = step.find(({ kind }) => kind === "log");
  const host = step.findLast(
    ({ kind, toolUseId }) => kind === "result" && (!earlier || toolUseId === earlier.toolUseId),
  );
  // Any round that stays will do. Keeping one more only to carry a log would cost its whole input.
  if (!host || (earlier && !brief) || !judge.mayCarry(host, step)) return undefined;
  // The log tells of later events, so nothing that stays may follow the host in its step.
  if (step.slice(step.lastIndexOf(host)).some(isFromModel)) return undefined;
  if (!listAttachments(step).every((note) => judge.mayFoldAway(note))) return undefined;
  const empty: OpenLog = {
    host,
    earlier,
    brief,
    guided: false,
    rounds: [],
    calls: 0,
    saidChars: 0,
    saidUnits: 0,
    stateUnits: 0,
    units: FRAME_UNITS + (brief ? CALLS_POINTER_UNITS : 0),
    // A client that shortens a result counts all its texts together.
    mostChars: SPARE_CHARS + sumBy(findResults(host, step), (part) => mostCharsLeft(part, judge)),
    goneTokens: 0,
  };
  return earlier ? withEntries(empty, [earlier], judge.model) : empty;
}

/** Whether a log changes anything, and weighs less than what it replaces. */
function isWorthMaking({ rounds, earlier, goneTokens, units }: OpenLog, model: Model): boolean {
  const shortensEarlier = earlier?.facts?.log?.brief === false;
  // Judged on the estimate and not on the billed weight, which a fork forgets: a second cut must agree.
  return (rounds.length > 0 || shortensEarlier) && goneTokens > units * model.tokenScale;
}

/**
 * Plans the logs for `steps`, which must all be old enough to fold. The logs are in order, and share no step. None of
 * them yet says how to recall or where the work stood.
 */
export function planLogs(steps: readonly Step[], judge: Judge): Log[] {
  const { model, options } = judge;
  const { maxLogChars = 0, briefLogs } = options.fold ?? {};
  const lastBrief = briefLogs ? steps.findLastIndex((step) => step.some(({ kind }) => kind === "log")) : -1;
  const closed: OpenLog[] = [];
  let open: OpenLog | undefined;
  for (const [i, step] of steps.entries()) {
    const brief = i <= lastBrief;
    const longer = open?.brief === brief && isFoldable(step, judge, brief) && withEntries(open, step, model);
    if (longer && longer.mostChars <= maxLogChars) {
      longer.rounds.push(step);
      open = longer;
    } else {
      if (open) closed.push(open);
      open = openLog(step, judge, brief);
    }
  }
  if (open) closed.push(open);
  return closed.filter((log) => isWorthMaking(log, model));
}
