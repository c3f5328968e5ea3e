// A site is the temporary folder of one run. A run's sessions, wherever they lie, have that folder's name in their
// path, so one search cleans up both after a finished run and after a killed one. The client's own small files, such
// as shell snapshots, stay.
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { defaultRoots } from "../../clients/claude-code/locate.ts";
import { listComparisonLocks } from "../../store/journals/comparisons.ts";
import { attempt, listFolder, realPath, statFilesUnder } from "../../system/files.ts";
import { withLease } from "../../store/content/leases.ts";
import { readLedger, entrySessionId, type LedgerEntry } from "../../store/content/ledger.ts";
import { sweep } from "../../store/content/sweep.ts";

export interface RunSite {
  readonly name: string;
  readonly folder: string;
  readonly worktree: string;
}

const namePrefix = (id: string): string => `lagan-compare-${id}-`;

function belongsTo(name: string, entry: LedgerEntry): boolean {
  if (entry.kind === "proxy") return false;
  return (entry.kind === "fork" ? entry.forkPath : entry.transcriptPath).includes(name);
}

export const listSiteCuts = (home: string, name: string): LedgerEntry[] =>
  readLedger(home).entries.filter((entry) => belongsTo(name, entry));

function remove(folder: string): void {
  const work = (): void => fs.rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  attempt(`remove ${folder}`, () => {
    try {
      work();
    } catch {
      // Some build tools leave folders that cannot be written to.
      for (const { file } of statFilesUnder(folder)) fs.chmodSync(path.dirname(file), 0o700);
      work();
    }
  });
}

/** The sessions go before their cuts, so that no pointer is ever left without its content. */
function clear(home: string, name: string): void {
  for (const parent of [os.tmpdir(), ...defaultRoots()]) {
    for (const entry of listFolder(parent))
      if (entry.name.includes(name)) remove(path.join(parent, entry.name));
  }
  const sessions = new Set(listSiteCuts(home, name).map(entrySessionId));
  if (sessions.size > 0)
    withLease(home, "sweep", () =>
      sweep(home, { entry: (entry) => belongsTo(name, entry), session: (id) => sessions.has(id) }),
    );
}

/** The caller holds the lock of `ownId`, and has no run going. */
export function clearAbandoned(home: string, ownId: string): void {
  const locks = listComparisonLocks(home);
  for (const { name: id, file } of locks.filter(({ abandoned }) => abandoned)) {
    if (id !== ownId && locks.some((lock) => lock.name === id && !lock.abandoned)) continue;
    clear(home, namePrefix(id));
    fs.rmSync(file, { force: true });
  }
}

/** Not in lagan's folder: the client protects dot-folders, and reads the CLAUDE.md of every parent. */
export async function withSite<T>(home: string, id: string, work: (site: RunSite) => Promise<T>): Promise<T> {
  const name = namePrefix(id) + randomBytes(4).toString("hex");
  const folder = path.join(realPath(os.tmpdir()), name);
  attempt(`create ${folder}`, () => fs.mkdirSync(folder, { mode: 0o700 }));
  try {
    return await work({ name, folder, worktree: path.join(folder, "work") });
  } finally {
    clear(home, name);
  }
}
