// Asks the client for a cache lifetime in the main conversation. Only a variable can do that, and every program that
// the client starts inherits its variables. So it is set just while a request goes out, and with a mark beside it.
import { isOn } from "../../base/typed.ts";
import type { Ttl } from "../../core/billing/usage.ts";
import type { Host } from "./host.ts";

/** Stands for the latest request that set the variable. */
let holder: object | undefined;

async function setVariable($: Host, ttl: Ttl | undefined): Promise<void> {
  // The variable is never there without its mark.
  if (ttl) await $.env.set("LAGAN_CACHE_TTL", ttl);
  const { deny } = await $.env.set("CLAUDE_CODE_PROMPT_CACHE_TTL", ttl);
  if (!ttl || deny) await $.env.set("LAGAN_CACHE_TTL", undefined);
  if (deny) throw new Error(deny);
}

/** For one request. Give what it returns to `releaseLifetime` once that has gone out. */
export async function holdLifetime($: Host, ttl: Ttl | undefined): Promise<object | undefined> {
  if (!ttl && !holder) return undefined;
  const hold = (holder = ttl && {});
  await setVariable($, ttl);
  return hold;
}

export async function releaseLifetime($: Host, hold: object | undefined): Promise<void> {
  if (hold && hold === holder) await holdLifetime($, undefined);
}

/** A reload of the plugin, or a client that was started in that short time, can find the variable still set. */
export async function clearInheritedLifetime($: Host): Promise<void> {
  const mark = await $.env.get("LAGAN_CACHE_TTL");
  if (mark && !holder && mark === (await $.env.get("CLAUDE_CODE_PROMPT_CACHE_TTL")))
    await setVariable($, undefined);
}

export async function userHasSetLifetime($: Host): Promise<boolean> {
  const [setting, variable, ...switches] = await Promise.all([
    $.settings.read({ key: "promptCacheTtl" }),
    $.env.get("CLAUDE_CODE_PROMPT_CACHE_TTL"),
    $.env.get("FORCE_PROMPT_CACHING_5M"),
    $.env.get("ENABLE_PROMPT_CACHING_1H"),
    $.env.get("ENABLE_PROMPT_CACHING_1H_BEDROCK"),
  ]);
  return Boolean(setting) || (Boolean(variable) && !holder) || switches.some((value) => isOn(value));
}
