// The proxy's handle on the thread that sends.
import { Worker } from "node:worker_threads";
import { LaganError } from "../base/errors.ts";
import type { Workspace } from "../sessions/workspace.ts";
import type { Destination } from "./destination.ts";
import { readEnvironment } from "./environment.ts";
import type { News, Start } from "./worker.ts";
import { leadsTo, proxyFor } from "../system/network.ts";

/** At the end no batch starts after the first, so that the last one has until the second to be answered. */
const LAST_BATCH_MS = 2000;
const FLUSH_MS = 4000;

/** Throws on bad settings. Returns the function that tries a last flush, and ends the thread. */
export function keepSending(
  { home, config, sources, flags, version }: Workspace,
  destination: Destination,
  ownPort: number,
  tell: (news: News) => void,
): () => Promise<void> {
  const url = new URL(destination.url);
  if (leadsTo(url, ownPort)) throw new LaganError("--otlp is this proxy's own address.", "usage");
  readEnvironment(version);
  proxyFor(url);
  const start: Start = { place: { home, config, sources, flags, version }, destination };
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
