// The report of `compare`: each arm's figures, their difference, and reasons to doubt it.
import { dollars } from "../../base/figures.ts";
import { sumBy } from "../../base/lists.ts";
import {
  ALPHA,
  average,
  averageDifference,
  exactP,
  rate,
  rateDifference,
  type Estimate,
  type HitRate,
} from "../../base/statistics.ts";
import { plural } from "../../base/text.ts";
import {
  ARMS,
  type Arm,
  type ComparisonJournal,
  type ComparisonRun,
} from "../../store/journals/comparisons.ts";

const AMOUNTS = ["usd", "requests", "recalls", "rereads", "turnsWithoutCalls"] as const;
export type ComparisonMeasure = "passRate" | (typeof AMOUNTS)[number];
/** Null where an arm has no run that has the figure. */
export type Measures = Readonly<Record<ComparisonMeasure, Estimate | null>>;
export type ArmNames = Readonly<Record<Arm, string>>;

interface ArmReport extends Measures {
  readonly name: string;
  readonly runs: number;
  readonly passed: number;
  readonly totalUsd: number;
}

export interface ComparisonReport {
  readonly id: string;
  readonly runsPerArm: number;
  /** The arm that lagan cuts, then the other. Amounts are means for one run. */
  readonly arms: readonly ArmReport[];
  /** The first arm minus the second. */
  readonly difference: Measures;
  readonly verdict: "worse" | "better" | "close" | "too-few-runs";
  readonly pValue: number | null;
  readonly conclusions: readonly string[];
  /** Billed usage at list prices. It includes `unfinishedUsd`, which is in no arm. */
  readonly totalUsd: number;
  readonly unfinishedUsd: number;
  readonly runs: readonly (Omit<ComparisonRun, "arm"> & { readonly arm: string })[];
  /** Why it ended early. */
  readonly stopped: string | null;
  readonly warnings: readonly string[];
}

interface ComparisonFacts {
  readonly id: string;
  readonly names: ArmNames;
  readonly runsPerArm: number;
  /** The model whose thinking is in the history. */
  readonly historyModel: string | undefined;
  readonly stopped: string | null;
}

/** Arms are called close only if the runs rule out a larger gap in pass rate. */
const MAX_CLOSE_GAP = 0.15;

const passShare = (runs: readonly ComparisonRun[]): HitRate => ({
  hits: runs.filter(({ outcome }) => outcome === "passed").length,
  trials: runs.length,
});
const totalUsd = (runs: readonly ComparisonRun[]): number => sumBy(runs, ({ usd }) => usd);
const points = (share: number): number => Math.round(Math.abs(share) * 100);

/** The measures of one arm, or the difference between two. A measure is null unless each arm has a run with it. */
function measure(arm: readonly ComparisonRun[], against?: readonly ComparisonRun[]): Measures {
  const amounts = AMOUNTS.map((key) => {
    const [own, other] = [arm, against].map((runs) => runs?.flatMap((run) => run[key] ?? []));
    if (!own?.length || other?.length === 0) return [key, null];
    return [key, other ? averageDifference(own, other) : average(own)];
  });
  let passRate: Estimate | null = null;
  if (arm.length > 0 && against?.length !== 0)
    passRate = against ? rateDifference(passShare(arm), passShare(against)) : rate(passShare(arm));
  return { passRate, ...Object.fromEntries(amounts) } as Measures;
}

function judgePassRate(gap: Estimate | null, p: number | null): ComparisonReport["verdict"] {
  if (!gap?.interval || p === null) return "too-few-runs";
  const [low, high] = gap.interval;
  // The interval alone would call two passes against two failures a proven difference.
  if (p < ALPHA && (high < 0 || low > 0)) return high < 0 ? "worse" : "better";
  return Math.max(-low, high) <= MAX_CLOSE_GAP ? "close" : "too-few-runs";
}

function describePassRate(verdict: ComparisonReport["verdict"], gap: Estimate | null, name: string): string {
  if (!gap?.interval) return "Pass rate: too few runs to tell.";
  const [low, high] = gap.interval;
  if (verdict === "worse")
    return `Pass rate: ${name} passes less often, by ${points(high)} to ${points(low)} points.`;
  if (verdict === "better")
    return `Pass rate: ${name} passes more often, by ${points(low)} to ${points(high)} points.`;
  const opening = verdict === "close" ? "no difference was found" : "too few runs to tell";
  const gaps = [
    ...(low < 0 ? [`${points(low)} points worse`] : []),
    ...(high > 0 ? [`${points(high)} points better`] : []),
  ];
  return `Pass rate: ${opening}. With ${name} it could be up to ${gaps.join(" or ")}.`;
}

