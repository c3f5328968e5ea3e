// The Messages API parts that each client's reader makes its pieces of.
import { asString, type JsonObject } from "../../base/json.ts";
import { asNatives, type Native } from "./session.ts";

export const textPart = (text: unknown): JsonObject => ({ type: "text", text: asString(text) ?? "" });
export const imagePart = (base64: unknown): JsonObject => ({
  type: "image",
  source: { type: "base64", data: base64 },
});
export const resultPart = (callId: unknown, content: unknown, isError: unknown): JsonObject => ({
  type: "tool_result",
  tool_use_id: callId,
  content,
  is_error: isError,
});

/** Undefined unless it is a `data:` URL. */
export const parseDataUrl = (url: unknown): string | undefined =>
  /^data:[^,]*;base64,([^]*)/.exec(String(url))?.[1];

/** Lays a cut's pointers and logs over a client's own list of texts and images, which has the same order. */
export function withPointers(own: unknown, edited: unknown, textType = "text"): Native[] {
  // An empty list has no entry for a log to go into.
  if (typeof edited === "string") return [{ type: textType, text: edited }];
  const parts = asNatives(edited);
  return asNatives(own).map((entry, i) => {
    const { text } = parts[i] ?? {};
    return typeof text !== "string" || text === entry.text ? entry : { type: textType, text };
  });
}

/** Takes one entry out of the list `holder[key]`. */
export function removeEntry(holder: Native, key: string, entry: Native): void {
  holder[key] = asNatives(holder[key]).filter((each) => each !== entry);
}
