// Chooses the old rounds that leave the window, and the results that carry their logs.
//
// It walks the steps in order. A round that stays, and whose last result can take more text, is a carrier. Each
// round after it that may go is added to its log, until a prompt, a round that must stay, or the log's size limit
// ends the run. The first round of a turn has no carrier before it, so it always stays and becomes one. A step goes
// whole or not at all, so that no response is parted from its calls.
import type { Model } from "../billing/models.ts";
import { isFromModel, isMedia, type Block, type LogFacts } from "../conversation/conversation.ts";
import { unanchoredTokens } from "../conversation/weights.ts";
import { entryUnits, mostEntryChars } from "./log-line.ts";
import { attachmentsIn } from "./reach.ts";
import { MOST_STATE_CHARS } from "./work-state.ts";

/** A log as it is planned, before any text has been read. */
export interface Log extends LogFacts {
  /** The part of the carrier's result that it follows. */
  readonly host: Block;
  /** The log that the carrier has already, which this one takes the place of. */
  readonly earlier: Block | undefined;
  /** The steps that go into it. */
  readonly rounds: readonly (readonly Block[])[];
  /** Its likely weight, in the estimator's units. */
  readonly units: number;
}

export interface FoldLimits {
  readonly model: Model;
  readonly maxLogChars: number;
  /** Whether logs that are there already are folded further. */
  readonly briefLogs: boolean;
  /** Whether the options let this block leave the window. */
  readonly mayGo: (block: Block) => boolean;
  /** Whether text can be added to this result, which is the last of its step. */
  readonly mayCarry: (host: Block, step: readonly Block[]) => boolean;
}

/** The first and last lines. */
const FRAME_UNITS = 48;
const CALLS_POINTER_UNITS = 32;
const SAID_UNITS = 3;
const SAID_CHARS = 24;
const MOST_POINTER_CHARS = 1000;
/** The frame with its guide, and the note on where the work stood. */
const SPARE_CHARS = 1500 + MOST_STATE_CHARS;

export const resultsOf = ({ call }: Block, step: readonly Block[]): Block[] =>
  step.filter((block) => block.kind === "result" && block.call === call);

/** A call with the long strings of its input, which are blocks of their own. */
export const partsOfCall = (block: Block, step: readonly Block[]): Block[] =>
  step.filter((other) => other === block || (other.kind === "input" && other.call === block.call));

function isFoldable(step: readonly Block[], { mayGo }: FoldLimits, brief: boolean): boolean {
  const calls = step.filter(({ kind }) => kind === "call");
  return (
    calls.length > 0 &&
    calls.every((call) => resultsOf(call, step).length > 0) &&
    step.every((block) => {
      // A server tool's blocks are not understood, so a log could not say what they were.
      if (block.kind === "reply") return block.form === "text";
      if (block.kind === "log") return brief;
      if (block.kind === "result" && !calls.some(({ call }) => call === block.call)) return false;
      return block.kind === "thinking" || mayGo(block);
    })
  );
}

/** A log that is still taking rounds. */
interface OpenLog extends Omit<Log, "stateUnits" | "guided"> {
  /** It is never longer than this, with the carrier's own text. */
  readonly mostChars: number;
  /** What the blocks that go weigh, by estimate. */
  readonly goneTokens: number;
  readonly rounds: (readonly Block[])[];
}

/** `log` with the entries for these blocks of one step. Its list of rounds is left to the caller. */
function withEntries(log: OpenLog, blocks: readonly Block[], model: Model): OpenLog {
  const sum = { ...log };
  for (const block of blocks) {
    if (block.kind !== "thinking") sum.goneTokens += unanchoredTokens(block, model);
    const earlier = block.facts?.log;
    const said = block.kind === "reply";
    const saidChars = earlier?.saidChars ?? (said ? block.chars + SAID_CHARS : 0);
    const saidUnits = earlier?.saidUnits ?? (said ? block.units + SAID_UNITS : 0);
    sum.saidChars += saidChars;
    sum.mostChars += saidChars;
    sum.saidUnits += saidUnits;
    sum.units += saidUnits;
    sum.calls += earlier?.calls ?? Number(block.kind === "call");
    if (block.kind !== "call" || log.brief) continue;
    const results = resultsOf(block, blocks);
    const inputUnits = partsOfCall(block, blocks).reduce((total, { units }) => total + units, 0);
    sum.units += entryUnits(block.call!, inputUnits, results);
    sum.mostChars += mostEntryChars(block.call!, results);
  }
  return sum;
}

function mostCharsLeft(part: Block, { mayGo }: FoldLimits): number {
  if (mayGo(part)) return Math.min(part.chars, MOST_POINTER_CHARS);
  return isMedia(part) ? 0 : part.chars;
}

/** Undefined if this step cannot carry a log. */
function openLog(step: readonly Block[], limits: FoldLimits, brief: boolean): OpenLog | undefined {
  const earlier = step.find(({ kind }) => kind === "log");
  const host = step.findLast(
    ({ kind, toolUseId }) => kind === "result" && (!earlier || toolUseId === earlier.toolUseId),
  );
  // A log's bytes stay as they are, for the cache's sake, so later rounds get a carrier of their own.
  if (!host || (earlier && !brief) || !limits.mayCarry(host, step)) return undefined;
  // Otherwise the log would put later events before a message that came first, or hide a reply's place.
  const last = step.lastIndexOf(host);
  if (step.slice(last).some(isFromModel) || attachmentsIn(step).some((block) => !limits.mayGo(block)))
    return undefined;
  const empty: OpenLog = {
    host,
    earlier,
    brief,
    rounds: [],
    calls: 0,
    saidChars: 0,
    saidUnits: 0,
    units: FRAME_UNITS + (brief ? CALLS_POINTER_UNITS : 0),
    // A client that shortens a result counts all its texts together.
    mostChars: resultsOf(host, step).reduce((sum, part) => sum + mostCharsLeft(part, limits), SPARE_CHARS),
    goneTokens: 0,
  };
  return earlier ? withEntries(empty, [earlier], limits.model) : empty;
}

/** The logs for these steps, which are all old enough to fold. None says how to recall or where the work stood. */
export function planLogs(steps: readonly (readonly Block[])[], limits: FoldLimits): Log[] {
  const { model, maxLogChars, briefLogs } = limits;
  const lastLogged = briefLogs ? steps.findLastIndex((step) => step.some(({ kind }) => kind === "log")) : -1;
  const logs: Log[] = [];
  let open: OpenLog | undefined;
  const close = (): void => {
    const changes = open && (open.rounds.length > 0 || open.earlier?.facts?.log?.brief === false);
    // Judged on the estimate and not on the billed weight, which a fork forgets: a second cut must agree.
    if (open && changes && open.goneTokens > open.units * model.tokenScale)
      logs.push({ ...open, stateUnits: 0, guided: false });
  };
  for (const [i, step] of steps.entries()) {
    const brief = i <= lastLogged;
    const longer = open?.brief === brief && isFoldable(step, limits, brief) && withEntries(open, step, model);
    if (longer && longer.mostChars <= maxLogChars) {
      longer.rounds.push(step);
      open = longer;
    } else {
      close();
      open = openLog(step, limits, brief);
    }
  }
  close();
  return logs;
}
