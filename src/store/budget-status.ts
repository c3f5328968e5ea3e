// The budgets as they were last added up. The status line reads this at every redraw, so it loads little.
import { unlessFault } from "../base/errors.ts";
import { asObject, isObject, parseJson } from "../base/json.ts";
import type { BudgetUse } from "../core/billing/budget.ts";
import { readWhole } from "../system/files.ts";
import { statusFile } from "./home.ts";

/** `status/budget.json`. */
export interface BudgetStatus {
  readonly version: 1;
  /** When the spend was last added up, or a process was started to do that. Times are epoch milliseconds. */
  readonly askedAt: number;
  /** The clients' files have been searched for readings of a quota from `since` up to `until`. */
  readonly searched?: { readonly since: number; readonly until: number } | undefined;
  readonly budgets: readonly (BudgetUse & { readonly usedPercent: number; readonly resetsAt: number })[];
}

export const budgetStatusFile = (home: string): string => statusFile(home, "budget");

/** Undefined if it is missing or damaged. It is then worked out again. */
export function readBudgetStatus(home: string): BudgetStatus | undefined {
  const kept = asObject(unlessFault(() => parseJson(readWhole(budgetStatusFile(home)).toString())));
  const isWhole = kept?.version === 1 && Array.isArray(kept.budgets) && kept.budgets.every(isObject);
  return isWhole ? (kept as unknown as BudgetStatus) : undefined;
}
