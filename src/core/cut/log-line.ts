// The line that a log has for one call: what was asked, and how it came out.
import { asArray, asCount, asObject, asString, type JsonObject } from "../../base/json.ts";
import { headline, inert, pathTail, plural } from "../../base/text.ts";
import { isCut, isMedia, outputChars, type Block } from "../conversation/conversation.ts";
import { withoutHeredocs } from "../conversation/shell.ts";
import {
  changesFile,
  commandOf,
  scriptedCommands,
  innerInput,
  isShell,
  patchIn,
  takesPatch,
  type ToolCall,
} from "../conversation/tools.ts";
import { gistOf, gistUnits, hasWords, isEcho, mostGistChars } from "./gist.ts";
import { QUOTE_INDENT } from "./log-text.ts";
import { readPointer, sizeOf } from "./pointer.ts";

/** A command that only looked is worth fewer words than one that did something. */
const COMMAND_CHARS = { looking: 72, doing: 140 };
const DESCRIPTION_CHARS = 60;
const PLACE_CHARS = 44;
const FIELDS_CHARS = 120;
const NAME_CHARS = 40;
const MOST_PATCHED_FILES = 4;
/** Fields that say how long to wait or how much to show, and not what was asked. */
const PACING_FIELD = /^(?:yield_time_ms|timeout_ms|max_(?:output_)?tokens)$/;

const onlyLooks = ({ purpose }: ToolCall): boolean => purpose === "inspection" || purpose === "listing";
const commandChars = (call: ToolCall): number => COMMAND_CHARS[onlyLooks(call) ? "looking" : "doing"];

/** A long script often ends with its point, such as the test run after the edit, so its middle goes. */
function clipMiddle(line: string, max: number): string {
  if (line.length <= max) return line;
  const points = Array.from(line.length > max * 4 ? line.slice(0, max * 2) + line.slice(-max * 2) : line);
  const tail = Math.floor(max / 3);
  return points.length <= max
    ? line
    : `${points.slice(0, max - tail - 3).join("")} … ${points.slice(-tail).join("")}`;
}

/** Every path in a project starts the same way, and the calls that stay show how. */
const withShortPaths = (line: string): string =>
  line.replace(
    /(?<![\w.:/~…-])(?:\/[\w.@+-]+){3,}((?:\/[\w.@+-]+){2})|…(?:[/\\][^/\\…]+)+((?:[/\\][^/\\…]+){2})$/g,
    "…$1$2",
  );

