// Tells which records are prompts, so that `--at`, `search` and `context --prompts` number them alike.
import { asObject, asString, type JsonObject } from "../../../base/json.ts";
import { measure } from "../../../core/conversation/tokens.ts";
import { contentParts, contentText } from "../../passages.ts";
import { userTextRole } from "./injected.ts";

const NOT_A_PROMPT =
  /^(?:\[Request interrupted|\[lagan|<(?:bash-input|command-name>\/(?:clear|compact|model|effort|lagan)\b))/;

/** Give the result each record in turn. It is true where the user said something new: a compaction's copies do not count. */
export function promptFinder(): (record: JsonObject) => boolean {
  const seen = new Set<string>();
  return (record) => {
    if (record.type !== "user" || record.isSidechain === true || typeof record.uuid !== "string")
      return false;
    const content = asObject(record.message)?.content;
    const parts = contentParts(content);
    const texts = parts.map((part) => asString(part.text) ?? "");
    if (parts.some((part) => part.type === "tool_result") || texts.every((text) => NOT_A_PROMPT.test(text)))
      return false;
    if (!texts.some((text) => userTextRole(record, text).kind === "prompt")) return false;
    const key = `${String(record.timestamp)} ${measure(contentText(content)).fingerprint}`;
    if (seen.has(key)) return false;
    seen.add(key);
    return true;
  };
}
