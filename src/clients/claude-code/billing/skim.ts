// Parses a response's row without its content, which is most of its bytes and none of its bill.
import { asObject, parseJson, type JsonObject } from "../../../base/json.ts";
import { stringEnd } from "../../../base/json-spans.ts";
import { MAX_DEPTH } from "../transcript/records.ts";

const CONTENT_KEY = '"content":';
const FIRST_BLOCK = '[{"type":"';
const NOT_ASCII = /[\x80-\xff]/;
/** A row with more than this beside its content is of another kind, and needs the full reader's limits. */
const MAX_REST_BYTES = 1 << 13;

/** Where the array at `start` ends, or -1. A row that was torn inside it, and joined to the next, fails. */
function contentEnd(raw: string, start: number): number {
  let depth = 0;
  for (let at = start; at >= 0 && at < raw.length;) {
    const code = raw.charCodeAt(at);
    if (code === 0x22 && depth > 0) {
      at = stringEnd(raw, at);
      const next = raw.charCodeAt(at);
      if (next !== 0x3a && next !== 0x2c && next !== 0x7d && next !== 0x5d) break;
      continue;
    }
    at++;
    if (code === 0x5b || code === 0x7b) depth++;
    else if ((code === 0x5d || code === 0x7d) && --depth === 0) return at;
    if (depth <= 0 || depth > MAX_DEPTH / 2) break;
  }
  return -1;
}

/** The message of a response's own row, or of the progress note that repeats a subagent's. */
function responseIn(record: JsonObject): JsonObject | undefined {
  const row = record.type === "progress" ? asObject(asObject(record.data)?.message) : record;
  return row?.type === "assistant" ? asObject(row.message) : undefined;
}

/** Of the content, only whether it opens with thinking is left. Undefined for a row that has to be parsed whole. */
export function skim(bytes: Buffer): JsonObject | undefined {
  const raw = bytes.toString("latin1");
  const found = raw.indexOf(CONTENT_KEY + FIRST_BLOCK);
  const start = found + CONTENT_KEY.length;
  const end = found < 0 ? found : contentEnd(raw, start);
  if (end < 0 || raw.length - (end - start) > MAX_REST_BYTES) return undefined;
  const rest = `${raw.slice(0, start)}0${raw.slice(end)}`;
  const record = asObject(parseJson(NOT_ASCII.test(rest) ? Buffer.from(rest, "latin1").toString() : rest));
  const message: Record<string, unknown> | undefined = record && responseIn(record);
  // Otherwise the content was something else's.
  if (message?.content !== 0) return undefined;
  message.content = raw.startsWith('thinking"', start + FIRST_BLOCK.length) ? [{ type: "thinking" }] : [];
  return record;
}
