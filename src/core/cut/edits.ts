// Turns a plan (cut.ts) into the edits that apply it. A fork (a cut copy of a session), the plugin, the proxy and the
// replay all take their edits from here, and only have to find each block and write.
//
// A cut takes content in two ways. It replaces a block by a pointer: one line with the id that recalls it. Or it folds
// whole rounds into a log, which has the model's words and one line for each call. A step is a response with all that
// follows it, and a round is a step that called tools. A log is no message of its own: it is appended to the text of a
// result, its host, in an earlier round, its carrier.
//
// Pointers and logs contain ids, and an id is the hash of content that has been stored. So there are two stages:
//
// 1. `draftCut` reads the conversation once, in order, and hands the caller the pieces to store: each block that goes,
//    a record for each call that loses something (call-record.ts), and a copy of each log. A record or a log names
//    earlier pieces by their positions, so it is handed over as a template, into which the caller puts their ids.
// 2. The caller passes the ids of all the pieces to the function that `draftCut` returned, and gets the edits.
//
// For example, folding one call stores its input (piece 0), its result (1), a record that names 0 and 1 (2), and a log
// that names 2 (3). The edits then remove the call and the result, and add the log to its host. The call's line in
// that log begins with the id of piece 2.
//
// The replay needs no texts, and takes `planEdits` alone.
import { asObject, parseJson, type JsonObject } from "../../base/json.ts";
import { getOrInsert } from "../../base/lists.ts";
import { once } from "../../base/remember.ts";
import { splitSteps, type Block, type Step } from "../conversation/conversation.ts";
import { identifyCall, recordTemplate, type Template } from "./call-record.ts";
import type { Cut, RecallAdvice, Replacement } from "./cut.ts";
import { lastStepOfLog, findResults, type Log } from "./fold.ts";
import { formatCallEntry, describeOutcome } from "./log-line.ts";
import {
  formatCallsPointer,
  joinLog,
  LINE_ID_CHARS,
  formatLog,
  readLog,
  formatSaid,
  splitLog,
} from "./log-text.ts";
import { formatPointer } from "./pointer.ts";
import type { Unfolding } from "./unfold.ts";
import { WorkState } from "./work-state.ts";

/** Take this block out, or write to it: a pointer in place of its text, a log after its text, or both. */
export type Edit<Pointer = string, LogText = string> =
  | { readonly kind: "remove"; readonly block: Block }
  | {
      readonly kind: "write";
      readonly block: Block;
      readonly pointer?: Pointer | undefined;
      readonly log?: LogText | undefined;
    };

function findRemoved({ replacements, logs, droppedThinking }: Cut): Set<Block> {
  const removed = new Set(droppedThinking);
  for (const { block, as } of replacements) if (as === "folded") removed.add(block);
  for (const { earlier, rounds } of logs) {
    // The edit that writes a new log overwrites the earlier one in the same string.
    if (earlier) removed.delete(earlier);
    for (const round of rounds) for (const block of round) removed.add(block);
  }
  return removed;
}

/** The edits of a cut, with plans in place of texts. There is at most one for each block, and they are in no order. */
export function planEdits(cut: Cut): Edit<Replacement, Log>[] {
  const edits = new Map<Block, Edit<Replacement, Log>>();
  for (const block of findRemoved(cut)) edits.set(block, { kind: "remove", block });
  for (const pointer of cut.replacements)
    if (pointer.as !== "folded") edits.set(pointer.block, { kind: "write", block: pointer.block, pointer });
  for (const log of cut.logs)
    edits.set(log.host, { ...edits.get(log.host), kind: "write", block: log.host, log });
  return [...edits.values()];
}

/** Those of `blocks` that are still in the window after a cut, if only as pointers. */
export function listRemainingBlocks(cut: Cut, blocks: readonly Block[]): Block[] {
  const removed = findRemoved(cut);
  return blocks.filter((block) => !removed.has(block));
}

/** Applies a `write` edit to the string that holds its block, and returns the new string. For media, `text` is empty. */
export function applyEdit(
  { block, pointer, log }: { block: Block; pointer?: string | undefined; log?: string | undefined },
  text: string,
): string {
  const old = splitLog(text, block.toolUseId);
  return joinLog(pointer ?? old.own, log ?? old.log) + old.rest;
}

/** A block's own part of the string that holds it. A result and its log share one string, and any other has it all. */
export function sliceBlockText({ kind, toolUseId }: Block, text: string): string {
  if (kind !== "result" && kind !== "log") return text;
  return splitLog(text, toolUseId)[kind === "log" ? "log" : "own"];
}

/** Something to store: a block's exact content, or a text of lagan's own. */
export type Piece = { readonly block: Block } | TemplatePiece;

