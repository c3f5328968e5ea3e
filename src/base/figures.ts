// How figures are written for people.
import { formatThousands } from "./text.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "./time.ts";

const UNITS = [
  [1e3, "k"],
  [1e6, "M"],
  [1e9, "B"],
] as const;

/** 950, 9.5k, 95k, 1.2M. */
export function shortCount(count: number): string {
  const size = Math.abs(count);
  if (size < 1000) return String(Math.round(count));
  // What would round to 1000 of one unit is written in the next.
  const [scale, unit] = UNITS.findLast(([each]) => size >= each - each / 2000) ?? UNITS[0];
  return `${Number((count / scale).toFixed(size < scale * 9.95 ? 1 : 0))}${unit}`;
}

export function percent(part: number, whole: number): string {
  const share = whole > 0 ? (100 * part) / whole : 0;
  return share > 0 && share < 0.5 ? "<1%" : `${Math.round(share) || 0}%`;
}

/** Small amounts keep a third decimal, so that a saving for each request does not read as nothing. */
export function dollars(usd: number): string {
  const size = Math.abs(usd);
  if (size > 0 && size < 0.0005) return usd > 0 ? "<$0.001" : "-$0.000";
  const [whole, fraction] = size.toFixed(size > 0 && size < 0.0995 ? 3 : 2).split(".");
  return `${usd < 0 ? "-" : ""}$${formatThousands(Number(whole))}.${fraction}`;
}

/** 40s, 12m, 3h, 9d. */
export function duration(ms: number): string {
  if (ms < MINUTE_MS) return `${Math.floor(Math.max(0, ms) / 1000)}s`;
  if (ms < 2 * HOUR_MS) return `${Math.floor(ms / MINUTE_MS)}m`;
  return ms < 2 * DAY_MS ? `${Math.floor(ms / HOUR_MS)}h` : `${Math.floor(ms / DAY_MS)}d`;
}

export function shortBytes(bytes: number): string {
  return bytes < 1000
    ? `${Math.round(bytes)} B`
    : shortCount(bytes).replace(/[kMB]$/, (unit) => ` ${unit === "B" ? "G" : unit}B`);
}
