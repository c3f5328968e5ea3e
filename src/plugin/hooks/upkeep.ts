// `--keep-warm` in a running session. "Upkeep" is all that lagan does for the provider's prompt cache, which expires
// five minutes or an hour after its last use.
//
// Before each request, `beforeStep` ends the agent's pause, and may ask for another lifetime (lifetime.ts). After the
// response, `afterStep` tells the policy (core/upkeep) of the request, and starts a new pause with a timer. Shortly
// before the cache would expire, the timer asks the policy whether a refresh is worth its price (refreshing.ts). A
// refresh sends the last request again for one token of output, which starts the cache's lifetime anew.
//
// For example, with a five-minute cache and a user who is away for twelve minutes:
//
//    0:00  request     4:45  refresh     9:30  refresh     12:00  request, which reads the cache
//
// Whatever makes a refresh useless or wrong, such as a cut or `/lagan off`, ends the pause, and a timer whose pause has
// ended does nothing. The policy learns from how long the user's pauses last, which all sessions share (habits.ts).
import { followsTtl } from "../../core/billing/cache.ts";
import { metered } from "../../core/billing/meter.ts";
import { cachedTokens, type Ttl } from "../../core/billing/usage.ts";
import { describeCall } from "../../core/conversation/tools.ts";
import { waitAfter } from "../../core/upkeep/pauses.ts";
import { readsCache } from "../../core/upkeep/refresh.ts";
import { readView, type Agent } from "./agent.ts";
import { saveHabits, seedHabits } from "./habits.ts";
import type { Host, StepResult } from "./host.ts";
import { chooseLifetime, giveLifetimeBack, holdLifetime, noteLifetime } from "./lifetime.ts";
import { chooseMeter } from "./quota.ts";
import { priceUsage, readStepUsage, setRefreshTimer } from "./refreshing.ts";
import { isCutByProxy, loadSettings } from "./settings.ts";
import { state } from "./state.ts";
import { endPause, endPauses, guardUpkeep, Upkeep } from "./upkeep-state.ts";

/** The oldest client in which a refresh has been tried. 2.1.333 cannot send a conversation's last request again. */
const FIRST_CLIENT = "2.1.358";
/** How long before a session's first request its prompt may have been written, while the user's own hooks ran. */
const PROMPT_LEAD_MS = 60_000;

/** What `beforeStep` hands to `afterStep`. */
interface Sending {
  readonly upkeep: Upkeep;
  /** `upkeep.interruptions` when the request began. Undefined after `/lagan off`, when pauses are only counted. */
  readonly interruptions: number | undefined;
  /** The lifetime that lagan asks for, if it does, and the token with which to take that back. */
  readonly askedTtl?: Ttl;
  readonly hold?: object;
}

/** A number by which versions such as 2.1.358 can be compared. */
const versionRank = (version: string): number =>
  version.split(".", 3).reduce((rank, part) => rank * 1e4 + parseInt(part), 0);

async function prepareRequest($: Host, upkeep: Upkeep, agent: Agent, model: string): Promise<Sending> {
  const { isSwitchedOff } = state;
  const interruptions = isSwitchedOff ? undefined : upkeep.interruptions;
  // No lifetime is chosen for subagents: they share one variable, run side by side and seldom pause.
  if (agent.agentId !== undefined) return { upkeep, interruptions };
  if (upkeep.isSeeded === undefined) {
    const isNewEnough = versionRank((await $.session.version()).version) >= versionRank(FIRST_CLIENT);
    if (!isNewEnough) throw new Error(`it needs Claude Code ${FIRST_CLIENT} or later`);
    await saveHabits($, upkeep);
    if (!upkeep.isSeeded) seedHabits($);
  }
  const askedTtl = isSwitchedOff
    ? undefined
    : await chooseLifetime($, upkeep, agent, upkeep.settings.models(model));
  return { upkeep, interruptions, askedTtl, hold: await holdLifetime($, askedTtl) };
}

/** Returns undefined where lagan is not to touch the cache. It never throws. */
export async function beforeStep($: Host, agent: Agent, model: string): Promise<Sending | undefined> {
  endPause(agent.agentId);
  const settings = await loadSettings($).catch(() => undefined);
  // Where plugins are barred, lagan would not hear of a summary, and would refresh a window that has gone.
  const isWanted = settings?.keepWarm && state.hearsCompactions && !(await isCutByProxy($, settings));
  if (!isWanted || state.upkeep?.fault !== undefined) {
    await giveLifetimeBack($, state.upkeep);
    return undefined;
  }
  const sessionId = await $.session.id();
  state.upkeep ??= new Upkeep(sessionId, settings);
  return guardUpkeep($, state.upkeep, prepareRequest($, state.upkeep, agent, model));
}

async function beginPause($: Host, sending: Sending, agent: Agent, result: StepResult): Promise<void> {
  const { upkeep, askedTtl } = sending;
  const { settings } = upkeep;
  const usage = readStepUsage(result.usage, agent.ttl);
  if (!usage) return;
  const kept = upkeep.agent(agent.agentId);
  await kept.refreshing;
  const model = settings.models(agent.model ?? "");
  const isMain = agent.agentId === undefined;
  const isIdle = result.toolUses.length === 0;

  // The policy books what the pause before this request won or lost, and learns what the next one waits for.
  const calls = result.toolUses.map(({ name }) => describeCall("", name, {}));
  const window = isIdle && isMain ? (await readView($, agent, settings)).conversation.blocks : [];
  const netUsdBefore = kept.policy.netUsd;
  const usd = priceUsage(usage, metered(model, await chooseMeter($, settings)));
  kept.policy.noteRequest({
    at: agent.lastUsedAt,
    usd,
    readTokens: usage.read,
    wait: waitAfter(calls, window),
  });

  // Saving starts a process, so most steps inside a turn go without.
  const mustSave =
    kept.policy.netUsd !== netUsdBefore || (isMain && (isIdle || upkeep.answeredAt === undefined));
  if (isMain && !askedTtl && usage.write5m + usage.write1h > 0) upkeep.clientTtl = agent.ttl;
  const entries = isMain ? noteLifetime(upkeep, askedTtl, agent.lastUsedAt - PROMPT_LEAD_MS) : undefined;
  if (isMain) upkeep.answeredAt = await $.clock.now();
  if (mustSave || entries) await saveHabits($, upkeep, { entries });

  // A subagent that is idle has finished. During a tool call, a refresh ends at the request before this one, which is
  // still cached only if this one read it.
  const hasReadLast = kept.cachedTokens !== undefined && readsCache(usage.read, kept.cachedTokens);
  const canRead = isIdle ? isMain : hasReadLast;
  kept.cachedTokens = cachedTokens(usage);
  if (!canRead || !followsTtl(model) || sending.interruptions !== upkeep.interruptions) return;
  kept.pause = { agent, model, usage, isIdle, askedTtl };
  await setRefreshTimer($, upkeep, kept.pause);
}

/** Call it once `agent` has been told of the response. It never throws. */
export async function afterStep($: Host, sending: Sending, agent: Agent, result: StepResult): Promise<void> {
  await guardUpkeep($, sending.upkeep, beginPause($, sending, agent, result));
}

/** The session has ended, or another has taken its place. A refresh that is under way is still stored. */
export async function endUpkeep($: Host): Promise<void> {
  const { upkeep } = state;
  endPauses();
  state.upkeep = undefined;
  for (const { refreshing } of upkeep?.agents.values() ?? []) await refreshing;
  await giveLifetimeBack($, upkeep);
}
