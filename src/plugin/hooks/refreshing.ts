// One pause of one agent: what a refresh would read, and the request itself.
import { grouped } from "../../base/text.ts";
import { TTL_MS } from "../../core/billing/cache.ts";
import { metered, type Meter } from "../../core/billing/meter.ts";
import { pricesAt, type Model } from "../../core/billing/models.ts";
import { usdOf } from "../../core/billing/pricing.ts";
import { cachedTokens, promptTokens, readUsage, type Ttl, type Usage } from "../../core/billing/usage.ts";
import type { JsonObject } from "../../base/json.ts";
import { decide } from "../../core/cut/policy.ts";
import type { Waiting } from "../../core/upkeep/keep-warm.ts";
import { isRefusal, readsCache, REFRESH, sizeRefresh } from "../../core/upkeep/refresh.ts";
import { situationOf, type Agent } from "./agent.ts";
import type { Host } from "./host.ts";
import { holdLifetime, releaseLifetime } from "./lifetime.ts";
import type { Settings } from "./settings.ts";

/** With less than this left, a request may reach the provider too late. */
const LEAST_LEFT_MS = 5000;
const TIMEOUT_MS = 30_000;

/** The oldest client in which a refresh has been tried. 2.1.333 cannot send a conversation's last request again. */
const FIRST_CLIENT = "2.1.358";

/** Why this client cannot keep the cache warm, if it cannot. */
export async function clientLack($: Host): Promise<string | undefined> {
  const { version } = await $.session.version();
  const numberOf = (text: string): number =>
    text.split(".", 3).reduce((sum, part) => sum * 1e4 + parseInt(part), 0);
  return numberOf(version) >= numberOf(FIRST_CLIENT)
    ? undefined
    : `it needs Claude Code ${FIRST_CLIENT} or later`;
}

export interface Pause {
  readonly agent: Agent;
  readonly model: Model;
  /** What the request before it was billed. */
  readonly usage: Usage;
  /** The response called no tool. */
  readonly isIdle: boolean;
  /** The lifetime that lagan asked for, if it did. */
  readonly askedTtl: Ttl | undefined;
  refreshes: number;
  /** As the first refresh found the window. */
  waiting?: Waiting;
}

/** The hooks are not told by which lifetime a write was billed, in the form that the API has. */
export function usageIn(raw: JsonObject | null | undefined, ttl: Ttl): Usage | undefined {
  const pass = readUsage(raw)?.passes.at(-1);
  const written = pass ? pass.write5m + pass.write1h : 0;
  return pass && { ...pass, write5m: ttl === "5m" ? written : 0, write1h: ttl === "1h" ? written : 0 };
}

export function usdIn(usage: Usage, model: Model): number {
  const prices = pricesAt(model, promptTokens(usage));
  return prices ? usdOf(usage, prices) : 0;
}

/** By the wall clock, which goes on while the machine sleeps and its timers do not. */
export const isStillWarm = ({ agent }: Pause, now: number): boolean =>
  now < agent.lastUsedAt + TTL_MS[agent.ttl] - LEAST_LEFT_MS;

/** The window as this pause finds it, for the policy to weigh a refresh by. */
export async function waitingIn(
  $: Host,
  settings: Settings,
  { agent, model, usage, isIdle }: Pause,
  meter: Meter | undefined,
): Promise<Waiting> {
  const situation = await situationOf($, agent, settings, isIdle);
  const cold = { ...situation, cache: { ...situation.cache, warm: false, remainingMs: 0 } };
  const size = sizeRefresh(
    {
      promptTokens: promptTokens(usage),
      cachedTokens: cachedTokens(usage),
      readTokens: usage.read,
      outputTokens: usage.output,
    },
    isIdle,
  );
  return {
    model: metered(model, meter),
    ttl: agent.ttl,
    ...size,
    fixedTokens: Math.min(size.tokens, situation.surviving(0)),
    coldCutTokens: decide({ ...settings.policy, meter }, cold).cut?.freedTokens ?? 0,
  };
}

export interface Refreshed {
  /** Undefined if no bill came. */
  readonly usage: Usage | undefined;
  /** Why refreshes do not work on this model, if this one showed that. */
  readonly failure: string | undefined;
}

/** Through the client's own model call, which sends the agent's last request again. It throws if the client will not. */
export async function refresh($: Host, { agent, askedTtl }: Pause, waiting: Waiting): Promise<Refreshed> {
  const { agentId } = agent;
  const hold = askedTtl && (await holdLifetime($, askedTtl));
  try {
    const from = agentId === undefined ? {} : { agentId };
    const answer = await $.model.complete({ ...REFRESH, from, timeoutMs: TIMEOUT_MS });
    if (answer.deny !== undefined) throw new Error(answer.deny);
    const usage = usageIn(answer.usage, waiting.ttl);
    if (isRefusal(answer.status))
      return { usage, failure: `the API refused one, with status ${answer.status}` };
    const missed = usage && !readsCache(usage.read, waiting.tokens);
    const failure = missed && `one read ${grouped(usage.read)} of ${grouped(waiting.tokens)} cached tokens`;
    return { usage, failure: failure || undefined };
  } finally {
    await releaseLifetime($, hold);
  }
}
