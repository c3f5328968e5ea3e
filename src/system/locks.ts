// Locks between processes, made of empty files in one folder.
//
// Each process has a file of its own for a lock, such as `ledger.lock-3fa9c2d1-4711`, whose name has the lock's name,
// the machine and the pid. To take the lock, a process first creates its file and then lists the folder. If it sees a
// rival's file, it removes its own and may try again. Of two that try at once, at least one sees the other. Both may,
// so the pause between tries is random.
//
// A rival is usually another holder of the same name. It can also be a lock of another name: the store's writers each
// hold `write` and give way only to `sweep`, so that many can write at once.
//
// A process that is killed leaves its file behind. Such a file is abandoned, and blocks nobody, once its process is gone
// from this machine or it has not been renewed for `lastsMs`. Nobody ever takes over another's file, so two processes
// that find the same abandoned one cannot both win.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { LaganError } from "../base/errors.ts";
import { once } from "../base/remember.ts";
import { sha256Hex } from "./content.ts";
import { attempt, errorCode, listFolder, makePrivateFolder, removeFile } from "./files.ts";

/** What all the locks for one purpose have in common. */
export interface LockKind {
  /** `owner` is MACHINE-PID. Other builds of lagan look for these names, so they are a stored format. */
  readonly fileName: (name: string, owner: string) => string;
  /** Matches such a file name, and captures the lock's name, the machine and the pid. */
  readonly pattern: RegExp;
  /** A lock that is not renewed ends after this, in case its process is on another machine or its pid was reused. */
  readonly lastsMs: number;
  /** Which abandoned locks are removed while looking for a rival. */
  readonly removes: "all" | "rivals" | "none";
}

/** The file names of a lock that lies beside the log that it guards. */
export const BESIDE_LOG: Pick<LockKind, "fileName" | "pattern"> = {
  fileName: (name, owner) => `${name}.lock-${owner}`,
  pattern: /^(\w+)\.lock-(\w+)-(\d+)$/,
};

/** The file names of a lock that lies, hidden, in lagan's folder. */
export const IN_HOME: Pick<LockKind, "fileName" | "pattern"> = {
  fileName: (name, owner) => `.lock-${name}-${owner}`,
  pattern: /^\.lock-([a-z]+)-(\w+)-(\d+)$/,
};

export interface LockFile {
  readonly name: string;
  readonly file: string;
  /** Its process has ended without releasing it, or it has run out. */
  readonly abandoned: boolean;
}

/** The locks that this thread holds. */
const ownFiles = new Set<string>();

/** A pid means something only on its own machine, and in its own container. */
const machineId = once(() => {
  const container = fs.existsSync("/proc/self/ns/pid") ? fs.readlinkSync("/proc/self/ns/pid") : "";
  return sha256Hex(Buffer.from(os.hostname() + container)).slice(0, 8);
});

/** File times are coarser than the clock. */
const SLACK_MS = 20;

/** Whether the process of this machine that made a lock's file, last changed at `changedAt`, is still running. */
function isHeld(file: string, pid: number, changedAt: number): boolean {
  // Threads share a pid. Only a file from before this process started was left by an earlier one.
  const startedAt = performance.timeOrigin + performance.now() - process.uptime() * 1000;
  if (pid === process.pid) return ownFiles.has(file) || changedAt >= startedAt - SLACK_MS;
  try {
    // Signal zero only asks whether the process exists.
    return process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) !== "ESRCH";
  }
}

/** Every lock of this kind in a folder, held or abandoned. */
export function listLocks(folder: string, { pattern, lastsMs }: LockKind): LockFile[] {
  return listFolder(folder).flatMap((entry) => {
    const [, name, machine, pid] = pattern.exec(entry.name) ?? [];
    if (name === undefined) return [];
    const file = path.join(folder, entry.name);
    const stats = attempt(`read ${file}`, () => fs.statSync(file, { throwIfNoEntry: false }));
    if (!stats) return [];
    const ended = machine === machineId() && !isHeld(file, Number(pid), stats.mtimeMs);
    return { name, file, abandoned: ended || Date.now() - stats.mtimeMs >= lastsMs };
  });
}

/** One lock, as this process sees it. Making the object does not take it. */
export class Lock {
  readonly #folder: string;
  readonly #kind: LockKind;
  readonly #name: string;
  readonly #file: string;

  constructor(folder: string, kind: LockKind, name: string) {
    this.#folder = folder;
    this.#kind = kind;
    this.#name = name;
    this.#file = path.join(folder, kind.fileName(name, `${machineId()}-${process.pid}`));
  }

  /** The file of another process that holds a lock named `rival`, if any. It also clears abandoned files away. */
  findHolder(rival: string): string | undefined {
    const { removes } = this.#kind;
    const others = listLocks(this.#folder, this.#kind).filter(({ file }) => file !== this.#file);
    const rivals = others.filter(({ name }) => name === rival);
    // Should its holder only have been asleep, `renew` now tells it that the lock is lost.
    for (const { file, abandoned } of { all: others, rivals, none: [] }[removes])
      if (abandoned) removeFile(file);
    return rivals.find(({ abandoned }) => !abandoned)?.file;
  }

  /** Takes the lock and returns undefined, or returns the file of a rival that is in the way. */
  tryTake(rival = this.#name): string | undefined {
    makePrivateFolder(this.#folder);
    attempt(`write in ${this.#folder}`, () => fs.writeFileSync(this.#file, "", { mode: 0o600 }));
    ownFiles.add(this.#file);
    const holder = this.findHolder(rival);
    if (holder) this.release();
    return holder;
  }

  /**
   * Returns a function that sleeps between tries, as in `while (lock.tryTake()) pause()`. Once `waitMs` have passed, it
   * releases the lock instead, and throws an error that says what the other lagan is `doing`.
   */
  pauseWithin(waitMs: number, doing: string): () => void {
    const deadline = performance.now() + waitMs;
    return () => {
      if (performance.now() > deadline) {
        this.release();
        throw new LaganError(`Another lagan is ${doing}. Try again in a moment.`);
      }
      // Nothing ever wakes this, so it blocks the thread for 5 to 35 ms.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5 + Math.random() * 30);
    };
  }

  /** Waits for the lock, as `pauseWithin` says, and holds it while `work` runs. */
  hold<T>(waitMs: number, doing: string, work: () => T): T {
    const pause = this.pauseWithin(waitMs, doing);
    while (this.tryTake()) pause();
    try {
      return work();
    } finally {
      this.release();
    }
  }

  /** Makes the lock last for `lastsMs` from now. Returns false if it ran out and another process removed it. */
  renew(): boolean {
    if (!fs.existsSync(this.#file)) return false;
    attempt(`write ${this.#file}`, () => fs.utimesSync(this.#file, new Date(), new Date()));
    return true;
  }

  release(): void {
    ownFiles.delete(this.#file);
    removeFile(this.#file);
  }
}
