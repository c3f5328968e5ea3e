// The one step from a plan to the edits that apply it. A fork, the plugin, the proxy and the replay all take their
// edits from here, and only have to find each block and write.
//
// The texts hold ids, and an id is known only once its content is stored. So `draftCut` first hands over all that is
// to be stored, and returns a function that makes the edits from the ids. The replay needs no texts, and takes
// `plannedEdits`.
import { asObject, parseJson, type JsonObject } from "../../base/json.ts";
import { once } from "../../base/remember.ts";
import { stepsOf, type Block } from "../conversation/conversation.ts";
import { aboutCall, recordTemplate, type Template } from "./call-record.ts";
import type { Cut, RecallAdvice, Replacement } from "./cut.ts";
import { resultsOf, type Log } from "./fold.ts";
import { callEntry, outcomeOf } from "./log-line.ts";
import { callsPointer, joinLog, LINE_ID_CHARS, logText, readLog, saidEntry, splitLog } from "./log-text.ts";
import { pointerText } from "./pointer.ts";
import type { Unfolding } from "./unfold.ts";
import { WorkState } from "./work-state.ts";

/** Take this block out, or give its string a new text: a pointer for its own, a log after its own, or both. */
export type Edit<Pointer = string, LogText = string> =
  | { readonly kind: "remove"; readonly block: Block }
  | {
      readonly kind: "write";
      readonly block: Block;
      readonly pointer?: Pointer | undefined;
      readonly log?: LogText | undefined;
    };

/** One edit at most for each block, in no order. A log that gets a successor has none: its host's edit replaces it. */
export function plannedEdits({ replacements, logs, droppedThinking }: Cut): Edit<Replacement, Log>[] {
  const edits = new Map<Block, Edit<Replacement, Log>>();
  for (const block of droppedThinking) edits.set(block, { kind: "remove", block });
  for (const pointer of replacements) {
    const { block, as } = pointer;
    edits.set(block, as === "folded" ? { kind: "remove", block } : { kind: "write", block, pointer });
  }
  for (const log of logs) {
    edits.set(log.host, { ...edits.get(log.host), kind: "write", block: log.host, log });
    if (log.earlier) edits.delete(log.earlier);
    for (const round of log.rounds) for (const block of round) edits.set(block, { kind: "remove", block });
  }
  return [...edits.values()];
}

/** The blocks that are still in the window after a cut, if only as pointers. */
export function blocksLeftBy(
  { replacements, logs, droppedThinking }: Cut,
  blocks: readonly Block[],
): Block[] {
  const removed = new Set(droppedThinking);
  for (const { block, as } of replacements) if (as === "folded") removed.add(block);
  for (const { earlier, rounds } of logs) {
    if (earlier) removed.delete(earlier);
    for (const round of rounds) for (const block of round) removed.add(block);
  }
  return blocks.filter((block) => !removed.has(block));
}

/** The new text of the string that holds a block, given its text now. For media that is empty. */
export function editedText(
  { block, pointer, log }: { block: Block; pointer?: string | undefined; log?: string | undefined },
  text: string,
): string {
  const old = splitLog(text, block.toolUseId);
  return joinLog(pointer ?? old.own, log ?? old.log) + old.rest;
}

/** A block's part of the string that holds it. A result and its log share one. */
export function textOfBlock({ kind, toolUseId }: Block, text: string): string {
  if (kind !== "result" && kind !== "log") return text;
  return splitLog(text, toolUseId)[kind === "log" ? "log" : "own"];
}

/** Something to store: a block's exact content, or a text of lagan's own. */
export type Piece = { readonly block: Block } | TemplatePiece;

export interface TemplatePiece {
  readonly template: Template;
  /** For a log, the id of the call whose result carries it. */
  readonly carrier?: string | undefined;
  /** The ids that it names and that are not those of pieces. */
  readonly holds?: readonly string[];
}

export interface CutSource {
  /** The conversation that the cut was planned on. */
  readonly blocks: readonly Block[];
  /** A block's own text. For a call, its input as JSON. */
  readonly textOf: (block: Block) => string;
  readonly advice: RecallAdvice;
  /** Set if rounds that lagan 0.1 folded were put back into `blocks`. */
  readonly unfolded?: Pick<Unfolding, "listings" | "logs"> | undefined;
  /** Takes the pieces to store, in order. A template names earlier ones by that order. */
  readonly store: (piece: Piece) => void;
}

