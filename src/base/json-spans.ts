// Finds and replaces values inside the bytes of a JSON text, and leaves every other byte as it is. Parsing and printing
// would change the spelling of numbers, the order of keys and invalid UTF-8, and the prompt cache and the signatures of
// thinking notice all three.
//
//   const json = new JsonBytes('{"a":[1.0,2],"b":1e3}');
//   json.remove(["a", 1]);
//   json.replace(["b"], "null");
//   json.edited(); // {"a":[1.0],"b":null}
//
// The bytes are held as a Latin-1 string, called `raw`, with one character for each byte: searching and joining strings
// costs a fraction of what the same calls on a Buffer do. One pass over it notes where every value lies, in a flat list
// of numbers called the tape. Paths are looked up there. Edits are only collected, so every path and span refers to
// the original text until `edited` applies them all.
import type { JsonPath } from "./json.ts";

/** Positions in the bytes. `end` is the first that is not included. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

interface Splice extends Span {
  readonly raw: string;
}

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const COMMA = 0x2c;
const COLON = 0x3a;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;

/** What `stringEnd` and `containerEnd` return in place of a position. */
const UNFINISHED = -1;
export const TOO_DEEP = -2;

/** A text's UTF-8 bytes, as a Latin-1 string. */
export function toLatin1Bytes(text: string): string {
  return /[^ -~]/.test(text) ? Buffer.from(text).toString("latin1") : text;
}

/** The position after the string whose opening quote is at `start`, or UNFINISHED. */
export function stringEnd(raw: string, start: number): number {
  for (let quote = raw.indexOf('"', start + 1); quote >= 0; quote = raw.indexOf('"', quote + 1)) {
    let before = quote - 1;
    while (raw.charCodeAt(before) === BACKSLASH) before--;
    // A quote after an even number of backslashes is not escaped.
    if ((quote - before) % 2 === 1) return quote + 1;
  }
  return UNFINISHED;
}

/**
 * The position after the object or array at `start`, or else UNFINISHED or TOO_DEEP. It only balances brackets, so it
 * works on damaged JSON too.
 */
export function containerEnd(raw: string, start: number, maxDepth = Infinity): number {
  let depth = 0;
  for (let at = start; at >= 0 && at < raw.length;) {
    const code = raw.charCodeAt(at);
    if (code === OPEN_OBJECT || code === OPEN_ARRAY) {
      if (++depth > maxDepth) return TOO_DEEP;
    } else if (depth === 0) break;
    else if ((code === CLOSE_OBJECT || code === CLOSE_ARRAY) && --depth === 0) return at + 1;
    at = code === QUOTE ? stringEnd(raw, at) : at + 1;
  }
  return UNFINISHED;
}

// Each value has a slot of four numbers on the tape, in the order of the text, and is known by the index of the first.
// A container's first child has the slot after its own. These are the offsets within a slot:
/** Where the value's key starts in the text, or the value itself if it has no key. */
const FROM = 0;
/** The value's span. */
const START = 1;
const END = 2;
/** The slot after all that the value contains. That is its next sibling's, unless it equals its parent's NEXT. */
const NEXT = 3;
const SLOT = 4;

/** Makes the tape for valid JSON. */
function scan(raw: string): number[] {
  const tape: number[] = [];
  // The slots of the containers that have not been closed yet.
  const open: number[] = [];
  // The start of a key whose value comes next, or -1.
  let from = -1;
  let inObject = false;
  for (let at = 0; at >= 0 && at < raw.length;) {
    const code = raw.charCodeAt(at);
    if (code <= 0x20 || code === COMMA || code === COLON) {
      at++;
    } else if (code === CLOSE_OBJECT || code === CLOSE_ARRAY) {
      const slot = open.pop() ?? 0;
      tape[slot + END] = ++at;
      tape[slot + NEXT] = tape.length;
      inObject = open.length > 0 && raw.charCodeAt(tape[open[open.length - 1]! + START]!) === OPEN_OBJECT;
    } else if (from < 0 && inObject) {
      from = at;
      at = stringEnd(raw, at);
    } else {
      const start = at++;
      if (code === QUOTE) at = stringEnd(raw, start);
      else if (code === OPEN_OBJECT || code === OPEN_ARRAY) {
        open.push(tape.length);
        inObject = code === OPEN_OBJECT;
      } else while (at < raw.length && !endsScalar(raw.charCodeAt(at))) at++;
      tape.push(from < 0 ? start : from, start, at, tape.length + SLOT);
      from = -1;
    }
  }
  return tape;
}

function endsScalar(code: number): boolean {
  return code === COMMA || code === CLOSE_OBJECT || code === CLOSE_ARRAY || code <= 0x20;
}

/** One valid JSON text, and the edits to make to it. */
export class JsonBytes {
  /** The bytes, as Latin-1. */
  readonly raw: string;
  readonly #tape: number[];
  readonly #edits: Splice[] = [];
  /** The slots to remove, by their container's slot. */
  #removed: Map<number, Set<number>> | undefined;

