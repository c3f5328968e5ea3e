// What the terminal and the dashboard both say about advice. Nothing here needs Node.
import { percent } from "../../base/figures.ts";
import type { Meter } from "../../core/billing/meter.ts";
import { formatTenths } from "../bench/words.ts";
import type { Advice } from "./advice.ts";

export const adviceBasis = (meter: Meter["name"]): string =>
  `modelled${meter === "api" ? "" : `, in the ${meter} meter`}; the sizes overlap`;

const hours = (count: number): string =>
  count < 0.95 ? `${Math.max(1, Math.round(count * 60))} min` : `${Number(count.toPrecision(2))} h`;

/** What a line's size is, and what the change costs. */
export function sizeWords({ basis, percent: share, quotaHours, tradesQuality, isAutopilot }: Advice): string {
  const part = isAutopilot
    ? `${formatTenths(share)} in main conversations`
    : `${percent(share, 100)} of your use`;
  const size = `${part}${quotaHours === null ? "" : `, or about ${hours(quotaHours)} of quota`}`;
  const lead = basis === "saving" ? `Saves ${size}.` : `At stake, and not all a saving: ${size}.`;
  return tradesQuality ? `${lead} Trades quality for it.` : lead;
}

/** The first few. The overview says what the autopilot would have saved, so the way to turn it on is never crowded out. */
export function topAdvice(advice: readonly Advice[], count: number): Advice[] {
  const autopilot = advice.slice(count).find(({ isAutopilot }) => isAutopilot);
  return autopilot ? [...advice.slice(0, count - 1), autopilot] : advice.slice(0, count);
}
