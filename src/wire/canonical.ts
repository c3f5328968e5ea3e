// Hashes of a request's parts that ignore what the cache ignores: markers, and the two ways to write a text.
import crypto from "node:crypto";
import { asArray, asObject, type JsonObject } from "../base/json.ts";

export function shortHash(...parts: readonly (string | Buffer)[]): string {
  // One call is twice as fast as a stream, where Node has it (from 20.12).
  if (
    typeof crypto.hash === "function" &&
    parts.length > 0 &&
    parts.every((part) => typeof part === "string")
  )
    return crypto.hash("sha256", `${parts.join("\0")}\0`, "base64url").slice(0, 16);
  const hash = crypto.createHash("sha256");
  for (const part of parts) hash.update(part).update("\0");
  return hash.digest("base64url").slice(0, 16);
}

/** A string is short for one text block. */
export function contentParts(content: unknown): readonly unknown[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : asArray(content);
}

function unmarked(part: unknown): unknown {
  const object = asObject(part);
  if (!object) return part;
  const { cache_control: _marker, prompt_cache_breakpoint: _breakpoint, ...rest }: JsonObject = object;
  if (rest.type === "text") return { ...rest, type: undefined };
  return rest.type === "tool_result" ? { ...rest, content: contentParts(rest.content).map(unmarked) } : rest;
}

/** Equal for two parts that the cache takes for the same. */
export function contentHash(part: unknown): string {
  return shortHash(JSON.stringify(unmarked(part)) ?? "");
}
