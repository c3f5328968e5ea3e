// The items of the Responses API, as pieces.
import { asArray, asObject, asString, parseJson, valueAt, type JsonObject } from "../../base/json.ts";
import type { TextRole } from "../../core/conversation/content.ts";
import { toolUseOf, verdictOn } from "../../wire/openai-parts.ts";
import { textIn } from "../passages.ts";
import {
  base64In,
  imagePart,
  nativesIn,
  note,
  PROMPT,
  REPLY,
  SUMMARY,
  textPart,
  withPointers,
  type Native,
  type Piece,
} from "../translated/session.ts";

type Made = Pick<Piece, "part" | "role" | "put" | "spelledInput">;

/** Codex puts its own notes in the user's role. */
const CONTEXT = /^\s*(?:# AGENTS\.md instructions|<([a-z]+(?:[_ ][a-z]+)+|skill)>[^]*<\/\1>\s*$)/;

function partOf(entry: Native): JsonObject {
  if (typeof entry.text === "string") return textPart(entry.text);
  return entry.type === "input_image" ? imagePart(base64In(entry.image_url)) : entry;
}

function roleOf(item: Native, { text }: Native, i: number): TextRole {
  if (item.role === "assistant") return REPLY;
  if (item.role !== "user") return note(item.type === "agent_message" ? "agents' messages" : "instructions");
  const kind = asString(
    valueAt(item, ["internal_chat_message_metadata_passthrough", "content_item_kinds", i]),
  );
  if (kind?.startsWith("user.")) return PROMPT;
  if (kind?.includes("summary") || String(text).startsWith("Another language model started")) return SUMMARY;
  return (kind && kind !== "unknown") || CONTEXT.test(String(text)) ? note("instructions") : PROMPT;
}

function callOf(item: Native): Made {
  const { type, arguments: encoded } = item;
  const parsed = asObject(typeof encoded === "string" ? parseJson(encoded) : encoded);
  const part = toolUseOf(item);
  if (type === "custom_tool_call")
    return { part, role: REPLY, put: (cut) => void (item.input = valueAt(cut, ["input", "input"])) };
  if (type !== "function_call" || !parsed) return { part, role: REPLY };
  const put: Made["put"] = (cut) => void (item.arguments = JSON.stringify(cut.input));
  return { part, role: REPLY, put, spelledInput: asString(encoded) };
}

function resultOf(item: Native): Made {
  const { output = JSON.stringify(item.tools), call_id } = item;
  const content = Array.isArray(output) ? nativesIn(output).map(partOf) : output;
  const put: Made["put"] = (cut) => {
    item.output = Array.isArray(output) ? withPointers(output, cut.content, "input_text") : cut.content;
  };
  const part = {
    type: "tool_result",
    tool_use_id: call_id,
    content,
    is_error: verdictOn(content) === "failed",
  };
  return { part, role: PROMPT, put: item.output === undefined ? undefined : put };
}

export const isFromModel = ({ type, role }: Native): boolean =>
  role === "assistant" || /^reasoning$|_call$/.test(String(type));

/** Undefined for a type of item that lagan does not know. */
export function piecesOf(item: Native): Made[] | undefined {
  const type = asString(item.type) ?? "message";
  if (type === "message" || type === "agent_message")
    return nativesIn(item.content).map((entry, i) => ({ part: partOf(entry), role: roleOf(item, entry, i) }));
  if (type === "reasoning")
    return [{ part: { type: "thinking", thinking: textIn(asArray(item.summary)) }, role: REPLY }];
  if (type.endsWith("_call")) return [callOf(item)];
  if (type.endsWith("_output")) return [resultOf(item)];
  // OpenAI's own summary is encrypted, and stays whole.
  if (type.startsWith("compaction")) return [{ part: textPart(""), role: SUMMARY }];
  // Tool definitions are part of the prefix, and a snapshot of the files is never sent. A change of effort has no text.
  return /^(?:additional_tools|ghost_snapshot|configuration_update)$/.test(type) ? [] : undefined;
}
