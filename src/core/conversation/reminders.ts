// Tells the client's own notes from the user's words, in the form that the API gets them.
import type { TextRole } from "./content.ts";
import { BEFORE_TOOL } from "../cut/reach.ts";

export const REMINDER_TAG = "<system-reminder>";

const STALE: readonly (readonly [RegExp, string])[] = [
  [/^(?:PreToolUse|PermissionRequest)\b/, BEFORE_TOOL],
  [/^PostToolUse\w*:\S+ hook (?:additional context|success): /, "hook output"],
  [/^Note: .{1,500} (?:changed on disk since|was modified, either)/, "file-change notice"],
  [/^<new-diagnostics>/, "diagnostics"],
  [/^(?:<total_tokens>|Token usage: |The (?:TodoWrite|task) tools? ha)/, "reminder"],
];

export function sentTextRole(text: string): TextRole {
  if (!text.startsWith(REMINDER_TAG)) return { kind: "prompt" };
  const opening = text.slice(REMINDER_TAG.length, REMINDER_TAG.length + 600).trimStart();
  const label = STALE.find(([pattern]) => pattern.test(opening))?.[1];
  // Two notes in one text: the second may be anything.
  return label && !text.includes(REMINDER_TAG, 1)
    ? { kind: "injected", label, hold: "none" }
    : { kind: "injected", label: "rider" };
}

/** A result's own text, and whatever rides after it. */
export function splitAttachment(text: string): readonly [own: string, attachment: string] {
  const at = text.indexOf(REMINDER_TAG);
  const own = at < 0 ? text : text.slice(0, at).trimEnd();
  return [own, text.slice(own.length)];
}
