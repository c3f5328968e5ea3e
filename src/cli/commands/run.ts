// `run`: starts a client with the plugin, or hands over to run-proxied.ts if the flags ask for the proxy.
import { inert } from "../../base/text.ts";
import { CLIENTS, clientsWith } from "../../clients/registry.ts";
import type { Installer } from "../../clients/setup/installer.ts";
import { reject } from "../../core/inputs.ts";
import { keepsWarm, POLICY_OPTIONS } from "../../core/options.ts";
import { givenPolicy, readOptions } from "../../sessions/choices.ts";
import { launch, type Program } from "../../system/programs.ts";
import { shellWord } from "../../system/shell-words.ts";
import { rejectFlags } from "../combinations.ts";
import { clientCommands } from "../table/entry.ts";
import type { Flags } from "../table/index.ts";
import { print, printJson, warn } from "../terminal.ts";
import { isUnattended, refuseIfUnattended } from "../unattended.ts";
import { NOT_KEPT_WARM, requireUpkeep } from "../upkeep.ts";
import { openWorkspace, pluginSource } from "../workspace.ts";

async function runWithPlugin(
  program: Program,
  installer: Installer,
  args: readonly string[],
  flags: Flags<"run">,
): Promise<void> {
  const name = program.command;
  if (!flags.print) {
    refuseIfUnattended(
      flags,
      `lagan launches no session. "lagan run --print ${name}" gives the command for the harness to run.`,
    );
    installer.requireClient?.();
  }
  const workspace = await openWorkspace(flags);
  const source = pluginSource(workspace);
  const { phases, models } = workspace.config;
  const variablesOnly = readOptions({ config: {} }, {}, ["policy", "keepWarm"]);
  // In unattended mode the config cannot turn on anything that spends or cuts.
  const layers = [flags, variablesOnly, ...(isUnattended(flags) ? [] : [workspace.config])];
  const chosen = {
    ...readOptions(workspace, flags, POLICY_OPTIONS),
    ...(layers.some(({ keepWarm }) => keepWarm) && { keepWarm: keepsWarm(layers) }),
    ...(isUnattended(flags) && { unattended: true, policy: givenPolicy(flags) }),
    phases,
    models,
  };
  const { folder: pluginDir, args: clientArgs, env } = installer.forOneRun!(source, chosen, args);
  const bar = installer.bar?.({ args, sideloaded: true, mayAskClient: !flags.print });
  if (bar) warn([bar.words, ...(chosen.keepWarm ? [NOT_KEPT_WARM] : [])]);
  const variables = Object.entries(env ?? {}).map(
    ([variable, value]) => `${variable}=${shellWord(value ?? "")}`,
  );
  if (flags.print && flags.json) printJson({ pluginDir, command: [name, ...clientArgs], env });
  else if (flags.print) print([inert([...variables, ...[name, ...clientArgs].map(shellWord)].join(" "))]);
  else process.exitCode = await launch(program, clientArgs, { env: { ...process.env, ...env } });
}

export async function runCommand(flags: Flags<"run">, args: readonly string[]): Promise<void> {
  const client = clientsWith("program").find(({ program }) => program.command === flags.command);
  if (!client) {
    reject(
      `lagan can run ${clientCommands(CLIENTS).join(", ")}, but not "${flags.command}". Its own options go before that name.`,
    );
  }
  if (flags.keepWarm) requireUpkeep(client);
  const asksForProxy = flags.proxy || flags.optimize || flags.filter || flags.dropTools;
  // Some clients let no plugin change their history. For those, the autopilot is the proxy, cutting inside turns too.
  const isAutopilot = !client.setup?.cuts && !asksForProxy;
  if (asksForProxy || isAutopilot) {
    rejectFlags(
      flags,
      ["print"],
      'cannot be used with the proxy, which must stay running; see "lagan serve"',
    );
    rejectFlags(flags, ["keepWarm"], "cannot be used with the proxy, which makes no request of its own");
    if (!flags.optimize && !isAutopilot) rejectFlags(flags, POLICY_OPTIONS, "needs --optimize");
    const { midTurn = true } = isAutopilot ? readOptions(await openWorkspace(flags), flags, ["midTurn"]) : {};
    const chosen = isAutopilot ? { ...flags, optimize: true, midTurn } : flags;
    return (await import("./run-proxied.ts")).runProxied(client, args, chosen);
  }
  rejectFlags(flags, ["upstream", "bodies"], "needs --proxy");
  return runWithPlugin(client.program, await client.setup!.installer(), args, flags);
}
