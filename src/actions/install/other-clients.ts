// Installs lagan in the clients that have no command for that: one file for pi and opencode, one table for Codex.
import { isUtf8 } from "node:buffer";
import fs from "node:fs";
import path from "node:path";
import { LaganError, unlessFault } from "../../base/errors.ts";
import { valueAt } from "../../base/json.ts";
import type { PluginOptions } from "../../clients/claude-code/plugin-setup.ts";
import { parseToml, serverSettings, userConfigFile } from "../../clients/codex/config.ts";
import type { Extensible } from "../../clients/extension.ts";
import { EXTENSIBLE } from "../../clients/extensions.ts";
import { attempt, readWhole, removeFile } from "../../system/files.ts";
import { extensionText, serverCommand, type PluginSource } from "./plugin-folder.ts";
import { writeSettings } from "./settings-edits.ts";

export interface Installer {
  readonly title: string;
  /** False if it adds only recall. */
  readonly cuts: boolean;
  file(): string;
  isInstalled(): boolean;
  install(source: PluginSource, options: PluginOptions): void;
  uninstall(): void;
}

const MARK = 'Added by "lagan install"';
/** Follows the mark if lagan also made the folder or the file that holds it. */
const MADE = ", with what holds it";

function textOf(file: string): string {
  const bytes = fs.existsSync(file) ? readWhole(file) : Buffer.alloc(0);
  if (!isUtf8(bytes)) throw new LaganError(`${file} is not UTF-8, so lagan leaves it alone.`);
  return bytes.toString();
}

function moduleInstaller(name: string, client: Extensible): Installer {
  const file = (): string => client.installedFile();
  const isInstalled = (): boolean => textOf(file()).startsWith(`// ${MARK}`);
  const madeFolder = (): boolean => textOf(file()).startsWith(`// ${MARK}${MADE}`);
  return {
    title: client.title,
    cuts: true,
    file,
    isInstalled,
    install(source, options) {
      if (fs.existsSync(file()) && !isInstalled())
        throw new LaganError(`${file()} is not lagan's own, and lagan never overwrites a file.`, "refused");
      const made = madeFolder() || !fs.existsSync(path.dirname(file()));
      writeSettings(
        file(),
        `// ${MARK}${made ? MADE : ""}.\n${extensionText(source, name, "installed", options)}`,
      );
    },
    uninstall() {
      const [made, folder] = [madeFolder(), path.dirname(file())];
      removeFile(file());
      if (made && fs.readdirSync(folder).length === 0)
        attempt(`remove ${folder}`, () => fs.rmdirSync(folder));
    },
  };
}

/** With any settings and tables that the user has added to it. */
const TABLE = new RegExp(
  `(?:\\r?\\n)?# ${MARK}(${MADE})?\\.\\r?\\n(?:\\s*\\[mcp_servers\\.lagan\\b.*(?:\\r?\\n[ \\t]*[^\\s#[].*)*(?:\\r?\\n)?)+`,
);

const codexInstaller: Installer = {
  title: "Codex",
  cuts: false,
  file: userConfigFile,
  isInstalled: () => TABLE.test(textOf(userConfigFile())),
  install(source) {
    const [file, before] = [userConfigFile(), textOf(userConfigFile())];
    const rest = before.replace(TABLE, "");
    if (valueAt(parseToml(file, rest), ["mcp_servers", "lagan"]) !== undefined)
      throw new LaganError(`${file} has an MCP server named lagan already, which stays.`, "refused");
    const made = !fs.existsSync(file) || TABLE.exec(before)?.[1] !== undefined;
    const lines = [
      "",
      `# ${MARK}${made ? MADE : ""}.`,
      "[mcp_servers.lagan]",
      ...serverSettings(serverCommand(source)),
      "",
    ];
    const text = rest + lines.join(rest.includes("\r\n") ? "\r\n" : "\n");
    // An inline `mcp_servers = {…}` takes no further table.
    if (!unlessFault(() => parseToml(file, text)))
      throw new LaganError(
        `lagan cannot add to the mcp_servers of ${file}. Run "codex mcp add lagan -- lagan mcp".`,
        "refused",
      );
    writeSettings(file, text);
  },
  uninstall() {
    const [file, before] = [userConfigFile(), textOf(userConfigFile())];
    const rest = before.replace(TABLE, "");
    if (!unlessFault(() => parseToml(file, rest)))
      throw new LaganError(
        `lagan cannot take its table out of ${file}. Run "codex mcp remove lagan".`,
        "refused",
      );
    if (rest === "" && TABLE.exec(before)?.[1]) removeFile(file);
    else writeSettings(file, rest);
  },
};

export const INSTALLERS: ReadonlyMap<string, Installer> = new Map([
  ["codex", codexInstaller],
  ...Array.from(EXTENSIBLE, ([name, client]) => [name, moduleInstaller(name, client)] as const),
]);

export const installedIn = (): string[] =>
  [...INSTALLERS].flatMap(([name, installer]) => (unlessFault(() => installer.isInstalled()) ? name : []));
