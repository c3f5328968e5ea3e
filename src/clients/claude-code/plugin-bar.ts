// Whether Claude Code would let lagan's plugin cut. On Team and Enterprise plans, and wherever there are managed
// settings, a guard built into the client routes compaction past the plugins that users install. Some settings
// keep those plugins from loading at all. The plan is learnt without opening the client's credentials.
import fs from "node:fs";
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { asArray, asString, parseJson, valueAt, type JsonObject } from "../../base/json.ts";
import { isOn } from "../../base/typed.ts";
import { capture } from "../../system/programs.ts";
import type { Launching } from "../setup/installer.ts";
import { stateFile, stateMember } from "./client-state.ts";
import { CLAUDE_CODE } from "./launch.ts";
import { clientFolders } from "./locate.ts";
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
const KEY_VARIABLES = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"];
const PLATFORM_VARIABLE = /^CLAUDE_CODE_USE_(?:BEDROCK|VERTEX|FOUNDRY|MANTLE|ANTHROPIC_\w+)$/;
const ASK_TIMEOUT_MS = 5000;

function askForPlan(): string | undefined {
  const { stdout } = capture(CLAUDE_CODE.command, ["auth", "status", "--json"], { timeout: ASK_TIMEOUT_MS });
  return asString(valueAt(parseJson(stdout ?? ""), ["subscriptionType"]));
}

/** Undefined where a key or a cloud platform takes the place of a sign-in. Of a key, only its presence counts. */
function planOf({ variables, merged }: ClaudeSettings, mayAskClient: boolean): string | undefined {
  const isSet = (name: string): boolean => Boolean(variables.get(name)?.value);
  const onPlatform = [...variables].some(([name, { value }]) => PLATFORM_VARIABLE.test(name) && isOn(value));
  if (onPlatform || merged.apiKeyHelper || KEY_VARIABLES.some(isSet)) return undefined;
  if (isSet("CLAUDE_CODE_OAUTH_TOKEN")) return variables.get("CLAUDE_CODE_SUBSCRIPTION_TYPE")?.value;
  const state = stateFile();
  const named = state && asString(stateMember(state, "oauthAccount", "organizationType"));
  const isSignedIn =
    fs.existsSync(path.join(clientFolders()[0]!, ".credentials.json")) ||
    (state !== undefined && stateMember(state, "oauthAccount", "organizationUuid") !== undefined);
  return (mayAskClient && isSignedIn ? askForPlan() : undefined) ?? named?.replace(/^claude_/, "");
}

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
