// Every billed call under some folders, brought up to date. The index only remembers how far each
// transcript has been read, so it can be lost at any time; the calls are in lagan's records.
import fs from "node:fs";
import path from "node:path";
import { recovering, unlessFault } from "../../base/errors.ts";
import {
  joinByTranscript,
  mergeSegments,
  readRecords,
  writeSegment,
  type Batch,
  type Records,
} from "../../store/billing/call-records.ts";
import { rowCount } from "../../store/billing/charge-table.ts";
import { attempt, stampOf } from "../../system/files.ts";
import { readSealedJson, writeSealedJson } from "../../store/formats/sealed.ts";
import { listTranscripts } from "../../clients/claude-code/locate.ts";
import type { Reading } from "../../clients/reading.ts";
import type { Job } from "../../clients/claude-code/billing/scan.ts";
import { scanAll, unreadKib, type Progress } from "./scan-queue.ts";
import { indexFile } from "../../store/home.ts";

/** Raise the version when a reading changes its meaning: every transcript is then read again. */
const INDEX = { name: "lagan-index", version: 2 };
const MAX_SEGMENTS = 24;
const AFTER_DAMAGE = "Its calls are read again from the transcripts; any of deleted transcripts are missing.";

export interface History {
  /** The transcripts that exist and could be read. */
  readonly readings: readonly Reading[];
  /** One for each transcript, deleted ones included. */
  readonly batches: readonly Batch[];
  readonly warnings: readonly string[];
  /** Files and folders that could not be read, each with its cause. */
  readonly unreadable: readonly string[];
}

export interface HistorySource {
  readonly home: string;
  /** Folders, or single transcripts. */
  readonly roots: readonly string[];
  readonly progress?: Progress | undefined;
  /** Told how much there is to read, before any of it is. */
  readonly beforeScan?: (unreadBytes: number) => void;
}

function readIndex(home: string): Reading[] {
  return (unlessFault(() => readSealedJson(indexFile(home), INDEX)) as Reading[] | undefined) ?? [];
}

/** A reading counts only if the records hold what it found, from the first byte on and with no gap. */
function backedBy({ batches, damaged }: Records, readings: readonly Reading[]): Map<string, Reading> {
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

/** The records go first, so that the index never claims what they lack. */
function save(
  home: string,
  records: Records,
  fresh: readonly Batch[],
  all: readonly Batch[],
  readings: Iterable<Reading>,
): void {
  const rows = (batches: readonly Batch[]): number =>
    batches.reduce((sum, { table }) => sum + rowCount(table), 0);
  const mostlyRepeats = rows(records.batches) + rows(fresh) > rows(all) * 1.5;
  if (records.damaged.length > 0 || records.segments.length >= MAX_SEGMENTS || mostlyRepeats)
    mergeSegments(home, records, all);
  else if (fresh.length > 0) writeSegment(home, fresh);
  writeSealedJson(indexFile(home), INDEX, [...readings]);
}

function liesUnder(roots: readonly string[], { origin }: Reading | Batch): boolean {
  return roots.some((root) => origin.path === root || origin.path.startsWith(root + path.sep));
}

export async function loadHistory({
  home,
  roots: named,
  progress,
  beforeScan,
}: HistorySource): Promise<History> {
  const { files, roots, faults: unreadable } = listTranscripts(named);
  // The index is read first: any records that it relies on were written before it.
  const indexed = readIndex(home);
  const records = readRecords(home);
  const index = backedBy(records, indexed);
  unreadable.push(...records.faults);
  const warnings = [
    ...records.damaged.map((file) => `${file} is damaged. ${AFTER_DAMAGE}`),
    ...records.setAside.map((file) => `${file} was damaged. ${AFTER_DAMAGE} Delete it to end this warning.`),
  ];

  const readings: Reading[] = [];
  const jobs: Job[] = [];
  for (const file of files) {
    const stats = unlessFault(() => attempt(`read ${file}`, () => fs.statSync(file)), unreadable);
    if (!stats) continue;
    const earlier = index.get(file);
    if (earlier?.stamp === stampOf(stats)) readings.push(earlier);
    else jobs.push({ file, sizeBytes: stats.size, earlier });
  }

  beforeScan?.(jobs.reduce((sum, job) => sum + unreadKib(job), 0) * 1024);
  const fresh: Batch[] = [];
  for (const outcome of jobs.length > 0 ? await scanAll(jobs, progress) : []) {
    if ("fault" in outcome) {
      unreadable.push(outcome.fault);
    } else {
      fresh.push(outcome.batch);
      readings.push(outcome.reading);
    }
  }
  const all = joinByTranscript([...records.batches, ...fresh]);
  if (fresh.length > 0 || records.damaged.length > 0) {
    const others = [...index.values()].filter((reading) => !liesUnder(roots, reading));
    recovering(
      () => save(home, records, fresh, all, [...others, ...readings]),
      ({ message }) =>
        warnings.push(`${message} The report is whole, but these calls are not on record yet.`),
    );
  }
  readings.sort((a, b) => (a.origin.path < b.origin.path ? -1 : 1));
  return {
    readings,
    batches: all.filter((batch) => liesUnder(roots, batch)),
    warnings: [...warnings, ...readings.flatMap((reading) => reading.warnings)],
    unreadable,
  };
}
