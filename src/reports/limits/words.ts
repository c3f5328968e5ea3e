// What the terminal and the dashboard both say about a quota's window.
import { duration } from "../../base/figures.ts";
import type { Estimate } from "../../base/statistics.ts";
import { plural } from "../../base/text.ts";
import type { LearnedMeter } from "./learning.ts";
import type { WindowStatus } from "./limits.ts";

const TITLES = { five_hour: "Five-hour limit", seven_day: "Weekly limit" } as const;

export const windowTitle = ({ name, client }: WindowStatus): string =>
  TITLES[name] + (client ? ` (${client})` : "");

export function windowWords(window: WindowStatus, now: number): string {
  const { usedPercent, resetsAt, readAt, runsOutAt, percentPerHour } = window;
  const age = `${duration(now - Date.parse(readAt))} ago`;
  if (window.expired) return `reset since it was last read, ${age}.`;
  const end = runsOutAt === null ? Infinity : Date.parse(runsOutAt);
  const outlook =
    end === Infinity
      ? "lasts until the reset"
      : end <= now
        ? "has run out"
        : `runs out in ${duration(end - now)}`;
  const pace =
    usedPercent >= 100 ? "" : ` At ${Number(percentPerHour.toPrecision(2))}% an hour it ${outlook}.`;
  return `${usedPercent}% used as of ${age}, resets in ${duration(Date.parse(resetsAt) - now)}.${pace}`;
}

/** Finishes "What the quota charges:". */
export function meterWords({ weights, windows, hourSurcharge }: LearnedMeter): string {
  const times = ({ value, interval }: Estimate): string =>
    `${Math.max(0, value).toFixed(2)} (${interval!.map((end) => Math.max(0, end).toFixed(2)).join(" to ")})`;
  const hour = hourSurcharge
    ? ` A 1h write ${hourSurcharge.interval![0] > 0 ? "weighs more than a 5m one" : "is not shown to weigh more than a 5m one"}: its surcharge weighs ${times(hourSurcharge)}.`
    : "";
  return weights
    ? `against list prices, with writes as 1, reads weigh ${times(weights.read)} and output ${times(weights.output)}.${hour} Estimated from ${plural(windows, "window")}.`
    : `not known yet. Its readings so far cover ${plural(windows, "five-hour window")}.`;
}

/** Whether a window has run out, or will before its reset. */
export const runsShort = ({ expired, runsOutAt }: WindowStatus): boolean => !expired && runsOutAt !== null;
