// Locks between processes. To take one, a process creates a file of its own and then looks for its
// rivals' files. Of two that try at once, at least one sees the other and backs off.
import { createHash } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { LaganError } from "../base/errors.ts";
import { attempt, errorCode, listFolder, makePrivateFolder, removeFile } from "./files.ts";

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

let ownMachine: string | undefined;
const ownFiles = new Set<string>();

/** A pid means something only on its own machine, and in its own container. */
function machineId(): string {
  const container = (): string =>
    fs.existsSync("/proc/self/ns/pid") ? fs.readlinkSync("/proc/self/ns/pid") : "";
  return (ownMachine ??= createHash("sha256")
    .update(os.hostname() + container())
    .digest("hex")
    .slice(0, 8));
}

/** File times are coarser than the clock. */
const SLACK_MS = 20;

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

export function listLocks(folder: string, { pattern, lastsMs }: LockKind): LockFile[] {
  return listFolder(folder).flatMap((entry) => {
    const [, name, machine, pid] = pattern.exec(entry.name) ?? [];
    if (name === undefined) return [];
    const file = path.join(folder, entry.name);
    const stats = attempt(`read ${file}`, () => fs.statSync(file, { throwIfNoEntry: false }));
    const ended = machine === machineId() && !isHeld(file, Number(pid), stats?.mtimeMs ?? 0);
    return stats ? { name, file, abandoned: ended || Date.now() - stats.mtimeMs >= lastsMs } : [];
  });
}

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

  /** The file of another process that holds a lock named `rival`. */
  findHolder(rival: string): string | undefined {
    const { removes } = this.#kind;
    const others = listLocks(this.#folder, this.#kind).filter(({ file }) => file !== this.#file);
    // Should its holder only have been asleep, `renew` now tells it that the lock is lost.
    for (const { name, file, abandoned } of others)
      if (abandoned && (removes === "all" || (removes === "rivals" && name === rival))) removeFile(file);
    return others.find(({ name, abandoned }) => name === rival && !abandoned)?.file;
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

  /** The pause between tries. Once `waitMs` have passed, it gives up and says what the other lagan is `doing`. */
  pauseWithin(waitMs: number, doing: string): () => void {
    const deadline = performance.now() + waitMs;
    return () => {
      if (performance.now() > deadline) {
        this.release();
        throw new LaganError(`Another lagan is ${doing}. Try again in a moment.`);
      }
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

  /** False if the lock ran out and another process removed it. */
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
