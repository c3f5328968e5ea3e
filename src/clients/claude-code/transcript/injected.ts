// Tells what the user said from what the client added, and what each addition is worth.
import {
  asArray,
  asObject,
  asString,
  eachString,
  valueAt,
  type JsonObject,
  type JsonPath,
} from "../../../base/json.ts";
import { readContent, textBlock, type TextRole } from "../../../core/conversation/content.ts";
import { makeBlock, type Block, type Hold } from "../../../core/conversation/conversation.ts";
import { isInstructions } from "../../../core/conversation/documents.ts";
import { BEFORE_TOOL, REPORT } from "../../../core/conversation/reminders.ts";
import { measure } from "../../../core/conversation/tokens.ts";

const PROMPT: TextRole = { kind: "prompt" };
const COMMAND_OUTPUT: TextRole = { kind: "injected", label: "command output" };

/** Texts in a user's message that open with one of these tags came from the client. */
const TAGGED: ReadonlyMap<string, TextRole> = new Map([
  ["task-notification", REPORT],
  ["bash-stdout", { ...COMMAND_OUTPUT, hold: "none", envelope: "bash-stdout" }],
  ["local-command-stdout", { ...COMMAND_OUTPUT, hold: "none", envelope: "local-command-stdout" }],
  ["local-command-caveat", COMMAND_OUTPUT],
  ["ide_opened_file", { kind: "injected", label: "editor state" }],
  ["ide_selection", { kind: "injected", label: "editor state" }],
  ["system-reminder", { kind: "injected", label: "reminder" }],
]);

/** A user can type a tag too, so text is the client's only if it also ends the way the client ends it. */
const CLOSED = /(?:<\/[a-z_-]+>|\nFull transcript available at: .*|\nRead the output file.*)\s*$/;

export function userTextRole(record: JsonObject, text: string): TextRole {
  if (record.isCompactSummary === true) return { kind: "summary" };
  const tagged = TAGGED.get(/^<([a-z_-]+)>/.exec(text)?.[1] ?? "");
  const typed = asObject(record.origin)?.kind === "human";
  if (tagged && !typed && CLOSED.test(text.slice(-600))) return tagged;
  if (record.isMeta !== true) return PROMPT;
  const skill = record.sourceToolUseID !== undefined || text.startsWith("Base directory for this skill");
  return { kind: "injected", label: skill ? "skill" : "command text" };
}

interface AttachmentKind {
  readonly label: string;
  readonly hold: Hold;
  /** Where its text is, on clients that do not record the rendered form. */
  readonly text?: JsonPath;
  /** The fixed wording that the client puts around it, in tokens. */
  readonly frame?: number;
}

const standing = (label: string, text?: JsonPath): AttachmentKind => ({ label, hold: "always", text });
const REMINDER: AttachmentKind = { label: "reminder", hold: "none" };
const HOOK_OUTPUT: AttachmentKind = { label: "hook output", hold: "none", text: ["content"] };

const ATTACHMENTS: ReadonlyMap<string, AttachmentKind> = new Map([
  ["edited_text_file", { label: "file-change notice", hold: "none", text: ["snippet"], frame: 110 }],
  ["file", { label: "attached file", hold: "valued", text: ["content", "file", "content"], frame: 60 }],
  ["hook_success", HOOK_OUTPUT],
  ["hook_additional_context", HOOK_OUTPUT],
  ["task_reminder", { ...REMINDER, frame: 130 }],
  ["todo_reminder", { ...REMINDER, frame: 130 }],
  ["silent_turn_reminder", REMINDER],
  ["total_tokens_reminder", REMINDER],
  ["diagnostics", { label: "diagnostics", hold: "none" }],
  ["instructions", standing("instructions")],
  ["nested_memory", standing("instructions", ["content", "content"])],
  ["invoked_skills", standing("skill")],
  ["skill_listing", standing("skill list", ["content"])],
  ["agent_listing_delta", standing("agent list", ["addedLines"])],
  ["deferred_tools_delta", standing("deferred tool list", ["addedLines"])],
  ["mcp_instructions_delta", standing("MCP instructions", ["addedBlocks"])],
]);

