// Makes the client compact just before its next request, which no hook can ask for directly. The client reads its
// auto-compaction threshold from two variables at every step, so lagan lowers it to almost nothing for one step.
//
// That it does so is observed and not documented. If a later client stops, the plugin can start no cuts of its own. A
// command that a background subagent starts during that step inherits the lowered value.
import { isOn, parseCount } from "../../base/typed.ts";
import { atPercent, IDLE_SUMMARY_TOKENS, type Summariser } from "../../core/cut/summary.ts";
import type { Host } from "./host.ts";
import { state } from "./state.ts";

/** Both values are unusual, so that one left by a crashed run is known to be lagan's. */
const LOW_PERCENT = "0.01071";
/** Some models ignore the percentage unless a window is set too. */
const WINDOW = "999971";

export async function lowerThreshold($: Host): Promise<void> {
  state.savedThreshold ??= {
    percent: await $.env.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"),
    window: await $.env.get("CLAUDE_CODE_AUTO_COMPACT_WINDOW"),
  };
  if (state.savedThreshold.window === undefined) await $.env.set("CLAUDE_CODE_AUTO_COMPACT_WINDOW", WINDOW);
  const { deny } = await $.env.set("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", LOW_PERCENT);
  if (deny) throw new Error(deny);
}

/** Gives the variables the user's own values again. Any cut that was requested is then no longer expected. */
export async function restoreThreshold($: Host): Promise<void> {
  const saved = state.savedThreshold;
  state.requestedCut = undefined;
  if (!saved) return;
  await $.env.set("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", saved.percent);
  await $.env.set("CLAUDE_CODE_AUTO_COMPACT_WINDOW", saved.window);
  state.savedThreshold = undefined;
}

/** A reload of the plugin, or a client that was started while the threshold was low, can find it still low. */
export async function clearInheritedThreshold($: Host): Promise<void> {
  if (state.savedThreshold || (await $.env.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE")) !== LOW_PERCENT) return;
  const window = await $.env.get("CLAUDE_CODE_AUTO_COMPACT_WINDOW");
  state.savedThreshold = { percent: undefined, window: window === WINDOW ? undefined : window };
  await restoreThreshold($);
}

export async function isAutoCompactionOn($: Host): Promise<boolean> {
  if (isOn(await $.env.get("DISABLE_AUTO_COMPACT")) || isOn(await $.env.get("DISABLE_COMPACT"))) return false;
  return (await $.config.list()).find(({ key }) => key === "autoCompact")?.value !== false;
}

/** When the client summarises. Do not ask while the threshold is lowered. Undefined if the client does not say. */
export async function askSummariser($: Host): Promise<Summariser | undefined> {
  if (!(await isAutoCompactionOn($))) return { thresholdTokens: Infinity, idleTokens: Infinity };
  const [{ context }, config, isOffline, idleMinimum, percent] = await Promise.all([
    $.session.usage({ breakdown: "summary" }),
    $.config.list(),
    $.env.get("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"),
    $.env.get("CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS"),
    $.env.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"),
  ]);
  const thresholdTokens = context.breakdown?.autoCompactThreshold;
  const summarisesIdle = !isOffline && config.find(({ key }) => key === "idleCompaction")?.value === true;
  const idleTokens = summarisesIdle ? (parseCount(idleMinimum ?? "") ?? IDLE_SUMMARY_TOKENS) : Infinity;
  if (thresholdTokens === undefined) return undefined;
  // The client acts on the user's percentage, but leaves it out of the threshold that it reports.
  return { thresholdTokens: atPercent(thresholdTokens, Number(percent)), idleTokens };
}
