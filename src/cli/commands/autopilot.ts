// `run`, with the plugin.
import { runFolder } from "../../actions/install/plugin-folder.ts";
import { inert } from "../../base/text.ts";
import { shellWord } from "../../clients/claude-code/commands.ts";
import { launchClient } from "../../clients/claude-code/launch.ts";
import type { PluginOptions } from "../../clients/claude-code/plugin-setup.ts";
import { midTurnOf, type CommonOptions, type PolicyFlags } from "../options.ts";
import { pluginSource, requireHooks, WITHOUT_HOOKS } from "../plugin-source.ts";
import { print, printJson } from "../terminal.ts";
import { isUnattended, refuseIfUnattended } from "../unattended.ts";
import { openWorkspace } from "../workspace.ts";

export interface AutopilotOptions extends CommonOptions, PolicyFlags {
  readonly print?: boolean;
}

export function flagsOf({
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
