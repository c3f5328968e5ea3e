// Parses a response's row without its content, which is most of its bytes and none of its bill. The client writes
// a row for each block of a response, so nearly half of the rows repeat the one before, and need no parsing at all.
import { asObject, parseJson, type JsonObject } from "../../../base/json.ts";
import { stringEnd } from "../../../base/json-spans.ts";
import { MAX_DEPTH } from "../transcript/records.ts";

const CONTENT_KEY = '"content":';
const FIRST_BLOCK = '[{"type":"';
/** What differs between the rows of one response, beside their content. */
const OWN_START = /^\{"parentUuid":"[\w-]*"/;
const OWN_END = /"uuid":"[\w-]*","timestamp":"[\w:.-]*"/;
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

/** Reads the rows of one file, in order. */
export class Skimmer {
  /** The text before and after the last row's content, without its own ids and time. */
  #last: { readonly before: string; readonly after: string } | undefined;

  /**
   * Of the content, only whether it opens with thinking is left. Gives "repeat" for a row that adds nothing to the
   * last one, and undefined for one that has to be parsed whole.
   */
  skim(bytes: Buffer): JsonObject | "repeat" | undefined {
    const last = this.#last;
    this.#last = undefined;
    const raw = bytes.toString("latin1");
    const found = raw.indexOf(CONTENT_KEY + FIRST_BLOCK);
    const start = found + CONTENT_KEY.length;
    const end = found < 0 ? found : contentEnd(raw, start);
    if (end < 0 || raw.length - (end - start) > MAX_REST_BYTES) return undefined;
    const before = raw.slice(0, start);
    const after = raw.slice(end);
    const shared = { before: before.replace(OWN_START, ""), after: after.replace(OWN_END, "") };
    const thinks = raw.startsWith('thinking"', start + FIRST_BLOCK.length);
    if (!thinks && shared.before === last?.before && shared.after === last.after) {
      this.#last = last;
      return "repeat";
    }
    const rest = `${before}0${after}`;
    const isAscii = Buffer.byteLength(rest) === rest.length;
    const record = asObject(parseJson(isAscii ? rest : Buffer.from(rest, "latin1").toString()));
    const message: Record<string, unknown> | undefined = record && responseIn(record);
    // Otherwise the content was something else's.
    if (message?.content !== 0) return undefined;
    message.content = thinks ? [{ type: "thinking" }] : [];
    // With no id, each row is a response of its own.
    if (typeof message.id === "string") this.#last = shared;
    return record;
  }
}
