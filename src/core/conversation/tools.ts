// What lagan knows about each client's tools: what a call is about, and what its traffic is worth. It is one
// table, and not part of each client, because a request on the wire need not say which client sent it.
import type { Block, Hold } from "./conversation.ts";
import { asCount, asString, type JsonObject } from "../../base/json.ts";
import { isInstructions } from "./documents.ts";
import { findScriptCommands, findScriptTools, trimsOutput } from "./code-mode.ts";
import { resolvePath } from "./paths.ts";
import type { LineRange } from "./printers.ts";
import { listShownFiles, findPrinted, type Printed } from "./shell-reads.ts";
import { keepsExitCode, classifyScript, type Purpose } from "./shell.ts";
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
  /** What its result is made of, in order. Empty unless some of that is a file's text. */
  readonly printed: readonly Printed[];
  /** The files that it writes, each with the size of its part of the input. */
  readonly changed: readonly { readonly file: string; readonly chars: number }[];
  /** The documents whose text its result holds: paths, a URL, or `issue 12`. */
  readonly reads: readonly string[];
  /** The background task that it asks about or stops. */
  readonly taskId: string | undefined;
  /** It sets the task list, perhaps in a script that does other things too. */
  readonly setsTasks?: boolean;
  /** The hold on the result. */
  readonly hold: Hold;
  readonly inputHold: Hold;
}

const SUBJECT_CHARS = 40;
/** A Read with no limit returns at most this many lines. */
export const DEFAULT_READ_LINES = 2000;
const laganCommand = (rest: string): RegExp => new RegExp(String.raw`\blagan(?:\.(?:js|cmd)['"]?)? ${rest}`);
const RECALL_COMMAND = laganCommand("recall (?:[0-9a-f]{6}|--grep)");
const SEARCH_COMMAND = laganCommand("search (.*)");
/** As each client names it. */
const SEARCH_TOOL = /(?:^|__|^past_|^lagan_)search$/;
const RECALL_TARGET = "lagan recall";
const DOCUMENT = /\.(?:mdx?|txt|rst|adoc|org|ya?ml|json|proto|html)$/;
const NONE: readonly never[] = [];

/** No cut takes the calls or the results of these. On resuming, the client rebuilds its scheduled jobs from the last three. */
const KEPT_TOOL =
  /^(?:AskUserQuestion|SendUserMessage|Skill|ToolSearch|CronCreate|CronDelete|ScheduleWakeup)$/;
/** The results of these are the reports of subagents and background tasks. */
const REPORTING_TOOL = /^(?:Agent|Task|TaskOutput|AgentOutputTool)$/;

/** For each of Claude Code's tools, what Codex, pi and opencode call it. */
const OTHER_NAMES = {
  Bash: ["bash", "shell", "shell_command", "exec_command", "local_shell_call"],
  Read: ["read"],
  Write: ["write"],
  Edit: ["edit", "apply_patch", "patch"],
  Grep: ["grep"],
  Glob: ["glob", "find"],
  LS: ["ls", "list"],
  Skill: ["skill"],
  Task: ["task", "subagent"],
  TaskOutput: ["wait_agent"],
  TodoWrite: ["todowrite", "update_plan"],
  AskUserQuestion: ["question", "request_user_input"],
  ToolSearch: ["tool_search_call"],
};
const FAMILIES = new Map(
  Object.entries(OTHER_NAMES).flatMap(([family, names]) => names.map((name) => [name, family])),
);

/** The shell command in a call's input, if it has one. Codex can give a command as its words, often those of `bash -lc SCRIPT`. */
export function readCommand({ command, cmd }: JsonObject): string | undefined {
  if (!Array.isArray(command)) return asString(command ?? cmd);
  return command.length === 3 && /^-l?c$/.test(String(command[1])) ? String(command[2]) : command.join(" ");
}

