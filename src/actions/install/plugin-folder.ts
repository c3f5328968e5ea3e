// Lays the plugin out in lagan's own folder, with a copy of the program. The client runs a plugin
// from where it was added, so it must not be anywhere that an upgrade of lagan replaces.
import fs from "node:fs";
import path from "node:path";
import {
  DIET_FILE,
  PROBE_FILE,
  type DietSetup,
  type ProbeSetup,
} from "../../clients/claude-code/plugin-files.ts";
import { ID_SLOT, SETUP_FILE, type PluginOptions, type Setup } from "../../clients/setup/plugin-setup.ts";
import { recallCommand } from "../../sessions/recall-command.ts";
import { dietFolder, marketplaceFolder, pluginRunsFolder, programFolder } from "../../store/home.ts";
import { digestOf } from "../../system/content.ts";
import { writeWhole } from "../../system/drafts.ts";
import { attempt, listFolder, readWhole } from "../../system/files.ts";
import { lastingNode } from "./lasting-node.ts";

export const PLUGIN_NAME = "lagan";
export const PLUGIN_ID = `${PLUGIN_NAME}@${PLUGIN_NAME}`;
const HELPER_TIMEOUT_MS = 20_000;
const SETUP_LEAD = "const LAGAN_SETUP = ";
const HOOKS_FILE = "plugin-hooks.js";
const DESCRIPTION = "Cuts old tool output from the live session when that pays, and keeps it for recall.";

export interface PluginSource {
  /** The folder of the running program. */
  readonly programDir: string;
  readonly version: string;
  readonly home: string;
}

const json = (value: object): string => `${JSON.stringify(value, undefined, 2)}\n`;
const shortDigest = (text: string): string => digestOf(Buffer.from(text)).slice(0, 12);

const holds = (file: string, content: Buffer | string): boolean =>
  fs.existsSync(file) && readWhole(file).equals(Buffer.from(content));

/** Writes only if the content differs, since the client reloads a plugin whose files change. */
function writeIfChanged(file: string, content: Buffer | string): void {
  if (!holds(file, content)) writeWhole(file, content);
}

const filesOf = (programDir: string): string[] =>
  listFolder(programDir)
    .flatMap((entry) => (entry.isFile() ? entry.name : []))
    .toSorted();

/** Whether the folder holds the whole of that program, unchanged. */
export const isCopyOf = (folder: string, programDir: string): boolean =>
  filesOf(programDir).every((name) => holds(path.join(folder, name), readWhole(path.join(programDir, name))));

/** Each build gets a folder of its own, so that running sessions and the commands in old pointers survive an upgrade. */
function copyProgram({ programDir, version, home }: PluginSource): string {
  const files = filesOf(programDir);
  const contents = files.map((name) =>
    attempt(`read ${programDir}`, () => fs.readFileSync(path.join(programDir, name))),
  );
  const folder = path.join(programFolder(home), `${version}-${shortDigest(contents.map(digestOf).join())}`);
  if (programDir.startsWith(programFolder(home))) return programDir;
  for (const [i, name] of files.entries()) writeIfChanged(path.join(folder, name), contents[i]!);
  writeIfChanged(path.join(folder, "package.json"), json({ type: "module" }));
  return folder;
}

const recallCommandIn = (program: string, home: string): string =>
  recallCommand(path.join(program, "lagan.js"), home, lastingNode(home))(ID_SLOT);

/** A shell command that recalls `ID_SLOT`, and goes on working after lagan is upgraded. */
export function lastingRecallCommand(source: PluginSource): string {
  return recallCommandIn(copyProgram(source), source.home);
}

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

function setupOf(source: PluginSource, kind: Setup["kind"], options: PluginOptions): Setup {
  const program = copyProgram(source);
  return {
    version: 1,
    kind,
    node: process.execPath,
    helper: path.join(program, "plugin-helper.js"),
    home: source.home,
    timeoutMs: HELPER_TIMEOUT_MS,
    recallCommand: recallCommandIn(program, source.home),
    options,
  };
}

/** The whole of the module that pi or opencode loads. */
export function extensionText(
  source: PluginSource,
  client: string,
  kind: Setup["kind"],
  options: PluginOptions,
): string {
  const code = readWhole(path.join(source.programDir, `${client}-extension.js`)).toString();
  return `${SETUP_LEAD}${JSON.stringify(setupOf(source, kind, options))};\n${code}`;
}

/** The JSON of the `Setup` at the head of that module. */
export const setupInExtension = (text: string): string =>
  new RegExp(`^${SETUP_LEAD}([^\\r\\n]*);`, "m").exec(text)?.[1] ?? "";

/** A folder with that module, for one run. Runs with the same options share it. */
export function extensionFolder(source: PluginSource, client: string, options: PluginOptions): string {
  const text = extensionText(source, client, "run", options);
  const folder = path.join(pluginRunsFolder(source.home), shortDigest(text));
  writeIfChanged(path.join(folder, "index.js"), text);
  writeIfChanged(
    path.join(folder, "package.json"),
    json({ name: PLUGIN_NAME, type: "module", main: "index.js" }),
  );
  return folder;
}

/** The words that start lagan, also after it or Node is upgraded. */
export const lastingProgram = (source: PluginSource): [node: string, entry: string] => [
  lastingNode(source.home),
  path.join(copyProgram(source), "lagan.js"),
];

/** The program and arguments that serve lagan's tools over MCP, also after an upgrade. */
export const serverCommand = (source: PluginSource): string[] => [
  ...lastingProgram(source),
  "mcp",
  "--home",
  source.home,
];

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
