// Sends what is new once, for `cost --otlp`.
import { once } from "../base/remember.ts";
import { readMembers } from "../store/journals/holdout.ts";
import { grouped, plural } from "../base/text.ts";
import type { Spending } from "../sessions/billing/spending.ts";
import type { Workspace } from "../sessions/workspace.ts";
import type { Destination } from "./destination.ts";
import { readEnvironment } from "./environment.ts";
import { requestsIn, cutsIn } from "./selection.ts";
import { Sender, type Delivery, type Limits } from "./sender.ts";

const WAIT_MS = 60_000;

export async function sendOnce(
  workspace: Workspace,
  spending: Spending,
  destination: Destination,
  limits: Omit<Limits, "waitMs">,
): Promise<Delivery> {
  const labelling = {
    models: workspace.models,
    projects: destination.projects,
    members: once(() => readMembers(workspace.home)),
  };
  const sender = new Sender(workspace.home, destination, readEnvironment(workspace.version));
  try {
    const sources = [
      requestsIn(spending, labelling, workspace.client),
      cutsIn(workspace, spending, labelling),
    ];
    return await sender.send(sources, { ...limits, waitMs: WAIT_MS });
  } finally {
    sender.close();
  }
}

export function deliveryLine(delivery: Delivery): string {
  const { collector, sentSpans, sentRequests, pendingSpans, rejectedSpans, error } = delivery;
  return [
    sentSpans === 0 && error === null
      ? `Nothing new for ${collector}.`
      : `Sent ${plural(sentSpans, "span")} (${plural(sentRequests, "request")}) to ${collector}.`,
    ...(pendingSpans ? [`The next run sends the other ${grouped(pendingSpans)}.`] : []),
    ...(rejectedSpans > 0 ? [`It has dropped ${plural(rejectedSpans, "span")} in all.`] : []),
  ].join(" ");
}
