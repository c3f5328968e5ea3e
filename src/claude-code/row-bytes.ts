import { LaganError } from "../core/errors.ts";
import { readAt } from "../store/files.ts";
import { JsonBytes } from "../wire/json-spans.ts";
import type { Row } from "./rows.ts";

const READ_AHEAD_BYTES = 1 << 18;

/** Reads rows' bytes back from their transcript. Rows are mostly wanted in file order, so it reads ahead. */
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

  read(row: Row): JsonBytes {
    if (row.offset < this.#chunkOffset || row.offset + row.length > this.#chunkOffset + this.#filled) {
      if (row.length > this.#chunk.length) this.#chunk = Buffer.allocUnsafe(row.length);
      this.#filled = readAt(this.#fd, row.offset, Math.max(row.length, READ_AHEAD_BYTES), this.#chunk).length;
      this.#chunkOffset = row.offset;
    }
    const start = row.offset - this.#chunkOffset;
    const raw = this.#chunk.toString("latin1", start, Math.min(this.#filled, start + row.length));
    // The client only appends, but other tools rewrite transcripts in place.
    if (raw[0] !== "{" || raw[row.length - 1] !== "}") throw this.changed();
    return new JsonBytes(raw);
  }

  changed(): LaganError {
    return new LaganError(`${this.#file} was rewritten while lagan read it. Try again.`);
  }
}
