// `--keep-warm` in a running session. The policy (core/upkeep) is told of every request, and a timer asks it shortly
// before the cache would expire. Whatever makes a refresh useless or wrong ends the agent's pause, and a timer whose
// pause has ended does nothing. A fault here ends the upkeep of this session, and never touches a step or a cut.
import { dollars } from "../../base/figures.ts";
import { plural } from "../../base/text.ts";
import { followsTtl } from "../../core/billing/cache.ts";
import { metered } from "../../core/billing/meter.ts";
import { promptTokens, type Ttl } from "../../core/billing/usage.ts";
import { describeCall } from "../../core/conversation/tools.ts";
import { refreshIntervalMs } from "../../core/upkeep/bet.ts";
import {
  dayOf,
  KeepWarm,
  mayChooseLifetime,
  MOST_DAILY_LOSS_USD,
  type Waiting,
} from "../../core/upkeep/keep-warm.ts";
import { waitAfter } from "../../core/upkeep/pauses.ts";
import { readsCache } from "../../core/upkeep/refresh.ts";
import { cacheOf, readView, type Agent } from "./agent.ts";
import { saveHabits, seedHabits, sharedHabits, type News, type SharedHabits } from "./habits.ts";
import { isHeldOut, isKnownHeldOut } from "./holdout.ts";
import type { Host, StepResult, StepStream } from "./host.ts";
import { holdLifetime, releaseLifetime, userHasSetLifetime } from "./lifetime.ts";
import { messageOf, tellOnce } from "./messages.ts";
import { isOnQuota, meterOf } from "./quota.ts";
import { clientLack, isStillWarm, refresh, usageIn, usdIn, waitingIn, type Pause } from "./refreshing.ts";
import type { Settings } from "./settings.ts";

/** The upkeep of one agent. */
interface Kept {
  readonly policy: KeepWarm;
  /** What its last request cached. Undefined once the window has been replaced. */
  cachedTokens: number | undefined;
  pause: Pause | undefined;
  timer: { cancel(): void } | undefined;
  /** Its latest refresh, until that is booked. */
  refreshing: Promise<void> | undefined;
}

interface Upkeep {
  readonly settings: Settings;
  readonly shared: SharedHabits;
  readonly agents: Map<string | undefined, Kept>;
  /** What the client asked for when it was last left to choose, and what lagan asks for in its place. */
  clientTtl: Ttl | undefined;
  askedTtl: Ttl | undefined;
  /** When the main conversation's last response ended. */
  answeredAt: number | undefined;
  refreshes: number;
  /** How often all pauses have been ended, which also holds for the pause after a request that was then under way. */
  interruptions: number;
  fault: string | undefined;
}

/** What `beforeStep` hands on. */
export interface Sending {
  readonly upkeep: Upkeep;
  readonly askedTtl: Ttl | undefined;
  readonly hold: object | undefined;
  /** Their count when the request began. Undefined if it is only observed. */
  readonly interruptions: number | undefined;
}

let current: Upkeep | undefined;

function keptOf({ agents, shared }: Upkeep, agentId: string | undefined): Kept {
  if (!agents.has(agentId)) {
    const nothing = { cachedTokens: undefined, pause: undefined, timer: undefined, refreshing: undefined };
    agents.set(agentId, { policy: new KeepWarm(shared.habits), ...nothing });
  }
  return agents.get(agentId)!;
}

function endPause(kept: Kept | undefined): void {
  kept?.timer?.cancel();
  if (kept) kept.pause = undefined;
}

/** No agent gets a refresh until its next request. */
export function endPauses(): void {
  if (current) current.interruptions++;
  for (const kept of current?.agents.values() ?? []) endPause(kept);
}

/** The agent's window is being replaced, by a cut, a summary or a rewind. */
export function noteRewrite(agentId: string | undefined, isCut = false): void {
  const kept = current?.agents.get(agentId);
  if (!kept) return;
  endPause(kept);
  kept.cachedTokens = undefined;
  if (isCut) kept.policy.noteCut();
}

