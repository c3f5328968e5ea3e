import { LaganError } from "../core/errors.ts";
import { readAt } from "../store/files.ts";
import { JsonBytes } from "../wire/json-spans.ts";
import type { Row } from "./rows.ts";

const READ_AHEAD_BYTES = 1 << 18;

/** Reads rows' bytes back from their transcript. Rows are mostly wanted in file order, so it reads ahead. */
export class RowBytes {
  readonly #file: string;
  readonly #fd: number;
  #chunk: Buffer = Buffer.alloc(0);
  #chunkOffset = 0;

  constructor(file: string, fd: number) {
    this.#file = file;
    this.#fd = fd;
  }

  read(row: Row): JsonBytes {
    if (row.offset < this.#chunkOffset || row.offset + row.length > this.#chunkOffset + this.#chunk.length) {
      this.#chunk = readAt(this.#fd, row.offset, Math.max(row.length, READ_AHEAD_BYTES));
      this.#chunkOffset = row.offset;
    }
    const start = row.offset - this.#chunkOffset;
    const bytes = this.#chunk.subarray(start, start + row.length);
    // The client only appends, but other tools rewrite transcripts in place.
    if (bytes[0] !== 0x7b || bytes[row.length - 1] !== 0x7d) throw this.changed();
    return new JsonBytes(bytes);
  }

  changed(): LaganError {
    return new LaganError(`${this.#file} was rewritten while lagan read it. Try again.`);
  }
}
