// Tries out all that `install` and `diet` have set up in Claude Code.
import fs from "node:fs";
import path from "node:path";
import {
  expectFile,
  expectHelper,
  expectToLoad,
  expectToRun,
  expectToStart,
  tried,
  type Check,
  type Finding,
  type Here,
} from "../../setup/checks.ts";
import { PLUGIN_NAME } from "../../setup/program-folder.ts";
import { isPluginEnabled, isPluginTurnedOff } from "./install.ts";
import { PLUGIN_ID } from "./plugin-folder.ts";
import { ownStatusLine } from "./status-line.ts";
import { LaganError, recovering, unlessFault } from "../../../base/errors.ts";
import { asString, valueAt } from "../../../base/json.ts";
import { CLAUDE_CODE, FIRST_WITH_HOOKS, hasHooks } from "../launch.ts";
import { barWords, pluginBar } from "../plugin-bar.ts";
import { DIET_FILE } from "../plugin-files.ts";
import { SETUP_FILE } from "../../setup/plugin-setup.ts";
import { readClaudeSettings } from "../settings.ts";
import { PLUGIN_DIRS, readDietSetup } from "./diet-setup.ts";
import { dietFolder, isPluginInstalled, marketplaceFolder } from "../../../store/home.ts";
import { readWhole } from "../../../system/files.ts";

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
  ];
}
