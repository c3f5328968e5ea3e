// What each way of applying a cut is able to change.
//
// A plugin sees the client's list of rows, but not the notes that the client hangs on them, such as reminders, hook
// output or a message typed mid-turn. To change a row it must build that row anew, and the client then deletes the
// row's notes. So a plugin may touch a row only if those notes no longer matter, or it can put them back.
import { isFromModel, isMedia, type Block } from "../conversation/conversation.ts";
import { BEFORE_TOOL, INSTRUCTIONS } from "../conversation/reminders.ts";
import { isReport } from "../conversation/tools.ts";

/** A fork and a proxy can change any block. A plugin can only rebuild whole rows of the client's list. */
export type Reach = "all" | "plugin";

const STALE = new Set(["reminder", "hook output", BEFORE_TOOL, "file-change notice", "diagnostics"]);

/** Whether a block is a note of the client's that mattered only when it came. */
export const isStaleNote = ({ kind, label, hold, chars }: Block): boolean =>
  kind === "injected" && STALE.has(label) && (hold === "none" || chars === 0);

/** What a step has besides its response and the results: a prompt, or what the client attached. */
export const listAttachments = (step: readonly Block[]): Block[] =>
  step.filter((block) => !isFromModel(block) && block.kind !== "result" && block.kind !== "log");

/** With these tools, a message that the user typed or a new listing follows only the last result of the batch. */
const PLAIN_TOOL = /^(?:Read|Bash|PowerShell|Grep|Glob)$/;

/**
 * Whether a plugin can put back all that the client attached to a round. It deletes those notes with a result row
 * that is rebuilt. Stale ones go back into the result, and instruction files are sent again as notes of their own.
 */
export function canRestoreNotes(step: readonly Block[]): boolean {
  // What a hook said before a tool hangs on the row before that result, which in a batch is another result.
  const isBatch = step.filter(({ kind }) => kind === "call").length > 1;
  return listAttachments(step).every(
    (note) => note.label === INSTRUCTIONS || (isStaleNote(note) && !(isBatch && note.label === BEFORE_TOOL)),
  );
}

/** The blocks of a step that a plugin can replace. */
export function listPluginEditable(step: readonly Block[]): Block[] {
  const results = step.filter(({ kind }) => kind === "result");
  const attachments = listAttachments(step);
  if (results.length === 0) {
    // Between turns, notes hang on the row of a prompt or of a notification, and go if that is built anew.
    const others = attachments.filter((block) => !isStaleNote(block));
    const [first] = others;
    const isLone = others.length === 1 && first!.form !== "opaque" && !isMedia(first!);
    if (isLone && (first!.kind === "prompt" || isReport(first!))) return attachments;
    return attachments.every((block) => block.kind === "prompt" || isReport(block)) ? attachments : [];
  }
  if (canRestoreNotes(step)) return [...results, ...attachments.filter(({ label }) => label !== BEFORE_TOOL)];
  // The other results of a batch can still be replaced if all of its notes are known to hang on the last one.
  const onlyPlain = results.every(({ call }) => PLAIN_TOOL.test(call?.family ?? ""));
  const mayHangAnywhere = attachments.some(
    ({ label }) => label === INSTRUCTIONS || label.startsWith("hook output"),
  );
  if (!onlyPlain || mayHangAnywhere) return [];
  return results.filter(({ toolUseId }) => toolUseId !== results.at(-1)!.toolUseId);
}
