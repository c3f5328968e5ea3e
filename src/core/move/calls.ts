// What a move says of the calls that it is shown in order: each one's entries, and where they left the work.
import { asArray, asObject, asString, type JsonObject } from "../../base/json.ts";
import { headline } from "../../base/text.ts";
import { isMedia, type Block, type Facts } from "../conversation/conversation.ts";
import { parseOutput, wasStopped, type Output } from "../conversation/outputs.ts";
import { REMINDER_TAG } from "../conversation/reminders.ts";
import type { ToolCall } from "../conversation/tools.ts";
import { formatCallEntry, type CallOutcome } from "../cut/log-line.ts";
import { QUOTE_INDENT, STATE_HEADING } from "../cut/log-text.ts";
import { describeSize } from "../cut/pointer.ts";
import { WorkState } from "../cut/work-state.ts";
import type { HistoryEntry, Words } from "./entries.ts";

const ITEM_CHARS = 200;
const MOST_ITEMS = 30;
const ENDING = / => (?:(error)|exit (-?\d+))(?:[,:]|$)/;
const ENDING_FIRST = new RegExp(`^${ENDING.source}`);
const POLLED = /\b(?:session|cell)_id[\\":\s]+(\w+)/;
const REFUSED_WITH_WORDS =
  /^(?:The user doesn't want to|Permission (?:to use|for this))[^]{0,600}?the user said:\s*/i;

interface MovedCall {
  readonly call: ToolCall;
  readonly input: JsonObject;
  readonly results: readonly Block[];
  readonly textOf: (block: Block) => string;
  /** Set if the client reported it elsewhere than in the result. */
  readonly exitCode: string | undefined;
  /** The position of its record among the stored pieces. */
  readonly record: number;
}

type AskedCall = Pick<MovedCall, "call" | "input">;

const askedLine = ({ call, input }: AskedCall): string =>
  formatCallEntry(call, input, { words: "", lines: [] });

/** What the client put around each part of a result. */
const parseOutputs = ({ call, results, textOf }: MovedCall): Output[] =>
  results.map((block) => parseOutput(textOf(block), call, block.outcome === "error"));

/** The id of the background work that a call started, or that Codex reports as still running. */
const findStartedTask = ({ results }: MovedCall, outputs: readonly Output[]): string | undefined =>
  results[0]?.facts?.startedTask ?? outputs.map(({ running }) => running?.split(" ").at(-1)).find(Boolean);

/** How a call ended, in a word or two. A moved history quotes no output, so this is all that it says of a result. */
function describeEnding(moved: MovedCall, outputs: readonly Output[]): string {
  const { call, results } = moved;
  if (results.length === 0) return "no result";
  const codes = [moved.exitCode, ...outputs.map(({ exitCode }) => exitCode)];
  // A script can run several commands.
  const exitCode = codes.find((code) => Number(code ?? 0) !== 0);
  if (exitCode !== undefined) return `exit ${exitCode}`;
  if (results.some((block) => wasStopped(moved.textOf(block), call))) return "interrupted";
  if (results.some(({ outcome }) => outcome === "error")) return "error";
  if (findStartedTask(moved, outputs) !== undefined) return "went on in the background";
  // No error is not an exit code of 0: clients also report none for a search that finds nothing, or a cleared result.
  return codes.includes("0") ? "exit 0" : "ok";
}

/** How a call ended, by its line in a stored log or history. */
export function parseEnding(
  line: string,
  call: ToolCall,
  input: JsonObject,
): { failed: boolean; exitCode: string | undefined } {
  const asked = askedLine({ call, input });
  // A command can itself contain ` => `, so the ending is looked for right after it where that can be told.
  const found = line.startsWith(asked) ? ENDING_FIRST.exec(line.slice(asked.length)) : ENDING.exec(line);
  const [, error, exitCode] = found ?? [];
  return { failed: error !== undefined || Number(exitCode ?? 0) !== 0, exitCode };
}

/** What was said through a call: a plan, a message to the user, or the user's answer or reason for refusing. */
function wordsInCall({ call, input, results, textOf }: MovedCall): Words[] {
  const said = (by: Words["by"], text: string | undefined): Words[] =>
    text?.trim() ? [{ kind: "words", by, text, inCall: true }] : [];
  const [result] = results;
  const ownText = (): string => textOf(result!).split(REMINDER_TAG, 1)[0]!.trimEnd();
  if (result?.outcome === "error") {
    const refusal = REFUSED_WITH_WORDS.exec(ownText())?.[0];
    return said("user", refusal && ownText().slice(refusal.length));
  }
  if (call.family === "ExitPlanMode") return said("assistant", asString(input.plan));
  if (call.family === "SendUserMessage") return said("assistant", asString(input.message));
  return result && call.family === "AskUserQuestion" ? said("user", ownText()) : [];
}

function openItems({ todos, plan }: JsonObject): string[] {
  return asArray(todos ?? plan).flatMap((item) => {
    const { content, step, status } = asObject(item) ?? {};
    if (status === "completed" || status === "cancelled") return [];
    return `${status === "in_progress" ? "in progress" : "to do"}: ${headline(asString(content ?? step) ?? "", ITEM_CHARS)}`;
  });
}

/** Is shown a session's calls in order. It gives each its entries, and keeps track of where the work stands. */
export class CallTeller {
  readonly work = new WorkState({ listsEveryFile: true });
  /** Each call whose work goes on, by the task's id. */
  readonly #running = new Map<string, AskedCall>();
  #toDo: string[] = [];

  /** Takes note of the background tasks that a block reports as ended. */
  seeFacts({ endedTasks = [] }: Facts = {}): void {
    for (const id of endedTasks) this.#running.delete(id);
  }

  /** Returns the call's line, and then anything that was said through it. */
  see(moved: MovedCall): HistoryEntry[] {
    const { call, input, results, textOf, record } = moved;
    const outputs = parseOutputs(moved);
    const words = [
      describeEnding(moved, outputs),
      ...results.filter(isMedia).slice(0, 3).map(describeSize),
    ].join(", ");
    const outcome: CallOutcome = { words, lines: [] };
    const seeWork = (asked: AskedCall): void =>
      this.work.see({ call: asked.call, results, input: () => asked.input, outcome: () => outcome }, textOf);
    seeWork(moved);
    this.seeFacts(results[0]?.facts);
    const task = findStartedTask(moved, outputs);
    if (task === undefined) {
      // Codex reports the end of a command when it is asked about its process.
      const polled = POLLED.exec(JSON.stringify(input))?.[1] ?? "";
      const started = this.#running.get(polled);
      if (started?.call.purpose === "check") seeWork(started);
      this.#running.delete(polled);
    } else if (!this.#running.has(task)) this.#running.set(task, { call, input });
    if (call.family === "TodoWrite" && results[0]?.outcome !== "error") this.#toDo = openItems(input);
    return [
      { kind: "call", text: formatCallEntry(call, input, outcome), piece: record },
      ...wordsInCall(moved),
    ];
  }

  /** The background work of which no end was reported. */
  get running(): string[] {
    return Array.from(this.#running.values(), askedLine);
  }

  /** The note on where the work stands, with the open to-dos and background work. Empty if there is nothing to tell. */
  state(): string {
    const running = this.running
      .slice(-MOST_ITEMS)
      .map((line) => `not known to have ended, and out of your reach here: ${line}`);
    const more = [...this.#toDo.slice(0, MOST_ITEMS), ...running];
    const work = this.work.text();
    return more.length === 0 ? work : [work || STATE_HEADING, ...more].join(`\n${QUOTE_INDENT}`);
  }
}
