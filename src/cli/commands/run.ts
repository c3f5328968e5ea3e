// `run`: starts a client with the plugin, or hands over to run-proxied.ts if the flags ask for the proxy.
import type { Command } from "commander";
import { LaganError } from "../../base/errors.ts";
import { inert } from "../../base/text.ts";
import { CLIENTS, clientsWith } from "../../clients/registry.ts";
import type { Installer } from "../../clients/setup/installer.ts";
import { launch, type Program } from "../../system/programs.ts";
import { keepsWarm, POLICY_OPTIONS } from "../../core/options.ts";
import { givenPolicy, optionsOf } from "../../sessions/choices.ts";
import { shellWord } from "../../system/shell-words.ts";
import { commandsOf, rejectTyped } from "../options.ts";
import { pluginSource } from "../plugin-source.ts";
import type { ProxyOptions } from "../proxying.ts";
import { print, printJson, warn } from "../terminal.ts";
import { isUnattended, refuseIfUnattended } from "../unattended.ts";
import { NOT_KEPT_WARM, requireUpkeep } from "../upkeep.ts";
import { openWorkspace } from "../workspace.ts";

interface RunOptions extends ProxyOptions {
  readonly proxy?: boolean;
  readonly print?: boolean;
}

async function runWithPlugin(
  program: Program,
  installer: Installer,
  args: readonly string[],
  options: RunOptions,
): Promise<void> {
  const name = program.command;
  if (!options.print) {
    refuseIfUnattended(
      options,
      `lagan launches no session. "lagan run --print ${name}" gives the command for the harness to run.`,
    );
    installer.requireClient?.();
  }
  const workspace = await openWorkspace(options);
  const source = pluginSource(workspace);
  const { phases, models } = workspace.config;
  const variablesOnly = optionsOf({ config: {} }, {}, ["policy", "keepWarm"]);
  const layers = [options, variablesOnly, ...(isUnattended(options) ? [] : [workspace.config])];
  const chosen = {
    ...optionsOf(workspace, options, POLICY_OPTIONS),
    ...(layers.some(({ keepWarm }) => keepWarm) && { keepWarm: keepsWarm(layers) }),
    ...(isUnattended(options) && { unattended: true, policy: givenPolicy(options) }),
    phases,
    models,
  };
  const { folder: pluginDir, args: clientArgs, env } = installer.forOneRun!(source, chosen, args);
  const bar = installer.bar?.({ args, sideloaded: true, mayAskClient: !options.print });
  if (bar) warn([bar.words, ...(chosen.keepWarm ? [NOT_KEPT_WARM] : [])]);
  const variables = Object.entries(env ?? {}).map(
    ([variable, value]) => `${variable}=${shellWord(value ?? "")}`,
  );
  if (options.print && options.json) printJson({ pluginDir, command: [name, ...clientArgs], env });
  else if (options.print) print([inert([...variables, ...[name, ...clientArgs].map(shellWord)].join(" "))]);
  else process.exitCode = await launch(program, clientArgs, { env: { ...process.env, ...env } });
}

export async function run(typed: string, args: readonly string[], command: Command): Promise<void> {
  const options = command.optsWithGlobals<RunOptions>();
  const client = clientsWith("program").find(({ program }) => program.command === typed);
  if (!client) {
    throw new LaganError(
      `lagan can run ${commandsOf(CLIENTS).join(", ")}, but not "${typed}". Its own options go before that name.`,
      "usage",
    );
  }
  if (options.keepWarm) requireUpkeep(client);
  const asksForProxy = options.proxy || options.optimize || options.filter || options.dropTools;
  // A client that shows no plugin its history has the proxy for an autopilot.
  const isAutopilot = !client.setup?.cuts && !asksForProxy;
  if (asksForProxy || isAutopilot) {
    rejectTyped(
      command,
      ["print"],
      'cannot be used with the proxy, which must stay running; see "lagan serve"',
    );
    rejectTyped(command, ["keepWarm"], "cannot be used with the proxy, which makes no request of its own");
    if (!options.optimize && !isAutopilot) rejectTyped(command, POLICY_OPTIONS, "needs --optimize");
    const { midTurn = true } = isAutopilot
      ? optionsOf(await openWorkspace(options), options, ["midTurn"])
      : {};
    const chosen = isAutopilot ? { ...options, optimize: true, midTurn } : options;
    return (await import("./run-proxied.ts")).runProxied(client, args, chosen);
  }
  rejectTyped(command, ["upstream", "bodies"], "needs --proxy");
  return runWithPlugin(client.program, await client.setup!.installer(), args, options);
}
