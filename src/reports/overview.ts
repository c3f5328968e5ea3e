// One screen on the last week: what it cost, why, and what is worth doing.
import type { TimeRange } from "../base/calendar.ts";
import { unlessFault } from "../base/errors.ts";
import { DAY_MS } from "../base/time.ts";
import type { SessionSummary } from "../clients/summary.ts";
import { groupByAccount } from "../core/billing/accounts.ts";
import { filterCuttable } from "../sessions/billing/history.ts";
import type { BillShare, Spending, Totals } from "../sessions/billing/spending.ts";
import type { Sessions, SpendingFilter } from "../sessions/sessions.ts";
import { rankAdvice, type Advice } from "./advice/advice.ts";
import { reportCommand, buildSelection } from "./advice/selection.ts";
import { topAdvice } from "./advice/words.ts";
import type { Caveats } from "./caveats.ts";
import { costByCause } from "./cost/by-cause.ts";
import { costReport } from "./cost/cost.ts";
import type { AutopilotSaving } from "./cuts/autopilot.ts";
import { budgetWindows } from "./limits/budget.ts";
import { gatherReadings, quotaHoursPerUsd, relearn } from "./limits/limits.ts";
import { everyStatus, type WindowStatus } from "./limits/windows.ts";
import type { MachineCoverage } from "./machines.ts";
import { SPENDING_FILTER } from "./inputs.ts";
import { defineReport, historyStamp } from "./report.ts";
import { sessionsReport } from "./sessions.ts";

export interface OverviewReport extends Caveats, MachineCoverage {
  /** The first and last day. The last is today unless that week had no activity. */
  readonly from: string;
  readonly to: string;
  /** A subscription's open windows, as last read, and the config's budgets. */
  readonly quota: readonly WindowStatus[];
  readonly totals: Totals;
  readonly clients: readonly string[];
  readonly days: readonly { readonly day: string; readonly usd: number }[];
  readonly causes: readonly BillShare[];
  readonly largestSessions: readonly SessionSummary[];
  /** Over the main conversations of this week. */
  readonly autopilot: AutopilotSaving;
  /** The command that replays the same selection in full. */
  readonly benchCommand: string;
  /** All that is worth doing, the largest first. */
  readonly advice: readonly Advice[];
  /** The first three of those whose size is a saving. */
  readonly actions: readonly Advice[];
  readonly unpricedModels: readonly string[];
}

const DAYS = 7;
const SHOWN = 3;

function latestWeek(spending: Spending, now: number): TimeRange {
  const { calendar } = spending.scope;
  let latest = 0;
  spending.eachSum(({ at }) => (latest = Math.max(latest, Math.min(at, now))));
  const end = latest === 0 || latest >= calendar.startOfDay(now, 1 - DAYS) ? now : latest;
  return { since: calendar.startOfDay(end, 1 - DAYS), until: calendar.startOfDay(end, 1) };
}

/** The period that was asked for, or else the latest week with any activity. */
export function overviewRange(spending: Spending, now: number): TimeRange {
  const { calendar, range } = spending.scope;
  return Number.isFinite(range.since)
    ? { since: range.since, until: Math.min(range.until, calendar.startOfDay(now, 1)) }
    : latestWeek(spending, Math.min(range.until - 1, now));
}

/** The figures are of all machines, the limits of the user's own, and the advice is for this one. */
async function overviewReport(filter: SpendingFilter, sessions: Sessions): Promise<OverviewReport> {
  const spending = await sessions.pooled(filter);
  const own = await sessions.ownSpending(filter);
  const local = await sessions.spending(filter);
  const { workspace } = sessions;
  const { calendar } = spending.scope;
  const range = overviewRange(spending, workspace.now);
  const count = Math.max(1, Math.round((range.until - calendar.startOfDay(range.since, 0)) / DAY_MS));
  const readings = unlessFault(() => gatherReadings(own, workspace, [], true)) ?? [];
  if (readings.length > 0) relearn(own, workspace, groupByAccount(readings));
  const budgets = (await budgetWindows(sessions)).map((window) => ({ ...window, usedBy: undefined }));
  const week = spending.narrowed({ range });
  const { totals, rows, clients, unpricedModels, warnings, unreadable } = costReport(week, "day");
  const days = Array.from({ length: count }, (_, i) => calendar.day(calendar.startOfDay(range.since, i)));

  const { sessions: listed } = sessionsReport(
    spending.history,
    { sort: "size", project: spending.scope.project },
    workspace.now,
  );
  const trimmedAt = new Map(listed.map(({ forkOf, activeAt }) => [forkOf, activeAt ?? ""]));
  const active = filterCuttable(listed).filter(({ activeAt }) => {
    const at = Date.parse(activeAt ?? "");
    return at >= range.since && at < range.until;
  });
  // A session whose fork is at least as recent has been left for that fork.
  const open = active.filter(({ id, activeAt }) => (trimmedAt.get(id) ?? "") < activeAt!);
  const largestSessions = open.slice(0, SHOWN);
  const { project } = spending.scope;
  const flags = [
    "--since",
    days[0]!,
    ...(Number.isFinite(spending.scope.range.until) ? ["--until", days.at(-1)!] : []),
    ...(calendar.zone === undefined ? [] : ["--timezone", calendar.zone]),
    ...(project === undefined ? [] : ["--project", project]),
  ];
  const selection = buildSelection(local.narrowed({ range }), workspace, {
    openSessions: largestSessions,
    flags,
  });
  const advice = await rankAdvice(selection, quotaHoursPerUsd(readings, own, workspace));
  return {
    from: days[0]!,
    to: days.at(-1)!,
    quota: [...everyStatus(readings, workspace.now).filter(({ expired }) => !expired), ...budgets],
    totals,
    clients,
    machines: spending.machines,
    days: days.map((day) => ({ day, usd: rows.find(({ key }) => key === day)?.usd ?? 0 })),
    causes: costByCause(week),
    largestSessions,
    autopilot: selection.forecast.saving,
    benchCommand: reportCommand(selection, "bench"),
    advice,
    actions: topAdvice(
      advice.filter(({ basis }) => basis === "saving"),
      SHOWN,
    ),
    unpricedModels: unpricedModels.map(({ model }) => model),
    warnings,
    unreadable,
  };
}

export const overview = defineReport({
  query: SPENDING_FILTER,
  stamp: historyStamp,
  run: overviewReport,
});
