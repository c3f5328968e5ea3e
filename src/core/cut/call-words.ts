// Says in a few words what a tool call asked for. These words follow the tool's name on a line of a log (log-line.ts):
//
//   a command    npm test 2>&1 | tail
//   an edit      …/src/import.ts, +12 -4 at `const file = open(path);`
//   a patch      src/a.ts, +3 -1; src/b.ts, new, 40 lines
//   a search     TIMEOUT in *.ts
//   any other    query=open files, limit=5
//
// Each kind has a limit on its length, and is always one line with no control characters.
import { asArray, asCount, asObject, asString, type JsonObject } from "../../base/json.ts";
import { headline, inert, pathTail, plural } from "../../base/text.ts";
import { withoutHeredocs } from "../conversation/shell.ts";
import {
  changesFile,
  readCommand,
  innerInput,
  isShell,
  findPatch,
  scriptedCommands,
  type ToolCall,
} from "../conversation/tools.ts";
import { hasWords } from "./gist.ts";

/** A command that only looked is worth fewer words than one that did something. */
const COMMAND_CHARS = { looking: 72, doing: 140 };
const DESCRIPTION_CHARS = 60;
const PLACE_CHARS = 44;
const FIELDS_CHARS = 120;
export const NAME_CHARS = 40;
const MOST_PATCHED_FILES = 4;
/** Fields that say how long to wait or how much to show, and not what was asked. */
const PACING_FIELD = /^(?:yield_time_ms|timeout_ms|max_(?:output_)?tokens)$/;

export const onlyLooks = ({ purpose }: ToolCall): boolean =>
  purpose === "inspection" || purpose === "listing";
/** How many characters of its command a call gets. */
export const commandCharLimit = (call: ToolCall): number =>
  COMMAND_CHARS[onlyLooks(call) ? "looking" : "doing"];

/** A long script often ends with its point, such as the test run after the edit, so its middle goes. */
function clipMiddle(line: string, max: number): string {
  if (line.length <= max) return line;
  const points = Array.from(line.length > max * 4 ? line.slice(0, max * 2) + line.slice(-max * 2) : line);
  const tail = Math.floor(max / 3);
  return points.length <= max
    ? line
    : `${points.slice(0, max - tail - 3).join("")} … ${points.slice(-tail).join("")}`;
}

/** Cuts each long path down to its last two parts. The calls that stay in the window show how the paths begin. */
const withShortPaths = (line: string): string =>
  line.replace(
    /(?<![\w.:/~…-])(?:\/[\w.@+-]+){3,}((?:\/[\w.@+-]+){2})|…(?:[/\\][^/\\…]+)+((?:[/\\][^/\\…]+){2})$/g,
    "…$1$2",
  );

