// Parses the records that a bill needs, without their parts that are long and of no use to it, or that only repeat.
import { stringEnd } from "../../base/json-spans.ts";
import { asObject, parseJson } from "../../base/json.ts";
import { rememberLast } from "../../base/remember.ts";
import type { Native } from "../translated/session.ts";

const INSTRUCTIONS = /_instructions":(?:\{"text":)?"/;
const LIMITS_KEY = ',"rate_limits":';
/** A real one has about 700. A far longer one goes the usual way, which refuses what nests too deeply. */
const MOST_EVENT_BYTES = 2000;
const PAYLOAD_END = "}}";

/** Undefined for a line that has no instructions, or is damaged. The instructions become an empty string. */
export function withoutInstructions(bytes: Buffer): Native | undefined {
  const raw = bytes.toString("latin1");
  const key = INSTRUCTIONS.exec(raw);
  const start = key ? key.index + key[0].length - 1 : -1;
  const end = key ? stringEnd(raw, start) : -1;
  if (end < 0) return undefined;
  return asObject(parseJson(`${bytes.toString("utf8", 0, start)}""${bytes.toString("utf8", end)}`));
}

/**
 * Gives a parser of `token_count` events, which is undefined for a damaged one. Most events end with the same limits as
 * the one before, and then get the very same object for them.
 */
export function tokenCountParser(): (bytes: Buffer) => Native | undefined {
  const limitsOf = rememberLast<unknown>();
  return (bytes) => {
    if (bytes.length > MOST_EVENT_BYTES) return undefined;
    const text = bytes.toString();
    const at = text.lastIndexOf(LIMITS_KEY);
    if (at < 0 || !text.endsWith(PAYLOAD_END)) return undefined;
    const spelled = text.slice(at + LIMITS_KEY.length, -PAYLOAD_END.length);
    const limits = limitsOf(spelled, () => parseJson(spelled));
    const record = asObject(parseJson(text.slice(0, at) + PAYLOAD_END));
    const payload: Native | undefined = asObject(record?.payload);
    if (!payload || limits === undefined) return undefined;
    payload.rate_limits = limits;
    return record;
  };
}
