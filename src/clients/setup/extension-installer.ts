// Sets lagan up in a client that loads one module into its own process.
import fs from "node:fs";
import path from "node:path";
import { LaganError } from "../../base/errors.ts";
import { pluginRunsFolder } from "../../store/home.ts";
import { expectHelper, expectToLoad, fileChecks } from "./checks.ts";
import type { Installer } from "./installer.ts";
import { RUN_VARIABLE, type PluginOptions, type Setup } from "./plugin-setup.ts";
import type { Extensible } from "../extension.ts";
import { attempt, removeFile, readWhole } from "../../system/files.ts";
import {
  json,
  PLUGIN_NAME,
  setupOf,
  shortDigest,
  writeIfChanged,
  type PluginSource,
} from "./program-folder.ts";
import { optionsInSetup } from "./remembered-options.ts";
import { readText, writeSettings, MADE, MARK } from "./settings-file.ts";

const SETUP_LEAD = "const LAGAN_SETUP = ";

/** The whole of the module that the client loads. */
function extensionText(
  source: PluginSource,
  client: string,
  kind: Setup["kind"],
  options: PluginOptions,
): string {
  const code = readWhole(path.join(source.programDir, `${client}-extension.js`)).toString();
  return `${SETUP_LEAD}${JSON.stringify(setupOf(source, kind, options))};\n${code}`;
}

/** The JSON of the `Setup` at the head of that module. */
const setupInExtension = (text: string): string =>
  new RegExp(`^${SETUP_LEAD}([^\\r\\n]*);`, "m").exec(text)?.[1] ?? "";

/** A folder with that module, for one run. Runs with the same options share it. */
function extensionFolder(source: PluginSource, client: string, options: PluginOptions): string {
  const text = extensionText(source, client, "run", options);
  const folder = path.join(pluginRunsFolder(source.home), shortDigest(text));
  writeIfChanged(path.join(folder, "index.js"), text);
  writeIfChanged(
    path.join(folder, "package.json"),
    json({ name: PLUGIN_NAME, type: "module", main: "index.js" }),
  );
  return folder;
}

export function extensionInstaller(name: string, client: Extensible): Installer {
  const file = (): string => client.installedFile();
  const isInstalled = (): boolean => readText(file()).trimStart().startsWith(`// ${MARK}`);
  const madeFolder = (): boolean => readText(file()).trimStart().startsWith(`// ${MARK}${MADE}`);
  return {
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
      return { kind: "file", file: file(), isOn: true };
    },
    uninstall() {
      if (!isInstalled()) return { wasInstalled: false };
      const made = madeFolder();
      const folder = path.dirname(file());
      removeFile(file());
      if (made && fs.readdirSync(folder).length === 0)
        attempt(`remove ${folder}`, () => fs.rmdirSync(folder));
      return { wasInstalled: true };
    },
    checks: (here) =>
      fileChecks(name, here, isInstalled, () => {
        expectToLoad(file());
        return expectHelper(setupInExtension(readText(file())), here);
      }),
    forOneRun(source, options, args) {
      const folder = extensionFolder(source, name, options);
      const launch = client.launch(folder, args);
      return { folder, args: launch.args, env: { ...launch.env, [RUN_VARIABLE]: "1" } };
    },
  };
}
