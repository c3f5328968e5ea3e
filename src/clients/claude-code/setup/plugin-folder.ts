// Lays Claude Code's plugins out in lagan's own folder.
import fs from "node:fs";
import path from "node:path";
import {
  json,
  PLUGIN_NAME,
  setupOf,
  shortDigest,
  writeIfChanged,
  type PluginSource,
} from "../../setup/program-folder.ts";
import { DIET_FILE, PROBE_FILE, type DietSetup, type ProbeSetup } from "../plugin-files.ts";
import { SETUP_FILE, type PluginOptions, type Setup } from "../../setup/plugin-setup.ts";
import { dietFolder, marketplaceFolder, pluginRunsFolder } from "../../../store/home.ts";

export const PLUGIN_ID = `${PLUGIN_NAME}@${PLUGIN_NAME}`;
const HOOKS_FILE = "plugin-hooks.js";
const DESCRIPTION = "Cuts old tool output from the live session when that pays, and keeps it for recall.";

function writePlugin(
  folder: string,
  hooksFile: string,
  about: Readonly<Record<"name" | "version" | "description", string>>,
): void {
  writeIfChanged(path.join(folder, "hooks", "register.js"), fs.readFileSync(hooksFile));
  writeIfChanged(path.join(folder, "hooks", "hooks.json"), json({ modules: ["./register.js"] }));
  writeIfChanged(
    path.join(folder, ".claude-plugin", "plugin.json"),
    json({ ...about, author: { name: "The lagan authors" }, license: "MIT" }),
  );
}

/** Lays out the plugin for one run of a probe. */
export function probeFolder(
  folder: string,
  { programDir, version }: PluginSource,
  setup: ProbeSetup,
): string {
  writeIfChanged(path.join(folder, PROBE_FILE), json(setup));
  writePlugin(folder, path.join(programDir, "probe-hooks.js"), {
    name: "lagan-probe",
    version,
    description: "Runs one probe.",
  });
  return folder;
}

export function writeDietPlugin({ programDir, version, home }: PluginSource, setup: DietSetup): void {
  writeIfChanged(path.join(dietFolder(home), DIET_FILE), json(setup));
  writePlugin(dietFolder(home), path.join(programDir, "diet-hooks.js"), {
    name: "lagan-diet",
    version,
    description: "Keeps rarely used tools and skills reachable, but out of every request.",
  });
}

function layOut(
  folderFor: (setup: string) => string,
  source: PluginSource,
  kind: Setup["kind"],
  options: PluginOptions,
): string {
  const setup = setupOf(source, kind, options);
  const folder = folderFor(json(setup));
  writeIfChanged(path.join(folder, SETUP_FILE), json(setup));
  writePlugin(folder, path.join(source.programDir, HOOKS_FILE), {
    name: PLUGIN_NAME,
    version: source.version,
    description: DESCRIPTION,
  });
  return folder;
}

/** A folder for `--plugin-dir`. Runs with the same options share it. */
export function runFolder(source: PluginSource, options: PluginOptions): string {
  return layOut(
    (setup) => path.join(pluginRunsFolder(source.home), shortDigest(setup)),
    source,
    "run",
    options,
  );
}

/** A marketplace that holds the one plugin. */
export function writeMarketplace(source: PluginSource, options: PluginOptions): string {
  const folder = marketplaceFolder(source.home);
  layOut(() => path.join(folder, PLUGIN_NAME), source, "installed", options);
  const plugins = [{ name: PLUGIN_NAME, source: `./${PLUGIN_NAME}`, description: DESCRIPTION }];
  writeIfChanged(
    path.join(folder, ".claude-plugin", "marketplace.json"),
    json({ name: PLUGIN_NAME, description: DESCRIPTION, owner: { name: "The lagan authors" }, plugins }),
  );
  return folder;
}