export interface WrittenCut {
  readonly edits: readonly Edit[];
  /** The id of each of the plan's replacements. */
  readonly ids: readonly string[];
}

/** What a log says of one thing: words, a call with the position of its record, or an earlier log in full. */
type Entry =
  | { readonly kind: "said"; readonly text: string }
  | { readonly kind: "call"; readonly text: string; readonly record: number }
  | { readonly kind: "log"; readonly text: string; readonly said: readonly string[]; readonly id: string };

interface DraftLog {
  readonly entries: Entry[];
  state: string;
  /** The position of its stored copy. */
  piece: number;
}

/** The stored copy has every line, and spells each id as a pointer, which keeps what it names from being erased. */
function storedLog({ entries, state }: DraftLog): Template {
  const template: (string | number)[] = [];
  for (const entry of entries) {
    if (entry.kind === "call") template.push("[lagan:", entry.record, ` call] ${entry.text}\n`);
    else template.push(entry.kind === "log" ? `[lagan:${entry.id} log]\n${entry.text}\n` : `${entry.text}\n`);
  }
  return [...template, state && `${state}\n`];
}

function finishLog(log: Log, draft: DraftLog, ids: readonly string[], advice: RecallAdvice): string {
  const id = ids[draft.piece]!;
  const lineIds: string[] = [];
  const lines = draft.entries.flatMap((entry) => {
    if (entry.kind !== "call") return entry.kind === "log" ? entry.said.map(saidEntry) : entry.text;
    if (log.brief) return [];
    lineIds.push(ids[entry.record]!.slice(0, LINE_ID_CHARS));
    return `${lineIds.at(-1)} ${entry.text}`;
  });
  if (log.brief) lines.push(callsPointer(id, log.calls));
  if (draft.state) lines.push(draft.state);
  const { toolUseId = "", outcome, chars } = log.host;
  const after = outcome === "error" ? outcome : chars === 0 ? "nothing" : "output";
  const howToRecall = log.guided ? advice(lineIds[0] ?? id) : undefined;
  return logText({ id, toolUseId, after, howToRecall }, lines.join("\n"));
}

/** Goes through the conversation once, in order, since a fork reads each text from its file. */
class Drafter {
  readonly pieceOf = new Map<Block, number>();
  /** The text of each block whose pointer quotes it. */
  readonly quoted = new Map<Block, string>();
  readonly logs = new Map<Log, DraftLog>();
  readonly #source: CutSource;
  readonly #replaced: ReadonlyMap<Block, Replacement>;
  readonly #state = new WorkState();
  /** An old listing also names notes that were not put back. The first log's copy points to it, which keeps those. */
  readonly #listings: string[];
  #pieces = 0;
  #turn = 0;

  constructor({ replacements, logs }: Cut, source: CutSource) {
    this.#source = source;
    this.#replaced = new Map(replacements.map((each) => [each.block, each]));
    const { listings = [], logs: unordered = [] } = source.unfolded ?? {};
    this.#listings = listings.map((id) => `[lagan:${id} all that an earlier fold took]\n`);
    for (const piece of unordered) this.#store(piece);
    if (listings.length > 0) this.#store({ template: [...this.#listings], holds: listings });
    const logAt = new Map(
      logs.flatMap((log) =>
        [log.host, ...log.rounds.map(([first]) => first!)].map(({ step }) => [step, log]),
      ),
    );
    const lastStep = [...logAt.keys()].at(-1) ?? -Infinity;
    for (const step of stepsOf(source.blocks)) {
      const number = step[0]!.step;
      const entries = this.#seeStep(step, number <= lastStep);
      const log = logAt.get(number);
      if (log) this.#addToLog(log, number, entries);
      if (step.some(({ kind }) => kind === "prompt")) this.#turn++;
    }
  }

