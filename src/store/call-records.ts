// lagan's own record of billed calls, which outlives the transcripts. Each run that finds new
// calls adds one segment. Segments never change and may overlap, so runs need no lock.
import fs from "node:fs";
import path from "node:path";
import {
  chargeAt,
  keyAt,
  outputAt,
  ROW_WORDS,
  rowCount,
  tabulate,
  type ChargeTable,
} from "./charge-table.ts";
import { attempt, errorCode, listFolder } from "./files.ts";
import { readSealed, writeSealed } from "./sealed.ts";

const FORMAT = { name: "lagan-calls", version: 1 };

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
  /** How many of its bytes had been read. */
  readonly readTo: number;
}

/** The charges that one reading of one transcript found. */
export interface Batch {
  readonly origin: Origin;
  readonly table: ChargeTable;
}

export interface Records {
  readonly batches: readonly Batch[];
  readonly segments: readonly string[];
  readonly damaged: readonly string[];
}

type Listed = Origin & { readonly texts: string[]; readonly rows: number };

export const recordsFolder = (home: string): string => path.join(home, "calls");

export function writeSegment(home: string, batches: readonly Batch[]): string {
  const json = Buffer.from(
    JSON.stringify(
      batches.map(({ origin, table }) => ({ ...origin, texts: table.texts, rows: rowCount(table) })),
    ),
  );
  const list = Buffer.alloc(4 + Math.ceil(json.length / 4) * 4, " ");
  list.writeUInt32LE(list.length - 4);
  json.copy(list, 4);
  const body = Buffer.concat([
    list,
    ...batches.map(({ table: { words } }) => Buffer.from(words.buffer, words.byteOffset, words.byteLength)),
  ]);
  return writeSealed(recordsFolder(home), FORMAT, body, (digest) => `${digest.slice(0, 32)}.calls`);
}

function batchesIn(body: Buffer): Batch[] {
  let at = 4 + body.readUInt32LE(0);
  // The checksum has shown that lagan wrote this.
  const listed = JSON.parse(body.toString("utf8", 4, at)) as Listed[];
  return listed.map(({ texts, rows, ...origin }) => {
    const words = new Uint32Array(body.buffer, body.byteOffset + at, rows * ROW_WORDS);
    at += words.byteLength;
    return { origin, table: { texts, words } };
  });
}

const byReading = ({ origin: a }: Batch, { origin: b }: Batch): number =>
  a.generation - b.generation || a.readTo - b.readTo;

export function readRecords(home: string): Records {
  const folder = recordsFolder(home);
  for (let tries = 1; ; tries++) {
    const files = listFolder(folder).flatMap(({ name }) =>
      name.endsWith(".calls") ? [path.join(folder, name)] : [],
    );
    try {
      const bodies = files.map((file) => readSealed(file, FORMAT));
      return {
        batches: bodies.flatMap((body) => (body ? batchesIn(body) : [])),
        segments: files.filter((_, i) => bodies[i]),
        damaged: files.filter((_, i) => !bodies[i]),
      };
    } catch (error) {
      // Another run merged the segments between the listing and the read.
      if (tries === 5 || !(error instanceof Error) || errorCode(error.cause) !== "ENOENT") throw error;
    }
  }
}

function joined(readings: readonly Batch[]): Batch {
  const kept = new Map<number, readonly [Batch, number]>();
  for (const batch of readings) {
    for (let row = 0; row < rowCount(batch.table); row++) {
      const [earlier, earlierRow = 0] = kept.get(keyAt(batch.table, row)) ?? [];
      const overruled =
        !earlier ||
        earlier.origin.generation < batch.origin.generation ||
        outputAt(earlier.table, earlierRow) < outputAt(batch.table, row);
      if (overruled) kept.set(keyAt(batch.table, row), [batch, row]);
    }
  }
  return {
    origin: readings.at(-1)!.origin,
    table: tabulate([...kept.values()].map(([{ table }, row]) => chargeAt(table, row))),
  };
}

/** One batch for each transcript. A call that a rewritten transcript no longer shows was still billed, and stays. */
export function byTranscript(batches: readonly Batch[]): Batch[] {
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
  attempt(`tidy ${recordsFolder(home)}`, () => {
    for (const file of segments) if (file !== merged) fs.rmSync(file, { force: true });
    // What is left of a damaged one may be all that remains of a deleted transcript.
    for (const file of damaged)
      if (file !== merged && fs.existsSync(file)) fs.renameSync(file, `${file}.damaged`);
  });
}
