// lagan's own record of billed calls, which outlives the transcripts. Prices are not stored, so a corrected price
// applies to the past.
//
// One scan of one transcript gives a "batch": the charges that it found, and their "origin", which names the file and
// the bytes that were read. Each run that finds new calls writes its batches as one "segment", `calls/HASH.calls`.
// Segments never change and may overlap, so runs need no lock: `readRecords` loads them all, and `joinByTranscript`
// folds each transcript's batches into one. For example, a transcript that was scanned at 4,000 bytes and again at
// 9,000 has the batches 0-4000 and 4000-9000, of one "generation". If the file is then rewritten, it is scanned from
// its start as a new generation, whose figures overrule the old ones call by call.
//
// A segment is a sealed, packed file (see formats/). Its JSON lists each batch's `Origin`, with the table's `texts`
// and its number of `rows`. The rows of all the batches follow in that order, as charge-table.ts lays them out.
import fs from "node:fs";
import path from "node:path";
import { LaganError, recovering } from "../../base/errors.ts";
import { groupBy } from "../../base/lists.ts";
import type { Charge } from "../../core/billing/charge.ts";
import { sha256Hex } from "../../system/content.ts";
import { writeWhole } from "../../system/drafts.ts";
import { attempt, errorCode, listFiles } from "../../system/files.ts";
import { defineFormat } from "../formats/format.ts";
import { pack, readPacked } from "../formats/packed.ts";
import { sealedHeader } from "../formats/sealed.ts";
import { callsFolder } from "../home.ts";
import { readCharge, ROW_WORDS, rowCount, tabulate, type ChargeTable } from "./charge-table.ts";

/** Version 2 added a last word to each row: the cost that the client recorded. */
function addRecordedCost(body: Buffer): Buffer {
  const oldRowBytes = 17 * 4;
  const newRowBytes = 18 * 4;
  const rowsAt = 4 + body.readUInt32LE(0);
  const rows = (body.length - rowsAt) / oldRowBytes;
  const wider = Buffer.alloc(rowsAt + rows * newRowBytes);
  body.copy(wider, 0, 0, rowsAt);
  for (let row = 0; row < rows; row++) {
    const from = rowsAt + row * oldRowBytes;
    body.copy(wider, rowsAt + row * newRowBytes, from, from + oldRowBytes);
  }
  return wider;
}

/** An upgrade step converts a segment's body. */
const CALLS = defineFormat<Buffer>({ name: "lagan-calls", version: 2, upgrades: { 1: addRecordedCost } });

/** A transcript, as far as costs need to know it. */
export interface Origin {
  readonly path: string;
  readonly session: string;
  /** Whether it is the session's own file, and not a subagent's. */
  readonly main: boolean;
  readonly project: string;
  readonly title: string;
  /** The file's change time when it was last scanned from its start. */
  readonly generation: number;
  /** The bytes that this scan covered. */
  readonly readFrom: number;
  readonly readTo: number;
  /** Keys whose id turned out to be shared by several calls. This batch has those calls under new keys, so the old ones go. */
  readonly replaces?: readonly number[] | undefined;
}

/** Raised whenever a scan changes its meaning, so that a new scan of an unchanged file has a later generation. */
const SCAN_REVISION = 4;
export const scanGeneration = (changedAt: number): number => changedAt + SCAN_REVISION / 1000;

export interface Batch {
  readonly origin: Origin;
  readonly table: ChargeTable;
}

export interface CallRecords {
  /** In the order in which they were read from the transcripts. */
  readonly batches: readonly Batch[];
  /** The files that those came from, and the ones that failed their checksum. */
  readonly segments: readonly string[];
  readonly damaged: readonly string[];
  /** Damaged segments that an earlier run put aside. */
  readonly setAside: readonly string[];
  /** Why segments could not be read. */
  readonly faults: readonly string[];
}

type ListedBatch = Origin & { readonly texts: string[]; readonly rows: number };

/** Returns the segment's path. */
export function writeSegment(home: string, batches: readonly Batch[]): string {
  const body = pack(
    batches.map(({ origin, table }) => ({ ...origin, texts: table.texts, rows: rowCount(table) })),
    batches.map(({ table }) => table.words),
  );
  const digest = sha256Hex(body);
  const file = path.join(callsFolder(home), `${digest.slice(0, 32)}.calls`);
  writeWhole(file, sealedHeader(CALLS, digest), body);
  return file;
}

