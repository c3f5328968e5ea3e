// Keeps a copy of the program in lagan's own folder. A client runs a plugin or a server from where it was added,
// so that must not be anywhere that an upgrade of lagan replaces.
import fs from "node:fs";
import path from "node:path";
import { ID_SLOT, type PluginOptions, type Setup } from "./plugin-setup.ts";
import { recallCommand } from "./recall-command.ts";
import { programFolder } from "../../store/home.ts";
import { digestOf } from "../../system/content.ts";
import { writeWhole } from "../../system/drafts.ts";
import { attempt, listFolder, readWhole } from "../../system/files.ts";
import { lastingNode } from "./lasting-node.ts";

export const PLUGIN_NAME = "lagan";
const HELPER_TIMEOUT_MS = 20_000;

export interface PluginSource {
  /** The folder of the running program. */
  readonly programDir: string;
  readonly version: string;
  readonly home: string;
}

export const json = (value: object): string => `${JSON.stringify(value, undefined, 2)}\n`;
export const shortDigest = (text: string): string => digestOf(Buffer.from(text)).slice(0, 12);

const holds = (file: string, content: Buffer | string): boolean =>
  fs.existsSync(file) && readWhole(file).equals(Buffer.from(content));

/** Writes only if the content differs, since the client reloads a plugin whose files change. */
export function writeIfChanged(file: string, content: Buffer | string): void {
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

export function setupOf(source: PluginSource, kind: Setup["kind"], options: PluginOptions): Setup {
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
