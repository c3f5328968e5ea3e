// The layout of one pack: reads its index, and finds what can be found when that is damaged.
import { createHash } from "node:crypto";
import { digestOf, type Content } from "../../system/content.ts";
import { readAt, readWhole, withFile } from "../../system/files.ts";
import { defineFormat, upgrade } from "../formats/format.ts";

/** Reads a pack's index, given the size of one entry, which can differ from version to version. */
type IndexReader = (entryBytes: number) => Buffer | undefined;

/** An upgrade step wraps the reader: it reads with the older entry size, and converts the entries. */
const PACK = defineFormat<IndexReader>({ name: "lagan-pack", version: 1 });
export const HEADER = `${PACK.name} ${PACK.version}\n`;
const DIGEST_BYTES = 32;
/** Digest, 6-byte offset, 4-byte length, kind. */
export const ENTRY_BYTES = DIGEST_BYTES + 11;
/** Entry count, then the digest of the entries. */
export const TRAILER_BYTES = 4 + DIGEST_BYTES;
const KINDS = ["text", "binary"] as const;
/** Finding pieces with no index hashes at every byte, at about a megabyte a second. */
const MAX_SEARCHED_BYTES = 32 << 20;

/** Where one copy of some content lies. */
export interface Piece {
  readonly digest: string;
  readonly pack: string;
  readonly offset: number;
  readonly sizeBytes: number;
  readonly kind: Content["kind"];
}

export function writeEntry(index: Buffer, at: number, piece: Omit<Piece, "pack">): void {
  index.write(piece.digest, at, "hex");
  index.writeUIntBE(piece.offset, at + DIGEST_BYTES, 6);
  index.writeUInt32BE(piece.sizeBytes, at + DIGEST_BYTES + 6);
  index[at + ENTRY_BYTES - 1] = KINDS.indexOf(piece.kind);
}

export function trailerOf(index: Buffer): Buffer {
  const trailer = Buffer.alloc(TRAILER_BYTES);
  trailer.writeUInt32BE(index.length / ENTRY_BYTES);
  trailer.write(digestOf(index), 4, "hex");
  return trailer;
}

function entriesIn(pack: string, index: Buffer): Piece[] {
  return Array.from({ length: Math.floor(index.length / ENTRY_BYTES) }, (_, i) => {
    const at = i * ENTRY_BYTES + DIGEST_BYTES;
    return {
      digest: index.toString("hex", at - DIGEST_BYTES, at),
      pack,
      offset: index.readUIntBE(at, 6),
      sizeBytes: index.readUInt32BE(at + 6),
      kind: KINDS[index[at + 10]!] ?? "binary",
    };
  });
}

/** Undefined if the index is missing, or does not match its digest. */
export function readIndex(pack: string): Piece[] | undefined {
  const index = withFile(pack, (fd, size) => {
    const read: IndexReader = (entryBytes) => {
      const trailer = readAt(fd, Math.max(0, size - TRAILER_BYTES), TRAILER_BYTES);
      const length = trailer.length === TRAILER_BYTES ? trailer.readUInt32BE(0) * entryBytes : Infinity;
      if (length > size - TRAILER_BYTES) return undefined;
      const entries = readAt(fd, size - TRAILER_BYTES - length, length);
      return digestOf(entries) === trailer.toString("hex", 4) ? entries : undefined;
    };
    const version = Number(/^lagan-pack (\d+)\n/.exec(readAt(fd, 0, 24).toString("latin1"))?.[1]);
    // A damaged header does not hide the content, since each piece is checked against its digest.
    return (upgrade(PACK, version, read, pack) ?? read)(ENTRY_BYTES);
  });
  return index && entriesIn(pack, index);
}

/** The pieces that the remains of an index lead to, each under the digest that its bytes really have. */
function followIndex(pack: string, bytes: Buffer, start: number): Piece[] {
  const entries = entriesIn(pack, bytes.subarray(start));
  const found: Piece[] = [];
  let offset = HEADER.length;
  for (const [i, entry] of entries.entries()) {
    // Pieces lie end to end, so the next entry gives a second opinion on this one's size.
    const sizes = [entry.sizeBytes, (entries[i + 1]?.offset ?? start) - offset];
    const guesses = sizes
      .filter((sizeBytes) => sizeBytes >= 0 && offset + sizeBytes <= start)
      .map((sizeBytes) => ({
        ...entry,
        offset,
        sizeBytes,
        digest: digestOf(bytes.subarray(offset, offset + sizeBytes)),
      }));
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
export function salvagePieces(pack: string, bytes = readWhole(pack)): Piece[] {
  // The index starts where the trailer's count says, or else just before the first piece's offset.
  const count = bytes.length < TRAILER_BYTES ? 0 : bytes.readUInt32BE(bytes.length - TRAILER_BYTES);
  const firstOffset = Buffer.from([0, 0, 0, 0, 0, HEADER.length]);
  const starts = [bytes.length - TRAILER_BYTES - count * ENTRY_BYTES];
  for (
    let at = bytes.lastIndexOf(firstOffset);
    at > 0 && starts.length < 16;
    at = bytes.lastIndexOf(firstOffset, at - 1)
  )
    starts.push(at - DIGEST_BYTES);
  return starts
    .flatMap((start) => (start >= HEADER.length ? [followIndex(pack, bytes, start)] : []))
    .reduce((best, pieces) => (pieces.length > best.length ? pieces : best), []);
}

/** The same, and then the pieces after those whose digests are `wanted`, which needs no index but is slow. */
export function searchPieces(pack: string, wanted: (digest: string) => boolean): Piece[] {
  const bytes = readWhole(pack);
  const found = salvagePieces(pack, bytes);
  let offset = found.reduce((sum, { sizeBytes }) => sum + sizeBytes, HEADER.length);
  const limit = Math.min(bytes.length, offset + MAX_SEARCHED_BYTES);
  for (let end = offset + 1, hash = createHash("sha256"); end <= limit; end++) {
    const digest = hash
      .update(bytes.subarray(end - 1, end))
      .copy()
      .digest("hex");
    if (!wanted(digest)) continue;
    found.push({ digest, pack, offset, sizeBytes: end - offset, kind: "text" });
    [offset, hash] = [end, createHash("sha256")];
  }
  return found;
}
