// Stores what a plugin cuts, and then records the cut.
import { textBytes } from "../base/json-strings.ts";
import { Keeper } from "../store/content/keeping.ts";
import { withLease } from "../store/content/leases.ts";
import { appendToLedger } from "../store/content/ledger.ts";
import { PackWriter } from "../store/content/packs.ts";
import { contentOfMedia } from "../system/content.ts";
import type { CutNote, PieceToStore } from "./contract.ts";

/** Returns each piece's id. `noteFor` gives no note for content that the ledger names already. */
export function keep(
  home: string,
  pieces: readonly PieceToStore[],
  noteFor: (ids: readonly string[]) => CutNote | undefined,
): string[] {
  return withLease(home, "write", () => {
    const pack = new PackWriter(home);
    try {
      const keeper = new Keeper((content) => pack.put(content));
      for (const piece of pieces) {
        if ("template" in piece) keeper.addTemplate(piece);
        else if ("text" in piece) keeper.add({ kind: "text", bytes: textBytes(piece.text) });
        else keeper.add(contentOfMedia(Buffer.from(piece.base64)));
      }
      const note = noteFor(keeper.ids);
      pack.commit(note?.sessionId);
      if (note)
        appendToLedger(home, {
          ...note,
          at: new Date().toISOString(),
          ids: [...keeper.held],
          carriers: keeper.carriers,
        });
      pack.markRecorded();
      return keeper.ids;
    } finally {
      pack.discard();
    }
  });
}
