// A subscription's quota. The client's readings of it go to the store, which answers with the meter, that is, what the
// policy should count costs in. The user is also warned here of a limit that is running out.
import type { Meter } from "../../core/billing/meter.ts";
import type { WindowUse } from "../../core/billing/quota.ts";
import { fromPlugin } from "../../core/billing/quota-sources.ts";
import { REPEAT_MS } from "../../core/billing/readings.ts";
import type { Operations } from "../contract.ts";
import { askAboutLimits } from "../helper-line.ts";
import { watchLimits } from "../limit-watch.ts";
import type { Host } from "./host.ts";
import { askHelper, findHelper, loadSettings, type PluginSettings } from "./settings.ts";
import { state } from "./state.ts";

/** Stores a reading, and notes the meter that the store answers with. Returns the model that this is for. */
async function sendReading(
  $: Host,
  reading: Pick<Operations["reading"][0], "windows" | "askedAt" | "account">,
): Promise<string> {
  const model = await $.session.model();
  const { transcriptPath } = await $.session.info();
  state.meter = await askHelper($, "reading", {
    at: Date.now(),
    source: "plugin",
    ...reading,
    model,
    transcriptPath,
  });
  return model;
}

/** Starts a process only when a figure has changed, or has not been stored for a while. */
async function keepReading(
  $: Host,
  windows: WindowUse[],
  askedAt: number,
  wasAnswered: boolean,
): Promise<void> {
  const figures = JSON.stringify(windows);
  const isSame = figures === state.lastReading.figures;
  const isRecent = askedAt - state.lastReading.at < REPEAT_MS;
  // A refusal can name a limit that no plugin is told of. The transcript has it after this hook, so ask again later.
  if (!wasAnswered) state.meteredModel = undefined;
  if (windows.length === 0 || (isSame && (isRecent || !wasAnswered))) return;
  state.lastReading = { figures, at: askedAt };
  const model = await sendReading($, { windows, askedAt, account: (await $.session.identity()).accountId });
  if (wasAnswered) state.meteredModel = model;
}

/** The hooks' twin of `mayHaveBudget` in store/home.ts, which needs Node. */
async function mayHaveBudget($: Host, home: string): Promise<boolean> {
  const config = `${home}/config.json`;
  return (await $.fs.exists(config)) && (await $.fs.read(config)).replaceAll("\0", "").includes("budget");
}

/** Call it after each request. The warnings are worked out on timers, so no request waits for them. */
export async function noteQuota($: Host, askedAt: number, wasAnswered: boolean): Promise<void> {
  const { setup, unattended } = await loadSettings($);
  const windows = fromPlugin((await $.session.usage()).rateLimits);
  // A reading that cannot be stored is still warned of.
  await keepReading($, windows, askedAt, wasAnswered).catch(() => undefined);
  if (unattended) return;
  watchLimits(
    { sessionId: await $.session.id(), client: "claude-code", windows, shownBy: "client" },
    {
      needsPolling: () => mayHaveBudget($, setup.home),
      ask: async (question) => askAboutLimits(await findHelper($, setup), question),
      tell: (text) => $.ui.log(text),
      after: (ms, run) => $.clock.after(ms, run),
    },
  );
}

/** Before a session's first reply there is no reading, so the store is asked about earlier ones. */
export async function chooseMeter($: Host, { setup, policy }: PluginSettings): Promise<Meter | undefined> {
  if (policy.meter) return policy.meter;
  const isKnown = (await $.session.model()) === state.meteredModel;
  if (!isKnown && (await $.fs.exists(`${setup.home}/readings.jsonl`)))
    state.meteredModel = await sendReading($, { windows: [] });
  return state.meter;
}
