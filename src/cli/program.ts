// Declares the commands. Each one's code loads only when it runs.
import type { AutopilotOptions } from "./commands/autopilot.ts";
import type { BenchOptions } from "./commands/bench.ts";
import { GROUPINGS } from "../reports/groupings.ts";
import type { AuditOptions } from "./commands/audit.ts";
import type { CostOptions } from "./commands/cost.ts";
import { Command, CommanderError, Option } from "commander";
import { LaganError } from "../core/errors.ts";
import { RULES } from "../core/rules.ts";
import { inert, showControls } from "../core/text.ts";
import { AGENT_NAMES } from "../proxy/agents/names.ts";
import type { ContextOptions } from "./commands/context.ts";
import type { RecallOptions } from "./commands/recall.ts";
import type { ServeOptions } from "./commands/serve.ts";
import type { SessionsOptions } from "./commands/sessions.ts";
import type { TrimOptions } from "./commands/trim.ts";
import { Exit } from "./exit.ts";
import {
  commonOptions,
  count,
  DEFAULT_PORT,
  maxContextOption,
  port,
  positiveCount,
  share,
  projectOption,
  rejectTyped,
  withCutFlags,
  withPluginFlags,
  withPolicyFlags,
  withProxyFlags,
  withRange,
  withSession,
  type CommonOptions,
} from "./options.ts";
import type { ProxyOptions } from "./proxying.ts";

function declareSeeing(program: Command): void {
  program.commandsGroup("See:");
  program
    .command("sessions")
    .description("list sessions, with their size and cache state")
    .argument("[text]", "only those with this in the title, project or id")
    .addOption(projectOption())
    .option("--model <text>", "only models whose id has this")
    .option("--warm", "only those whose cache is still warm")
    .option("--min-tokens <n>", "only windows of at least this size", count)
    .addOption(
      new Option("--sort <key>", "the order").choices(["age", "size", "project", "title"]).default("age"),
    )
    .option("--reverse", "reverse the order")
    .option("--limit <n>", "show at most n (default: 20; all with --json)", positiveCount)
    .option("--all", "show every match")
    .action(async (text: string | undefined, _: unknown, command: Command) => {
      await (
        await import("./commands/sessions.ts")
      ).sessions(text, command.optsWithGlobals<SessionsOptions>());
    });
  withSession(program.command("context"))
    .description("show what fills a session's window")
    .option("--depth <n>", "levels to show; 3 reaches files and commands (default: 2)", positiveCount)
    .option("--request <n>", "the nth request that the proxy recorded", positiveCount)
    .option("--raw", "print that request's bytes")
    .option("--sent", "as it went upstream, not as the agent sent it")
    .action(async (session: string | undefined, _: unknown, command: Command) => {
      await (
        await import("./commands/context.ts")
      ).context(session, command.optsWithGlobals<ContextOptions>());
    });
  withRange(program.command("cost"))
    .description("show what was spent, and on what")
    .addOption(new Option("--by <what>", "the rows").choices(GROUPINGS).default("day"))
    .option("--depth <n>", "with --by tool, 2 reaches files and commands (default: 2)", positiveCount)
    .addOption(new Option("--csv", "print the rows as CSV"))
    .action(async (_: unknown, command: Command) => {
      await (await import("./commands/cost.ts")).cost(command.optsWithGlobals<CostOptions>());
    });
  withRange(withSession(program.command("audit")))
    .description("list cache misses with their causes, and what the client removed")
    .option("--all", "every session")
    .option("--requests", "list the requests that the proxy recorded")
    .option("--limit <n>", "show the last n events (default: 40; all with --json)", positiveCount)
    .action(async (session: string | undefined, _: unknown, command: Command) => {
      await (await import("./commands/audit.ts")).audit(session, command.optsWithGlobals<AuditOptions>());
    });
}

