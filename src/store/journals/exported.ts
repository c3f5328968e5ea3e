// What one OTLP collector has been sent. It holds hashes and figures only, so a deletion has nothing to erase here.
//
// A "mark" is the figures of one call or cut. The line `{offered: [marks]}` is written before a batch is sent, and
// `{accepted: [ids], rejected?}` after the collector has acknowledged it. A mark that was offered but never accepted
// may have arrived, so it is sent again exactly as it was, and the collector can tell the repeat by its id.
import path from "node:path";
import { LaganError } from "../../base/errors.ts";
import { asArray, asCount, type JsonObject } from "../../base/json.ts";
import { MINUTE_MS } from "../../base/time.ts";
import { fileSize } from "../../system/files.ts";
import { BESIDE_LOG, Lock, type LockKind } from "../../system/locks.ts";
import { Journal } from "../formats/journal.ts";
import { exportedFolder } from "../home.ts";

const EXPORTED = new Journal<JsonObject>({ name: "lagan-exported", version: 1 });
const LOCK: LockKind = { ...BESIDE_LOG, lastsMs: 10 * MINUTE_MS, removes: "rivals" };

/**
 * What the spans of one call or cut add up to, as of its `revision`th correction. A call's figures are its requests,
 * its prompt, output, written, read and uncached tokens, its dollars, and its miss's tokens and dollars. A cut's are
 * cuts, recalls and dollars saved.
 */
export type ExportMark = readonly [id: string, revision: number, cause: string, ...figures: number[]];

function isMark(value: unknown): value is ExportMark {
  const [id, revision, cause, ...figures] = asArray(value);
  const hasNumbers = figures.length > 0 && [revision, ...figures].every((each) => typeof each === "number");
  return hasNumbers && typeof id === "string" && typeof cause === "string";
}

export class ExportJournal {
  readonly file: string;
  readonly accepted = new Map<string, ExportMark>();
  readonly offered = new Map<string, ExportMark>();
  /** Spans that the collector dropped from batches that it took, without saying which. */
  rejectedSpans = 0;
  damagedLines = 0;
  /** Hold it while calling any method. */
  readonly lock: Lock;
  #knownBytes = -1;

  constructor(home: string, destination: string) {
    this.file = path.join(exportedFolder(home), `${destination}.jsonl`);
    this.lock = new Lock(exportedFolder(home), LOCK, destination);
  }

  /** Catches up with what other processes sent. */
  refresh(): void {
    const sizeBytes = fileSize(this.file);
    if (sizeBytes === this.#knownBytes) return;
    const { entries, skipped } = EXPORTED.read(this.file);
    this.accepted.clear();
    this.offered.clear();
    this.rejectedSpans = 0;
    for (const row of entries) this.#apply(row);
    this.damagedLines = skipped.length;
    this.#knownBytes = sizeBytes;
  }

  #apply({ offered, accepted, rejected }: JsonObject): void {
    for (const mark of asArray(offered)) if (isMark(mark)) this.offered.set(mark[0], mark);
    for (const id of asArray(accepted)) {
      const mark = this.offered.get(String(id));
      if (!mark) continue;
      this.accepted.set(mark[0], mark);
      this.offered.delete(mark[0]);
    }
    this.rejectedSpans += asCount(rejected);
  }

  #append(row: JsonObject): void {
    EXPORTED.append(this.file, [row]);
    this.#apply(row);
    this.#knownBytes = fileSize(this.file);
  }

  offer(marks: readonly ExportMark[]): void {
    if (!this.lock.renew())
      throw new LaganError("This run was stopped for too long, and another took over sending.");
    const fresh = marks.filter(([id]) => !this.offered.has(id));
    if (fresh.length > 0) this.#append({ offered: fresh });
  }

  accept(marks: readonly ExportMark[], rejected: number): void {
    this.#append({ accepted: marks.map(([id]) => id), ...(rejected > 0 && { rejected }) });
  }
}
