// Recovers what a damaged store still holds, for `doctor`. It erases nothing that it could not account for.
import fs from "node:fs";
import { sumBy } from "../base/lists.ts";
import { plural } from "../base/text.ts";
import { withLease } from "../store/content/leases.ts";
import { readBothLedgers, restoreLedger } from "../store/content/ledger-damage.ts";
import { heldIds } from "../store/content/ledger.ts";
import {
  ENTRY_BYTES,
  HEADER,
  idOfDigest,
  readIndex,
  searchPieces,
  TRAILER_BYTES,
} from "../store/content/pack-index.ts";
import { copyToNewPack, readPiece, verifyPacks } from "../store/content/packs.ts";
import { listSnapshots } from "../store/content/snapshots.ts";
import { listChunkIds } from "../store/content/sweep.ts";
import { ledgerFile, packsFolder } from "../store/home.ts";
import { attempt, listFiles, removeFile, fileSize } from "../system/files.ts";

const SET_ASIDE = ".damaged";

/** The remains of packs that could not be recovered whole. */
export const listSetAsidePacks = (home: string): string[] =>
  listFiles(packsFolder(home), `.pack${SET_ASIDE}`);

/** Copies what is intact to a new pack. The old one goes if that accounts for all its bytes, and is else set aside. */
function mendPack(home: string, pack: string, named: ReadonlySet<string>): string {
  const sizeBytes = fileSize(pack);
  const listed = readIndex(pack) ?? searchPieces(pack, (digest) => named.has(idOfDigest(digest)));
  const pieces = listed.filter((piece) => readPiece(piece));
  const mended = copyToNewPack(home, pieces);
  const explained = HEADER.length + sumBy(pieces, (piece) => piece.sizeBytes + ENTRY_BYTES) + TRAILER_BYTES;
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
      ...readBothLedgers(home).entries.flatMap(heldIds),
      ...listSnapshots(home).snapshots.flatMap((snapshot) => [
        ...snapshot.pointers,
        ...listChunkIds(snapshot),
      ]),
    ]);
    const mended = [...verifyPacks(home).damaged].map((pack) => mendPack(home, pack, named));
    if (restored === 0) return mended;
    return [
      `${ledgerFile(home)} had lost ${plural(restored, "line")}, now restored from its copy.`,
      ...mended,
    ];
  });
}
