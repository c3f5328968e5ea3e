// A worker thread that runs reports for the dashboard's server.
import { parentPort, workerData } from "node:worker_threads";
import { LaganError, type Fault } from "../../base/errors.ts";
import { modelTable } from "../../core/billing/models.ts";
import { REPORTS, type ReportName } from "../../reports/index.ts";
import { parseQuery, type Report } from "../../reports/report.ts";
import { Sessions } from "../../sessions/sessions.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { shortHash } from "../../wire/canonical.ts";

export interface Start {
  readonly place: Omit<Workspace, "models" | "now">;
}

export interface Question {
  readonly name: ReportName;
  readonly query: Readonly<Record<string, string>>;
  /** The tag of the answer that the page has. */
  readonly known: string | undefined;
}

export type Reply =
  | { readonly kind: "answer"; readonly tag: string | undefined; readonly json: string }
  | { readonly kind: "unchanged" }
  | { readonly kind: "error"; readonly fault: Fault; readonly message: string };

const { place } = workerData as Start;
const models = modelTable(place.config.models);
const sessions = new Sessions({ ...place, models, now: Date.now() }, { live: true });

async function replyTo({ name, query: typed, known }: Question): Promise<Reply> {
  sessions.workspace = { ...sessions.workspace, now: Date.now() };
  try {
    const report = (await REPORTS[name].load()) as Report<unknown, unknown>;
    const query = parseQuery(report, typed, sessions);
    const stamp = report.stamp?.(query, sessions);
    const tag = stamp === undefined ? undefined : `"${shortHash(stamp)}"`;
    if (tag !== undefined && tag === known) return { kind: "unchanged" };
    return { kind: "answer", tag, json: JSON.stringify(await report.run(query, sessions)) };
  } catch (error) {
    if (error instanceof LaganError) return { kind: "error", fault: error.fault, message: error.message };
    return { kind: "error", fault: "failed", message: `This is a bug in lagan. ${String(error)}` };
  }
}

parentPort!.on(
  "message",
  (question: Question) => void replyTo(question).then((reply) => parentPort!.postMessage(reply)),
);
