// A sweep frees stored content, for `delete` and `gc`. The caller holds a lease (a lock), so nothing is being written.
//
// Content is stored as pieces, many to a file, which is called a pack. The "roots" are the records that name pieces:
//
// - The entries of the ledger, which is the list of all cuts, and its damaged lines. It is kept twice ("both ledgers").
// - Snapshots, which are saved sessions. Each names the chunks of its own files, and the cut content that it points to.
// - Deleted snapshots, and the pending notes in which failed writes left their session's id. These two only say what
//   may go, and keep nothing.
//
// A "release" says which roots the user gives up. A piece is freed only if a released root names it and no root keeps
// it. So if sessions A and B both cut the same result, deleting A leaves that piece for B. Any piece that is neither
// released nor kept is "unclaimed", and stays unless the user asks: the record that named it may have been lost, while
// a pointer in some session still leads to it.
//
// `planSweep` decides, and writes nothing. `sweep` then replaces each pack that has a freed piece by one with the rest.
// It removes the released records last, and only if all their content is gone, so an interrupted sweep can run again.
// A damaged pack is never touched.
import { LaganError } from "../../base/errors.ts";
import { getOrInsert, sumBy } from "../../base/lists.ts";
import { removeFile, fileSize } from "../../system/files.ts";
import { renewLease } from "./leases.ts";
import { readBothLedgers, removeFromLedger, type BothLedgers, type DamagedLine } from "./ledger-damage.ts";
import { heldIds, entrySessionId, startCopy, type LedgerEntry } from "./ledger.ts";
import { idOfDigest, type PackedPiece } from "./pack-index.ts";
import { copyToNewPack, listPieces, readPiece } from "./packs.ts";
import { listPending, type PendingNote } from "./pending.ts";
import { listDeletedSnapshots, listSnapshots, type Snapshot } from "./snapshots.ts";

/** The proxy can write a pack for each request. Many small packs slow every reader, so `gc` merges them. */
const SMALL_PACK_BYTES = 256 << 10;
const MANY_PACKS = 32;
const MAX_REPACKED_BYTES = 256 << 20;

export interface Roots extends BothLedgers {
  readonly snapshots: readonly Snapshot[];
  /** These two are by file, with undefined for a file that cannot be read. */
  readonly deleted: ReadonlyMap<string, Snapshot | undefined>;
  readonly pending: ReadonlyMap<string, PendingNote | undefined>;
}

/** What the user gives up now, besides the snapshots that are deleted already. */
export interface Release {
  /** Gives up ledger entries, which `gc` never does. */
  readonly entry?: (entry: LedgerEntry) => boolean;
  readonly snapshot?: (snapshot: Snapshot) => boolean;
  /** Gives up what failed writes left of a session: its pending notes and its damaged lines. */
  readonly session?: (id: string) => boolean;
  /** Gives up all that no readable record names, and with it every pending note and damaged line. */
  readonly unclaimed?: boolean | undefined;
}

/**
 * A damaged line goes with its twin, the same entry whole in the other ledger, or else with a session that it names.
 * A line that a newer lagan wrote only looks damaged, and never goes.
 */
function releasesLine(release: Release, line: DamagedLine): boolean {
  if (line.isNewer) return false;
  if (release.unclaimed) return true;
  return line.twin ? release.entry?.(line.twin) === true : line.sessions.some((id) => release.session?.(id));
}

const releasesNote = (release: Release, note: PendingNote | undefined): boolean =>
  !note || release.unclaimed === true || release.session?.(note.sessionId) === true;

/** Whether a line that stays has lost some of its ids in both ledgers. Its session might then need any piece at all. */
const isBlind = ({ damaged }: Roots, release: Release): boolean =>
  damaged.some((line) => line.hidesIds && !releasesLine(release, line));

const BLIND =
  'A line is damaged in both ledgers, so which content its session needs cannot be told, and no cut content is freed. "lagan gc --unclaimed" gives up that line, and the content that only it named.';

