// Makes the client compact just before its next request, which no hook can ask for directly. "Arming" lowers
// the client's auto-compaction threshold, which it reads at every step; lagan's compaction hook then answers
// with a cut in place of a summary, and "disarms" by restoring the variables.
import { isOn, parseCount } from "../../base/typed.ts";
import { atPercent, IDLE_SUMMARY_TOKENS, type Summariser } from "../../core/cut/summary.ts";
import type { Host } from "./host.ts";

/** An unusual threshold, so that a value left by a crashed run is known to be ours. */
const MARKER = "0.01071";
/** Some models ignore the percentage unless a window is set too. */
const WINDOW = "999971";

interface Saved {
  readonly percent: string | undefined;
  readonly window: string | undefined;
}

let saved: Saved | undefined;

export async function arm($: Host): Promise<void> {
  saved ??= {
    percent: await $.env.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"),
    window: await $.env.get("CLAUDE_CODE_AUTO_COMPACT_WINDOW"),
  };
  if (saved.window === undefined) await $.env.set("CLAUDE_CODE_AUTO_COMPACT_WINDOW", WINDOW);
  const { deny } = await $.env.set("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", MARKER);
  if (deny) throw new Error(deny);
}

export async function disarm($: Host): Promise<void> {
  if (!saved) return;
  await $.env.set("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", saved.percent);
  await $.env.set("CLAUDE_CODE_AUTO_COMPACT_WINDOW", saved.window);
  saved = undefined;
}

/** A reload of the plugin, or a client started by an armed one, can find the variables still set. */
export async function clearLeftovers($: Host): Promise<void> {
  if (saved || (await $.env.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE")) !== MARKER) return;
  const window = await $.env.get("CLAUDE_CODE_AUTO_COMPACT_WINDOW");
  saved = { percent: undefined, window: window === WINDOW ? undefined : window };
  await disarm($);
}

export async function autoCompactionIsOn($: Host): Promise<boolean> {
  if (isOn(await $.env.get("DISABLE_AUTO_COMPACT")) || isOn(await $.env.get("DISABLE_COMPACT"))) return false;
  return (await $.config.list()).find(({ key }) => key === "autoCompact")?.value !== false;
}

/** When the client summarises. Not to be asked while it is armed. Undefined if the client does not say. */
export async function askSummariser($: Host): Promise<Summariser | undefined> {
  if (!(await autoCompactionIsOn($))) return { thresholdTokens: Infinity, idleTokens: Infinity };
  const [{ context }, config, offline, least, percent] = await Promise.all([
    $.session.usage({ breakdown: "summary" }),
    $.config.list(),
    $.env.get("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"),
    $.env.get("CLAUDE_CODE_IDLE_COMPACT_MIN_TOKENS"),
    $.env.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"),
  ]);
  const thresholdTokens = context.breakdown?.autoCompactThreshold;
  const idles = !offline && config.find(({ key }) => key === "idleCompaction")?.value === true;
  const idleTokens = idles ? (parseCount(least ?? "") ?? IDLE_SUMMARY_TOKENS) : Infinity;
  if (thresholdTokens === undefined) return undefined;
  // The client acts on the user's percentage, but leaves it out of the threshold that it reports.
  return { thresholdTokens: atPercent(thresholdTokens, Number(percent)), idleTokens };
}