/** A subagent's pauses are not the user's, so only the main conversation's are stored. */
function save($: Host, upkeep: Upkeep, news?: News): Promise<void> {
  return saveHabits(
    $,
    upkeep.settings,
    upkeep.shared,
    keptOf(upkeep, undefined).policy.pausesIfEnded(),
    news,
  );
}

async function safely<T>($: Host, upkeep: Upkeep, work: () => Promise<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    upkeep.fault = messageOf(error);
    if (upkeep === current) endPauses();
    tellOnce($, `lagan cannot keep this session's cache warm: ${upkeep.fault}.`, "upkeep");
    return undefined;
  }
}

const clientTtlOf = ({ clientTtl }: Upkeep): Ttl => clientTtl ?? (isOnQuota() ? "1h" : "5m");

/** The lifetime to ask for in the main conversation's next request. Undefined leaves it to the client. */
async function lifetimeFor(
  $: Host,
  upkeep: Upkeep,
  agent: Agent,
  modelName: string,
): Promise<Ttl | undefined> {
  const { settings, shared } = upkeep;
  const model = settings.models(modelName);
  const meter = await meterOf($, settings);
  if (!followsTtl(model) || !mayChooseLifetime(meter) || (await userHasSetLifetime($))) return undefined;
  let { ttl } = agent;
  if (agent.promptTokens === undefined || !(await cacheOf($, agent, model, settings)).warm) {
    if (shared.stopped.has(model.id)) return undefined;
    const { tokens, prefixTokens } = await readView($, agent, settings);
    ttl = keptOf(upkeep, undefined).policy.chooseLifetime(metered(model, meter), tokens, prefixTokens);
  }
  return ttl === clientTtlOf(upkeep) || (await isHeldOut($, settings)) ? undefined : ttl;
}

/** `settings` is undefined where lagan may not act. Once the user has switched it off, it still counts their pauses. */
export async function beforeStep(
  $: Host,
  settings: Settings | undefined,
  agent: Agent,
  { model, isSwitchedOff }: { readonly model: string; readonly isSwitchedOff: boolean },
): Promise<Sending | undefined> {
  endPause(current?.agents.get(agent.agentId));
  if (!settings?.keepWarm || current?.fault !== undefined) {
    await giveLifetimeBack($);
    return undefined;
  }
  const sessionId = await $.session.id();
  const upkeep = (current ??= {
    settings,
    shared: sharedHabits(sessionId),
    agents: new Map(),
    clientTtl: undefined,
    askedTtl: undefined,
    answeredAt: undefined,
    refreshes: 0,
    interruptions: 0,
    fault: undefined,
  });
  return safely($, upkeep, async () => {
    const interruptions = isSwitchedOff ? undefined : upkeep.interruptions;
    if (agent.agentId !== undefined) return { upkeep, interruptions, askedTtl: undefined, hold: undefined };
    if (upkeep.shared.isSeeded === undefined) {
      const lack = await clientLack($);
      if (lack) throw new Error(lack);
      await save($, upkeep);
      if (!upkeep.shared.isSeeded) seedHabits($, settings);
    }
    const askedTtl = isSwitchedOff ? undefined : await lifetimeFor($, upkeep, agent, model);
    return { upkeep, interruptions, askedTtl, hold: await holdLifetime($, askedTtl) };
  });
}

/** Passes a step's stream on. Once the model's first words have come, the request is out and no tool has started. */
export async function* whileSending($: Host, sending: Sending | undefined, stream: StepStream): StepStream {
  const hold = sending?.hold;
  if (!hold) return yield* stream;
  try {
    for (;;) {
      const next = await stream.next();
      if (next.done) return next.value;
      const isAnswer = next.value.kind !== "engine";
      if (isAnswer) await releaseLifetime($, hold);
      yield next.value;
      if (isAnswer) return yield* stream;
    }
  } finally {
    await releaseLifetime($, hold);
    await stream.return({ usage: null, toolUses: [] });
  }
}

/**
 * The journal's line for a change of lifetime. A transcript dates a request by the row before it, which can be a little
 * older than the request. So the change is dated where no request can lie between: at the end of the last response.
 */
