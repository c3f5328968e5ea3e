// lagan's own record of billed calls, which outlives the transcripts. Each run that finds new
// calls adds one segment. Segments never change and may overlap, so runs need no lock.
import fs from "node:fs";
import path from "node:path";
import type { Charge } from "../../core/billing/charge.ts";
import { LaganError } from "../../base/errors.ts";
import { chargeAt, ROW_WORDS, rowCount, tabulate, type ChargeTable } from "./charge-table.ts";
import { attempt, errorCode, listFolder } from "../../system/files.ts";
import { readSealed, sealedHeader } from "../formats/sealed.ts";
import { callsFolder } from "../home.ts";
import { writeWhole } from "../../system/drafts.ts";
import { digestOf } from "../../system/content.ts";
import { defineFormat } from "../formats/format.ts";
import { pack, unpack } from "../formats/packed.ts";

/** Version 2 added a last word to each row: the cost that the client recorded. */
function withRecordedCost(body: Buffer): Buffer {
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
const CALLS = defineFormat<Buffer>({ name: "lagan-calls", version: 2, upgrades: { 1: withRecordedCost } });

/** A transcript, as far as costs need to know it. */
export interface Origin {
  readonly path: string;
  readonly session: string;
  /** Whether it is the session's own file, and not a subagent's. */
  readonly main: boolean;
  readonly project: string;
  readonly title: string;
  /** The file's change time when it was last read from its start. A later reading overrules an earlier. */
  readonly generation: number;
  /** The bytes that this reading covered. */
  readonly readFrom: number;
  readonly readTo: number;
  /** The keys of ids that turned out to be reused. What earlier readings have under them is now under others. */
  readonly replaces?: readonly number[] | undefined;
}

/** Raised whenever a scan changes its meaning, so that a new reading of an unchanged file overrules the old. */
const SCAN_REVISION = 4;
export const generationOf = (changedAt: number): number => changedAt + SCAN_REVISION / 1000;

/** The charges that one reading of one transcript found. */
export interface Batch {
  readonly origin: Origin;
  readonly table: ChargeTable;
}

export interface Records {
  /** In the order in which they were read from the transcripts. */
  readonly batches: readonly Batch[];
  readonly segments: readonly string[];
  readonly damaged: readonly string[];
  /** Damaged segments that an earlier run put aside. */
  readonly setAside: readonly string[];
  /** Why segments could not be read. */
  readonly faults: readonly string[];
}

type Listed = Origin & { readonly texts: string[]; readonly rows: number };

export function writeSegment(home: string, batches: readonly Batch[]): string {
  const body = pack(
    batches.map(({ origin, table }) => ({ ...origin, texts: table.texts, rows: rowCount(table) })),
    batches.map(({ table }) => table.words),
  );
  const digest = digestOf(body);
  const file = path.join(callsFolder(home), `${digest.slice(0, 32)}.calls`);
  writeWhole(file, sealedHeader(CALLS, digest), body);
  return file;
}

function batchesIn(body: Buffer): Batch[] {
  const { json, columns } = unpack(body);
  let at = columns.byteOffset;
  // The checksum has shown that lagan wrote this.
  const listed = JSON.parse(json) as Listed[];
  return listed.map(({ texts, rows, ...origin }) => {
    const words = new Uint32Array(body.buffer, at, rows * ROW_WORDS);
    at += words.byteLength;
    return { origin, table: { texts, words } };
  });
}

const byReading = ({ origin: a }: Batch, { origin: b }: Batch): number =>
  a.generation - b.generation || a.readTo - b.readTo;

export function readRecords(home: string, tries = 5): Records {
  const folder = callsFolder(home);
  const faults: LaganError[] = [];
  const orFault = <T>(read: () => T[]): T[] => {
    try {
      return read();
    } catch (error) {
      // Without a cause it is no failure to read, but a segment from a newer lagan.
      if (!(error instanceof LaganError) || !error.cause) throw error;
      faults.push(error);
      return [];
    }
  };
  const files = orFault(() => listFolder(folder).map(({ name }) => path.join(folder, name)));
  const read = files
    .filter((file) => file.endsWith(".calls"))
    .flatMap((file) => orFault(() => [{ file, body: readSealed(file, CALLS, (body) => body) }]));
  // Another run merged the segments between the listing and the read.
  if (tries > 1 && faults.some(({ cause }) => errorCode(cause) === "ENOENT"))
    return readRecords(home, tries - 1);
  return {
    batches: read.flatMap(({ body }) => (body ? batchesIn(body) : [])).toSorted(byReading),
    segments: read.flatMap(({ file, body }) => (body ? file : [])),
    damaged: read.flatMap(({ file, body }) => (body ? [] : file)),
    setAside: files.filter((file) => file.endsWith(".damaged")),
    faults: faults.map(({ message }) => message),
  };
}

/** Two readings can each see some rows of one response. */
function completed(earlier: Charge, later: Charge): Charge {
  return {
    ...(later.usage.output >= earlier.usage.output ? later : earlier),
    at: earlier.at,
    miss: earlier.miss,
    partialOutput: earlier.partialOutput && later.partialOutput,
  };
}

function joined(readings: readonly Batch[]): Batch {
  const kept = new Map<number, { generation: number; charge: Charge }>();
  for (const { origin, table } of readings) {
    const { generation } = origin;
    for (const key of origin.replaces ?? []) kept.delete(key);
    for (let row = 0; row < rowCount(table); row++) {
      const charge = chargeAt(table, row);
      const earlier = kept.get(charge.key);
      const continues = earlier?.generation === generation;
      kept.set(charge.key, { generation, charge: continues ? completed(earlier.charge, charge) : charge });
    }
  }
  return {
    origin: { ...readings.at(-1)!.origin, readFrom: 0 },
    table: tabulate([...kept.values()].map(({ charge }) => charge)),
  };
}

/** One batch for each transcript. A call that a rewritten transcript no longer shows was still billed, and stays. */
export function joinByTranscript(batches: readonly Batch[]): Batch[] {
  const groups = new Map<string, Batch[]>();
  for (const batch of batches)
    if (!groups.get(batch.origin.path)?.push(batch)) groups.set(batch.origin.path, [batch]);
  return [...groups.values()].map((group) =>
    group.length === 1 ? group[0]! : joined(group.toSorted(byReading)),
  );
}

/** Replaces the segments that were read by one that holds all of `batches`. It is written before they go. */
export function mergeSegments(home: string, { segments, damaged }: Records, batches: readonly Batch[]): void {
  const merged = writeSegment(home, batches);
  attempt(`tidy ${callsFolder(home)}`, () => {
    for (const file of segments) if (file !== merged) fs.rmSync(file, { force: true });
    // What is left of a damaged one may be all that remains of a deleted transcript.
    for (const file of damaged)
      if (file !== merged && fs.existsSync(file)) fs.renameSync(file, `${file}.damaged`);
  });
}
