// Installs lagan in the clients that have no command for that: one file for pi and opencode, one table for Codex.
import fs from "node:fs";
import path from "node:path";
import { LaganError, unlessFault } from "../../base/errors.ts";
import type { PluginOptions } from "../../clients/setup/plugin-setup.ts";
import { userConfigFile } from "../../clients/codex/config.ts";
import type { Extensible } from "../../clients/extension.ts";
import { opencodeExtension } from "../../clients/opencode/extension.ts";
import { piExtension } from "../../clients/pi/extension.ts";
import type { Options } from "../../core/options.ts";
import { attempt, removeFile } from "../../system/files.ts";
import { CodexServer, MADE, MARK } from "./codex-server.ts";
import { extensionText, serverCommand, setupInExtension, type PluginSource } from "./plugin-folder.ts";
import { optionsInSetup } from "./remembered-options.ts";
import { readText, writeSettings } from "./settings-file.ts";

export interface Installer {
  readonly title: string;
  /** False if it adds only recall. */
  readonly cuts: boolean;
  file(): string;
  isInstalled(): boolean;
  /** Those that it was installed with. Undefined if they cannot be read. */
  options(): Options | undefined;
  /** Returns false if the user has turned it off in the client, where it stays off. */
  install(source: PluginSource, options: PluginOptions): boolean;
  /** Returns the names of the user's settings for it, which go with it. */
  uninstall(): string[];
}

function moduleInstaller(name: string, client: Extensible): Installer {
  const file = (): string => client.installedFile();
  const isInstalled = (): boolean => readText(file()).trimStart().startsWith(`// ${MARK}`);
  const madeFolder = (): boolean => readText(file()).trimStart().startsWith(`// ${MARK}${MADE}`);
  return {
    title: name,
    cuts: true,
    file,
    isInstalled,
    options: () => (isInstalled() ? optionsInSetup(setupInExtension(readText(file()))) : {}),
    install(source, options) {
      if (fs.existsSync(file()) && !isInstalled())
        throw new LaganError(`${file()} is not lagan's own, and lagan never overwrites a file.`, "refused");
      const made = madeFolder() || !fs.existsSync(path.dirname(file()));
      writeSettings(
        file(),
        `// ${MARK}${made ? MADE : ""}.\n${extensionText(source, name, "installed", options)}`,
      );
      return true;
    },
    uninstall() {
      const [made, folder] = [madeFolder(), path.dirname(file())];
      removeFile(file());
      if (made && fs.readdirSync(folder).length === 0)
        attempt(`remove ${folder}`, () => fs.rmdirSync(folder));
      return [];
    },
  };
}

const codexServer = (): CodexServer => new CodexServer(userConfigFile(), readText(userConfigFile()));

const codexInstaller: Installer = {
  title: "Codex",
  cuts: false,
  file: userConfigFile,
  isInstalled: () => codexServer().isInstalled,
  options: () => ({}),
  install(source) {
    const file = userConfigFile();
    const server = codexServer();
    const text = server.installed(serverCommand(source), !fs.existsSync(file));
    if (text !== readText(file)) writeSettings(file, text);
    return !server.isDisabled;
  },
  uninstall() {
    const server = codexServer();
    const rest = server.removed();
    if (rest === "" && server.madeFile) removeFile(userConfigFile());
    else writeSettings(userConfigFile(), rest);
    return server.addedKeys;
  },
};

export const INSTALLERS: ReadonlyMap<string, Installer> = new Map([
  ["codex", codexInstaller],
  ["pi", moduleInstaller("pi", piExtension)],
  ["opencode", moduleInstaller("opencode", opencodeExtension)],
]);

export const installedIn = (): string[] =>
  [...INSTALLERS].flatMap(([name, installer]) => (unlessFault(() => installer.isInstalled()) ? name : []));
