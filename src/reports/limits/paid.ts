// Tells the requests that were paid for in dollars from those that a subscription covered. No transcript says which,
// so this goes by the readings of a quota around each request, and then by how the client is signed in.
import { chosenClient, USUAL_CLIENT } from "../../clients/registry.ts";
import type { Charge } from "../../core/billing/charge.ts";
import { covers, lengthMsOf } from "../../core/billing/quota.ts";
import type { Reading } from "../../core/billing/readings.ts";
import type { Payer } from "../../sessions/billing/bill.ts";
import type { Pool } from "../../sessions/machines/pool.ts";
import type { Workspace } from "../../sessions/workspace.ts";

/** A week can hold work with a key too, so only a reading's shortest window shows that the plan was in use. */
function showsPlanAt(reading: Reading | undefined, at: number): boolean {
  const [shortest] = reading?.windows.toSorted((a, b) => lengthMsOf(a.name) - lengthMsOf(b.name)) ?? [];
  return (
    shortest !== undefined && at < shortest.resetsAt && at >= shortest.resetsAt - lengthMsOf(shortest.name)
  );
}

const isUsedUpAt = ({ windows }: Reading, { at, model }: Charge): boolean =>
  windows.some((use) => use.usedPercent >= 100 && use.resetsAt > at && covers(use, model));

/** The index of the first reading at or after `at`. */
function firstFrom(readings: readonly Reading[], at: number): number {
  let low = 0;
  let high = readings.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (readings[middle]!.at < at) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Undefined if the readings, which are one client's and in order of time, do not tell. */
function isPaidAt(readings: readonly Reading[], charge: Charge): boolean | undefined {
  const { at } = charge;
  const next = firstFrom(readings, at);
  const before = readings[next - 1];
  const after = readings[next];
  // What gets through a used-up limit is extra usage, unless the next reading is of a cleared limit or another account.
  const isRelieved = showsPlanAt(after, at) && !isUsedUpAt(after!, charge);
  if (before && isUsedUpAt(before, charge) && !isRelieved) return true;
  return showsPlanAt(before, at) || showsPlanAt(after, at) ? false : undefined;
}

type PaidTest = (charge: Charge, payer: Payer) => boolean;

/** Each machine's requests go by its own readings and sign-in. `all` are this one's. */
export function paidRequests(all: readonly Reading[], { demo }: Workspace, pool?: Pool): PaidTest {
  const here = paidOn(all, !demo && USUAL_CLIENT.settings?.payment() === "subscription");
  const theirs = pool?.readings() ?? [];
  const others = new Map(
    pool?.machines.map(({ label, subscribed }) => {
      const readings = theirs.filter(({ machine }) => machine === label);
      return [label, paidOn(readings, subscribed)];
    }),
  );
  return (charge, payer) => ((payer.path === "" && others.get(payer.machine ?? "")) || here)(charge, payer);
}

/** Where nothing tells, a request counts as paid. */
function paidOn(all: readonly Reading[], isSignedIn: boolean): PaidTest {
  const byClient = new Map<string, Reading[]>();
  for (const reading of all.toSorted((a, b) => a.at - b.at)) {
    const client = reading.client ?? USUAL_CLIENT.name;
    if (!byClient.get(client)?.push(reading)) byClient.set(client, [reading]);
  }
  return (charge, payer) => {
    const { name, isUsual, observes } = chosenClient(payer.client);
    if (!isUsual && !observes) return isPaidAt(byClient.get(name) ?? [], charge) ?? true;
    // A gateway's own models, and a cloud platform's ids, are no part of Claude's plan.
    if (!/^claude-[^@]*$/i.test(charge.model)) return true;
    return isPaidAt(byClient.get(USUAL_CLIENT.name) ?? [], charge) ?? !(isUsual && isSignedIn);
  };
}
