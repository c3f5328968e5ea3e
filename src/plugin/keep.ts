// Stores what a plugin cuts, and then records the cut.
import { textBytes } from "../base/json-strings.ts";
import type { StoredCut } from "../core/cut/cut.ts";
import { keepCut } from "../store/content/keeping.ts";
import { withLease } from "../store/content/leases.ts";
import { appendToLedger, type PluginEntry } from "../store/content/ledger.ts";
import { PackWriter } from "../store/content/packs.ts";
import { contentOfMedia, type Content } from "../system/content.ts";
import type { Operations, Piece } from "./contract.ts";

function contentOf(piece: Piece): Content {
  return "text" in piece
    ? { kind: "text", bytes: textBytes(piece.text) }
    : contentOfMedia(Buffer.from(piece.base64));
}

/** `noteFor` gives no note for content that the ledger names already. */
export function keep(
  home: string,
  { pieces, listed }: Omit<Operations["keep"][0], "note">,
  noteFor: (ids: readonly string[]) => Omit<PluginEntry, "at" | "ids"> | undefined,
): StoredCut {
  return withLease(home, "write", () => {
    const pack = new PackWriter(home);
    try {
      const { ids, listingId, held } = keepCut(
        listed ?? pieces.map(() => undefined),
        (i) => contentOf(pieces[i]!),
        (content) => pack.put(content),
      );
      pack.commit();
      const note = noteFor(ids);
      if (note) appendToLedger(home, { ...note, at: new Date().toISOString(), ids: held });
      return { ids, listingId };
    } finally {
      pack.discard();
    }
  });
}
