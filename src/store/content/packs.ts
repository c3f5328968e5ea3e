// The store of cut content. Each result, input or image that a cut takes is a "piece", and its address is the SHA-256
// of its bytes. The id in a pointer such as `[lagan:9f2c41d07be3 …]` is the first 12 hex digits of that digest. One
// cut or snapshot writes all its new pieces into one "pack", `packs/HASH.pack`, which never changes. A piece that an
// earlier pack holds intact is normally not stored again. pack-index.ts has a pack's layout.
//
// `PackWriter` writes a pack under a temporary name, and names it only when it is whole and on the disk. `PackReader`
// finds a piece by its id, and checks the digest on every read, so damage gives "not found" and never wrong bytes.
// Packs do not say whose their content is: the ledger and the snapshots do, and sweep.ts frees what they release.
import { isUtf8 } from "node:buffer";
import path from "node:path";
import { LaganError, unlessFault } from "../../base/errors.ts";
import { addIfNew, groupBy } from "../../base/lists.ts";
import { imageType } from "../../core/conversation/tokens.ts";
import { sha256Hex, type Content } from "../../system/content.ts";
import { DraftFile } from "../../system/drafts.ts";
import {
  errorCode,
  listFiles,
  listFolder,
  makePrivateFolder,
  readAt,
  removeFile,
  withFile,
} from "../../system/files.ts";
import { packsFolder } from "../home.ts";
import { Locator } from "./locator.ts";
import {
  ENTRY_BYTES,
  HEADER,
  idOfDigest,
  readIndex,
  salvagePieces,
  makeTrailer,
  writeEntry,
  type PackedPiece,
} from "./pack-index.ts";
import { writePending } from "./pending.ts";

export interface PackListing {
  /** If the same bytes were stored both as an image or a document and as text, the former comes first. */
  readonly pieces: readonly PackedPiece[];
  /** The packs whose index is damaged. They may hold more than `pieces` lists, so nothing removes them. */
  readonly damaged: ReadonlySet<string>;
  readonly faults: readonly string[];
}

/** An unreadable pack does not hide the others; what was wrong with it is returned. */
export function listPieces(home: string, packs = listFiles(packsFolder(home), ".pack")): PackListing {
  const faults: string[] = [];
  const damaged = new Set<string>();
  const listPack = (pack: string): PackedPiece[] => {
    const indexed = readIndex(pack);
    if (indexed) return indexed;
    damaged.add(pack);
    faults.push(`${pack} is corrupt, and is kept as it is. "lagan doctor" recovers what it can.`);
    return salvagePieces(pack);
  };
  const pieces = packs
    .flatMap((pack) => unlessFault(() => listPack(pack), faults) ?? [])
    .toSorted((a, b) => Number(a.kind === "text") - Number(b.kind === "text"));
  return { pieces, damaged, faults };
}

/** A snapshot marks every file as text, and 0.1.0 let a cut image reuse such a piece, so the bytes decide its kind. */
const isMediaFile = (bytes: Buffer): boolean =>
  // Nearly every piece is text, and ruling out each type of image takes far longer than this first check.
  !isUtf8(bytes) && (imageType(bytes) !== undefined || bytes.toString("latin1", 0, 5) === "%PDF-");

/** Undefined unless the bytes are still on the disk, and hash to their address. */
export function readPiece({ pack, offset, sizeBytes, digest, kind }: PackedPiece): Content | undefined {
  try {
    const bytes = withFile(pack, (fd, size) => readAt(fd, offset, Math.min(size, sizeBytes)));
    return sha256Hex(bytes) === digest ? { kind: isMediaFile(bytes) ? "binary" : kind, bytes } : undefined;
  } catch (error) {
    if (error instanceof LaganError && errorCode(error.cause) === "ENOENT") return undefined;
    throw error;
  }
}

/** A sweep can move a piece to another pack between the listing and the read, so a lookup lists the packs again. */
const TRIES = 3;
/** Pieces are grouped by this many digits of their digest. No id is shorter. */
const INDEXED_CHARS = 6;
/** For more ids than this, reading every pack's index once is quicker than asking the locator. */
const MOST_LOCATED = 32;

/**
 * Finds content by a pointer's id, or any other prefix of its digest. It needs no lease. Its first lookups ask the
 * locator, a cache that says which packs to open. Once that has missed, or has been asked too often, the reader loads
 * the index of every pack and answers from that.
 */
export class PackReader {
  readonly #home: string;
  #piecesByPrefix = new Map<string, PackedPiece[]>();
  /** The folder's listing when the indexes were loaded. Undefined until then. */
  #names: string | undefined;
  #faults: readonly string[] = [];
  #locator: Locator | undefined;
  #located = 0;

  constructor(home: string) {
    this.#home = home;
  }

