// How large lagan's folder is, how fast it grows, and whether all that it promises is still there.
import fs from "node:fs";
import path from "node:path";
import { plural } from "../core/text.ts";
import { readRecords } from "./call-records.ts";
import { listFolder } from "./files.ts";
import { readLedger } from "./ledger.ts";
import { verifyPacks } from "./packs.ts";

const WEEK_MS = 7 * 86_400_000;
const GROWTH_WEEKS = 4;

export interface StoreHealth {
  readonly sizeBytes: number;
  /** Over the last four weeks at most; null until the store is a week old. */
  readonly bytesPerWeek: number | null;
  readonly pieces: number;
  readonly faults: readonly string[];
}

function statsUnder(folder: string): fs.Stats[] {
  return listFolder(folder).flatMap((entry) => {
    const child = path.join(folder, entry.name);
    return entry.isDirectory() ? statsUnder(child) : (fs.lstatSync(child, { throwIfNoEntry: false }) ?? []);
  });
}

export function storeHealth(home: string, now: number): StoreHealth {
  // The ledger first: a pack is always older than its entry.
  const { entries, skipped } = readLedger(home);
  const { ids, faults } = verifyPacks(home);
  for (const entry of entries) {
    const missing = entry.ids.filter((id) => !ids.has(id)).length;
    if (missing === 0) continue;
    const [session, cure] =
      entry.kind === "fork"
        ? [entry.forkId, ` Trim ${entry.sourceId} again to restore them.`]
        : [entry.sessionId, ""];
    faults.push(`${plural(missing, "pointer")} in ${session} cannot be recalled.${cure}`);
  }
  if (skipped.length > 0)
    faults.push(`The ledger has ${plural(skipped.length, "unreadable line")}, from line ${skipped[0]}.`);
  const records = readRecords(home);
  faults.push(...records.faults);
  for (const file of [...records.damaged, ...records.setAside])
    faults.push(`${file} is damaged; calls of deleted transcripts may be missing.`);
  if (process.platform !== "win32" && fs.existsSync(home) && (fs.statSync(home).mode & 0o022) !== 0)
    faults.push(`Other users can write to ${home}.`);

  const files = statsUnder(home);
  const sum = (some: readonly fs.Stats[]): number => some.reduce((total, { size }) => total + size, 0);
  const weeks = Math.min(
    GROWTH_WEEKS,
    (now - files.reduce((oldest, { mtimeMs }) => Math.min(oldest, mtimeMs), now)) / WEEK_MS,
  );
  const recent = sum(files.filter(({ mtimeMs }) => mtimeMs >= now - weeks * WEEK_MS - 1));
  return {
    sizeBytes: sum(files),
    bytesPerWeek: weeks < 1 ? null : Math.round(recent / weeks),
    pieces: ids.size,
    faults,
  };
}