function lifetimeNews(upkeep: Upkeep, askedTtl: Ttl | undefined, at: number): News | undefined {
  if (askedTtl === upkeep.askedTtl) return undefined;
  upkeep.askedTtl = askedTtl;
  const clientTtl = clientTtlOf(upkeep);
  return { entries: [{ kind: "lifetime", at, ttl: askedTtl ?? clientTtl, clientTtl }] };
}

async function giveLifetimeBack($: Host, upkeep = current): Promise<void> {
  const news = upkeep && lifetimeNews(upkeep, undefined, upkeep.answeredAt ?? 0);
  if (news) await safely($, upkeep, () => save($, upkeep, news));
}

/** How long before a session's first request its prompt may have been written, while the user's own hooks ran. */
const PROMPT_LEAD_MS = 60_000;

async function beginPause(
  $: Host,
  { upkeep, askedTtl, interruptions }: Sending,
  agent: Agent,
  result: StepResult,
): Promise<void> {
  const { settings } = upkeep;
  const usage = usageIn(result.usage, agent.ttl);
  if (!usage) return;
  const kept = keptOf(upkeep, agent.agentId);
  await kept.refreshing;
  const model = settings.models(agent.model ?? "");
  const isMain = agent.agentId === undefined;
  const isIdle = result.toolUses.length === 0;
  const calls = result.toolUses.map(({ name }) => describeCall("", name, {}));
  const window = isIdle && isMain ? (await readView($, agent, settings)).conversation.blocks : [];
  const { netUsd } = kept.policy;
  const usd = usdIn(usage, metered(model, await meterOf($, settings)));
  kept.policy.noteRequest({
    at: agent.lastUsedAt,
    usd,
    readTokens: usage.read,
    wait: waitAfter(calls, window),
  });

  const isFirst = isMain && upkeep.answeredAt === undefined;
  let news: News | undefined;
  if (isMain) {
    if (!askedTtl && usage.write5m + usage.write1h > 0) upkeep.clientTtl = agent.ttl;
    news = lifetimeNews(upkeep, askedTtl, upkeep.answeredAt ?? agent.lastUsedAt - PROMPT_LEAD_MS);
    upkeep.answeredAt = await $.clock.now();
  }
  if (news || isFirst || (isMain && isIdle) || kept.policy.netUsd !== netUsd) await save($, upkeep, news);

  // During a tool call a refresh ends at the request before this one, which is cached only if this one read it.
  const canRead = isIdle
    ? isMain
    : kept.cachedTokens !== undefined && readsCache(usage.read, kept.cachedTokens);
  kept.cachedTokens = promptTokens(usage) - usage.input;
  if (!canRead || !followsTtl(model) || interruptions !== upkeep.interruptions) return;
  kept.pause = { agent, model, usage, isIdle, askedTtl, refreshes: 0 };
  await setTimer($, upkeep, kept, kept.pause);
}

/** Call once `agent` has been told of the response. */
export async function afterStep(
  $: Host,
  sending: Sending | undefined,
  agent: Agent,
  result: StepResult,
): Promise<void> {
  if (sending) await safely($, sending.upkeep, () => beginPause($, sending, agent, result));
}

async function setTimer($: Host, upkeep: Upkeep, kept: Kept, pause: Pause): Promise<void> {
  const { lastUsedAt, ttl } = pause.agent;
  const leftMs = lastUsedAt + refreshIntervalMs(ttl) - (await $.clock.now());
  if (kept.pause !== pause) return;
  kept.timer = $.clock.after(Math.max(0, leftMs), () =>
    safely($, upkeep, () => considerRefresh($, upkeep, kept, pause)),
  );
}

