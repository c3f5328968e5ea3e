// Recovers what a damaged store still holds, for `doctor`. It erases nothing that it could not account for.
import fs from "node:fs";
import path from "node:path";
import { plural } from "../base/text.ts";
import { ID_CHARS } from "../core/cut/pointer.ts";
import { withLease } from "../store/content/leases.ts";
import { heldBy, readBothLedgers, restoreLedger } from "../store/content/ledger.ts";
import { ENTRY_BYTES, HEADER, readIndex, searchPieces, TRAILER_BYTES } from "../store/content/pack-index.ts";
import { PackWriter, readPiece, verifyPacks } from "../store/content/packs.ts";
import { listSnapshots } from "../store/content/snapshots.ts";
import { chunkIdsOf } from "../store/content/sweep.ts";
import { ledgerFile, packsFolder } from "../store/home.ts";
import { attempt, listFolder, removeFile, sizeOf } from "../system/files.ts";

const SET_ASIDE = ".damaged";

/** The remains of packs that could not be recovered whole. */
export const listSetAsidePacks = (home: string): string[] =>
  listFolder(packsFolder(home)).flatMap(({ name }) =>
    name.endsWith(`.pack${SET_ASIDE}`) ? path.join(packsFolder(home), name) : [],
  );

function mendPack(home: string, pack: string, named: ReadonlySet<string>): string {
  const sizeBytes = sizeOf(pack);
  const listed = readIndex(pack) ?? searchPieces(pack, (digest) => named.has(digest.slice(0, ID_CHARS)));
  const pieces = listed.filter((piece) => readPiece(piece));
  const writer = new PackWriter(home, { reuse: false });
  let mended: string | undefined;
  try {
    for (const piece of pieces) writer.put(readPiece(piece)!);
    mended = writer.commit();
  } finally {
    writer.discard();
  }
  const explained = pieces.reduce(
    (sum, piece) => sum + piece.sizeBytes + ENTRY_BYTES,
    HEADER.length + TRAILER_BYTES,
  );
  const recovered = `${pack} was corrupt. ${plural(pieces.length, "piece")} of it could be recovered`;
  if (mended === pack) return `${recovered}, which is all that it held.`;
  if (sizeBytes <= explained) removeFile(pack);
  else attempt(`rename ${pack}`, () => fs.renameSync(pack, pack + SET_ASIDE));
  return `${recovered}.`;
}

/** Returns what it did, which for a sound store is nothing. */
export function mendStore(home: string, damagedPacks: ReadonlySet<string>): string[] {
  if (damagedPacks.size === 0 && readBothLedgers(home).lost.length === 0) return [];
  return withLease(home, "sweep", () => {
    const restored = restoreLedger(home);
    const named = new Set([
      ...readBothLedgers(home).entries.flatMap(heldBy),
      ...listSnapshots(home).snapshots.flatMap((snapshot) => [...snapshot.pointers, ...chunkIdsOf(snapshot)]),
    ]);
    return [
      ...(restored > 0
        ? [`${ledgerFile(home)} had lost ${plural(restored, "line")}, now restored from its copy.`]
        : []),
      ...[...verifyPacks(home).damaged].map((pack) => mendPack(home, pack, named)),
    ];
  });
}
