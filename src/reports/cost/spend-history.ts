// The bill over time, by cause.
import { sumBy } from "../../base/lists.ts";
import { DAY_MS, isoTime } from "../../base/time.ts";
import type { BillShare, Spending } from "../../sessions/billing/spending.ts";
import { SPENDING_FILTER } from "../inputs.ts";
import { defineReport, historyStamp } from "../report.ts";
import { Causes } from "./by-cause.ts";
import { costReport, type CostReport, type CostRow } from "./cost.ts";

export interface SpendPeriod {
  /** The first and the last day. */
  readonly from: string;
  readonly to: string;
  readonly usd: number;
  readonly causes: readonly BillShare[];
}

export interface SpendHistory {
  readonly cost: CostReport & { readonly by: "cause" };
  readonly unit: "day" | "week" | "month";
  /** With no gaps. Calls with no date are in `cost` alone. */
  readonly periods: readonly SpendPeriod[];
  readonly projects: readonly CostRow[];
  readonly models: readonly CostRow[];
  readonly clients: readonly CostRow[];
  /** Only with a shared folder. */
  readonly machines?: readonly CostRow[];
}

const MAX_DAYS = 92;
const MAX_WEEKS = 80;
/** A wrong clock can date one call decades away. */
const MAX_PERIODS = 240;

/** A wall time is a calendar day read as UTC, so that every day has 24 hours. */
const formatDay = (wall: number): string => isoTime(wall).slice(0, 10);

/** The period that a day lies in, as wall times. */
function periodAround(day: string, unit: SpendHistory["unit"]): readonly [from: number, to: number] {
  const date = new Date(day);
  const year = date.getUTCFullYear();
  const month = date.getUTCMonth();
  if (unit === "month") return [Date.UTC(year, month, 1), Date.UTC(year, month + 1, 0)];
  const from = date.getTime() - (unit === "week" ? ((date.getUTCDay() + 6) % 7) * DAY_MS : 0);
  return [from, from + (unit === "week" ? 6 * DAY_MS : 0)];
}

function spendHistory(spending: Spending, now: number): SpendHistory {
  const { calendar, range } = spending.scope;
  const wallDay = (at: number): number => (Number.isFinite(at) ? Date.parse(calendar.day(at)) : at);
  const days = costReport(spending, "day").rows.flatMap(({ key }) => (key === "undated" ? [] : key));
  const first = Date.parse(days[0] ?? "");
  const last = Date.parse(days.at(-1) ?? "");
  const span = (last - first) / DAY_MS || 0;
  const longUnit = span < MAX_WEEKS * 7 ? "week" : "month";
  const unit = span < MAX_DAYS ? "day" : longUnit;
  const starts = new Map(days.map((day) => [day, periodAround(day, unit)[0]]));
  const causes = new Map([...starts.values()].map((start) => [start, new Causes()]));
  spending.each((charge, prices) => {
    if (charge.at > 0) causes.get(starts.get(calendar.day(charge.at))!)!.add(charge, prices);
  });
  const periods: SpendPeriod[] = [];
  for (let day = last; day >= first && periods.length < MAX_PERIODS;) {
    const [from, to] = periodAround(formatDay(day), unit);
    const rows = causes.get(from)?.rows ?? [];
    periods.unshift({
      // A week or a month at either end can be only partly within the filter, or not over yet.
      from: formatDay(Math.max(from, wallDay(range.since))),
      to: formatDay(Math.min(to, wallDay(range.until - 1), Math.max(last, wallDay(now)))),
      usd: sumBy(rows, ({ usd }) => usd),
      causes: rows,
    });
    day = from - DAY_MS;
  }
  return {
    cost: costReport(spending, "cause"),
    unit,
    periods,
    projects: costReport(spending, "project").rows,
    models: costReport(spending, "model").rows,
    clients: costReport(spending, "client").rows,
    machines: spending.pool && costReport(spending, "machine").rows,
  };
}

export const spend = defineReport({
  query: SPENDING_FILTER,
  stamp: historyStamp,
  async run(filter, sessions) {
    return spendHistory(await sessions.pooled(filter), sessions.workspace.now);
  },
});
