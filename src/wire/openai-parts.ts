// The parts of a chat message or a Responses item, in the shape of the Messages API, which the core reads.
import { asArray, asObject, asString, parseJson, type JsonObject } from "../base/json.ts";

/** The start of the path of each call's block. A Responses item is its own one call. */
export const CALLS = ["tool_calls"];

/** The base64 of an image that is given as a data URL. */
export function readImageData(part: unknown): string | undefined {
  const { image_url: given } = asObject(part) ?? {};
  const url = asString(asObject(given)?.url ?? given) ?? "";
  const [opening] = /^data:image\/[^,]{0,80};base64,/.exec(url) ?? [];
  return opening && url.slice(opening.length);
}

function translatePart(entry: unknown, data?: string): unknown {
  const { type, text } = asObject(entry) ?? {};
  if (typeof text === "string") return { type: "text", text };
  return /image|file|audio/.test(String(type)) ? { type: "image", source: { data } } : entry;
}

/** Media gets no data here. It is never cut, and stored edits are anchored to a prompt's parts as they are read. */
export const messageContent = (content: unknown): unknown =>
  Array.isArray(content) ? content.map((entry) => translatePart(entry)) : content;

export const resultContent = (content: unknown): unknown =>
  Array.isArray(content) ? content.map((entry) => translatePart(entry, readImageData(entry))) : content;

/** Codex's words for a call that failed, or that was never made. */
const FAILED =
  /^(?:.*\n){0,3}(?:Process exited with code|Exit code:) [1-9]|^(?:(?:Script|apply_patch verification|write_stdin|exec_command) failed|(?:Command|Tool call) blocked by|patch rejected|aborted by user)/;
/** How Codex, pi and opencode say that an edit was made. */
const WORKED = /^(?:(?:\{"output":")?Success|Exit code: 0|Script completed|Edit applied|Wrote file)/;

/** These formats mark no result as an error, so only its first words can tell. Undefined if they do not. */
export function judgeResultText(content: unknown): "failed" | "worked" | undefined {
  const opening = (asString(content) ?? asString(asObject(asArray(content)[0])?.text) ?? "").slice(0, 300);
  if (FAILED.test(opening)) return "failed";
  return WORKED.test(opening) ? "worked" : undefined;
}

function nativeCalls(message: JsonObject): JsonObject[] {
  return (typeof message.call_id === "string" ? [message] : asArray(message.tool_calls)).map((entry) => {
    const call = asObject(entry);
    return { ...call, ...asObject(call?.function ?? call?.custom) };
  });
}

function parseInput({ action, arguments: encoded, input = encoded }: JsonObject): JsonObject {
  return (
    asObject(action) ?? asObject(typeof encoded === "string" ? parseJson(encoded) : encoded) ?? { input }
  );
}

/** Codex names an MCP tool's server apart from the tool. */
function qualifiedName({ name, type, namespace }: JsonObject): unknown {
  const server = asString(namespace)?.replace(/_*$/, "");
  return server?.startsWith("mcp__") ? `${server}__${String(name)}` : (name ?? type);
}

export const toToolUse = (call: JsonObject): JsonObject => ({
  type: "tool_use",
  id: call.call_id ?? call.id,
  name: qualifiedName(call),
  input: parseInput(call),
});

export const readCalls = (message: JsonObject): JsonObject[] => nativeCalls(message).map(toToolUse);

/** The input of a message's call as a JSON object. A function's arguments stay as the model spelled them. */
export function readInputText(message: JsonObject, index: number): string {
  const call = nativeCalls(message)[index] ?? {};
  const encoded = asString(call.arguments) ?? "";
  return asObject(parseJson(encoded)) ? encoded : JSON.stringify(parseInput(call));
}
