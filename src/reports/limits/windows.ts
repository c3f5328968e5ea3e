// How each window of each account stands, from the readings alone.
import { HOUR_MS, MINUTE_MS, isoTime } from "../../base/time.ts";
import { groupByAccount, listQuotaClients, type QuotaAccount } from "../../core/billing/accounts.ts";
import type { BudgetUse } from "../../core/billing/budget.ts";
import { windowLengthMs, predictRunOut, scopeTitle, SETTLING_MS } from "../../core/billing/quota.ts";
import { latestWindows, type Reading } from "../../core/billing/readings.ts";

export interface WindowStatus {
  /** Its length and any scope, such as `five_hour`, `30_day` or `seven_day_overage_included`. */
  readonly name: string;
  readonly minutes: number;
  /** Set for a budget. Its name is then `budget_day`, `budget_week` or `budget_month`. */
  readonly budget?: BudgetUse;
  /** The models that it limits, such as "Fable". Absent for a limit on the whole plan. */
  readonly title?: string;
  /** Absent for Claude's subscription. */
  readonly client?: string;
  readonly account: string;
  /** As last read. Zero once the window has been reset. */
  readonly usedPercent: number;
  /** When it was last empty: at its start, or when the provider cleared it. */
  readonly startedAt: string;
  readonly resetsAt: string;
  readonly readAt: string;
  /** Its reset has passed since the last reading. */
  readonly expired: boolean;
  /** The average since `startedAt`. */
  readonly percentPerHour: number;
  /** Projected at that pace, unless it is used up; null if it would last until its reset, or if it is too early to tell. */
  readonly runsOutAt: string | null;
  /** Whether requests beyond it are being paid for. Null if it is used up and no source has said. */
  readonly extraUsage: boolean | null;
}

type UseSoFar = Readonly<Record<"usedPercent" | "startedAt" | "readAt" | "resetsAt", number>>;

/** A limit's times and pace, from how much of it was used at `readAt`. Quotas and budgets share this. */
export function projectPace({
  usedPercent,
  startedAt,
  readAt,
  resetsAt,
}: UseSoFar): Pick<WindowStatus, keyof UseSoFar | "percentPerHour" | "runsOutAt"> {
  const end = predictRunOut(usedPercent / 100, readAt, resetsAt, resetsAt - startedAt);
  return {
    usedPercent,
    startedAt: isoTime(startedAt),
    resetsAt: isoTime(resetsAt),
    readAt: isoTime(readAt),
    percentPerHour: usedPercent / (Math.max(SETTLING_MS, readAt - startedAt) / HOUR_MS),
    runsOutAt: end === null ? null : isoTime(end),
  };
}

export function windowStatuses({ id, client, readings }: QuotaAccount, now: number): WindowStatus[] {
  return latestWindows(readings).map((window) => {
    const { name, startedAt, resetsAt, points } = window;
    const last = points.at(-1)!;
    const expired = resetsAt <= now;
    const usedPercent = expired ? 0 : last.usedPercent;
    return {
      name,
      minutes: windowLengthMs(name) / MINUTE_MS,
      title: scopeTitle(window),
      client,
      account: id,
      ...projectPace({ usedPercent, startedAt, readAt: last.at, resetsAt }),
      expired,
      extraUsage: usedPercent >= 100 ? (window.extraUsage ?? null) : false,
    };
  });
}

/** For each client that has readings, the account in use. Claude's come first. */
export function everyStatus(all: readonly Reading[], now: number): WindowStatus[] {
  return listQuotaClients(all).flatMap((client) => windowStatuses(groupByAccount(all, client)[0]!, now));
}