export interface TemplatePiece {
  readonly template: Template;
  /** For a log, the id of the call whose result carries it. */
  readonly carrier?: string | undefined;
  /** The ids that it names of content that an earlier cut stored. */
  readonly holds?: readonly string[];
}

export interface CutSource {
  /** The conversation that the cut was planned on. */
  readonly blocks: readonly Block[];
  /** A block's own text. For a call, its input as JSON. */
  readonly textOf: (block: Block) => string;
  readonly advice: RecallAdvice;
  /**
   * Set if rounds that lagan 0.1 folded were put back into `blocks` (unfold.ts). `listings` are the ids of its stored
   * lists of all that it took, and `logs` hold those of the model's words whose place is no longer known.
   */
  readonly unfolded?: Pick<Unfolding, "listings" | "logs"> | undefined;
  /** Takes the pieces to store, in order. A template names earlier ones by their positions in that order. */
  readonly store: (piece: Piece) => void;
}

export interface WrittenCut {
  readonly edits: readonly Edit[];
  /** The id of each of the plan's replacements. */
  readonly ids: readonly string[];
}

/** A log whose texts have been read, and whose ids are not yet known. */
interface DraftLog {
  readonly log: Log;
  /** What the model will read. A call's entry has the position of its record, whose id will begin the line. */
  readonly entries: { readonly text: string; readonly record?: number }[];
  /** The copy to store. It has every line, and spells each id as a pointer, which keeps `gc` from erasing that piece. */
  readonly stored: (string | number)[];
  /** The note on where the work stood, if this log ends with one. */
  state?: string;
  /** The position of the stored copy. */
  piece?: number;
}

function finishLog(
  { log, entries, state, piece }: DraftLog,
  ids: readonly string[],
  advice: RecallAdvice,
): string {
  const id = ids[piece!]!;
  const lineId = (record: number): string => ids[record]!.slice(0, LINE_ID_CHARS);
  const lines = entries.map(({ text, record }) =>
    record === undefined ? text : `${lineId(record)} ${text}`,
  );
  // A brief log has one pointer in place of its lines for calls.
  if (log.brief) lines.push(formatCallsPointer(id, log.calls));
  if (state) lines.push(state);
  // A guided log tells the model how to recall, with its first call as the example.
  const example = entries.find(({ record }) => record !== undefined)?.record;
  const howToRecall = log.guided ? advice(example === undefined ? id : lineId(example)) : undefined;
  const { toolUseId = "", outcome, chars } = log.host;
  return formatLog(
    { id, toolUseId, isError: outcome === "error", isEmpty: chars === 0, howToRecall },
    lines.join("\n"),
  );
}

/**
 * The first stage, all of which the constructor runs. It goes through the conversation once, in order, since a fork
 * reads each text from its file.
 */
class Drafter {
  /** The position of each stored block among the pieces. */
  readonly positions = new Map<Block, number>();
  /** The text of each block whose pointer quotes it. */
  readonly quoted = new Map<Block, string>();
  /** The draft of each log, under the numbers of its carrier's step and of the steps that it takes. */
  readonly drafts = new Map<number, DraftLog>();
  readonly #source: CutSource;
  readonly #replaced: ReadonlyMap<Block, Replacement>;
  /** Follows the calls, for the note on where the work stood with which a log can end. */
  readonly #state = new WorkState();
  /** The texts that have been read in the current step. */
  readonly #texts = new Map<Block, string>();
  #pieceCount = 0;
  #turn = 0;

  constructor({ replacements, logs }: Cut, source: CutSource) {
    this.#source = source;
    this.#replaced = new Map(replacements.map((each) => [each.block, each]));
    for (const log of logs) {
      const draft = { log, entries: [], stored: [] };
      this.drafts.set(log.host.step, draft);
      for (const round of log.rounds) this.drafts.set(round[0]!.step, draft);
    }
    // lagan 0.1 also folded the client's notes, which were not put back. Pointers to its listings keep them stored.
    const { listings = [], logs: unplacedLogs = [] } = source.unfolded ?? {};
    const listingLines = listings.map((id) => `[lagan:${id} all that an earlier fold took]\n`);
    for (const piece of unplacedLogs) this.#store(piece);
    if (listings.length > 0) this.#store({ template: listingLines, holds: listings });

    const lastLogged = logs.length > 0 ? lastStepOfLog(logs.at(-1)!) : -Infinity;
    for (const step of splitSteps(source.blocks)) {
      const number = step[0]!.step;
      const draft = this.drafts.get(number);
      this.#readStep(step, draft, number <= lastLogged);
      if (draft && number === lastStepOfLog(draft.log))
        this.#storeLog(draft, draft.log === logs[0] ? listingLines : []);
      if (step.some(({ kind }) => kind === "prompt")) this.#turn++;
    }
  }

