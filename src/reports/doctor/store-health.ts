// How large lagan's folder is, how fast it grows, and whether all that it promises is still there.
import fs from "node:fs";
import { recovering } from "../../base/errors.ts";
import { maxBy, sumBy } from "../../base/lists.ts";
import { ID_CHARS } from "../../core/cut/pointer.ts";
import { plural } from "../../base/text.ts";
import { DAY_MS } from "../../base/time.ts";
import { readRecords } from "../../store/billing/call-records.ts";
import { statFilesUnder } from "../../system/files.ts";
import { readBothLedgers } from "../../store/content/ledger-damage.ts";
import { heldIds, readLedgerFile, entrySessionId } from "../../store/content/ledger.ts";
import { verifyPacks } from "../../store/content/packs.ts";
import { Recording } from "../../recordings/recordings.ts";
import { isRecordingFile, ledgerFile, recordingsFolder } from "../../store/home.ts";
import { listDeletedSnapshots, listSnapshots } from "../../store/content/snapshots.ts";
import { listChunkIds } from "../../store/content/sweep.ts";
import { listSetAsidePacks, mendStore } from "../../actions/mend.ts";
import { savingsFaults } from "../../store/billing/saved-savings.ts";

const WEEK_MS = 7 * DAY_MS;
const GROWTH_WEEKS = 4;
const WRITABLE_BY_OTHERS = 0o022;

interface StoreHealth {
  readonly sizeBytes: number;
  /** Over the last four weeks at most; null until the store is a week old. */
  readonly bytesPerWeek: number | null;
  readonly pieces: number;
  /** Pieces that no ledger entry or snapshot names. */
  readonly unclaimedPieces: number;
  readonly faults: readonly string[];
}

type ContentHealth = Pick<StoreHealth, "pieces" | "unclaimedPieces"> & {
  readonly faults: string[];
  readonly damagedPacks: ReadonlySet<string>;
};

function contentHealth(home: string): ContentHealth {
  // A pack is written before whatever names its content. Reading in the opposite order sees no cut half made.
  const { entries, skipped } = readLedgerFile(home);
  const { snapshots, faults: unreadable } = listSnapshots(home);
  const verified = verifyPacks(home);
  const faults = [...verified.faults];
  const digests = new Set(verified.pieces.map(({ digest }) => digest));
  const ids = new Set([...digests].map((digest) => digest.slice(0, ID_CHARS)));
  for (const entry of entries) {
    const missing = heldIds(entry).filter((id) => !ids.has(id)).length;
    const cure =
      entry.kind === "fork" && !entry.branch ? ` Trim ${entry.sourceId} again to restore them.` : "";
    if (missing > 0)
      faults.push(`${plural(missing, "pointer")} in ${entrySessionId(entry)} cannot be recalled.${cure}`);
  }
  for (const { name, files, pointers } of snapshots) {
    const whole =
      files.every(({ chunks }) => chunks.every(([digest]) => digests.has(digest))) &&
      pointers.every((id) => ids.has(id));
    if (!whole) faults.push(`Part of the snapshot ${name} is missing or corrupt.`);
  }
  if (skipped.length > 0)
    faults.push(`The ledger has ${plural(skipped.length, "unreadable line")}, from line ${skipped[0]}.`);
  const both = readBothLedgers(home);
  const named = new Set([
    ...both.entries.flatMap(heldIds),
    ...[...snapshots, ...listDeletedSnapshots(home).values()].flatMap((each) =>
      each ? [...each.pointers, ...listChunkIds(each)] : [],
    ),
  ]);
  const unclaimedPieces = [...ids].filter((id) => !named.has(id)).length;
  if (unclaimedPieces > 0 && !both.found) faults.push(`${ledgerFile(home)} is missing or damaged.`);
  return {
    pieces: digests.size,
    unclaimedPieces,
    faults: [...faults, ...unreadable],
    damagedPacks: verified.damaged,
  };
}

/** The faults that `find` returns, or else its own failure. */
const collectFaults = (find: () => readonly string[]): readonly string[] =>
  recovering(find, ({ message }) => [message]);

const recordingFaults = (home: string): string[] =>
  statFilesUnder(recordingsFolder(home))
    .filter(({ file }) => isRecordingFile(file))
    .flatMap(({ file }) => collectFaults(() => Recording.read(file).verify()));

/** It also mends what it can: a damaged ledger from its copy, and the intact pieces of a damaged pack. */
export function storeHealth(home: string, now: number): StoreHealth {
  const first = contentHealth(home);
  const mended = collectFaults(() => mendStore(home, first.damagedPacks));
  // A sweep may have been moving pieces, which a second look no longer finds missing.
  const { pieces, unclaimedPieces, faults } =
    first.faults.length + mended.length > 0 ? contentHealth(home) : first;
  faults.push(...mended, ...recordingFaults(home), ...savingsFaults(home));
  for (const file of listSetAsidePacks(home))
    faults.push(`${file} is what could not be recovered of a pack. "lagan gc --unclaimed" erases it.`);
  const records = readRecords(home);
  faults.push(...records.faults);
  for (const file of [...records.damaged, ...records.setAside])
    faults.push(`${file} is damaged; calls of deleted transcripts may be missing.`);
  if (
    process.platform !== "win32" &&
    fs.existsSync(home) &&
    (fs.statSync(home).mode & WRITABLE_BY_OTHERS) !== 0
  )
    faults.push(`Other users can write to ${home}.`);

  const files = statFilesUnder(home).map(({ stats }) => stats);
  const weeks = Math.min(GROWTH_WEEKS, maxBy(files, ({ mtimeMs }) => now - mtimeMs) / WEEK_MS);
  const recent = sumBy(files, ({ mtimeMs, size }) => (mtimeMs >= now - weeks * WEEK_MS - 1 ? size : 0));
  return {
    sizeBytes: sumBy(files, ({ size }) => size),
    bytesPerWeek: weeks < 1 ? null : Math.round(recent / weeks),
    pieces,
    unclaimedPieces,
    faults,
  };
}
