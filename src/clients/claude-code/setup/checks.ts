// Tries out all that `install` and `diet` have set up in Claude Code.
import fs from "node:fs";
import path from "node:path";
import { LaganError, recovering, unlessFault } from "../../../base/errors.ts";
import { asString, valueAt } from "../../../base/json.ts";
import { dietFolder, isPluginInstalled, marketplaceFolder } from "../../../store/home.ts";
import { readWhole } from "../../../system/files.ts";
import {
  expectFile,
  expectHelper,
  expectToLoad,
  expectToRun,
  expectToStart,
  tryOut,
  type Check,
  type CheckOutcome,
  type RunningLagan,
} from "../../setup/checks.ts";
import { SETUP_FILE } from "../../setup/plugin-setup.ts";
import { PLUGIN_NAME } from "../../setup/program-folder.ts";
import { CLAUDE_CODE, FIRST_WITH_HOOKS, hasHooks } from "../launch.ts";
import { pluginBar } from "../plugin-bar.ts";
import { DIET_FILE } from "../plugin-files.ts";
import { readClaudeSettings } from "../settings.ts";
import { PLUGIN_DIRS, readDietSetup } from "./diet-setup.ts";
import { isPluginEnabled, isPluginTurnedOff } from "./plugin-commands.ts";
import { PLUGIN_ID } from "./plugin-folder.ts";
import { ownStatusLine } from "./status-line.ts";

function checkPlugin(here: RunningLagan, client: string | undefined): CheckOutcome {
  const folder = path.join(marketplaceFolder(here.home), PLUGIN_NAME);
  const settings = unlessFault(() => readClaudeSettings().merged);
  const registered = asString(valueAt(settings, ["extraKnownMarketplaces", PLUGIN_NAME, "source", "path"]));
  const bar = pluginBar({ mayAskClient: client !== undefined });
  const isInstalled = isPluginInstalled(here.home);
  if (bar) return { status: isInstalled ? "problem" : "warning", message: bar.words };
  if (!isInstalled && registered === undefined)
    return { status: "ok", message: 'Not installed; "lagan install" turns it on.' };
  if (!isInstalled && registered !== undefined && fs.existsSync(registered))
    return {
      status: "warning",
      message: `Claude Code loads it from ${registered}, so its cuts go to another store.`,
    };
  if (client !== undefined && !hasHooks(client))
    return { status: "problem", message: `It needs Claude Code ${FIRST_WITH_HOOKS} or later.` };
  const found = tryOut(here, "lagan install", "Set up. It loads, and its helper answers.", () => {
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

function checkStatusLine(here: RunningLagan): CheckOutcome | undefined {
  const own = unlessFault(ownStatusLine);
  if (!own) return undefined;
  return tryOut(here, "lagan install", "It runs.", () => {
    expectToStart(own.node, own.entry);
    return path.dirname(own.entry);
  });
}

function checkDiet({ home }: RunningLagan): CheckOutcome | undefined {
  const { deferred, shortened } = readDietSetup(home);
  const folders = unlessFault(readClaudeSettings)?.variable(PLUGIN_DIRS) ?? "";
  const loaded = folders.split(path.delimiter).find((folder) => /[\\/]plugin[\\/]diet$/.test(folder));
  if (loaded === undefined && deferred.length + shortened.length === 0) return undefined;
  const bar = pluginBar({ sideloaded: true });
  if (bar && (bar.from === "loading" || shortened.length > 0)) {
    const lost = bar.from === "loading" ? "does not load" : "cannot shorten skills";
    return { status: "problem", message: `Its plugin ${lost} ${bar.cause}. Its settings still work.` };
  }
  return recovering(
    (): CheckOutcome => {
      if (loaded === undefined) throw new LaganError(`${PLUGIN_DIRS} does not name ${dietFolder(home)}.`);
      expectFile(path.join(loaded, DIET_FILE));
      expectToLoad(path.join(loaded, "hooks", "register.js"));
      return { status: "ok", message: "Its plugin loads." };
    },
    ({ message }): CheckOutcome => ({
      status: "problem",
      message: `${message} Run "lagan diet --undo", and then "lagan diet --apply".`,
    }),
  );
}

/** `client` is Claude Code's version, or undefined if it cannot or may not be started. */
export function checkInstalled(here: RunningLagan, client: string | undefined): Check[] {
  const outcomes = {
    plugin: checkPlugin(here, client),
    "status line": checkStatusLine(here),
    diet: unlessFault(() => checkDiet(here)),
  };
  return Object.entries(outcomes).flatMap(([name, outcome]) => (outcome ? { name, ...outcome } : []));
}
