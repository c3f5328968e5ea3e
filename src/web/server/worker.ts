// A worker thread that runs reports for the dashboard's server.
import { parentPort, workerData } from "node:worker_threads";
import { LaganError, type FaultKind } from "../../base/errors.ts";
import { CLIENTS } from "../../clients/registry.ts";
import { modelTable } from "../../core/billing/models.ts";
import type { Inputs } from "../../core/inputs.ts";
import { REPORTS, type ReportName } from "../../reports/index.ts";
import { parseQuery, type Report } from "../../reports/report.ts";
import { Sessions } from "../../sessions/sessions.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { shortHash } from "../../wire/canonical.ts";

export interface WorkerSetup {
  readonly place: Omit<Workspace, "models" | "now">;
}

export interface Question {
  readonly name: ReportName;
  readonly query: Readonly<Record<string, string>>;
  /** The tag of the answer that the page has. */
  readonly known: string | undefined;
}

export type WorkerReply =
  | { readonly kind: "answer"; readonly tag: string | undefined; readonly json: string }
  | { readonly kind: "unchanged" }
  | { readonly kind: "error"; readonly fault: FaultKind; readonly message: string };

const { place } = workerData as WorkerSetup;
const models = modelTable(place.config.models);
const byClient = new Map<string | undefined, Sessions>();

/** `client` in an address is `--client` on the command line: the report runs in the workspace that the flag gives. */
function openClientSessions(typed: string | undefined): Sessions {
  const client = typed || place.client;
  const allowed = place.client === undefined ? CLIENTS.map(({ name }) => name) : [place.client];
  if (client !== undefined && !allowed.includes(client))
    throw new LaganError(`"client" must be one of: ${allowed.join(", ")}.`, "usage");
  const flags = client === place.client ? place.flags : [...place.flags, "--client", client!];
  const workspace = { ...place, client, flags, models, now: Date.now() };
  const sessions = byClient.get(client) ?? new Sessions(workspace, { live: true });
  byClient.set(client, sessions);
  sessions.workspace = workspace;
  return sessions;
}

async function replyTo({ name, query: typed, known }: Question): Promise<WorkerReply> {
  try {
    const sessions = openClientSessions(typed.client);
    const report = (await REPORTS[name].load()) as Report<Inputs, unknown>;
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
