// Cut content, addressed by its SHA-256. One cut writes one pack, once; docs/storage.md has the format.
import path from "node:path";
import { LaganError, unlessFault } from "../../base/errors.ts";
import { errorCode, listFolder, makePrivateFolder, readAt, withFile } from "../../system/files.ts";
import { Draft } from "../../system/drafts.ts";
import { packsFolder } from "../home.ts";
import { digestOf, type Content } from "../../system/content.ts";
import { defineFormat, upgrade } from "../formats/format.ts";

/** Reads a pack's index, given the size of one entry, which can differ from version to version. */
type IndexReader = (entryBytes: number) => Buffer;

/** An upgrade step wraps the reader: it reads with the older entry size, and converts the entries. */
const PACK = defineFormat<IndexReader>({ name: "lagan-pack", version: 1 });
const HEADER = `${PACK.name} ${PACK.version}\n`;
const DIGEST_BYTES = 32;
/** Digest, 6-byte offset, 4-byte length, kind. */
const ENTRY_BYTES = DIGEST_BYTES + 11;
/** Entry count, then the digest of the entries. */
const TRAILER_BYTES = 4 + DIGEST_BYTES;
const KINDS = ["text", "binary"] as const;

/** Where one copy of some content lies. */
export interface Piece {
  readonly digest: string;
  readonly pack: string;
  readonly offset: number;
  readonly sizeBytes: number;
  readonly kind: Content["kind"];
}

function readIndex(pack: string): Buffer {
  return withFile(pack, (fd, size) => {
    const read: IndexReader = (entryBytes) => {
      const trailer = readAt(fd, Math.max(0, size - TRAILER_BYTES), TRAILER_BYTES);
      const length = trailer.length === TRAILER_BYTES ? trailer.readUInt32BE(0) * entryBytes : Infinity;
      if (length > size - TRAILER_BYTES) throw new LaganError(`${pack} is corrupt: its index is missing.`);
      return readAt(fd, size - TRAILER_BYTES - length, length);
    };
    const version = Number(/^lagan-pack (\d+)\n/.exec(readAt(fd, 0, 24).toString("latin1"))?.[1]);
    // A damaged header does not hide the content, since each piece is checked against its digest.
    return (upgrade(PACK, version, read, pack) ?? read)(ENTRY_BYTES);
  });
}

function piecesIn(pack: string): Piece[] {
  const entries = readIndex(pack);
  return Array.from({ length: entries.length / ENTRY_BYTES }, (_, i) => {
    const at = i * ENTRY_BYTES + DIGEST_BYTES;
    return {
      digest: entries.toString("hex", at - DIGEST_BYTES, at),
      pack,
      offset: entries.readUIntBE(at, 6),
      sizeBytes: entries.readUInt32BE(at + 6),
      kind: KINDS[entries[at + 10]!] ?? "binary",
    };
  });
}

/** An unreadable pack does not hide the others; what was wrong with it is returned. */
export function listPieces(home: string): { pieces: Piece[]; faults: string[] } {
  const faults: string[] = [];
  const pieces = listFolder(packsFolder(home))
    .filter(({ name }) => name.endsWith(".pack"))
    .flatMap(({ name }) => unlessFault(() => piecesIn(path.join(packsFolder(home), name)), faults) ?? []);
  return { pieces, faults };
}

/** Undefined unless the bytes are still on the disk, and hash to their address. */
export function readPiece({ pack, offset, sizeBytes, digest, kind }: Piece): Content | undefined {
  try {
    const bytes = withFile(pack, (fd, size) => readAt(fd, offset, Math.min(size, sizeBytes)));
    return digestOf(bytes) === digest ? { kind, bytes } : undefined;
  } catch (error) {
    if (error instanceof LaganError && errorCode(error.cause) === "ENOENT") return undefined;
    throw error;
  }
}

/** A sweep can move a piece to another pack between the listing and the read. */
const TRIES = 3;
const INDEXED_CHARS = 6;

/** Finds content by a pointer's id, or any other prefix of its digest. It needs no lease. */
export class PackReader {
  readonly #home: string;
  readonly #pieces = new Map<string, Piece[]>();
  #names: string | undefined;
  #faults: readonly string[] = [];

  constructor(home: string) {
    this.#home = home;
  }

