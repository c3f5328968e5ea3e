// Keeps the proxy from sending a pointer whose content has gone from the store. Each request still holds
// the originals, so what is missing is stored again.
import { getOrInsert } from "../../base/lists.ts";
import type { Put } from "../../store/content/keeping.ts";
import { withLease } from "../../store/content/leases.ts";
import { idOfDigest } from "../../store/content/pack-index.ts";
import { listPieces, PackWriter, readPiece } from "../../store/content/packs.ts";
import { sha256Hex } from "../../system/content.ts";
import { fileStamp } from "../../system/files.ts";
import { MAX_WAIT_MS } from "./stored-edits.ts";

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
    const pack = new PackWriter(this.#home, { reuse: false });
    const write = (): T => {
      try {
        return work(pack);
      } finally {
        pack.discard();
      }
    };
    return withLease(this.#home, "write", write, MAX_WAIT_MS);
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
      const id = idOfDigest(piece.digest);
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
        if (doubtful.delete(idOfDigest(digest))) restored.push(idOfDigest(pack.put(content)));
        return digest;
      });
      this.noteIntact(pack.commit(), restored);
      // The client no longer sends the rest, so looking for it again would not help.
      for (const id of doubtful) this.#intact.add(id);
      return restored.length;
    });
  }
}
