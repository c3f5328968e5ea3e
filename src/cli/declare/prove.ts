import type { BenchOptions } from "../commands/bench.ts";
import { Command, Option } from "commander";
import { maxContextOption, share, withCutFlags, withSession, type CommonOptions } from "../options.ts";

export function declareProving(program: Command): void {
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
      await (await import("../commands/bench.ts")).bench(session, command.optsWithGlobals<BenchOptions>());
    });
  program
    .command("savings")
    .description("show what this installation's cuts have saved")
    .action(async (_: unknown, command: Command) => {
      await (await import("../commands/savings.ts")).savings(command.optsWithGlobals<CommonOptions>());
    });
}
