// Sends what is new once, for `cost --otlp`.
import { formatThousands, plural } from "../base/text.ts";
import type { Spending } from "../sessions/billing/spending.ts";
import type { Workspace } from "../sessions/workspace.ts";
import type { Destination } from "./destination.ts";
import { readEnvironment } from "./environment.ts";
import { selectFacts } from "./selection.ts";
import { SpanSender, type Delivery, type SendOptions } from "./sender.ts";

export async function sendOnce(
  workspace: Workspace,
  spending: Spending,
  destination: Destination,
  limits: SendOptions,
): Promise<Delivery> {
  const sender = new SpanSender(workspace.home, destination, readEnvironment(workspace.version));
  try {
    return await sender.send(selectFacts(workspace, spending, destination), limits);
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
    ...(pendingSpans ? [`The next run sends the other ${formatThousands(pendingSpans)}.`] : []),
    ...(rejectedSpans > 0 ? [`It has dropped ${plural(rejectedSpans, "span")} in all.`] : []),
  ].join(" ");
}
