// The worker thread that exports while `serve` runs. It reads only the disk, so it never delays a request.
import { setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import { ALL_TIME, Calendar } from "../base/calendar.ts";
import { LaganError } from "../base/errors.ts";
import { modelTable } from "../core/billing/models.ts";
import { loadHistory } from "../sessions/billing/history.ts";
import { Spending } from "../sessions/billing/spending.ts";
import { listBilledFiles, stampOfSession, USUAL } from "../sessions/find.ts";
import type { Workspace } from "../sessions/workspace.ts";
import { ledgerFile, recordingsFolder } from "../store/home.ts";
import { hexHash, type Destination } from "./destination.ts";
import { readEnvironment } from "./environment.ts";
import { selectFacts, type FactSource } from "./selection.ts";
import { SpanSender } from "./sender.ts";

export interface ExportSetup {
  readonly place: Pick<Workspace, "home" | "config" | "sources" | "client" | "flags" | "version">;
  readonly destination: Destination;
}

export interface ExportNotice {
  readonly kind: "warning" | "export";
  readonly text: string;
}

/** Savings need every cut transcript read whole, and each change is a span, so they go less often. */
const ROUNDS_PER_SAVINGS = 10;

const { place, destination } = workerData as ExportSetup;
const { home } = place;
const roots = [...place.sources, recordingsFolder(home)];
const models = modelTable(place.config.models);
const environment = readEnvironment(place.version);
const sender = new SpanSender(home, destination, environment);
/** `ending` stops the rounds when the proxy ends, and `overdue` stops the last one if it takes too long. */
const ending = new AbortController();
const overdue = new AbortController();
const tell = (news: ExportNotice): void => parentPort!.postMessage(news);

/**
 * `calls` and `cuts` are the files' stamp when each was last sent in full. `failing` says that the user has been
 * warned of the present outage. `rejectedSpans` is how many the collector had dropped by the last delivery.
 */
const state = { calls: "", cuts: "", failing: false, rejectedSpans: Infinity };
const warned = new Set<string>();

function warnOnce(text: string): void {
  if (!warned.has(text)) tell({ kind: "warning", text });
  warned.add(text);
}

async function deliver(source: FactSource): Promise<void> {
  const delivery = await sender.send([source], { signal: overdue.signal });
  delivery.warnings.forEach(warnOnce);
  // Dropped spans are reported even in the middle of an outage.
  if (delivery.rejectedSpans > state.rejectedSpans) state.failing = false;
  state.rejectedSpans = delivery.rejectedSpans;
  if (delivery.error !== null) throw new LaganError(delivery.error);
}

async function catchUp(withCuts: boolean): Promise<void> {
  const client = place.client ?? USUAL;
  const files = [...listBilledFiles(roots, client).files, ledgerFile(home)];
  const stamp = hexHash(files.map(stampOfSession).join(), 32);
  const cutsDue = withCuts && state.cuts !== stamp;
  if (state.calls === stamp && !cutsDue) return;
  const history = await loadHistory({ home, roots, client });
  history.unreadable.forEach(warnOnce);
  const spending = new Spending(history, { models, calendar: new Calendar("UTC"), range: ALL_TIME });
  const [requests, cuts] = selectFacts(place, spending, destination);
  await deliver(requests);
  state.calls = stamp;
  if (cutsDue) {
    await deliver(cuts);
    state.cuts = stamp;
  }
  if (state.failing) tell({ kind: "export", text: `${destination.shown} has caught up.` });
  state.failing = false;
}

async function round(withCuts: boolean): Promise<void> {
  try {
    await catchUp(withCuts);
  } catch (error) {
    if (!(error instanceof LaganError)) throw error;
    if (!state.failing) tell({ kind: "warning", text: `${error.message} What is left will be sent later.` });
    state.failing = true;
  }
}

parentPort!.once("message", (lastBatchMs: number) => {
  ending.abort();
  setTimeout(() => overdue.abort(), lastBatchMs).unref();
});
for (let i = 0; !ending.signal.aborted; i++) {
  await round(state.failing || i % ROUNDS_PER_SAVINGS === 0);
  // It rejects only when the proxy ends.
  await sleep(environment.intervalMs, undefined, { signal: ending.signal }).catch(() => undefined);
}
await round(true);
sender.close();
