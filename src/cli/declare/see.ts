import { Command, Option } from "commander";
import { GROUPINGS, SESSION_ORDERS } from "../../reports/cost/groupings.ts";
import type { AuditOptions } from "../commands/audit.ts";
import type { ContextOptions } from "../commands/context.ts";
import type { CostOptions } from "../commands/cost.ts";
import type { SessionsOptions } from "../commands/sessions.ts";
import type { UiOptions } from "../commands/ui.ts";
import {
  count,
  port,
  positiveCount,
  projectOption,
  withOtlpFlags,
  withRange,
  withSession,
} from "../options.ts";

export function declareSeeing(program: Command): void {
  program.commandsGroup("See:");
  program
    .command("sessions")
    .description("list sessions, with their size and cache state")
    .argument("[text]", "only those with this in the title, project or id")
    .addOption(projectOption())
    .option("--model <text>", "only models whose id has this")
    .option("--warm", "only those whose cache is still warm")
    .option("--min-tokens <n>", "only windows of at least this size", count)
    .addOption(new Option("--sort <key>", "the order").choices(SESSION_ORDERS).default("age"))
    .option("--reverse", "reverse the order")
    .option("--limit <n>", "show at most n (default: 20; all with --json)", positiveCount)
    .option("--all", "show every match")
    .action(async (text: string | undefined, _: unknown, command: Command) => {
      await (
        await import("../commands/sessions.ts")
      ).sessionsCommand(text, command.optsWithGlobals<SessionsOptions>());
    });
  withSession(program.command("context"))
    .description("show what fills a session's window")
    .option("--depth <n>", "levels to show; 3 reaches files and commands (default: 2)", positiveCount)
    .option("--request <n>", "the nth request that the proxy recorded", positiveCount)
    .option("--raw", "print that request's bytes")
    .option("--sent", "as it went upstream, not as the agent sent it")
    .action(async (session: string | undefined, _: unknown, command: Command) => {
      await (
        await import("../commands/context.ts")
      ).contextCommand(session, command.optsWithGlobals<ContextOptions>());
    });
  withOtlpFlags(withRange(program.command("cost")))
    .description("show what was spent, and on what")
    .addOption(new Option("--by <what>", "the rows").choices(GROUPINGS).default("day"))
    .option("--depth <n>", "with --by tool, 2 reaches files and commands (default: 2)", positiveCount)
    .addOption(new Option("--csv", "print the rows as CSV"))
    .action(async (_: unknown, command: Command) => {
      await (await import("../commands/cost.ts")).costCommand(command.optsWithGlobals<CostOptions>());
    });
  withRange(withSession(program.command("audit")))
    .description("list cache misses with their causes, and what the client removed")
    .option("--all", "every session")
    .option("--requests", "list the requests that the proxy recorded")
    .option("--limit <n>", "show the last n events (default: 40; all with --json)", positiveCount)
    .action(async (session: string | undefined, _: unknown, command: Command) => {
      await (
        await import("../commands/audit.ts")
      ).auditCommand(session, command.optsWithGlobals<AuditOptions>());
    });
  program
    .command("ui")
    .description("open the dashboard in a browser")
    .option("--port <n>", "listen on this port (default: any free one)", port)
    .option("--no-open", "only print the address")
    .action(async (_: unknown, command: Command) => {
      await (await import("../commands/ui.ts")).ui(command.optsWithGlobals<UiOptions>());
    });
}
