// Cut content, addressed by its SHA-256. One cut writes one pack, once; docs/storage.md has the format.
import { isUtf8 } from "node:buffer";
import path from "node:path";
import { Locator } from "./locator.ts";
import { LaganError, unlessFault } from "../../base/errors.ts";
import {
  errorCode,
  listFolder,
  makePrivateFolder,
  readAt,
  removeFile,
  withFile,
} from "../../system/files.ts";
import { Draft } from "../../system/drafts.ts";
import { packsFolder } from "../home.ts";
import { digestOf, type Content } from "../../system/content.ts";
import { ID_CHARS } from "../../core/cut/pointer.ts";
import { newPendingFile, writePending } from "./pending.ts";
import { imageType } from "../../core/conversation/tokens.ts";
import {
  ENTRY_BYTES,
  HEADER,
  readIndex,
  salvagePieces,
  trailerOf,
  writeEntry,
  type Piece,
} from "./pack-index.ts";

export interface Pieces {
  /** Of two copies of one content, that stored as media comes first. */
  readonly pieces: readonly Piece[];
  /** The packs whose index is damaged. They may hold more than `pieces` lists, so nothing removes them. */
  readonly damaged: ReadonlySet<string>;
  readonly faults: readonly string[];
}

const packsIn = (home: string): string[] =>
  listFolder(packsFolder(home)).flatMap(({ name }) =>
    name.endsWith(".pack") ? path.join(packsFolder(home), name) : [],
  );

/** An unreadable pack does not hide the others; what was wrong with it is returned. */
export function listPieces(home: string, packs = packsIn(home)): Pieces {
  const faults = [] as string[];
  const damaged = new Set<string>();
  const piecesIn = (pack: string): Piece[] => {
    const indexed = readIndex(pack);
    if (indexed) return indexed;
    damaged.add(pack);
    faults.push(`${pack} is corrupt, and is kept as it is. "lagan doctor" recovers what it can.`);
    return salvagePieces(pack);
  };
  const pieces = packs
    .flatMap((pack) => unlessFault(() => piecesIn(pack), faults) ?? [])
    .toSorted((a, b) => Number(a.kind === "text") - Number(b.kind === "text"));
  return { pieces, damaged, faults };
}

/** A snapshot stores every file as text, and an older lagan let a cut image share that piece. */
const isMediaFile = (bytes: Buffer): boolean =>
  // Nearly every piece is text, and ruling out each type of image takes far longer than this first check.
  !isUtf8(bytes) && (imageType(bytes) !== undefined || bytes.toString("latin1", 0, 5) === "%PDF-");

/** Undefined unless the bytes are still on the disk, and hash to their address. */
export function readPiece({ pack, offset, sizeBytes, digest, kind }: Piece): Content | undefined {
  try {
    const bytes = withFile(pack, (fd, size) => readAt(fd, offset, Math.min(size, sizeBytes)));
    return digestOf(bytes) === digest ? { kind: isMediaFile(bytes) ? "binary" : kind, bytes } : undefined;
  } catch (error) {
    if (error instanceof LaganError && errorCode(error.cause) === "ENOENT") return undefined;
    throw error;
  }
}

/** A sweep can move a piece to another pack between the listing and the read. */
const TRIES = 3;
const INDEXED_CHARS = 6;
/** For more ids than this, reading every pack once is quicker. */
const MOST_LOCATED = 32;

/** Finds content by a pointer's id, or any other prefix of its digest. It needs no lease. */
export class PackReader {
  readonly #home: string;
  readonly #pieces = new Map<string, Piece[]>();
  #names: string | undefined;
  #faults: readonly string[] = [];
  #locator: Locator | undefined;
  #located = 0;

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
    this.#names = names;
    this.#faults = faults;
    this.#pieces.clear();
    for (const piece of pieces) {
      const key = piece.digest.slice(0, INDEXED_CHARS);
      if (!this.#pieces.get(key)?.push(piece)) this.#pieces.set(key, [piece]);
    }
    return true;
  }

