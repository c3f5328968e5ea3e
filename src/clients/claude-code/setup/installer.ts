// Claude Code's `Installer`: a plugin, which its own commands register, and a status line.
import fs from "node:fs";
import { LaganError, unlessFault } from "../../../base/errors.ts";
import { installedSetupFile, isPluginInstalled, marketplaceFolder } from "../../../store/home.ts";
import { readWhole, realPath } from "../../../system/files.ts";
import type { Installed, Installer } from "../../setup/installer.ts";
import type { PluginOptions } from "../../setup/plugin-setup.ts";
import { PLUGIN_NAME, type PluginSource } from "../../setup/program-folder.ts";
import { parseSetupOptions } from "../../setup/remembered-options.ts";
import { requireHooks } from "../launch.ts";
import { pluginBar } from "../plugin-bar.ts";
import { checkInstalled } from "./checks.ts";
import { undoDiet } from "./diet.ts";
import {
  findMarketplace,
  findPlugin,
  isPluginEnabled,
  isPluginTurnedOff,
  runPluginCommand,
} from "./plugin-commands.ts";
import { PLUGIN_ID, writeRunPlugin, writeMarketplace } from "./plugin-folder.ts";
import { undoSettings } from "./settings-edits.ts";
import { statusLine } from "./status-line.ts";

const WITHOUT_HOOKS =
  'Upgrade it, cut between sessions with "lagan trim --resume", or cut through the proxy with "lagan run --optimize claude".';

const COSTS = [
  "The model loses its earlier thinking, from the first cut block on.",
  "/rewind lists earlier prompts twice; the first copy restores code.",
  "The transcript file grows by a copy of the remaining conversation.",
];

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

function removeMarketplace(home: string): void {
  if (findMarketplace()) runPluginCommand(home, "marketplace", "remove", PLUGIN_NAME);
}

function install(source: PluginSource, options: PluginOptions): Installed {
  const { home } = source;
  const isFirst = !isPluginInstalled(home);
  const folder = writeMarketplace(source, options);
  let wasInstalled: boolean;
  try {
    wasInstalled = register(home, folder);
  } catch (error) {
    // Other commands would take the folder for a plugin that runs.
    if (isFirst) {
      unlessFault(() => removeMarketplace(home));
      fs.rmSync(folder, { recursive: true, force: true });
    }
    throw error;
  }
  const enableCommand = isPluginTurnedOff() ? `claude plugin enable ${PLUGIN_ID}` : undefined;
  return { kind: "plugin", folder, wasInstalled, enableCommand, costs: COSTS };
}

export const installer: Installer = {
  requireClient: () => requireHooks(WITHOUT_HOOKS),
  isInstalled: isPluginInstalled,
  options(home) {
    const file = installedSetupFile(home);
    return fs.existsSync(file) ? parseSetupOptions(readWhole(file).toString()) : {};
  },
  install,
  uninstall(home, faults) {
    try {
      const wasInstalled = findPlugin() !== undefined;
      // This takes the plugin with it, where "plugin uninstall" would leave a note in the client's state that it was declined.
      removeMarketplace(home);
      if (wasInstalled && findPlugin()) runPluginCommand(home, "uninstall", PLUGIN_ID);
      fs.rmSync(marketplaceFolder(home), { recursive: true, force: true });
      return { wasInstalled };
    } finally {
      unlessFault(() => undoDiet(home), faults);
      unlessFault(() => undoSettings(home), faults);
    }
  },
  checks: checkInstalled,
  forOneRun(source, options, args) {
    const folder = writeRunPlugin(source, options);
    return { folder, args: ["--plugin-dir", folder, ...args] };
  },
  bar: pluginBar,
  statusLine,
};
