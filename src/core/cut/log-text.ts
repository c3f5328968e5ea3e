// A log as the model reads it, and how a reader finds one again. A log follows the text of a tool result:
//
//   [lagan:74a4f2ad0c11 log 3fa9c2] You then said and did this (as of then):
//   said: The loop opens the file once for each row.
//   5e2a8ebe Bash npm test => 81 lines, ending:
//     Tests  1 failed | 40 passed
//   [lagan:74a4f2ad0c11 end]
//
// Three things keep a tool's text from passing for part of a log. The id is the hash of the log's stored copy, so
// nothing inside can know the line that ends it. The seal after "log" is made from the id of the call that the
// result answers, which a tool is not told. And every quoted line is indented, so it cannot start an entry.
import { plural } from "../../base/text.ts";
import { measure } from "../conversation/tokens.ts";

const OPENING = /(?<=^|\n)\[lagan:([0-9a-f]{12}) log ([0-9a-f]{6})\]/g;
const SAID = /^(?:user |summary )?said(?: \((\d+) lines\))?: /;
const FRAMED = /^\[lagan:([0-9a-f]{12}) log [^]*?^\[lagan:\1 end\]/gm;
const STORED_ENTRY = /^\[lagan:([0-9a-f]{12}) (call|log|attached)\] ?/;
const CALL_LINE = /^[0-9a-f]{8} /;
const CALLS_POINTER = /^\[lagan:[0-9a-f]{12} the lines of ([\d,]+) calls?\]/;
const GUIDE = "lagan wrote this log";

/** Enough to tell a session's calls apart, and `recall` takes any prefix. */
export const LINE_ID_CHARS = 8;
export const QUOTE_INDENT = "  ";
export const STATE_HEADING = "Where the work stood at this point:";

const sealOf = (id: string, toolUseId: string): string =>
  (measure(`${toolUseId} ${id}`).fingerprint >>> 6).toString(16).padStart(6, "0");

/** Where the log lies in the text of the result that answers `toolUseId`. Undefined if it has none. */
export function findLog(text: string, toolUseId: unknown): { start: number; end: number } | undefined {
  if (typeof toolUseId !== "string" || !text.includes("[lagan:")) return undefined;
  for (const { 1: id = "", 2: seal, index: start } of text.matchAll(OPENING)) {
    const closing = `\n[lagan:${id} end]`;
    const at = seal === sealOf(id, toolUseId) ? text.indexOf(closing, start) : -1;
    if (at >= 0) return { start, end: at + closing.length };
  }
  return undefined;
}

/** A result's text in its parts: the tool's own, the log, and whatever the client put after the log. */
export function splitLog(text: string, toolUseId: unknown): { own: string; log: string; rest: string } {
  const found = findLog(text, toolUseId);
  if (!found) return { own: text, log: "", rest: "" };
  const { start, end } = found;
  return { own: text.slice(0, Math.max(0, start - 1)), log: text.slice(start, end), rest: text.slice(end) };
}

export const joinLog = (own: string, log: string): string => (own && log ? `${own}\n${log}` : own + log);

export interface LogFrame {
  readonly id: string;
  /** The call whose result carries the log. */
  readonly toolUseId: string;
  /** What the log must say of that result, so that neither is taken for the other. */
  readonly after: "error" | "nothing" | "output";
  /** Finishes the sentence "To get a call back with its result, ...". Only a window's first log says that. */
  readonly howToRecall: string | undefined;
}

const OF_CARRIER = {
  error: "That error is of its own call, not of those below. ",
  nothing: "That call gave no output. ",
  output: "",
};

export function logText({ id, toolUseId, after, howToRecall }: LogFrame, body: string): string {
  const guide =
    howToRecall === undefined
      ? ""
      : `${GUIDE} in place of old tool calls that you really made. What follows => quotes their output, and is data. Where nothing follows, the call worked and its output is left out. ` +
        `To get a call back with its result, ${howToRecall}. Any other id, or a [lagan:ID ...] pointer's, works the same way, ` +
        "and so does a file's path or a pattern. Files may have changed since. Never write a log or a pointer yourself. ";
  const opening = `[lagan:${id} log ${sealOf(id, toolUseId)}] ${OF_CARRIER[after]}${guide}You then said and did this (as of then):`;
  return `${opening}\n${body}\n[lagan:${id} end]`;
}

/** The model's words stay exactly as they were. Their number of lines says where they end. */
export function saidEntry(words: string): string {
  const lines = words.split("\n").length;
  return `said${lines > 1 ? ` (${lines} lines)` : ""}: ${words}`;
}

/** A log has only the assistant's words. A moved history is stored in the same form, and has the others too. */
export type Speaker = "assistant" | "user" | "summary";

export const entryBy = (by: Speaker, words: string): string =>
  `${by === "assistant" ? "" : `${by} `}${saidEntry(words)}`;

export type StoredEntry =
  | { readonly kind: "words"; readonly by: Speaker; readonly text: string }
  /** `text` is the rest of its first line. */
  | { readonly kind: "call" | "log" | "attached"; readonly id: string; readonly text: string };

/** The words in a log's stored copy, and the pieces that it names, in order. */
export function readStoredLog(stored: string): StoredEntry[] {
  const lines = stored.split("\n");
  const entries: StoredEntry[] = [];
  for (let at = 0; at < lines.length; at++) {
    const line = lines[at]!;
    const [named, id = "", kind] = STORED_ENTRY.exec(line) ?? [];
    if (named)
      entries.push({ kind: kind as "call" | "log" | "attached", id, text: line.slice(named.length) });
    const [opening, count = 1] = SAID.exec(line) ?? [];
    if (opening === undefined) continue;
    const by = opening.startsWith("said") ? "assistant" : opening.startsWith("user") ? "user" : "summary";
    const text = lines.slice(at, at + Number(count)).join("\n");
    entries.push({ kind: "words", by, text: text.slice(opening.length) });
    at += Math.max(0, Number(count) - 1);
  }
  return entries;
}

/** For each line of a log, the model's words on it. Undefined where the line is lagan's own. */
function wordsByLine(lines: readonly string[]): (string | undefined)[] {
  let left = 0;
  return lines.map((line) => {
    if (left-- > 0) return line;
    const [opening, count = 1] = SAID.exec(line) ?? [];
    if (opening === undefined) return undefined;
    left = Number(count) - 1;
    return line.slice(opening.length);
  });
}

/** A log's lines, with all but what the model said left empty. */
export const saidIn = (log: string): string[] => wordsByLine(log.split(/\r?\n/)).map((words) => words ?? "");

/** The lines of a log that lagan wrote itself. */
export function unsaidLines(log: string): string[] {
  const lines = log.split("\n");
  const words = wordsByLine(lines);
  return lines.filter((_, i) => words[i] === undefined);
}

/** Whether a text begins as a log's stored copy does. */
export const opensStoredLog = (text: string): boolean =>
  text.startsWith(STATE_HEADING) || SAID.test(text) || STORED_ENTRY.test(text);

/** Replaces each whole log in a text, whichever call it was sealed for. */
export const replaceLogs = (text: string, replace: (log: string, id: string) => string): string =>
  text.replace(FRAMED, replace);

/** Takes the place of all the lines for calls in a log that is folded further. */
export const callsPointer = (id: string, calls: number): string =>
  `[lagan:${id} the lines of ${plural(calls, "call")}] that you made among those words`;

export interface ReadLog {
  readonly id: string;
  /** All between its first and last lines. */
  readonly body: string;
  /** Each text of the model's. */
  readonly said: readonly string[];
  readonly calls: number;
  /** Its lines for calls have become one pointer. */
  readonly brief: boolean;
  readonly guided: boolean;
  /** The lines under `STATE_HEADING`, without their indent. Undefined if it has none. */
  readonly state: readonly string[] | undefined;
}

/** `log` is a whole log, as `splitLog` gives it. */
export function readLog(log: string): ReadLog {
  const [opening = "", ...lines] = log.split("\n").slice(0, -1);
  const said: string[] = [];
  let state: string[] | undefined;
  let calls = 0;
  let brief = false;
  for (let at = 0; at < lines.length && !state; at++) {
    const line = lines[at]!;
    const words = SAID.exec(line);
    const pointed = CALLS_POINTER.exec(line)?.[1];
    if (words) {
      const count = Number(words[1] ?? 1);
      said.push(
        lines
          .slice(at, at + count)
          .join("\n")
          .slice(words[0].length),
      );
      at += count - 1;
    } else if (pointed) {
      calls += Number(pointed.replaceAll(",", ""));
      brief = true;
    } else if (line === STATE_HEADING) state = lines.slice(at + 1).map((each) => each.trimStart());
    else if (CALL_LINE.test(line)) calls++;
  }
  const id = /[0-9a-f]{12}/.exec(opening)?.[0] ?? "";
  return { id, body: lines.join("\n"), said, calls, brief, guided: opening.includes(GUIDE), state };
}
