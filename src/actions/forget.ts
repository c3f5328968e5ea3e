// Erases all that lagan holds of some sessions, for `delete`. `planForgetting` says what would go and what has to stay,
// and `forget` carries that out. The clients' own files are never touched.
import fs from "node:fs";
import path from "node:path";
import { LaganError, unlessFault } from "../base/errors.ts";
import { groupBy } from "../base/lists.ts";
import { listSessions, sessionId as idOfFile } from "../sessions/find.ts";
import { findHeirs } from "../sessions/recall/inherited.ts";
import { readRecords } from "../store/billing/call-records.ts";
import { forgetCalls, findTitleHeirs } from "../store/billing/forget-calls.ts";
import { forgetSavings } from "../store/billing/saved-savings.ts";
import { withLease } from "../store/content/leases.ts";
import { heldIds, entrySessionId, type LedgerEntry } from "../store/content/ledger.ts";
import { idOfDigest } from "../store/content/pack-index.ts";
import { removeSnapshot } from "../store/content/snapshots.ts";
import { listHolders, planSweep, readRoots, sweep, type Release } from "../store/content/sweep.ts";
import {
  callsFolder,
  extractsFolder,
  recalledFolder,
  recordingFile,
  scratchFolder,
  sessionFiles,
  titleCaches,
} from "../store/home.ts";
import { forgetMembers } from "../store/journals/holdout.ts";
import { hasShared, withhold } from "../store/shared/membership.ts";
import { isDraft } from "../system/drafts.ts";
import { listFiles, removeFile, fileSize } from "../system/files.ts";
import { removeAbandoned, UNCLAIMED_ADVICE } from "./gc.ts";
import {
  readLastWriteTime,
  selectHeldSessions,
  type SessionSelection,
  type SessionFilter,
} from "./held-sessions.ts";
import { listSetAsidePacks } from "./mend.ts";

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

/** Gives up the cuts that stand in these sessions, and those that were made of them for forks. A move keeps its own. */
const releaseSessions = (sessions: ReadonlySet<string>): Required<Omit<Release, "unclaimed">> => ({
  session: (id) => sessions.has(id),
  entry: (entry) =>
    sessions.has(entrySessionId(entry)) ||
    (entry.kind === "fork" && !entry.move && sessions.has(entry.sourceId)),
  snapshot: ({ sessionId }) => sessions.has(sessionId),
});

/** Returns a function that gives the forks of some sessions, and theirs in turn. */
function makeDescendantFinder(entries: readonly LedgerEntry[]): (sessions: Iterable<string>) => string[] {
  const forks = entries.filter((entry) => entry.kind === "fork");
  const children = groupBy(forks, ({ sourceId }) => sourceId);
  return (sessions) => {
    const given = new Set(sessions);
    const found = new Set(given);
    for (const id of found) for (const { forkId } of children.get(id) ?? []) found.add(forkId);
    return [...found].filter((id) => !given.has(id));
  };
}

/**
 * The sessions that `filter` means. `--until` spares one whose content a fork still uses, and that includes a fork in
 * `folders` that the client made. Finding those takes reading transcripts, so only the recently used ones are read.
 */
export function selectSessions(
  home: string,
  filter: SessionFilter,
  folders: readonly string[],
): SessionSelection {
  const { entries } = readRoots(home);
  const descendantsOf = makeDescendantFinder(entries);
  const selection = selectHeldSessions(home, filter, (session) => descendantsOf([session]));
  if (filter.until === Infinity) return selection;
  const harmed = new Set(planForgetting(home, selection.sessions, folders).forks);
  const inUse = listSessions(folders).files.filter(
    (file) => harmed.has(idOfFile(file)) && (readLastWriteTime(file) ?? Infinity) >= filter.until,
  );
  if (inUse.length === 0) return selection;
  return selectHeldSessions(home, filter, (session) => {
    const forks = descendantsOf([session]);
    const cuts = entries.filter(releaseSessions(new Set([session, ...forks])).entry);
    return [...forks, ...findHeirs(home, cuts, new Set(cuts.flatMap(heldIds)), inUse)];
  });
}