/** The command on one line, without a leading `cd`. If that loses anything, the model's own description follows. */
function describeCommand(call: ToolCall, input: JsonObject): string {
  const script = withoutHeredocs(readCommand(input) ?? call.subject)
    .replace(/^\s*cd (?:"[^"]*"|\S+) *(?:&&|;|\n)/, "")
    .trim();
  const line = inert(script.replaceAll("\\\n", " ").replace(/\n\s*/g, " ⏎ ")).replace(/ {2,}/g, " ");
  const shown = clipMiddle(withShortPaths(line), commandCharLimit(call));
  const description = shown.includes("…") && !onlyLooks(call) ? asString(input.description) : undefined;
  return description ? `${shown} # ${headline(description, DESCRIPTION_CHARS)}` : shown;
}

const splitLines = (text: unknown): string[] => asString(text)?.replace(/\n$/, "").split("\n") ?? [];

interface LineChange {
  readonly removed: readonly string[];
  readonly added: readonly string[];
}

/** The lines that an edit really changes, without those that it repeats to find its place. */
function findChangedLines(edit: JsonObject): LineChange {
  const before = splitLines((edit.old_string ?? edit.oldString ?? edit.oldText) || undefined);
  const after = splitLines((edit.new_string ?? edit.newString ?? edit.newText) || undefined);
  const shared = Math.min(before.length, after.length);
  let start = 0;
  while (start < shared && before[start] === after[start]) start++;
  let end = 0;
  while (end < shared - start && before.at(-1 - end) === after.at(-1 - end)) end++;
  return { removed: before.slice(start, before.length - end), added: after.slice(start, after.length - end) };
}

/** Of a line that replaces another, the part from the word before the first difference. */
function changedPart(line: string, replaced = ""): string {
  let same = 0;
  while (same < line.length && line[same] === replaced[same]) same++;
  const from = line.lastIndexOf(" ", same - 2) + 1;
  return line.slice(0, from).trim().length > PLACE_CHARS / 4 ? `…${line.slice(from)}` : line;
}

/** The API is not told an edit's line number, so its place is the first line that it changed. */
function describePlace({ added, removed }: LineChange): string {
  const place = added.find(hasWords) ?? removed.find(hasWords);
  if (!place) return "";
  return ` at \`${headline(place === added[0] ? changedPart(place, removed[0]) : place, PLACE_CHARS)}\``;
}

/** Each file of a patch with the size of its change, and the place too if there is only one. */
function describePatch(patch: string): string {
  const sections = patch.split(/^\*\*\* (?=(?:Add|Update|Delete) File: )/m).slice(1);
  const named = sections.slice(0, MOST_PATCHED_FILES).map((section) => {
    const [heading = "", ...lines] = section.split("\n");
    const file = withShortPaths(pathTail(heading.slice(heading.indexOf(": ") + 2), NAME_CHARS));
    const marked = (sign: string): string[] =>
      lines.flatMap((line) => (line[0] === sign ? line.slice(1) : []));
    const change = { added: marked("+"), removed: marked("-") };
    if (heading.startsWith("Delete")) return `${file}, deleted`;
    if (heading.startsWith("Add")) return `${file}, new, ${plural(change.added.length, "line")}`;
    const place = sections.length === 1 ? describePlace(change) : "";
    return `${file}, +${change.added.length} -${change.removed.length}${place}`;
  });
  if (sections.length > named.length) named.push(`${sections.length - named.length} more`);
  return named.join("; ");
}

function describeEdit(call: ToolCall, input: JsonObject): string {
  const subject = withShortPaths(call.subject);
  const written = input.content ?? input.new_source;
  if (written !== undefined) return `${subject}, ${plural(splitLines(written).length, "line")}`;
  const changes = (input.edits ? asArray(input.edits) : [input]).map((edit) =>
    findChangedLines(asObject(edit) ?? {}),
  );
  const added = changes.flatMap((change) => change.added);
  const removed = changes.flatMap((change) => change.removed);
  const each = (input.replace_all ?? input.replaceAll) === true ? " each time" : "";
  return `${subject}, +${added.length} -${removed.length}${each}${describePlace({ added, removed })}`;
}

function describeFields(input: JsonObject): string {
  const fields = Object.entries(input)
    .filter(([name]) => !PACING_FIELD.test(name))
    .map(([name, value]) => {
      const text = asString(value) ?? JSON.stringify(value);
      return {
        text: `${name}=${headline(withShortPaths(text.slice(0, FIELDS_CHARS * 2)), FIELDS_CHARS)}`,
        size: text.length,
      };
    });
  // Short fields name the thing, where a long one would crowd them out.
  const ordered = fields.toSorted((a, b) => Number(a.size > FIELDS_CHARS) - Number(b.size > FIELDS_CHARS));
  return headline(ordered.map(({ text }) => text).join(", "), FIELDS_CHARS);
}

/** What a call asked for, on one line. `whole` is its input as the model wrote it. */
export function describeRequest(call: ToolCall, whole: JsonObject): string {
  const input = innerInput(call, whole);
  const patch = findPatch(call, input);
  // A script that uses several kinds of tool is known by its patch and its commands.
  const cmd = call.family === "exec" ? scriptedCommands(call.name, input) : "";
  if (patch || cmd)
    return [patch && describePatch(patch), cmd && describeCommand(call, { cmd })].filter(Boolean).join(" ⏎ ");
  if (call.name === "exec" && typeof input.input === "string")
    return describeCommand(call, { cmd: input.input });
  if (isShell(call)) return describeCommand(call, input);
  if (changesFile(call)) return describeEdit(call, input);
  if (call.family === "TodoWrite") return plural(asArray(input.todos ?? input.plan).length, "item");
  if (/^(?:Agent|Task|TaskCreate)$/.test(call.family))
    return headline(asString(input.subject) ?? call.subject, FIELDS_CHARS);
  if (typeof input.pattern === "string") {
    const where = asString(input.glob ?? input.path);
    const pattern = headline(input.pattern, COMMAND_CHARS.looking);
    return where ? `${pattern} in ${pathTail(withShortPaths(where), NAME_CHARS)}` : pattern;
  }
  if (call.family !== "Read") return describeFields(input);
  const firstLine = asCount(input.offset);
  return withShortPaths(call.subject) + (firstLine > 1 ? ` from line ${firstLine}` : "");
}