async function considerRefresh($: Host, upkeep: Upkeep, kept: Kept, pause: Pause): Promise<void> {
  const { settings, shared } = upkeep;
  const { agent, model } = pause;
  if (kept.pause !== pause) return;
  // The user's other sessions may have used up the day's allowance, or found that the model refuses.
  await save($, upkeep);
  if (shared.stopped.has(model.id) || kept.pause !== pause) return;
  const waiting = (pause.waiting ??= await waitingIn($, settings, pause, await meterOf($, settings)));
  if (!kept.policy.wantsRefresh(waiting, await $.clock.now()) || (await isHeldOut($, settings))) return;
  const isSwitched = agent.agentId === undefined && settings.models(await $.session.model()).id !== model.id;
  const at = await $.clock.now();
  if (isSwitched || kept.pause !== pause || !isStillWarm(pause, at)) return;
  kept.refreshing = safely($, upkeep, () => makeRefresh($, upkeep, kept, { pause, waiting, at }));
  await kept.refreshing;
}

async function makeRefresh(
  $: Host,
  upkeep: Upkeep,
  kept: Kept,
  { pause, waiting, at }: { readonly pause: Pause; readonly waiting: Waiting; readonly at: number },
): Promise<void> {
  const { agent, model } = pause;
  const { agentId } = agent;
  const answer = await refresh($, pause, waiting).catch((error: unknown) => {
    // The client remembers the requests of only so many subagents.
    if (agentId === undefined) throw error;
  });
  if (!answer) return;
  const { usage, failure } = answer;
  if (usage) {
    kept.policy.noteRefresh(waiting, usdIn(usage, waiting.model), at);
    upkeep.refreshes++;
    pause.refreshes++;
    agent.refreshedAt = at;
    agent.lastUsedAt = Math.max(at, agent.lastUsedAt);
  }
  if (failure) tellOnce($, `lagan makes no more refreshes on ${model.id}: ${failure}. ${tryAgain(model.id)}`);
  await save($, upkeep, {
    entries: usage && [{ kind: "refresh", at, agentId, model: agent.model!, ttl: waiting.ttl, usage }],
    stop: failure === undefined ? undefined : [model.id, failure],
  });
  if (usage && !failure) await setTimer($, upkeep, kept, pause);
}

const tryAgain = (model: string): string => `"lagan probe refresh --model ${model}" tries again.`;

export function endSubagent(agentId: string): void {
  endPause(current?.agents.get(agentId));
  current?.agents.delete(agentId);
}

/** The session has ended, or another has taken its place. A refresh that is under way is still booked. */
export async function endUpkeep($: Host): Promise<void> {
  const upkeep = current;
  endPauses();
  current = undefined;
  for (const { refreshing } of upkeep?.agents.values() ?? []) await refreshing;
  if (upkeep) await giveLifetimeBack($, upkeep);
}

/** The line of `/lagan`. */
export async function upkeepText($: Host, settings: Settings, isSwitchedOff: boolean): Promise<string> {
  if (isSwitchedOff) return "Keep-warm: off for this session.";
  if (await isKnownHeldOut($)) return "Keep-warm: off, as this session is in the holdout.";
  const upkeep = current;
  if (!upkeep) return "Keep-warm: on, from the first request.";
  if (upkeep.fault === undefined) await safely($, upkeep, () => save($, upkeep));
  if (upkeep.fault !== undefined) return `Keep-warm: stopped: ${upkeep.fault}.`;
  const model = settings.models(await $.session.model());
  const stop = upkeep.shared.stopped.get(model.id);
  if (stop) return `Keep-warm: no refreshes on ${model.id}, since ${stop}. ${tryAgain(model.id)}`;
  if (!followsTtl(model)) return `Keep-warm: not needed on ${model.id}, whose cache is automatic.`;
  const netUsd = upkeep.shared.habits.netUsdByDay.get(dayOf(await $.clock.now())) ?? 0;
  const lifetime = upkeep.askedTtl
    ? `lagan chose the ${upkeep.askedTtl} cache`
    : "the lifetime is the client's";
  const result = `${netUsd < 0 ? "lost" : "won"} ${dollars(Math.abs(netUsd))}`;
  const state = -netUsd >= MOST_DAILY_LOSS_USD ? "stopped for today" : "on";
  return `Keep-warm: ${state}; ${lifetime}. ${plural(upkeep.refreshes, "refresh", "refreshes")} in this session. Over all sessions, today's have ${result} (modelled).`;
}
