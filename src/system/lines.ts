// Splits a file on the byte 0x0A. `readline` is slower, and from Node 24 also splits on U+2028.
import fs from "node:fs";
import { LaganError } from "../base/errors.ts";
import { attempt, readAt, withFile } from "./files.ts";

/** The longest real lines hold a pasted document twice, some tens of megabytes. */
const MAX_LINE_BYTES = 128 << 20;
/** Small enough to stay in the processor's cache between the read and the search for line ends. */
const CHUNK_BYTES = 1 << 18;
const MAX_SPARE_BYTES = 1 << 22;
const TAIL_BYTES = 1 << 16;
const MAX_TAIL_BYTES = 1 << 24;

export interface FileLine {
  /** Valid only during the visit. */
  readonly bytes: Buffer;
  readonly offset: number;
  readonly number: number;
  /** False for a last line with no newline, which a writer may still be in the middle of. */
  readonly ended: boolean;
}

interface FilePart {
  readonly file: string;
  readonly fd: number;
  readonly start?: number;
  /** The number of the line at `start`. */
  readonly firstLine?: number;
  /** Fixed before reading, so that a file still being written has one consistent state. */
  readonly end: number;
  readonly chunkBytes?: number;
}

/** Buffers that no reading is using. New memory costs a page fault for each 4 KB, which is more than reading into it. */
const spareBuffers: Buffer[] = [];

/** Visits each line of a part of an open file, without its line break. Throws on a line that is over the limit. */
export function eachLine(range: FilePart, visit: (line: FileLine) => void): void {
  const { file, fd, chunkBytes = CHUNK_BYTES } = range;
  let position = range.start ?? 0;
  let buffer = spareBuffers.pop() ?? Buffer.allocUnsafe(chunkBytes);
  // How many bytes of an unfinished line the buffer begins with.
  let held = 0;
  let number = range.firstLine ?? 1;
  while (position < range.end) {
    if (held > MAX_LINE_BYTES)
      throw new LaganError(
        `${file}:${number}: the line is over the limit of ${MAX_LINE_BYTES >> 20} MiB.`,
        "refused",
      );
    if (held === buffer.length) {
      const larger = Buffer.allocUnsafe(Math.min(held * 4, MAX_LINE_BYTES + 1));
      buffer.copy(larger);
      buffer = larger;
    }
    const wanted = Math.min(chunkBytes, buffer.length - held, range.end - position);
    const got = fs.readSync(fd, buffer, held, wanted, position);
    if (got === 0) break;
    const filled = buffer.subarray(0, held + got);
    const base = position - held;
    position += got;
    let start = 0;
    for (let end = filled.indexOf(0x0a, held); end >= 0; end = filled.indexOf(0x0a, start)) {
      visit({ bytes: filled.subarray(start, end), offset: base + start, number: number++, ended: true });
      start = end + 1;
    }
    held = start === 0 ? filled.length : filled.copy(buffer, 0, start);
  }
  if (held > 0) visit({ bytes: buffer.subarray(0, held), offset: position - held, number, ended: false });
  if (buffer.length <= MAX_SPARE_BYTES) spareBuffers.push(buffer);
}

/** What `read` makes of the last line that it accepts, if one is near the end. Lines are Latin-1, and may be torn. */
export function fromLastLine<T>(
  fd: number,
  sizeBytes: number,
  read: (line: string) => T | undefined,
): T | undefined {
  for (let length = TAIL_BYTES; ; length *= 16) {
    const tail = readAt(fd, Math.max(0, sizeBytes - length), Math.min(sizeBytes, length));
    for (const line of tail.toString("latin1").split("\n").toReversed()) {
      const found = read(line);
      if (found !== undefined) return found;
    }
    if (length >= Math.min(sizeBytes, MAX_TAIL_BYTES)) return undefined;
  }
}

/** Adds JSON lines to a private file in one write, and returns its size. */
export function appendLines(
  file: string,
  records: readonly object[],
  { durable }: { durable: boolean },
): number {
  return attempt(`write ${file}`, () => {
    const fd = fs.openSync(file, "a+", 0o600);
    try {
      // After a crash the last line can be torn; these must not be glued to it.
      const size = fs.fstatSync(fd).size;
      const torn = size > 0 && readAt(fd, size - 1, 1)[0] !== 0x0a;
      const lines = records.map((record) => JSON.stringify(record)).join("\n");
      const bytes = Buffer.from(`${torn ? "\n" : ""}${lines}\n`);
      fs.writeFileSync(fd, bytes);
      if (durable) fs.fsyncSync(fd);
      return size + bytes.length;
    } finally {
      fs.closeSync(fd);
    }
  });
}

/** The lines of a file, or of the bytes that stand in for it. */
export function eachFileLine(file: string, bytes: Buffer | undefined, visit: (line: FileLine) => void): void {
  if (!bytes) return withFile(file, (fd, end) => eachLine({ file, fd, end }, visit));
  for (let offset = 0, number = 1; offset < bytes.length; number++) {
    const end = bytes.indexOf(0x0a, offset);
    visit({ bytes: bytes.subarray(offset, end < 0 ? undefined : end), offset, number, ended: end >= 0 });
    offset = end < 0 ? bytes.length : end + 1;
  }
}
