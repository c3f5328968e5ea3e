// A log's entry for one tool call: the tool, what was asked (call-words.ts) and, after `=>`, how it came out.
//
//   Read src/import.ts
//   Bash git commit -am "Open it once" => [main 3f9c2e1] Open it once
//   Bash npm test => exit 1, 81 lines, ending:
//     FAIL test/dates.test.ts
//     Tests 1 failed | 40 passed
//
// An entry without `=>` is of a call that worked and whose output is left out. The quoted lines are the result's gist
// (gist.ts). A cut is planned before any text is read, so the second half of this file sizes an entry from its blocks
// alone: what it is likely to weigh, and the most that it can be long.
import type { JsonObject } from "../../base/json.ts";
import { sumBy } from "../../base/lists.ts";
import { headline } from "../../base/text.ts";
import { isCut, isMedia, outputChars, type Block } from "../conversation/conversation.ts";
import { changesFile, isShell, takesPatch, type ToolCall } from "../conversation/tools.ts";
import { describeRequest, commandCharLimit, NAME_CHARS, onlyLooks } from "./call-words.ts";
import { pickGist, gistUnits, isEcho, isPartial, mostGistChars } from "./gist.ts";
import { QUOTE_INDENT } from "./log-text.ts";
import { readPointer, describeSize } from "./pointer.ts";

/** How a call came out, as its entry tells it. */
export interface CallOutcome {
  /** Such as "exit 1, 81 lines, ending". Empty if there is nothing to tell. */
  readonly words: string;
  /** The lines that are quoted from the result. */
  readonly lines: readonly string[];
}

/** Of a result in several parts, such as a text and images, this many get their size named beside the main one. */
const MOST_OTHER_PARTS = 3;

/**
 * Describes one call's result, given the blocks that are its `parts`. If an earlier cut made a pointer of the result,
 * the size and the gist are read from that pointer.
 */
export function describeOutcome(parts: readonly Block[], textOf: (block: Block) => string): CallOutcome {
  // In Codex's code mode the first part is only the client's header, with no output in it.
  const filled = parts.filter((block) => outputChars(block) > 0 || block.chars === 0);
  const texts = filled.filter((block) => !isMedia(block));
  const main = texts.find(({ outcome }) => outcome === "error") ?? texts[0] ?? filled[0] ?? parts[0];
  if (!main) return { words: "", lines: [] };
  const pointer = isCut(main) ? readPointer(textOf(main)) : undefined;
  const { exitCode, part, lines } = pointer ?? pickGist(main, textOf);

  const others = filled.filter((block) => block !== main);
  const words = others.slice(0, MOST_OTHER_PARTS).map(describeSize);
  if (exitCode !== undefined) words.unshift(`exit ${exitCode}`);
  else if (main.outcome === "error") words.unshift("error");
  // The size of a text that is not quoted at all, such as a file, tells the model nothing that it could act on.
  if (isPartial(part) || (part === "nothing" && isMedia(main)))
    words.push(pointer?.size ?? describeSize(main));
  else if (outputChars(main) === 0 && !isEcho(main)) words.push("no output");
  if (isPartial(part)) words.push(part);
  return { words: words.join(", "), lines };
}

/** A call's entry, less the id that starts it. Any line after the first is indented, and so cannot pass for an entry. */
export function formatCallEntry(call: ToolCall, input: JsonObject, { words, lines }: CallOutcome): string {
  const name = headline(call.name.replace(/^mcp__/, ""), NAME_CHARS);
  const asked = `${name} ${describeRequest(call, input)}`.trimEnd();
  if (lines.length === 0) return words ? `${asked} => ${words}` : asked;
  if (lines.length === 1) return `${asked} => ${words && `${words}: `}${lines[0]!.trim()}`;
  return [`${asked} =>${words && ` ${words}:`}`, ...lines].join(`\n${QUOTE_INDENT}`);
}

/** Whether a block is a string of a call's input that the call's entry shows whole: a short command. */
export const showsWholeInput = ({ call, label, chars }: Block): boolean =>
  call !== undefined && isShell(call) && label === "command" && chars <= commandCharLimit(call);

/** The mean weight of a line without its result, by kind of call, in the estimator's units on real sessions. */
const LINE_UNITS = { read: 28, write: 30, edit: 50, looking: 39, check: 42, command: 75, other: 40 };
/** What the API's framing adds to a call's weight, less what an id adds to a line's. */
const FRAME_UNITS = 36;
/** The most that a line can be long without its result, by kind of call. */
const MOST_LINE_CHARS = {
  read: 170,
  write: 170,
  edit: 170,
  looking: 170,
  check: 280,
  command: 280,
  other: 280,
};
const MOST_PATCH_LINE_CHARS = 440;

function lineKind(call: ToolCall): keyof typeof LINE_UNITS {
  if (isShell(call) && onlyLooks(call)) return "looking";
  if (isShell(call)) return call.purpose === "check" ? "check" : "command";
  if (changesFile(call)) return call.family === "Write" ? "write" : "edit";
  return call.family === "Read" ? "read" : "other";
}

/** What a call's entry is likely to weigh, in the estimator's units. `inputUnits` is all that the call weighs. */
export function estimateEntryUnits(call: ToolCall, inputUnits: number, parts: readonly Block[]): number {
  // A short call makes a line that is no heavier than the call itself.
  const line = Math.min(LINE_UNITS[lineKind(call)], inputUnits - FRAME_UNITS);
  return line + sumBy(parts, gistUnits);
}

/** An upper bound on the length of the entry for a call with this result. */
export function mostEntryChars(call: ToolCall, parts: readonly Block[]): number {
  const line = takesPatch(call) ? MOST_PATCH_LINE_CHARS : MOST_LINE_CHARS[lineKind(call)];
  // A pointer already holds the gist, which indenting can at most double.
  return line + sumBy(parts, (block) => (isCut(block) ? block.chars * 2 : mostGistChars(block)));
}