function commandWords(call: ToolCall, input: JsonObject): string {
  const script = withoutHeredocs(commandOf(input) ?? call.subject)
    .replace(/^\s*cd (?:"[^"]*"|\S+) *(?:&&|;|\n)/, "")
    .trim();
  const line = inert(script.replaceAll("\\\n", " ").replace(/\n\s*/g, " ⏎ ")).replace(/ {2,}/g, " ");
  const shown = clipMiddle(withShortPaths(line), commandChars(call));
  const description = shown.includes("…") && !onlyLooks(call) ? asString(input.description) : undefined;
  return description ? `${shown} # ${headline(description, DESCRIPTION_CHARS)}` : shown;
}

const linesOf = (text: unknown): string[] => asString(text)?.replace(/\n$/, "").split("\n") ?? [];

interface Change {
  readonly removed: readonly string[];
  readonly added: readonly string[];
}

/** The lines that an edit really changes, without those that it repeats to find its place. */
function changeOf(edit: JsonObject): Change {
  const before = linesOf((edit.old_string ?? edit.oldString ?? edit.oldText) || undefined);
  const after = linesOf((edit.new_string ?? edit.newString ?? edit.newText) || undefined);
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
function placeWords({ added, removed }: Change): string {
  const place = added.find(hasWords) ?? removed.find(hasWords);
  if (!place) return "";
  return ` at \`${headline(place === added[0] ? changedPart(place, removed[0]) : place, PLACE_CHARS)}\``;
}

/** Each file of a patch with the size of its change, and the place too if there is only one. */
function patchWords(patch: string): string {
  const sections = patch.split(/^\*\*\* (?=(?:Add|Update|Delete) File: )/m).slice(1);
  const named = sections.slice(0, MOST_PATCHED_FILES).map((section) => {
    const [heading = "", ...lines] = section.split("\n");
    const file = withShortPaths(pathTail(heading.slice(heading.indexOf(": ") + 2), NAME_CHARS));
    const marked = (sign: string): string[] =>
      lines.flatMap((line) => (line[0] === sign ? line.slice(1) : []));
    const change = { added: marked("+"), removed: marked("-") };
    if (heading.startsWith("Delete")) return `${file}, deleted`;
    if (heading.startsWith("Add")) return `${file}, new, ${plural(change.added.length, "line")}`;
    return `${file}, +${change.added.length} -${change.removed.length}${sections.length === 1 ? placeWords(change) : ""}`;
  });
  const more = sections.length - named.length;
  return [...named, ...(more > 0 ? [`${more} more`] : [])].join("; ");
}

function editWords(call: ToolCall, input: JsonObject): string {
  const subject = withShortPaths(call.subject);
  const written = input.content ?? input.new_source;
  if (written !== undefined) return `${subject}, ${plural(linesOf(written).length, "line")}`;
  const added: string[] = [];
  const removed: string[] = [];
  for (const edit of input.edits ? asArray(input.edits) : [input]) {
    const change = changeOf(asObject(edit) ?? {});
    for (const line of change.added) added.push(line);
    for (const line of change.removed) removed.push(line);
  }
  const each = (input.replace_all ?? input.replaceAll) === true ? " each time" : "";
  return `${subject}, +${added.length} -${removed.length}${each}${placeWords({ added, removed })}`;
}

function fieldWords(input: JsonObject): string {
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

function askedWords(call: ToolCall, whole: JsonObject): string {
  const input = innerInput(call, whole);
  const patch = patchIn(call, input);
  // A script that uses several kinds of tool is known by its patch and its commands.
  const cmd = call.family === "exec" ? scriptedCommands(call.name, input) : "";
  if (patch || cmd)
    return [patch && patchWords(patch), cmd && commandWords(call, { cmd })].filter(Boolean).join(" ⏎ ");
  if (call.name === "exec" && typeof input.input === "string")
    return commandWords(call, { cmd: input.input });
  if (isShell(call)) return commandWords(call, input);
  if (changesFile(call)) return editWords(call, input);
  if (call.family === "TodoWrite") return plural(asArray(input.todos ?? input.plan).length, "item");
  if (/^(?:Agent|Task|TaskCreate)$/.test(call.family))
    return headline(asString(input.subject) ?? call.subject, FIELDS_CHARS);
  if (typeof input.pattern === "string") {
    const where = asString(input.glob ?? input.path);
    return (
      headline(input.pattern, COMMAND_CHARS.looking) +
      (where ? ` in ${pathTail(withShortPaths(where), NAME_CHARS)}` : "")
    );
  }
  if (call.family !== "Read") return fieldWords(input);
  return (
    withShortPaths(call.subject) + (asCount(input.offset) > 1 ? ` from line ${asCount(input.offset)}` : "")
  );
}

export interface Outcome {
  /** Such as "exit 1, 81 lines, ending". Empty if there is nothing to tell. */
  readonly words: string;
  readonly lines: readonly string[];
}

/** `parts` are the blocks of one call's result. One that an earlier cut took still has its gist in its pointer. */
export function outcomeOf(parts: readonly Block[], textOf: (block: Block) => string): Outcome {
  const [first] = parts;
  if (!first) return { words: "", lines: [] };
  // In Codex's code mode the first part is only a frame.
  const filled = parts.filter((block) => outputChars(block) > 0 || block.chars === 0);
  const main =
    filled.find((block) => !isMedia(block) && block.outcome === "error") ??
    filled.find((block) => !isMedia(block)) ??
    filled[0] ??
    first;
  const pointer = isCut(main) ? readPointer(textOf(main)) : undefined;
  const { exitCode, part, lines } = pointer ?? gistOf(main, textOf);
  const failed = exitCode === undefined ? main.outcome === "error" && "error" : `exit ${exitCode}`;
  const others = filled
    .filter((block) => block !== main)
    .slice(0, 3)
    .map(sizeOf);
  // How long a file or a listing was tells the model nothing that it could act on.
  const isTelling = part === "nothing" ? isMedia(main) : part !== "whole";
  const shown = isTelling
    ? [pointer?.size ?? sizeOf(main)]
    : outputChars(main) === 0 && !isEcho(main)
      ? ["no output"]
      : [];
  const quoted = part === "ending" || part === "beginning" ? [part] : [];
  return { words: [...(failed ? [failed] : []), ...others, ...shown, ...quoted].join(", "), lines };
}

/** A call's entry in a log, less the id that starts it. */
export function callEntry(call: ToolCall, input: JsonObject, { words, lines }: Outcome): string {
  const name = headline(call.name.replace(/^mcp__/, ""), NAME_CHARS);
  const asked = `${name} ${askedWords(call, input)}`.trimEnd();
  if (lines.length === 0) return words ? `${asked} => ${words}` : asked;
  if (lines.length === 1) return `${asked} => ${words && `${words}: `}${lines[0]!.trim()}`;
  return `${asked} =>${words && ` ${words}:`}${lines.map((line) => `\n${QUOTE_INDENT}${line}`).join("")}`;
}

/** Whether the line for a call has all of this string of its input. */
export const showsWholeInput = ({ call, label, chars }: Block): boolean =>
  call !== undefined && isShell(call) && label === "command" && chars <= commandChars(call);

/** The mean weight of a line without its result, by kind of call, in the estimator's units on real sessions. */
const LINE_UNITS = { read: 28, write: 30, edit: 50, looking: 39, check: 42, command: 75, other: 40 };
/** What the API's framing adds to a call's weight, less what an id adds to a line's. */
const FRAME_UNITS = 36;
/** No line is longer without its result. */
const MOST_LINE_CHARS = { file: 170, other: 280, patch: 440 };

function lineKind(call: ToolCall): keyof typeof LINE_UNITS {
  if (isShell(call)) return onlyLooks(call) ? "looking" : call.purpose === "check" ? "check" : "command";
  if (changesFile(call)) return call.family === "Write" ? "write" : "edit";
  return call.family === "Read" ? "read" : "other";
}

/** What a call's entry is likely to weigh, in the estimator's units. `inputUnits` is all that the call weighs. */
export function entryUnits(call: ToolCall, inputUnits: number, parts: readonly Block[]): number {
  const line = Math.min(LINE_UNITS[lineKind(call)], inputUnits - FRAME_UNITS);
  return parts.reduce((sum, block) => sum + gistUnits(block), line);
}

/** No entry for a call with this result is longer. */
export function mostEntryChars(call: ToolCall, parts: readonly Block[]): number {
  const isLong = /^(?:command|check|other)$/.test(lineKind(call));
  const line = MOST_LINE_CHARS[takesPatch(call) ? "patch" : isLong ? "other" : "file"];
  return parts.reduce((sum, block) => sum + (isCut(block) ? block.chars * 2 : mostGistChars(block)), line);
}