/** Undefined if the segment is damaged. */
function readSegment(file: string): Batch[] | undefined {
  const [listed, columns] = readPacked<ListedBatch[]>(file, CALLS) ?? [];
  if (!listed || !columns) return undefined;
  let at = columns.byteOffset;
  return listed.map(({ texts, rows, ...origin }) => {
    const words = new Uint32Array(columns.buffer, at, rows * ROW_WORDS);
    at += words.byteLength;
    return { origin, table: { texts, words } };
  });
}

const byScanOrder = ({ origin: a }: Batch, { origin: b }: Batch): number =>
  a.generation - b.generation || a.readTo - b.readTo;

/** A segment that cannot be read does not hide the others. One from a newer lagan is thrown. */
export function readRecords(home: string, tries = 5): CallRecords {
  const faults: LaganError[] = [];
  const noteFault = (error: LaganError): [] => {
    // Only a failure of the file system has a cause.
    if (!error.cause) throw error;
    faults.push(error);
    return [];
  };
  const files = recovering(() => listFiles(callsFolder(home)), noteFault);
  const read = files
    .filter((file) => file.endsWith(".calls"))
    .flatMap((file) => recovering(() => ({ file, batches: readSegment(file) }), noteFault));
  // Another run merged the segments between the listing and the read.
  if (tries > 1 && faults.some(({ cause }) => errorCode(cause) === "ENOENT"))
    return readRecords(home, tries - 1);
  return {
    batches: read.flatMap(({ batches }) => batches ?? []).toSorted(byScanOrder),
    segments: read.flatMap(({ file, batches }) => (batches ? file : [])),
    damaged: read.flatMap(({ file, batches }) => (batches ? [] : file)),
    setAside: files.filter((file) => file.endsWith(".damaged")),
    faults: faults.map(({ message }) => message),
  };
}

/** A transcript writes one response as several lines, so two scans can each see part of it. This joins the two. */
function completeCharge(earlier: Charge, later: Charge): Charge {
  return {
    ...(later.usage.output >= earlier.usage.output ? later : earlier),
    at: earlier.at,
    miss: earlier.miss,
    partialOutput: earlier.partialOutput && later.partialOutput,
  };
}

/** `scans` are one transcript's batches, oldest first. */
function joinBatches(scans: readonly Batch[]): Batch {
  const kept = new Map<number, { generation: number; charge: Charge }>();
  for (const { origin, table } of scans) {
    const { generation } = origin;
    for (const key of origin.replaces ?? []) kept.delete(key);
    for (let row = 0; row < rowCount(table); row++) {
      const charge = readCharge(table, row);
      const earlier = kept.get(charge.key);
      const continues = earlier?.generation === generation;
      kept.set(charge.key, {
        generation,
        charge: continues ? completeCharge(earlier.charge, charge) : charge,
      });
    }
  }
  return {
    origin: { ...scans.at(-1)!.origin, readFrom: 0 },
    table: tabulate([...kept.values()].map(({ charge }) => charge)),
  };
}

/** One batch for each transcript. A call that a rewritten transcript no longer shows was still billed, and stays. */
export function joinByTranscript(batches: readonly Batch[]): Batch[] {
  return Array.from(groupBy(batches, ({ origin }) => origin.path).values(), (scans) =>
    scans.length === 1 ? scans[0]! : joinBatches(scans.toSorted(byScanOrder)),
  );
}

/** Replaces the segments that were read by one that holds all of `batches`. It is written before they go. */
export function mergeSegments(
  home: string,
  { segments, damaged }: CallRecords,
  batches: readonly Batch[],
): void {
  const merged = writeSegment(home, batches);
  attempt(`tidy ${callsFolder(home)}`, () => {
    for (const file of segments) if (file !== merged) fs.rmSync(file, { force: true });
    // What is left of a damaged one may be all that remains of a deleted transcript.
    for (const file of damaged)
      if (file !== merged && fs.existsSync(file)) fs.renameSync(file, `${file}.damaged`);
  });
}
