// Erases all that lagan holds of some sessions.
import fs from "node:fs";
import path from "node:path";
import { LaganError, unlessFault } from "../base/errors.ts";
import { ID_CHARS } from "../core/cut/pointer.ts";
import { listSessions, sessionId as idOfFile } from "../sessions/find.ts";
import { heirsOf } from "../sessions/recall/inherited.ts";
import { forgetCalls, titledAfter } from "../store/billing/forget-calls.ts";
import { readRecords } from "../store/billing/call-records.ts";
import { removeExtracts } from "../store/billing/extract-shards.ts";
import { forgetSavings } from "../store/billing/saved-savings.ts";
import { withLease } from "../store/content/leases.ts";
import { heldBy, sessionIdOf, type LedgerEntry } from "../store/content/ledger.ts";
import { removeSnapshot } from "../store/content/snapshots.ts";
import { planSweep, readRoots, releases, sweep, type Release, type Roots } from "../store/content/sweep.ts";
import {
  callsFolder,
  effortFile,
  indexFile,
  recalledFolder,
  recordingFile,
  locatorFile,
  replaysFile,
  scratchFolder,
  statusFile,
  upkeepFile,
  warnedFile,
} from "../store/home.ts";
import { forgetMembers } from "../store/journals/holdout.ts";
import { hasShared, withhold } from "../store/shared/membership.ts";
import { isDraft } from "../system/drafts.ts";
import { listFolder, removeFile, sizeOf } from "../system/files.ts";
import { removeAbandoned, UNCLAIMED_ADVICE } from "./gc.ts";
import { lastWrittenAt, selectHeldSessions, type Selection, type SessionFilter } from "./held-sessions.ts";
import { listSetAsidePacks } from "./mend.ts";

/** Caches that hold sessions' titles. They go whole, and are rebuilt when next needed. */
const CACHES = [indexFile, replaysFile, locatorFile];

/** What a deletion of sessions erases, and what it has to leave. */
export interface Forgetting {
  readonly sessions: readonly string[];
  readonly cuts: number;
  readonly snapshots: readonly string[];
  readonly recording: boolean;
  readonly callRecords: boolean;
  /** Other sessions, whose pointers stand for this content. */
  readonly forks: readonly string[];
  /** Forks whose title in the billed calls goes too, since they took it over. */
  readonly untitled: readonly string[];
  readonly freedBytes: number;
  /** Pieces of the content that stay, and the sessions and snapshots that keep them. */
  readonly sharedPieces: number;
  readonly sharedWith: readonly string[];
  /** Snapshots of the forks that descend from them, which repeat the conversation. */
  readonly copiedIn: readonly string[];
  /** Such forks that have a recording or cuts of their own, which can repeat it too. */
  readonly repeatedIn: readonly string[];
}

const releaseOf = (sessions: ReadonlySet<string>): Required<Omit<Release, "unclaimed">> => ({
  session: (id) => sessions.has(id),
  entry: (entry) =>
    sessions.has(sessionIdOf(entry)) ||
    (entry.kind === "fork" && !entry.move && sessions.has(entry.sourceId)),
  snapshot: ({ sessionId }) => sessions.has(sessionId),
});

/** Returns a function that gives the forks of some sessions, and theirs in turn. */
function descendantFinder(entries: readonly LedgerEntry[]): (sessions: Iterable<string>) => string[] {
  const children = new Map<string, string[]>();
  for (const entry of entries)
    if (entry.kind === "fork" && !children.get(entry.sourceId)?.push(entry.forkId))
      children.set(entry.sourceId, [entry.forkId]);
  return (sessions) => {
    const given = new Set(sessions);
    const found = new Set(given);
    for (const id of found) for (const child of children.get(id) ?? []) found.add(child);
    return [...found].filter((id) => !given.has(id));
  };
}

/** Expiry spares what a fork in `folders` still uses, also if the client made that fork. */
export function selectSessions(home: string, filter: SessionFilter, folders: readonly string[]): Selection {
  const { entries } = readRoots(home);
  const descendantsOf = descendantFinder(entries);
  const selection = selectHeldSessions(home, filter, (session) => descendantsOf([session]));
  if (filter.until === Infinity) return selection;
  const harmed = new Set(planForgetting(home, selection.sessions, folders).forks);
  const inUse = listSessions(folders).files.filter(
    (file) => harmed.has(idOfFile(file)) && (lastWrittenAt(file) ?? Infinity) >= filter.until,
  );
  if (inUse.length === 0) return selection;
  return selectHeldSessions(home, filter, (session) => {
    const forks = descendantsOf([session]);
    const cuts = entries.filter(releaseOf(new Set([session, ...forks])).entry);
    return [...forks, ...heirsOf(home, cuts, new Set(cuts.flatMap(heldBy)), inUse)];
  });
}

/** Each session and snapshot that is not released, with the ids that it keeps alive. */
function holdersLeft(roots: Roots, release: Release): (readonly [string, readonly string[]])[] {
  return [
    ...roots.entries
      .filter((entry) => !release.entry?.(entry))
      .map((entry) => [sessionIdOf(entry), heldBy(entry)] as const),
    ...roots.damaged
      .filter((line) => !line.twin && !releases(release, line))
      .map(({ sessions, ids }) => [sessions[0] ?? "", ids] as const),
    ...roots.snapshots
      .filter((snapshot) => !release.snapshot?.(snapshot))
      .map(({ name, pointers }) => [name, pointers] as const),
  ];
}