  #copies(id: string): Piece[] {
    const near =
      this.#names === undefined && this.#located++ < MOST_LOCATED
        ? listPieces(this.#home, (this.#locator ??= new Locator(this.#home)).packsFor(id)).pieces
        : this.#pieces.get(id.slice(0, INDEXED_CHARS));
    return near?.filter(({ digest }) => digest.startsWith(id)) ?? [];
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

/** Reads back every piece. Returns those that are intact, and the packs that are damaged in any way. */
export function verifyPacks(home: string): Pieces {
  const all = listPieces(home);
  const corrupt = new Set(all.pieces.filter((piece) => !readPiece(piece)));
  const packs = new Set([...corrupt].map(({ pack }) => pack));
  return {
    pieces: all.pieces.filter((piece) => !corrupt.has(piece)),
    damaged: new Set([...all.damaged, ...packs]),
    faults: [...all.faults, ...[...packs].map((pack) => `${pack} has corrupt content.`)],
  };
}

/** Collects the content of one cut. Nothing may point at it until `commit` returns. Hold a lease until something does, and always call `discard`. */
export class PackWriter {
  readonly #folder: string;
  readonly #stored = new Map<string, Piece>();
  readonly #added = new Set<string>();
  #entries = Buffer.allocUnsafe(ENTRY_BYTES * 256);
  #count = 0;
  #draft: Draft | undefined;
  readonly #ids: string[] = [];
  #pending: string | undefined;

  /** Looking for earlier copies reads every pack's index, which a request cannot wait for. */
  constructor(home: string, { reuse = true } = {}) {
    this.#folder = packsFolder(home);
    if (reuse)
      for (const piece of listPieces(home).pieces.toReversed()) this.#stored.set(piece.digest, piece);
  }

  /** Returns the content's digest. */
  put({ kind, bytes }: Content): string {
    const digest = digestOf(bytes);
    if (this.#added.has(digest)) return digest;
    this.#added.add(digest);
    // An earlier copy is relied on only after reading it back.
    const earlier = this.#stored.get(digest);
    const copy = earlier && readPiece(earlier);
    if (copy && (kind === "text" || copy.kind === kind)) return digest;

    if (!this.#draft) {
      makePrivateFolder(this.#folder);
      this.#draft = new Draft(this.#folder);
      this.#draft.write(HEADER);
    }
    const at = this.#count++ * ENTRY_BYTES;
    if (at === this.#entries.length) this.#entries = Buffer.concat([this.#entries], at * 2);
    writeEntry(this.#entries, at, { digest, offset: this.#draft.sizeBytes, sizeBytes: bytes.length, kind });
    this.#draft.write(bytes);
    this.#ids.push(digest.slice(0, ID_CHARS));
    return digest;
  }

  /** What it has had to write. */
  get sizeBytes(): number {
    return this.#draft?.sizeBytes ?? 0;
  }

  /**
   * Returns the pack's path, if there was anything to write. Content that no record names yet needs its
   * `session`, which owns it until `markRecorded` is called.
   */
  commit(session?: string): string | undefined {
    if (!this.#draft) return undefined;
    const entries = this.#entries.subarray(0, this.#count * ENTRY_BYTES);
    const name = digestOf(entries);
    this.#draft.write(entries);
    this.#draft.write(trailerOf(entries));
    if (session !== undefined) {
      this.#draft.finish();
      this.#pending = newPendingFile(this.#folder);
      writePending(this.#pending, session, this.#ids);
    }
    // Equal names mean equal content, so replacing can only mend a damaged pack.
    const file = path.join(this.#folder, `${name.slice(0, 32)}.pack`);
    this.#draft.replace(file);
    return file;
  }

  /** The ledger or a snapshot now names the content. */
  markRecorded(): void {
    if (this.#pending) removeFile(this.#pending);
  }

  discard(): void {
    this.#draft?.discard();
  }
}
