// A row keeps only where its bytes are. This reads them back, for whatever needs a block's text.
import { LaganError } from "../../../base/errors.ts";
import { JsonBytes, type Span } from "../../../base/json-spans.ts";
import { isObject, parseJson, type JsonObject } from "../../../base/json.ts";
import { readAt, withFile } from "../../../system/files.ts";
import type { Row } from "./rows.ts";

const READ_AHEAD_BYTES = 1 << 18;

/** Rows are mostly wanted in file order, so it reads ahead. */
export class RowBytes {
  readonly #file: string;
  readonly #fd: number;
  #chunk = Buffer.allocUnsafe(READ_AHEAD_BYTES);
  #filled = 0;
  #chunkOffset = 0;

  constructor(file: string, fd: number) {
    this.#file = file;
    this.#fd = fd;
  }

  /** `copy` is a part to leave unread, in whose place the JSON has a 0. */
  read(row: Row, copy?: Span): JsonBytes {
    if (row.made !== undefined) return new JsonBytes(row.made);
    if (row.offset < this.#chunkOffset || row.offset + row.length > this.#chunkOffset + this.#filled) {
      if (row.length > this.#chunk.length) this.#chunk = Buffer.allocUnsafe(row.length);
      this.#filled = readAt(this.#fd, row.offset, Math.max(row.length, READ_AHEAD_BYTES), this.#chunk).length;
      this.#chunkOffset = row.offset;
    }
    const start = row.offset - this.#chunkOffset;
    const part = (from: number, to: number): string =>
      this.#chunk.toString("latin1", start + from, start + to);
    const raw = copy ? `${part(0, copy.start)}0${part(copy.end, row.length)}` : part(0, row.length);
    // The client only appends, but other tools rewrite transcripts in place.
    if (start + row.length > this.#filled || raw[0] !== "{" || !raw.endsWith("}")) throw this.changed();
    return new JsonBytes(raw);
  }

  /** The row's record, without a large display copy. */
  parse(row: Row): JsonObject {
    const record = parseJson(Buffer.from(this.read(row, row.copy).raw, "latin1").toString());
    if (!isObject(record)) throw this.changed();
    return record;
  }

  changed(): LaganError {
    return new LaganError(`${this.#file} was rewritten while lagan read it. Try again.`);
  }
}

export const withRowBytes = <T>(file: string, work: (bytes: RowBytes) => T): T =>
  withFile(file, (fd) => work(new RowBytes(file, fd)));
