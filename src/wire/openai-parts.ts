// The parts of a chat message or a Responses item, in the shape of the Messages API, which the core reads.
import { asArray, asObject, asString, parseJson, type JsonObject } from "../base/json.ts";

/** The start of the path of each call's block. A Responses item is its own one call. */
export const CALLS = ["tool_calls"];

/** The base64 of an image that is given as a data URL. */
export function imageDataIn(part: unknown): string | undefined {
  const { image_url: given } = asObject(part) ?? {};
  const url = asString(asObject(given)?.url ?? given) ?? "";
  const [opening] = /^data:image\/[^,]{0,80};base64,/.exec(url) ?? [];
  return opening && url.slice(opening.length);
}

function partOf(entry: unknown, data?: string): unknown {
  const { type, text } = asObject(entry) ?? {};
  if (typeof text === "string") return { type: "text", text };
  return /image|file|audio/.test(String(type)) ? { type: "image", source: { data } } : entry;
}

/** Media gets no data here. It is never cut, and stored edits are anchored to a prompt's parts as they are read. */
export const messageContent = (content: unknown): unknown =>
  Array.isArray(content) ? content.map((entry) => partOf(entry)) : content;

export const resultContent = (content: unknown): unknown =>
  Array.isArray(content) ? content.map((entry) => partOf(entry, imageDataIn(entry))) : content;

function nativeCalls(message: JsonObject): JsonObject[] {
  return (typeof message.call_id === "string" ? [message] : asArray(message.tool_calls)).map((entry) => {
    const call = asObject(entry);
    return { ...call, ...asObject(call?.function ?? call?.custom) };
  });
}

function inputOf({ action, arguments: encoded, input = encoded }: JsonObject): JsonObject {
  return asObject(action) ?? asObject(parseJson(asString(encoded) ?? "")) ?? { input };
}

/** Codex names an MCP tool's server apart from the tool. */
function nameOf({ name, type, namespace }: JsonObject): unknown {
  const server = asString(namespace)?.replace(/_*$/, "");
  return server?.startsWith("mcp__") ? `${server}__${String(name)}` : (name ?? type);
}

export function callsIn(message: JsonObject): JsonObject[] {
  return nativeCalls(message).map((call) => ({
    type: "tool_use",
    id: call.call_id ?? call.id,
    name: nameOf(call),
    input: inputOf(call),
  }));
}

/** The input of a message's call as a JSON object. A function's arguments stay as the model spelled them. */
export function inputTextOf(message: JsonObject, index: number): string {
  const call = nativeCalls(message)[index] ?? {};
  const encoded = asString(call.arguments) ?? "";
  return asObject(parseJson(encoded)) ? encoded : JSON.stringify(inputOf(call));
}
