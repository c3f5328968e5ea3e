// Plans and makes a diet's changes: some in the client's settings, and the rest in a small plugin that those load.
import fs from "node:fs";
import path from "node:path";
import { LaganError, unlessFault } from "../../../base/errors.ts";
import { asString } from "../../../base/json.ts";
import { dietFolder } from "../../../store/home.ts";
import {
  readIntactChanges,
  withSettingsLock,
  type ClientSetting,
} from "../../../store/journals/settings-changes.ts";
import type { ChosenItem, Diet } from "../../diet.ts";
import type { PluginSource } from "../../setup/program-folder.ts";
import { userSettingsFile } from "../locate.ts";
import type { DietSetup } from "../plugin-files.ts";
import { readClaudeSettings } from "../settings.ts";
import { PLUGIN_DIRS, PLUGIN_DIRS_KEYS, readDietSetup } from "./diet-setup.ts";
import { findPluginName, levers } from "./levers.ts";
import { writeDietPlugin } from "./plugin-folder.ts";
import { addSettings, readSetting, SettingsDraft, undoSettings } from "./settings-edits.ts";

interface DietPlan extends ReturnType<Diet["plan"]> {
  /** Undefined if the settings do it all. */
  readonly plugin: DietSetup | undefined;
}

/** The setting that adds the diet's folder to those that the client loads plugins from. None if it is there. */
function planPluginSetting(home: string, file: string): ClientSetting[] {
  const keys = PLUGIN_DIRS_KEYS;
  const own = asString(readSetting(file, keys));
  const known = readClaudeSettings().variables.get(PLUGIN_DIRS);
  if (known?.managed)
    throw new LaganError(`${known.where} sets ${PLUGIN_DIRS}, so lagan cannot load its plugin.`, "refused");
  const folders = (own ?? process.env[PLUGIN_DIRS])?.split(path.delimiter) ?? [];
  if (own !== undefined && folders.includes(dietFolder(home))) return [];
  const others = folders.filter((folder) => folder !== "" && folder !== dietFolder(home));
  return [{ keys, value: [...others, dietFolder(home)].join(path.delimiter), replaces: own }];
}

/** Throws if the settings cannot be parsed, or the record of changes to them is damaged. */
function planDiet(home: string, items: readonly ChosenItem[]): DietPlan {
  const file = userSettingsFile();
  // These two are read only so that they throw now, before the user is asked.
  readSetting(file, []);
  readIntactChanges(home);
  const settings = items.flatMap(({ setting }) => setting ?? []);
  if (settings.length === items.length) return { file, settings, plugin: undefined };
  const byPlugin = (kind: string): string[] =>
    items.flatMap((item) => (item.kind === kind && !item.setting ? item.name : []));
  const { deferred, shortened } = readDietSetup(home);
  return {
    file,
    settings: [...settings, ...planPluginSetting(home, file)],
    plugin: {
      version: 1,
      deferred: [...new Set([...deferred, ...byPlugin("tool")])],
      shortened: [...new Set([...shortened, ...byPlugin("skill")])],
    },
  };
}

/** Plans again under the lock, since another lagan may have changed the settings while the user was asked. */
function applyDiet(source: PluginSource, items: readonly ChosenItem[]): void {
  const { home } = source;
  withSettingsLock(home, () => {
    const { file, settings, plugin } = planDiet(home, items);
    const earlier = readDietSetup(home);
    if (plugin) writeDietPlugin(source, plugin);
    try {
      addSettings(home, "diet", file, settings);
    } catch (error) {
      if (plugin) unlessFault(() => writeDietPlugin(source, earlier));
      throw error;
    }
  });
}

/** The diet's folder is lagan's whatever the record says. Returns whether the settings still loaded it. */
function unloadPlugin(home: string): boolean {
  const draft = unlessFault(() => new SettingsDraft(userSettingsFile(), []));
  if (!draft?.removePluginFolder(dietFolder(home))) return false;
  draft.write();
  return true;
}

export function undoDiet(home: string): (readonly string[])[] {
  if (!fs.existsSync(home)) return unloadPlugin(home) ? [PLUGIN_DIRS_KEYS] : [];
  return withSettingsLock(home, () => {
    const undone: (readonly string[])[] = [];
    try {
      undone.push(...undoSettings(home, "diet").map(({ keys }) => keys));
    } finally {
      if (unloadPlugin(home)) undone.push(PLUGIN_DIRS_KEYS);
    }
    return undone;
  });
}

export const diet: Diet = {
  levers,
  findPlugin: findPluginName,
  plan: planDiet,
  apply: applyDiet,
  undo: undoDiet,
};
