// A lease is a lock on the stored content. It keeps a sweep from removing content that a writer has stored, or decided
// to reuse, but not yet recorded. Writers share the store, and a sweep has it alone. Readers need no lease, because a
// sweep writes a pack's live pieces to a new pack before it removes the old one.
//
// Writers must not wait for each other, and the lock libraries have no shared mode. A grace period in place of a lock
// would leave deleted secrets on the disk.
import { randomBytes } from "node:crypto";
import { LaganError } from "../../base/errors.ts";
import { HOUR_MS } from "../../base/time.ts";
import { Lock, type LockKind } from "../../system/locks.ts";

type LeaseRole = "write" | "sweep";

const LEASE: LockKind = {
  fileName: (role, owner) => `.lease-${role}-${owner}-${randomBytes(4).toString("hex")}`,
  pattern: /^\.lease-(write|sweep)-(\w+)-(\d+)-\w+$/,
  lastsMs: HOUR_MS,
  removes: "all",
};
const WAIT_MS = 120_000;

/** This thread's leases, by the store's folder. */
const held = new Map<string, { readonly lock: Lock; readonly role: LeaseRole; depth: number }>();

function waitForLease(home: string, role: LeaseRole, waitMs: number): Lock {
  const lock = new Lock(home, LEASE, role);
  const pause = lock.pauseWithin(waitMs, `${role === "write" ? "tidying" : "writing to"} ${home}`);
  while (lock.tryTake("sweep")) pause();
  // A sweep holds its lease while the writers finish, so that a stream of new ones cannot starve it.
  while (role === "sweep" && lock.findHolder("write")) pause();
  return lock;
}

/** Returns the function that releases the lease. A nested call shares the lease that is held on the same store. */
export function takeLease(home: string, role: LeaseRole, waitMs = WAIT_MS): () => void {
  const own = held.get(home) ?? { lock: waitForLease(home, role, waitMs), role, depth: 0 };
  // A writer's lease does not keep other writers out. Waiting would not help: the sweep would still remove
  // what this very writer has not yet recorded.
  if (role === "sweep" && own.role === "write")
    throw new LaganError(`Cannot tidy ${home} in the middle of writing to it. Try again in a moment.`);
  held.set(home, own);
  own.depth++;
  return () => {
    if (--own.depth > 0) return;
    held.delete(home);
    own.lock.release();
  };
}

export function withLease<T>(home: string, role: LeaseRole, work: () => T, waitMs?: number): T {
  const release = takeLease(home, role, waitMs);
  try {
    return work();
  } finally {
    release();
  }
}

/** Call before a step that relies on the lease. A process that slept for an hour has lost it. */
export function renewLease(): void {
  if (![...held.values()].every(({ lock }) => lock.renew()))
    throw new LaganError("This run was stopped for too long, and the store may have changed. Try again.");
}
