// Hands the client's readings of the quota to the store, which says in return what meter to decide in.
import type { Meter } from "../../core/billing/meter.ts";
import { fromPlugin } from "../../core/billing/readings.ts";
import type { Host } from "./host.ts";
import { askHelper, type Settings } from "./settings.ts";

let [lastSeen, meter]: [string | undefined, Meter | undefined] = [undefined, undefined];

/** Starts a process only when a figure has changed. */
export async function noteQuota($: Host, { setup }: Settings): Promise<void> {
  const windows = fromPlugin((await $.session.usage()).rateLimits);
  if (windows.length === 0 || JSON.stringify(windows) === lastSeen) return;
  lastSeen = JSON.stringify(windows);
  const { accountId } = await $.session.identity();
  meter = await askHelper($, setup, "reading", {
    at: Date.now(),
    source: "plugin",
    account: accountId,
    windows,
  });
}

/** Whether requests count against a subscription's quota, as far as is known yet. */
export const isOnQuota = (): boolean => meter !== undefined && meter.name !== "api";

/** Before a session's first reply there is no reading, so the store is asked about earlier ones. */
export async function meterOf($: Host, { setup, policy }: Settings): Promise<Meter | undefined> {
  if (policy.meter) return policy.meter;
  if (!meter && (await $.fs.exists(`${setup.home}/readings.jsonl`)))
    meter = await askHelper($, setup, "reading", { at: Date.now(), source: "plugin", windows: [] });
  return meter;
}
