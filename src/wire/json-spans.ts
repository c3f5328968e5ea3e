// Finds and replaces values inside JSON bytes. A parse and print would change number spellings,
// key order and invalid UTF-8, and the cache and thinking signatures notice all three.
import type { JsonPath } from "../core/json.ts";

export interface Span {
  readonly start: number;
  readonly end: number;
}

/** A member of an object or an element of an array. `from` is where its key starts. */
export interface Entry extends Span {
  readonly key: string | number;
  readonly from: number;
}

export interface Edit extends Span {
  readonly text: string;
}

const [QUOTE, BACKSLASH, COMMA] = [0x22, 0x5c, 0x2c];
const [OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY] = [0x7b, 0x7d, 0x5b, 0x5d];

function skipSpace(bytes: Buffer, at: number): number {
  while (at < bytes.length && bytes[at]! <= 0x20) at++;
  return at;
}

function stringEnd(bytes: Buffer, start: number): number {
  let at = start + 1;
  for (;;) {
    // Most strings are short, and a native search costs more to start than a short loop.
    for (const stop = Math.min(at + 48, bytes.length); at < stop; at++) {
      const byte = bytes[at];
      if (byte === QUOTE) return at + 1;
      if (byte === BACKSLASH) at++;
    }
    const quote = bytes.indexOf(QUOTE, at);
    if (quote < 0) return -1;
    let slashes = 0;
    while (bytes[quote - 1 - slashes] === BACKSLASH) slashes++;
    if (slashes % 2 === 0) return quote + 1;
    at = quote + 1;
  }
}

export const UNFINISHED = -1;
export const TOO_DEEP = -2;

/** Where the value at `start` ends. It only balances brackets, so it also works on damaged JSON. */
export function valueEnd(bytes: Buffer, start: number, maxDepth = Infinity): number {
  let depth = 0;
  for (let at = start; at < bytes.length;) {
    const byte = bytes[at]!;
    if (byte === QUOTE) {
      at = stringEnd(bytes, at);
      if (at < 0 || depth === 0) return at;
      continue;
    }
    if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
      if (++depth > maxDepth) return TOO_DEEP;
    } else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) {
      if (depth === 0) return at;
      if (--depth === 0) return at + 1;
    } else if (depth === 0 && (byte === COMMA || byte <= 0x20)) {
      return at;
    }
    at++;
  }
  return depth === 0 ? bytes.length : UNFINISHED;
}

function keyText(bytes: Buffer, start: number, end: number): string {
  const raw = bytes.toString("utf8", start + 1, end - 1);
  return raw.includes("\\") ? String(JSON.parse(`"${raw}"`)) : raw;
}

/** The entries of the object or array at `start`, which must be valid JSON. Any other value has none. */
export function entriesAt(bytes: Buffer, start: number): Entry[] {
  const entries: Entry[] = [];
  const isObject = bytes[start] === OPEN_OBJECT;
  if (!isObject && bytes[start] !== OPEN_ARRAY) return entries;
  let at = skipSpace(bytes, start + 1);
  while (at < bytes.length && bytes[at] !== CLOSE_OBJECT && bytes[at] !== CLOSE_ARRAY) {
    const from = at;
    let key: string | number = entries.length;
    if (isObject) {
      const keyEnd = stringEnd(bytes, at);
      if (keyEnd < 0) break;
      key = keyText(bytes, at, keyEnd);
      at = skipSpace(bytes, skipSpace(bytes, keyEnd) + 1);
    }
    const end = valueEnd(bytes, at);
    if (end <= at) break;
    entries.push({ key, from, start: at, end });
    at = skipSpace(bytes, end);
    if (bytes[at] === COMMA) at = skipSpace(bytes, at + 1);
  }
  return entries;
}

/** One JSON text, with each of its containers scanned at most once. */
export class JsonBytes {
  readonly bytes: Buffer;
  readonly #scanned = new Map<number, Entry[]>();
  readonly #edits: Edit[] = [];
  readonly #removed = new Map<Entry[], Set<Entry>>();

  constructor(bytes: Buffer) {
    this.bytes = bytes;
  }

