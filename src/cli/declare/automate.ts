import type { AutopilotOptions } from "../commands/autopilot.ts";
import { Command, Option } from "commander";
import { LaganError } from "../../base/errors.ts";
import type { ServeOptions } from "../commands/serve.ts";
import {
  DEFAULT_PORT,
  port,
  rejectTyped,
  withOtlpFlags,
  withPluginFlags,
  withPolicyFlags,
  withProxyFlags,
  type CommonOptions,
} from "../options.ts";
import type { ProxyOptions } from "../proxying.ts";
import { LAUNCHER_NAMES } from "../../clients/launcher.ts";

export function withRunFlags(command: Command): Command {
  command.option("--proxy", "through a proxy of its own; implied by the flags that edit");
  return withPluginFlags(withProxyFlags(command, "where the agent would send them")).option(
    "--print",
    "print the command instead of running it",
  );
}

function rejectIdlePolicy(command: Command): void {
  if (!command.opts<ProxyOptions>().optimize)
    rejectTyped(command, ["policy", "level", "keep", "minSize", "maxContext", "midTurn"], "needs --optimize");
}

async function runAgent(typed: string, args: readonly string[], command: Command): Promise<void> {
  const options = command.optsWithGlobals<AutopilotOptions & ProxyOptions & { readonly proxy?: boolean }>();
  const agent = LAUNCHER_NAMES.find((name) => name === typed);
  if (!agent) {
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
    rejectTyped(command, ["shorten"], "is the plugin's, and cannot be used with the proxy");
    rejectIdlePolicy(command);
    return (await import("../commands/run-proxied.ts")).runProxied(agent, args, options);
  }
  if (agent !== "claude") {
    throw new LaganError(
      `${agent} has no plugin. Run "lagan run --proxy ${agent}" to observe it, or "lagan run --optimize ${agent}" to cut.`,
      "usage",
    );
  }
  rejectTyped(command, ["upstream", "bodies"], "needs --proxy");
  return (await import("../commands/autopilot.ts")).run(args, options);
}

export function declareAutomating(program: Command, clientArgs: readonly string[]): void {
  program.commandsGroup("Automate:");
  withRunFlags(program.command("run"))
    .description("run an agent with the plugin or the proxy, changing no settings")
    .usage("[options] <agent> [its arguments]")
    .argument("<agent>", `${LAUNCHER_NAMES.join(", ")}; all that follows goes to it`)
    .action((agent: string, _: unknown, command: Command) => runAgent(agent, clientArgs, command));
  const serve = program
    .command("serve")
    .addOption(
      new Option("--port <n>", `0 for any (default: ${DEFAULT_PORT})`).argParser(port).env("LAGAN_PORT"),
    );
  withOtlpFlags(withPolicyFlags(withProxyFlags(serve, "$ANTHROPIC_BASE_URL, else Anthropic")))
    .description("run the proxy, to record any agent's requests or cut them")
    .action(async (_: unknown, command: Command) => {
      rejectIdlePolicy(command);
      await (await import("../commands/serve.ts")).serve(command.optsWithGlobals<ServeOptions>());
    });
  withPluginFlags(program.command("install"))
    .description("install the plugin for every session")
    .action(async (_: unknown, command: Command) => {
      await (await import("../commands/install.ts")).install(command.optsWithGlobals<AutopilotOptions>());
    });
  program
    .command("uninstall")
    .description("remove the plugin; what it cut stays recallable")
    .action(async (_: unknown, command: Command) => {
      (await import("../commands/install.ts")).uninstall(command.optsWithGlobals<CommonOptions>());
    });
  program
    .command("statusline")
    .description("print a line for Claude Code's status bar")
    .action(async (_: unknown, command: Command) => {
      await (await import("../commands/statusline.ts")).statusline(command.optsWithGlobals<CommonOptions>());
    });
}
