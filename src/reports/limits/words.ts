// What the terminal and the dashboard both say about a limit: a quota's window, or a budget.
import type { QuotaUser } from "./users.ts";
import { dollars, duration } from "../../base/figures.ts";
import type { Estimate } from "../../base/statistics.ts";
import { inert, plural } from "../../base/text.ts";
import { describeSpent, type BudgetUse } from "../../core/billing/budget.ts";
import { describeMeter, type Meter } from "../../core/billing/meter.ts";
import { lengthWords, SETTLING_MS } from "../../core/billing/quota.ts";
import type { LearnedMeter } from "./learning.ts";
import type { OtherAccount } from "./limits.ts";
import type { WindowStatus } from "./windows.ts";

const resetWords = ({ resetsAt }: WindowStatus, now: number): string =>
  `resets in ${duration(Date.parse(resetsAt) - now)}`;

const BUDGET_TITLES = { day: "Daily budget", week: "Weekly budget", month: "Monthly budget" } as const;

const limitTitle = ({ name, title, budget }: WindowStatus): string =>
  budget ? BUDGET_TITLES[budget.period] : `${lengthWords(name)} ${title ? `${inert(title)} ` : ""}limit`;

export const windowTitle = (window: WindowStatus): string =>
  limitTitle(window) + (window.client ? ` (${inert(window.client)})` : "");

function beyondWords({ extraUsage, beyondUsd = 0 }: WindowStatus & { readonly beyondUsd?: number }): string {
  const spent = `${dollars(beyondUsd)} at list prices`;
  if (extraUsage) return `, and you are paying for extra usage${beyondUsd > 0 ? `: ${spent} so far` : ""}.`;
  return beyondUsd > 0
    ? `. Requests since then (${spent}) were extra usage, unless it has been cleared.`
    : ".";
}

/** `beside` is empty for a budget, which no other limit bears on. */
function outlookWords(window: WindowStatus, now: number, beside: readonly WindowStatus[]): string {
  const { usedPercent, runsOutAt, percentPerHour, client, title, budget } = window;
  if (usedPercent >= 100) return `It is used up${beyondWords(window)}`;
  const rate = budget
    ? dollars((percentPerHour * budget.limitUsd) / 100)
    : `${Number(percentPerHour.toPrecision(2))}%`;
  const pace = `At ${rate} an hour it would`;
  if (runsOutAt !== null) {
    const leftMs = Date.parse(runsOutAt) - now;
    return leftMs > 0 ? `${pace} run out in ${duration(leftMs)}.` : `${pace} have run out by now.`;
  }
  const stopsSameRequests = (other: WindowStatus): boolean =>
    !other.budget && other.client === client && (other.title === undefined || title === undefined);
  const full = beside.find((other) => other.usedPercent >= 100 && stopsSameRequests(other));
  // That one limit has room is no comfort while another stops the same requests.
  if (full) return `But the ${limitTitle(full).replace(/^./, (first) => first.toLowerCase())} is used up.`;
  const hasPace = Date.parse(window.readAt) - Date.parse(window.startedAt) >= SETTLING_MS;
  return hasPace ? `${pace} last until the reset.` : "It is too early to tell its pace.";
}

/** A budget is given in dollars, since a percentage alone would count unpriced requests as nothing. */
export const usedWords = ({ budget, usedPercent }: WindowStatus): string =>
  budget ? `${describeSpent(budget)} at list prices` : `${usedPercent}% used`;

function budgetWords(window: WindowStatus, budget: BudgetUse, now: number): string {
  const { usd, unpricedRequests, subscriptionRequests } = budget;
  const share = usd === null ? "" : ` (${window.usedPercent}%)`;
  const uncounted = [
    ...(unpricedRequests > 0 ? [plural(unpricedRequests, "unpriced request")] : []),
    ...(subscriptionRequests > 0 ? [`${plural(subscriptionRequests, "request")} on a subscription`] : []),
  ];
  return [
    `${usedWords(window)}${share}, ${resetWords(window, now)}.`,
    ...(window.usedPercent > 0 ? [outlookWords(window, now, [])] : []),
    ...(uncounted.length > 0 ? [`Not counted: ${uncounted.join(", and ")}.`] : []),
  ].join(" ");
}

/** `beside` is all the windows that are shown with it. */
export function windowWords(window: WindowStatus, now: number, beside: readonly WindowStatus[]): string {
  if (window.budget) return budgetWords(window, window.budget, now);
  const { usedPercent, readAt } = window;
  const age = `${duration(now - Date.parse(readAt))} ago`;
  if (window.expired) return `reset since it was last read, ${age}.`;
  return `${usedPercent}% used as of ${age}, ${resetWords(window, now)}. ${outlookWords(window, now, beside)}`;
}

export const OTHERS_NOTE =
  "Accounts are told apart by their folders and resets, so a limit that was given a new reset early is listed here too.";

export function otherWords({ client, windows }: OtherAccount, now: number): string {
  const readAt = Math.max(...windows.map((window) => Date.parse(window.readAt)));
  const each = windows.map((window) => {
    const state = window.expired ? "reset since" : `${window.usedPercent}%, ${resetWords(window, now)}`;
    return `${limitTitle(window)} ${state}.`;
  });
  return `Read ${duration(now - readAt)} ago${client ? ` (${inert(client)})` : ""}: ${each.join(" ")}`;
}

/** Finishes "What the quota charges:". */
export function meterWords({ weights, windows, hourSurcharge }: LearnedMeter): string {
  if (!weights) return `not known yet. Its readings so far cover ${plural(windows, "five-hour window")}.`;
  const figure = (weight: number): string => Math.max(0, weight).toFixed(2);
  const times = ({ value, interval }: Estimate): string =>
    `${figure(value)} (${interval!.map(figure).join(" to ")})`;
  const weighs = hourSurcharge && hourSurcharge.interval![0] > 0 ? "weighs" : "is not shown to weigh";
  const hour = hourSurcharge
    ? ` A 1h write ${weighs} more than a 5m one: its surcharge weighs ${times(hourSurcharge)}.`
    : "";
  return `against list prices, with writes as 1, reads weigh ${times(weights.read)} and output ${times(weights.output)}.${hour} Estimated from ${plural(windows, "window")}.`;
}

export function sharesWords(inUse: Meter, windows: readonly WindowStatus[]): string {
  const hasOwnMeter = ["subscription", "learned"].includes(inUse.name);
  const other = hasOwnMeter ? windows.find(({ client, budget }) => client && !budget)?.client : undefined;
  return `The shares are estimated. They, the advice and the autopilot all count in ${describeMeter(inUse)}${other ? `, and for ${inert(other)} in list prices` : ""}.`;
}

/** Whether a window is used up, or at its pace would be before its reset. */
export const runsShort = ({ expired, runsOutAt }: WindowStatus): boolean => !expired && runsOutAt !== null;

/** What follows a session's id. Other machines do not share their titles. */
export const sessionWords = ({ title = "", machine }: QuotaUser): string =>
  title || (machine ? `on ${machine}` : "");
