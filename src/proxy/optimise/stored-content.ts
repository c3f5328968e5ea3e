// Keeps the proxy from sending a pointer whose content has gone from the store. Each request still holds
// the originals, so what is missing is stored again.
import { ID_CHARS } from "../../core/cut/pointer.ts";
import type { Put } from "../../store/content/keeping.ts";
import { withLease } from "../../store/content/leases.ts";
import { listPieces, PackWriter, readPiece } from "../../store/content/packs.ts";
import { digestOf } from "../../system/content.ts";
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

  note(pack: string | undefined, ids: readonly string[]): void {
    if (pack === undefined) return;
    if (!this.#packs.has(pack)) this.#packs.set(pack, { stamp: fileStamp(pack), ids: [] });
    for (const id of ids) {
      this.#packs.get(pack)!.ids.push(id);
      this.#intact.add(id);
    }
  }

  #forgetChangedPacks(): void {
    for (const [pack, { stamp, ids }] of this.#packs) {
      if (fileStamp(pack) === stamp) continue;
      this.#packs.delete(pack);
      for (const id of ids) this.#intact.delete(id);
    }
  }

  /** Returns how many pieces it stored again. `stillWanted` is asked under the lease, as the user may just have erased them. */
  restore(recut: (put: Put) => void, ids: readonly string[], stillWanted: () => boolean): number {
    if (ids.length === 0) return 0;
    this.#forgetChangedPacks();
    const doubtful = new Set(ids.filter((id) => !this.#intact.has(id)));
    if (doubtful.size === 0) return 0;
    for (const piece of listPieces(this.#home).pieces) {
      const id = piece.digest.slice(0, ID_CHARS);
      if (!doubtful.has(id) || !readPiece(piece)) continue;
      doubtful.delete(id);
      this.note(piece.pack, [id]);
    }
    if (doubtful.size === 0) return 0;
    const store = (): number => {
      const writer = new PackWriter(this.#home, { reuse: false });
      try {
        if (!stillWanted()) return 0;
        const restored: string[] = [];
        recut((content) => {
          const digest = digestOf(content.bytes);
          if (doubtful.delete(digest.slice(0, ID_CHARS)))
            restored.push(writer.put(content).slice(0, ID_CHARS));
          return digest;
        });
        this.note(writer.commit(), restored);
        // The client no longer sends the rest, so looking for it again would not help.
        for (const id of doubtful) this.#intact.add(id);
        return restored.length;
      } finally {
        writer.discard();
      }
    };
    return withLease(this.#home, "write", store, MAX_WAIT_MS);
  }
}
