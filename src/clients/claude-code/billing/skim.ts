// Reads what the bill needs of a response's row without parsing it. Rows come in a few layouts, so
// each layout becomes a pattern, learnt from a row that was parsed. A row that fits none is parsed.
import { asArray, asObject, isObject, type JsonObject } from "../../../base/json.ts";
import { rawOf, stringEnd } from "../../../base/json-spans.ts";
import { MAX_DEPTH } from "../transcript/records.ts";

/** Texts that the bill needs and that change from row to row. Every count of the usage does too. */
const VARYING = /^\.(?:timestamp|message\.id)$/;
/** Values that the bill needs and that seldom change. */
const SETTING =
  /^\.(?:isSidechain|agentId|version|effort|entrypoint|message\.(?:model|stop_reason|usage\..*|diagnostics.*\.type))$/;
const CAPTURES = {
  count: String.raw`(\d+)`,
  text: String.raw`"([\w:.+-]*)"`,
  setting: String.raw`("[\w:.@/[\]-]*"|null|true|false)`,
};
const ANY_TEXT = String.raw`"[^"\\]*(?:\\.[^"\\]*)*"`;
const CONTENT = "\n";
const TYPED = '[{"type":"';
const RECENT_LAYOUTS = 16;
/** Compiling a pattern costs as much as parsing some hundred rows, so a layout must first recur. */
const SIGHTINGS = 6;
const MAX_LAYOUTS = 2000;
const MAX_PATTERN_CHARS = 4000;
/** A pattern needs stack for each escape in a text, and such a row's cost is its length anyway. */
const MAX_ROW_BYTES = 1 << 18;

type Holder = Record<string, unknown>;

/** Where a captured value goes. */
interface Slot {
  readonly holder: Holder;
  readonly key: string;
  readonly kind: keyof typeof CAPTURES;
  last: string | undefined;
}

interface Layout {
  /** What comes before and after the message's content. */
  readonly head: RegExp;
  readonly tail: RegExp;
  readonly slots: readonly Slot[];
  readonly record: JsonObject;
  readonly firstBlock: Holder;
  sightings: number;
}

const literal = (value: unknown): string =>
  rawOf(JSON.stringify(value)).replace(/[\\^$.*+?()[\]{}|]/g, String.raw`\$&`);

function layoutOf(source: JsonObject): readonly [string, () => Layout] {
  const slots: Slot[] = [];
  const [root, firstBlock]: [Holder, Holder] = [{}, {}];
  const pattern = (value: unknown, path: string, holder: Holder, key: string): string => {
    if (path === ".message.content") {
      holder[key] = [firstBlock];
      return CONTENT;
    }
    if (typeof value === "object" && value !== null) {
      const copy = (holder[key] = Array.isArray(value) ? [] : {});
      const members = Object.entries(value).map(
        ([name, member]) =>
          (isObject(value) ? `${literal(name)}:` : "") + pattern(member, `${path}.${name}`, copy, name),
      );
      return isObject(value) ? `\\{${members.join()}\\}` : `\\[${members.join()}\\]`;
    }
    if (path === ".type") return literal((holder[key] = value));
    const count = typeof value === "number";
    const kind = VARYING.test(path) ? "text" : SETTING.test(path) && (count ? "count" : "setting");
    if (!kind) return count ? String.raw`\d+` : `(?:${ANY_TEXT}|null|true|false)`;
    slots.push({ holder, key, kind, last: undefined });
    return CAPTURES[kind];
  };
  const whole = pattern(source, "", root, "record");
  const [head, tail] = whole.split(CONTENT);
  return [
    whole,
    () => ({
      head: new RegExp(`^${head}`),
      tail: new RegExp(`${tail}\\r?$`, "y"),
      slots,
      record: asObject(root.record)!,
      firstBlock,
      sightings: 0,
    }),
  ];
}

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

export class Skimmer {
  readonly #layouts = new Map<string, Layout>();
  /** The latest to fit comes first. */
  #recent: Layout[] = [];

  /** The row's type, time, settings, id, usage and whether it thinks. Valid only until the next call. */
  skim(bytes: Buffer): JsonObject | undefined {
    if (bytes.length > MAX_ROW_BYTES) return undefined;
    const raw = bytes.toString("latin1");
    const recent = this.#recent;
    let start = 0;
    let end = 0;
    for (let rank = 0; rank < recent.length; rank++) {
      const layout = recent[rank]!;
      const { head, tail, slots, record, firstBlock } = layout;
      const before = head.exec(raw);
      if (!before) continue;
      if (start !== before[0].length) end = contentEnd(raw, (start = before[0].length));
      tail.lastIndex = end;
      const after = end > 0 && raw.startsWith(TYPED, start) && tail.exec(raw);
      if (!after) continue;
      for (let i = 0; i < slots.length; i++) {
        const slot = slots[i]!;
        const text = i + 1 < before.length ? before[i + 1]! : after[i + 2 - before.length]!;
        if (text === slot.last) continue;
        slot.last = text;
        // A setting is kept for long, and parsing copies it, where the match would hold on to its row.
        slot.holder[slot.key] =
          slot.kind === "text" ? text : slot.kind === "count" ? Number(text) : JSON.parse(text);
      }
      firstBlock.type = raw.startsWith('thinking"', start + TYPED.length) ? "thinking" : "";
      for (let i = rank; i > 0; i--) recent[i] = recent[i - 1]!;
      recent[0] = layout;
      return record;
    }
    return undefined;
  }

  /** Takes note of a row that `skim` could not read. */
  learn(record: JsonObject): void {
    const message = asObject(record.message);
    // A row with no message id is known by fields that a skim leaves out.
    if (record.type !== "assistant" || typeof message?.id !== "string") return;
    const [block] = asArray(message.content);
    if (!isObject(block) || Object.keys(block)[0] !== "type") return;
    const [key, make] = layoutOf(record);
    if (key.length > MAX_PATTERN_CHARS || key.split(CONTENT).length !== 2) return;
    if (this.#layouts.size >= MAX_LAYOUTS) this.#layouts.clear();
    const layout = this.#layouts.get(key) ?? make();
    this.#layouts.set(key, layout);
    if (++layout.sightings >= SIGHTINGS && !this.#recent.includes(layout))
      this.#recent = [layout, ...this.#recent.slice(0, RECENT_LAYOUTS - 1)];
  }
}
