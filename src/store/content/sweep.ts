// Frees the pieces that nothing names any more. The caller holds the sweep's lease.
import fs from "node:fs";
import { LaganError } from "../../base/errors.ts";
import { ID_CHARS } from "../../core/cut/pointer.ts";
import { attempt, sizeOf } from "../../system/files.ts";
import { renewLease } from "./leases.ts";
import { heldBy, readLedger, type LedgerEntry } from "./ledger.ts";
import { listPieces, PackWriter, readPiece, type Piece } from "./packs.ts";
import { listSnapshots, type Snapshot } from "./snapshots.ts";

/** The filter writes a pack for each request, and a recall opens them all. */
const SMALL_PACK_BYTES = 256 << 10;
const MANY_PACKS = 32;
const MAX_REPACKED_BYTES = 256 << 20;

export interface Roots {
  readonly entries: readonly LedgerEntry[];
  readonly snapshots: readonly Snapshot[];
  /** Whatever looks like an id on a line of the ledger that cannot be read. */
  readonly doubtful: readonly string[];
}

export interface Sweep {
  readonly cutBytes: number;
  readonly snapshotBytes: number;
  readonly freedBytes: number;
  /** The packs to replace, each with the pieces to take along. */
  readonly packs: ReadonlyMap<string, readonly Piece[]>;
  readonly faults: readonly string[];
}

export function readRoots(home: string): Roots {
  const { snapshots, faults } = listSnapshots(home);
  if (faults[0])
    throw new LaganError(
      `${faults[0]} Until then nothing is freed, since what it holds cannot be told.`,
      "refused",
    );
  const { entries, skippedLines } = readLedger(home);
  return {
    entries,
    snapshots,
    doubtful: skippedLines.flatMap((line) => line.match(/\b[0-9a-f]{12}\b/g) ?? []),
  };
}

export function planSweep(home: string, { entries, snapshots, doubtful }: Roots): Sweep {
  const ids = new Set([
    ...entries.flatMap(heldBy),
    ...snapshots.flatMap(({ pointers }) => pointers),
    ...doubtful,
  ]);
  const chunks = new Set(
    snapshots.flatMap(({ files }) => files.flatMap((file) => file.chunks.map(([digest]) => digest))),
  );
  const { pieces, faults } = listPieces(home);
  const sums = { cutBytes: 0, snapshotBytes: 0, freedBytes: 0 };
  const kept = new Map<string, Piece[]>(pieces.map(({ pack }) => [pack, []]));
  const firstCopies = new Map<string, Piece>();
  const wasteful = new Set<string>();
  for (const piece of pieces) {
    const { digest, pack, sizeBytes } = piece;
    const kind = ids.has(digest.slice(0, ID_CHARS))
      ? "cutBytes"
      : chunks.has(digest)
        ? "snapshotBytes"
        : undefined;
    const first = firstCopies.get(digest);
    // A second copy is spare only if the first can still be read.
    if (kind && !(first && readPiece(first))) {
      firstCopies.set(digest, piece);
      kept.get(pack)!.push(piece);
      sums[kind] += sizeBytes;
    } else {
      wasteful.add(pack);
      sums.freedBytes += sizeBytes;
    }
  }
  const small = [...kept.keys()].filter((pack) => sizeOf(pack) < SMALL_PACK_BYTES);
  const replaced = new Set([...wasteful, ...(small.length > MANY_PACKS ? small : [])]);
  return { ...sums, packs: new Map([...kept].filter(([pack]) => replaced.has(pack))), faults };
}

/** A pack goes only once its live pieces are in another. Returns what could not be done. */
export function applySweep(home: string, { packs }: Sweep): string[] {
  const faults: string[] = [];
  const waiting = [...packs];
  const written = new Set<string | undefined>();
  while (waiting.length > 0) {
    const writer = new PackWriter(home, { reuse: false });
    const emptied: string[] = [];
    try {
      for (let sizeBytes = 0; waiting.length > 0 && sizeBytes < MAX_REPACKED_BYTES;) {
        const [pack, pieces] = waiting.shift()!;
        if (pieces.some((piece) => !readPiece(piece))) {
          faults.push(`${pack} has corrupt content, and was left as it is.`);
          continue;
        }
        for (const piece of pieces) writer.put(readPiece(piece)!);
        sizeBytes += pieces.reduce((sum, piece) => sum + piece.sizeBytes, 0);
        emptied.push(pack);
      }
      written.add(writer.commit());
    } finally {
      writer.discard();
    }
    renewLease();
    // A pack is named for its content, so a new one can have an old one's name.
    for (const pack of emptied) if (!written.has(pack)) attempt(`remove ${pack}`, () => fs.rmSync(pack));
  }
  return faults;
}
