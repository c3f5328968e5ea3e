// Erases all that lagan holds of one session.
import fs from "node:fs";
import path from "node:path";
import { LaganError } from "../base/errors.ts";
import { headline } from "../base/text.ts";
import { sessionId } from "../sessions/find.ts";
import { ID_CHARS } from "../core/cut/pointer.ts";
import { joinByTranscript, mergeSegments, readRecords } from "../store/billing/call-records.ts";
import { forgetSavings } from "../store/billing/saved-savings.ts";
import { withLease } from "../store/content/leases.ts";
import { heldBy, removeFromLedger, sessionIdOf, type LedgerEntry } from "../store/content/ledger.ts";
import { removeSnapshot } from "../store/content/snapshots.ts";
import { applySweep, planSweep, readRoots, type Roots } from "../store/content/sweep.ts";
import {
  isRecordingFile,
  effortFile,
  effortFolder,
  indexFile,
  recalledFolder,
  recordingFile,
  recordingsFolder,
  replaysFile,
  statusFile,
} from "../store/home.ts";
import { listFolder, removeFile } from "../system/files.ts";
import { removeAbandoned } from "./gc.ts";

/** Caches that hold sessions' titles. They go whole, and are rebuilt when next needed. */
const CACHES = [indexFile, replaysFile];

/** What `delete --session` erases, and what it has to leave. */
export interface Forgetting {
  readonly session: string;
  readonly cuts: number;
  readonly snapshots: readonly string[];
  readonly recording: boolean;
  readonly callRecords: boolean;
  /** Forks whose pointers stand for this session's content. */
  readonly forks: readonly string[];
  readonly freedBytes: number;
  /** Pieces of its content that stay, and the sessions and snapshots that keep them. */
  readonly sharedPieces: number;
  readonly sharedWith: readonly string[];
  /** Snapshots of the forks that descend from it, which repeat its conversation. */
  readonly copiedIn: readonly string[];
}

const concerns = (entry: LedgerEntry, session: string): boolean =>
  sessionIdOf(entry) === session || (entry.kind === "fork" && entry.sourceId === session);

/** Every session of which lagan holds anything, whether or not its transcript is still there. */
function heldSessions(home: string): string[] {
  const { entries, snapshots } = readRoots(home);
  return [
    ...new Set([
      ...entries.flatMap((entry) =>
        entry.kind === "fork" ? [entry.sourceId, entry.forkId] : entry.sessionId,
      ),
      ...snapshots.map(({ sessionId }) => sessionId),
      ...listFolder(recordingsFolder(home)).flatMap(({ name }) =>
        isRecordingFile(name) ? path.parse(name).name : [],
      ),
      ...listFolder(effortFolder(home)).map(({ name }) => path.parse(name).name),
      ...readRecords(home).batches.map(({ origin }) => origin.session),
    ]),
  ];
}

export function findHeldSession(home: string, typed: string): string {
  const wanted = sessionId(typed);
  const begun = heldSessions(home).filter((id) => wanted !== "" && id.startsWith(wanted));
  const found = begun.includes(wanted) ? [wanted] : begun;
  if (found.length === 1) return found[0]!;
  if (found.length === 0) throw new LaganError(`lagan holds nothing of a session "${headline(typed, 60)}".`);
  throw new LaganError(
    `"${wanted}" is ambiguous: it matches ${found.length} sessions (${found.slice(0, 5).join(", ")}).`,
    "usage",
  );
}

function without({ entries, snapshots, doubtful }: Roots, session: string): Roots {
  return {
    entries: entries.filter((entry) => !concerns(entry, session)),
    snapshots: snapshots.filter(({ sessionId }) => sessionId !== session),
    doubtful,
  };
}

function descendantsOf(entries: readonly LedgerEntry[], session: string): Set<string> {
  const found = new Set([session]);
  for (const id of found)
    for (const entry of entries) if (entry.kind === "fork" && entry.sourceId === id) found.add(entry.forkId);
  return found;
}

export function planForgetting(home: string, session: string): Forgetting {
  const roots = readRoots(home);
  const rest = without(roots, session);
  const entries = roots.entries.filter((entry) => concerns(entry, session));
  const snapshots = roots.snapshots.filter(({ sessionId }) => sessionId === session);
  const own = new Set([...entries.flatMap(heldBy), ...snapshots.flatMap(({ pointers }) => pointers)]);
  const holders = [
    ...rest.entries.map((entry) => [sessionIdOf(entry), heldBy(entry)] as const),
    ...rest.snapshots.map(({ name, pointers }) => [name, pointers] as const),
  ].map(([holder, ids]) => [holder, ids.filter((id) => own.has(id))] as const);
  const family = descendantsOf(roots.entries, session);
  return {
    session,
    cuts: entries.filter(({ ids }) => ids.length > 0).length,
    snapshots: snapshots.map(({ name }) => name),
    recording: fs.existsSync(recordingFile(home, session)),
    callRecords: readRecords(home).batches.some(({ origin }) => origin.session === session),
    forks: [...new Set(entries.filter((entry) => heldBy(entry).length > 0).map(sessionIdOf))].filter(
      (id) => id !== session,
    ),
    freedBytes: planSweep(home, rest).freedBytes,
    sharedPieces: new Set(holders.flatMap(([, ids]) => ids)).size,
    sharedWith: [...new Set(holders.flatMap(([holder, ids]) => (ids.length > 0 ? holder : [])))],
    copiedIn: rest.snapshots.flatMap(({ name, sessionId }) => (family.has(sessionId) ? name : [])),
  };
}

/** Plans again under the lease, since the store may have changed while the user was asked. */
export function forget(home: string, session: string): { erased: Forgetting; faults: string[] } {
  return withLease(home, "sweep", () => {
    const erased = planForgetting(home, session);
    return { erased, faults: erase(home, erased) };
  });
}

/** Snapshots and ledger entries go before the content that they name, so that a crash leaves no pointer to nothing. */
function erase(home: string, { session, snapshots, callRecords }: Forgetting): string[] {
  const records = readRecords(home);
  if (records.faults[0]) throw new LaganError(records.faults[0]);
  for (const name of snapshots) removeSnapshot(home, name);
  removeFromLedger(home, (entry) => concerns(entry, session));
  const roots = readRoots(home);
  const faults = applySweep(home, planSweep(home, roots));
  removeAbandoned(home);

  const live = new Set([
    ...roots.entries.flatMap(heldBy),
    ...roots.snapshots.flatMap(({ pointers }) => pointers),
  ]);
  const recalled = recalledFolder(home);
  for (const { name } of listFolder(recalled))
    if (!live.has(name.slice(0, ID_CHARS))) removeFile(path.join(recalled, name));
  if (callRecords)
    mergeSegments(
      home,
      records,
      joinByTranscript(records.batches).filter(({ origin }) => origin.session !== session),
    );
  forgetSavings(home, session);
  removeFile(recordingFile(home, session));
  removeFile(effortFile(home, session));
  removeFile(statusFile(home, session));
  for (const cacheFile of CACHES) removeFile(cacheFile(home));
  return faults;
}
