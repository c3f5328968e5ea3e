// Keeps a copy of the program in lagan's own folder. A client runs a plugin or a server from where it was added,
// so that must not be anywhere that an upgrade of lagan replaces.
import fs from "node:fs";
import path from "node:path";
import { programFolder } from "../../store/home.ts";
import { sha256Hex } from "../../system/content.ts";
import { writeWhole } from "../../system/drafts.ts";
import { listFolder, readWhole } from "../../system/files.ts";
import { lastingNode } from "./lasting-node.ts";
import { ID_SLOT, type PluginOptions, type Setup } from "./plugin-setup.ts";
import { recallCommand } from "./recall-command.ts";

export const PLUGIN_NAME = "lagan";
const HELPER_TIMEOUT_MS = 20_000;

export interface PluginSource {
  /** The folder of the running program. */
  readonly programDir: string;
  readonly version: string;
  readonly home: string;
}

export const formatJson = (value: object): string => `${JSON.stringify(value, undefined, 2)}\n`;
export const shortDigest = (text: string): string => sha256Hex(Buffer.from(text)).slice(0, 12);

const holds = (file: string, content: Buffer | string): boolean =>
  fs.existsSync(file) && readWhole(file).equals(Buffer.from(content));

/** Writes only if the content differs, since the client reloads a plugin whose files change. */
export function writeIfChanged(file: string, content: Buffer | string): void {
  if (!holds(file, content)) writeWhole(file, content);
}

const listProgramFiles = (programDir: string): string[] =>
  listFolder(programDir)
    .flatMap((entry) => (entry.isFile() ? entry.name : []))
    .toSorted();

/** Whether the folder holds the whole of that program, unchanged. */
export const holdsProgram = (folder: string, programDir: string): boolean =>
  listProgramFiles(programDir).every((name) =>
    holds(path.join(folder, name), readWhole(path.join(programDir, name))),
  );

/** Each build gets a folder of its own, so that running sessions and the commands in old pointers survive an upgrade. */
function copyProgram({ programDir, version, home }: PluginSource): string {
  if (programDir.startsWith(programFolder(home))) return programDir;
  const files = listProgramFiles(programDir);
  const contents = files.map((name) => readWhole(path.join(programDir, name)));
  const folder = path.join(programFolder(home), `${version}-${shortDigest(contents.map(sha256Hex).join())}`);
  for (const [i, name] of files.entries()) writeIfChanged(path.join(folder, name), contents[i]!);
  writeIfChanged(path.join(folder, "package.json"), formatJson({ type: "module" }));
  return folder;
}

/** The words that start lagan, also after it or Node is upgraded. */
export const lastingProgram = (source: PluginSource): [node: string, entry: string] => [
  lastingNode(source.home),
  path.join(copyProgram(source), "lagan.js"),
];

/** Copies the program, and returns what a plugin needs in order to reach that copy. */
export function prepareSetup(source: PluginSource, kind: Setup["kind"], options: PluginOptions): Setup {
  const [node, entry] = lastingProgram(source);
  return {
    version: 1,
    kind,
    node: process.execPath,
    helper: path.join(path.dirname(entry), "plugin-helper.js"),
    home: source.home,
    timeoutMs: HELPER_TIMEOUT_MS,
    recallCommand: recallCommand(entry, source.home, node)(ID_SLOT),
    options,
  };
}

/** A shell command that recalls `ID_SLOT`, and goes on working after lagan is upgraded. */
export const lastingRecallCommand = (source: PluginSource): string =>
  prepareSetup(source, "run", {}).recallCommand;

/** The program and arguments that serve lagan's tools over MCP, also after an upgrade. */
export function serverCommand(source: PluginSource): string[] {
  return [...lastingProgram(source), "mcp", "--home", source.home];
}
