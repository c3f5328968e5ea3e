// What each collector has been sent: hashes and figures only, so deleting a session has nothing to erase here.
// A mark is offered before it is sent and accepted after. One that was offered but never accepted may
// have arrived, so it goes again exactly as it was, and the collector can tell the repeat by its id.
import path from "node:path";
import { LaganError } from "../../base/errors.ts";
import { asArray, asCount } from "../../base/json.ts";
import { sizeOf } from "../../system/files.ts";
import { appendToJournal, readJournal } from "../formats/journal.ts";
import { BESIDE_LOG, Lock, type LockKind } from "../../system/locks.ts";
import { exportedFolder } from "../home.ts";
import { defineFormat } from "../formats/format.ts";

const EXPORTED = defineFormat({ name: "lagan-exported", version: 1 });
const LOCK: LockKind = { ...BESIDE_LOG, lastsMs: 600_000, removes: "rivals" };

/** What the spans of one call or cut add up to, as of its `revision`th correction. */
export type Mark = readonly [id: string, revision: number, cause: string, ...figures: number[]];

function isMark(value: unknown): value is Mark {
  const fields = asArray(value);
  return (
    fields.length > 3 &&
    fields.every((field, i) => typeof field === (i === 0 || i === 2 ? "string" : "number"))
  );
}

export class ExportJournal {
  readonly file: string;
  readonly accepted = new Map<string, Mark>();
  readonly offered = new Map<string, Mark>();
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
    const sizeBytes = sizeOf(this.file);
    if (sizeBytes === this.#knownBytes) return;
    const { entries, skipped } = readJournal(this.file, EXPORTED);
    this.accepted.clear();
    this.offered.clear();
    this.rejectedSpans = 0;
    for (const row of entries) this.#apply(row);
    this.damagedLines = skipped.length;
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
    appendToJournal(this.file, EXPORTED, [row]);
    this.#apply(row);
    this.#knownBytes = sizeOf(this.file);
  }

  offer(marks: readonly Mark[]): void {
    if (!this.lock.renew())
      throw new LaganError("This run was stopped for too long, and another took over sending.");
    const fresh = marks.filter(([id]) => !this.offered.has(id));
    if (fresh.length > 0) this.#append({ offered: fresh });
  }

  accept(marks: readonly Mark[], rejected: number): void {
    this.#append({ accepted: marks.map(([id]) => id), ...(rejected > 0 && { rejected }) });
  }
}
