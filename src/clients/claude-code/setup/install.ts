// Installs and removes the plugin through Claude Code's own commands.
import fs from "node:fs";
import { LaganError, unlessFault } from "../../../base/errors.ts";
import { asArray, asObject, type JsonObject } from "../../../base/json.ts";
import { PLUGIN_NAME, type PluginSource } from "../../setup/program-folder.ts";
import { CLAUDE_CODE } from "../launch.ts";
import { userSettingsFile } from "../locate.ts";
import type { PluginOptions } from "../../setup/plugin-setup.ts";
import type { Options } from "../../../core/options.ts";
import { installedSetupFile, isPluginInstalled, marketplaceFolder } from "../../../store/home.ts";
import { readWhole, realPath } from "../../../system/files.ts";
import { askForJson } from "../../../system/programs.ts";
import { ENABLED_KEYS, runPluginCommand } from "./plugin-commands.ts";
import { PLUGIN_ID, writeMarketplace } from "./plugin-folder.ts";
import { retireProgramCopy, spareProgramCopies } from "../../setup/program-copies.ts";
import { optionsInSetup } from "../../setup/remembered-options.ts";
import { settingIn } from "./settings-edits.ts";

const list = (...args: string[]): (JsonObject | undefined)[] =>
  asArray(askForJson(CLAUDE_CODE, ["plugin", ...args, "list", "--json"])).map(asObject);
const findMarketplace = (): JsonObject | undefined =>
  list("marketplace").find((entry) => entry?.name === PLUGIN_NAME);
const findPlugin = (): JsonObject | undefined => list().find((entry) => entry?.id === PLUGIN_ID);

export const isPluginEnabled = (): boolean => findPlugin()?.enabled === true;

/** The user has disabled the plugin in the client, and installing again leaves it so. */
export const isPluginTurnedOff = (): boolean =>
  unlessFault(() => settingIn(userSettingsFile(), ENABLED_KEYS)) === false;

/** Those that the plugin was installed with. Undefined if they cannot be read. */
export function installedOptions(home: string): Options | undefined {
  const file = installedSetupFile(home);
  return fs.existsSync(file) ? optionsInSetup(readWhole(file).toString()) : {};
}

/** Returns whether it was installed already. */
function register(home: string, folder: string): boolean {
  const known = findMarketplace();
  const moved = known && realPath(String(known.path)) !== realPath(folder);
  if (moved) runPluginCommand(home, "marketplace", "remove", PLUGIN_NAME);
  if (!known || moved) runPluginCommand(home, "marketplace", "add", folder);
  const before = findPlugin();
  if (before && isPluginTurnedOff()) return true;
  if (!before) runPluginCommand(home, "install", PLUGIN_ID);
  else if (before.enabled === false) runPluginCommand(home, "enable", PLUGIN_ID);
  if (!isPluginEnabled())
    throw new LaganError("Claude Code does not list the plugin as enabled; a managed setting may forbid it.");
  return before !== undefined;
}

export function installPlugin(
  source: PluginSource,
  options: PluginOptions,
): { folder: string; wasInstalled: boolean } {
  const isFirst = !isPluginInstalled(source.home);
  const folder = writeMarketplace(source, options);
  let wasInstalled: boolean;
  try {
    wasInstalled = register(source.home, folder);
  } catch (error) {
    // Other commands take the folder for a plugin that runs.
    if (isFirst) {
      unlessFault(
        () => findMarketplace() && runPluginCommand(source.home, "marketplace", "remove", PLUGIN_NAME),
      );
      fs.rmSync(folder, { recursive: true, force: true });
    }
    throw error;
  }
  const { spare, latest } = spareProgramCopies(source.home);
  for (const copy of spare) retireProgramCopy(copy, latest);
  return { folder, wasInstalled };
}

/** Returns whether it was installed. What it cut stays in the store. */
export function uninstallPlugin(home: string): boolean {
  const wasInstalled = findPlugin() !== undefined;
  // That takes the plugin with it, where "plugin uninstall" would leave a note in the client's state that it was declined.
  if (findMarketplace()) runPluginCommand(home, "marketplace", "remove", PLUGIN_NAME);
  if (wasInstalled && findPlugin()) runPluginCommand(home, "uninstall", PLUGIN_ID);
  fs.rmSync(marketplaceFolder(home), { recursive: true, force: true });
  return wasInstalled;
}