function documentsRead(family: string, input: JsonObject, printed: readonly Printed[]): readonly string[] {
  if (family === "WebFetch") return typeof input.url === "string" ? [input.url] : NONE;
  const issue = /\bgh issue view \D{0,200}?(\d+)\b/.exec(readCommand(input) ?? "")?.[1];
  if (issue) return [`issue ${issue}`];
  if (printed.length === 0) return NONE;
  return [...new Set(listShownFiles(printed))].filter((file) => family === "Read" || DOCUMENT.test(file));
}

function readLines(input: JsonObject): LineRange | undefined {
  // Pages of a PDF are no line range.
  if (input.pages !== undefined) return undefined;
  const first = Math.max(1, asCount(input.offset));
  return [first, first - 1 + (asCount(input.limit) || DEFAULT_READ_LINES)];
}

/** The files that a patch changes, as seen from `folder`. One that is a string in a script has its line breaks escaped. */
export function patchedFiles(patch: string, folder = ""): ToolCall["changed"] {
  const header = /\*\*\* Begin Patch\\n/.test(patch)
    ? /\*\*\* (?:Add|Update|Delete) File: ((?:[^\n\\]|\\\\)+)/g
    : /^\*\*\* (?:Add|Update|Delete) File: ([^\r\n]+)/gm;
  const found = [...patch.matchAll(header)];
  return found.map(({ 1: file, index }, i) => ({
    file: resolvePath(folder, file!.replaceAll("\\\\", "\\")),
    chars: (found[i + 1]?.index ?? patch.length) - index,
  }));
}

const resolveWorkdir = (folder: string, workdir: unknown): string =>
  typeof workdir === "string" ? resolvePath(folder, workdir) : folder;

/** A script of Codex's code mode. One that uses a single kind of tool is described as a call of that tool. */
function describeScript(id: string, script: string, folder: string): ToolCall {
  const tools = findScriptTools(script);
  const commands = findScriptCommands(script);
  const cmd = commands.map((command) => command.cmd).join("\n");
  const onlyTool = tools.length === 1 ? tools[0] : undefined;
  const call = describeTool(id, onlyTool ?? "exec", cmd && onlyTool ? { cmd } : { input: script }, folder);
  const outputs = commands.flatMap(({ cmd: each, workdir }): Printed[] => {
    const own = findPrinted(each, resolveWorkdir(folder, workdir));
    return own.length > 0 ? own : [{ name: classifyScript(each).head, isFile: false }];
  });
  for (const name of tools)
    if (!/^(?:exec_command|update_plan|apply_patch)$/.test(name)) outputs.push({ name, isFile: false });
  const shown = trimsOutput(script) ? outputs.map((each) => ({ ...each, lines: undefined })) : outputs;
  const printed = listShownFiles(shown).length > 0 ? shown : NONE;
  const reads = documentsRead("", { cmd }, printed);
  const changed = tools.includes("apply_patch") ? patchedFiles(script, folder) : NONE;
  const hold = reads.some(isInstructions) ? "always" : call.hold;
  return { ...call, name: "exec", printed, changed, reads, hold };
}

/** The shell commands in a script of Codex's code mode, one on each line. Empty for any other call. */
export function scriptedCommands(name: string, { input }: JsonObject): string {
  const commands = name === "exec" && typeof input === "string" ? findScriptCommands(input) : [];
  return commands.map(({ cmd }) => cmd).join("\n");
}

/** A call's input. For a script that uses one kind of tool, the input that it gives that tool. */
export function innerInput({ name }: ToolCall, input: JsonObject): JsonObject {
  const cmd = scriptedCommands(name, input);
  return cmd && findScriptTools(String(input.input)).length === 1 ? { cmd } : input;
}

/** Whether a call's input can hold a patch. */
export const takesPatch = ({ name }: ToolCall): boolean => /^(?:exec|(?:apply_)?patch)$/.test(name);

/** The patch in a call's input, or in the quotes of a script. Empty if it has none. */
export function findPatch(call: ToolCall, input: JsonObject): string {
  const text = asString(input.input ?? input.patchText) ?? "";
  const start = text.indexOf("*** Begin Patch");
  if (start < 0 || !takesPatch(call)) return "";
  const patch = text.slice(start);
  if (!patch.startsWith("*** Begin Patch\\n")) return patch;
  return patch.replace(/\\(.)/g, (_, letter: string) => ({ n: "\n", t: "\t" })[letter] ?? letter);
}

