import { Argument, Command, Option } from "commander";
import type { BenchOptions } from "../commands/bench.ts";
import type { ProbeOptions } from "../commands/probe.ts";
import {
  maxContextOption,
  rejectTyped,
  share,
  withCutFlags,
  withSession,
  withSpendFlags,
  type CommonOptions,
} from "../options.ts";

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
      await (
        await import("../commands/bench.ts")
      ).benchCommand(session, command.optsWithGlobals<BenchOptions>());
    });
  program
    .command("savings")
    .description("show what this installation's cuts have saved")
    .action(async (_: unknown, command: Command) => {
      await (await import("../commands/savings.ts")).savingsCommand(command.optsWithGlobals<CommonOptions>());
    });
  const probe = program
    .command("probe")
    .description("measure how your client and account treat the cache; spends money")
    .addArgument(new Argument("<what>", "a switch of effort, or cuts").choices(["effort", "cut"]))
    .option("--model <id>", "the model to probe (default: the client's)")
    .addOption(
      new Option("--at <step>", "for effort, switch only here (default: both)").choices([
        "mid-loop",
        "turn-start",
      ]),
    );
  withSpendFlags(probe, "1").action(async (what: "effort" | "cut", _: unknown, command: Command) => {
    if (what === "cut") rejectTyped(command, ["at"], "is only for probe effort");
    await (await import("../commands/probe.ts")).probe(what, command.optsWithGlobals<ProbeOptions>());
  });
}
