// The items of the Responses API, as pieces.
import { asArray, asObject, asString, parseJson, valueAt, type JsonObject } from "../../base/json.ts";
import type { TextRole } from "../../core/conversation/content.ts";
import { toToolUse, judgeResultText } from "../../wire/openai-parts.ts";
import { contentText } from "../passages.ts";
import { imagePart, parseDataUrl, resultPart, textPart, withPointers } from "../translated/parts.ts";
import {
  asNatives,
  note,
  PROMPT,
  REPLY,
  SUMMARY,
  type Native,
  type PieceContent,
} from "../translated/session.ts";

/** Codex puts its own notes in the user's role. Newer versions label them, and in older ones the text must tell. */
const CONTEXT = /^\s*(?:# AGENTS\.md instructions|<([a-z]+(?:[_ ][a-z]+)+|skill)>[^]*<\/\1>\s*$)/;

function translateEntry(entry: Native): JsonObject {
  if (typeof entry.text === "string") return textPart(entry.text);
  return entry.type === "input_image" ? imagePart(parseDataUrl(entry.image_url)) : entry;
}

function classifyEntry(item: Native, { text }: Native, i: number): TextRole {
  if (item.role === "assistant") return REPLY;
  if (item.role !== "user") return note(item.type === "agent_message" ? "agents' messages" : "instructions");
  const labels = item.internal_chat_message_metadata_passthrough;
  const kind = asString(valueAt(labels, ["content_item_kinds", i]));
  if (kind?.startsWith("user.")) return PROMPT;
  if (kind?.includes("summary") || String(text).startsWith("Another language model started")) return SUMMARY;
  return (kind && kind !== "unknown") || CONTEXT.test(String(text)) ? note("instructions") : PROMPT;
}

/** A custom tool takes one free text, and a function takes JSON, which Codex keeps as a string. */
function translateCall(item: Native): PieceContent {
  const { type, arguments: encoded } = item;
  const call = { part: toToolUse(item), role: REPLY };
  if (type === "custom_tool_call")
    return { ...call, put: (cut) => (item.input = valueAt(cut, ["input", "input"])) };
  const parsed = typeof encoded === "string" ? parseJson(encoded) : encoded;
  if (type !== "function_call" || !asObject(parsed)) return call;
  return {
    ...call,
    spelledInput: asString(encoded),
    put: (cut) => (item.arguments = JSON.stringify(cut.input)),
  };
}

/** The result of a search for tools has `tools` in place of an output, and is never cut. */
function translateResult(item: Native): PieceContent {
  const { output = JSON.stringify(item.tools), call_id } = item;
  const content = Array.isArray(output) ? asNatives(output).map(translateEntry) : output;
  const put = (cut: JsonObject): void => {
    item.output = Array.isArray(output) ? withPointers(output, cut.content, "input_text") : cut.content;
  };
  const part = resultPart(call_id, content, judgeResultText(content) === "failed");
  return { part, role: PROMPT, put: item.output === undefined ? undefined : put };
}

export const userItem = (text: string): Native => ({
  type: "message",
  role: "user",
  content: [{ type: "input_text", text }],
});

export const isFromModel = ({ type, role }: Native): boolean =>
  role === "assistant" || /^reasoning$|_call$/.test(String(type));

/** Undefined for a type of item that lagan does not know. */
export function translateItem(item: Native): PieceContent[] | undefined {
  const type = asString(item.type) ?? "message";
  if (type === "message" || type === "agent_message")
    return asNatives(item.content).map((entry, i) => ({
      part: translateEntry(entry),
      role: classifyEntry(item, entry, i),
    }));
  if (type === "reasoning")
    return [{ part: { type: "thinking", thinking: contentText(asArray(item.summary)) }, role: REPLY }];
  if (type.endsWith("_call")) return [translateCall(item)];
  if (type.endsWith("_output")) return [translateResult(item)];
  // OpenAI's own summary is encrypted, and stays whole.
  if (type.startsWith("compaction")) return [{ part: textPart(""), role: SUMMARY }];
  // Tool definitions are part of the prefix, and a snapshot of the files is never sent. A change of effort has no text.
  return /^(?:additional_tools|ghost_snapshot|configuration_update)$/.test(type) ? [] : undefined;
}
