// How each window of each account stands, from the readings alone.
import { HOUR_MS } from "../../base/time.ts";
import { accountsOf, clientsIn, type Account } from "../../core/billing/accounts.ts";
import type { BudgetUse } from "../../core/billing/budget.ts";
import { lengthMsOf, runsOutAt, scopeOf, SETTLING_MS } from "../../core/billing/quota.ts";
import { latestWindows, type Reading } from "../../core/billing/readings.ts";

export interface WindowStatus {
  /** Its length and any scope, such as `five_hour`, `30_day` or `seven_day_overage_included`. */
  readonly name: string;
  readonly minutes: number;
  /** Set for a budget. Its name is then `budget_day`, `budget_week` or `budget_month`. */
  readonly budget?: BudgetUse;
  /** The models that it limits, such as "Fable". Absent for a limit on the whole plan. */
  readonly title?: string | undefined;
  /** Absent for Claude's subscription. */
  readonly client?: string | undefined;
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

const iso = (at: number): string => new Date(at).toISOString();

export function windowStatuses({ id, client, readings }: Account, now: number): WindowStatus[] {
  return latestWindows(readings).map((window) => {
    const { name, startedAt, resetsAt, points } = window;
    const { at, usedPercent: read } = points.at(-1)!;
    const expired = resetsAt <= now;
    const usedPercent = expired ? 0 : read;
    const end = runsOutAt(usedPercent / 100, at, resetsAt, resetsAt - startedAt);
    return {
      name,
      minutes: lengthMsOf(name) / 60_000,
      title: scopeOf(window),
      client,
      account: id,
      usedPercent,
      startedAt: iso(startedAt),
      resetsAt: iso(resetsAt),
      readAt: iso(at),
      expired,
      percentPerHour: usedPercent / (Math.max(SETTLING_MS, at - startedAt) / HOUR_MS),
      runsOutAt: end === null ? null : iso(end),
      extraUsage: usedPercent >= 100 ? (window.extraUsage ?? null) : false,
    };
  });
}

/** For each client that has readings, the account in use. Claude's come first. */
export function everyStatus(all: readonly Reading[], now: number): WindowStatus[] {
  return clientsIn(all).flatMap((client) => windowStatuses(accountsOf(all, client)[0]!, now));
}
