// The config's budgets, each as one more limit beside a quota's windows.
import { Calendar, type TimeRange } from "../../base/calendar.ts";
import { unlessFault } from "../../base/errors.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../base/time.ts";
import type { ScannedFile } from "../../clients/client.ts";
import { chosenClient } from "../../clients/registry.ts";
import { PERIODS, type BudgetUse, type BudgetPeriod } from "../../core/billing/budget.ts";
import { API_METER } from "../../core/billing/meter.ts";
import { conversationFiles } from "../../sessions/billing/history.ts";
import { ChargeTally, type Spending } from "../../sessions/billing/spending.ts";
import { clientName } from "../../sessions/find.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import { budgetStatusFile, readBudgetStatus, type BudgetStatus } from "../../store/budget-status.ts";
import { writeWhole } from "../../system/drafts.ts";
import { collectReadings } from "./gathering.ts";
import { createPaidTest, type PaidTest } from "./paid.ts";
import { addUsers, type Draw, type LimitWindow } from "./users.ts";
import { projectPace, type WindowStatus } from "./windows.ts";

type BudgetWindow = LimitWindow & { readonly budget: BudgetUse };

/** In the machine's time zone. A week starts on Monday, as in `cost --by week`. */
function currentPeriod(period: BudgetPeriod, now: number): TimeRange {
  const calendar = new Calendar();
  const today = new Date(calendar.day(now));
  const daysInMonth = new Date(Date.UTC(today.getUTCFullYear(), today.getUTCMonth() + 1, 0)).getUTCDate();
  const { past, days } = {
    day: { past: 0, days: 1 },
    week: { past: (today.getTime() - Date.parse(calendar.week(now))) / DAY_MS, days: 7 },
    month: { past: today.getUTCDate() - 1, days: daysInMonth },
  }[period];
  return { since: calendar.startOfDay(now, -past), until: calendar.startOfDay(now, days - past) };
}

function countBudget(
  period: BudgetPeriod,
  limitUsd: number,
  spending: Spending,
  isPaid: PaidTest,
  now: number,
): BudgetWindow {
  const range = currentPeriod(period, now);
  const tally = new ChargeTally();
  const draws: Draw[] = [];
  let subscriptionRequests = 0;
  spending.narrowed({ range, project: undefined }).each((charge, prices, payer) => {
    if (isPaid(charge, payer)) {
      tally.add(charge, prices);
      if (prices) draws.push({ charge, prices, payer, isUnpriced: false });
    } else if (charge.request) subscriptionRequests++;
  });
  const { usd, unpricedRequests } = tally.totals;
  const budget = { period, limitUsd, usd, unpricedRequests, subscriptionRequests };
  // Rounded down, so that 100% means used up. The small term makes up for a sum of floats that falls just short.
  const usedPercent = Math.floor((1000 * (usd ?? 0)) / limitUsd + 1e-9) / 10;
  const status: WindowStatus = {
    name: `budget_${period}`,
    minutes: (range.until - range.since) / MINUTE_MS,
    account: "all",
    ...projectPace({ usedPercent, startedAt: range.since, readAt: now, resetsAt: range.until }),
    expired: false,
    extraUsage: false,
  };
  return { ...addUsers(status, { within: draws, beyond: [], ownPercent: usedPercent }, API_METER), budget };
}

/** The usual client's files are left out, since all that they record of a quota is its refusals. */
function filesWithReadings({ history }: Spending, activeSince: number): ScannedFile[] {
  return conversationFiles(history).filter(({ origin, summary }) => {
    const { quota, isUsual } = chosenClient(clientName(origin.path));
    return quota && !isUsual && (summary?.activeAt ?? Infinity) >= activeSince;
  });
}

/** A file's time of activity can lag behind the clock. */
const SEARCH_OVERLAP_MS = HOUR_MS;

/** The shortest period first. It saves them for the status line, unless `--dir` or `--client` left sessions out. */
export async function budgetWindows(sessions: Sessions): Promise<BudgetWindow[]> {
  const { workspace } = sessions;
  const { home, config, now, client, flags } = workspace;
  const periods = PERIODS.filter((period) => config.budget?.[period] !== undefined);
  const isWhole = client === undefined && !flags.includes("--dir");
  const kept = isWhole ? readBudgetStatus(home) : undefined;
  const save = (status: Pick<BudgetStatus, "budgets" | "searched">): void => {
    const whole: BudgetStatus = { version: 1, askedAt: now, ...status };
    if (isWhole) unlessFault(() => writeWhole(budgetStatusFile(home), JSON.stringify(whole)));
  };
  if (periods.length === 0) {
    if (kept?.budgets.length) save({ budgets: [] });
    return [];
  }
  const spending = await sessions.ownSpending();
  const since = Math.min(...periods.map((period) => currentPeriod(period, now).since));
  // Files that the last count searched for readings need no second search.
  const searchFrom =
    kept?.searched && kept.searched.since <= since ? kept.searched.until - SEARCH_OVERLAP_MS : since;
  const readings = collectReadings(filesWithReadings(spending, searchFrom), home);
  const isPaid = createPaidTest(readings, workspace, spending.pool);
  const windows = periods.map((period) =>
    countBudget(period, config.budget![period]!, spending, isPaid, now),
  );
  save({
    searched: { since, until: now },
    budgets: windows.map(({ budget, usedPercent, resetsAt }) => ({
      ...budget,
      usedPercent,
      resetsAt: Date.parse(resetsAt),
    })),
  });
  return windows.map((window) => ({ ...window, client }));
}
