// Codex loads no module of lagan's, so it gets an MCP server that recalls: one table in its config.toml.
import fs from "node:fs";
import path from "node:path";
import { asArray, asObject, valueAt } from "../../base/json.ts";
import { expectStore, expectToStart, fileChecks, type Here } from "../setup/checks.ts";
import type { Installer } from "../setup/installer.ts";
import { userConfigFile, parseToml } from "./config.ts";
import { removeFile, readWhole } from "../../system/files.ts";
import { CodexServer } from "./server-table.ts";
import { serverCommand, PLUGIN_NAME } from "../setup/program-folder.ts";
import { readText, writeSettings } from "../setup/settings-file.ts";

const codexServer = (): CodexServer => new CodexServer(userConfigFile(), readText(userConfigFile()));

/** Returns the folder of the program that answered. */
function expectServer(here: Here): string {
  const file = userConfigFile();
  const config = parseToml(file, readWhole(file).toString());
  const { command, args } = asObject(valueAt(config, ["mcp_servers", PLUGIN_NAME])) ?? {};
  const [entry = "", ...rest] = asArray(args).map(String);
  if (rest.includes("--home")) expectStore(rest[rest.indexOf("--home") + 1] ?? "", here);
  expectToStart(String(command), entry);
  return path.dirname(entry);
}

const isInstalled = (): boolean => codexServer().isInstalled;

export const installer: Installer = {
  isInstalled,
  options: () => ({}),
  install(source) {
    const file = userConfigFile();
    const server = codexServer();
    const text = server.installed(serverCommand(source), !fs.existsSync(file));
    if (text !== readText(file)) writeSettings(file, text);
    return { kind: "file", file, isOn: !server.isDisabled };
  },
  uninstall() {
    const server = codexServer();
    if (!server.isInstalled) return { wasInstalled: false };
    const rest = server.removed();
    if (rest === "" && server.madeFile) removeFile(userConfigFile());
    else writeSettings(userConfigFile(), rest);
    return { wasInstalled: true, dropped: server.addedKeys };
  },
  checks: (here) => fileChecks("codex", here, isInstalled, () => expectServer(here)),
};