  /** Loads every pack's index. Returns false, and does nothing, if the packs are as they were. */
  #refresh(): boolean {
    const names = listFolder(packsFolder(this.#home))
      .map(({ name }) => name)
      .join();
    if (names === this.#names) return false;
    const { pieces, faults } = listPieces(this.#home);
    this.#names = names;
    this.#faults = faults;
    this.#piecesByPrefix = groupBy(pieces, ({ digest }) => digest.slice(0, INDEXED_CHARS));
    return true;
  }

  #listCopies(id: string): PackedPiece[] {
    const usesLocator = this.#names === undefined && this.#located++ < MOST_LOCATED;
    if (usesLocator) this.#locator ??= new Locator(this.#home);
    const near = usesLocator
      ? listPieces(this.#home, this.#locator!.findPacks(id)).pieces
      : this.#piecesByPrefix.get(id.slice(0, INDEXED_CHARS));
    return near?.filter(({ digest }) => digest.startsWith(id)) ?? [];
  }

  /** Undefined if no intact copy is stored. Throws if `id` is the start of two different digests. */
  find(id: string): Content | undefined {
    for (let tries = 0; ; tries++) {
      const intact = new Map<string, Content>();
      for (const piece of this.#listCopies(id)) {
        const content = intact.has(piece.digest) ? undefined : readPiece(piece);
        if (content) intact.set(piece.digest, content);
      }
      if (intact.size > 1) {
        const starts = [...intact.keys()].map((digest) => digest.slice(0, 20));
        throw new LaganError(`${id} is ambiguous: ${starts.join(", ")}.`, "usage");
      }
      if (intact.size === 1 || tries > TRIES || !this.#refresh()) return [...intact.values()][0];
    }
  }

  /** As `find`, but throws an error that says why the content cannot be had. */
  recall(id: string): Content {
    const content = this.find(id);
    if (content) return content;
    const damaged = this.#listCopies(id)[0]?.pack;
    if (damaged)
      throw new LaganError(
        `The content of ${id} is corrupt in ${damaged}. Trimming its source again restores it.`,
      );
    throw new LaganError(
      [`Nothing with the id ${id} can be found in ${this.#home}.`, ...this.#faults.slice(0, 3)].join(" "),
    );
  }
}

/** Reads back every piece. Returns those that are intact, and the packs that are damaged in any way. */
export function verifyPacks(home: string): PackListing {
  const all = listPieces(home);
  const corrupt = new Set(all.pieces.filter((piece) => !readPiece(piece)));
  const packs = new Set([...corrupt].map(({ pack }) => pack));
  return {
    pieces: all.pieces.filter((piece) => !corrupt.has(piece)),
    damaged: new Set([...all.damaged, ...packs]),
    faults: [...all.faults, ...[...packs].map((pack) => `${pack} has corrupt content.`)],
  };
}

/**
 * Writes one pack. While holding a lease: `put` each piece, `commit`, record the ids in the ledger or a snapshot, and
 * call `markRecorded`. Nothing may point at a piece before `commit` returns. Always end with `discard`.
 */
export class PackWriter {
  readonly #folder: string;
  /** What earlier packs hold, by digest. */
  readonly #stored = new Map<string, PackedPiece>();
  /** The digests that `put` has seen, and the ids of those that it had to write. */
  readonly #added = new Set<string>();
  readonly #ids: string[] = [];
  /** The index so far. It doubles when it is full. */
  #entries = Buffer.allocUnsafe(ENTRY_BYTES * 256);
  #draft: DraftFile | undefined;
  #pendingFile: string | undefined;

  /** `reuse` skips content that is stored already. That takes reading every pack's index, so the proxy turns it off. */
  constructor(home: string, { reuse = true } = {}) {
    this.#folder = packsFolder(home);
    if (reuse)
      for (const piece of listPieces(home).pieces.toReversed()) this.#stored.set(piece.digest, piece);
  }

  /** Returns the content's digest. */
  put({ kind, bytes }: Content): string {
    const digest = sha256Hex(bytes);
    if (!addIfNew(this.#added, digest)) return digest;
    // An earlier copy is relied on only after reading it back.
    const earlier = this.#stored.get(digest);
    const copy = earlier && readPiece(earlier);
    if (copy && (kind === "text" || copy.kind === kind)) return digest;

    if (!this.#draft) {
      makePrivateFolder(this.#folder);
      this.#draft = new DraftFile(this.#folder);
      this.#draft.write(HEADER);
    }
    const at = this.#ids.length * ENTRY_BYTES;
    if (at === this.#entries.length) this.#entries = Buffer.concat([this.#entries], at * 2);
    writeEntry(this.#entries, at, { digest, offset: this.#draft.sizeBytes, sizeBytes: bytes.length, kind });
    this.#draft.write(bytes);
    this.#ids.push(idOfDigest(digest));
    return digest;
  }

  /** How much it has had to write. */
  get sizeBytes(): number {
    return this.#draft?.sizeBytes ?? 0;
  }

  /**
   * Puts the pack on the disk and returns its path, if there was anything to write. For content that no record names
   * yet, give its `session`: a pending note (see pending.ts) then says whose it is until `markRecorded` is called.
   */
  commit(session?: string): string | undefined {
    if (!this.#draft) return undefined;
    const entries = this.#entries.subarray(0, this.#ids.length * ENTRY_BYTES);
    this.#draft.write(entries);
    this.#draft.write(makeTrailer(entries));
    if (session !== undefined) {
      this.#draft.finish();
      this.#pendingFile = writePending(this.#folder, session, this.#ids);
    }
    // Equal names mean equal content, so replacing can only mend a damaged pack.
    const file = path.join(this.#folder, `${sha256Hex(entries).slice(0, 32)}.pack`);
    this.#draft.replace(file);
    return file;
  }

  /** The ledger or a snapshot now names the content. */
  markRecorded(): void {
    if (this.#pendingFile) removeFile(this.#pendingFile);
  }

  /** Removes the temporary file, if `commit` has not named it. */
  discard(): void {
    this.#draft?.discard();
  }
}

/** Copies intact pieces into a new pack, and returns its path if there were any. */
export function copyToNewPack(home: string, pieces: readonly PackedPiece[]): string | undefined {
  const writer = new PackWriter(home, { reuse: false });
  try {
    for (const piece of pieces) writer.put(readPiece(piece)!);
    return writer.commit();
  } finally {
    writer.discard();
  }
}
