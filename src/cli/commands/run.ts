// `run`: starts a client with the plugin, or hands over to run-proxied.ts if the flags ask for the proxy.
import type { Command } from "commander";
import { runFolder } from "../../actions/install/plugin-folder.ts";
import { LaganError } from "../../base/errors.ts";
import { inert } from "../../base/text.ts";
import { launchClient } from "../../clients/claude-code/launch.ts";
import { LAUNCHER_NAMES } from "../../clients/launcher.ts";
import { namesAbout, PLUGIN_OPTIONS, POLICY_OPTIONS } from "../../core/options.ts";
import { givenPolicy, optionsOf } from "../../sessions/choices.ts";
import { shellWord } from "../../system/shell-words.ts";
import { rejectTyped } from "../options.ts";
import { pluginSource, requireHooks, WITHOUT_HOOKS } from "../plugin-source.ts";
import type { ProxyOptions } from "../proxying.ts";
import { print, printJson } from "../terminal.ts";
import { isUnattended, refuseIfUnattended } from "../unattended.ts";
import { openWorkspace } from "../workspace.ts";

interface RunOptions extends ProxyOptions {
  readonly proxy?: boolean;
  readonly print?: boolean;
}

async function runWithPlugin(args: readonly string[], options: RunOptions): Promise<void> {
  if (!options.print) {
    refuseIfUnattended(
      options,
      'lagan launches no session. "lagan run --print claude" gives the command for the harness to run.',
    );
    requireHooks(WITHOUT_HOOKS);
  }
  const workspace = await openWorkspace(options);
  const { phases, models } = workspace.config;
  const pluginDir = runFolder(pluginSource(workspace), {
    ...optionsOf(workspace, options, PLUGIN_OPTIONS),
    ...(isUnattended(options) && { unattended: true, policy: givenPolicy(options) }),
    phases,
    models,
  });
  const clientArgs = ["--plugin-dir", pluginDir, ...args];
  if (!options.print) process.exitCode = await launchClient(clientArgs, undefined);
  else if (options.json) printJson({ pluginDir, command: ["claude", ...clientArgs] });
  else print([inert(["claude", ...clientArgs].map(shellWord).join(" "))]);
}

export async function run(typed: string, args: readonly string[], command: Command): Promise<void> {
  const options = command.optsWithGlobals<RunOptions>();
  const client = LAUNCHER_NAMES.find((name) => name === typed);
  if (!client) {
    throw new LaganError(
      `lagan can run ${LAUNCHER_NAMES.join(", ")}, but not "${typed}". Its own options go before that name.`,
      "usage",
    );
  }
  if (options.proxy || options.optimize || options.filter || options.dropTools) {
    rejectTyped(
      command,
      ["print"],
      'cannot be used with the proxy, which must stay running; see "lagan serve"',
    );
    rejectTyped(command, namesAbout("plugin"), "is the plugin's, and cannot be used with the proxy");
    if (!options.optimize) rejectTyped(command, POLICY_OPTIONS, "needs --optimize");
    return (await import("./run-proxied.ts")).runProxied(client, args, options);
  }
  if (client !== "claude") {
    throw new LaganError(
      `${client} has no plugin. Run "lagan run --proxy ${client}" to observe it, or "lagan run --optimize ${client}" to cut.`,
      "usage",
    );
  }
  rejectTyped(command, ["upstream", "bodies"], "needs --proxy");
  return runWithPlugin(args, options);
}
