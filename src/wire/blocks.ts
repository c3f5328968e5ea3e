// Reads one message of any format into blocks, whose paths lead from the message.
import { readContent, textBlock, type OpenCalls, type TextRole } from "../core/conversation/content.ts";
import { makeBlock, type Block } from "../core/conversation/conversation.ts";
import { asArray, asObject, asString, parseJson, type JsonObject } from "../base/json.ts";
import {
  isThrowaway,
  REPORT,
  SHORT_REMINDER,
  sentTextRole,
  splitAttachment,
} from "../core/conversation/reminders.ts";
import { measure } from "../core/conversation/tokens.ts";
import { partsOf } from "./canonical.ts";
import type { Format } from "./route.ts";

/** Tool results are the user's, whatever the format calls them. */
export type Role = "user" | "assistant" | "system";

const CONTENT = ["content"];
const REPLY: TextRole = { kind: "reply" };
/** A system message can mix the client's notes with the user's words, with nothing to tell them apart. */
const SYSTEM: TextRole = { kind: "injected", label: "system messages" };
const NOTE: TextRole = { kind: "injected", label: "instructions and notes" };

export function roleOf({ role, type }: JsonObject): Role {
  if (role === "assistant" || role === "system") return role;
  if (role === "developer") return "system";
  return role === undefined && /^reasoning$|_call$/.test(asString(type) ?? "") ? "assistant" : "user";
}

function userText(text: string): TextRole {
  const role = sentTextRole(text);
  if (role.kind === "prompt") return role;
  if (role === REPORT) return { ...role, envelope: "system-reminder" };
  // Text after the closing tag may be the user's, and must not be cut with the reminder.
  const whole = text.trimEnd().endsWith("</system-reminder>");
  return role.hold === "none" && whole ? { ...role, envelope: "system-reminder" } : NOTE;
}

const TEXT_ROLES: Readonly<Record<Role, (text: string) => TextRole>> = {
  user: userText,
  assistant: () => REPLY,
  system: (text) => (isThrowaway(text) ? SHORT_REMINDER : SYSTEM),
};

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
  const blocks = readContent(content, place, TEXT_ROLES[roleOf(message)], open);
  for (const block of blocks) if (pinned.has(block.toolUseId)) block.hold = "always";
  // A note inside a result's text can go only with that result's round, and gets no pointer.
  const noteOf = ([text, id]: (typeof attachments)[number]): Block => {
    const { path } = blocks.findLast(({ kind, toolUseId }) => kind === "result" && toolUseId === id) ?? place;
    const role = isThrowaway(text) ? SHORT_REMINDER : userText(text.trim());
    const note = textBlock(text, { source, path }, role.hold === "none" ? { ...role, form: "stub" } : NOTE);
    return { ...note, toolUseId: asString(id) };
  };
  // A switch of effort is a message with no content, which must not go with a folded round.
  const settings = message.output_config && blocks.length === 0 ? [textBlock("", place, SYSTEM)] : [];
  return blocks.concat(attachments.map(noteOf), settings);
}

/** Media is given no data here, so it is weighed as typical and never cut. */
function asAnthropicPart(entry: unknown): unknown {
  const { type, text } = asObject(entry) ?? {};
  if (typeof text === "string") return { type: "text", text };
  return /image|file|audio/.test(String(type)) ? { type: "image" } : entry;
}

function inputOf(encoded: unknown): JsonObject {
  return asObject(parseJson(String(encoded))) ?? { input: encoded };
}

function openAiBlocks(message: JsonObject, source: number, open: OpenCalls): Block[] {
  const textRole = TEXT_ROLES[roleOf(message)];
  const id = message.tool_call_id ?? message.call_id;
  const translated = (content: unknown): unknown =>
    Array.isArray(content) ? content.map(asAnthropicPart) : content;
  if (roleOf(message) === "user" && typeof id === "string") {
    const field = message.role === "tool" ? "content" : "output";
    const result = { type: "tool_result", tool_use_id: id, content: translated(message[field]) };
    const blocks = anthropicBlocks({ content: [result] }, source, open);
    return blocks.map((block) => ({ ...block, path: [field, ...block.path.slice(3)] }));
  }
  const place = { source, path: CONTENT };
  const thought = message.type === "reasoning" ? "" : asString(message.reasoning_content);
  const calls = (typeof id === "string" ? [message] : asArray(message.tool_calls)).map((entry) => {
    const call = { ...asObject(entry), ...asObject(asObject(entry)?.function) };
    const input = asObject(call.action) ?? inputOf(call.arguments ?? call.input);
    return { type: "tool_use", id: call.call_id ?? call.id, name: call.name ?? call.type, input };
  });
  const blocks = [
    ...(thought === undefined ? [] : [makeBlock(measure(thought), place, { kind: "thinking" })]),
    ...(message.type === "reasoning" ? [] : readContent(translated(message.content), place, textRole)),
    ...readContent(calls, place, textRole, open),
  ];
  if (blocks.length === 0 && message.content === undefined) return readContent([message], place, textRole);
  // Only results are cut in these formats: a call's input is one encoded string.
  for (const block of blocks) block.hold = "always";
  return blocks;
}

export function blocksOf(message: JsonObject, format: Format, source: number, open: OpenCalls): Block[] {
  return (format === "messages" ? anthropicBlocks : openAiBlocks)(message, source, open);
}

/** A message as the list of things that the cache compares: its content, then its other fields. */
export function comparedParts({ content, ...rest }: JsonObject): readonly unknown[] {
  return [...partsOf(content), rest];
}