/** Attachments that are only recorded, never sent. */
const UNSENT =
  /^(?:prompt_snapshot|deferred_tools_record|thinking_stripped|command_permissions|hook_(?:system_message|cancelled|non_blocking_error))$/;
/** Fields of a task list or the like that the client leaves out when it renders one. */
const UNRENDERED_FIELD = /^(?:type|description|activeForm)$/;
const DEFAULT_FRAME = 20;

/** A hook's plain output reaches the model only at these two events. */
export const isSilentHook = ({ type, hookEvent }: JsonObject): boolean =>
  type === "hook_success" && hookEvent !== "SessionStart" && hookEvent !== "UserPromptSubmit";

function attachmentKind(type: string, attachment: JsonObject): AttachmentKind {
  // An attachment of an unknown type is never cut, since it may hold the user's words or instructions.
  const kind = ATTACHMENTS.get(type) ?? standing(type.replaceAll("_", " "));
  if (kind === HOOK_OUTPUT && attachment.hookEvent === "PreToolUse") return { ...kind, label: BEFORE_TOOL };
  // What a hook says as a session starts is how people give standing instructions.
  const starts = attachment.hookEvent === "SessionStart" || attachment.hookEvent === "SubagentStart";
  return starts || (type === "file" && isInstructions(asString(attachment.filename)))
    ? { ...kind, hold: "always" }
    : kind;
}

/** The blocks that the model gets of an attachment's record. `source` is the index of its row. */
export function attachmentBlocks(record: JsonObject, source: number): Block[] {
  const attachment = asObject(record.attachment) ?? {};
  const type = asString(attachment.type) ?? "attachment";
  const rendered = asArray(record.rendered);
  const kind = attachmentKind(type, attachment);
  const injected: TextRole = { kind: "injected", label: kind.label, hold: kind.hold };
  // Where the rendered form is recorded, the client sends that as it is, whatever the attachment's own fields say.
  const readRendered = (role: TextRole): Block[] =>
    rendered.flatMap((part, i) =>
      readContent(asObject(part)?.content, { source, path: ["rendered", i, "content"] }, () => role),
    );
  if (type === "queued_command") {
    const isReport = attachment.commandMode === "task-notification";
    const role = isReport ? REPORT : PROMPT;
    const blocks =
      rendered.length > 0
        ? readRendered(isReport ? { ...role, envelope: "system-reminder" } : role)
        : readContent(attachment.prompt, { source, path: ["attachment", "prompt"] }, () => role);
    // No level touches a message that the user typed mid-turn, nor the images in it.
    if (!isReport) for (const block of blocks) block.hold = "always";
    return blocks;
  }
  if (rendered.length > 0) return readRendered({ ...injected, envelope: "system-reminder" });
  if (UNSENT.test(type) || isSilentHook(attachment)) return [];

  // Older clients record only the fields. Texts that may be cut get blocks, and one frame stands for all the rest.
  const blocks: Block[] = [];
  let units = kind.frame ?? DEFAULT_FRAME;
  const payload = valueAt(attachment, kind.text ?? []);
  eachString(payload, ["attachment", ...(kind.text ?? [])], (text, path) => {
    if (kind.text && kind.hold !== "always")
      blocks.push(textBlock(text, { source, path: [...path] }, injected));
    else if (!UNRENDERED_FIELD.test(String(path.at(-1)))) units += measure(text).units + 1;
  });
  if (payload === "") return [];
  const frame = makeBlock(
    { chars: 0, lines: 0, units, fingerprint: measure(JSON.stringify(attachment)).fingerprint },
    { source, path: [] },
    { kind: "injected", label: kind.label },
  );
  return [frame, ...blocks];
}
