// Quick ways to read one line of a Codex rollout (a session's file) without parsing all of its JSON.
//
// Each line is one record, and Codex always writes its keys in the same order:
//
//   {"timestamp":"2026-06-30T08:29:05Z","ordinal":7,"type":"event_msg","payload":{"type":"token_count",...}}
//
// So a regular expression can read this opening, the "head", from the line's first bytes. Most of a rollout's bytes are
// tool results and instructions, which a bill never needs and a search often does not. The head is enough to tell when
// a line can be skipped, or parsed with its bulk left out.
//
// Every function here gives undefined for a line that is not exactly as it expects, and the caller then parses that
// line in full. A Codex that spells its records differently is therefore read more slowly, but never wrongly.
import { containerEnd, stringEnd } from "../../base/json-spans.ts";
import { asObject, parseJson } from "../../base/json.ts";
import { parseEpochMs } from "../../base/time.ts";
import { PASSAGE_KINDS } from "../passage-kinds.ts";
import type { LeastRank, PassageKind } from "../passages.ts";
import type { Native } from "../translated/session.ts";

const HEAD = /^\{"timestamp":"([^"\\]*)",(?:"ordinal":(\d+),)?"type":"(\w+)","payload":\{(?:"type":"(\w+)")?/;
/** Room for the longest head. */
const HEAD_BYTES = 140;
const CLOSING_BRACE = 0x7d;
const ROLE = /"role":"(\w+)"/;
/** A key that ends in `_instructions`, up to the opening quote of its text. */
const INSTRUCTIONS = /_instructions":(?:\{"text":)?"/;
/** One figure, such as `"input_tokens":512`, and then an object of nothing but such figures. */
const COUNT = String.raw`"[a-z_]+":(?:0|[1-9]\d{0,14})`;
const COUNTS = String.raw`\{${COUNT}(?:,${COUNT})*\}`;
const INFO = String.raw`\{"total_token_usage":(${COUNTS}),"last_token_usage":(${COUNTS})(?:,${COUNT})*\}`;
/** All that follows the head of a `token_count` event. It captures the total usage, the last usage and the quota. */
const TOKEN_COUNT = new RegExp(String.raw`^,"info":${INFO},"rate_limits":(.*)\}\}$`);
/**
 * A real event has about 700 bytes. A far longer one is left to the full parser, which refuses what nests too
 * deeply.
 */
const MOST_EVENT_BYTES = 2000;

interface LineHead {
  readonly timestamp: string;
  /** The record's number in the session. Only newer versions of Codex write it. */
  readonly ordinal: string | undefined;
  readonly type: string;
  /** The payload's own type. Empty if it has none. */
  readonly kind: string;
  readonly sizeBytes: number;
}

/** Undefined for a line that does not begin and end as Codex writes them, such as one that a crash cut short. */
export function parseHead(bytes: Buffer): LineHead | undefined {
  const head =
    bytes[bytes.length - 1] === CLOSING_BRACE && HEAD.exec(bytes.toString("latin1", 0, HEAD_BYTES));
  if (!head) return undefined;
  const [whole, timestamp = "", ordinal, type = "", kind = ""] = head;
  return { timestamp, ordinal, type, kind, sizeBytes: whole.length };
}

/** A message's role, which follows soon after the head. */
export const peekRole = (bytes: Buffer): string | undefined =>
  ROLE.exec(bytes.toString("latin1", 0, HEAD_BYTES * 2))?.[1];

/**
 * The best kind of searchable text (a passage) that a line could hold. Undefined if it holds none. A line that must be
 * read in any case, since it shapes the session, counts as a prompt, and prompts are never skipped.
 */
function bestPassageKind(bytes: Buffer, { type, kind }: LineHead): PassageKind | undefined {
  if (type === "event_msg") return /^(?:task_started|thread_rolled_back)$/.test(kind) ? "prompt" : undefined;
  if (type !== "response_item") return type === "turn_context" ? undefined : "prompt";
  if (kind === "reasoning") return undefined;
  if (kind.endsWith("_call")) return "input";
  // A result can carry one of lagan's logs, which quotes the model's words.
  if (kind.endsWith("_output")) return bytes.includes("[lagan:") ? "reply" : "result";
  return kind === "message" && peekRole(bytes) === "assistant" ? "reply" : "prompt";
}

/**
 * For `search`, which ranks passages by their kind, in the order of `PASSAGE_KINDS`, and then newest first. `least`
 * is the worst passage that could still be shown. A line that must rank below it is replaced by an empty event,
 * whose time still tells when the session was active. Undefined for any other line.
 */
export function skipIfOutranked(bytes: Buffer, least: LeastRank): Native | undefined {
  const head = parseHead(bytes);
  const kind = head && bestPassageKind(bytes, head);
  if (!head || kind === "prompt") return undefined;
  const { timestamp, ordinal } = head;
  const ranksBelow = kind ? PASSAGE_KINDS.indexOf(kind) - PASSAGE_KINDS.indexOf(least.kind) : Infinity;
  const isLesser = ranksBelow === 0 ? parseEpochMs(timestamp) < least.time : ranksBelow > 0;
  return isLesser ? { timestamp, ordinal, type: "event_msg" } : undefined;
}

/** The record with an empty string in place of its instructions. Undefined for a line that has none, or is damaged. */
export function withoutInstructions(bytes: Buffer): Native | undefined {
  // In Latin-1 each byte is one character, so offsets in `raw` are offsets in `bytes` too.
  const raw = bytes.toString("latin1");
  const key = INSTRUCTIONS.exec(raw);
  if (!key) return undefined;
  const start = key.index + key[0].length - 1;
  const end = stringEnd(raw, start);
  if (end < 0) return undefined;
  return asObject(parseJson(`${bytes.toString("utf8", 0, start)}""${bytes.toString("utf8", end)}`));
}

/**
 * The record of a `token_count` event, which reports a request's usage. Two of its values are left as JSON text: the
 * session's total, which is only ever compared with the one before, and the quota, which few reports ask for.
 */
export function parseTokenCount(bytes: Buffer, head: LineHead): Native | undefined {
  const { timestamp, ordinal, type, kind, sizeBytes } = head;
  const parts = bytes.length <= MOST_EVENT_BYTES && TOKEN_COUNT.exec(bytes.toString("utf8", sizeBytes));
  if (!parts) return undefined;
  const [, total, last = "", limits = ""] = parts;
  // The pattern took the rest of the line for the quota, so check that this is one whole value.
  if (limits !== "null" && containerEnd(limits, 0) !== limits.length) return undefined;
  const info = { total_token_usage: total, last_token_usage: parseJson(last) };
  return { timestamp, ordinal, type, payload: { type: kind, info, rate_limits: limits } };
}

/** The JSON text of one of those two values, whether it was left as text or came from a full parse. */
export const asJsonText = (value: unknown): string =>
  typeof value === "string" ? value : JSON.stringify(value ?? null);
