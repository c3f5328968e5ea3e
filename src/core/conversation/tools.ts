// What lagan knows about each client's tools: what a call is about, and what its traffic is worth. It is one
// table, and not part of each client, because a request on the wire need not say which client sent it.
import type { Block, Hold } from "./conversation.ts";
import { asCount, asString, parseJson, type JsonObject } from "../../base/json.ts";
import { isInstructions } from "./documents.ts";
import { filesPrinted, keepsExitCode, shellUse, type Purpose } from "./shell.ts";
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
  /** The documents whose text its result holds: paths, a URL, or `issue 12`. */
  readonly reads: readonly string[];
  /** It asked for all of them, and not for some lines. */
  readonly readsWhole: boolean;
  /** The background task that it asks about or stops. */
  readonly taskId: string | undefined;
  /** The hold on the result. */
  readonly hold: Hold;
  readonly inputHold: Hold;
}

const SUBJECT_CHARS = 40;
/** A Read with no limit returns at most this many lines. */
const DEFAULT_READ_LINES = 2000;
const laganCommand = (rest: string): RegExp => new RegExp(String.raw`\blagan(?:\.(?:js|cmd)['"]?)? ${rest}`);
const RECALL_COMMAND = laganCommand("recall (?:[0-9a-f]{6}|--grep)");
const SEARCH_COMMAND = laganCommand("search (.*)");
/** As each client names it. */
const SEARCH_TOOL = /(?:^|__|^past_|^lagan_)search$/;
const RECALL_TARGET = "lagan recall";
/** Looking for printed files takes a second pass over a script, so only one that may name a document gets it. */
const MAY_NAME_DOCUMENT = /\.(?:mdx?|txt|rst|adoc|org|ya?ml|json|proto|html)\b/;
const NOTHING_READ: readonly string[] = [];

/** Holds on a tool's result and input, where they differ from none. */
const HOLDS: ReadonlyMap<string, readonly [result: Hold, input: Hold]> = new Map([
  ["AskUserQuestion", ["always", "always"]],
  ["SendUserMessage", ["always", "always"]],
  // On resume the client rebuilds its scheduled jobs from these.
  ["CronCreate", ["always", "always"]],
  ["CronDelete", ["always", "always"]],
  ["ScheduleWakeup", ["always", "always"]],
  ["Skill", ["always", "always"]],
  ["ToolSearch", ["always", "always"]],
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
  ["patch", "Edit"],
  ["subagent", "Task"],
  ["question", "AskUserQuestion"],
  ["request_user_input", "AskUserQuestion"],
  ["update_plan", "TodoWrite"],
  ["tool_search_call", "ToolSearch"],
  ["wait_agent", "TaskOutput"],
]);

/** Codex can give a command as its words, often those of `bash -lc SCRIPT`. */
export function commandOf({ command, cmd }: JsonObject): string | undefined {
  if (!Array.isArray(command)) return asString(command ?? cmd);
  return command.length === 3 && /^-l?c$/.test(String(command[1])) ? String(command[2]) : command.join(" ");
}

function documentsRead(family: string, named: string | undefined, command: string): readonly string[] {
  if (named !== undefined) return family === "Read" || family === "WebFetch" ? [named] : NOTHING_READ;
  const issue = /\bgh issue view \D{0,200}?(\d+)\b/.exec(command)?.[1];
  if (issue) return [`issue ${issue}`];
  return MAY_NAME_DOCUMENT.test(command) ? filesPrinted(command) : NOTHING_READ;
}

function readLines(input: JsonObject): readonly [number, number] | undefined {
  // Pages of a PDF are no line range.
  if (input.pages !== undefined) return undefined;
  const first = Math.max(1, asCount(input.offset));
  return [first, first - 1 + (asCount(input.limit) || DEFAULT_READ_LINES)];
}

export const patchedFiles = (patch: string): string[] =>
  Array.from(patch.matchAll(/\*\*\* (?:Add|Update|Delete) File: ([^\n\\]+)/g), ([, file]) => file!);

