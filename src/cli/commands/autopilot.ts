// `run`, `install` and `uninstall`.
import fs from "node:fs";
import { shellWord } from "../../clients/claude-code/commands.ts";
import { askClient, CLAUDE_CODE, launchClient } from "../../clients/claude-code/launch.ts";
import { LaganError } from "../../base/errors.ts";
import { asArray, asObject } from "../../base/json.ts";
import { inert } from "../../base/text.ts";
import type { PluginOptions } from "../../plugin/contract.ts";
import { PLUGIN_ID, PLUGIN_NAME, runFolder, writeMarketplace } from "../../actions/install/plugin-folder.ts";
import { realPath } from "../../system/files.ts";
import { laganHome, marketplaceFolder } from "../../store/home.ts";
import { midTurnOf, type CommonOptions, type PolicyFlags } from "../options.ts";
import { requireHooks, pluginSource } from "../plugin-source.ts";
import { paragraph, print, printJson } from "../terminal.ts";
import { isUnattended, refuseIfUnattended } from "../unattended.ts";
import { openWorkspace } from "../workspace.ts";
import { askForJson } from "../../system/programs.ts";

export interface AutopilotOptions extends CommonOptions, PolicyFlags {
  readonly print?: boolean;
}

const WITHOUT_HOOKS =
  'Upgrade it, cut between sessions with "lagan trim --resume", or cut through the proxy with "lagan run --optimize claude".';
const COSTS = [
  "  - The model loses its earlier thinking, from the first cut block on.",
  "  - /rewind can no longer restore code from before the cut.",
  "  - The transcript file grows by a copy of the remaining conversation.",
];

function flagsOf({
  policy,
  level,
  keep,
  minSize,
  maxContext,
  midTurn,
  shorten,
}: AutopilotOptions): PluginOptions {
  // Commander makes `shorten` true unless `--no-shorten` is given, which would hide the config's choice.
  return {
    policy,
    level,
    keep,
    minSize,
    maxContext,
    midTurn,
    shorten: shorten === false ? false : undefined,
  };
}

export async function run(args: readonly string[], options: AutopilotOptions): Promise<void> {
  if (!options.print) {
    refuseIfUnattended(
      options,
      'lagan launches no session. "lagan run --print claude" gives the command for the harness to run.',
    );
    requireHooks(WITHOUT_HOOKS);
  }
  const workspace = await openWorkspace(options);
  const unattended = isUnattended(options) || undefined;
  const given = Object.entries({ ...flagsOf(options), midTurn: midTurnOf(options) }).filter(
    ([, value]) => value !== undefined,
  );
  const { dirs: _dirs, port: _port, upstream: _upstream, ...configured } = workspace.config;
  const chosen = {
    ...configured,
    ...(unattended && { policy: undefined }),
    ...Object.fromEntries(given),
    unattended,
  };
  const pluginDir = runFolder(pluginSource(workspace), chosen);
  const clientArgs = ["--plugin-dir", pluginDir, ...args];
  if (!options.print) process.exitCode = await launchClient(clientArgs, undefined);
  else if (options.json) printJson({ pluginDir, command: ["claude", ...clientArgs] });
  else print([inert(["claude", ...clientArgs].map(shellWord).join(" "))]);
}

function listed(...args: string[]): readonly unknown[] {
  return asArray(askForJson(CLAUDE_CODE, ["plugin", ...args, "--json"]));
}

const marketplace = (): unknown =>
  listed("marketplace", "list").find((entry) => asObject(entry)?.name === PLUGIN_NAME);
const installed = (): unknown => listed("list").find((entry) => asObject(entry)?.id === PLUGIN_ID);

export async function install(options: AutopilotOptions): Promise<void> {
  refuseIfUnattended(options, "lagan installs nothing.");
  if (options.demo) throw new LaganError("The plugin cannot be installed with --demo.", "usage");
  requireHooks(WITHOUT_HOOKS);
  const workspace = await openWorkspace(options);
  const folder = writeMarketplace(pluginSource(workspace), flagsOf(options));
  const known = asObject(marketplace());
  const moved = known && realPath(String(known.path)) !== realPath(folder);
  if (moved) askClient(["plugin", "marketplace", "remove", PLUGIN_NAME]);
  if (!known || moved) askClient(["plugin", "marketplace", "add", folder]);
  const before = asObject(installed());
  if (!before) askClient(["plugin", "install", PLUGIN_ID]);
  else if (before.enabled === false) askClient(["plugin", "enable", PLUGIN_ID]);
  if (asObject(installed())?.enabled !== true)
    throw new LaganError("Claude Code does not list the plugin as enabled; a managed setting may forbid it.");
  if (options.json) return printJson({ installed: true, folder });
  print([
    paragraph(
      `The plugin is ${before ? "up to date" : "installed"}. From the next session on it cuts old tool output when that pays, and keeps it for the model to recall.`,
    ),
    "",
    "What each cut costs:",
    ...COSTS,
    "",
    paragraph(
      'In a session, /lagan shows the next decision. "lagan savings" shows the result, and "lagan uninstall" removes the plugin.',
    ),
  ]);
}

export function uninstall(options: CommonOptions): void {
  refuseIfUnattended(options, "lagan installs and removes nothing.");
  const home = laganHome(options.home);
  const was = installed() !== undefined;
  if (was) askClient(["plugin", "uninstall", PLUGIN_ID]);
  if (marketplace()) askClient(["plugin", "marketplace", "remove", PLUGIN_NAME]);
  fs.rmSync(marketplaceFolder(home), { recursive: true, force: true });
  if (options.json) printJson({ installed: false });
  else
    print([
      paragraph(
        `The plugin ${was ? "is removed" : "was not installed"}. What it cut stays in ${inert(home)}, for "lagan recall".`,
      ),
    ]);
}
