// Hands the client's readings of the quota to the store, which says in return what meter to decide in.
import type { Meter } from "../../core/billing/meter.ts";
import { fromPlugin } from "../../core/billing/quota-sources.ts";
import { REPEAT_MS } from "../../core/billing/readings.ts";
import type { Host } from "./host.ts";
import { askHelper, type Settings } from "./settings.ts";

let lastSeen = { figures: "", at: 0 };
let meter: Meter | undefined;
/** The model that `meter` is for. One model's own limit can be used up while the others' requests are still the plan's. */
let meteredModel: string | undefined;

/** Starts a process only when a figure has changed, or has not been noted for a while. */
export async function noteQuota(
  $: Host,
  { setup }: Settings,
  askedAt: number,
  wasAnswered: boolean,
): Promise<void> {
  const windows = fromPlugin((await $.session.usage()).rateLimits);
  const figures = JSON.stringify(windows);
  const isKnown = figures === lastSeen.figures && askedAt - lastSeen.at < REPEAT_MS;
  // The client records a refusal, which may name a limit that it tells no plugin of, only after this hook.
  if (!wasAnswered) meteredModel = undefined;
  if (windows.length === 0 || isKnown || (!wasAnswered && figures === lastSeen.figures)) return;
  lastSeen = { figures, at: askedAt };
  const model = await $.session.model();
  meter = await askHelper($, setup, "reading", {
    at: Date.now(),
    askedAt,
    source: "plugin",
    account: (await $.session.identity()).accountId,
    windows,
    model,
    transcript: (await $.session.info()).transcriptPath,
  });
  if (wasAnswered) meteredModel = model;
}

/** Whether requests count against a subscription's quota, as far as is known yet. */
export const isOnQuota = (): boolean => meter !== undefined && meter.name !== "api";

/** Before a session's first reply there is no reading, so the store is asked about earlier ones. */
export async function meterOf($: Host, { setup, policy }: Settings): Promise<Meter | undefined> {
  if (policy.meter) return policy.meter;
  const model = await $.session.model();
  if (model === meteredModel || !(await $.fs.exists(`${setup.home}/readings.jsonl`))) return meter;
  const { transcriptPath: transcript } = await $.session.info();
  meter = await askHelper($, setup, "reading", {
    at: Date.now(),
    source: "plugin",
    windows: [],
    model,
    transcript,
  });
  meteredModel = model;
  return meter;
}
