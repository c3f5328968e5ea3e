// Finds the top-level values of a request body, and the elements of its top-level lists. A request
// mostly repeats the one before, so expected bytes are compared and only new ones are scanned.
import { containerEnd, stringEnd, type Span } from "../base/json-spans.ts";

/** Where one value lies in the body. */
interface Slot extends Span {
  readonly key: string;
  /** Undefined for a value that is no list. */
  readonly index: number | undefined;
  /** Whether it holds the expected bytes. */
  readonly same: boolean;
}

/** The bytes that the request before had in the same place. */
type Expected = (key: string, index: number | undefined) => Buffer | undefined;

const QUOTE = 0x22;
const BRACKET = 0x5b;
const BRACE = 0x7b;
const WHITESPACE = new Set<number | undefined>(Buffer.from(" \t\r\n"));
const MAX_DEPTH = 500;
const SCALAR = /[^\s,\]}]+/y;

class Cursor {
  at = 0;
  readonly #bytes: Buffer;
  /** The body from `#from` on, as Latin-1; made only when something has to be scanned. */
  #raw: string | undefined;
  #from = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  peek(): number | undefined {
    while (WHITESPACE.has(this.#bytes[this.at])) this.at++;
    return this.#bytes[this.at];
  }

  take(character: string): boolean {
    const found = this.peek() === character.charCodeAt(0);
    if (found) this.at++;
    return found;
  }

  need(character: string): void {
    if (!this.take(character)) throw new SyntaxError(`no ${character} at byte ${this.at}`);
  }

  key(): string {
    const end = this.peek() === QUOTE ? this.#bytes.indexOf(QUOTE, this.at + 1) + 1 : 0;
    const key: unknown = JSON.parse(this.#bytes.toString("utf8", this.at, end));
    this.at = end;
    this.need(":");
    return String(key);
  }

  value(key: string, index: number | undefined, expected: Buffer | undefined): Slot {
    const first = this.peek();
    const start = this.at;
    // A number does not show its own end.
    const closed = first === QUOTE || first === BRACE || first === BRACKET;
    const end = start + (expected?.length ?? Infinity);
    if (expected && end < this.#bytes.length && expected.compare(this.#bytes, start, end) === 0) {
      if (closed || /[\s,\]}]/.test(String.fromCharCode(this.#bytes[end]!)))
        return { key, index, start, end: (this.at = end), same: true };
    }
    if (this.#raw === undefined) {
      this.#raw = this.#bytes.toString("latin1", start);
      this.#from = start;
    }
    const from = (SCALAR.lastIndex = start - this.#from);
    let to = -1;
    if (closed) to = first === QUOTE ? stringEnd(this.#raw, from) : containerEnd(this.#raw, from, MAX_DEPTH);
    else if (SCALAR.test(this.#raw)) to = SCALAR.lastIndex;
    if (to < 0) throw new SyntaxError(`no whole value at byte ${start}`);
    return { key, index, start, end: (this.at = to + this.#from), same: false };
  }
}

/** Throws a SyntaxError unless the body is one object. The values themselves are the caller's to check. */
export function* findSlots(bytes: Buffer, expected: Expected = () => undefined): Generator<Slot, void> {
  const cursor = new Cursor(bytes);
  const keys = new Set<string>();
  cursor.need("{");
  do {
    const key = cursor.key();
    if (keys.has(key)) throw new SyntaxError("a key is given twice");
    keys.add(key);
    if (!cursor.take("[")) {
      yield cursor.value(key, undefined, expected(key, undefined));
    } else if (!cursor.take("]")) {
      let index = 0;
      do yield cursor.value(key, index, expected(key, index++));
      while (cursor.take(","));
      cursor.need("]");
    }
  } while (cursor.take(","));
  cursor.need("}");
  if (cursor.peek() !== undefined) throw new SyntaxError("something follows the body");
}
