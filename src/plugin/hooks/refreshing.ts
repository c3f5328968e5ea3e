// The refreshes of one pause: the timer, the question to the policy, and the request itself.
// Every `await` here gives the user time to end the pause, so that is checked again before money is spent.
//
// A refresh is the client's own model call: only the client can send the same prefix, and lagan never uses a
// credential.
import type { JsonObject } from "../../base/json.ts";
import { formatThousands } from "../../base/text.ts";
import { TTL_MS } from "../../core/billing/cache.ts";
import { metered } from "../../core/billing/meter.ts";
import { findListPrices, type Model } from "../../core/billing/models.ts";
import { usageUsd } from "../../core/billing/pricing.ts";
import { cachedTokens, promptTokens, readUsage, type Ttl, type Usage } from "../../core/billing/usage.ts";
import { decide } from "../../core/cut/policy.ts";
import { refreshIntervalMs } from "../../core/upkeep/bet.ts";
import type { Waiting } from "../../core/upkeep/keep-warm.ts";
import { isRefusal, readsCache, REFRESH, sizeRefresh } from "../../core/upkeep/refresh.ts";
import { readSituation } from "./agent.ts";
import { saveHabits } from "./habits.ts";
import type { Completion, Host } from "./host.ts";
import { holdLifetime, releaseLifetime } from "./lifetime.ts";
import { chooseMeter } from "./quota.ts";
import { isHeldOut, type PluginSettings } from "./settings.ts";
import { tellOnce } from "./state.ts";
import { guardUpkeep, type Pause, type Upkeep } from "./upkeep-state.ts";

/** With less than this left of the cache's lifetime, a request may reach the provider too late. */
const LEAST_LEFT_MS = 5000;
const TIMEOUT_MS = 30_000;

export const probeAdvice = ({ id }: Model): string => `"lagan probe refresh --model ${id}" tries again.`;

/** A hook's usage does not split writes by lifetime as the API's does, so all of them count as `ttl`. */
export function readStepUsage(raw: JsonObject | null | undefined, ttl: Ttl): Usage | undefined {
  const pass = readUsage(raw)?.passes.at(-1);
  const written = pass ? pass.write5m + pass.write1h : 0;
  return pass && { ...pass, write5m: ttl === "5m" ? written : 0, write1h: ttl === "1h" ? written : 0 };
}

export function priceUsage(usage: Usage, model: Model): number {
  const prices = findListPrices(model, promptTokens(usage));
  return prices ? usageUsd(usage, prices) : 0;
}

const hasEnded = ({ agents }: Upkeep, pause: Pause): boolean =>
  agents.get(pause.agent.agentId)?.pause !== pause;

/** The window as this pause finds it, for the policy to weigh a refresh by. */
async function weighPause($: Host, settings: PluginSettings, pause: Pause): Promise<Waiting> {
  const { agent, model, usage, isIdle } = pause;
  const meter = await chooseMeter($, settings);
  const situation = await readSituation($, agent, settings, isIdle);
  const cold = { ...situation, cache: { ...situation.cache, warm: false, remainingMs: 0 } };
  const last = { promptTokens: promptTokens(usage), cachedTokens: cachedTokens(usage) };
  const size = sizeRefresh({ ...last, readTokens: usage.read, outputTokens: usage.output }, isIdle);
  return {
    model: metered(model, meter),
    ttl: agent.ttl,
    ...size,
    fixedTokens: Math.min(size.tokens, situation.surviving(0)),
    coldCutTokens: decide({ ...settings.policy, meter }, cold).cut?.freedTokens ?? 0,
  };
}

/** Has the client send the agent's last request again. Undefined for a subagent that the client has forgotten. */
async function sendRefresh(
  $: Host,
  { agent: { agentId }, askedTtl }: Pause,
): Promise<Completion | undefined> {
  const hold = askedTtl && (await holdLifetime($, askedTtl));
  try {
    const answer = await $.model.complete({
      ...REFRESH,
      from: agentId ? { agentId } : {},
      timeoutMs: TIMEOUT_MS,
    });
    if (answer.deny !== undefined) throw new Error(answer.deny);
    return answer;
  } catch (error) {
    // The client remembers the requests of only so many subagents.
    if (agentId === undefined) throw error;
    return undefined;
  } finally {
    await releaseLifetime($, hold);
  }
}

/** Why refreshes do not work on this model, if this one has shown that. */
function findFailure(
  status: Completion["status"],
  usage: Usage | undefined,
  { tokens }: Waiting,
): string | undefined {
  if (isRefusal(status)) return `the API refused one, with status ${status}`;
  if (!usage || readsCache(usage.read, tokens)) return undefined;
  return `one read ${formatThousands(usage.read)} of ${formatThousands(tokens)} cached tokens`;
}

async function refresh($: Host, upkeep: Upkeep, pause: Pause, waiting: Waiting, at: number): Promise<void> {
  const { agent, model } = pause;
  const { agentId } = agent;
  const { policy } = upkeep.agent(agentId);
  const answer = await sendRefresh($, pause);
  if (!answer) return;
  const usage = readStepUsage(answer.usage, waiting.ttl);
  const failure = findFailure(answer.status, usage, waiting);
  if (usage) {
    policy.noteRefresh(waiting, priceUsage(usage, waiting.model), at);
    upkeep.refreshes++;
    agent.refreshedAt = at;
    agent.lastUsedAt = Math.max(at, agent.lastUsedAt);
  }
  if (failure) tellOnce($, `lagan makes no more refreshes on ${model.id}: ${failure}. ${probeAdvice(model)}`);
  await saveHabits($, upkeep, {
    entries: usage && [{ kind: "refresh", at, agentId, model: agent.model!, ttl: waiting.ttl, usage }],
    stop: failure === undefined ? undefined : [model.id, failure],
  });
  if (usage && !failure) await setRefreshTimer($, upkeep, pause);
}

async function considerRefresh($: Host, upkeep: Upkeep, pause: Pause): Promise<void> {
  const { settings } = upkeep;
  const { agent, model } = pause;
  if (hasEnded(upkeep, pause)) return;
  const kept = upkeep.agent(agent.agentId);
  // The user's other sessions may have used up the day's allowance, or found that the model refuses.
  await saveHabits($, upkeep);
  if (upkeep.stoppedModels.has(model.id) || hasEnded(upkeep, pause)) return;
  pause.waiting ??= await weighPause($, settings, pause);
  if (!kept.policy.wantsRefresh(pause.waiting, await $.clock.now()) || (await isHeldOut($, settings))) return;
  const hasSwitchedModel =
    agent.agentId === undefined && settings.models(await $.session.model()).id !== model.id;
  const now = await $.clock.now();
  // A timer is late if the machine has slept, and the cache may have expired meanwhile.
  const isWarm = now < agent.lastUsedAt + TTL_MS[agent.ttl] - LEAST_LEFT_MS;
  if (hasSwitchedModel || !isWarm || hasEnded(upkeep, pause)) return;
  kept.refreshing = guardUpkeep($, upkeep, refresh($, upkeep, pause, pause.waiting, now));
  await kept.refreshing;
}

export async function setRefreshTimer($: Host, upkeep: Upkeep, pause: Pause): Promise<void> {
  const { lastUsedAt, ttl } = pause.agent;
  const leftMs = lastUsedAt + refreshIntervalMs(ttl) - (await $.clock.now());
  if (hasEnded(upkeep, pause)) return;
  pause.timer = $.clock.after(Math.max(0, leftMs), () =>
    guardUpkeep($, upkeep, considerRefresh($, upkeep, pause)),
  );
}
