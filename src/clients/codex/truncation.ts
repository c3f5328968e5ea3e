// Codex cuts the middle out of a long result whenever it loads a history, so a log has to stay under that size.
import { unlessFault } from "../../base/errors.ts";
import { asCount, asString } from "../../base/json.ts";
import type { Translated } from "../translated/session.ts";
import { readCodexSettings } from "./config.ts";

const BYTES_PER_TOKEN = 4;
/** For OpenAI's models, which it lists, and for any other. */
const LIMIT_BYTES = { listed: 10_000 * BYTES_PER_TOKEN, other: 10_000 };
const LISTED = /^(?:gpt-(?!oss|4)|codex-)/;
const SAMPLE_CHARS = 4000;

/** Codex counts bytes and a plan counts characters, so this goes by the widest stretch of the model's words. */
function bytesPerChar({ pieces }: Translated): number {
  const words = pieces.flatMap(({ response, part }) => (response && asString(part.text)) || []).join("");
  let most = 1;
  for (let at = 0; at < words.length; at += SAMPLE_CHARS)
    most = Math.max(most, Buffer.byteLength(words.slice(at, at + SAMPLE_CHARS)) / SAMPLE_CHARS);
  return most;
}

export function maxLogChars(session: Translated): number {
  const chosen = asCount(unlessFault(() => readCodexSettings([]))?.("tool_output_token_limit"));
  const bytes = chosen * BYTES_PER_TOKEN || LIMIT_BYTES[LISTED.test(session.model) ? "listed" : "other"];
  return Math.floor(bytes / bytesPerChar(session));
}
