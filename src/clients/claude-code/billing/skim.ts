// Gets the bill out of a response's row without parsing its content, which is most of its bytes.
//
//   {"parentUuid":"a1","message":{"id":"msg_1","content":[{"type":"text",…}],"usage":{…}},"uuid":"b2","timestamp":"…"}
//   └─────────────────────── before ────────────────────┘└───── content ───┘└──────────────── after ────────────────┘
//
// The content's end is found by balancing brackets, and `before + "0" + after` is parsed in place of the line. If that
// 0 turns up as the message's content, the right array was taken out. The client writes a row for each block of a
// response, so in nearly half of all rows `before` and `after` are those of the last row, apart from the row's own
// ids and time. Such a row is not parsed at all. Anything unexpected is left to the caller, to parse whole.
//
// All but the content must still parse as JSON, so a torn row is noticed.
import { stringEnd } from "../../../base/json-spans.ts";
import { asObject, parseJson, type JsonObject } from "../../../base/json.ts";
import { MAX_DEPTH } from "../transcript/records.ts";

const CONTENT_KEY = '"content":';
const FIRST_BLOCK = '[{"type":"';
/** What differs between the rows of one response, beside their content. */
const OWN_START = /^\{"parentUuid":"[\w-]*"/;
const OWN_END = /"uuid":"[\w-]*","timestamp":"[\w:.-]*"/;
/** A row with more than this beside its content is of another kind, and needs the full reader's limits. */
const MAX_REST_BYTES = 1 << 13;

const QUOTE = 0x22;
const COMMA = 0x2c;
const COLON = 0x3a;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

/**
 * The offset after the array that opens at `start`. Returns -1 if it nests too deeply, or if the line was truncated
 * inside it and joined to the next, which shows as a string that is followed by something that cannot follow one.
 */
function findContentEnd(raw: string, start: number): number {
  let depth = 0;
  for (let at = start; at >= 0 && at < raw.length;) {
    const code = raw.charCodeAt(at);
    if (code === QUOTE) {
      at = stringEnd(raw, at);
      const next = raw.charCodeAt(at);
      if (next !== COLON && next !== COMMA && next !== CLOSE_OBJECT && next !== CLOSE_ARRAY) break;
      continue;
    }
    at++;
    if (code === OPEN_ARRAY || code === OPEN_OBJECT) depth++;
    else if (code === CLOSE_ARRAY || code === CLOSE_OBJECT) depth--;
    if (depth === 0) return at;
    if (depth > MAX_DEPTH / 2) break;
  }
  return -1;
}

/** The message of a response's own row, or of the progress note that repeats a subagent's. */
function findResponse(record: JsonObject): JsonObject | undefined {
  const row = record.type === "progress" ? asObject(asObject(record.data)?.message) : record;
  return row?.type === "assistant" ? asObject(row.message) : undefined;
}

/** Reads the rows of one file, in order. */
export class Skimmer {
  /** The text before and after the last row's content, without its own ids and time. */
  #last: { readonly before: string; readonly after: string } | undefined;

  /**
   * Returns the row's record, whose content says only whether it opens with thinking, since dropped thinking can cause
   * a miss. Returns "repeat" for a row that adds nothing to the last one, and undefined for one to be parsed whole.
   */
  skim(bytes: Buffer): JsonObject | "repeat" | undefined {
    const last = this.#last;
    this.#last = undefined;
    const raw = bytes.toString("latin1");
    const found = raw.indexOf(CONTENT_KEY + FIRST_BLOCK);
    const start = found + CONTENT_KEY.length;
    const end = found < 0 ? found : findContentEnd(raw, start);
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
    // `raw` has one character for each byte, which needs decoding as UTF-8 only if some are not ASCII.
    const isAscii = Buffer.byteLength(rest) === rest.length;
    const record = asObject(parseJson(isAscii ? rest : Buffer.from(rest, "latin1").toString()));
    const message: Record<string, unknown> | undefined = record && findResponse(record);
    if (message?.content !== 0) return undefined;
    message.content = thinks ? [{ type: "thinking" }] : [];
    // With no id, each row is a response of its own.
    if (typeof message.id === "string") this.#last = shared;
    return record;
  }
}
