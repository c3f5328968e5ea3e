// Reads one message of any format into blocks, whose paths lead from the message.
import { readContent, textBlock, type OpenCalls, type TextRole } from "../core/conversation/content.ts";
import { makeBlock, type Block } from "../core/conversation/conversation.ts";
import { asArray, asObject, asString, type JsonObject } from "../base/json.ts";
import {
  isThrowaway,
  REPORT,
  SHORT_REMINDER,
  classifySentText,
  splitAttachment,
} from "../core/conversation/reminders.ts";
import { measure } from "../core/conversation/tokens.ts";
import { changesFile } from "../core/conversation/tools.ts";
import { CALLS, readCalls, messageContent, resultContent, judgeResultText } from "./openai-parts.ts";
import type { Format } from "./route.ts";

/** Tool results are the user's, whatever the format calls them. */
export type MessageRole = "user" | "assistant" | "system";

const CONTENT = ["content"];
const RESULT_PATH = ["content", 0, "content"];
const REPLY: TextRole = { kind: "reply" };
/** A system message can mix the client's notes with the user's words, with nothing to tell them apart. */
const SYSTEM: TextRole = { kind: "injected", label: "system messages" };
const NOTE: TextRole = { kind: "injected", label: "instructions and notes" };

export function readRole({ role, type }: JsonObject): MessageRole {
  if (role === "assistant" || role === "system") return role;
  if (role === "developer") return "system";
  return role === undefined && /^reasoning$|_call$/.test(asString(type) ?? "") ? "assistant" : "user";
}

function userText(text: string): TextRole {
  const role = classifySentText(text);
  if (role.kind === "prompt") return role;
  if (role === REPORT) return { ...role, envelope: "system-reminder" };
  // Text after the closing tag may be the user's, and must not be cut with the reminder.
  const whole = text.trimEnd().endsWith("</system-reminder>");
  return role.hold === "none" && whole ? { ...role, envelope: "system-reminder" } : NOTE;
}

const TEXT_ROLES: Readonly<Record<MessageRole, (text: string) => TextRole>> = {
  user: userText,
  assistant: () => REPLY,
  system: (text) => (isThrowaway(text) ? SHORT_REMINDER : SYSTEM),
};

/** A note that the client has appended to a result ("attachment") becomes a block of its own, after the others. */
function anthropicBlocks(message: JsonObject, source: number, open: OpenCalls): Block[] {
  const attachments: (readonly [text: string, toolUseId: unknown])[] = [];
  const pinned = new Set<unknown>();
  const own = (text: string, id: unknown): string => {
    const [first, attachment] = splitAttachment(text, id);
    if (attachment !== "") attachments.push([attachment, id]);
    return first;
  };
  const withoutAttachments = (entry: unknown): unknown => {
    const part = asObject(entry);
    if (part?.type !== "tool_result") return entry;
    if (typeof part.content === "string") return { ...part, content: own(part.content, part.tool_use_id) };
    const inner = asArray(part.content).map(asObject);
    const at = inner.findIndex(
      (each) => splitAttachment(asString(each?.text) ?? "", part.tool_use_id)[1] !== "",
    );
    // An attachment can continue into the later parts, so this result is never cut.
    if (at >= 0 && at < inner.length - 1) pinned.add(part.tool_use_id);
    if (at < 0 || at < inner.length - 1) return part;
    return {
      ...part,
      content: inner.with(at, { type: "text", text: own(String(inner[at]?.text), part.tool_use_id) }),
    };
  };
  const content = Array.isArray(message.content) ? message.content.map(withoutAttachments) : message.content;
  const place = { source, path: CONTENT };
  const blocks = readContent(content, place, TEXT_ROLES[readRole(message)], open);
  for (const block of blocks) if (pinned.has(block.toolUseId)) block.hold = "always";
  // A note inside a result's text can go only with that result's round, and gets no pointer.
  const readNote = ([text, id]: (typeof attachments)[number]): Block => {
    const { path } = blocks.findLast(({ kind, toolUseId }) => kind === "result" && toolUseId === id) ?? place;
    const role = isThrowaway(text) ? SHORT_REMINDER : userText(text.trim());
    const note = textBlock(text, { source, path }, role.hold === "none" ? { ...role, form: "stub" } : NOTE);
    return { ...note, toolUseId: asString(id) };
  };
  // A switch of effort is a message with no content, which must not go with a folded round.
  const settings = message.output_config && blocks.length === 0 ? [textBlock("", place, SYSTEM)] : [];
  return blocks.concat(attachments.map(readNote), settings);
}

/** Reads the result as if it were in the Messages format, and then points its blocks at the real field. */
function openAiResult(message: JsonObject, id: string, source: number, open: OpenCalls): Block[] {
  const field = message.role === "tool" ? "content" : "output";
  const content = resultContent(message[field]);
  const verdict = judgeResultText(content);
  const call = open.get(id);
  // A log says nothing of an edit that worked. Where that is not known, it has to quote the answer.
  const isInDoubt = verdict === undefined && call !== undefined && changesFile(call);
  const result = { type: "tool_result", tool_use_id: id, content, is_error: verdict === "failed" };
  return anthropicBlocks({ content: [result] }, source, open).map((block) => ({
    ...block,
    path: [field, ...block.path.slice(RESULT_PATH.length)],
    outcome: isInDoubt && block.outcome === "ok" ? "failing" : block.outcome,
  }));
}

function openAiBlocks(message: JsonObject, source: number, open: OpenCalls): Block[] {
  const textRole = TEXT_ROLES[readRole(message)];
  const id = message.tool_call_id ?? message.call_id;
  if (readRole(message) === "user" && typeof id === "string") return openAiResult(message, id, source, open);
  const place = { source, path: CONTENT };
  const isReasoning = message.type === "reasoning";
  const thought = isReasoning ? "" : asString(message.reasoning_content);
  const own = [
    ...(thought === undefined ? [] : [makeBlock(measure(thought), place, { kind: "thinking" })]),
    ...(isReasoning ? [] : readContent(messageContent(message.content), place, textRole)),
  ];
  // In these formats a message goes whole, with its round, or stays as it is.
  for (const block of own) block.hold = "always";
  const blocks = own.concat(readContent(readCalls(message), { source, path: CALLS }, textRole, open));
  return blocks.length === 0 && message.content === undefined
    ? readContent([message], place, textRole)
    : blocks;
}

export function readBlocks(message: JsonObject, format: Format, source: number, open: OpenCalls): Block[] {
  return (format === "messages" ? anthropicBlocks : openAiBlocks)(message, source, open);
}