/** `folders` are searched for forks that a client made, of which the ledger knows nothing. */
export function planForgetting(
  home: string,
  sessions: readonly string[],
  folders: readonly string[] = [],
): Forgetting {
  const roots = readRoots(home);
  const doomed = new Set(sessions);
  const release = releaseOf(doomed);
  const entries = roots.entries.filter(release.entry);
  const snapshots = roots.snapshots.filter(release.snapshot);
  const own = new Set([...entries.flatMap(heldBy), ...snapshots.flatMap(({ pointers }) => pointers)]);
  const left = holdersLeft(roots, release);
  const sharers = left
    .map(([holder, ids]) => [holder, ids.filter((id) => own.has(id))] as const)
    .filter(([, ids]) => ids.length > 0);
  const shared = new Set(sharers.flatMap(([, ids]) => ids));
  const forks = [
    ...entries.filter((entry) => heldBy(entry).length > 0).map(sessionIdOf),
    ...heirsOf(home, entries, new Set([...own].filter((id) => !shared.has(id))), folders),
  ];
  const descendants = descendantFinder(roots.entries)(sessions);
  const { batches } = readRecords(home);
  const isRecorded = (session: string): boolean => fs.existsSync(recordingFile(home, session));
  return {
    sessions,
    cuts: entries.filter(({ ids }) => ids.length > 0).length,
    snapshots: snapshots.map(({ name }) => name),
    recording: sessions.some(isRecorded),
    callRecords: batches.some(({ origin }) => doomed.has(origin.session)),
    forks: [...new Set(forks)].filter((id) => !doomed.has(id)),
    untitled: titledAfter(batches, doomed, new Set(descendants)),
    freedBytes: planSweep(home, roots, release).freedBytes,
    sharedPieces: shared.size,
    sharedWith: [...new Set(sharers.flatMap(([holder]) => holder || []))],
    copiedIn: roots.snapshots.flatMap(({ name, sessionId }) => (descendants.includes(sessionId) ? name : [])),
    repeatedIn: descendants.filter(
      (id) => isRecorded(id) || left.some(([holder, ids]) => holder === id && ids.length > 0),
    ),
  };
}

/** Plans again under the lease, since the store may have changed while the user was asked. */
export function forget(home: string, sessions: readonly string[]): { erased: Forgetting; faults: string[] } {
  return withLease(home, "sweep", () => {
    const erased = planForgetting(home, sessions);
    return { erased, faults: erase(home, erased) };
  });
}

/**
 * A killed run's draft of a fork, the ledger, the index or the billed calls holds text as they do, so it
 * cannot wait a day for `gc`. An empty one may belong to a trim that is waiting for the lease.
 */
function removeDrafts(home: string): void {
  for (const folder of [home, callsFolder(home), scratchFolder(home)]) {
    const drafts = listFolder(folder).flatMap(({ name }) => (isDraft(name) ? path.join(folder, name) : []));
    for (const file of drafts) if (sizeOf(file) > 0) removeFile(file);
  }
}

/**
 * Each thing that makes lagan list a session goes only after what hangs on it, so that an interrupted run
 * can be run again. Whole files go first, and a step that fails does not stop the rest: the disk may be full.
 */
function erase(home: string, { sessions, snapshots, untitled }: Forgetting): string[] {
  const records = readRecords(home);
  if (records.faults[0]) throw new LaganError(records.faults[0]);
  const doomed = new Set(sessions);
  const release = releaseOf(doomed);
  if (hasShared(home)) withhold(home, sessions, Date.now());
  for (const cacheFile of CACHES) removeFile(cacheFile(home));
  removeExtracts(home);
  removeAbandoned(home);
  removeDrafts(home);
  const live = new Set(holdersLeft(readRoots(home), release).flatMap(([, ids]) => ids));
  const recalled = recalledFolder(home);
  for (const { name } of listFolder(recalled))
    if (!live.has(name.slice(0, ID_CHARS))) removeFile(path.join(recalled, name));
  for (const session of sessions)
    for (const fileOf of [statusFile, recordingFile, effortFile, upkeepFile, warnedFile])
      removeFile(fileOf(home, session));
  for (const name of snapshots) removeSnapshot(home, name);

  // These go before the ledger's lines, which say whose forks have the titles. If there is no room for
  // them yet, the sweep may make some.
  const forgetFigures = (): true => {
    forgetSavings(home, doomed);
    forgetCalls(home, doomed, new Set(untitled));
    forgetMembers(home, doomed);
    return true;
  };
  const failures: string[] = [];
  const figuresGone = unlessFault(forgetFigures);
  const swept = unlessFault(() => sweep(home, release, figuresGone ? undefined : forgetFigures), failures);
  if (swept && !swept.complete) failures.push(...swept.faults);
  if (failures[0])
    throw new LaganError(
      `${failures[0]} Part of the session is still stored. Once that is mended, run this command again.`,
    );
  const { damaged, setAside } = readRecords(home);
  const remains = [...listSetAsidePacks(home), ...damaged, ...setAside];
  const ownerless = readRoots(home).damaged.some((line) => !line.twin && line.sessions.length === 0);
  return [
    ...swept!.faults,
    ...remains.map((file) => `${file} is damaged, and may hold some of the session. You can delete it.`),
    ...(swept!.unclaimedBytes > 0 || ownerless
      ? [`Some stored content belongs to no known session. ${UNCLAIMED_ADVICE}`]
      : []),
  ];
}
