// What a tool call would write or run, as the guard needs to know it. A tool that is not known to be harmless writes.
import { asString, eachString, type JsonObject } from "../../base/json.ts";

interface Effect {
  /** What the call would write, run or hand to another agent. */
  readonly texts: readonly string[];
  /** Text that the call says is already in its files. */
  readonly replaced: readonly string[];
  /** The files that it would write, as it names them. */
  readonly files: readonly string[];
  /** Its texts are for another agent, which can recall a pointer if it is told what to do with it. */
  readonly delegates: boolean;
}

const NO_EFFECT: Effect = { texts: [], replaced: [], files: [], delegates: false };

const SHELL = /^(?:bash|powershell|shell|monitor)$/i;
const DELEGATES = /^(?:agent|task|subagent|sendmessage|spawn_agent)$/i;
/** These only talk to the user, or keep the model's own notes. */
const TALKS =
  /^(?:askuserquestion|question|sendusermessage|todowrite|update_plan|request_user_input|task(?:create|update))$/i;
/** The words in a tool's name that say what it does. An MCP tool gives no other sign. */
const READS = /^(?:recall|search|websearch|grep|glob|find|read|get|list|ls|fetch|webfetch|view|lookup|show)$/;
const WRITES =
  /^(?:write|edit|replace|create|update|set|add|append|insert|put|post|send|save|run|exec|execute)$/;

const FILE_FIELDS = ["file_path", "notebook_path", "filePath", "path"];
const OLD_TEXT_FIELD = /^old_?(?:string|str|text)$/i;
const PATCH_FIELD = /^(?:patch|patchText|diff)$/;
const PATCHED_FILE = /^(?:\*\*\* (?:Add|Update) File: |\+\+\+ (?:b\/)?)([^\t\r\n]+)/gm;

function onlyReads(tool: string): boolean {
  const words = tool
    .replace(/^mcp__.*__/, "")
    .split(/[^a-zA-Z]+|(?<=[a-z])(?=[A-Z])/)
    .map((word) => word.toLowerCase());
  return words.some((word) => READS.test(word)) && !words.some((word) => WRITES.test(word));
}

/** The rest of the line that opens a here-document, and the document. */
const HERE_DOCUMENT = /(?<!<)<<-?[ \t]*['"\\]?(\w+)['"]?([^\n]*)\n([^]*?)(?:\n\t*\1\r?(?=\n|$)|$)/g;
const SIMPLE_COMMAND = /(?:'[^']*'?|"(?:[^"\\]|\\[^])*"?|\\[^]|[^;|&\n()`'"\\]+)+/g;
/** The last one may still be open. */
const QUOTATION = /'[^']*'?|"[^"]*"?/g;
const SEARCH =
  /(?:^|[\s/\\])(?:[ef]?grep|rg|ag|ack|findstr|select-string|sls|git\s.*\s-[SG]|git log|lagan(?:\.js|-cli)?\s(?:.*\s)?(?:recall|search))(?:\s|$)/i;
const REDIRECTION = /(?:>|\btee(?: -a)? )[ \t]*(?:'([^']+)'|"([^"]+)"|([^\s<>]+))/g;

/** Whether the marks in one simple command are arguments of a search or a recall. */
function isSearch(command: string): boolean {
  const [before = ""] = command.split("[lagan:", 1);
  // A word in quotes is no program's name, but the path that lagan gives for itself can be in them.
  const words = before.replace(QUOTATION, (quoted) => (/lagan\.js['"]$/.test(quoted) ? " lagan" : " "));
  return SEARCH.test(words);
}

function findScriptEffect(script: string): Effect {
  const documents = Array.from(script.matchAll(HERE_DOCUMENT), (match) => match[3]!);
  const commands = script.replace(HERE_DOCUMENT, "$2").match(SIMPLE_COMMAND) ?? [];
  const files = commands
    .flatMap((command) => [...command.matchAll(REDIRECTION)])
    .map(([, single, double, bare]) => single ?? double ?? bare!)
    .filter((file) => !file.startsWith("/dev/"));
  return { ...NO_EFFECT, texts: [...commands.filter((command) => !isSearch(command)), ...documents], files };
}

/** What a call of any client's tool would write, run or hand on. Nothing, if the tool only talks, reads or searches. */
export function findEffect(tool: string, input: JsonObject): Effect {
  if (TALKS.test(tool) || onlyReads(tool)) return NO_EFFECT;
  const script = asString(input.command);
  if (script !== undefined && SHELL.test(tool)) return findScriptEffect(script);

  const texts: string[] = [];
  const replaced: string[] = [];
  const files = FILE_FIELDS.flatMap((field) => asString(input[field]) ?? []);
  eachString(input, [], (text, path) => {
    const field = String(path.at(-1));
    const isPatch = PATCH_FIELD.test(field) || (field === "input" && tool === "apply_patch");
    if (isPatch && /^(?:@@|\*\*\* Begin Patch)/m.test(text)) {
      for (const line of text.split("\n")) {
        if (/^[- @]/.test(line)) replaced.push(line);
        else texts.push(line);
      }
      for (const [, file] of text.matchAll(PATCHED_FILE)) files.push(file!);
    } else if (OLD_TEXT_FIELD.test(field)) replaced.push(text);
    else if (field !== "description" || !DELEGATES.test(tool)) texts.push(text);
  });
  return { texts, replaced, files, delegates: DELEGATES.test(tool) };
}