function withRunFlags(command: Command): Command {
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

async function runAgent(
  typed: string,
  args: readonly string[],
  command: Command,
  version: string,
): Promise<void> {
  const options = command.optsWithGlobals<AutopilotOptions & ProxyOptions & { readonly proxy?: boolean }>();
  const agent = AGENT_NAMES.find((name) => name === typed);
  if (!agent) {
    throw new LaganError(
      `lagan can run ${AGENT_NAMES.join(", ")}, but not "${typed}". Its own options go before that name.`,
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
    return (await import("./commands/proxied-run.ts")).runProxied(agent, args, options, version);
  }
  if (agent !== "claude") {
    throw new LaganError(
      `${agent} has no plugin. Run "lagan run --proxy ${agent}" to observe it, or "lagan run --optimize ${agent}" to cut.`,
      "usage",
    );
  }
  rejectTyped(command, ["upstream", "bodies"], "needs --proxy");
  return (await import("./commands/autopilot.ts")).run(args, options, version);
}

function declareAutomating(program: Command, clientArgs: readonly string[]): void {
  const version = program.version() ?? "";
  program.commandsGroup("Automate:");
  withRunFlags(program.command("run"))
    .description("run an agent with the plugin or the proxy, changing no settings")
    .usage("[options] <agent> [its arguments]")
    .argument("<agent>", `${AGENT_NAMES.join(", ")}; all that follows goes to it`)
    .action((agent: string, _: unknown, command: Command) => runAgent(agent, clientArgs, command, version));
  const serve = program
    .command("serve")
    .addOption(
      new Option("--port <n>", `0 for any (default: ${DEFAULT_PORT})`).argParser(port).env("LAGAN_PORT"),
    );
  withPolicyFlags(withProxyFlags(serve, "$ANTHROPIC_BASE_URL, else Anthropic"))
    .description("run the proxy, to record any agent's requests or cut them")
    .action(async (_: unknown, command: Command) => {
      rejectIdlePolicy(command);
      await (await import("./commands/serve.ts")).serve(command.optsWithGlobals<ServeOptions>(), version);
    });
  withPluginFlags(program.command("install"))
    .description("install the plugin for every session")
    .action(async (_: unknown, command: Command) => {
      await (
        await import("./commands/autopilot.ts")
      ).install(command.optsWithGlobals<AutopilotOptions>(), version);
    });
  program
    .command("uninstall")
    .description("remove the plugin; what it cut stays recallable")
    .action(async (_: unknown, command: Command) => {
      (await import("./commands/autopilot.ts")).uninstall(command.optsWithGlobals<CommonOptions>());
    });
  program
    .command("statusline")
    .description("print a line for Claude Code's status bar")
    .action(async (_: unknown, command: Command) => {
      await (await import("./statusline.ts")).statusline(command.optsWithGlobals<CommonOptions>());
    });
}

function declareProving(program: Command): void {
  program.commandsGroup("Prove:");
  withCutFlags(withSession(program.command("bench")))
    .description("replay past sessions to see what each policy would have saved")
    .option("--all", "every session")
    .addOption(maxContextOption())
    .option("--model <id>", "price every request as this model")
    .option("--cache-hit-rate <share>", "assume that only this share of cache reads hit, such as 0.9", share)
    .option("--out <file>", "save the figures, with no text or paths")
    .addOption(
      new Option("--from <file>", "show saved figures again").conflicts([
        "all",
        "latest",
        "model",
        "cacheHitRate",
        "maxContext",
        "rule",
        "noRule",
      ]),
    )
    .option("--chart <file>", "draw the charts into this SVG file")
    .option("--split", "with --chart, one file for each panel")
    .addOption(
      new Option("--theme <theme>", "the charts' colours").choices(["light", "dark"]).default("light"),
    )
    .action(async (session: string | undefined, _: unknown, command: Command) => {
      // Not among the conflicts above, which would refuse their environment variables too.
      const typed = (name: string): boolean => command.getOptionValueSource(name) === "cli";
      if (typed("from") && ["level", "keep", "minSize"].some(typed))
        command.error("error: option '--from <file>' cannot be used with --level, --keep or --min-size");
      await (await import("./commands/bench.ts")).bench(session, command.optsWithGlobals<BenchOptions>());
    });
  program
    .command("savings")
    .description("show what this installation's cuts have saved")
    .action(async (_: unknown, command: Command) => {
      await (await import("./commands/savings.ts")).savings(command.optsWithGlobals<CommonOptions>());
    });
}

function declareUpkeep(program: Command): void {
  program.commandsGroup("Also:").helpCommand(true);
  program
    .command("doctor")
    .description("check the client, its settings and lagan's store")
    .action(async (_: unknown, command: Command) => {
      await (await import("./commands/doctor.ts")).doctor(command.optsWithGlobals<CommonOptions>());
    });
}

function declareCutting(program: Command, clientArgs: readonly string[]): void {
  program.commandsGroup("Cut:");
  withCutFlags(withSession(program.command("trim")))
    .description("write a smaller copy of a session, to resume")
    .option("--out <path>", "write the fork to this file or folder")
    .option("--dry-run", "show the plan and write nothing")
    .option("--explain", "list every cut with its rule")
    .addOption(
      new Option("--resume", "launch Claude Code on the fork; arguments after -- go to it").conflicts([
        "dryRun",
        "demo",
      ]),
    )
    .addHelpText("after", () =>
      [
        "\nRules, and the level at which each starts:",
        ...RULES.map(({ name, level, summary }) => `  ${name.padEnd(16)} ${level.padEnd(9)} ${summary}`),
      ].join("\n"),
    )
    .action(async (session: string | undefined, _: unknown, command: Command) => {
      await (
        await import("./commands/trim.ts")
      ).trim(session, clientArgs, command.optsWithGlobals<TrimOptions>());
    });
  program
    .command("recall")
    .description("print what a pointer replaced")
    .argument("<id>", "the id in [lagan:ID ...]")
    .option("--lines <range>", "only these lines, such as 10-40")
    .option("--grep <pattern>", "only lines that match this regular expression")
    .action(async (id: string, _: unknown, command: Command) => {
      await (await import("./commands/recall.ts")).recall(id, command.optsWithGlobals<RecallOptions>());
    });
}

function buildProgram(version: string, clientArgs: readonly string[]): Command {
  const program = new Command("lagan")
    .description(
      "See what a Claude Code session carries, cut the dead weight, and get it back.\nWith no command, shows the last week and what is worth doing.",
    )
    .version(version)
    .exitOverride()
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: (text, write) => write(showControls(text)) });
  for (const option of commonOptions()) program.addOption(option);
  declareSeeing(program);
  declareCutting(program, clientArgs);
  declareAutomating(program, clientArgs);
  declareProving(program);
  declareUpkeep(program);
  return program;
}