interface SweepPlan {
  /** The bytes that stay, by why they do, and those that go. */
  readonly cutBytes: number;
  readonly snapshotBytes: number;
  readonly unclaimedBytes: number;
  readonly freedBytes: number;
  /** The packs to replace, each with the pieces to take along. */
  readonly packs: ReadonlyMap<string, readonly PackedPiece[]>;
  /** Whether some of what was released must stay for now, because a pack or the ledger is damaged. */
  readonly blocked: boolean;
  readonly faults: readonly string[];
}

/** Refuses if a snapshot is damaged. */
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

export const listChunkIds = ({ files }: Snapshot): string[] =>
  files.flatMap(({ chunks }) => chunks.map(([digest]) => idOfDigest(digest)));

/** What becomes of a piece, named after the sum that it counts toward. */
type Fate = "cutBytes" | "snapshotBytes" | "unclaimedBytes" | "freedBytes";

/** The fate of each id that a root names. */
function decideFates(roots: Roots, release: Release): Map<string, Fate> {
  const fates = new Map<string, Fate>();
  const mark = (fate: Fate, ids: readonly string[]): void => ids.forEach((id) => fates.set(id, fate));

  // First, all that may go is marked to go, though no cut content may while a damaged line hides its ids.
  const cutFate = isBlind(roots, release) ? "cutBytes" : "freedBytes";
  for (const note of roots.pending.values()) if (note && releasesNote(release, note)) mark(cutFate, note.ids);
  for (const line of roots.damaged) if (releasesLine(release, line)) mark(cutFate, line.ids);
  for (const snapshot of [...roots.deleted.values(), ...roots.snapshots]) {
    if (!snapshot) continue;
    mark("freedBytes", listChunkIds(snapshot));
    // With no ledger found, there is no telling which sessions share a snapshot's pointers, unless it was imported.
    const isImported = snapshot.sourcePath === null;
    if (roots.found || isImported) mark(cutFate, snapshot.pointers);
  }
  mark(cutFate, roots.entries.flatMap(heldIds));

  // Then the roots that stay overrule that.
  const snapshots = roots.snapshots.filter((snapshot) => !release.snapshot?.(snapshot));
  mark("snapshotBytes", snapshots.flatMap(listChunkIds));
  for (const { ids } of listHolders(roots, release)) mark("cutBytes", ids);
  return fates;
}

/**
 * Each root that is not released, as its session's id or its snapshot's name, with the cut content that it keeps. A
 * damaged line that has a twin is left out, since the twin is among the entries.
 */
export function listHolders(roots: Roots, release: Release): { holder: string; ids: readonly string[] }[] {
  return [
    ...roots.entries
      .filter((entry) => !release.entry?.(entry))
      .map((entry) => ({ holder: entrySessionId(entry), ids: heldIds(entry) })),
    ...roots.damaged
      .filter((line) => !line.twin && !releasesLine(release, line))
      .map(({ sessions, ids }) => ({ holder: sessions[0] ?? "", ids })),
    ...roots.snapshots
      .filter((snapshot) => !release.snapshot?.(snapshot))
      .map(({ name, pointers }) => ({ holder: name, ids: pointers })),
  ];
}

