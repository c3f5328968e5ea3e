// Starts and stops the worker that exports while `serve` runs.
import { Worker } from "node:worker_threads";
import { LaganError } from "../base/errors.ts";
import type { Workspace } from "../sessions/workspace.ts";
import type { Destination } from "./destination.ts";
import { readEnvironment } from "./environment.ts";
import type { ExportNotice, ExportSetup } from "./worker.ts";
import { isLocalRelay, findHttpProxy } from "../system/network.ts";

/** At shutdown, batches may start for this long, and the last has until FLUSH_MS to be answered. */
const LAST_BATCH_MS = 2000;
const FLUSH_MS = 4000;

/** Throws on bad settings. Returns a function that flushes and stops the worker. */
export function keepSending(
  { home, config, sources, client, flags, version }: Workspace,
  destination: Destination,
  ownPort: number,
  tell: (news: ExportNotice) => void,
): () => Promise<void> {
  const url = new URL(destination.url);
  if (isLocalRelay(url, ownPort)) throw new LaganError("--otlp is this proxy's own address.", "usage");
  readEnvironment(version);
  findHttpProxy(url);
  const start: ExportSetup = { place: { home, config, sources, client, flags, version }, destination };
  const worker = new Worker(new URL("otlp-worker.js", import.meta.url), { workerData: start, execArgv: [] });
  const warn = (text: string): void =>
    tell({ kind: "warning", text: `${text} The next run sends what is left.` });
  worker.on("message", tell).on("error", (error) => warn(`Sending has stopped: ${String(error)}.`));
  const ended = new Promise((resolve) => worker.once("exit", resolve));
  return async () => {
    worker.postMessage(LAST_BATCH_MS);
    const timer = setTimeout(() => {
      warn(`There was no time to finish sending to ${destination.shown}.`);
      void worker.terminate();
    }, FLUSH_MS);
    await ended;
    clearTimeout(timer);
  };
}
