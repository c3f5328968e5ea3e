// The thread of one lane.
import { parentPort, workerData } from "node:worker_threads";
import { LaganError, type Fault } from "../../base/errors.ts";
import { modelTable } from "../../core/billing/models.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { shortHash } from "../../wire/canonical.ts";
import type { Lane, Name, Query } from "../contract.ts";
import type { Reporter } from "./reporter.ts";

export interface Start {
  readonly lane: Lane;
  readonly place: Omit<Workspace, "models" | "now">;
}

export interface Question {
  readonly name: Name;
  readonly query: Query;
  /** The tag of the answer that the page has. */
  readonly known: string | undefined;
}

export type Reply =
  | { readonly kind: "answer"; readonly tag: string | undefined; readonly json: string }
  | { readonly kind: "unchanged" }
  | { readonly kind: "error"; readonly fault: Fault; readonly message: string };

const { lane, place } = workerData as Start;
const models = modelTable(place.config.models);
const modules = {
  history: () => import("./history.ts"),
  session: () => import("./session.ts"),
  replay: () => import("./replay.ts"),
};
const reporters: Partial<Record<Name, Reporter<unknown>>> = (await modules[lane]()).reporters;

async function replyTo({ name, query, known }: Question): Promise<Reply> {
  const workspace = { ...place, models, now: Date.now() };
  const reporter = reporters[name]!;
  try {
    const stamp = reporter.stamp(workspace, query);
    const tag = stamp === undefined ? undefined : `"${shortHash(stamp)}"`;
    if (tag !== undefined && tag === known) return { kind: "unchanged" };
    return { kind: "answer", tag, json: JSON.stringify(await reporter.answer(workspace, query)) };
  } catch (error) {
    if (error instanceof LaganError) return { kind: "error", fault: error.fault, message: error.message };
    return { kind: "error", fault: "failed", message: `This is a bug in lagan. ${String(error)}` };
  }
}

parentPort!.on(
  "message",
  (question: Question) => void replyTo(question).then((reply) => parentPort!.postMessage(reply)),
);
