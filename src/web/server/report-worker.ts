// Asks one worker thread for reports, one at a time. The thread runs only while a page is open.
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import type { Question, WorkerReply, WorkerSetup } from "./worker.ts";

const IDLE_MS = 120_000;

export class ReportWorker {
  readonly #start: WorkerSetup;
  #worker: Worker | undefined;
  #idle: NodeJS.Timeout | undefined;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(start: WorkerSetup) {
    this.#start = start;
  }

  #wake(): Worker {
    clearTimeout(this.#idle);
    this.#idle = setTimeout(() => this.#enqueue(() => this.close()), IDLE_MS).unref();
    if (this.#worker) return this.#worker;
    const worker = new Worker(new URL("dashboard-worker.js", import.meta.url), {
      workerData: this.#start,
      execArgv: [],
    });
    // A question that is open gets the error; the next one gets a new thread.
    worker.on("error", () => (this.#worker = undefined)).unref();
    return (this.#worker = worker);
  }

  #enqueue(work: () => Promise<unknown>): void {
    this.#queue = this.#queue.then(work);
  }

  /** `left` says that the page no longer wants the answer. If it does so while the question waits, that is dropped. */
  ask(question: Question, left?: AbortSignal): Promise<WorkerReply> {
    return new Promise((resolve) =>
      this.#enqueue(async () =>
        resolve(left?.aborted ? { kind: "unchanged" } : await this.#exchange(question)),
      ),
    );
  }

  async #exchange(question: Question): Promise<WorkerReply> {
    try {
      const worker = this.#wake();
      worker.postMessage(question);
      return (await once(worker, "message"))[0] as WorkerReply;
    } catch (error) {
      return { kind: "error", fault: "failed", message: `The report could not be made: ${String(error)}` };
    }
  }

  async close(): Promise<void> {
    const worker = this.#worker;
    this.#worker = undefined;
    await worker?.terminate();
  }
}
