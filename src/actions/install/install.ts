// Installs and removes the plugin through Claude Code's own commands, so that lagan never edits its settings.
import fs from "node:fs";
import { LaganError } from "../../base/errors.ts";
import { asArray, asObject, type JsonObject } from "../../base/json.ts";
import { askClient, CLAUDE_CODE } from "../../clients/claude-code/launch.ts";
import type { PluginOptions } from "../../clients/claude-code/plugin-setup.ts";
import { marketplaceFolder } from "../../store/home.ts";
import { realPath } from "../../system/files.ts";
import { askForJson } from "../../system/programs.ts";
import { PLUGIN_ID, PLUGIN_NAME, writeMarketplace, type PluginSource } from "./plugin-folder.ts";

const list = (...args: string[]): (JsonObject | undefined)[] =>
  asArray(askForJson(CLAUDE_CODE, ["plugin", ...args, "list", "--json"])).map(asObject);
const findMarketplace = (): JsonObject | undefined =>
  list("marketplace").find((entry) => entry?.name === PLUGIN_NAME);
const findPlugin = (): JsonObject | undefined => list().find((entry) => entry?.id === PLUGIN_ID);

export function installPlugin(
  source: PluginSource,
  options: PluginOptions,
): { folder: string; wasInstalled: boolean } {
  const folder = writeMarketplace(source, options);
  const known = findMarketplace();
  const moved = known && realPath(String(known.path)) !== realPath(folder);
  if (moved) askClient(["plugin", "marketplace", "remove", PLUGIN_NAME]);
  if (!known || moved) askClient(["plugin", "marketplace", "add", folder]);
  const before = findPlugin();
  if (!before) askClient(["plugin", "install", PLUGIN_ID]);
  else if (before.enabled === false) askClient(["plugin", "enable", PLUGIN_ID]);
  if (findPlugin()?.enabled !== true)
    throw new LaganError("Claude Code does not list the plugin as enabled; a managed setting may forbid it.");
  return { folder, wasInstalled: before !== undefined };
}

/** Returns whether it was installed. What it cut stays in the store. */
export function uninstallPlugin(home: string): boolean {
  const wasInstalled = findPlugin() !== undefined;
  if (wasInstalled) askClient(["plugin", "uninstall", PLUGIN_ID]);
  if (findMarketplace()) askClient(["plugin", "marketplace", "remove", PLUGIN_NAME]);
  fs.rmSync(marketplaceFolder(home), { recursive: true, force: true });
  return wasInstalled;
}