export function planSweep(home: string, roots: Roots, release: Release): SweepPlan {
  const fates = decideFates(roots, release);
  const { pieces, damaged: damagedPacks, faults } = listPieces(home);
  const sums = { cutBytes: 0, snapshotBytes: 0, unclaimedBytes: 0, freedBytes: 0 };
  const kept = new Map<string, PackedPiece[]>();
  const firstCopies = new Map<string, PackedPiece>();
  /** The packs that have a piece to free. */
  const wasteful = new Set<string>();
  let blocked = false;
  for (const piece of pieces) {
    const { digest, pack, sizeBytes } = piece;
    let fate = fates.get(idOfDigest(digest)) ?? (release.unclaimed ? "freedBytes" : "unclaimedBytes");
    if (damagedPacks.has(pack)) {
      blocked ||= fate === "freedBytes";
      sums[fate === "freedBytes" ? "unclaimedBytes" : fate] += sizeBytes;
      continue;
    }
    const first = firstCopies.get(digest);
    // A second copy is spare only if the first can still be read.
    if (first && readPiece(first)) fate = "freedBytes";
    sums[fate] += sizeBytes;
    const staying = getOrInsert(kept, pack, () => []);
    if (fate === "freedBytes") {
      wasteful.add(pack);
    } else {
      firstCopies.set(digest, piece);
      staying.push(piece);
    }
  }
  // A released piece that no index lists may lie in a pack that could not be read.
  if (faults.length > 0) {
    const listed = new Set(pieces.map(({ digest }) => idOfDigest(digest)));
    blocked ||= [...fates].some(([id, fate]) => fate === "freedBytes" && !listed.has(id));
  }
  const blind = isBlind(roots, release);
  // Only `gc` merges small packs. That takes space, and a deletion must work on a full disk.
  const small = release.entry ? [] : [...kept.keys()].filter((pack) => fileSize(pack) < SMALL_PACK_BYTES);
  const replaced = new Set([...wasteful, ...(small.length > MANY_PACKS ? small : [])]);
  return {
    ...sums,
    packs: new Map([...kept].filter(([pack]) => replaced.has(pack))),
    blocked: blocked || blind,
    faults: blind ? [...faults, BLIND] : faults,
  };
}

/** A pack goes only once its live pieces are in another. Returns why any had to stay. */
function repack(home: string, { packs }: SweepPlan): string[] {
  const faults: string[] = [];
  // The packs that go whole go first, which makes room for rewriting the others.
  renewLease();
  for (const [pack, pieces] of packs) if (pieces.length === 0) removeFile(pack);
  const waiting = [...packs].filter(([, pieces]) => pieces.length > 0);
  const written = new Set<string | undefined>();
  while (waiting.length > 0) {
    const moving = new Map<string, readonly PackedPiece[]>();
    for (let sizeBytes = 0; waiting.length > 0 && sizeBytes < MAX_REPACKED_BYTES;) {
      const [pack, pieces] = waiting.shift()!;
      if (pieces.every(readPiece)) {
        moving.set(pack, pieces);
        sizeBytes += sumBy(pieces, (piece) => piece.sizeBytes);
      } else {
        faults.push(
          `${pack} has corrupt content, and was left as it is. "lagan doctor" recovers what it can.`,
        );
      }
    }
    written.add(copyToNewPack(home, [...moving.values()].flat()));
    renewLease();
    // A pack is named for its content, so a new one can have an old one's name.
    for (const pack of moving.keys()) if (!written.has(pack)) removeFile(pack);
  }
  return faults;
}

interface Swept extends SweepPlan {
  /** Whether all that was released is gone. If not, what names it stays, so that another sweep can finish. */
  readonly complete: boolean;
}

/**
 * Frees what is released. A snapshot is released by removing it beforehand. `inBetween` is other work that must be
 * done after the content has gone, but while the released records are still there.
 */
export function sweep(home: string, release: Omit<Release, "snapshot">, inBetween?: () => void): Swept {
  const roots = readRoots(home);
  const plan = planSweep(home, roots, release);
  const stuck = repack(home, plan);
  inBetween?.();
  const complete = !plan.blocked && stuck.length === 0;
  if (complete) {
    // A store that lagan 0.1 left has only one ledger so far.
    startCopy(home);
    const lines = roots.damaged.filter((line) => releasesLine(release, line));
    if (release.entry || lines.length > 0) removeFromLedger(home, release.entry ?? (() => false), lines);
    // A pending note is also needless if the ledger names all of its content.
    const named = new Set(roots.entries.flatMap(heldIds));
    for (const [file, note] of roots.pending)
      if (releasesNote(release, note) || note?.ids.every((id) => named.has(id))) removeFile(file);
    for (const file of roots.deleted.keys()) removeFile(file);
  }
  return { ...plan, faults: [...plan.faults, ...stuck], complete };
}
