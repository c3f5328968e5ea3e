// Parses the records that a bill or a search needs, without the parts that are of no use to it, or that only repeat.
import { stringEnd } from "../../base/json-spans.ts";
import { asObject, parseJson } from "../../base/json.ts";
import { rememberLast } from "../../base/remember.ts";
import { timeOf } from "../../base/time.ts";
import { PASSAGE_KINDS } from "../passage-kinds.ts";
import type { Least, PassageKind } from "../passages.ts";
import type { Native } from "../translated/session.ts";

const HEAD = /^\{"timestamp":"([^"]*)",(?:"ordinal":(\d+),)?"type":"(\w+)","payload":\{(?:"type":"(\w+)")?/;
const HEAD_BYTES = 140;
const ROLE = /"role":"(\w+)"/;
const INSTRUCTIONS = /_instructions":(?:\{"text":)?"/;
const LIMITS_KEY = ',"rate_limits":';
/** A real one has about 700. A far longer one goes the usual way, which refuses what nests too deeply. */
const MOST_EVENT_BYTES = 2000;
const PAYLOAD_END = "}}";

interface Head {
  readonly timestamp: string;
  readonly ordinal: string | undefined;
  readonly type: string;
  /** The payload's type, if it has one. */
  readonly kind: string;
}

/** Undefined for a line that does not begin and end as Codex writes them. */
export function headOf(bytes: Buffer): Head | undefined {
  const head = bytes[bytes.length - 1] === 0x7d && HEAD.exec(bytes.toString("latin1", 0, HEAD_BYTES));
  return head ? { timestamp: head[1]!, ordinal: head[2], type: head[3]!, kind: head[4] ?? "" } : undefined;
}

export const roleOn = (bytes: Buffer): string | undefined =>
  ROLE.exec(bytes.toString("latin1", 0, HEAD_BYTES * 2))?.[1];

/** The best that a line's passages can be: undefined if it has none, and a prompt if it must be read in any case. */
function bestKindOn(bytes: Buffer, { type, kind }: Head): PassageKind | undefined {
  if (type === "event_msg") return /^(?:task_started|thread_rolled_back)$/.test(kind) ? "prompt" : undefined;
  if (type !== "response_item") return type === "turn_context" ? undefined : "prompt";
  if (kind === "reasoning") return undefined;
  if (kind.endsWith("_call")) return "input";
  // A result can carry a log, with the model's words.
  if (kind.endsWith("_output")) return bytes.includes("[lagan:") ? "reply" : "result";
  return kind === "message" && roleOn(bytes) === "assistant" ? "reply" : "prompt";
}

/** For a line with no passage as good as `least`, an empty event that still tells when the session was active. */
export function withoutLesser(bytes: Buffer, least: Least): Native | undefined {
  const head = headOf(bytes);
  const kind = head ? bestKindOn(bytes, head) : "prompt";
  if (!head || kind === "prompt") return undefined;
  const { timestamp, ordinal } = head;
  const isLesser =
    kind === undefined ||
    (PASSAGE_KINDS.indexOf(kind) - PASSAGE_KINDS.indexOf(least.kind) || least.time - timeOf(timestamp)) > 0;
  return isLesser ? { timestamp, ordinal, type: "event_msg" } : undefined;
}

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
