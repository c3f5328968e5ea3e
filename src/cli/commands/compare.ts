// `compare`: shows the plan, asks, runs the trials that are still to do, and prints the result.
import { LaganError } from "../../base/errors.ts";
import { dollars } from "../../base/figures.ts";
import { headline, plural } from "../../base/text.ts";
import { reject } from "../../core/inputs.ts";
import { namesAbout } from "../../core/options.ts";
import { SpendingLimit } from "../../experiments/budget.ts";
import { forgetRepositoryVariables } from "../../experiments/compare/checkout.ts";
import { passesPermissions } from "../../experiments/compare/confinement.ts";
import { designComparison, type Design } from "../../experiments/compare/design.ts";
import { ASSUMED_REQUESTS, remainingArms, runEstimateUsd } from "../../experiments/compare/schedule.ts";
import { clearAbandoned } from "../../experiments/compare/site.ts";
import { runTrial, tryCheck } from "../../experiments/compare/trial.ts";
import { requireClient } from "../../experiments/headless.ts";
import { comparisonReport } from "../../reports/experiments/comparison.ts";
import {
  appendToComparison,
  clearComparison,
  lockComparison,
  readComparison,
  type Arm,
  type ComparisonJournal,
} from "../../store/journals/comparisons.ts";
import { withAbortOnSignal } from "../../system/signals.ts";
import { rejectFlags } from "../combinations.ts";
import { agreeToSpend, refuseToExperiment, type SpendingPlan } from "../consent.ts";
import type { Flags } from "../table/index.ts";
import { notice, print, printJson, warn } from "../terminal.ts";
import { comparisonView } from "../views/comparison.ts";
import { openWorkspace, pluginSource } from "../workspace.ts";

type CompareFlags = Flags<"compare">;

const NOTHING_YET: ComparisonJournal = { runs: [], spentUsd: 0, damagedLines: 0 };
const MAX_RUNS = 1000;
/** With fewer, even one arm passing every run and the other none could be chance. */
const FEWEST_TELLING_RUNS = 4;

function planSpending(
  design: Design,
  log: ComparisonJournal,
  todo: readonly Arm[],
  flags: CompareFlags,
): SpendingPlan {
  const { experiment, about, checkout, model } = design;
  const { tasks, start, clientArgs } = experiment;
  const { runs, spentUsd } = log;
  const estimateUsd = todo.reduce((sum, arm) => {
    const done = runs.filter((run) => run.arm === arm);
    return sum + (runEstimateUsd(done, model, start.tokens[arm], tasks.length) ?? 0);
  }, 0);
  const lines = [
    `Compares ${plural(flags.runs, "run")} each, in alternating order: ${about}.`,
    ...tasks.map((task) => `Task: ${headline(task, 200)}`),
    `Check: ${flags.check ?? "tests that the agent is not given"}`,
    checkout && `Each run gets a throwaway worktree of ${checkout.root} at ${checkout.commit.slice(0, 8)}.`,
    checkout?.uncommitted && "Your uncommitted changes are left out.",
    `File tools are refused outside the worktree. Bash is not confined, nor are MCP tools: if permitted, they can change anything of yours${checkout ? ", the real checkout included" : ""}.`,
    passesPermissions(clientArgs)
      ? `Claude Code gets: ${clientArgs.join(" ")}. The rules in its own settings apply too.`
      : 'You passed no permissions, so the agent can edit nothing unless your settings allow it. Add, say, "-- --permission-mode acceptEdits".',
    flags.runs < FEWEST_TELLING_RUNS &&
      `Fewer than ${FEWEST_TELLING_RUNS} runs each cannot show a difference in pass rate.`,
    (spentUsd > 0 || runs.length > 0) &&
      `Going on where it stopped: ${plural(runs.length, "run")} done, ${todo.length} to go. The ${dollars(spentUsd)} spent counts towards --max-usd.`,
    runs.length < 2 && `The estimate guesses ${ASSUMED_REQUESTS} requests for a prompt, on ${model.id}.`,
  ];
  return {
    lines: lines.filter((line) => typeof line === "string"),
    estimateUsd,
    maxUsd: flags.maxUsd ?? Math.ceil((spentUsd + 2 * estimateUsd) * 100) / 100,
  };
}

async function runAll(
  { experiment, names }: Design,
  todo: readonly Arm[],
  budget: SpendingLimit,
  signal: AbortSignal,
): Promise<void> {
  const untouched = await tryCheck(experiment, signal);
  if (untouched !== "failed")
    warn([
      `The check ${untouched === "passed" ? "passes" : "times out"} before the agent has done anything.`,
    ]);
  for (const [i, arm] of todo.entries()) {
    const run = signal.aborted ? undefined : await runTrial(experiment, arm, budget, signal);
    if (!run) throw new LaganError(budget.stop ?? "Interrupted.", budget.stop ? "refused" : "failed");
    appendToComparison(experiment.source.home, experiment.id, { kind: "run", ...run });
    notice(
      `${i + 1} of ${todo.length}, ${names[arm]}: ${run.outcome}, ${plural(run.requests, "request")}, ${dollars(run.usd)}`,
    );
  }
}

/** Returns what ended it early, so that the runs so far are still reported. */
async function carryOut(design: Design, flags: CompareFlags): Promise<LaganError | undefined> {
  const { id, source } = design.experiment;
  clearAbandoned(source.home, id);
  const log = flags.fresh ? NOTHING_YET : readComparison(source.home, id);
  const todo = remainingArms(log.runs, flags.runs);
  if (todo.length === 0) {
    notice("These runs were done before. Raise --runs for more, or pass --fresh.");
    return undefined;
  }
  requireClient();
  const plan = planSpending(design, log, todo, flags);
  await agreeToSpend(plan, flags.yes);
  if (flags.fresh) clearComparison(source.home, id);
  try {
    await withAbortOnSignal((signal) =>
      runAll(design, todo, new SpendingLimit(plan.maxUsd, log.spentUsd), signal),
    );
    return undefined;
  } catch (error) {
    if (error instanceof LaganError) return error;
    throw error;
  }
}

export async function compareCommand(flags: CompareFlags, clientArgs: readonly string[]): Promise<void> {
  if (!flags.autopilot) rejectFlags(flags, namesAbout("policy"), "needs --autopilot");
  refuseToExperiment(flags, "compare");
  if (flags.runs > MAX_RUNS) reject(`--runs can be ${MAX_RUNS} at most.`);
  forgetRepositoryVariables();
  const workspace = await openWorkspace(flags);
  const { home } = workspace;
  const design = designComparison(flags.snapshot, clientArgs, flags, workspace, pluginSource(workspace));
  const { experiment, names, historyModel } = design;
  const unlock = lockComparison(home, experiment.id);
  const stop = await carryOut(design, flags).finally(unlock);
  const report = comparisonReport(readComparison(home, experiment.id), {
    id: experiment.id,
    names,
    historyModel,
    runsPerArm: flags.runs,
    stopped: stop?.message ?? null,
  });
  if (flags.json) printJson(report);
  else if (report.totalUsd > 0) print(comparisonView(report));
  warn(report.warnings);
  if (!stop) return;
  const again = flags.fresh ? "Without --fresh, the same command" : "The same command";
  if (report.totalUsd > 0) notice(`An unfinished run is no failure. ${again} goes on from here.`);
  throw stop;
}
