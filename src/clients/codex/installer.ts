// Codex loads no module of lagan's, so its config.toml gets an MCP server that recalls, and a hook that guards writes.
import fs from "node:fs";
import path from "node:path";
import { asArray, asObject, valueAt } from "../../base/json.ts";
import { expectStore, expectToStart, fileChecks, type RunningLagan } from "../setup/checks.ts";
import type { Installer } from "../setup/installer.ts";
import { userConfigFile, readToml } from "./config.ts";
import { removeFile } from "../../system/files.ts";
import { hasHook, withHook, withoutHook } from "./installed-hook.ts";
import { CodexServer } from "./server-table.ts";
import { serverCommand, PLUGIN_NAME } from "../setup/program-folder.ts";
import { readText, writeSettings } from "../setup/settings-file.ts";

/** Returns the folder of the program that answered. */
function expectServer(here: RunningLagan): string {
  const { command, args } = asObject(valueAt(readToml(userConfigFile()), ["mcp_servers", PLUGIN_NAME])) ?? {};
  const [entry = "", ...rest] = asArray(args).map(String);
  if (rest.includes("--home")) expectStore(rest[rest.indexOf("--home") + 1] ?? "", here);
  expectToStart(String(command), entry);
  return path.dirname(entry);
}

const isInstalled = (): boolean => new CodexServer(userConfigFile(), readText(userConfigFile())).isInstalled;

export const installer: Installer = {
  isInstalled,
  options: () => ({}),
  install(source) {
    const file = userConfigFile();
    const server = new CodexServer(file, withHook(file, readText(file)));
    const text = server.installed(serverCommand(source), !fs.existsSync(file));
    if (text !== readText(file)) writeSettings(file, text);
    return { kind: "file", file, isOn: !server.isDisabled };
  },
  uninstall() {
    const file = userConfigFile();
    const text = readText(file);
    const server = new CodexServer(file, text);
    // "codex mcp remove" leaves the hook.
    if (!server.isInstalled && !hasHook(file, text)) return { wasInstalled: false };
    const rest = withoutHook(file, server.isInstalled ? server.removed() : text);
    if (rest === "" && server.madeFile) removeFile(file);
    else writeSettings(file, rest);
    return { wasInstalled: true, dropped: server.isInstalled ? server.addedKeys : [] };
  },
  checks: (here) => fileChecks("codex", here, isInstalled, () => expectServer(here)),
};
