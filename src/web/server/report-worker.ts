// Asks one worker thread for reports, one at a time. The thread runs only while a page is open.
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import type { Question, Reply, Start } from "./worker.ts";

const IDLE_MS = 120_000;

export class ReportWorker {
  readonly #start: Start;
  #worker: Worker | undefined;
  #idle: NodeJS.Timeout | undefined;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(start: Start) {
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

  /** A question whose page has moved on by its turn is not asked. */
  ask(question: Question, left?: AbortSignal): Promise<Reply> {
    return new Promise((resolve) =>
      this.#enqueue(async () =>
        resolve(left?.aborted ? { kind: "unchanged" } : await this.#exchange(question)),
      ),
    );
  }

  async #exchange(question: Question): Promise<Reply> {
    try {
      const worker = this.#wake();
      worker.postMessage(question);
      return (await once(worker, "message"))[0] as Reply;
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
