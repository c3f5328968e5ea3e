// Claude Code's `Installer`: a plugin, which its own commands register, and a status line.
import { unlessFault } from "../../../base/errors.ts";
import { isPluginInstalled } from "../../../store/home.ts";
import type { Installer } from "../../setup/installer.ts";
import { requireHooks } from "../launch.ts";
import { barReason, barWords, pluginBar } from "../plugin-bar.ts";
import { installedChecks } from "./checks.ts";
import { undoDiet } from "./diet.ts";
import { installedOptions, installPlugin, isPluginTurnedOff, uninstallPlugin } from "./install.ts";
import { PLUGIN_ID, runFolder } from "./plugin-folder.ts";
import { undoSettings } from "./settings-edits.ts";
import { statusLine } from "./status-line.ts";

const WITHOUT_HOOKS =
  'Upgrade it, cut between sessions with "lagan trim --resume", or cut through the proxy with "lagan run --optimize claude".';

const COSTS = [
  "The model loses its earlier thinking, from the first cut block on.",
  "/rewind lists earlier prompts twice; the first copy restores code.",
  "The transcript file grows by a copy of the remaining conversation.",
];

export const installer: Installer = {
  requireClient: () => requireHooks(WITHOUT_HOOKS),
  isInstalled: isPluginInstalled,
  options: installedOptions,
  install: (source, options) => ({
    kind: "plugin",
    ...installPlugin(source, options),
    enableCommand: isPluginTurnedOff() ? `claude plugin enable ${PLUGIN_ID}` : undefined,
    costs: COSTS,
  }),
  uninstall(home, faults) {
    try {
      return { wasInstalled: uninstallPlugin(home) };
    } finally {
      unlessFault(() => undoDiet(home), faults);
      unlessFault(() => undoSettings(home), faults);
    }
  },
  checks: installedChecks,
  forOneRun(source, options, args) {
    const folder = runFolder(source, options);
    return { folder, args: ["--plugin-dir", folder, ...args] };
  },
  bar(launching) {
    const bar = pluginBar(launching);
    return bar && { reason: barReason(bar), words: barWords(bar) };
  },
  statusLine,
};
