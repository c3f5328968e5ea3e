// Plans and makes a diet's changes: some in the client's settings, and the rest in a small plugin that those load.
import path from "node:path";
import { LaganError } from "../../base/errors.ts";
import { asString } from "../../base/json.ts";
import { userSettingsFile } from "../../clients/claude-code/locate.ts";
import type { DietSetup } from "../../clients/claude-code/plugin-setup.ts";
import { readClaudeSettings } from "../../clients/claude-code/settings.ts";
import { PLUGIN_DIRS, readDietSetup } from "../../sessions/diet-setup.ts";
import { dietFolder } from "../../store/home.ts";
import type { Setting } from "../../store/journals/settings-changes.ts";
import { writeDietPlugin, type PluginSource } from "./plugin-folder.ts";
import { addSettings, settingIn } from "./settings-edits.ts";

interface Chosen {
  readonly kind: string;
  readonly name: string;
  readonly setting?: Setting;
}

export interface DietPlan {
  readonly file: string;
  readonly settings: readonly Setting[];
  /** Undefined if the settings do it all. */
  readonly plugin: DietSetup | undefined;
}

/** The folders that the variable names already stay in it. */
function loadingPlugin(home: string, file: string): Setting[] {
  const keys = ["env", PLUGIN_DIRS];
  const [own, known] = [asString(settingIn(file, keys)), readClaudeSettings([]).variables.get(PLUGIN_DIRS)];
  if (known?.managed)
    throw new LaganError(`${known.where} sets ${PLUGIN_DIRS}, so lagan cannot load its plugin.`, "refused");
  const folders = (own ?? process.env[PLUGIN_DIRS] ?? "").split(path.delimiter).filter(Boolean);
  const value = [...new Set([...folders, dietFolder(home)])].join(path.delimiter);
  return value === own ? [] : [{ keys, value, replaces: own }];
}

/** Throws if the settings cannot be parsed. */
export function planDiet(home: string, items: readonly Chosen[]): DietPlan {
  const file = userSettingsFile();
  settingIn(file, []);
  const settings = items.flatMap(({ setting }) => setting ?? []);
  if (settings.length === items.length) return { file, settings, plugin: undefined };
  const byPlugin = (kind: string): string[] =>
    items.flatMap((item) => (item.kind === kind && !item.setting ? item.name : []));
  const { deferred, shortened } = readDietSetup(home);
  return {
    file,
    settings: [...settings, ...loadingPlugin(home, file)],
    plugin: {
      version: 1,
      deferred: [...deferred, ...byPlugin("tool")],
      shortened: [...shortened, ...byPlugin("skill")],
    },
  };
}

export function applyDiet(source: PluginSource, { file, settings, plugin }: DietPlan): void {
  if (plugin) writeDietPlugin(source, plugin);
  addSettings(source.home, "diet", file, settings);
}
