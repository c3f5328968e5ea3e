// Chooses for each item the gentlest of Claude Code's levers that works.
import { asObject, valueAt } from "../../base/json.ts";
import { plural } from "../../base/text.ts";
import { DAY_MS } from "../../base/time.ts";
import type { PluginBar } from "../../clients/claude-code/plugin-bar.ts";
import { RECALL_TOOL } from "../../clients/setup/plugin-setup.ts";
import type { ClaudeSettings } from "../../clients/claude-code/settings.ts";
import type { OfferKind } from "../../clients/offers.ts";
import type { Setting } from "../../store/journals/settings-changes.ts";

export type ItemKind = OfferKind | "plugin";

export interface Lever {
  /** `defer` and `shorten` keep it reachable. `show` is for the user's own text. */
  readonly action: "defer" | "shorten" | "turn-off" | "show" | "keep";
  readonly why: string;
  /** Absent where the diet's plugin makes the change. */
  readonly setting?: Setting;
}

export interface Judged {
  readonly kind: ItemKind;
  readonly name: string;
  readonly sessions: number;
  readonly sessionsUsing: number;
  readonly lastUsedAt: number;
  readonly isCurrent: boolean;
  readonly isDefinition: boolean;
  readonly builtIn: boolean;
  readonly savedUsd: number;
}

export interface Circumstances {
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

export const ENOUGH_SESSIONS = 20;
const LATELY_MS = 14 * DAY_MS;
const RARE_SHARE = 0.1;
/** Everyday work needs these at once, or needs them to reach what is deferred, shortened or cut. */
const ESSENTIAL = new Set([
  ..."Bash PowerShell Read Edit Write Glob Grep Agent Task Skill ToolSearch StructuredOutput".split(" "),
  RECALL_TOOL,
]);

const keep = (why: string): Lever => ({ action: "keep", why });

/** The plugin that an item comes with, by the client's way of naming it. */
export function pluginOf({ kind, name }: Pick<Judged, "kind" | "name">): string | undefined {
  if (kind === "mcp") return /^plugin[:_]([^:_]+)[:_]/.exec(name)?.[1];
  return kind === "skill" || kind === "agent" ? /^([^:]+):/.exec(name)?.[1] : undefined;
}

function isManaged({ kind, name }: Judged, { managed }: Circumstances["settings"]): boolean {
  const quoted = JSON.stringify(kind === "agent" ? `Agent(${name})` : name);
  const plugin = kind === "plugin" ? name : pluginOf({ kind, name });
  return managed.some(
    ({ skillOverrides, permissions, allowedMcpServers, managedMcpServers, enabledPlugins }) => {
      const naming =
        { skill: skillOverrides, mcp: [allowedMcpServers, managedMcpServers] }[kind as string] ?? permissions;
      return (
        JSON.stringify(naming ?? {}).includes(quoted) ||
        (plugin !== undefined && idOf(plugin, enabledPlugins) !== undefined)
      );
    },
  );
}

const idOf = (plugin: string, enabled: unknown): string | undefined =>
  Object.keys(asObject(enabled) ?? {}).find((id) => id.startsWith(`${plugin}@`));

function turningOff({ kind, name, builtIn }: Judged, { merged }: Circumstances["settings"]): Lever {
  const id = kind === "plugin" ? idOf(name, merged.enabledPlugins) : undefined;
  if (kind === "plugin" && !id) return keep("no setting of yours enables it");
  // The client's own features start these.
  if (builtIn || name === "general-purpose" || (kind !== "agent" && name === "lagan"))
    return keep("built in");
  const setting: Setting = id
    ? { keys: ["enabledPlugins", id], value: false, replaces: true }
    : kind === "mcp"
      ? { keys: ["deniedMcpServers"], value: { serverName: name }, inList: true }
      : { keys: ["permissions", "deny"], value: `Agent(${name})`, inList: true };
  const isOff = [valueAt(merged, setting.keys)]
    .flat()
    .some((each) => JSON.stringify(each) === JSON.stringify(setting.value));
  return isOff ? keep("turned off already") : { action: "turn-off", why: "never used", setting };
}

export function leverFor(
  item: Judged,
  { now, settings, bar, hasToolSearch, skillsOverBudget, handled }: Circumstances,
): Lever {
  const { kind, name, sessions, sessionsUsing } = item;
  if (kind === "instructions" || kind === "hook") return { action: "show", why: "your own" };
  if (!item.isCurrent) return keep("no longer offered");
  if (isManaged(item, settings)) return keep("a managed setting decides");
  if (item.lastUsedAt > now - LATELY_MS) return keep("used lately");
  if (sessionsUsing > (kind === "tool" ? sessions * RARE_SHARE : 0)) return keep("in use");
  if (handled.includes(`${kind} ${name}`)) return keep("done already");
  if (kind === "tool" && (ESSENTIAL.has(name) || !item.isDefinition))
    return keep(item.isDefinition ? "essential" : "deferred already");
  if (sessions < ENOUGH_SESSIONS) return keep(`offered in only ${plural(sessions, "session")}`);
  if (kind !== "tool" && kind !== "skill") return turningOff(item, settings);

  // Hiding a skill altogether can move its text into a tool, and the setting does not reach a plugin's skill.
  if (kind === "skill" && pluginOf(item) === undefined) {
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