/** `folders` are searched for forks that a client made, of which the ledger knows nothing. */
export function planForgetting(
  home: string,
  sessions: readonly string[],
  folders: readonly string[] = [],
): Forgetting {
  const roots = readRoots(home);
  const doomed = new Set(sessions);
  const release = releaseSessions(doomed);
  const entries = roots.entries.filter(release.entry);
  const snapshots = roots.snapshots.filter(release.snapshot);
  const own = new Set([...entries.flatMap(heldIds), ...snapshots.flatMap(({ pointers }) => pointers)]);
  const left = listHolders(roots, release);
  const sharers = left.filter(({ ids }) => ids.some((id) => own.has(id)));
  const shared = new Set(sharers.flatMap(({ ids }) => ids.filter((id) => own.has(id))));
  const forks = [
    ...entries.filter((entry) => heldIds(entry).length > 0).map(entrySessionId),
    ...findHeirs(home, entries, new Set([...own].filter((id) => !shared.has(id))), folders),
  ];
  const descendants = makeDescendantFinder(roots.entries)(sessions);
  const { batches } = readRecords(home);
  const isRecorded = (session: string): boolean => fs.existsSync(recordingFile(home, session));
  return {
    sessions,
    cuts: entries.filter(({ ids }) => ids.length > 0).length,
    snapshots: snapshots.map(({ name }) => name),
    recording: sessions.some(isRecorded),
    callRecords: batches.some(({ origin }) => doomed.has(origin.session)),
    forks: [...new Set(forks)].filter((id) => !doomed.has(id)),
    untitled: findTitleHeirs(batches, doomed, new Set(descendants)),
    freedBytes: planSweep(home, roots, release).freedBytes,
    sharedPieces: shared.size,
    sharedWith: [...new Set(sharers.flatMap(({ holder }) => holder || []))],
    copiedIn: roots.snapshots.flatMap(({ name, sessionId }) => (descendants.includes(sessionId) ? name : [])),
    repeatedIn: descendants.filter(
      (id) => isRecorded(id) || left.some(({ holder, ids }) => holder === id && ids.length > 0),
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
  for (const folder of [home, callsFolder(home), scratchFolder(home)])
    for (const file of listFiles(folder))
      if (isDraft(path.basename(file)) && fileSize(file) > 0) removeFile(file);
}

/**
 * Returns warnings. The records by which lagan finds a session go last, so that an interrupted deletion can be run
 * again. The disk may be full, so whole files are removed before any is rewritten, and a failed step does not stop the rest.
 */
function erase(home: string, { sessions, snapshots, untitled }: Forgetting): string[] {
  const records = readRecords(home);
  if (records.faults[0]) throw new LaganError(records.faults[0]);
  const doomed = new Set(sessions);
  const release = releaseSessions(doomed);
  if (hasShared(home)) withhold(home, sessions, Date.now());
  for (const locate of titleCaches) removeFile(locate(home));
  for (const file of listFiles(extractsFolder(home))) removeFile(file);
  removeAbandoned(home);
  removeDrafts(home);
  const live = new Set(listHolders(readRoots(home), release).flatMap(({ ids }) => ids));
  for (const file of listFiles(recalledFolder(home)))
    if (!live.has(idOfDigest(path.basename(file)))) removeFile(file);
  for (const session of sessions) for (const locate of sessionFiles) removeFile(locate(home, session));
  for (const name of snapshots) removeSnapshot(home, name);

  // These must go before the ledger's lines, which say which forks have the sessions' titles. If the disk has no room
  // to rewrite them yet, they are tried again once the sweep has freed the content.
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
  if (!swept || failures.length > 0)
    throw new LaganError(
      `${failures[0]} Part of the session is still stored. Once that is mended, run this command again.`,
    );
  const { damaged, setAside } = readRecords(home);
  const remains = [...listSetAsidePacks(home), ...damaged, ...setAside];
  const ownerless = readRoots(home).damaged.some((line) => !line.twin && line.sessions.length === 0);
  const warnings = remains.map(
    (file) => `${file} is damaged, and may hold some of the session. You can delete it.`,
  );
  if (swept.unclaimedBytes > 0 || ownerless)
    warnings.push(`Some stored content belongs to no known session. ${UNCLAIMED_ADVICE}`);
  return [...swept.faults, ...warnings];
}