  constructor(raw: string) {
    this.raw = raw;
    this.#tape = scan(raw);
  }

  /** The slot of a container's value under a key or an index, or -1. */
  #child(parent: number, key: string | number): number {
    const { raw } = this;
    const tape = this.#tape;
    if (raw.charCodeAt(tape[parent + START]!) !== (typeof key === "number" ? OPEN_ARRAY : OPEN_OBJECT))
      return -1;
    const end = tape[parent + NEXT]!;
    let slot = parent + SLOT;
    if (typeof key === "number") {
      for (let i = 0; i < key && slot < end; i++) slot = tape[slot + NEXT]!;
      return slot < end ? slot : -1;
    }
    // Of two equal keys the last one counts, as in JSON.parse.
    let found = -1;
    for (; slot < end; slot = tape[slot + NEXT]!) {
      const from = tape[slot + FROM]! + 1;
      if (raw.charCodeAt(from + key.length) === QUOTE && raw.startsWith(key, from)) found = slot;
    }
    return found >= 0 && !/["\\]/.test(key) ? found : this.#escapedChild(parent, key);
  }

  /** The slow way, for a key that is spelled with escapes or is not ASCII. */
  #escapedChild(parent: number, key: string): number {
    const tape = this.#tape;
    let found = -1;
    for (let slot = parent + SLOT; slot < tape[parent + NEXT]!; slot = tape[slot + NEXT]!) {
      const from = tape[slot + FROM]!;
      // An escaped key is longer than the plain one with its two quotes and its colon.
      if (tape[slot + START]! - from <= key.length + 3) continue;
      const spelled = this.raw.slice(from, stringEnd(this.raw, from));
      if (/[\\\x80-\xff]/.test(spelled) && JSON.parse(Buffer.from(spelled, "latin1").toString()) === key)
        found = slot;
    }
    return found;
  }

  /** The slot that the first `depth` keys of a path lead to, or -1. */
  #slot(path: JsonPath, depth = path.length): number {
    let slot = 0;
    for (let i = 0; i < depth && slot >= 0; i++) slot = this.#child(slot, path[i]!);
    return slot;
  }

  find(path: JsonPath): Span | undefined {
    const slot = this.#slot(path);
    return slot < 0 ? undefined : { start: this.#tape[slot + START]!, end: this.#tape[slot + END]! };
  }

  /** Replaces the value at `path`, if there is one, with JSON text. */
  replace(path: JsonPath, json: string): void {
    const span = this.find(path);
    if (span) this.splice(span, toLatin1Bytes(json));
  }

  /** Like `replace`, but adds the last key to its object if that lacks it. The object must have some other key. */
  set(path: JsonPath, json: string): void {
    if (this.find(path)) return this.replace(path, json);
    const end = this.find(path.slice(0, -1))!.end - 1;
    this.splice({ start: end, end }, toLatin1Bytes(`,${JSON.stringify(path.at(-1))}:${json}`));
  }

  /** Replaces a span with other bytes, given as Latin-1. */
  splice({ start, end }: Span, raw: string): void {
    this.#edits.push({ start, end, raw });
  }

  /** Removes the value at `path`, if there is one, with its key and one comma. */
  remove(path: JsonPath): void {
    const slot = this.#slot(path);
    if (slot <= 0) return;
    const parent = this.#slot(path, path.length - 1);
    this.#removed ??= new Map();
    this.#removed.set(parent, (this.#removed.get(parent) ?? new Set<number>()).add(slot));
  }

  #removals(): Splice[] {
    const tape = this.#tape;
    const edits: Splice[] = [];
    for (const [parent, removed] of this.#removed ?? []) {
      const last = tape[parent + NEXT]!;
      let keptOne = false;
      let previousEnd = 0;
      for (let slot = parent + SLOT; slot < last; slot = tape[slot + NEXT]!) {
        const next = tape[slot + NEXT]!;
        const end = tape[slot + END]!;
        // An entry takes the comma before it, or, while none has been kept, the comma after it.
        if (!removed.has(slot)) keptOne = true;
        else if (keptOne) edits.push({ start: previousEnd, end, raw: "" });
        else edits.push({ start: tape[slot + FROM]!, end: next < last ? tape[next + FROM]! : end, raw: "" });
        previousEnd = end;
      }
    }
    return edits;
  }

  /** The edited bytes, as Latin-1. An edit inside a removed or replaced value goes with that value. */
  edited(): string {
    const edits = this.#removed ? this.#edits.concat(this.#removals()) : this.#edits;
    let raw = "";
    let at = 0;
    for (const edit of edits.sort((a, b) => a.start - b.start || b.end - a.end)) {
      if (edit.start < at) continue;
      raw += this.raw.slice(at, edit.start) + edit.raw;
      at = edit.end;
    }
    return raw + this.raw.slice(at);
  }
}