function describeCost(gap: Estimate | null, name: string): string {
  if (!gap?.interval) return "Cost: too few runs to tell.";
  const [low, high] = gap.interval;
  if (high < 0 || low > 0)
    return `Cost: ${name} is billed ${dollars(Math.abs(gap.value))} ${high < 0 ? "less" : "more"} for a run.`;
  return `Cost: too few runs to tell. With ${name} a run could cost up to ${dollars(-low)} less or ${dollars(high)} more.`;
}

function listWarnings(
  { runs, damagedLines }: ComparisonJournal,
  { names, historyModel }: ComparisonFacts,
): string[] {
  const where = (holds: (run: ComparisonRun) => boolean, what: string): string[] =>
    ARMS.flatMap((arm) => {
      const count = runs.filter((run) => run.arm === arm && holds(run)).length;
      return count > 0 ? `In ${plural(count, "run")} of ${names[arm]}, ${what}.` : [];
    });
  const mixed = (key: "model" | "clientVersion", what: string): string[] => {
    const values = [...new Set(runs.map((run) => run[key]))];
    return values.length > 1 ? [`The runs had different ${what}: ${values.join(", ")}.`] : [];
  };
  const confined = sumBy(runs, (run) => run.confined);
  const denied = sumBy(runs, (run) => run.denied);
  return [
    ...where((run) => run.borrowedTokens > 0, "the first request read a cache that the run had not paid for"),
    ...where((run) => run.lostThinking, "the API refused or dropped earlier thinking"),
    ...where(
      ({ model }) => historyModel !== undefined && model !== historyModel,
      `the model was not the snapshot's ${historyModel}, and may not read its thinking`,
    ),
    ...where((run) => run.arm === "cut" && run.cutTokens <= 0, "lagan cut nothing"),
    ...where((run) => run.outcome === "timed-out", "the check timed out, which counts as not passed"),
    ...(confined > 0 ? [`Refused outside the worktree: ${plural(confined, "file call")}.`] : []),
    ...(denied > 0 ? [`Denied for lack of a permission: ${plural(denied, "tool call")}.`] : []),
    ...(runs.length > 1 && passShare(runs).hits === 0
      ? ["No run passed, so the task or the check says nothing about cutting."]
      : []),
    ...mixed("model", "models"),
    ...mixed("clientVersion", "versions of Claude Code"),
    ...(damagedLines > 0
      ? [`Skipped in the comparison's log: ${plural(damagedLines, "damaged line")}.`]
      : []),
  ];
}

export function comparisonReport(log: ComparisonJournal, facts: ComparisonFacts): ComparisonReport {
  const { id, names, runsPerArm, stopped } = facts;
  const armRuns = (arm: Arm): ComparisonRun[] => log.runs.filter((run) => run.arm === arm);
  const cut = armRuns("cut");
  const whole = armRuns("whole");
  const difference = measure(cut, whole);
  const pValue = difference.passRate ? exactP(passShare(cut), passShare(whole)) : null;
  const verdict = judgePassRate(difference.passRate, pValue);
  const unfinishedUsd = log.spentUsd - totalUsd(log.runs);
  return {
    id,
    runsPerArm,
    arms: ARMS.map((arm) => {
      const runs = armRuns(arm);
      const passed = passShare(runs).hits;
      return { name: names[arm], runs: runs.length, passed, totalUsd: totalUsd(runs), ...measure(runs) };
    }),
    difference,
    verdict,
    pValue,
    conclusions: [
      describePassRate(verdict, difference.passRate, names.cut),
      describeCost(difference.usd, names.cut),
    ],
    totalUsd: log.spentUsd,
    // The two sums round differently.
    unfinishedUsd: unfinishedUsd > 1e-9 ? unfinishedUsd : 0,
    runs: log.runs.map((run) => ({ ...run, arm: names[run.arm] })),
    stopped,
    warnings: listWarnings(log, facts),
  };
}
