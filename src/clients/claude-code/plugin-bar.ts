// Whether Claude Code would let lagan's plugin cut. On Team and Enterprise plans, and wherever there are managed
// settings, a guard built into the client routes compaction past the plugins that users install. Some settings
// keep those plugins from loading at all.
import { unlessFault } from "../../base/errors.ts";
import { asArray, valueAt, type JsonObject } from "../../base/json.ts";
import type { AutopilotBar, Launching } from "../setup/installer.ts";
import { findPlan } from "./plan.ts";
import { ADMINISTRATOR_CAN, STILL_WORKS } from "./plugin-files.ts";
import { hasManagedServers, readClaudeSettings } from "./settings.ts";

export interface PluginBar extends AutopilotBar {
  /** `cutting`: the plugin loads, but never sees a compaction or an attachment. */
  readonly from: "cutting" | "loading";
  /** Completes "Claude Code bars plugins from loading…". */
  readonly cause: string;
}

const GUARD = /^(?:cc-plugin-)?sec-default@builtin$/;
const MODS_ONLY = ["pluginConfigs", "cc-plugin-sec-default@builtin", "options", "allowManagedModsOnly"];

function barred(from: PluginBar["from"], cause: string, remedy = ADMINISTRATOR_CAN): PluginBar {
  const reason = `Claude Code bars plugins from ${from} ${cause}`;
  return { from, cause, reason, words: `${reason}, so the autopilot cuts nothing. ${STILL_WORKS} ${remedy}` };
}

function findBar({ args, sideloaded, mayAskClient = false }: Launching): PluginBar | undefined {
  const settings = readClaudeSettings(args);
  const policy = settings.managed.reduce<JsonObject>((all, each) => Object.assign(all, each), {});
  if (policy.disableAllHooks === true)
    return barred("loading", "under the managed setting disableAllHooks", "An administrator can remove it.");
  if (sideloaded && policy.disableSideloadFlags === true)
    return barred("loading", "under the managed setting disableSideloadFlags");
  const deployed = [policy.prependPlugins, policy.appendPlugins].flatMap(asArray).map(String);
  if (!sideloaded && deployed.some((id) => id.startsWith("lagan@"))) return undefined;
  if (policy.allowManagedHooksOnly === true)
    return barred("loading", "under the managed setting allowManagedHooksOnly");
  if (settings.merged.disableAllHooks === true)
    return barred("loading", "under your setting disableAllHooks", "Remove that setting to allow it.");
  // An organisation that lists its own guards has the built-in one only if it names it.
  if (Array.isArray(policy.prependPlugins) && !policy.prependPlugins.some((id) => GUARD.test(String(id))))
    return undefined;
  const modsOnly = settings.managed
    .map((each) => valueAt(each, MODS_ONLY))
    .findLast((value) => value !== undefined);
  if ((modsOnly ?? false) !== false)
    return barred("loading", "under the managed setting allowManagedModsOnly");
  if (Object.keys(policy).length > 0 || hasManagedServers())
    return barred("cutting", "under managed settings");
  const plan = findPlan(settings, mayAskClient);
  if (plan === "team") return barred("cutting", "on a Team plan");
  return plan === "enterprise" ? barred("cutting", "on an Enterprise plan") : undefined;
}

/** Undefined if nothing bars it, or if the settings cannot be read, which `doctor` reports. */
export const pluginBar = (launching: Launching): PluginBar | undefined =>
  unlessFault(() => findBar(launching));
