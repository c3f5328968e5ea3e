// Shares a scan between this thread and a few others.
import os from "node:os";
import { recovering } from "../../base/errors.ts";
import { sumBy } from "../../base/lists.ts";
import type { Scan, ScannedFile } from "../../clients/client.ts";
import { identifyClient } from "../../clients/registry.ts";

export interface ScanJob {
  readonly file: string;
  readonly sizeBytes: number;
  readonly earlier: ScannedFile | undefined;
}

type ScanResult = Scan | { readonly fault: string };
type NumberedResult = [job: number, ScanResult];

export interface Queue {
  readonly jobs: readonly ScanJob[];
  /** Shared between threads. */
  readonly counters: Int32Array;
}

/** The places in `counters`. */
const NEXT_JOB = 0;
const DONE_KIB = 1;

export type Progress = (done: number, total: number) => void;

/** Starting a thread takes about as long as scanning this much. */
const BYTES_PER_THREAD = 24 << 20;
/** Each thread costs some 40 MB, and more of them would wait for the disk. */
const MAX_THREADS = 3;

export const unreadKib = ({ sizeBytes, earlier }: ScanJob): number =>
  Math.ceil(Math.max(0, sizeBytes - (earlier?.origin.readTo ?? 0)) / 1024);

function scan({ file, earlier }: ScanJob): ScanResult {
  return recovering(
    () => identifyClient(file).reading.scan(file, earlier),
    ({ message }) => ({ fault: message }),
  );
}

/** Scans one job after another, until the threads have taken them all. */
export function takeJobs({ jobs, counters }: Queue, afterEach?: () => void): NumberedResult[] {
  const outcomes: NumberedResult[] = [];
  for (let i = Atomics.add(counters, NEXT_JOB, 1); i < jobs.length; i = Atomics.add(counters, NEXT_JOB, 1)) {
    outcomes.push([i, scan(jobs[i]!)]);
    Atomics.add(counters, DONE_KIB, unreadKib(jobs[i]!));
    afterEach?.();
  }
  return outcomes;
}

async function startThreads(count: number, queue: Queue): Promise<Promise<NumberedResult[]>[]> {
  const { Worker } = await import("node:worker_threads");
  return Array.from({ length: count }, () => {
    const worker = new Worker(new URL("scan-worker.js", import.meta.url), {
      workerData: queue,
      execArgv: [],
    });
    // Whatever a failed thread took is done again on this one, where its error can be seen.
    return new Promise((resolve) => worker.once("message", resolve).once("error", () => resolve([])));
  });
}

export async function scanAll(unordered: readonly ScanJob[], progress?: Progress): Promise<ScanResult[]> {
  // Largest first, so that the threads end together.
  const jobs = unordered.toSorted((a, b) => unreadKib(b) - unreadKib(a));
  const totalKib = sumBy(jobs, unreadKib);
  const queue = { jobs, counters: new Int32Array(new SharedArrayBuffer(8)) };
  const worthwhile = Math.floor((totalKib * 1024) / BYTES_PER_THREAD);
  const count = Math.min(MAX_THREADS, os.availableParallelism(), jobs.length, worthwhile);
  const others = count > 1 ? await startThreads(count - 1, queue) : [];
  const own = takeJobs(queue, () => progress?.(Atomics.load(queue.counters, DONE_KIB), totalKib));
  const outcomes = new Map([own, ...(await Promise.all(others))].flat());
  return jobs.map((job, i) => outcomes.get(i) ?? scan(job));
}
