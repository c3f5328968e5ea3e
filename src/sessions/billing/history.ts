// Every billed call under some folders, brought up to date. The calls are in lagan's records (call-records.ts). The
// index only remembers how far each transcript has been scanned, so it can be lost at any time. `loadHistory` scans
// what is new in the transcripts whose size, times or inode have changed, and adds that to the records.
import path from "node:path";
import { recovering, unlessFault } from "../../base/errors.ts";
import { sumBy } from "../../base/lists.ts";
import type { ScannedFile } from "../../clients/client.ts";
import { summarise, withRefresh, type SessionSummary } from "../../clients/summary.ts";
import {
  joinByTranscript,
  mergeSegments,
  readRecords,
  writeSegment,
  type Batch,
  type CallRecords,
} from "../../store/billing/call-records.ts";
import { rowCount } from "../../store/billing/charge-table.ts";
import { defineFormat } from "../../store/formats/format.ts";
import { readSealedJson, writeSealedJson } from "../../store/formats/sealed.ts";
import { indexFile } from "../../store/home.ts";
import { formatStamp } from "../../system/files.ts";
import {
  clientName,
  isObserved,
  isOfClient,
  listBilledFiles,
  listObservers,
  fileRole,
  statSession,
  withoutLeftovers,
  type ClientChoice,
} from "../find.ts";
import { scanAll, unreadKib, type ScanJob, type Progress } from "./scan-queue.ts";

/** When a scan changes its meaning, raise this version and `SCAN_REVISION`: every file is then read again. */
const INDEX = defineFormat<ScannedFile[]>({ name: "lagan-index", version: 7, upgrades: "discard" });
const MAX_SEGMENTS = 24;
const AFTER_DAMAGE = "Its calls are read again from the transcripts; any of deleted transcripts are missing.";

export interface History {
  /** The transcripts that exist and could be read. */
  readonly files: readonly ScannedFile[];
  /** One for each transcript, deleted ones included. */
  readonly batches: readonly Batch[];
  /** The folders that were read, and the batches of all that ever were. */
  readonly roots: readonly string[];
  readonly recorded: readonly Batch[];
  readonly warnings: readonly string[];
  /** Files and folders that could not be read, each with its cause. */
  readonly unreadable: readonly string[];
}

interface HistorySource {
  readonly home: string;
  /** Folders, or single transcripts. */
  readonly roots: readonly string[];
  readonly client?: ClientChoice;
  readonly progress?: Progress | undefined;
  /** Told how much there is to read or add up, before the work begins. */
  readonly beforeScan?: (sizeBytes: number) => void;
}

/** The index's entries, by path. One counts only if the records hold what it found, from the first byte and with no gap. */
function keepRecorded(
  { batches, damaged }: CallRecords,
  readings: readonly ScannedFile[],
): Map<string, ScannedFile> {
  const reached = new Map<string, number>();
  for (const { origin } of damaged.length > 0 ? [] : batches) {
    const key = `${origin.generation} ${origin.path}`;
    if (origin.readFrom <= (reached.get(key) ?? 0)) reached.set(key, origin.readTo);
  }
  const backed = readings.filter(
    ({ origin }) => (reached.get(`${origin.generation} ${origin.path}`) ?? -1) >= origin.readTo,
  );
  return new Map(backed.map((reading) => [reading.origin.path, reading]));
}

/** Adds `fresh` as a new segment, or replaces all the segments by one with `all` if they are many or mostly repeats. */
function saveRecords(
  home: string,
  records: CallRecords,
  fresh: readonly Batch[],
  all: readonly Batch[],
): void {
  const countRows = (batches: readonly Batch[]): number => sumBy(batches, ({ table }) => rowCount(table));
  const hasManyRepeats = countRows(records.batches) + countRows(fresh) > countRows(all) * 1.5;
  if (records.damaged.length > 0 || records.segments.length >= MAX_SEGMENTS || hasManyRepeats)
    mergeSegments(home, records, all);
  else if (fresh.length > 0) writeSegment(home, fresh);
}

export function liesUnder(roots: readonly string[], { origin }: ScannedFile | Batch): boolean {
  return roots.some(
    (root) =>
      origin.path === root || origin.path.startsWith(root + path.sep) || origin.path.startsWith(`${root}#`),
  );
}

