import type { Command } from "commander";
import type { CompareOptions } from "../commands/compare.ts";
import { positiveCount, rejectTyped, withPluginFlags, withSpendFlags } from "../options.ts";

const each = (typed: string, earlier: readonly string[] = []): string[] => [...earlier, typed];

export function declareComparing(program: Command, clientArgs: readonly string[]): void {
  const compare = program
    .command("compare")
    .description("run one task trimmed and untrimmed, and compare (spends money)")
    .usage("[options] [snapshot] [-- arguments for Claude Code]")
    .argument("[snapshot]", "the snapshot that each run starts from")
    .option("--task <text>", "what the agent is to do (repeat it for several prompts)", each)
    .option("--check <command>", "a shell command that exits 0 if the task is done")
    .option("--runs <n>", "runs for each arm", positiveCount, 5)
    .option("--autopilot", "compare the autopilot on and off, from a fresh session")
    .option("--sample", "use lagan's own sample project, task and check")
    .option("--setup <command>", "prepare each worktree, such as npm ci")
    .option("--timeout <seconds>", "the limit for --check and --setup", positiveCount, 600)
    .option("--project <folder>", "the checkout (default: the snapshot's project, else here)")
    .option("--fresh", "forget this comparison's earlier runs");
  withPluginFlags(withSpendFlags(compare, "twice the estimate")).action(
    async (snapshot: string | undefined, _: unknown, command: Command) => {
      const options = command.optsWithGlobals<CompareOptions>();
      if (options.sample)
        rejectTyped(command, ["task", "check", "setup", "project"], "cannot be used with --sample");
      if (!options.autopilot)
        rejectTyped(command, ["policy", "maxContext", "midTurn", "shorten"], "needs --autopilot");
      await (await import("../commands/compare.ts")).compare(snapshot, clientArgs, options);
    },
  );
}
