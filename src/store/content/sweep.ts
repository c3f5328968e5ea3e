// Frees the pieces that were released, and that nothing else names. A piece that nothing names at all is
// "unclaimed" and stays: the file that named it may have been lost. The caller holds the sweep's lease.
import { LaganError } from "../../base/errors.ts";
import { ID_CHARS } from "../../core/cut/pointer.ts";
import { removeFile, sizeOf } from "../../system/files.ts";
import { renewLease } from "./leases.ts";
import {
  heldBy,
  readBothLedgers,
  removeFromLedger,
  startCopy,
  type BothLedgers,
  type LedgerEntry,
  type UnreadLine,
} from "./ledger.ts";
import type { Piece } from "./pack-index.ts";
import { listPieces, PackWriter, readPiece } from "./packs.ts";
import { listPending, type Pending } from "./pending.ts";
import { listDeletedSnapshots, listSnapshots, type Snapshot } from "./snapshots.ts";

/** The filter writes a pack for each request, and a recall opens them all. */
const SMALL_PACK_BYTES = 256 << 10;
const MANY_PACKS = 32;
const MAX_REPACKED_BYTES = 256 << 20;

/** All that names content. */
export interface Roots extends BothLedgers {
  readonly snapshots: readonly Snapshot[];
  readonly deleted: ReadonlyMap<string, Snapshot | undefined>;
  readonly pending: ReadonlyMap<string, Pending | undefined>;
}

/** What the user gives up now, besides the snapshots that are deleted already. */
export interface Release {
  readonly entry?: (entry: LedgerEntry) => boolean;
  readonly snapshot?: (snapshot: Snapshot) => boolean;
  /** Gives up what failed writes left of a session: its pending notes and its damaged lines. */
  readonly session?: (id: string) => boolean;
  /** Gives up all that no readable record names, and with it every pending note and damaged line. */
  readonly unclaimed?: boolean | undefined;
}

export function releases(release: Release, { twin, isNewer, sessions }: UnreadLine): boolean {
  if (isNewer) return false;
  if (release.unclaimed) return true;
  return twin ? release.entry?.(twin) === true : sessions.some((id) => release.session?.(id));
}

const releasesNote = (release: Release, note: Pending | undefined): boolean =>
  !note || release.unclaimed === true || release.session?.(note.sessionId) === true;

/** Whether a session that stays may need any piece at all, for all that the ledgers can tell. */
const isBlind = ({ damaged }: Roots, release: Release): boolean =>
  damaged.some((line) => line.hidesIds && !releases(release, line));

const BLIND =
  'A line is damaged in both ledgers, so which content its session needs cannot be told, and no cut content is freed. "lagan gc --unclaimed" gives up that line, and the content that only it named.';

export interface Sweep {
  readonly cutBytes: number;
  readonly snapshotBytes: number;
  readonly unclaimedBytes: number;
  readonly freedBytes: number;
  /** The packs to replace, each with the pieces to take along. */
  readonly packs: ReadonlyMap<string, readonly Piece[]>;
  /** Whether some of what was released must stay for now, because a pack or the ledger is damaged. */
  readonly blocked: boolean;
  readonly faults: readonly string[];
}

export function readRoots(home: string): Roots {
  const { snapshots, faults } = listSnapshots(home);
  if (faults[0])
    throw new LaganError(
      `${faults[0]} Until then nothing is freed, since what it holds cannot be told.`,
      "refused",
    );
  return {
    ...readBothLedgers(home),
    snapshots,
    deleted: listDeletedSnapshots(home),
    pending: listPending(home),
  };
}

const idOf = (digest: string): string => digest.slice(0, ID_CHARS);

export const chunkIdsOf = ({ files }: Snapshot): string[] =>
  files.flatMap(({ chunks }) => chunks.map(([digest]) => idOf(digest)));

type Use = "cutBytes" | "snapshotBytes" | "freedBytes";

/** What each id is stored for. Where several things name one, the later overrules the earlier. */
function usesIn(roots: Roots, release: Release): Map<string, Use> {
  const uses = new Map<string, Use>();
  const mark = (ids: readonly string[], use: Use): void => ids.forEach((id) => uses.set(id, use));
  const snapshots = roots.snapshots.filter((snapshot) => !release.snapshot?.(snapshot));
  const released = isBlind(roots, release) ? "cutBytes" : "freedBytes";
  for (const note of roots.pending.values())
    if (note && releasesNote(release, note)) mark(note.ids, released);
  for (const line of roots.damaged) if (releases(release, line)) mark(line.ids, released);
  for (const snapshot of [...roots.deleted.values(), ...roots.snapshots]) {
    if (!snapshot) continue;
    mark(chunkIdsOf(snapshot), "freedBytes");
    // Without a ledger, there is no telling which sessions still have the same pointers.
    if (roots.found || snapshot.sourcePath === null) mark(snapshot.pointers, released);
  }
  mark(roots.entries.flatMap(heldBy), released);
  mark(snapshots.flatMap(chunkIdsOf), "snapshotBytes");
  mark(
    snapshots.flatMap(({ pointers }) => pointers),
    "cutBytes",
  );
  mark(roots.entries.filter((entry) => !release.entry?.(entry)).flatMap(heldBy), "cutBytes");
  for (const line of roots.damaged) if (!line.twin && !releases(release, line)) mark(line.ids, "cutBytes");
  return uses;
}

