// Chooses for each item the gentlest of Claude Code's levers that works.
//
// Three settings look as if they would help, and are never used. Hiding the bundled skills moves one's text into a tool,
// which makes the request larger, as does turning tool search off. Denying a whole tool makes a resumed session miss
// its cache and lose its thinking.
import { unlessFault } from "../../../base/errors.ts";
import { asObject, valueAt, type JsonObject } from "../../../base/json.ts";
import { plural } from "../../../base/text.ts";
import { DAY_MS } from "../../../base/time.ts";
import type { ClientSetting } from "../../../store/journals/settings-changes.ts";
import { ENOUGH_SESSIONS, type DietScene, type DietItemUsage, type DietAction } from "../../diet.ts";
import { RECALL_TOOL } from "../../setup/plugin-setup.ts";
import { pluginBar, type PluginBar } from "../plugin-bar.ts";
import { readClaudeSettings, type ClaudeSettings } from "../settings.ts";
import { readDietSetup } from "./diet-setup.ts";

interface DietLimits {
  readonly now: number;
  readonly settings: Pick<ClaudeSettings, "merged" | "managed">;
  readonly bar: PluginBar | undefined;
  /** Without ToolSearch, deferring does nothing. */
  readonly hasToolSearch: boolean;
  /** The client then gives whatever room a setting frees to other skills' descriptions. */
  readonly skillsOverBudget: boolean;
  /** What the diet's plugin already handles. */
  readonly handled: readonly string[];
}

const LATELY_MS = 14 * DAY_MS;
const RARE_SHARE = 0.1;
/** Everyday work needs these at once, or needs them to reach what is deferred, shortened or cut. */
const ESSENTIAL = new Set([
  ..."Bash PowerShell Read Edit Write Glob Grep Agent Task Skill ToolSearch StructuredOutput".split(" "),
  RECALL_TOOL,
]);

const keep = (why: string): DietAction => ({ action: "keep", why });

/** The plugin that an item comes with, by the client's way of naming it. */
export function findPluginName({ kind, name }: Pick<DietItemUsage, "kind" | "name">): string | undefined {
  if (kind === "mcp") return /^plugin[:_]([^:_]+)[:_]/.exec(name)?.[1];
  return kind === "skill" || kind === "agent" ? /^([^:]+):/.exec(name)?.[1] : undefined;
}

const findPluginId = (plugin: string, enabledPlugins: unknown): string | undefined =>
  Object.keys(asObject(enabledPlugins) ?? {}).find((id) => id.startsWith(`${plugin}@`));

/** Whether the organisation's settings name the item, or the plugin that it comes with. */
function isManaged({ kind, name }: DietItemUsage, managed: ClaudeSettings["managed"]): boolean {
  const quoted = JSON.stringify(kind === "agent" ? `Agent(${name})` : name);
  const plugin = kind === "plugin" ? name : findPluginName({ kind, name });
  return managed.some((settings) => {
    const naming =
      kind === "mcp" ? [settings.allowedMcpServers, settings.managedMcpServers] : settings.permissions;
    const isNamed = JSON.stringify([(kind === "skill" && settings.skillOverrides) || naming]).includes(
      quoted,
    );
    return isNamed || (plugin !== undefined && findPluginId(plugin, settings.enabledPlugins) !== undefined);
  });
}

/** For a plugin, an MCP server or an agent. */
function planTurningOff({ kind, name, builtIn }: DietItemUsage, merged: JsonObject): DietAction {
  const id = kind === "plugin" ? findPluginId(name, merged.enabledPlugins) : undefined;
  if (kind === "plugin" && !id) return keep("no setting of yours enables it");
  // The client's own features start these.
  if (builtIn || name === "general-purpose" || (kind !== "agent" && name === "lagan"))
    return keep("built in");
  let setting: ClientSetting = { keys: ["permissions", "deny"], value: `Agent(${name})`, inList: true };
  if (kind === "mcp") setting = { keys: ["deniedMcpServers"], value: { serverName: name }, inList: true };
  if (id) setting = { keys: ["enabledPlugins", id], value: false, replaces: true };
  const isOff = [valueAt(merged, setting.keys)]
    .flat()
    .some((each) => JSON.stringify(each) === JSON.stringify(setting.value));
  return isOff ? keep("turned off already") : { action: "turn-off", why: "never used", setting };
}

export function chooseLever(
  item: DietItemUsage,
  { now, settings, bar, hasToolSearch, skillsOverBudget, handled }: DietLimits,
): DietAction {
  const { kind, name, sessions, sessionsUsing } = item;
  if (kind === "instructions" || kind === "hook") return { action: "show", why: "your own" };
  if (!item.isCurrent) return keep("no longer offered");
  if (isManaged(item, settings.managed)) return keep("a managed setting decides");
  if (item.lastUsedAt > now - LATELY_MS) return keep("used lately");
  if (sessionsUsing > (kind === "tool" ? sessions * RARE_SHARE : 0)) return keep("in use");
  if (handled.includes(`${kind} ${name}`)) return keep("done already");
  if (kind === "tool" && (ESSENTIAL.has(name) || !item.isDefinition))
    return keep(item.isDefinition ? "essential" : "deferred already");
  if (sessions < ENOUGH_SESSIONS) return keep(`offered in only ${plural(sessions, "session")}`);
  if (kind !== "tool" && kind !== "skill") return planTurningOff(item, settings.merged);

  // Hiding a skill altogether can move its text into a tool, and the setting does not reach a plugin's skill.
  if (kind === "skill" && findPluginName(item) === undefined) {
    const setting = { keys: ["skillOverrides", name], value: "name-only" };
    if (valueAt(settings.merged, setting.keys) !== undefined) return keep("set already");
    if (!skillsOverBudget) return { action: "shorten", why: "never used", setting };
  }
  // A plugin that is barred from cutting may still defer a tool, but not reword a listing.
  if (bar && (bar.from === "loading" || kind === "skill")) return keep(`plugins are barred ${bar.cause}`);
  if (kind === "skill") return { action: "shorten", why: "never used" };
  if (!hasToolSearch) return keep("tool search is off");
  if (item.savedUsd < 0) return keep("loading it would cost more");
  return { action: "defer", why: sessionsUsing > 0 ? "rarely used" : "never used" };
}

export function levers(
  { home, now, demo, current }: DietScene,
  warnings: string[],
): (item: DietItemUsage) => DietAction {
  const bar = demo ? undefined : pluginBar({ sideloaded: true });
  const applied = readDietSetup(home);
  const deferred = bar?.from === "loading" ? [] : applied.deferred;
  const shortened = bar ? [] : applied.shortened;
  const settings = (!demo && unlessFault(readClaudeSettings, warnings)) || { merged: {}, managed: [] };
  const isChosen = (name: string): boolean =>
    shortened.includes(name) || valueAt(settings.merged, ["skillOverrides", name]) !== undefined;
  const limits = {
    now,
    settings,
    bar,
    hasToolSearch: current.some(({ name }) => name === "ToolSearch"),
    skillsOverBudget: current.some(
      ({ kind, name, tokens, nameTokens }) => kind === "skill" && tokens === nameTokens && !isChosen(name),
    ),
    handled: [...deferred.map((name) => `tool ${name}`), ...shortened.map((name) => `skill ${name}`)],
  };
  return (item) => chooseLever(item, limits);
}