const valuedIn = (options: readonly Option[]): Set<string | undefined> =>
  new Set(options.flatMap((option) => (option.required ? [option.long] : [])));

/** The command's name, past the options that every command takes. */
function commandIn(args: readonly string[]): string | undefined {
  const valued = valuedIn(commonOptions());
  return args.find((arg, i) => !arg.startsWith("-") && !valued.has(args[i - 1]));
}

type Split = readonly [own: readonly string[], client: readonly string[]];

function splitAtAgent(argv: readonly string[]): Split {
  const valued = valuedIn([...commonOptions(), ...withRunFlags(new Command()).options]);
  const at = argv.findIndex((arg, i) => AGENT_NAMES.some((name) => name === arg) && !valued.has(argv[i - 1]));
  if (at < 0) return [argv, []];
  // The `--` stops `--drop-tools` from taking the agent for a tool.
  const before = argv.slice(0, argv[at - 1] === "--" ? at - 1 : at);
  return [[...before, "--", argv[at]!], argv.slice(at + 1)];
}

/** lagan's own arguments, and those for the client: after `--`, or for `run` after the agent's name. */
function split(argv: readonly string[]): Split {
  const name = commandIn(argv);
  if (name === "run") return splitAtAgent(argv);
  const at = name === "trim" ? argv.indexOf("--") : -1;
  return at < 0 ? [argv, []] : [argv.slice(0, at), argv.slice(at + 1)];
}

export async function run(argv: readonly string[], version: string): Promise<void> {
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    // A reader that has seen enough, such as `head`, is no failure.
    if (error.code !== "EPIPE") process.stderr.write(`error: Cannot write the output: ${error.message}.\n`);
    process.exit(error.code === "EPIPE" ? Exit.done : Exit.failed);
  });
  const [args, clientArgs] = split(argv);
  try {
    const program = buildProgram(version, clientArgs);
    // With an action of its own, the program would take a mistyped command for an argument and suggest nothing.
    if (commandIn(args) === undefined) {
      program.action(async () =>
        (await import("./commands/overview.ts")).overview(program.opts<CommonOptions>()),
      );
    }
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? Exit.done : Exit.usage;
      return;
    }
    const expected = error instanceof LaganError || (error instanceof Error && "syscall" in error);
    const message = expected
      ? inert(error.message)
      : showControls(`This is a bug in lagan. ${error instanceof Error ? error.stack : String(error)}`);
    process.stderr.write(`error: ${message}\n`);
    process.exitCode = error instanceof LaganError ? Exit[error.fault] : Exit.failed;
  }
}
