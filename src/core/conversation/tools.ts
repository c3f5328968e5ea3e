// What lagan knows about each client's tools: what a call is about, and what its traffic is worth. It is one
// table, and not part of each client, because a request on the wire need not say which client sent it.
import type { Block, Hold } from "./conversation.ts";
import { asCount, asString, parseJson, type JsonObject } from "../../base/json.ts";
import { isPointer, pointerSubject } from "../cut/pointer.ts";
import { keepsExitCode, shellUse, type Purpose } from "./shell.ts";
import { headline, pathTail } from "../../base/text.ts";

export interface ToolCall {
  readonly id: string;
  readonly name: string;
  /** Claude Code's name for a tool that does the same. */
  readonly family: string;
  /** The file, program or host that the call is about; reports group by it. */
  readonly target: string;
  /** A few words that remind the model which call this was. */
  readonly subject: string;
  readonly purpose: Purpose;
  /** Whether its result is marked as an error if its check fails. */
  readonly showsExitCode?: boolean;
  /** The lines that a Read asked for, first and last. */
  readonly readLines: readonly [number, number] | undefined;
  /** The hold on the result. */
  readonly hold: Hold;
  readonly inputHold: Hold;
}

const SUBJECT_CHARS = 40;
/** A Read with no limit returns at most this many lines. */
const DEFAULT_READ_LINES = 2000;
const INSTRUCTIONS = /(?:^|[/\\])(?:(?:CLAUDE(?:\.local)?|AGENTS|SKILL)\.md|\.claude[/\\]rules[/\\].+)$/;
const laganCommand = (rest: string): RegExp => new RegExp(String.raw`\blagan(?:\.js['"]?)? ${rest}`);
const RECALL_COMMAND = laganCommand("recall (?:[0-9a-f]{6}|--grep)");
const SEARCH_COMMAND = laganCommand("search (.*)");
/** As each client names it. */
const SEARCH_TOOL = /(?:^|__|^past_|^lagan_)search$/;
const RECALL_TARGET = "lagan recall";
const PLAN = /[/\\]\.claude[/\\]plans[/\\]/;

/** Holds on a tool's result and input, where they differ from none. */
const HOLDS: ReadonlyMap<string, readonly [result: Hold, input: Hold]> = new Map([
  ["AskUserQuestion", ["always", "always"]],
  ["SendUserMessage", ["always", "always"]],
  // On resume the client rebuilds its scheduled jobs and its task list from these.
  ["CronCreate", ["always", "always"]],
  ["CronDelete", ["always", "always"]],
  ["ScheduleWakeup", ["always", "always"]],
  ["TodoWrite", ["none", "always"]],
  ["Skill", ["always", "always"]],
  ["ToolSearch", ["always", "always"]],
  ["ExitPlanMode", ["valued", "valued"]],
  ["Agent", ["valued", "none"]],
  ["Task", ["valued", "none"]],
  ["TaskOutput", ["valued", "none"]],
  ["AgentOutputTool", ["valued", "none"]],
]);

/** What Codex, pi and opencode call the same tools. */
const FAMILIES: ReadonlyMap<string, string> = new Map([
  ...["bash", "shell", "shell_command", "exec_command", "local_shell_call"].map(
    (name) => [name, "Bash"] as const,
  ),
  ...["Read", "Write", "Edit", "Grep", "Glob", "Skill", "Task", "TodoWrite"].map(
    (name) => [name.toLowerCase(), name] as const,
  ),
  ["list", "LS"],
  ["ls", "LS"],
  ["find", "Glob"],
  ["apply_patch", "Edit"],
  ["subagent", "Task"],
  ["question", "AskUserQuestion"],
  ["request_user_input", "AskUserQuestion"],
  ["update_plan", "TodoWrite"],
  ["tool_search_call", "ToolSearch"],
  ["wait_agent", "TaskOutput"],
]);

/** Codex can give a command as its words, often those of `bash -lc SCRIPT`. */
function commandOf({ command, cmd }: JsonObject): string | undefined {
  if (!Array.isArray(command)) return asString(command ?? cmd);
  return command.length === 3 && /^-l?c$/.test(String(command[1])) ? String(command[2]) : command.join(" ");
}

export function isInstructions(file: string | undefined): boolean {
  return file !== undefined && INSTRUCTIONS.test(file);
}

function holdsOf(name: string, file: string | undefined, command = ""): readonly [Hold, Hold] {
  if (isInstructions(name === "Read" ? file : /^cat +["']?([^\s"']+)["']?$/.exec(command)?.[1]))
    return ["always", "none"];
  if (file && PLAN.test(file)) return ["valued", "valued"];
  return HOLDS.get(name) ?? ["none", "none"];
}

function readLines(input: JsonObject): readonly [number, number] | undefined {
  // Pages of a PDF are no line range.
  if (input.pages !== undefined) return undefined;
  const first = Math.max(1, asCount(input.offset));
  return [first, first - 1 + (asCount(input.limit) || DEFAULT_READ_LINES)];
}

const patchedFiles = (patch: string): string[] =>
  Array.from(patch.matchAll(/\*\*\* (?:Add|Update|Delete) File: ([^\n\\]+)/g), ([, file]) => file!);

