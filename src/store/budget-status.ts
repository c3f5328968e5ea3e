// Whether the config could set a budget, and the budgets as they were last added up. The status line reads both at
// every redraw, so this file loads little.
import fs from "node:fs";
import { asObject, isObject, parseJson } from "../base/json.ts";
import { mentionsBudget, type BudgetUse } from "../core/billing/budget.ts";
import { configFile, statusFile } from "./home.ts";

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
  const kept = asObject(parseJson(textOf(budgetStatusFile(home))));
  const isWhole = kept?.version === 1 && Array.isArray(kept.budgets) && kept.budgets.every(isObject);
  return isWhole ? (kept as unknown as BudgetStatus) : undefined;
}

/** Answers without the config's parser, so a yes can be wrong. */
export const mayHaveBudget = (home: string): boolean => mentionsBudget(textOf(configFile(home)));

/** Empty for a file that cannot be read: the commands that rely on the config say why. */
function textOf(file: string): string {
  try {
    return fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "";
  } catch {
    return "";
  }
}
