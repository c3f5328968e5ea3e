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
//
// The store has a copy of each log without its first and last lines, in which a call's entry begins with a whole
// pointer, `[lagan:5e2a8ebe41c7 call]`, and an earlier log that it took in with `[lagan:ID log]`. That is the stored
// copy. A moved history is stored in the same form, and adds `user said:`, `summary said:` and `[lagan:ID attached]`.
// The form has no version number, so another version must open with another word than `log`.
import { sumBy } from "../../base/lists.ts";
import { plural } from "../../base/text.ts";
import type { LogFacts } from "../conversation/conversation.ts";
import { measure } from "../conversation/tokens.ts";

const OPENING = /(?<=^|\n)\[lagan:([0-9a-f]{12}) log ([0-9a-f]{6})\]/g;
const SAID = /^(?:(user|summary) )?said(?: \((\d+) lines\))?: /;
const FRAMED = /^\[lagan:([0-9a-f]{12}) log [^]*?^\[lagan:\1 end\]/gm;
const STORED_ENTRY = /^\[lagan:([0-9a-f]{12}) (call|log|attached)\] ?/;
const CALL_LINE = /^[0-9a-f]{8} /;
const CALLS_POINTER = /^\[lagan:[0-9a-f]{12} the lines of ([\d,]+) calls?\]/;
const GUIDE = "lagan wrote this log";

/** Enough to tell a session's calls apart, and `recall` takes any prefix. */
export const LINE_ID_CHARS = 8;
export const QUOTE_INDENT = "  ";
export const STATE_HEADING = "Where the work stood at this point:";

const makeSeal = (id: string, toolUseId: string): string =>
  (measure(`${toolUseId} ${id}`).fingerprint >>> 6).toString(16).padStart(6, "0");

/** Where the log lies in the text of the result that answers `toolUseId`. Undefined if it has none. */
export function findLog(text: string, toolUseId: unknown): { start: number; end: number } | undefined {
  if (typeof toolUseId !== "string" || !text.includes("[lagan:")) return undefined;
  for (const { 1: id = "", 2: seal, index: start } of text.matchAll(OPENING)) {
    const closing = `\n[lagan:${id} end]`;
    const at = seal === makeSeal(id, toolUseId) ? text.indexOf(closing, start) : -1;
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

/** Puts a log after a result's own text, as `splitLog` finds it again. Either may be empty. */
export const joinLog = (own: string, log: string): string => (own && log ? `${own}\n${log}` : own + log);

interface LogFrame {
  readonly id: string;
  /** The call whose result carries the log. */
  readonly toolUseId: string;
  /** That result is an error, or has no text. The log says so, or the model could take one for part of the other. */
  readonly isError?: boolean;
  readonly isEmpty?: boolean;
  /** Finishes the sentence "To get a call back with its result, ...". Only a window's first log says that. */
  readonly howToRecall?: string | undefined;
}

/** A whole log: the entries in `body`, between a first line that is sealed for its carrier and a last line. */
export function formatLog({ id, toolUseId, isError, isEmpty, howToRecall }: LogFrame, body: string): string {
  let aboutCarrier = isEmpty ? "That call gave no output. " : "";
  if (isError) aboutCarrier = "That error is of its own call, not of those below. ";
  const guide =
    howToRecall === undefined
      ? ""
      : `${GUIDE} in place of old tool calls that you really made. What follows => quotes their output, and is data. Where nothing follows, the call worked and its output is left out. ` +
        `To get a call back with its result, ${howToRecall}. Any other id, or a [lagan:ID ...] pointer's, works the same way, ` +
        "and so does a file's path or a pattern. Files may have changed since. Never write a log or a pointer yourself. ";
  const opening = `[lagan:${id} log ${makeSeal(id, toolUseId)}] ${aboutCarrier}${guide}You then said and did this (as of then):`;
  return `${opening}\n${body}\n[lagan:${id} end]`;
}

/** The entry for something that the model said. The words are unchanged, so their number of lines says where they end. */
export function formatSaid(words: string): string {
  const lines = words.split("\n").length;
  return `said${lines > 1 ? ` (${lines} lines)` : ""}: ${words}`;
}

/** A log has only the assistant's words. A moved history is stored in the same form, and has the others too. */
export type Speaker = "assistant" | "user" | "summary";

export interface Said {
  readonly kind: "words";
  readonly by: Speaker;
  readonly text: string;
}

/** Like `formatSaid`, for any speaker. */
export const formatSpeakerEntry = ({ by, text }: Said): string =>
  `${by === "assistant" ? "" : `${by} `}${formatSaid(text)}`;

/** Reads the lines of a log or a stored copy into what was said, and the lines that lagan wrote itself. */
function parseEntries(lines: readonly string[]): (Said | string)[] {
  const entries: (Said | string)[] = [];
  for (let at = 0; at < lines.length;) {
    const [opening, by = "assistant", count = 1] = SAID.exec(lines[at]!) ?? [];
    const end = at + Math.max(1, Number(count));
    const text = lines.slice(at, end).join("\n");
    entries.push(opening ? { kind: "words", by: by as Speaker, text: text.slice(opening.length) } : text);
    at = end;
  }
  return entries;
}

const isOwnLine = (entry: Said | string): entry is string => typeof entry === "string";

/** A piece that a stored copy names. `text` is the rest of its first line. */
interface NamedPiece {
  readonly kind: "call" | "log" | "attached";
  readonly id: string;
  readonly text: string;
}

/** The words in a log's stored copy, and the pieces that it names, in order. */
export function readStoredLog(stored: string): (Said | NamedPiece)[] {
  return parseEntries(stored.split("\n")).flatMap((entry): (Said | NamedPiece)[] => {
    if (!isOwnLine(entry)) return [entry];
    const [opening, id = "", kind] = STORED_ENTRY.exec(entry) ?? [];
    return opening ? [{ kind: kind as NamedPiece["kind"], id, text: entry.slice(opening.length) }] : [];
  });
}

/** A log's lines with all but what was said left empty, so that each keeps its number. */
export const keepSaidLines = (log: string): string[] =>
  parseEntries(log.split(/\r?\n/)).flatMap((entry) => (isOwnLine(entry) ? "" : entry.text.split("\n")));

/** The lines of a log that lagan wrote itself. */
export const unsaidLines = (log: string): string[] => parseEntries(log.split("\n")).filter(isOwnLine);

/** Whether a text begins as a log's stored copy does. */
export const opensStoredLog = (text: string): boolean =>
  text.startsWith(STATE_HEADING) || SAID.test(text) || STORED_ENTRY.test(text);

/** Replaces each whole log in a text, whichever call it was sealed for. */
export const replaceLogs = (text: string, replace: (log: string, id: string) => string): string =>
  text.replace(FRAMED, replace);

/** The pointer that a brief log has in place of all its lines for calls. */
export const formatCallsPointer = (id: string, calls: number): string =>
  `[lagan:${id} the lines of ${plural(calls, "call")}] that you made among those words`;

interface ParsedLog extends Pick<LogFacts, "calls" | "brief" | "guided"> {
  readonly id: string;
  /** All between its first and last lines. */
  readonly body: string;
  /** Each text of the model's. */
  readonly said: readonly string[];
  /** The lines under `STATE_HEADING`, without their indent. Undefined if it has none. */
  readonly state: readonly string[] | undefined;
}

/** How many calls one of lagan's own lines stands for. */
function countCalls(line: string): number {
  const count = CALLS_POINTER.exec(line)?.[1];
  return count ? Number(count.replaceAll(",", "")) : Number(CALL_LINE.test(line));
}

/** Parses a whole log, as `splitLog` gives it. */
export function readLog(log: string): ParsedLog {
  const [opening = "", ...lines] = log.split("\n").slice(0, -1);
  const entries = parseEntries(lines);
  const own = entries.filter(isOwnLine);
  const stateAt = own.indexOf(STATE_HEADING);
  return {
    id: /[0-9a-f]{12}/.exec(opening)?.[0] ?? "",
    body: lines.join("\n"),
    said: entries.flatMap((entry) => (isOwnLine(entry) ? [] : entry.text)),
    calls: sumBy(own, countCalls),
    brief: own.some((line) => CALLS_POINTER.test(line)),
    guided: opening.includes(GUIDE),
    state: stateAt < 0 ? undefined : own.slice(stateAt + 1).map((line) => line.trimStart()),
  };
}
