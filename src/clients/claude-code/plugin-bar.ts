// Whether Claude Code would let lagan's plugin cut. On Team and Enterprise plans, and wherever there are managed
// settings, a guard built into the client routes compaction past the plugins that users install. Some settings
// keep those plugins from loading at all.
import { unlessFault } from "../../base/errors.ts";
import { asArray, valueAt, type JsonObject } from "../../base/json.ts";
import type { Launching } from "../setup/installer.ts";
import { planOf } from "./plan.ts";
import { ADMINISTRATOR_CAN, STILL_WORKS } from "./plugin-files.ts";
import { hasManagedServers, readClaudeSettings, type ClaudeSettings } from "./settings.ts";

export interface PluginBar {
  /** `cutting`: the plugin loads, but never sees a compaction or an attachment. */
  readonly from: "cutting" | "loading";
  /** Completes "Claude Code bars plugins…". */
  readonly cause: string;
  readonly remedy: string;
}

const GUARD = /^(?:cc-plugin-)?sec-default@builtin$/;
const GUARD_OPTIONS = ["pluginConfigs", "cc-plugin-sec-default@builtin", "options"];

function barIn(
  settings: ClaudeSettings,
  { sideloaded, mayAskClient = false }: Launching,
): PluginBar | undefined {
  const policy = settings.managed.reduce<JsonObject>((all, each) => Object.assign(all, each), {});
  const managed = (from: PluginBar["from"], cause: string): PluginBar => ({
    from,
    cause,
    remedy: ADMINISTRATOR_CAN,
  });
  if (policy.disableAllHooks === true)
    return {
      from: "loading",
      cause: "under the managed setting disableAllHooks",
      remedy: "An administrator can remove it.",
    };
  if (sideloaded && policy.disableSideloadFlags === true)
    return managed("loading", "under the managed setting disableSideloadFlags");
  const seated = [policy.prependPlugins, policy.appendPlugins].flatMap(asArray).map(String);
  if (!sideloaded && seated.some((id) => id.startsWith("lagan@"))) return undefined;
  if (policy.allowManagedHooksOnly === true)
    return managed("loading", "under the managed setting allowManagedHooksOnly");
  if (settings.merged.disableAllHooks === true)
    return {
      from: "loading",
      cause: "under your setting disableAllHooks",
      remedy: "Remove that setting to allow it.",
    };
  // An organisation that lists its own guards has this one only if it names it.
  if (Array.isArray(policy.prependPlugins) && !policy.prependPlugins.some((id) => GUARD.test(String(id))))
    return undefined;
  const modsOnly = settings.managed.map((each) => valueAt(each, [...GUARD_OPTIONS, "allowManagedModsOnly"]));
  if ((modsOnly.findLast((value) => value !== undefined) ?? false) !== false)
    return managed("loading", "under the managed setting allowManagedModsOnly");
  if (Object.keys(policy).length > 0 || hasManagedServers())
    return managed("cutting", "under managed settings");
  const plan = planOf(settings, mayAskClient);
  if (plan === "team") return managed("cutting", "on a Team plan");
  return plan === "enterprise" ? managed("cutting", "on an Enterprise plan") : undefined;
}

/** Undefined if nothing bars it, or if the settings cannot be read, which `doctor` reports. */
export function pluginBar(launching: Launching = {}): PluginBar | undefined {
  return unlessFault(() => barIn(readClaudeSettings(launching.args ?? []), launching));
}

export const barReason = ({ from, cause }: PluginBar): string =>
  `Claude Code bars plugins from ${from} ${cause}`;

export const barWords = (bar: PluginBar): string =>
  `${barReason(bar)}, so the autopilot cuts nothing. ${STILL_WORKS} ${bar.remedy}`;
