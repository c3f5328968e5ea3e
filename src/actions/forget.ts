// Erases all that lagan holds of one session.
import fs from "node:fs";
import path from "node:path";
import { LaganError, unlessFault } from "../base/errors.ts";
import { headline } from "../base/text.ts";
import { sessionId } from "../sessions/find.ts";
import { ID_CHARS } from "../core/cut/pointer.ts";
import { joinByTranscript, mergeSegments, readRecords } from "../store/billing/call-records.ts";
import { forgetSavings } from "../store/billing/saved-savings.ts";
import { withLease } from "../store/content/leases.ts";
import { heldBy, sessionIdOf, type LedgerEntry } from "../store/content/ledger.ts";
import { removeSnapshot } from "../store/content/snapshots.ts";
import { planSweep, readRoots, sweep, type Release } from "../store/content/sweep.ts";
import {
  isRecordingFile,
  effortFile,
  effortFolder,
  indexFile,
  recalledFolder,
  recordingFile,
  recordingsFolder,
  locatorFile,
  replaysFile,
  statusFile,
} from "../store/home.ts";
import { forgetMember, readMembers } from "../store/journals/holdout.ts";
import { listFolder, removeFile } from "../system/files.ts";
import { removeAbandoned, UNCLAIMED_ADVICE } from "./gc.ts";
import { listSetAsidePacks } from "./mend.ts";

/** Caches that hold sessions' titles. They go whole, and are rebuilt when next needed. */
const CACHES = [indexFile, replaysFile, locatorFile];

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
  const { entries, snapshots, deleted } = readRoots(home);
  return [
    ...new Set([
      ...entries.flatMap((entry) =>
        entry.kind === "fork" ? [entry.sourceId, entry.forkId] : entry.sessionId,
      ),
      ...[...snapshots, ...deleted.values()].flatMap((snapshot) => snapshot?.sessionId ?? []),
      ...listFolder(recordingsFolder(home)).flatMap(({ name }) =>
        isRecordingFile(name) ? path.parse(name).name : [],
      ),
      ...readMembers(home).keys(),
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

const releaseOf = (session: string): Required<Pick<Release, "entry" | "snapshot">> => ({
  entry: (entry) => concerns(entry, session),
  snapshot: ({ sessionId }) => sessionId === session,
});

function descendantsOf(entries: readonly LedgerEntry[], session: string): Set<string> {
  const found = new Set([session]);
  for (const id of found)
    for (const entry of entries) if (entry.kind === "fork" && entry.sourceId === id) found.add(entry.forkId);
  return found;
}

export function planForgetting(home: string, session: string): Forgetting {
  const roots = readRoots(home);
  const release = releaseOf(session);
  const [entries, snapshots] = [
    roots.entries.filter(release.entry),
    roots.snapshots.filter(release.snapshot),
  ];
  const rest = {
    entries: roots.entries.filter((entry) => !release.entry(entry)),
    snapshots: roots.snapshots.filter((snapshot) => !release.snapshot(snapshot)),
  };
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
    freedBytes: planSweep(home, roots, release).freedBytes,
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

/**
 * Each thing that makes lagan list the session goes only after what hangs on it, so that an interrupted run
 * can be run again. Whole files go first, and a step that fails does not stop the rest: the disk may be full.
 */
function erase(home: string, { session, snapshots, callRecords }: Forgetting): string[] {
  const records = readRecords(home);
  if (records.faults[0]) throw new LaganError(records.faults[0]);
  for (const cacheFile of CACHES) removeFile(cacheFile(home));
  removeFile(statusFile(home, session));
  removeAbandoned(home);
  const release = releaseOf(session);
  const roots = readRoots(home);
  const live = new Set([
    ...roots.entries.filter((entry) => !release.entry(entry)).flatMap(heldBy),
    ...roots.snapshots.flatMap((snapshot) => (release.snapshot(snapshot) ? [] : snapshot.pointers)),
  ]);
  const recalled = recalledFolder(home);
  for (const { name } of listFolder(recalled))
    if (!live.has(name.slice(0, ID_CHARS))) removeFile(path.join(recalled, name));
  removeFile(recordingFile(home, session));
  removeFile(effortFile(home, session));
  for (const name of snapshots) removeSnapshot(home, name);

  const failures: string[] = [];
  const savingsGone = unlessFault(() => (forgetSavings(home, session), true));
  const swept = unlessFault(() => sweep(home, release), failures);
  if (!savingsGone) unlessFault(() => forgetSavings(home, session), failures);
  unlessFault(() => forgetMember(home, session), failures);
  const others = joinByTranscript(records.batches).filter(({ origin }) => origin.session !== session);
  if (callRecords) unlessFault(() => mergeSegments(home, records, others), failures);
  if (swept && !swept.complete) failures.push(...swept.faults);
  if (failures[0])
    throw new LaganError(
      `${failures[0]} Part of the session is still stored. Once that is mended, run this command again.`,
    );
  const remains = [...listSetAsidePacks(home), ...records.damaged, ...records.setAside];
  return [
    ...swept!.faults,
    ...remains.map((file) => `${file} is damaged, and may hold some of the session. You can delete it.`),
    ...(swept!.unclaimedBytes > 0
      ? [`Some stored content belongs to no known session. ${UNCLAIMED_ADVICE}`]
      : []),
  ];
}
