// Installs and removes the plugin through Claude Code's own commands.
import fs from "node:fs";
import { LaganError, unlessFault } from "../../base/errors.ts";
import { asArray, asObject, type JsonObject } from "../../base/json.ts";
import { askClient, CLAUDE_CODE } from "../../clients/claude-code/launch.ts";
import type { PluginOptions } from "../../clients/claude-code/plugin-setup.ts";
import { isPluginInstalled, marketplaceFolder } from "../../store/home.ts";
import { realPath } from "../../system/files.ts";
import { askForJson } from "../../system/programs.ts";
import { PLUGIN_ID, PLUGIN_NAME, writeMarketplace, type PluginSource } from "./plugin-folder.ts";
import { retireProgramCopy, spareProgramCopies } from "./program-copies.ts";

const list = (...args: string[]): (JsonObject | undefined)[] =>
  asArray(askForJson(CLAUDE_CODE, ["plugin", ...args, "list", "--json"])).map(asObject);
const findMarketplace = (): JsonObject | undefined =>
  list("marketplace").find((entry) => entry?.name === PLUGIN_NAME);
const findPlugin = (): JsonObject | undefined => list().find((entry) => entry?.id === PLUGIN_ID);

export const isPluginEnabled = (): boolean => findPlugin()?.enabled === true;

/** Returns whether it was installed already. */
function register(folder: string): boolean {
  const known = findMarketplace();
  const moved = known && realPath(String(known.path)) !== realPath(folder);
  if (moved) askClient(["plugin", "marketplace", "remove", PLUGIN_NAME]);
  if (!known || moved) askClient(["plugin", "marketplace", "add", folder]);
  const before = findPlugin();
  if (!before) askClient(["plugin", "install", PLUGIN_ID]);
  else if (before.enabled === false) askClient(["plugin", "enable", PLUGIN_ID]);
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
    wasInstalled = register(folder);
  } catch (error) {
    // Other commands take the folder for a plugin that runs.
    if (isFirst) {
      unlessFault(() => findMarketplace() && askClient(["plugin", "marketplace", "remove", PLUGIN_NAME]));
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
  if (findMarketplace()) askClient(["plugin", "marketplace", "remove", PLUGIN_NAME]);
  if (wasInstalled && findPlugin()) askClient(["plugin", "uninstall", PLUGIN_ID]);
  fs.rmSync(marketplaceFolder(home), { recursive: true, force: true });
  return wasInstalled;
}
