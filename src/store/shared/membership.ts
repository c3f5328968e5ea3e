// What this machine remembers of its own sharing: its id, and what it shares and withholds.
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import { sha256Hex } from "../../system/content.ts";
import { BESIDE_LOG, Lock, type LockKind } from "../../system/locks.ts";
import { defineFormat } from "../formats/format.ts";
import { readSealedJson, writeSealedJson } from "../formats/sealed.ts";
import { membershipFile, sharingFolder } from "../home.ts";

const MEMBERSHIP = defineFormat<Membership>({ name: "lagan-machine", version: 1 });
const LOCK: LockKind = { ...BESIDE_LOG, lastsMs: 120_000, removes: "rivals" };
const WAIT_MS = 20_000;

export interface Membership {
  readonly id: string;
  readonly joinedAt: number;
  readonly sequence: number;
  /** A hash of all that the last share was made from. While it holds, that share is not made again. */
  readonly stamp: string;
  /** Where the id was last used: the host's name with the label, and the inode of the folder that holds this. */
  readonly host: string;
  readonly inode: number;
  /** Every folder of sessions that has been shared, so that a run which reads other folders takes none back. */
  readonly roots: readonly string[];
  /** Hashes of the accounts that have been signed in here. */
  readonly accounts: readonly string[];
  /** When each deleted session was deleted, by `withheldKey`. Its transcript may still be there, and be read again. */
  readonly withheld: Readonly<Record<string, number>>;
}

export const withheldKey = (session: string): string => sha256Hex(Buffer.from(session)).slice(0, 24);

const readStored = (home: string): Membership | undefined => readSealedJson(membershipFile(home), MEMBERSHIP);

/** The same machine under a new id. */
export const withNewId = (known: Membership, now: number): Membership => ({
  ...known,
  id: randomBytes(8).toString("hex"),
  joinedAt: now,
  sequence: 0,
  stamp: "",
});

/**
 * Call it within `withMembership`. A store that was copied to another machine gets an id of its own. A host's name
 * or label can change, and an inode with a restore, so it takes both to show a copy.
 */
export function readMembership(home: string, label: string, now: number): Membership {
  const here = { host: `${os.hostname()} ${label}`, inode: fs.statSync(sharingFolder(home)).ino };
  const known = readStored(home);
  if (known && (known.host === here.host || known.inode === here.inode)) return { ...known, ...here };
  const blank = { id: "", joinedAt: 0, sequence: 0, stamp: "", roots: [], accounts: [], withheld: {} };
  return withNewId({ ...blank, ...known, ...here }, now);
}

export function writeMembership(home: string, membership: Membership): void {
  writeSealedJson(membershipFile(home), MEMBERSHIP, membership);
}

/** One run at a time makes the share, so that no two shares have the same sequence number. */
export function withMembership<T>(home: string, work: () => T): T {
  return new Lock(sharingFolder(home), LOCK, "machine").hold(WAIT_MS, "sharing this machine's figures", work);
}

export const hasShared = (home: string): boolean => fs.existsSync(membershipFile(home));

/** Keeps what these sessions were billed so far out of every later share. */
export function withhold(home: string, sessions: readonly string[], now: number): void {
  withMembership(home, () => {
    const known = readStored(home);
    if (!known) return;
    const added = Object.fromEntries(sessions.map((session) => [withheldKey(session), now]));
    writeMembership(home, { ...known, withheld: { ...known.withheld, ...added } });
  });
}
