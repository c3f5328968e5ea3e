// Tells the requests that were paid for in dollars from those that a subscription covered. No transcript says which,
// so this goes by the readings of a quota around each request, and then by how the client is signed in.
import { firstAtLeast, groupBy } from "../../base/lists.ts";
import { chosenClient, USUAL_CLIENT } from "../../clients/registry.ts";
import type { Charge } from "../../core/billing/charge.ts";
import { coversModel, windowLengthMs } from "../../core/billing/quota.ts";
import type { Reading } from "../../core/billing/readings.ts";
import type { Payer } from "../../sessions/billing/bill.ts";
import type { Pool } from "../../sessions/machines/pool.ts";
import type { Workspace } from "../../sessions/workspace.ts";

/** A week can hold work with a key too, so only a reading's shortest window shows that the plan was in use. */
function showsPlanInUse(reading: Reading | undefined, at: number): boolean {
  const [shortest] =
    reading?.windows.toSorted((a, b) => windowLengthMs(a.name) - windowLengthMs(b.name)) ?? [];
  return (
    shortest !== undefined &&
    at < shortest.resetsAt &&
    at >= shortest.resetsAt - windowLengthMs(shortest.name)
  );
}

const showsLimitUsedUp = ({ windows }: Reading, { at, model }: Charge): boolean =>
  windows.some((use) => use.usedPercent >= 100 && use.resetsAt > at && coversModel(use, model));

/** Undefined if the readings do not tell. They are one client's, in order, and `times` has their times. */
function isPaidByReadings(
  readings: readonly Reading[],
  times: readonly number[],
  charge: Charge,
): boolean | undefined {
  const { at } = charge;
  const next = firstAtLeast(times, at);
  const before = readings[next - 1];
  const after = readings[next];
  // What gets through a used-up limit is extra usage, unless the next reading is of a cleared limit or another account.
  const isRelieved = showsPlanInUse(after, at) && !showsLimitUsedUp(after!, charge);
  if (before && showsLimitUsedUp(before, charge) && !isRelieved) return true;
  return showsPlanInUse(before, at) || showsPlanInUse(after, at) ? false : undefined;
}

export type PaidTest = (charge: Charge, payer: Payer) => boolean;

/** Each machine's requests go by its own readings and sign-in. `all` are this one's. */
export function createPaidTest(all: readonly Reading[], { demo }: Workspace, pool?: Pool): PaidTest {
  const here = createMachineTest(all, !demo && USUAL_CLIENT.settings?.payment() === "subscription");
  const theirs = pool?.readings() ?? [];
  const others = new Map(
    pool?.machines.map(({ label, subscribed }) => {
      const readings = theirs.filter(({ machine }) => machine === label);
      return [label, createMachineTest(readings, subscribed)];
    }),
  );
  // Another machine's requests have no file here.
  return (charge, payer) => ((payer.path === "" && others.get(payer.machine ?? "")) || here)(charge, payer);
}

/** Where nothing tells, a request counts as paid. */
function createMachineTest(all: readonly Reading[], isSignedIn: boolean): PaidTest {
  const inOrder = all.toSorted((a, b) => a.at - b.at);
  const byClient = groupBy(inOrder, ({ client }) => client ?? USUAL_CLIENT.name);
  const times = new Map(Array.from(byClient, ([client, readings]) => [client, readings.map(({ at }) => at)]));
  const byReadings = (client: string, charge: Charge): boolean | undefined =>
    isPaidByReadings(byClient.get(client) ?? [], times.get(client) ?? [], charge);
  return (charge, payer) => {
    const { name, isUsual, observes } = chosenClient(payer.client);
    if (!isUsual && !observes) return byReadings(name, charge) ?? true;
    // A gateway's own models, and a cloud platform's ids, are no part of Claude's plan.
    if (!/^claude-[^@]*$/i.test(charge.model)) return true;
    return byReadings(USUAL_CLIENT.name, charge) ?? !(isUsual && isSignedIn);
  };
}