/** In Codex's code mode a call is a script. These are the shell commands in it, one on each line. */
export function commandsInScript(name: string, { input }: JsonObject): string {
  const script = (name === "exec" && asString(input)) || "";
  const quoted = script.matchAll(/\bcmd"?: *(?:("(?:[^"\\]|\\.)*")|'((?:[^'\\]|\\.)*)'|`([^`]*)`)/g);
  return Array.from(quoted, ([, json, single, template]) =>
    json ? (asString(parseJson(json)) ?? "?") : (single ?? template),
  ).join("\n");
}

/** What such a script does, if that is to use one kind of tool. */
function scripted(script: string): readonly [name: string, input: JsonObject] | undefined {
  const [name, other] = new Set(script.match(/(?<=\btools\.)\w+(?=\()/g));
  if (name === undefined || other !== undefined || name === "exec") return undefined;
  const cmd = commandsInScript("exec", { input: script });
  return [name, cmd ? { cmd } : { input: script }];
}

/** A call's input. For a script that uses one kind of tool, the input that it gives that tool. */
export const innerInput = ({ name }: ToolCall, input: JsonObject): JsonObject =>
  (name === "exec" ? scripted(asString(input.input) ?? "")?.[1] : undefined) ?? input;

export const takesPatch = ({ name }: ToolCall): boolean => /^(?:exec|(?:apply_)?patch)$/.test(name);

/** The patch in a call's input, or in the quotes of a script. Empty if it has none. */
export function patchIn(call: ToolCall, input: JsonObject): string {
  const text = asString(input.input ?? input.patchText) ?? "";
  const start = text.indexOf("*** Begin Patch");
  if (start < 0 || !takesPatch(call)) return "";
  const patch = text.slice(start);
  return patch.startsWith("*** Begin Patch\\n")
    ? patch.replace(/\\(.)/g, (_, letter: string) => (letter === "n" ? "\n" : letter === "t" ? "\t" : letter))
    : patch;
}

export function describeCall(id: string, name: string, input: JsonObject): ToolCall {
  const inner = name === "exec" ? scripted(asString(input.input) ?? "") : undefined;
  if (inner) return { ...describeCall(id, ...inner), name };
  const family = FAMILIES.get(name) ?? name;
  const named = /^(?:read|write|edit)$/.test(name) ? asString(input.path) : undefined;
  const patched = /^(?:apply_)?patch$/.test(name)
    ? patchedFiles(asString(input.input ?? input.patchText) ?? "")[0]
    : undefined;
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
  const reads = documentsRead(family, file ?? asString(input.url), command ?? commandsInScript(name, input));
  const [hold, inputHold] = HOLDS.get(family) ?? [reads.some(isInstructions) ? "always" : "none", "none"];
  return {
    id,
    name,
    family,
    target,
    subject,
    purpose,
    showsExitCode: purpose === "check" && name === "Bash" && keepsExitCode(command ?? ""),
    readLines: family === "Read" && file !== undefined ? readLines(input) : undefined,
    reads,
    readsWhole: command === undefined ? !input.offset && !input.limit : /^cat [^|;&]*$/.test(command),
    taskId: asString(input.task_id ?? input.bash_id ?? input.shell_id),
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

export const isShell = ({ family }: ToolCall): boolean => family === "Bash" || family === "PowerShell";

/** Codex also has tools that ask what a command has printed since, and that run scripts. */
export const printsLikeShell = (call: ToolCall): boolean =>
  isShell(call) || /^(?:write_stdin|wait|exec)$/.test(call.family);

export const changesFile = ({ family }: ToolCall): boolean => /Edit$|^Write$/.test(family);

/** The files that a call reads or changes. `input` is all the text of its input. */
export function filesOf(call: ToolCall, input: string): string[] {
  const patched = patchedFiles(input);
  if (patched.length > 0) return patched;
  if (call.family === "Read" || changesFile(call)) return [call.target];
  return call.purpose === "inspection" ? input.split(/[\s"';|&<>]+/) : [];
}
