// Tries out all that `install` and `diet` have set up: loads each module, and starts each program that it names.
import fs from "node:fs";
import path from "node:path";
import { isPluginEnabled, isPluginTurnedOff } from "../../actions/install/install.ts";
import { INSTALLERS } from "../../actions/install/other-clients.ts";
import { isCopyOf, PLUGIN_ID, PLUGIN_NAME, setupInExtension } from "../../actions/install/plugin-folder.ts";
import { ownStatusLine } from "../../actions/install/status-line.ts";
import { LaganError, recovering, unlessFault } from "../../base/errors.ts";
import { asArray, asObject, asString, parseJson, valueAt } from "../../base/json.ts";
import { headline } from "../../base/text.ts";
import { CLAUDE_CODE, FIRST_WITH_HOOKS, hasHooks } from "../../clients/claude-code/launch.ts";
import { barWords, pluginBar } from "../../clients/claude-code/plugin-bar.ts";
import { DIET_FILE } from "../../clients/claude-code/plugin-files.ts";
import { QUICK_TIMEOUT_MS, SETUP_FILE } from "../../clients/setup/plugin-setup.ts";
import { readClaudeSettings } from "../../clients/claude-code/settings.ts";
import { parseToml } from "../../clients/codex/config.ts";
import { PLUGIN_DIRS, readDietSetup } from "../../sessions/diet-setup.ts";
import { dietFolder, isPluginInstalled, marketplaceFolder } from "../../store/home.ts";
import { readWhole, realPath } from "../../system/files.ts";
import { capture } from "../../system/programs.ts";
import type { Check } from "./doctor.ts";

interface Here {
  readonly home: string;
  /** The file that starts this program. */
  readonly program: string;
}

type Finding = Omit<Check, "name">;

/** A module's text is imported, since Node would take a lone `.js` file for a script. */
const LOADER = `const text = require("fs").readFileSync(process.argv[1], "base64");
import("data:text/javascript;base64," + text).then((module) => {
  if (!module.register && !module.default) throw new Error("it has no hooks");
}).catch((error) => { console.error(error.message.slice(0, 200)); process.exitCode = 1; });`;

function expectFile(file: string): void {
  if (!fs.existsSync(file)) throw new LaganError(`${file} is missing.`);
}

/** Returns what the program printed. */
function expectToRun(what: string, command: string, args: readonly string[]): string {
  const { status, stdout, stderr, error } = capture(command, args, {
    timeout: QUICK_TIMEOUT_MS,
    killSignal: "SIGKILL",
  });
  if (status === 0) return stdout;
  if (error?.message.includes("ETIMEDOUT"))
    throw new LaganError(`${what} did not answer within ${QUICK_TIMEOUT_MS / 1000} s.`);
  const said = error?.message ?? /^\w*Error\b.*/m.exec(stderr)?.[0] ?? (stderr || stdout);
  throw new LaganError(`${what} failed: ${headline(said, 300).replace(/\.$/, "")}.`);
}

function expectToLoad(file: string): void {
  expectFile(file);
  expectToRun(`Loading ${file}`, process.execPath, ["-e", LOADER, file]);
}

function expectStore(used: string, { home }: Here): void {
  if (realPath(used) !== realPath(home))
    throw new LaganError(`It was set up for the store in ${used}, and this one is in ${home}.`);
}

function expectToStart(node: string, entry: string): void {
  expectFile(entry);
  if (path.isAbsolute(node)) expectFile(node);
  expectToRun(entry, node, [entry, "--version"]);
}

/** Asks the helper as the plugin does, with a question that every version answers. Returns its folder. */
function expectHelper(setupJson: string, here: Here): string {
  const setup = parseJson(setupJson);
  const [node, helper, home] = ["node", "helper", "home"].map((key) => asString(valueAt(setup, [key])));
  if (!node || !helper || !home) throw new LaganError("Its setup is damaged.");
  expectStore(home, here);
  expectFile(helper);
  const answer = expectToRun("Its helper", fs.existsSync(node) ? node : "node", [helper, "config", home]);
  if (!asObject(parseJson(answer))) throw new LaganError(`${helper} is damaged.`);
  return path.dirname(helper);
}

/** `attempt` throws what is wrong, or returns the folder of the program that answered. */
function tried(here: Here, command: string, fine: string, attempt: () => string): Finding {
  const again = `Run "${command}" again.`;
  return recovering(
    (): Finding =>
      isCopyOf(attempt(), path.dirname(here.program))
        ? { status: "ok", message: fine }
        : { status: "warning", message: `It runs another version of lagan, or an incomplete copy. ${again}` },
    ({ message }): Finding => ({ status: "problem", message: `${message} ${again}` }),
  );
}

