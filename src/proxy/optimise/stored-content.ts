// Keeps the proxy from sending a pointer whose content has gone from the store. Each request still holds
// the originals, so what is missing is stored again.
import { getOrInsert } from "../../base/lists.ts";
import { ID_CHARS } from "../../core/cut/pointer.ts";
import type { Put } from "../../store/content/keeping.ts";
import { takeLease } from "../../store/content/leases.ts";
import { listPieces, PackWriter, readPiece } from "../../store/content/packs.ts";
import { sha256Hex } from "../../system/content.ts";
import { fileStamp } from "../../system/files.ts";
import { MAX_WAIT_MS } from "./stored-edits.ts";

/** The id by which a pointer names some content. */
export const shortenDigest = (digest: string): string => digest.slice(0, ID_CHARS);

export class StoredContent {
  readonly #home: string;
  /** The ids that have been seen intact in each pack, and the pack's stamp at that time. */
  readonly #packs = new Map<string, { readonly stamp: string; readonly ids: string[] }>();
  readonly #intact = new Set<string>();

  constructor(home: string) {
    this.#home = home;
  }

  noteIntact(pack: string | undefined, ids: readonly string[]): void {
    if (pack === undefined) return;
    const known = getOrInsert(this.#packs, pack, () => ({ stamp: fileStamp(pack), ids: [] }));
    for (const id of ids) {
      known.ids.push(id);
      this.#intact.add(id);
    }
  }

  /** Runs `work` with a new pack, under a lease that keeps `gc` away. The pack is dropped unless `work` commits it. */
  withPack<T>(work: (pack: PackWriter) => T): T {
    const release = takeLease(this.#home, "write", MAX_WAIT_MS);
    const pack = new PackWriter(this.#home, { reuse: false });
    try {
      return work(pack);
    } finally {
      pack.discard();
      release();
    }
  }

  #forgetChangedPacks(): void {
    for (const [pack, { stamp, ids }] of this.#packs) {
      if (fileStamp(pack) === stamp) continue;
      this.#packs.delete(pack);
      for (const id of ids) this.#intact.delete(id);
    }
  }

  /**
   * Stores again those of `ids` that are missing, and returns how many. `recut` hands over all that the cuts stored.
   * `isStillWanted` is asked under the lease, since the user may just have erased the session.
   */
  restore(ids: readonly string[], recut: (put: Put) => void, isStillWanted: () => boolean): number {
    if (ids.length === 0) return 0;
    this.#forgetChangedPacks();
    const doubtful = new Set(ids.filter((id) => !this.#intact.has(id)));
    if (doubtful.size === 0) return 0;
    for (const piece of listPieces(this.#home).pieces) {
      const id = shortenDigest(piece.digest);
      if (!doubtful.has(id) || !readPiece(piece)) continue;
      doubtful.delete(id);
      this.noteIntact(piece.pack, [id]);
    }
    if (doubtful.size === 0) return 0;
    return this.withPack((pack) => {
      if (!isStillWanted()) return 0;
      const restored: string[] = [];
      recut((content) => {
        const digest = sha256Hex(content.bytes);
        if (doubtful.delete(shortenDigest(digest))) restored.push(shortenDigest(pack.put(content)));
        return digest;
      });
      this.noteIntact(pack.commit(), restored);
      // The client no longer sends the rest, so looking for it again would not help.
      for (const id of doubtful) this.#intact.add(id);
      return restored.length;
    });
  }
}