export function planSweep(home: string, roots: Roots, release: Release = {}): Sweep {
  const uses = usesIn(roots, release);
  const { pieces, damaged, faults } = listPieces(home);
  const sums = { cutBytes: 0, snapshotBytes: 0, unclaimedBytes: 0, freedBytes: 0 };
  const kept = new Map<string, Piece[]>();
  const firstCopies = new Map<string, Piece>();
  const wasteful = new Set<string>();
  let blocked = false;
  for (const piece of pieces) {
    const { digest, pack, sizeBytes } = piece;
    let use: keyof typeof sums =
      uses.get(idOf(digest)) ?? (release.unclaimed ? "freedBytes" : "unclaimedBytes");
    if (damaged.has(pack)) {
      blocked ||= use === "freedBytes";
      sums[use === "freedBytes" ? "unclaimedBytes" : use] += sizeBytes;
      continue;
    }
    const first = firstCopies.get(digest);
    // A second copy is spare only if the first can still be read.
    if (first && readPiece(first)) use = "freedBytes";
    sums[use] += sizeBytes;
    if (!kept.has(pack)) kept.set(pack, []);
    if (use === "freedBytes") {
      wasteful.add(pack);
    } else {
      firstCopies.set(digest, piece);
      kept.get(pack)!.push(piece);
    }
  }
  if (faults.length > 0) {
    const listed = new Set(pieces.map(({ digest }) => idOf(digest)));
    blocked ||= [...uses].some(([id, use]) => use === "freedBytes" && !listed.has(id));
  }
  const blind = isBlind(roots, release);
  // Merging packs takes space, which a deletion on a full disk does not have.
  const small = release.entry ? [] : [...kept.keys()].filter((pack) => sizeOf(pack) < SMALL_PACK_BYTES);
  const replaced = new Set([...wasteful, ...(small.length > MANY_PACKS ? small : [])]);
  return {
    ...sums,
    packs: new Map([...kept].filter(([pack]) => replaced.has(pack))),
    blocked: blocked || blind,
    faults: blind ? [...faults, BLIND] : faults,
  };
}

/** A pack goes only once its live pieces are in another. Returns why any had to stay. */
function repack(home: string, { packs }: Sweep): string[] {
  const faults: string[] = [];
  // The packs that go whole go first, which makes room for rewriting the others.
  renewLease();
  for (const [pack, pieces] of packs) if (pieces.length === 0) removeFile(pack);
  const waiting = [...packs].filter(([, pieces]) => pieces.length > 0);
  const written = new Set<string | undefined>();
  while (waiting.length > 0) {
    const writer = new PackWriter(home, { reuse: false });
    const emptied: string[] = [];
    try {
      for (let sizeBytes = 0; waiting.length > 0 && sizeBytes < MAX_REPACKED_BYTES;) {
        const [pack, pieces] = waiting.shift()!;
        if (pieces.some((piece) => !readPiece(piece))) {
          faults.push(
            `${pack} has corrupt content, and was left as it is. "lagan doctor" recovers what it can.`,
          );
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
    for (const pack of emptied) if (!written.has(pack)) removeFile(pack);
  }
  return faults;
}

export interface Swept extends Sweep {
  /** Whether all that was released is gone. If not, what names it stays, so that another sweep can finish. */
  readonly complete: boolean;
}

/**
 * The content goes before the records that release it, so that an interrupted sweep can be run again.
 * `inBetween` is other work that must be done while those records are still there.
 */
export function sweep(home: string, release: Omit<Release, "snapshot"> = {}, inBetween?: () => void): Swept {
  const roots = readRoots(home);
  const plan = planSweep(home, roots, release);
  const stuck = repack(home, plan);
  inBetween?.();
  const complete = !plan.blocked && stuck.length === 0;
  if (complete) {
    startCopy(home);
    const lines = roots.damaged.filter((line) => releases(release, line));
    if (release.entry || lines.length > 0) removeFromLedger(home, release.entry ?? (() => false), lines);
    const named = new Set(roots.entries.flatMap(heldBy));
    for (const [file, note] of roots.pending)
      if (releasesNote(release, note) || note?.ids.every((id) => named.has(id))) removeFile(file);
    for (const file of roots.deleted.keys()) removeFile(file);
  }
  return { ...plan, faults: [...plan.faults, ...stuck], complete };
}
