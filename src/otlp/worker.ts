// The worker thread that exports while `serve` runs. It reads only the disk, so it never delays a request.
import { once } from "../base/remember.ts";
import { readMembers } from "../store/journals/holdout.ts";
import { setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import { Calendar } from "../base/calendar.ts";
import { LaganError } from "../base/errors.ts";
import { modelTable } from "../core/billing/models.ts";
import { loadHistory } from "../sessions/billing/history.ts";
import { Spending } from "../sessions/billing/spending.ts";
import { listBilledFiles, stampOfSession, USUAL } from "../sessions/find.ts";
import type { Workspace } from "../sessions/workspace.ts";
import { ledgerFile, recordingsFolder } from "../store/home.ts";
import { hashOf, type Destination } from "./destination.ts";
import { readEnvironment } from "./environment.ts";
import { cutsIn, requestsIn, type Source } from "./selection.ts";
import { Sender } from "./sender.ts";

export interface Start {
  readonly place: Pick<Workspace, "home" | "config" | "sources" | "client" | "flags" | "version">;
  readonly destination: Destination;
}

export interface ExportNotice {
  readonly kind: "warning" | "export";
  readonly text: string;
}

/** Savings need every cut transcript read whole, and each change is a span, so they go less often. */
const ROUNDS_PER_SAVINGS = 10;
const WAIT_MS = 60_000;

const { place, destination } = workerData as Start;
const { home } = place;
const roots = [...place.sources, recordingsFolder(home)];
const models = modelTable(place.config.models);
const environment = readEnvironment(place.version);
const sender = new Sender(home, destination, environment);
const ending = new AbortController();
const overdue = new AbortController();
const tell = (news: ExportNotice): void => parentPort!.postMessage(news);

/** The files' stamp when requests, and cuts, were last sent in full. */
const sentAt = { calls: "", cuts: "" };
const warned = new Set<string>();
let failing = false;
let rejectedSpans: number | undefined;

function warnOnce(text: string): void {
  if (!warned.has(text)) tell({ kind: "warning", text });
  warned.add(text);
}

async function deliver(source: Source): Promise<void> {
  const delivery = await sender.send([source], { waitMs: WAIT_MS, signal: overdue.signal });
  delivery.warnings.forEach(warnOnce);
  // Dropped spans are reported even in the middle of an outage.
  if (delivery.rejectedSpans > (rejectedSpans ?? Infinity)) failing = false;
  ({ rejectedSpans } = delivery);
  if (delivery.error !== null) throw new LaganError(delivery.error);
}

async function catchUp(withCuts: boolean): Promise<void> {
  const client = place.client ?? USUAL;
  const files = [...listBilledFiles(roots, client).files, ledgerFile(home)];
  const stamp = hashOf(files.map(stampOfSession).join(), 32);
  const cutsDue = withCuts && sentAt.cuts !== stamp;
  if (sentAt.calls === stamp && !cutsDue) return;
  const history = await loadHistory({ home, roots, client });
  history.unreadable.forEach(warnOnce);
  const range = { since: -Infinity, until: Infinity };
  const spending = new Spending(history, { models, calendar: new Calendar("UTC"), range });
  const labelling = { models, projects: destination.projects, members: once(() => readMembers(home)) };
  await deliver(requestsIn(spending, labelling, client));
  sentAt.calls = stamp;
  if (cutsDue) {
    await deliver(cutsIn(place, spending, labelling));
    sentAt.cuts = stamp;
  }
  if (failing) tell({ kind: "export", text: `${destination.shown} has caught up.` });
  failing = false;
}

async function round(withCuts: boolean): Promise<void> {
  try {
    await catchUp(withCuts);
  } catch (error) {
    if (!(error instanceof LaganError)) throw error;
    if (!failing) tell({ kind: "warning", text: `${error.message} What is left will be sent later.` });
    failing = true;
  }
}

parentPort!.once("message", (lastBatchMs: number) => {
  ending.abort();
  setTimeout(() => overdue.abort(), lastBatchMs).unref();
});
for (let i = 0; !ending.signal.aborted; i++) {
  await round(failing || i % ROUNDS_PER_SAVINGS === 0);
  // It rejects only when the proxy ends.
  await sleep(environment.intervalMs, undefined, { signal: ending.signal }).catch(() => undefined);
}
await round(true);
sender.close();
