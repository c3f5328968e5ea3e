// Tells the client's own notes from the user's words, in the form that the API gets them.
import type { TextRole } from "./content.ts";
import { findLog } from "../cut/log-text.ts";

export const REMINDER_TAG = "<system-reminder>";

/** The label of what a hook said before a tool ran. It hangs on the row before the result. */
export const BEFORE_TOOL = "hook output before a tool";

const MOST_THROWAWAY_CHARS = 2000;
const THROWAWAY =
  /^(?:<total_tokens>|Token usage: |The (?:TodoWrite|task) tools? ha|The user hasn't heard from you)/;

/** Whether a text is nothing but reminders that the client repeats every few steps, each on one line. */
export function isThrowaway(text: string): boolean {
  if (text.length >= MOST_THROWAWAY_CHARS) return false;
  const lines = text.replace(/<\/?system-reminder>/g, "").match(/[^\n]+/g) ?? [];
  return lines.length > 0 && lines.every((line) => THROWAWAY.test(line));
}

/** How the notes open that matter only when they come, each with the label that its block gets. */
const STALE: readonly (readonly [RegExp, string])[] = [
  [/^(?:PreToolUse|PermissionRequest)\b/, BEFORE_TOOL],
  [/^(?:PostToolUse\w*:\S+|UserPromptSubmit) hook (?:additional context|success): /, "hook output"],
  [/^Note: .{1,500} (?:changed on disk since|was modified, either)/, "file-change notice"],
  [/^<new-diagnostics>/, "diagnostics"],
  [THROWAWAY, "reminder"],
];

/** The label of an instruction file that the client attached, as it does when a file in that folder is read. */
export const INSTRUCTIONS = "instructions";
const NESTED_INSTRUCTIONS = /^Contents of [^\n]{1,400}\.md[^\n]{0,120}:\n/;

export const SHORT_REMINDER: TextRole = { kind: "injected", label: "reminder", hold: "none", form: "stub" };

export const REPORT: TextRole = {
  kind: "injected",
  label: "task notification",
  hold: "valued",
  envelope: "task-notification",
};

/** The client warns the model that a background task's report is not the user's. */
const SENT_REPORT = /^(?:<system-reminder>\n)?\[SYSTEM NOTIFICATION[^<]*<task-notification>/;

/** Says whether a text in the user's role is a prompt, or which kind of note. A note of no known kind is never cut. */
export function classifySentText(text: string): TextRole {
  const closed = /<\/task-notification>\s*(?:<\/system-reminder>\s*)?$/.test(text.slice(-80));
  if (closed && SENT_REPORT.test(text) && !text.includes(REMINDER_TAG, 1)) return REPORT;
  if (!text.startsWith(REMINDER_TAG)) return { kind: "prompt" };
  const opening = text.slice(REMINDER_TAG.length, REMINDER_TAG.length + 600).trimStart();
  // Too short to be worth a pointer, and as a stub it gets none.
  if (opening.startsWith("The user hasn't") && isThrowaway(text)) return SHORT_REMINDER;
  if (NESTED_INSTRUCTIONS.test(opening) && !text.includes(REMINDER_TAG, 1))
    return { kind: "injected", label: INSTRUCTIONS };
  const label = STALE.find(([pattern]) => pattern.test(opening))?.[1];
  // Two notes in one text: the second may be anything.
  return label && !text.includes(REMINDER_TAG, 1)
    ? { kind: "injected", label, hold: "none" }
    : { kind: "injected", label: "rider" };
}

/** Splits a result's text into its own, with any log, and the reminders that the client appended to it. */
export function splitAttachment(
  text: string,
  toolUseId: unknown,
): readonly [own: string, attachment: string] {
  // A log may quote the tag.
  const at = text.indexOf(REMINDER_TAG, findLog(text, toolUseId)?.end);
  const own = at < 0 ? text : text.slice(0, at).trimEnd();
  return [own, text.slice(own.length)];
}
