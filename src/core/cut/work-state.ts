// Where the work stood: the files changed, the commits, the open tasks and the last check. A cut's last log ends
// with this, since the lines that show it may be spread over many logs, or have become a pointer.
import { asString, type JsonObject } from "../../base/json.ts";
import { headline, inert, pathTail } from "../../base/text.ts";
import type { Block } from "../conversation/conversation.ts";
import { runsCheck } from "../conversation/shell.ts";
import {
  changesFile,
  readCommand,
  scriptedCommands,
  isShell,
  patchedFiles,
  findPatch,
  takesPatch,
  type ToolCall,
} from "../conversation/tools.ts";
import { COMMIT_LINE } from "./gist.ts";
import { formatCallEntry, type CallOutcome } from "./log-line.ts";
import { QUOTE_INDENT, STATE_HEADING } from "./log-text.ts";

const MOST_FILES = 30;
const MOST_COMMITS = 10;
const MOST_TASKS = 20;
const FILE_CHARS = 40;
const ITEM_CHARS = 100;
const CHECK_CHARS = 400;
export const MOST_STATE_CHARS = 5500;

const STALE_CHECK = "last check, before the latest edit";
const COMMITS = /\bgit\b[^\n;&|]{0,200} commit\b/;
/** The first line of a commit's message, given in a here-document or after `-m`. */
const COMMIT_SUBJECT =
  /\bcommit\b[^\n]*?(?:<<-?\s*['"]?\w+['"]?[^\n]*\n\s*(.+)|-\w*m\s*(["'])(?!\$\()(.+?)(?:\2|$))/m;

const SUBJECT_WITHIN_CHARS = 600;

/** The latest of a list, with a mark if there were more. */
const keepLatest = (items: Iterable<string>, most: number): string[] => {
  const all = [...items];
  return all.length > most ? ["…", ...all.slice(-most)] : all;
};

/** Reading takes time, so the input and the outcome are asked for only where they matter. */
interface SeenCall {
  readonly call: ToolCall;
  readonly results: readonly Block[];
  readonly input: () => JsonObject;
  readonly outcome: () => CallOutcome;
}

/** Whether a call is a shell command that may have done more than look. */
const isDoingCommand = (call: ToolCall): boolean =>
  isShell(call) && (call.purpose === "check" || call.purpose === "other");

/** Is shown a conversation's calls in order, and can say at any point where the work stood. */
export class WorkState {
  #files = new Set<string>();
  #commits: string[] = [];
  /** By each one's number. */
  #tasks = new Map<string, string>();
  /** Only the last of many checks is ever told, so its line is made when it is asked for. */
  #check: (() => string | undefined) | undefined;
  #editedSinceCheck = false;
  readonly #listsEveryFile: boolean;

  /** A log names only the latest files, by the ends of their paths, since the calls around it show the rest. */
  constructor({ listsEveryFile = false } = {}) {
    this.#listsEveryFile = listsEveryFile;
  }

  get files(): string[] {
    return [...this.#files];
  }

  /** Starts again from the lines with which an earlier log ends. */
  resume(lines: readonly string[]): void {
    const listed = (name: string): string[] =>
      lines.flatMap((line) => (line.startsWith(`${name}: `) ? line.slice(name.length + 2) : []));
    this.#files = new Set(listed("files edited").flatMap((line) => line.split(", ")));
    this.#commits = listed("commit");
    this.#tasks = new Map(listed("open task").map((task) => [/\d+/.exec(task)?.[0] ?? "", task]));
    this.#editedSinceCheck = listed(STALE_CHECK).length > 0;
    const [check] = listed(this.#editedSinceCheck ? STALE_CHECK : "last check");
    this.#check = () => check;
  }

  /** Takes note of the next call. `textOf` is asked only for the result that numbers a new task. */
  see({ call, results, input, outcome }: SeenCall, textOf: (block: Block) => string): void {
    const [result] = results;
    if (!result) return;
    const worked = results.every((part) => part.outcome !== "error");
    const isScript = call.family === "exec";
    if (worked && (changesFile(call) || isScript)) this.#seeEdit(call, input);
    if (isScript || isDoingCommand(call)) this.#seeCommand(call, input(), worked, outcome);
    else if (worked && call.family === "TaskCreate") {
      const number = /#(\d+)/.exec(textOf(result))?.[1];
      if (number) this.#tasks.set(number, headline(`#${number} ${asString(input().subject)}`, ITEM_CHARS));
    } else if (worked && call.family === "TaskUpdate") {
      const { taskId, status } = input();
      if (status === "completed" || status === "deleted") this.#tasks.delete(String(taskId));
    }
  }

  #seeEdit(call: ToolCall, input: SeenCall["input"]): void {
    const patched = takesPatch(call) ? patchedFiles(findPatch(call, input())).map(({ file }) => file) : [];
    const files = this.#listsEveryFile ? patched : patched.map((file) => pathTail(file, FILE_CHARS));
    const own = this.#listsEveryFile ? inert(call.target) : call.subject;
    for (const file of files.length === 0 && changesFile(call) ? [own] : files) {
      // A file that is edited again moves to the end of the list.
      this.#files.delete(file);
      this.#files.add(file);
      this.#editedSinceCheck = true;
    }
  }

  #seeCommand(call: ToolCall, input: JsonObject, worked: boolean, outcome: () => CallOutcome): void {
    const command = readCommand(input) ?? scriptedCommands(call.name, input);
    if (call.purpose === "check" || runsCheck(command)) {
      this.#editedSinceCheck = false;
      this.#check = () =>
        headline(formatCallEntry(call, input, outcome()).replace(/\n\s*/g, " ⏎ "), CHECK_CHARS);
    }
    const at = command.search(COMMITS);
    if (at < 0) return;
    const { lines } = outcome();
    const made = lines.flatMap((line) => COMMIT_LINE.exec(line)?.slice(1).join(" ") ?? []);
    const [, inDocument, , afterFlag] =
      COMMIT_SUBJECT.exec(command.slice(at, at + SUBJECT_WITHIN_CHARS)) ?? [];
    const subject = inDocument ?? afterFlag;
    // A quiet commit prints nothing, so only its exit code shows that it was made.
    if (made.length === 0 && subject && worked && !lines.some((line) => line.includes("nothing to commit")))
      made.push(subject);
    for (const commit of made) this.#commits.push(headline(commit, ITEM_CHARS));
  }

  /** The note on where the work stands, under its heading. Empty if there is nothing to tell. */
  text(): string {
    const files = keepLatest(this.#files, this.#listsEveryFile ? Infinity : MOST_FILES);
    const check = this.#check?.();
    const lines = [
      ...(this.#files.size > 0 ? [`files edited: ${files.join(", ")}`] : []),
      ...keepLatest(this.#commits, MOST_COMMITS).map((commit) => `commit: ${commit}`),
      ...[...this.#tasks.values()].slice(0, MOST_TASKS).map((task) => `open task: ${task}`),
      ...(check ? [`${this.#editedSinceCheck ? STALE_CHECK : "last check"}: ${check}`] : []),
    ];
    return lines.length > 0 ? [STATE_HEADING, ...lines].join(`\n${QUOTE_INDENT}`) : "";
  }
}

/** What one item of the note weighs on average, in the estimator's units. */
const ITEM_UNITS = { file: 18, task: 16, commit: 32, check: 100 };

/** What the note on where the work stood after `untilStep` is likely to weigh. It reads no text. */
export function estimateStateUnits(blocks: readonly Block[], untilStep: number): number {
  const files = new Set<string>();
  let commands = 0;
  let tasks = 0;
  let earlier = 0;
  for (const { kind, call, step, facts } of blocks) {
    if (step > untilStep) break;
    earlier = facts?.log?.stateUnits || earlier;
    if (kind !== "call" || !call) continue;
    if (changesFile(call)) files.add(call.subject);
    else if (call.family === "TaskCreate") tasks++;
    else if (isDoingCommand(call)) commands++;
  }
  const filesUnits = Math.min(files.size, MOST_FILES) * ITEM_UNITS.file;
  // About half of them are still open.
  const taskUnits = Math.min(tasks / 2, MOST_TASKS) * ITEM_UNITS.task;
  // About one such command in eight is a commit.
  const commitUnits = Math.min(commands / 8, MOST_COMMITS) * ITEM_UNITS.commit;
  const checkUnits = commands > 0 ? ITEM_UNITS.check : 0;
  // A note goes on from that of an earlier log, whose calls are no longer among the blocks.
  return Math.round(Math.max(earlier, filesUnits + commitUnits + taskUnits + checkUnits));
}
