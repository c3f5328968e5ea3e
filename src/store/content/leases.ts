// Keeps a sweep from removing content that a writer has stored, or chosen to rely on, but not yet
// recorded. Any number of writers share the store, and a sweep has it alone. Each side first leaves
// its own file and then looks for the other's, so at least one of them sees the other.
import { createHash, randomBytes } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { LaganError } from "../../base/errors.ts";
import { HOUR_MS } from "../../base/time.ts";
import { attempt, errorCode, listFolder, makePrivateFolder } from "../../system/files.ts";

type Role = "write" | "sweep";

const NAME = /^\.lease-(write|sweep)-(\w+)-(\d+)-\w+$/;
/** For a process on another machine, or one whose number has been given out again. */
const ABANDONED_AFTER_MS = HOUR_MS;
const WAIT_MS = 120_000;

let machine: string | undefined;
let held: { readonly file: string; depth: number } | undefined;

/** A process's number means something only on its own machine, and in its own container. */
export function machineId(): string {
  const space = fs.existsSync("/proc/self/ns/pid") ? fs.readlinkSync("/proc/self/ns/pid") : "";
  return (machine ??= createHash("sha256")
    .update(os.hostname() + space)
    .digest("hex")
    .slice(0, 8));
}

export function isRunning(pid: number): boolean {
  try {
    // Zero only asks whether the process exists.
    return process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) !== "ESRCH";
  }
}

/** Whether another process holds a lease that conflicts. Those of processes that have ended are removed. */
function isContested(home: string, own: string, roles: readonly Role[]): boolean {
  return listFolder(home).some(({ name }) => {
    const [, role, owner, pid] = NAME.exec(name) ?? [];
    const file = path.join(home, name);
    if (!role || file === own) return false;
    const ageMs = Date.now() - (fs.statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0);
    const ended = owner === machineId() && (Number(pid) === process.pid || !isRunning(Number(pid)));
    if (!ended && ageMs < ABANDONED_AFTER_MS) return roles.some((each) => each === role);
    fs.rmSync(file, { force: true });
    return false;
  });
}

function acquire(home: string, role: Role, waitMs: number): string {
  const file = path.join(
    home,
    `.lease-${role}-${machineId()}-${process.pid}-${randomBytes(4).toString("hex")}`,
  );
  const deadline = performance.now() + waitMs;
  const pause = (): void => {
    if (performance.now() > deadline) {
      fs.rmSync(file, { force: true });
      throw new LaganError(
        `Another lagan is ${role === "write" ? "tidying" : "writing to"} ${home}. Try again in a moment.`,
      );
    }
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5 + Math.random() * 30);
  };
  makePrivateFolder(home);
  attempt(`write in ${home}`, () => {
    for (;;) {
      fs.writeFileSync(file, "", { mode: 0o600 });
      if (!isContested(home, file, ["sweep"])) break;
      fs.rmSync(file);
      pause();
    }
    // A sweep keeps its place, so that a stream of writers cannot starve it.
    while (role === "sweep" && isContested(home, file, ["write"])) pause();
  });
  return file;
}

/** Returns the function that gives the lease up. Taking one while holding one only counts. */
export function takeLease(home: string, role: Role, waitMs = WAIT_MS): () => void {
  const own = (held ??= { file: acquire(home, role, waitMs), depth: 0 });
  own.depth++;
  return () => {
    if (--own.depth > 0) return;
    held = undefined;
    fs.rmSync(own.file, { force: true });
  };
}

export function withLease<T>(home: string, role: Role, work: () => T, waitMs?: number): T {
  const release = takeLease(home, role, waitMs);
  try {
    return work();
  } finally {
    release();
  }
}

/** Call before a step that relies on the lease. A process that slept for an hour has lost it. */
export function renewLease(): void {
  if (!held) return;
  if (!fs.existsSync(held.file))
    throw new LaganError("This run was stopped for too long, and the store may have changed. Try again.");
  fs.utimesSync(held.file, new Date(), new Date());
}
