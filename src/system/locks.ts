// One process at a time for one name in a folder. Each leaves its own file and then looks for
// others, so that of two at once at least one sees the other.
import fs from "node:fs";
import path from "node:path";
import { attempt, listFolder, makePrivateFolder } from "./files.ts";
import { isRunning, machineId } from "../store/content/leases.ts";

const LOCK = /^(\w+)\.lock-(\w+)-(\d+)$/;

export interface Lock {
  readonly id: string;
  readonly file: string;
  /** Its process is gone, and has not cleaned up. */
  readonly abandoned: boolean;
}

export const ownLock = (folder: string, id: string): string =>
  path.join(folder, `${id}.lock-${machineId()}-${process.pid}`);

/** `lastsMs` ends an untouched lock of another machine, or of a process number that was given out again. */
export function locksIn(folder: string, lastsMs = Infinity): Lock[] {
  return listFolder(folder).flatMap(({ name }) => {
    const [, id, machine, pid] = LOCK.exec(name) ?? [];
    if (id === undefined) return [];
    const file = path.join(folder, name);
    const stats = fs.statSync(file, { throwIfNoEntry: false });
    const ended = machine === machineId() && !isRunning(Number(pid));
    return stats ? { id, file, abandoned: ended || Date.now() - stats.mtimeMs >= lastsMs } : [];
  });
}

export function unlock(folder: string, id: string): void {
  fs.rmSync(ownLock(folder, id), { force: true });
}

/** Returns the holder's file, or undefined once the lock is held. */
export function tryLock(folder: string, id: string): string | undefined {
  const own = ownLock(folder, id);
  makePrivateFolder(folder);
  attempt(`write in ${folder}`, () => fs.writeFileSync(own, "", { mode: 0o600 }));
  const holder = locksIn(folder).find((lock) => lock.id === id && lock.file !== own && !lock.abandoned);
  if (holder) unlock(folder, id);
  return holder?.file;
}
