// What each collector has been sent: hashes and figures only, so deleting a session has nothing to erase here.
// A mark is offered before it is sent and accepted after. One that was offered but never accepted may
// have arrived, so it goes again exactly as it was, and the collector can tell the repeat by its id.
import fs from "node:fs";
import path from "node:path";
import { LaganError } from "../../base/errors.ts";
import { asArray, asCount } from "../../base/json.ts";
import { attempt, removeFile, sizeOf } from "../../system/files.ts";
import { appendToJournal, readJournal } from "../formats/journal.ts";
import { locksIn, ownLock, tryLock, unlock } from "../../system/locks.ts";
import { exportedFolder } from "../home.ts";

const VERSION = 1;
const LOCK_LASTS_MS = 600_000;

/** What the spans of one call or cut add up to, as of its `revision`th correction. */
export type Mark = readonly [id: string, revision: number, cause: string, ...figures: number[]];

function isMark(value: unknown): value is Mark {
  const fields = asArray(value);
  return (
    fields.length > 3 &&
    fields.every((field, i) => typeof field === (i === 0 || i === 2 ? "string" : "number"))
  );
}

export class ExportLog {
  readonly file: string;
  readonly accepted = new Map<string, Mark>();
  readonly offered = new Map<string, Mark>();
  /** Spans that the collector dropped from batches that it took, without saying which. */
  rejectedSpans = 0;
  damagedLines = 0;
  readonly #destination: string;
  readonly #folder: string;
  readonly #lock: string;
  #knownBytes = -1;

  constructor(home: string, destination: string) {
    this.#destination = destination;
    this.#folder = exportedFolder(home);
    this.file = path.join(this.#folder, `${destination}.jsonl`);
    this.#lock = ownLock(this.#folder, destination);
  }

  /** Returns the holder's file, or undefined once the lock is held. */
  tryLock(): string | undefined {
    // A holder that wakes after this finds its file gone, and stops.
    for (const { id, file, abandoned } of locksIn(this.#folder, LOCK_LASTS_MS))
      if (abandoned && id === this.#destination) removeFile(file);
    return tryLock(this.#folder, this.#destination);
  }

  unlock(): void {
    unlock(this.#folder, this.#destination);
  }

  /** Catches up with what other processes sent. The caller holds the lock, here and below. */
  refresh(): void {
    const sizeBytes = sizeOf(this.file);
    if (sizeBytes === this.#knownBytes) return;
    const { rows, damagedLines } = readJournal(this.file, VERSION);
    this.accepted.clear();
    this.offered.clear();
    this.rejectedSpans = 0;
    for (const row of rows) this.#apply(row);
    this.damagedLines = damagedLines;
    this.#knownBytes = sizeBytes;
  }

  #apply({ offered, accepted, rejected }: Readonly<Record<string, unknown>>): void {
    for (const mark of asArray(offered)) if (isMark(mark)) this.offered.set(mark[0], mark);
    for (const id of asArray(accepted)) {
      const mark = this.offered.get(String(id));
      if (!mark) continue;
      this.accepted.set(mark[0], mark);
      this.offered.delete(mark[0]);
    }
    this.rejectedSpans += asCount(rejected) ?? 0;
  }

  #append(row: Readonly<Record<string, unknown>>): void {
    appendToJournal(this.file, VERSION, [row]);
    this.#apply(row);
    this.#knownBytes = sizeOf(this.file);
  }

  offer(marks: readonly Mark[]): void {
    if (!fs.existsSync(this.#lock))
      throw new LaganError("This run was stopped for too long, and another took over sending.");
    attempt(`write ${this.#lock}`, () => fs.utimesSync(this.#lock, new Date(), new Date()));
    const fresh = marks.filter(([id]) => !this.offered.has(id));
    if (fresh.length > 0) this.#append({ offered: fresh });
  }

  accept(marks: readonly Mark[], rejected: number): void {
    this.#append({ accepted: marks.map(([id]) => id), ...(rejected > 0 && { rejected }) });
  }
}
