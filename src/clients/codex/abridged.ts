// Parses the records that a bill or a search needs, without the parts that are of no use to it, or that only repeat.
import { containerEnd, stringEnd } from "../../base/json-spans.ts";
import { asObject, parseJson } from "../../base/json.ts";
import { timeOf } from "../../base/time.ts";
import { PASSAGE_KINDS } from "../passage-kinds.ts";
import type { Least, PassageKind } from "../passages.ts";
import type { Native } from "../translated/session.ts";

const HEAD = /^\{"timestamp":"([^"\\]*)",(?:"ordinal":(\d+),)?"type":"(\w+)","payload":\{(?:"type":"(\w+)")?/;
const HEAD_BYTES = 140;
const ROLE = /"role":"(\w+)"/;
const INSTRUCTIONS = /_instructions":(?:\{"text":)?"/;
const COUNT = String.raw`"[a-z_]+":(?:0|[1-9]\d{0,14})`;
const COUNTS = String.raw`\{${COUNT}(?:,${COUNT})*\}`;
const INFO = String.raw`\{"total_token_usage":(${COUNTS}),"last_token_usage":(${COUNTS})(?:,${COUNT})*\}`;
/** All that follows the head. */
const TOKEN_COUNT = new RegExp(String.raw`^,"info":${INFO},"rate_limits":(.*)\}\}$`);
/** A real one has about 700. A far longer one goes the usual way, which refuses what nests too deeply. */
const MOST_EVENT_BYTES = 2000;

interface Head {
  readonly timestamp: string;
  readonly ordinal: string | undefined;
  readonly type: string;
  /** The payload's type, if it has one. */
  readonly kind: string;
  readonly sizeBytes: number;
}

/** Undefined for a line that does not begin and end as Codex writes them. */
export function headOf(bytes: Buffer): Head | undefined {
  const head = bytes[bytes.length - 1] === 0x7d && HEAD.exec(bytes.toString("latin1", 0, HEAD_BYTES));
  if (!head) return undefined;
  return {
    timestamp: head[1]!,
    ordinal: head[2],
    type: head[3]!,
    kind: head[4] ?? "",
    sizeBytes: head[0].length,
  };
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
 * A `token_count` event that is spelled as Codex writes it, or else undefined. Its total is only ever compared, so it
 * stays as text, which is what `JSON.stringify` would make of it. Its limits stay as text until someone asks for them.
 */
export function tokenCountOn(bytes: Buffer, head: Head): Native | undefined {
  const { timestamp, ordinal, type, kind, sizeBytes } = head;
  const parts = bytes.length <= MOST_EVENT_BYTES && TOKEN_COUNT.exec(bytes.toString("utf8", sizeBytes));
  if (!parts) return undefined;
  const [, total, last, limits] = parts;
  if (limits !== "null" && containerEnd(limits!, 0) !== limits!.length) return undefined;
  const info = { total_token_usage: new Spelled(total!), last_token_usage: parseJson(last!) };
  return { timestamp, ordinal, type, payload: { type: kind, info, rate_limits: new Spelled(limits!) } };
}

/** A value that is still JSON text. */
export class Spelled {
  readonly json: string;

  constructor(json: string) {
    this.json = json;
  }
}

export const jsonOf = (value: unknown): string =>
  value instanceof Spelled ? value.json : JSON.stringify(value ?? null);