/** Describes a call of any client's tool from its name and input. `folder` is where the client was working, if known. */
export function describeCall(id: string, name: string, input: JsonObject, folder = ""): ToolCall {
  const script = name === "exec" ? asString(input.input) : undefined;
  if (script !== undefined) return describeScript(id, script, folder);
  return describeTool(id, name, input, resolveWorkdir(folder, input.workdir));
}

function describeTool(id: string, name: string, input: JsonObject, folder: string): ToolCall {
  const family = FAMILIES.get(name) ?? name;
  const named = /^(?:read|write|edit)$/.test(name) ? asString(input.path) : undefined;
  const patch = /^(?:apply_)?patch$/.test(name)
    ? (asString(input.input ?? input.patchText) ?? "")
    : undefined;
  const file =
    asString(input.file_path) ??
    asString(input.notebook_path) ??
    asString(input.filePath) ??
    named ??
    (patch === undefined ? undefined : patchedFiles(patch)[0]?.file);
  const command = readCommand(input);
  let target = "";
  let subject = "";
  let purpose: Purpose = "other";
  if (file !== undefined) {
    target = file;
    subject = pathTail(file, SUBJECT_CHARS);
  } else if (command !== undefined) {
    const use = classifyScript(command);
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
  let printed: ToolCall["printed"] = command === undefined ? NONE : findPrinted(command, folder);
  let changed: ToolCall["changed"] = NONE;
  if (patch !== undefined) changed = patchedFiles(patch, folder);
  else if (file !== undefined && family === "Read")
    printed = [{ name: resolvePath(folder, file), isFile: true, lines: readLines(input) }];
  else if (file !== undefined && changesFile({ family }))
    changed = [{ file: resolvePath(folder, file), chars: 1 }];
  const reads = documentsRead(family, input, printed);
  const inputHold = KEPT_TOOL.test(family) ? "always" : "none";
  let hold: Hold = reads.some(isInstructions) ? "always" : inputHold;
  if (REPORTING_TOOL.test(family)) hold = "valued";
  return {
    id,
    name,
    family,
    target,
    subject,
    purpose,
    showsExitCode: purpose === "check" && name === "Bash" && keepsExitCode(command ?? ""),
    printed,
    changed,
    reads,
    taskId: asString(input.task_id ?? input.bash_id ?? input.shell_id),
    setsTasks:
      family === "TodoWrite" || (name === "exec" && String(input.input).includes("tools.update_plan(")),
    hold,
    inputHold,
  };
}

/** Whether a call fetches cut content back, through the plugin's tool or the shell. */
export function isRecall({ family, target }: ToolCall): boolean {
  return /lagan__?recall$/.test(family) || target === RECALL_TARGET;
}

/** Whether a call has lagan search for these words, through its tool or the shell. */
export function searchesWords({ name }: ToolCall, input: string, words: readonly string[]): boolean {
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

/** Whether a block is what a subagent or a background task reported. */
export function isReport({ kind, call, label }: Block): boolean {
  if (kind === "injected") return label === "task notification";
  return kind === "result" && REPORTING_TOOL.test(call?.family ?? "");
}

export const isShell = ({ family }: ToolCall): boolean => family === "Bash" || family === "PowerShell";

/** Whether a result is what commands printed. Besides a shell, Codex has tools that ask what a command has printed since, and that run scripts. */
export const printsLikeShell = (call: ToolCall): boolean =>
  isShell(call) || /^(?:write_stdin|wait|exec)$/.test(call.family);

export const changesFile = ({ family }: Pick<ToolCall, "family">): boolean => /Edit$|^Write$/.test(family);

/** The files that a call reads or changes. */
export const listCallFiles = ({ printed, changed }: ToolCall): string[] => [
  ...listShownFiles(printed),
  ...changed.map(({ file }) => file),
];