  /** False if the packs are as they were. */
  #refresh(): boolean {
    const names = listFolder(packsFolder(this.#home))
      .map(({ name }) => name)
      .join();
    if (names === this.#names) return false;
    const { pieces, faults } = listPieces(this.#home);
    [this.#names, this.#faults] = [names, faults];
    this.#pieces.clear();
    for (const piece of pieces) {
      const key = piece.digest.slice(0, INDEXED_CHARS);
      if (!this.#pieces.get(key)?.push(piece)) this.#pieces.set(key, [piece]);
    }
    return true;
  }

  #copies(id: string): Piece[] {
    return this.#pieces.get(id.slice(0, INDEXED_CHARS))?.filter(({ digest }) => digest.startsWith(id)) ?? [];
  }

  find(id: string): Content | undefined {
    for (let tries = 0; ; tries++) {
      const intact = new Map<string, Content>();
      for (const piece of this.#copies(id)) {
        const content = intact.has(piece.digest) ? undefined : readPiece(piece);
        if (content) intact.set(piece.digest, content);
      }
      if (intact.size > 1)
        throw new LaganError(
          `${id} is ambiguous: ${[...intact.keys()].map((digest) => digest.slice(0, 20)).join(", ")}.`,
          "usage",
        );
      if (intact.size === 1 || tries > TRIES || !this.#refresh()) return [...intact.values()][0];
    }
  }

  recall(id: string): Content {
    const content = this.find(id);
    if (content) return content;
    const damaged = this.#copies(id)[0]?.pack;
    if (damaged)
      throw new LaganError(
        `The content of ${id} is corrupt in ${damaged}. Trimming its source again restores it.`,
      );
    throw new LaganError(
      [`Nothing with the id ${id} can be found in ${this.#home}.`, ...this.#faults.slice(0, 3)].join(" "),
    );
  }
}

export function recall(home: string, id: string): Content {
  return new PackReader(home).recall(id);
}

/** Reads back every piece. Returns the digests of those that are intact, and what is damaged. */
export function verifyPacks(home: string): { digests: Set<string>; faults: string[] } {
  const digests = new Set<string>();
  const { pieces, faults } = listPieces(home);
  const damaged = new Set<string>();
  for (const piece of pieces) {
    if (readPiece(piece)) digests.add(piece.digest);
    else damaged.add(`${piece.pack} has corrupt content.`);
  }
  return { digests, faults: [...faults, ...damaged] };
}

/** Collects the content of one cut. Nothing may point at it until `commit` returns. Hold a lease until something does, and always call `discard`. */
export class PackWriter {
  readonly #folder: string;
  readonly #stored = new Map<string, Piece>();
  readonly #added = new Set<string>();
  #entries = Buffer.allocUnsafe(ENTRY_BYTES * 256);
  #count = 0;
  #draft: Draft | undefined;

  /** Looking for earlier copies reads every pack's index, which a request cannot wait for. */
  constructor(home: string, { reuse = true } = {}) {
    this.#folder = packsFolder(home);
    if (reuse) for (const piece of listPieces(home).pieces) this.#stored.set(piece.digest, piece);
  }

  /** Returns the content's digest. */
  put({ kind, bytes }: Content): string {
    const digest = digestOf(bytes);
    if (this.#added.has(digest)) return digest;
    this.#added.add(digest);
    // An earlier copy is relied on only after reading it back.
    const earlier = this.#stored.get(digest);
    if (earlier && readPiece(earlier)) return digest;

    if (!this.#draft) {
      makePrivateFolder(this.#folder);
      this.#draft = new Draft(this.#folder);
      this.#draft.write(HEADER);
    }
    const at = this.#count++ * ENTRY_BYTES;
    if (at === this.#entries.length) this.#entries = Buffer.concat([this.#entries], at * 2);
    this.#entries.write(digest, at, "hex");
    this.#entries.writeUIntBE(this.#draft.sizeBytes, at + DIGEST_BYTES, 6);
    this.#entries.writeUInt32BE(bytes.length, at + DIGEST_BYTES + 6);
    this.#entries[at + ENTRY_BYTES - 1] = KINDS.indexOf(kind);
    this.#draft.write(bytes);
    return digest;
  }

  /** What it has had to write. */
  get sizeBytes(): number {
    return this.#draft?.sizeBytes ?? 0;
  }

  /** Returns the pack's path, if there was anything to write. */
  commit(): string | undefined {
    if (!this.#draft) return undefined;
    const entries = this.#entries.subarray(0, this.#count * ENTRY_BYTES);
    const name = digestOf(entries);
    const trailer = Buffer.alloc(TRAILER_BYTES);
    trailer.writeUInt32BE(this.#count);
    trailer.write(name, 4, "hex");
    this.#draft.write(entries);
    this.#draft.write(trailer);
    // Equal names mean equal content, so replacing can only mend a damaged pack.
    const file = path.join(this.#folder, `${name.slice(0, 32)}.pack`);
    this.#draft.replace(file);
    return file;
  }

  discard(): void {
    this.#draft?.discard();
  }
}
