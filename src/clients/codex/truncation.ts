// Codex cuts the middle out of a long result whenever it loads a history, so a log has to stay under that size.
import { unlessFault } from "../../base/errors.ts";
import { asCount, asString } from "../../base/json.ts";
import type { Translated } from "../translated/session.ts";
import { readCodexSettings } from "./config.ts";

const BYTES_PER_TOKEN = 4;
/**
 * The size that a result may have. It is one for the models that Codex lists, which are OpenAI's from GPT-5.5 on,
 * and one for any other.
 */
const LIMIT_BYTES = { listed: 10_000 * BYTES_PER_TOKEN, other: 12_000 };
const LISTED = /^(?:gpt-(?:5\.[5-9]|[6-9]|daybreak)|codex-auto-review)/;
const SAMPLE_CHARS = 4000;

/**
 * Codex counts bytes and a plan counts characters, so this gives the most bytes for a character in any sample of
 * the model's words.
 */
function bytesPerChar({ pieces }: Translated): number {
  const words = pieces.flatMap(({ response, part }) => (response && asString(part.text)) || []).join("");
  let most = 1;
  for (let at = 0; at < words.length; at += SAMPLE_CHARS)
    most = Math.max(most, Buffer.byteLength(words.slice(at, at + SAMPLE_CHARS)) / SAMPLE_CHARS);
  return most;
}

export function maxLogChars(session: Translated): number {
  const setting = unlessFault(() => readCodexSettings([]));
  // A session may be resumed on its own model or on the user's usual one.
  const isListed = [session.model, asString(setting?.("model")) ?? session.model].every((id) =>
    LISTED.test(id),
  );
  const chosenBytes = asCount(setting?.("tool_output_token_limit")) * BYTES_PER_TOKEN;
  const bytes = chosenBytes || LIMIT_BYTES[isListed ? "listed" : "other"];
  return Math.floor(bytes / bytesPerChar(session));
}