  #store(piece: Piece): number {
    this.#source.store(piece);
    return this.#pieces++;
  }

  #addToLog(log: Log, step: number, entries: readonly Entry[]): void {
    const draft = this.logs.get(log) ?? { entries: [], state: "", piece: -1 };
    this.logs.set(log, draft);
    draft.entries.push(...entries);
    if (step !== (log.rounds.at(-1)?.[0] ?? log.host).step) return;
    if (log.stateUnits > 0) draft.state = this.#state.text();
    draft.piece = this.#store({
      template: [...storedLog(draft), ...this.#listings.splice(0)],
      carrier: log.host.toolUseId,
    });
  }

  /** Stores what the cut takes from a step, and returns what a log would say of it. */
  #seeStep(step: readonly Block[], followsState: boolean): Entry[] {
    const texts = new Map<Block, string>();
    const textOf = (block: Block): string =>
      texts.get(block) ?? texts.set(block, this.#source.textOf(block)).get(block)!;
    for (const block of step) {
      const replacement = this.#replaced.get(block);
      if (replacement) this.pieceOf.set(block, this.#store({ block }));
      if (replacement?.as === "quoted") this.quoted.set(block, textOf(block));
    }
    const isFolded = step.some((block) => block.kind === "call" && this.#replaced.has(block));
    const entries: Entry[] = [];
    for (const block of step) {
      if (block.kind === "call") entries.push(...this.#seeCall(block, step, textOf, followsState));
      else if (block.kind === "reply" && isFolded && textOf(block).trim() !== "")
        entries.push({ kind: "said", text: saidEntry(textOf(block)) });
      else if (block.kind === "log" && followsState) {
        const { id, body, said, state } = readLog(textOf(block));
        if (state) this.#state.resume(state);
        if (this.#replaced.has(block)) entries.push({ kind: "log", text: body, said, id });
      }
    }
    return entries;
  }

  #seeCall(
    block: Block,
    step: readonly Block[],
    textOf: CutSource["textOf"],
    followsState: boolean,
  ): Entry[] {
    const call = block.call!;
    const results = resultsOf(block, step);
    const input = once((): JsonObject => asObject(parseJson(textOf(block))) ?? {});
    const outcome = once(() => outcomeOf(results, textOf));
    if (followsState) this.#state.see({ call, results, input, outcome }, textOf);
    const piecesOf = (blocks: readonly Block[]): number[] =>
      blocks.map((each) => this.pieceOf.get(each)).filter((piece) => piece !== undefined);
    const stored = piecesOf(results);
    if (stored.length === 0) return [];
    const { tool, subject, file } = aboutCall(call);
    const isLast = block === step.findLast(({ kind }) => kind === "call");
    const template = recordTemplate({
      tool,
      subject,
      file,
      turn: Math.max(1, this.#turn),
      input: this.pieceOf.get(block),
      results: stored,
      notes: isLast ? piecesOf(step.filter(({ kind }) => kind === "injected")) : [],
    });
    const record = this.#store({ template });
    if (!this.#replaced.has(block)) return [];
    return [{ kind: "call", record, text: callEntry(call, input(), outcome()) }];
  }
}

/**
 * Hands `source.store` all that the cut takes, each call's record, and each log. Returns the function that, given
 * the ids of those pieces, makes the edits. The same plan of the same conversation always gives the same texts.
 */
export function draftCut(cut: Cut, source: CutSource): (ids: readonly string[]) => WrittenCut {
  const { pieceOf, quoted, logs } = new Drafter(cut, source);
  const { advice } = source;
  return (ids) => {
    const idOf = (block: Block): string => ids[pieceOf.get(block)!]!;
    const pointerOf = ({ block, guide }: Replacement): string => {
      const text = quoted.get(block);
      const id = idOf(block);
      return pointerText(
        block,
        id,
        guide ? advice(id) : undefined,
        text === undefined ? undefined : () => text,
      );
    };
    const edits = plannedEdits(cut).map((edit): Edit => {
      if (edit.kind === "remove") return edit;
      const { pointer, log } = edit;
      return {
        kind: "write",
        block: edit.block,
        pointer: pointer && pointerOf(pointer),
        log: log && finishLog(log, logs.get(log)!, ids, advice),
      };
    });
    return {
      edits,
      ids: cut.replacements.map(({ block }) => idOf(block)),
    };
  };
}