/** In Codex's code mode a call is a script. This is what it does, if that is to use one kind of tool. */
function scripted(script: string): readonly [name: string, input: JsonObject] | undefined {
  const [name, other] = new Set(script.match(/(?<=\btools\.)\w+(?=\()/g));
  if (name === undefined || other !== undefined || name === "exec") return undefined;
  const commands = Array.from(
    script.matchAll(/\bcmd"?: *("(?:[^"\\]|\\.)*")/g),
    ([, text]) => asString(parseJson(text!)) ?? "?",
  );
  return [name, commands.length > 0 ? { cmd: commands.join("\n") } : { input: script }];
}

export function describeCall(id: string, name: string, input: JsonObject): ToolCall {
  const inner = name === "exec" ? scripted(asString(input.input) ?? "") : undefined;
  if (inner) return { ...describeCall(id, ...inner), name };
  const family = FAMILIES.get(name) ?? name;
  const named = /^(?:read|write|edit)$/.test(name) ? asString(input.path) : undefined;
  const patched =
    name === "apply_patch" ? patchedFiles(asString(input.input ?? input.patchText) ?? "")[0] : undefined;
  const file =
    asString(input.file_path) ??
    asString(input.notebook_path) ??
    asString(input.filePath) ??
    named ??
    patched;
  const command = commandOf(input);
  let target = "";
  let subject = "";
  let purpose: Purpose = "other";
  if (file !== undefined) {
    target = file;
    subject = pathTail(file, SUBJECT_CHARS);
  } else if (command !== undefined && isPointer(command)) {
    // The command's own pointer kept its first words.
    subject = pointerSubject(command);
    target = shellUse(subject).head;
  } else if (command !== undefined) {
    const use = shellUse(command);
    target = RECALL_COMMAND.test(command) ? RECALL_TARGET : headline(use.head, SUBJECT_CHARS);
    subject = headline(command.replace(/^cd \S+ *(?:&&|;|\n)/, ""), SUBJECT_CHARS);
    if (family === "Bash") purpose = use.purpose;
  } else {
    const about = [input.url, input.pattern, input.query, input.skill, input.description, input.path];
    subject = headline(about.find((value) => typeof value === "string") ?? "", SUBJECT_CHARS);
    target = /^https?:\/\/([^/]+)/.exec(subject)?.[1] ?? subject;
    if (family === "Glob" || family === "LS") purpose = "listing";
    if (name === "Grep") purpose = input.output_mode === "content" ? "inspection" : "listing";
  }
  const [hold, inputHold] = holdsOf(family, file, command);
  return {
    id,
    name,
    family,
    target,
    subject,
    purpose,
    showsExitCode: purpose === "check" && name === "Bash" && keepsExitCode(command ?? ""),
    readLines: family === "Read" && file !== undefined ? readLines(input) : undefined,
    hold,
    inputHold,
  };
}

/** Whether a call fetches cut content back, through the plugin's tool or the shell. */
export function isRecall({ family, target }: ToolCall): boolean {
  return /lagan__?recall$/.test(family) || target === RECALL_TARGET;
}

/** Whether a call has lagan search for these words, through its tool or the shell. */
export function isSearchFor({ name }: ToolCall, input: string, words: readonly string[]): boolean {
  if (!SEARCH_TOOL.test(name)) {
    const given = SEARCH_COMMAND.exec(input)?.[1];
    return given !== undefined && words.every((word) => given.includes(word));
  }
  const typed = words.join(" ").trim();
  return input.split("\n").some((line) => line.trim().split(/\s+/).join(" ") === typed);
}

/** Whether a tool can fetch cut content back. */
export function canRecall(name: string): boolean {
  return name.endsWith("lagan__recall") || name === "PowerShell" || (FAMILIES.get(name) ?? name) === "Bash";
}

/** Whether a block is the part of an edit that repeats the lines to be replaced. */
export function quotesLines({ kind, label, call }: Block): boolean {
  return (
    /^old(?:_string|String|Text)$/.test(label) || (kind === "call" && call?.name.endsWith("Edit") === true)
  );
}

/** Whether a block holds a file's text, as the model read it or wrote it. */
export function fileCopyIn({ kind, call }: Block): "read" | "written" | undefined {
  if (kind === "result" && call?.family === "Read") return "read";
  return kind === "input" && call?.family === "Write" ? "written" : undefined;
}

/** Whether a block is what a subagent or a background task reported. */
export function isReport({ kind, call, label }: Block): boolean {
  if (kind === "injected") return label === "task notification";
  return kind === "result" && /^(?:Agent|Task|TaskOutput|AgentOutputTool)$/.test(call?.family ?? "");
}

/** Only the latest of these matters: it replaces the whole list. */
export const setsTaskList = ({ family }: ToolCall): boolean => family === "TodoWrite";

export const changesFile = ({ family }: ToolCall): boolean => /Edit$|^Write$/.test(family);

/** What an index says that a call did. */
export function verbOf(call: ToolCall): string {
  if (changesFile(call)) return "changed";
  if (call.family === "Read") return "read";
  if (call.family === "Bash" || call.family === "PowerShell") return "ran";
  return call.name
    .replace(/^mcp__.*__/, "")
    .replace(/[^\w-]/g, "_")
    .slice(0, SUBJECT_CHARS);
}

/** The files that a call reads or changes. `input` is all the text of its input. */
export function filesOf(call: ToolCall, input: string): string[] {
  const patched = patchedFiles(input);
  if (patched.length > 0) return patched;
  if (call.family === "Read" || changesFile(call)) return [call.target];
  return call.purpose === "inspection" ? input.split(/[\s"';|&<>]+/) : [];
}