  #entries(start: number): Entry[] {
    let entries = this.#scanned.get(start);
    if (!entries) this.#scanned.set(start, (entries = entriesAt(this.bytes, start)));
    return entries;
  }

  #locate(path: JsonPath): { entry: Entry; siblings: Entry[] } | undefined {
    let start = skipSpace(this.bytes, 0);
    let found: { entry: Entry; siblings: Entry[] } | undefined;
    for (const key of path) {
      const siblings = this.#entries(start);
      // Of two equal keys the last one counts, as in JSON.parse.
      const entry = typeof key === "number" ? siblings[key] : siblings.findLast((each) => each.key === key);
      if (entry?.key !== key) return undefined;
      found = { entry, siblings };
      start = entry.start;
    }
    return found;
  }

  find(path: JsonPath): Span | undefined {
    return this.#locate(path)?.entry;
  }

  /** Replaces the value at `path`, if there is one, with JSON text. */
  replace(path: JsonPath, json: string): void {
    const span = this.find(path);
    if (span) this.replaceSpan(span, json);
  }

  replaceSpan({ start, end }: Span, json: string): void {
    this.#edits.push({ start, end, text: json });
  }

  remove(path: JsonPath): void {
    const found = this.#locate(path);
    if (found)
      this.#removed.set(found.siblings, (this.#removed.get(found.siblings) ?? new Set()).add(found.entry));
  }

  /** The edited text in pieces. An edit inside a removed or replaced value goes with that value. */
  pieces(): (Buffer | string)[] {
    const edits = [...this.#edits];
    for (const [siblings, removed] of this.#removed) {
      let keptOne = false;
      for (const [i, entry] of siblings.entries()) {
        // An entry takes the comma before it, or, while none has been kept, the comma after it.
        if (!removed.has(entry)) keptOne = true;
        else if (keptOne) edits.push({ start: siblings[i - 1]!.end, end: entry.end, text: "" });
        else edits.push({ start: entry.from, end: siblings[i + 1]?.from ?? entry.end, text: "" });
      }
    }
    const pieces: (Buffer | string)[] = [];
    let at = 0;
    for (const edit of edits.toSorted((a, b) => a.start - b.start || b.end - a.end)) {
      if (edit.start < at) continue;
      pieces.push(this.bytes.subarray(at, edit.start), edit.text);
      at = edit.end;
    }
    pieces.push(this.bytes.subarray(at));
    return pieces;
  }
}

const UNICODE_ESCAPE = /\\\\|\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})|\\u(?!00[0-7])([0-9a-f]{4})/gi;

function escapeAsBytes(match: string, high?: string, low?: string, single?: string): string {
  if (high && low)
    return Buffer.from(String.fromCharCode(parseInt(high, 16), parseInt(low, 16))).toString("latin1");
  if (!single) return match;
  const code = parseInt(single, 16);
  // Three bytes even for a lone surrogate (WTF-8), which plain UTF-8 would turn into U+FFFD.
  return code < 0x800
    ? String.fromCharCode(0xc0 | (code >> 6), 0x80 | (code & 0x3f))
    : String.fromCharCode(0xe0 | (code >> 12), 0x80 | ((code >> 6) & 0x3f), 0x80 | (code & 0x3f));
}

/** The bytes that a JSON string stands for, with invalid UTF-8 kept as it is. */
export function stringBytes(bytes: Buffer, { start, end }: Span): Buffer {
  // Read as Latin-1, each byte is one character and passes through the parser untouched.
  let json = bytes.toString("latin1", start, end);
  if (json.includes("\\u")) json = json.replace(UNICODE_ESCAPE, escapeAsBytes);
  return Buffer.from(String(JSON.parse(json)), "latin1");
}

/** Escapes of half a surrogate pair, which the API refuses. */
export function loneSurrogates(bytes: Buffer): Span[] {
  if (!bytes.includes("\\ud") && !bytes.includes("\\uD")) return [];
  return [...bytes.toString("latin1").matchAll(UNICODE_ESCAPE)]
    .filter((match) => /^d[89a-f]/i.test(match[3] ?? ""))
    .map((match) => ({ start: match.index, end: match.index + match[0].length }));
}
