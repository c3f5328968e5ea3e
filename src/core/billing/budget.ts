// A budget is a limit that the user sets, in dollars for a day, a week or a month.
import { dollars } from "../../base/figures.ts";
import { asObject } from "../../base/json.ts";
import { normaliseTyped } from "../../base/typed.ts";

export const PERIODS = ["day", "week", "month"] as const;
export type BudgetPeriod = (typeof PERIODS)[number];

export type Budget = Readonly<Partial<Record<BudgetPeriod, number>>>;

/** What has been paid of one period's budget, at list prices. */
export interface BudgetUse {
  readonly period: BudgetPeriod;
  readonly limitUsd: number;
  /** Null if every paid request is unpriced. */
  readonly usd: number | null;
  /** Paid requests that `usd` lacks. */
  readonly unpricedRequests: number;
  /** Requests that a subscription paid for, which do not count. */
  readonly subscriptionRequests: number;
}

const SPELLINGS: Readonly<Record<BudgetPeriod, RegExp>> = {
  day: /^(?:d|day|daily)$/,
  week: /^(?:w|wk|week|weekly)$/,
  month: /^(?:mo|month|monthly)$/,
};

const AMOUNT = /^(?:(?:us)?\$|usd)?\s*(\d{1,3}(?:[,_]\d{3})+|\d*)(\.\d+)?(k)?\s*(?:\$|usd|dollars?)?/;

function parsePeriod(typed: string): BudgetPeriod | undefined {
  const word = normaliseTyped(typed).replace(/^(?:\/|per|a|each|every)[\s_-]*/, "");
  return PERIODS.find((period) => SPELLINGS[period].test(word));
}

/** The dollars with which a value starts, and the text after them. NaN if it starts with none. */
function parseAmount(value: unknown): { usd: number; rest: string } {
  if (typeof value !== "string") return { usd: typeof value === "number" ? value : NaN, rest: "" };
  const text = normaliseTyped(value);
  const [matched = "", whole = "", fraction = "", thousands] = AMOUNT.exec(text) ?? [];
  const usd = Number.parseFloat(whole.replace(/[,_]/g, "") + fraction) * (thousands ? 1000 : 1);
  return { usd, rest: text.slice(matched.length).trim() };
}

/** `{"day": 20, "monthly": "$300"}`, `"$20 a day"`, or an amount alone, which is a month's. Null for anything else. */
export function parseBudget(value: unknown): Budget | null {
  const byPeriod = asObject(value);
  const budget: Partial<Record<BudgetPeriod, number>> = {};
  for (const [key, typed] of Object.entries(byPeriod ?? { "": value })) {
    const { usd, rest } = parseAmount(typed);
    const period = parsePeriod(byPeriod ? key : rest || "month");
    if (!period || period in budget || !(usd > 0 && usd < Infinity)) return null;
    if (rest !== "" && parsePeriod(rest) !== period) return null;
    budget[period] = usd;
  }
  return budget;
}

/** Such as "$16.20+ of $20.00". A plus marks a sum that leaves unpriced requests out. */
export const describeSpent = ({ usd, limitUsd, unpricedRequests }: BudgetUse): string =>
  `${usd === null ? "unpriced use" : dollars(usd) + (unpricedRequests > 0 ? "+" : "")} of ${dollars(limitUsd)}`;

/** While work goes on, a budget's spend is added up this often. */
export const RECOUNT_MS = 60_000;
