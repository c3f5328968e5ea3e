// A result's gist: the few lines that say how its call came out. A log quotes them under the call's line, and a pointer
// keeps them, so that they are still there when the pointer's round is folded in its turn.
import { headline, inert, withoutEscapes } from "../../base/text.ts";
import { isMedia, outputChars, type Block } from "../conversation/conversation.ts";
import { parseOutput } from "../conversation/outputs.ts";
import { REMINDER_TAG } from "../conversation/reminders.ts";
import { showsFailure } from "../conversation/shell.ts";
import { changesFile, isReport, printsLikeShell } from "../conversation/tools.ts";

/** A result up to this size is quoted whole in a log, and gets no pointer. */
export const SHORT_CHARS = 200;

export interface Gist {
  /** As the client reported it. A script's is that of its last command alone. */
  readonly exitCode: string | undefined;
  readonly part: "whole" | "ending" | "beginning" | "nothing";
  readonly lines: readonly string[];
}

/** Which lines to quote, and at most how many characters of them. */
interface Excerpt {
  readonly part: Gist["part"];
  readonly chars: number;
}

/** Whether a gist is a part of a longer result. */
export const isPartial = (part: Gist["part"]): boolean => part === "ending" || part === "beginning";

const NOTHING: Excerpt = { part: "nothing", chars: 0 };
const LINE_CHARS = 140;
const MOST_NOTABLE_LINES = 2;
const MOST_LAST_LINES = 4;
/** What git prints for a commit: `[main 3f9c2e1] Open it once`. */
export const COMMIT_LINE = /^\[[^\]\n]* ([0-9a-f]{7,40})\] (.*)/;

/** Whether a result only says that the tool did as it was asked. */
export const isEcho = ({ call, outcome }: Block): boolean =>
  outcome === "ok" &&
  call !== undefined &&
  (changesFile(call) || /^(?:TodoWrite|Task(?:Create|Update))$/.test(call.family));

/** Chooses which part of a result to quote, and how much. It needs no text, so that a plan knows the size of a log. */
export function chooseExcerpt(block: Block): Excerpt {
  const { call, outcome } = block;
  const chars = outputChars(block);
  if (isMedia(block) || isEcho(block)) return NOTHING;
  if (chars <= SHORT_CHARS) return { part: "whole", chars };
  // Its first lines have the task's id, and the rest is the client's advice on waiting for it.
  if (block.facts?.startedTask) return { part: "beginning", chars: 64 };
  if (isReport(block)) return { part: "beginning", chars: 320 };
  if (!call || block.kind !== "result") return NOTHING;
  const part = printsLikeShell(call) ? "ending" : "beginning";
  if (outcome === "error") return { part, chars: 200 };
  if (call.purpose === "check") return { part: "ending", chars: outcome === "ok" ? 100 : 200 };
  if (call.purpose !== "other" || /^(?:Read|WebSearch|ExitPlanMode)$/.test(call.family)) return NOTHING;
  return { part, chars: 100 };
}

const LINE_END = /\r\n?|[\n\u2028\u2029]/;

/** What a terminal would show, without its empty lines. */
function shownLines(text: string): string[] {
  return withoutEscapes(text)
    .split(LINE_END)
    .map((line) => inert(line).trimEnd())
    .filter(Boolean);
}

/** How compilers, linters and test runners say where a problem is. */
const PLACED_PROBLEM = /^[^\s:]+\.\w+[:(]\d+/;

/** Rules, brackets and the markers under a column say nothing by themselves. */
export const hasWords = (line: string): boolean => /[\p{L}\d]/u.test(line);

const quotableLines = (text: string): string[] =>
  shownLines(text)
    .filter(hasWords)
    .map((line) => headline(line, LINE_CHARS));

/** The last lines, after the first few above them that show a failure or a commit. */
function pickEnding(text: string, chars: number, failed: boolean): string[] {
  // Most lines of a long output are never quoted, so they are not cleaned either.
  const above = withoutEscapes(text).split(LINE_END);
  const last: string[] = [];
  // A line that does not fit stays in `above`.
  for (let left = chars; above.length > 0 && last.length < MOST_LAST_LINES; above.pop()) {
    const [line] = quotableLines(above.at(-1)!);
    if (line === undefined) continue;
    if (last.length > 0 && line.length > left) break;
    last.unshift(line);
    left -= line.length;
  }
  const notable = new Set<string>();
  for (const whole of above) {
    if (notable.size === MOST_NOTABLE_LINES) break;
    const line = whole.trimStart().slice(0, LINE_CHARS * 2);
    if (showsFailure(line) || (failed && PLACED_PROBLEM.test(line)) || COMMIT_LINE.test(line))
      for (const shown of quotableLines(line)) notable.add(shown);
  }
  return [...notable, ...(notable.size > 0 ? ["…"] : []), ...last];
}

/** The first lines. Those of a notification come after its list of fields. */
function pickBeginning(text: string, chars: number): string[] {
  const body = text
    .slice(Math.max(0, text.search(/<summary>|<result>/)))
    .replace(/<note>(?:(?!<note>)[^])*?<\/note>|<\/?(?:summary|result)>/g, "")
    .trim();
  return shownLines(body.length > chars ? `${body.slice(0, chars)}…` : body);
}

/** Picks the gist out of a result or a report. `textOf` is asked only if something is to be quoted. */
export function pickGist(block: Block, textOf: (block: Block) => string): Gist {
  const { part, chars } = chooseExcerpt(block);
  if (part === "nothing") return { exitCode: undefined, part, lines: [] };
  const whole = textOf(block);
  // A reminder at the end is the client's, and no part of the output.
  const own = block.kind === "result" ? whole.split(REMINDER_TAG, 1)[0]! : whole;
  const output = parseOutput(own, block.call, block.outcome === "error");
  const text = output.running ? `${output.text}\n${output.running}` : output.text;
  const reported = output.exitCode ?? block.facts?.exitCode;
  const exitCode = reported === "0" ? undefined : reported;
  const failed =
    block.outcome === "error" || (block.outcome === "failing" && block.call?.purpose === "check");
  let lines: string[];
  if (part === "ending") lines = pickEnding(text, chars, failed);
  else lines = part === "whole" ? shownLines(text) : pickBeginning(text, chars);
  return { exitCode, part: lines.length > 0 ? part : "nothing", lines };
}

/** What a block's gist is likely to weigh, in the estimator's units. */
export function gistUnits(block: Block): number {
  const { chars } = chooseExcerpt(block);
  return chars === 0 ? 0 : Math.round(block.units * Math.min(1, chars / block.chars));
}

/** A line break and an indent. */
const CHARS_PER_LINE = 3;

/** An upper bound on the length of a block's gist in a log. */
export function mostGistChars(block: Block): number {
  const { part, chars } = chooseExcerpt(block);
  const notable = part === "ending" ? MOST_NOTABLE_LINES * (LINE_CHARS + CHARS_PER_LINE) : 0;
  return Math.min(block.chars, chars + notable) + CHARS_PER_LINE * Math.min(block.lines, chars);
}
