// Chooses between the five-minute and the one-hour cache for the main conversation, and asks the client for it.
//
// Only a variable can ask, and every program that the client starts inherits its variables. So the variable is set
// just while a request goes out. LAGAN_CACHE_TTL is set beside it, to show that the value is not the user's own.
import { isOn } from "../../base/typed.ts";
import { followsTtl } from "../../core/billing/cache.ts";
import { metered } from "../../core/billing/meter.ts";
import type { Model } from "../../core/billing/models.ts";
import type { Ttl } from "../../core/billing/usage.ts";
import { mayChooseLifetime } from "../../core/upkeep/keep-warm.ts";
import { readCache, readView, type Agent } from "./agent.ts";
import { saveHabits, type UpkeepNews } from "./habits.ts";
import type { Host, StepStream } from "./host.ts";
import { chooseMeter } from "./quota.ts";
import { isHeldOut } from "./settings.ts";
import { state } from "./state.ts";
import { guardUpkeep, type Upkeep } from "./upkeep-state.ts";

async function setVariable($: Host, ttl: Ttl | undefined): Promise<void> {
  // The mark is set first and removed last, so that the variable is never there without it.
  if (ttl) await $.env.set("LAGAN_CACHE_TTL", ttl);
  const { deny } = await $.env.set("CLAUDE_CODE_PROMPT_CACHE_TTL", ttl);
  if (!ttl || deny) await $.env.set("LAGAN_CACHE_TTL", undefined);
  if (deny) throw new Error(deny);
}

/** Sets the variable for one request. Give the token that this returns to `releaseLifetime` once that has gone out. */
export async function holdLifetime($: Host, ttl: Ttl | undefined): Promise<object | undefined> {
  if (!ttl && !state.lifetimeHold) return undefined;
  const hold = ttl ? {} : undefined;
  state.lifetimeHold = hold;
  await setVariable($, ttl);
  return hold;
}

/** Does nothing if a later request has set the variable since. */
export async function releaseLifetime($: Host, hold: object | undefined): Promise<void> {
  if (hold && hold === state.lifetimeHold) await holdLifetime($, undefined);
}

/** Passes a step's stream on, and releases the lifetime at the model's first words, before any tool has started. */
export async function* sendWithLifetime($: Host, hold: object | undefined, stream: StepStream): StepStream {
  if (!hold) return yield* stream;
  try {
    for (;;) {
      const next = await stream.next();
      if (next.done) return next.value;
      const isFromModel = next.value.kind !== "engine";
      if (isFromModel) await releaseLifetime($, hold);
      yield next.value;
      if (isFromModel) return yield* stream;
    }
  } finally {
    await releaseLifetime($, hold);
    await stream.return({ usage: null, toolUses: [] });
  }
}

/** A reload of the plugin, or a client that was started in that short time, can find the variable still set. */
export async function clearInheritedLifetime($: Host): Promise<void> {
  const mark = await $.env.get("LAGAN_CACHE_TTL");
  if (mark && !state.lifetimeHold && mark === (await $.env.get("CLAUDE_CODE_PROMPT_CACHE_TTL")))
    await setVariable($, undefined);
}

async function hasUserSetLifetime($: Host): Promise<boolean> {
  const [setting, variable, ...switches] = await Promise.all([
    $.settings.read({ key: "promptCacheTtl" }),
    $.env.get("CLAUDE_CODE_PROMPT_CACHE_TTL"),
    $.env.get("FORCE_PROMPT_CACHING_5M"),
    $.env.get("ENABLE_PROMPT_CACHING_1H"),
    $.env.get("ENABLE_PROMPT_CACHING_1H_BEDROCK"),
  ]);
  return Boolean(setting) || (Boolean(variable) && !state.lifetimeHold) || switches.some(isOn);
}

/** The lifetime that the client would choose. Until that has been seen, a subscription is taken to get an hour. */
const clientLifetime = ({ clientTtl }: Upkeep): Ttl =>
  clientTtl ?? (state.meter && state.meter.name !== "api" ? "1h" : "5m");

/** The lifetime to ask for in the main conversation's next request. Undefined leaves it to the client. */
export async function chooseLifetime(
  $: Host,
  upkeep: Upkeep,
  agent: Agent,
  model: Model,
): Promise<Ttl | undefined> {
  const { settings } = upkeep;
  const meter = await chooseMeter($, settings);
  if (!followsTtl(model) || !mayChooseLifetime(meter) || (await hasUserSetLifetime($))) return undefined;
  let { ttl } = agent;
  // A change of lifetime rewrites the cache, so it is made only when the cache has to be written anyway.
  if (agent.promptTokens === undefined || !(await readCache($, agent, model, settings)).warm) {
    if (upkeep.stoppedModels.has(model.id)) return undefined;
    const { tokens, prefixTokens } = await readView($, agent, settings);
    ttl = upkeep.agent().policy.chooseLifetime(metered(model, meter), tokens, prefixTokens);
  }
  return ttl === clientLifetime(upkeep) || (await isHeldOut($, settings)) ? undefined : ttl;
}

/**
 * Returns the journal's entry if the lifetime that lagan asks for has changed. A transcript dates a request by the row
 * before it, which can be a little older. So the entry is dated at the end of the last response, or else at `startAt`.
 */
export function noteLifetime(upkeep: Upkeep, askedTtl: Ttl | undefined, startAt = 0): UpkeepNews["entries"] {
  if (askedTtl === upkeep.askedTtl) return undefined;
  upkeep.askedTtl = askedTtl;
  const clientTtl = clientLifetime(upkeep);
  return [{ kind: "lifetime", at: upkeep.answeredAt ?? startAt, ttl: askedTtl ?? clientTtl, clientTtl }];
}

/** Records that the client chooses the lifetime again. */
export async function giveLifetimeBack($: Host, upkeep: Upkeep | undefined): Promise<void> {
  const entries = upkeep && noteLifetime(upkeep, undefined);
  if (entries) await guardUpkeep($, upkeep, saveHabits($, upkeep, { entries }));
}
