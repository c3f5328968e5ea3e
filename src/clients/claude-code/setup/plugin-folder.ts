// Lays Claude Code's plugins out in lagan's own folder.
import path from "node:path";
import { dietFolder, marketplaceFolder, pluginRunsFolder } from "../../../store/home.ts";
import { readWhole } from "../../../system/files.ts";
import { SETUP_FILE, type PluginOptions } from "../../setup/plugin-setup.ts";
import {
  formatJson,
  PLUGIN_NAME,
  prepareSetup,
  shortDigest,
  writeIfChanged,
  type PluginSource,
} from "../../setup/program-folder.ts";
import { DIET_FILE, PROBE_FILE, type DietSetup, type ProbeSetup } from "../plugin-files.ts";

export const PLUGIN_ID = `${PLUGIN_NAME}@${PLUGIN_NAME}`;
const AUTHOR = { name: "The lagan authors" };
const DESCRIPTION = "Cuts old tool output from the live session when that pays, and keeps it for recall.";

/** For each plugin, by its name: the program's file that has its hooks, and the file that it reads its setup from. */
const PLUGINS = {
  [PLUGIN_NAME]: { hooksFile: "plugin-hooks.js", setupFile: SETUP_FILE, description: DESCRIPTION },
  "lagan-probe": { hooksFile: "probe-hooks.js", setupFile: PROBE_FILE, description: "Runs one probe." },
  "lagan-diet": {
    hooksFile: "diet-hooks.js",
    setupFile: DIET_FILE,
    description: "Keeps rarely used tools and skills reachable, but out of every request.",
  },
};

/** Returns the folder. */
function writePlugin(
  name: keyof typeof PLUGINS,
  folder: string,
  source: PluginSource,
  setup: object,
): string {
  const { hooksFile, setupFile, description } = PLUGINS[name];
  const manifest = { name, version: source.version, description, author: AUTHOR, license: "MIT" };
  writeIfChanged(path.join(folder, setupFile), formatJson(setup));
  writeIfChanged(
    path.join(folder, "hooks", "register.js"),
    readWhole(path.join(source.programDir, hooksFile)),
  );
  writeIfChanged(path.join(folder, "hooks", "hooks.json"), formatJson({ modules: ["./register.js"] }));
  writeIfChanged(path.join(folder, ".claude-plugin", "plugin.json"), formatJson(manifest));
  return folder;
}

/** Lays out the plugin for one run of a probe. */
export const writeProbePlugin = (folder: string, source: PluginSource, setup: ProbeSetup): string =>
  writePlugin("lagan-probe", folder, source, setup);

export const writeDietPlugin = (source: PluginSource, setup: DietSetup): string =>
  writePlugin("lagan-diet", dietFolder(source.home), source, setup);

/** Writes a folder for `--plugin-dir`. Runs with the same options share it. */
export function writeRunPlugin(source: PluginSource, options: PluginOptions): string {
  const setup = prepareSetup(source, "run", options);
  const folder = path.join(pluginRunsFolder(source.home), shortDigest(formatJson(setup)));
  return writePlugin(PLUGIN_NAME, folder, source, setup);
}

/** The client installs plugins only from a marketplace, so this writes one that holds the one plugin. */
export function writeMarketplace(source: PluginSource, options: PluginOptions): string {
  const folder = marketplaceFolder(source.home);
  writePlugin(
    PLUGIN_NAME,
    path.join(folder, PLUGIN_NAME),
    source,
    prepareSetup(source, "installed", options),
  );
  const plugins = [{ name: PLUGIN_NAME, source: `./${PLUGIN_NAME}`, description: DESCRIPTION }];
  const manifest = { name: PLUGIN_NAME, description: DESCRIPTION, owner: AUTHOR, plugins };
  writeIfChanged(path.join(folder, ".claude-plugin", "marketplace.json"), formatJson(manifest));
  return folder;
}