  /** Returns the piece's position. */
  #store(piece: Piece): number {
    this.#source.store(piece);
    return this.#pieceCount++;
  }

  readonly #readText = (block: Block): string =>
    getOrInsert(this.#texts, block, () => this.#source.textOf(block));

  #storeLog(draft: DraftLog, lastLines: readonly string[]): void {
    if (draft.log.stateUnits > 0) draft.state = this.#state.text();
    if (draft.state) draft.stored.push(`${draft.state}\n`);
    draft.piece = this.#store({
      template: [...draft.stored, ...lastLines],
      carrier: draft.log.host.toolUseId,
    });
  }

  /**
   * Stores what the cut takes from a step, and adds what is folded to `draft`, the log that the step belongs to.
   * `tracksWork` is false after the last log, since no note on where the work stood can tell of such a step.
   */
  #readStep(step: Step, draft: DraftLog | undefined, tracksWork: boolean): void {
    this.#texts.clear();
    for (const block of step) {
      const replacement = this.#replaced.get(block);
      if (replacement) this.positions.set(block, this.#store({ block }));
      if (replacement?.as === "quoted") this.quoted.set(block, this.#readText(block));
    }
    const isFolded = step.some((block) => block.kind === "call" && this.#replaced.has(block));
    for (const block of step) {
      if (block.kind === "call") this.#readCall(block, step, draft, tracksWork);
      else if (block.kind === "reply" && isFolded && this.#readText(block).trim() !== "") {
        const text = formatSaid(this.#readText(block));
        draft?.entries.push({ text });
        draft?.stored.push(`${text}\n`);
      } else if (block.kind === "log" && tracksWork) {
        const { id, body, said, state } = readLog(this.#readText(block));
        if (state) this.#state.resume(state);
        if (!this.#replaced.has(block)) continue;
        // Of an earlier log that is merged into this one, only what the model said stays in the window.
        for (const words of said) draft?.entries.push({ text: formatSaid(words) });
        draft?.stored.push(`[lagan:${id} log]\n${body}\n`);
      }
    }
  }

  /** Stores a call's record if any of its result was stored, and gives the call its line if it is folded. */
  #readCall(block: Block, step: Step, draft: DraftLog | undefined, tracksWork: boolean): void {
    const call = block.call!;
    const results = findResults(block, step);
    const input = once((): JsonObject => asObject(parseJson(this.#readText(block))) ?? {});
    const outcome = once(() => describeOutcome(results, this.#readText));
    if (tracksWork) this.#state.see({ call, results, input, outcome }, this.#readText);
    const findPositions = (blocks: readonly Block[]): number[] =>
      blocks.map((each) => this.positions.get(each)).filter((piece) => piece !== undefined);
    const stored = findPositions(results);
    if (stored.length === 0) return;
    // The notes that the client injected into a round go into the record of its last call.
    const isLast = block === step.findLast(({ kind }) => kind === "call");
    const { tool, subject, file } = identifyCall(call);
    const template = recordTemplate({
      tool,
      subject,
      file,
      turn: Math.max(1, this.#turn),
      input: this.positions.get(block),
      results: stored,
      notes: isLast ? findPositions(step.filter(({ kind }) => kind === "injected")) : [],
    });
    const record = this.#store({ template });
    if (!draft || !this.#replaced.has(block)) return;
    const text = formatCallEntry(call, input(), outcome());
    if (!draft.log.brief) draft.entries.push({ text, record });
    draft.stored.push("[lagan:", record, ` call] ${text}\n`);
  }
}

/**
 * Hands `source.store` all that the cut takes, each call's record, and each log. Returns the function that, given
 * the ids of those pieces, makes the edits. The same plan of the same conversation always gives the same texts.
 */
export function draftCut(cut: Cut, source: CutSource): (ids: readonly string[]) => WrittenCut {
  const { positions, quoted, drafts } = new Drafter(cut, source);
  const { advice } = source;
  return (ids) => {
    const findId = ({ block }: Replacement): string => ids[positions.get(block)!]!;
    const edits = planEdits(cut).map((edit): Edit => {
      if (edit.kind === "remove") return edit;
      const { block, pointer, log } = edit;
      const howToRecall = pointer?.guide ? advice(findId(pointer)) : undefined;
      return {
        ...edit,
        pointer: pointer && formatPointer(block, findId(pointer), howToRecall, quoted.get(block)),
        log: log && finishLog(drafts.get(block.step)!, ids, advice),
      };
    });
    return { edits, ids: cut.replacements.map(findId) };
  };
}
