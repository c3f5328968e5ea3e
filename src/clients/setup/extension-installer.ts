// Sets lagan up in a client that loads one module into its own process.
import fs from "node:fs";
import path from "node:path";
import { LaganError } from "../../base/errors.ts";
import { pluginRunsFolder } from "../../store/home.ts";
import { attempt, readWhole, removeFile } from "../../system/files.ts";
import type { Extensible } from "../extension.ts";
import { expectHelper, expectToLoad, fileChecks } from "./checks.ts";
import type { Installer } from "./installer.ts";
import { RUN_VARIABLE, type PluginOptions, type Setup } from "./plugin-setup.ts";
import {
  formatJson,
  PLUGIN_NAME,
  prepareSetup,
  shortDigest,
  writeIfChanged,
  type PluginSource,
} from "./program-folder.ts";
import { parseSetupOptions } from "./remembered-options.ts";
import { MADE, MARK, readText, writeSettings } from "./settings-file.ts";

const SETUP_LINE = /^const LAGAN_SETUP = ([^\r\n]*);/m;

export function extensionInstaller(name: string, client: Extensible): Installer {
  const readInstalled = (): string => readText(client.installedFile()).trimStart();
  const isInstalled = (): boolean => readInstalled().startsWith(`// ${MARK}`);
  const hasMadeFolder = (): boolean => readInstalled().startsWith(`// ${MARK}${MADE}`);
  const readSetupJson = (): string => SETUP_LINE.exec(readInstalled())?.[1] ?? "";
  /** The module that the client loads is the extension's code, after a line that holds its `Setup`. */
  function formatModule(source: PluginSource, kind: Setup["kind"], options: PluginOptions): string {
    const code = readWhole(path.join(source.programDir, `${name}-extension.js`)).toString();
    return `const LAGAN_SETUP = ${JSON.stringify(prepareSetup(source, kind, options))};\n${code}`;
  }
  return {
    isInstalled,
    options: () => (isInstalled() ? parseSetupOptions(readSetupJson()) : {}),
    install(source, options) {
      const file = client.installedFile();
      if (fs.existsSync(file) && !isInstalled())
        throw new LaganError(`${file} is not lagan's own, and lagan never overwrites a file.`, "refused");
      const made = hasMadeFolder() || !fs.existsSync(path.dirname(file));
      writeSettings(file, `// ${MARK}${made ? MADE : ""}.\n${formatModule(source, "installed", options)}`);
      return { kind: "file", file, isOn: true };
    },
    uninstall() {
      if (!isInstalled()) return { wasInstalled: false };
      const made = hasMadeFolder();
      const folder = path.dirname(client.installedFile());
      removeFile(client.installedFile());
      if (made && fs.readdirSync(folder).length === 0)
        attempt(`remove ${folder}`, () => fs.rmdirSync(folder));
      return { wasInstalled: true };
    },
    checks: (here) =>
      fileChecks(name, here, isInstalled, () => {
        expectToLoad(client.installedFile());
        return expectHelper(readSetupJson(), here);
      }),
    // Runs with the same options share a folder.
    forOneRun(source, options, args) {
      const text = formatModule(source, "run", options);
      const folder = path.join(pluginRunsFolder(source.home), shortDigest(text));
      const manifest = { name: PLUGIN_NAME, type: "module", main: "index.js" };
      writeIfChanged(path.join(folder, "index.js"), text);
      writeIfChanged(path.join(folder, "package.json"), formatJson(manifest));
      const launch = client.launch(folder, args);
      return { folder, args: launch.args, env: { ...launch.env, [RUN_VARIABLE]: "1" } };
    },
  };
}
