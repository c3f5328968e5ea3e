import { Command, Option } from "commander";
import { RULES } from "../../core/cut/rules.ts";
import type { RecallOptions } from "../commands/recall.ts";
import type { TrimOptions } from "../commands/trim.ts";
import { withCutFlags, withSession } from "../options.ts";

export function declareCutting(program: Command, clientArgs: readonly string[]): void {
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
        await import("../commands/trim.ts")
      ).trim(session, clientArgs, command.optsWithGlobals<TrimOptions>());
    });
  program
    .command("recall")
    .description("print what a pointer replaced")
    .argument("<id>", "the id in [lagan:ID ...]")
    .option("--lines <range>", "only these lines, such as 10-40")
    .option("--grep <pattern>", "only lines that match this regular expression")
    .action(async (id: string, _: unknown, command: Command) => {
      await (await import("../commands/recall.ts")).recall(id, command.optsWithGlobals<RecallOptions>());
    });
}
