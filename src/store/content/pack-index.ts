// The layout of one pack: reads its index, and finds what can be found when that is damaged. Numbers are big-endian.
//
//   header    "lagan-pack 1\n"
//   content   the pieces, one after another, uncompressed
//   index     for each piece: its SHA-256 (32 bytes), offset (6), length (4) and kind (1: 0 is text, 1 is binary)
//   trailer   the number of pieces (4), and the SHA-256 of the index (32)
//
// Text is stored as UTF-8, with invalid bytes as they were and a lone surrogate as WTF-8.
import { createHash } from "node:crypto";
import { sumBy } from "../../base/lists.ts";
import { ID_CHARS } from "../../core/cut/pointer.ts";
import { sha256Hex, type Content } from "../../system/content.ts";
import { readAt, readWhole, withFile } from "../../system/files.ts";
import { refuseNewer } from "../formats/format.ts";

/** A later version must still read this one's index, in `readIndex`. */
const PACK = { name: "lagan-pack", version: 1 };
export const HEADER = `${PACK.name} ${PACK.version}\n`;
const DIGEST_BYTES = 32;
const OFFSET_BYTES = 6;
/** Where each field starts, within one entry of the index. */
const OFFSET_AT = DIGEST_BYTES;
const LENGTH_AT = OFFSET_AT + OFFSET_BYTES;
const KIND_AT = LENGTH_AT + 4;
export const ENTRY_BYTES = KIND_AT + 1;
export const TRAILER_BYTES = 4 + DIGEST_BYTES;
const KINDS = ["text", "binary"] as const;
/** Finding pieces with no index hashes at every byte, at about a megabyte a second. */
const MAX_SEARCHED_BYTES = 32 << 20;
/** How many places are tried as the start of a damaged index. */
const MAX_GUESSES = 16;

/** Where one copy of some content lies. */
export interface PackedPiece {
  readonly digest: string;
  readonly pack: string;
  readonly offset: number;
  readonly sizeBytes: number;
  readonly kind: Content["kind"];
}

/** The id by which pointers and the ledger name a piece. */
export const idOfDigest = (digest: string): string => digest.slice(0, ID_CHARS);

export function writeEntry(index: Buffer, at: number, piece: Omit<PackedPiece, "pack">): void {
  index.write(piece.digest, at, "hex");
  index.writeUIntBE(piece.offset, at + OFFSET_AT, OFFSET_BYTES);
  index.writeUInt32BE(piece.sizeBytes, at + LENGTH_AT);
  index[at + KIND_AT] = KINDS.indexOf(piece.kind);
}

export function makeTrailer(index: Buffer): Buffer {
  const trailer = Buffer.alloc(TRAILER_BYTES);
  trailer.writeUInt32BE(index.length / ENTRY_BYTES);
  trailer.write(sha256Hex(index), 4, "hex");
  return trailer;
}

function parseIndex(pack: string, index: Buffer): PackedPiece[] {
  return Array.from({ length: Math.floor(index.length / ENTRY_BYTES) }, (_, i) => {
    const at = i * ENTRY_BYTES;
    return {
      digest: index.toString("hex", at, at + DIGEST_BYTES),
      pack,
      offset: index.readUIntBE(at + OFFSET_AT, OFFSET_BYTES),
      sizeBytes: index.readUInt32BE(at + LENGTH_AT),
      kind: KINDS[index[at + KIND_AT]!] ?? "binary",
    };
  });
}

/** Undefined if the index is missing, or does not match its digest. */
export function readIndex(pack: string): PackedPiece[] | undefined {
  return withFile(pack, (fd, size) => {
    // A header that is merely damaged does not hide the content, since each piece is checked against its digest.
    refuseNewer(PACK, /^lagan-pack (\d+)\n/.exec(readAt(fd, 0, 24).toString("latin1"))?.[1], pack);
    const trailer = readAt(fd, Math.max(0, size - TRAILER_BYTES), TRAILER_BYTES);
    const length = trailer.length === TRAILER_BYTES ? trailer.readUInt32BE(0) * ENTRY_BYTES : Infinity;
    if (length > size - TRAILER_BYTES) return undefined;
    const index = readAt(fd, size - TRAILER_BYTES - length, length);
    return sha256Hex(index) === trailer.toString("hex", 4) ? parseIndex(pack, index) : undefined;
  });
}

/** The pieces that the remains of an index lead to, each under the digest that its bytes really have. */
function followIndex(pack: string, bytes: Buffer, start: number): PackedPiece[] {
  const entries = parseIndex(pack, bytes.subarray(start));
  const found: PackedPiece[] = [];
  let offset = HEADER.length;
  for (const [i, entry] of entries.entries()) {
    // Pieces lie end to end, so the next entry gives a second opinion on this one's size.
    const sizes = [entry.sizeBytes, (entries[i + 1]?.offset ?? start) - offset];
    const guesses = sizes
      .filter((sizeBytes) => sizeBytes >= 0 && offset + sizeBytes <= start)
      .map((sizeBytes) => {
        const digest = sha256Hex(bytes.subarray(offset, offset + sizeBytes));
        return { ...entry, offset, sizeBytes, digest };
      });
    const piece =
      guesses.find(({ digest }) => digest === entry.digest) ??
      (sizes[0] === sizes[1] ? guesses[0] : undefined);
    if (!piece) break;
    found.push(piece);
    offset += piece.sizeBytes;
  }
  return found;
}

/** The pieces of a pack whose index is damaged, as far as the rest of that index shows them. */
export function salvagePieces(pack: string, bytes = readWhole(pack)): PackedPiece[] {
  // The index starts where the trailer's count says, or else just before the first piece's offset.
  const count = bytes.length < TRAILER_BYTES ? 0 : bytes.readUInt32BE(bytes.length - TRAILER_BYTES);
  const firstOffset = Buffer.from([0, 0, 0, 0, 0, HEADER.length]);
  const starts = [bytes.length - TRAILER_BYTES - count * ENTRY_BYTES];
  let at = bytes.lastIndexOf(firstOffset);
  for (; at > 0 && starts.length < MAX_GUESSES; at = bytes.lastIndexOf(firstOffset, at - 1))
    starts.push(at - OFFSET_AT);
  return starts
    .flatMap((start) => (start >= HEADER.length ? [followIndex(pack, bytes, start)] : []))
    .reduce((best, pieces) => (pieces.length > best.length ? pieces : best), []);
}

/** The same, and then the pieces after those whose digests are `wanted`, which needs no index but is slow. */
export function searchPieces(pack: string, wanted: (digest: string) => boolean): PackedPiece[] {
  const bytes = readWhole(pack);
  const found = salvagePieces(pack, bytes);
  let offset = HEADER.length + sumBy(found, ({ sizeBytes }) => sizeBytes);
  const limit = Math.min(bytes.length, offset + MAX_SEARCHED_BYTES);
  for (let end = offset + 1, hash = createHash("sha256"); end <= limit; end++) {
    hash.update(bytes.subarray(end - 1, end));
    const digest = hash.copy().digest("hex");
    if (!wanted(digest)) continue;
    found.push({ digest, pack, offset, sizeBytes: end - offset, kind: "text" });
    offset = end;
    hash = createHash("sha256");
  }
  return found;
}
