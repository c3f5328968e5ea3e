// Undoes a content encoding, on a copy: the bytes on the wire are never re-encoded.
import { brotliDecompressSync, constants, gunzipSync, inflateRawSync, inflateSync } from "node:zlib";
import { Decompress } from "fzstd";

interface Bounds {
  readonly maxBytes: number;
  /** Whether input that stops short gives what it holds so far, instead of nothing. */
  readonly partial: boolean;
}

const ZSTD_MAGIC = 0xfd2fb528;
const HAS_CHECKSUM = 0b100;

/**
 * The largest window that the frames ask for. The decoder allocates it unchecked, up to 2 GB.
 * The bit fields are those of RFC 8878, section 3.1.1.
 */
function zstdWindowBytes(bytes: Buffer): number {
  let largest = 0;
  for (let at = 0; at + 8 <= bytes.length;) {
    if (bytes.readUInt32LE(at) !== ZSTD_MAGIC) {
      // A skippable frame, or garbage that the decoder will refuse.
      at += 8 + bytes.readUInt32LE(at + 4);
      continue;
    }
    const flags = bytes.readUInt8(at + 4);
    const singleSegment = (flags >> 5) & 1;
    // After the magic number and the flags come the window's descriptor, a dictionary's id, and the content's size.
    const dictionaryBytes = (1 << (flags & 3)) >> 1;
    const sizeAt = at + 6 - singleSegment + dictionaryBytes;
    const sizeEnd = sizeAt + (flags >> 6 ? 1 << (flags >> 6) : singleSegment);
    const descriptor = bytes.readUInt8(at + 5);
    const window = singleSegment
      ? bytes.subarray(sizeAt, sizeEnd).reduceRight((size, byte) => size * 256 + byte, 0)
      : 2 ** (10 + (descriptor >> 3)) * (1 + (descriptor & 7) / 8);
    largest = Math.max(largest, window);
    at = sizeEnd;
    for (let last = false; !last && at + 3 <= bytes.length;) {
      const block = bytes.readUIntLE(at, 3);
      const repeatsOneByte = ((block >> 1) & 3) === 1;
      at += 3 + (repeatsOneByte ? 1 : block >> 3);
      last = (block & 1) === 1;
    }
    if (flags & HAS_CHECKSUM) at += 4;
  }
  return largest;
}

function unzstd(bytes: Buffer, { maxBytes, partial }: Bounds): Buffer | undefined {
  if (zstdWindowBytes(bytes) > maxBytes) return undefined;
  const blocks: Uint8Array[] = [];
  let sizeBytes = 0;
  try {
    new Decompress((block) => {
      if ((sizeBytes += block.length) > maxBytes) throw new RangeError("too large");
      blocks.push(block);
    }).push(bytes, true);
  } catch {
    if (!partial) return undefined;
  }
  return Buffer.concat(blocks);
}

function undo(coding: string, bytes: Buffer, bounds: Bounds): Buffer | undefined {
  const flush = coding === "br" ? constants.BROTLI_OPERATION_FLUSH : constants.Z_SYNC_FLUSH;
  const options = { maxOutputLength: bounds.maxBytes, ...(bounds.partial && { finishFlush: flush }) };
  if (coding === "gzip" || coding === "x-gzip") return gunzipSync(bytes, options);
  if (coding === "br") return brotliDecompressSync(bytes, options);
  if (coding === "zstd") return unzstd(bytes, bounds);
  if (coding !== "deflate") return undefined;
  // Some servers leave out the zlib wrapper, whose first byte names method 8.
  return ((bytes[0] ?? 0) & 0x0f) === 8 ? inflateSync(bytes, options) : inflateRawSync(bytes, options);
}

/** The codings that a `content-encoding` header lists, in the order they were applied. */
export function parseCodings(header: string | undefined): string[] {
  return (header?.toLowerCase().match(/[^\s,]+/g) ?? []).filter((coding) => coding !== "identity");
}

/** Undefined if a coding is unknown, the bytes are corrupt or the result is out of bounds. */
export function decode(bytes: Buffer, codings: readonly string[], bounds: Bounds): Buffer | undefined {
  try {
    return codings.reduceRight<Buffer | undefined>(
      (outer, coding) => outer && undo(coding, outer, bounds),
      bytes,
    );
  } catch {
    return undefined;
  }
}
