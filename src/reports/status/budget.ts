// The status line's budget. Adding up every session takes too long for a redraw, so it shows the last sum.
import { RECOUNT_MS, describeSpent, type BudgetUse } from "../../core/billing/budget.ts";
import { readBudgetStatus, type BudgetStatus } from "../../store/budget-status.ts";

const ADJECTIVES = { day: "daily", week: "weekly", month: "monthly" } as const;

export const budgetLabel = (budget: BudgetUse): string =>
  `${ADJECTIVES[budget.period]} budget ${describeSpent(budget)} (list)`;

/** The open budget that is nearest its limit. If the sum is old, a later redraw has a new one. */
export async function nearestBudget(home: string): Promise<BudgetStatus["budgets"][number] | null> {
  const now = Date.now();
  const kept = readBudgetStatus(home);
  const isFresh = kept !== undefined && Math.abs(now - kept.askedAt) < RECOUNT_MS;
  if (!isFresh) (await import("./recount.ts")).startRecount(home, kept, now);
  const open = kept?.budgets.filter(({ resetsAt }) => resetsAt > now) ?? [];
  return open.toSorted((a, b) => b.usedPercent - a.usedPercent)[0] ?? null;
}