function plugin(here: Here, client: string | undefined): Finding {
  const folder = path.join(marketplaceFolder(here.home), PLUGIN_NAME);
  const settings = unlessFault(() => readClaudeSettings([]).merged);
  const registered = asString(valueAt(settings, ["extraKnownMarketplaces", PLUGIN_NAME, "source", "path"]));
  const bar = pluginBar({ mayAskClient: client !== undefined });
  const isInstalled = isPluginInstalled(here.home);
  if (bar) return { status: isInstalled ? "problem" : "warning", message: barWords(bar) };
  if (!isInstalled && registered === undefined)
    return { status: "ok", message: 'Not installed; "lagan install" turns it on.' };
  if (!isInstalled && registered !== undefined && fs.existsSync(registered))
    return {
      status: "warning",
      message: `Claude Code loads it from ${registered}, so its cuts go to another store.`,
    };
  if (client !== undefined && !hasHooks(client))
    return { status: "problem", message: `It needs Claude Code ${FIRST_WITH_HOOKS} or later.` };
  const found = tried(here, "lagan install", "Set up. It loads, and its helper answers.", () => {
    if (registered !== undefined && !fs.existsSync(registered))
      throw new LaganError(`Claude Code looks for it in ${registered}, which is gone.`);
    expectToLoad(path.join(folder, "hooks", "register.js"));
    if (client !== undefined)
      expectToRun("Claude Code's check of it", CLAUDE_CODE.command, ["plugin", "validate", folder]);
    return expectHelper(readWhole(path.join(folder, SETUP_FILE)).toString(), here);
  });
  if (found.status === "problem" || client === undefined || isPluginEnabled()) return found;
  // An install leaves alone a plugin that the user has turned off.
  const remedy = isPluginTurnedOff() ? `"claude plugin enable ${PLUGIN_ID}"` : '"lagan install" again';
  return { status: "warning", message: `Claude Code does not list it as enabled. Run ${remedy}.` };
}

function statusLine(here: Here): Finding | undefined {
  const own = unlessFault(ownStatusLine);
  if (!own) return undefined;
  return tried(here, "lagan install", "It runs.", () => {
    expectToStart(own.node, own.entry);
    return path.dirname(own.entry);
  });
}

function diet({ home }: Here): Finding | undefined {
  const { deferred, shortened } = readDietSetup(home);
  const folders = unlessFault(() => readClaudeSettings([]))?.variables.get(PLUGIN_DIRS)?.value ?? "";
  const loaded = folders.split(path.delimiter).find((folder) => /[\\/]plugin[\\/]diet$/.test(folder));
  if (loaded === undefined && deferred.length + shortened.length === 0) return undefined;
  const bar = pluginBar({ sideloaded: true });
  if (bar && (bar.from === "loading" || shortened.length > 0)) {
    const lost = bar.from === "loading" ? "does not load" : "cannot shorten skills";
    return { status: "problem", message: `Its plugin ${lost} ${bar.cause}. Its settings still work.` };
  }
  return recovering(
    (): Finding => {
      if (loaded === undefined) throw new LaganError(`${PLUGIN_DIRS} does not name ${dietFolder(home)}.`);
      expectFile(path.join(loaded, DIET_FILE));
      expectToLoad(path.join(loaded, "hooks", "register.js"));
      return { status: "ok", message: "Its plugin loads." };
    },
    ({ message }): Finding => ({
      status: "problem",
      message: `${message} Run "lagan diet --undo", and then "lagan diet --apply".`,
    }),
  );
}

function otherClient(name: string, file: string, here: Here): Finding {
  return tried(here, `lagan install --client ${name}`, "Set up, and it answers.", () => {
    const text = readWhole(file).toString();
    if (name !== "codex") {
      expectToLoad(file);
      return expectHelper(setupInExtension(text), here);
    }
    const { command, args } = asObject(valueAt(parseToml(file, text), ["mcp_servers", PLUGIN_NAME])) ?? {};
    const [entry = "", ...rest] = asArray(args).map(String);
    if (rest.includes("--home")) expectStore(rest[rest.indexOf("--home") + 1] ?? "", here);
    expectToStart(String(command), entry);
    return path.dirname(entry);
  });
}

/** `client` is Claude Code's version, or undefined if it cannot or may not be started. */
export function installedChecks(here: Here, client: string | undefined): Check[] {
  const named = (name: string, finding: Finding | undefined): Check[] =>
    finding ? [{ name, ...finding }] : [];
  return [
    ...named("plugin", plugin(here, client)),
    ...named("status line", statusLine(here)),
    ...named(
      "diet",
      unlessFault(() => diet(here)),
    ),
    ...[...INSTALLERS].flatMap(([name, installer]) =>
      unlessFault(() => installer.isInstalled())
        ? named(name, otherClient(name, installer.file(), here))
        : [],
    ),
  ];
}