export async function loadHistory(source: HistorySource): Promise<History> {
  const { home, roots: named, client, progress, beforeScan } = source;
  const { files, roots, faults: unreadable, warnings: leftOut } = listBilledFiles(named, client);
  const observers = listObservers(client);
  for (const observer of observers) files.push(...listBilledFiles(named, observer).files);
  // The index is read first: any records that it relies on were written before it.
  const indexed = unlessFault(() => readSealedJson(indexFile(home), INDEX)) ?? [];
  const records = readRecords(home);
  const index = keepRecorded(records, indexed);
  unreadable.push(...records.faults);
  const warnings = [
    ...leftOut,
    ...records.damaged.map((file) => `${file} is damaged. ${AFTER_DAMAGE}`),
    ...records.setAside.map((file) => `${file} was damaged. ${AFTER_DAMAGE} Delete it to end this warning.`),
  ];

  const readings: ScannedFile[] = [];
  const jobs: ScanJob[] = [];
  for (const file of files) {
    const stats = unlessFault(() => statSession(file), unreadable);
    if (!stats) continue;
    const earlier = index.get(file);
    if (earlier?.stamp === formatStamp(stats)) readings.push(earlier);
    else jobs.push({ file, sizeBytes: stats.size, earlier });
  }

  const recordedBytes = sumBy(records.batches, ({ table }) => table.words.byteLength);
  beforeScan?.(recordedBytes + sumBy(jobs, unreadKib) * 1024);
  const fresh: Batch[] = [];
  for (const outcome of jobs.length > 0 ? await scanAll(jobs, progress) : []) {
    if ("fault" in outcome) {
      unreadable.push(outcome.fault);
    } else {
      fresh.push(outcome.batch);
      readings.push(outcome.file);
    }
  }
  const isWanted = (each: ScannedFile | Batch): boolean =>
    liesUnder(roots, each) && isOfClient(each.origin.path, client);
  const isObserving = (each: ScannedFile | Batch): boolean =>
    observers.length > 0 && liesUnder(roots, each) && isObserved(each.origin.path);
  const all = joinByTranscript([...records.batches, ...fresh]);
  if (fresh.length > 0 || records.damaged.length > 0) {
    const others = [...index.values()].filter((reading) => !isWanted(reading) && !isObserving(reading));
    const save = (): void => {
      // The records go first, so that the index never claims what they lack.
      saveRecords(home, records, fresh, all);
      writeSealedJson(indexFile(home), INDEX, [...others, ...readings]);
    };
    recovering(save, ({ message }) =>
      warnings.push(`${message} The report is whole, but these calls are not on record yet.`),
    );
  }
  readings.sort((a, b) => (a.origin.path < b.origin.path ? -1 : 1));
  const wanted = all.filter(isWanted);
  const sessions = new Set(wanted.flatMap(({ origin }) => (origin.main ? origin.session : [])));
  const own = observers.length > 0 ? readings.filter(isWanted) : readings;
  return {
    files: own.filter(({ foreign }) => !foreign),
    batches: [...wanted, ...all.filter((batch) => isObserving(batch) && sessions.has(batch.origin.session))],
    roots,
    recorded: all,
    warnings: [...warnings, ...own.flatMap((reading) => reading.warnings)],
    unreadable,
  };
}

/** One for each session. The proxy's view of one counts only if its client has no file. */
export function summariseSessions({ files }: History, now: number): SessionSummary[] {
  const own = new Set(files.flatMap(({ origin, summary }) => (origin.main && summary ? origin.session : [])));
  const current = new Set(
    withoutLeftovers(files.flatMap(({ origin, summary }) => (summary ? origin.path : []))),
  );
  const refreshedAt = new Map(
    files.flatMap(({ origin, refreshedAt: at }) => (at ? [[origin.session, at]] : [])),
  );
  return files.flatMap(({ origin: { session: id, path, title, project }, forkOf, summary }) => {
    if (!summary || !current.has(path) || (own.has(id) && isObserved(path))) return [];
    const facts = { id, path, title, project, forkOf };
    const refreshed = withRefresh(summary, refreshedAt.get(id));
    return { ...summarise({ facts, summary: refreshed }, now), client: clientName(path) };
  });
}

/** The files that clients wrote themselves. */
export const clientFiles = ({ files }: History): ScannedFile[] =>
  files.filter(({ origin }) => !isObserved(origin.path));

/** The proxy's files of sessions that no client has, or had, on file. */
export function loneRecordings({ files, batches }: History): ScannedFile[] {
  const onFile = new Set(batches.flatMap(({ origin }) => (origin.main ? origin.session : [])));
  return files.filter(({ origin }) => isObserved(origin.path) && !onFile.has(origin.session));
}

/** The files that can hold a conversation, and whether each is a subagent's. */
export function conversationFiles({ files }: History): (ScannedFile & { readonly subagent: boolean })[] {
  return files
    .filter(({ origin }) => origin.main || fileRole(origin.path) !== "log")
    .map((file) => ({ ...file, subagent: !file.origin.main && !isObserved(file.origin.path) }));
}

/** The sessions that a fork or the plugin could cut: those that their own client has on file. */
export const filterCuttable = (sessions: readonly SessionSummary[]): SessionSummary[] =>
  sessions.filter(({ path }) => !isObserved(path));
