// A subscription's quota windows, and when each runs out at the pace so far.
import { duration, percent } from "../../base/figures.ts";
import { DAY_MS, HOUR_MS } from "../../base/time.ts";

/** The `anthropic-ratelimit-` headers of one reply, without that prefix. */
export type QuotaHeaders = Readonly<Record<string, string>>;

export interface QuotaWindow {
  readonly name: string;
  /** The share that is used, from 0 to 1. */
  readonly used: number;
  /** Epoch milliseconds. */
  readonly resetsAt: number | null;
  /** Modelled; null if it lasts until the reset, or if that cannot be told. */
  readonly exhaustedAt: number | null;
}

/** Too little of a window has passed before this to show a pace. */
const SETTLING_MS = 300_000;

/** When a window is used up at its average pace so far. Null if it lasts until its reset, or if that cannot be told. */
export function runsOutAt(used: number, at: number, resetsAt: number, lengthMs: number): number | null {
  if (used >= 1) return at;
  const elapsedMs = at - (resetsAt - lengthMs);
  const end = elapsedMs >= SETTLING_MS ? at + (elapsedMs * (1 - used)) / used : Infinity;
  return end < resetsAt ? Math.round(end) : null;
}

function unified(headers: QuotaHeaders, name: string, at: number): QuotaWindow {
  const used = Number(headers[`unified-${name}-utilization`]);
  const resetsAt = Number(headers[`unified-${name}-reset`]) * 1000;
  const [, count, unit] = /^(\d+)([hd])/.exec(name) ?? [];
  const lengthMs = Number(count) * (unit === "d" ? DAY_MS : HOUR_MS);
  const refused = headers[`unified-${name}-status`] === "rejected";
  const exhaustedAt = refused ? at : runsOutAt(used, at, resetsAt, lengthMs);
  return { name, used, resetsAt: resetsAt || null, exhaustedAt };
}

/** An API key's limits refill all the time, so they have no pace. */
function perMinute(headers: QuotaHeaders, name: string): QuotaWindow {
  const used = 1 - Number(headers[`${name}-remaining`]) / Number(headers[`${name}-limit`]);
  return { name, used, resetsAt: Date.parse(headers[`${name}-reset`] ?? "") || null, exhaustedAt: null };
}

export function quotaWindows(headers: QuotaHeaders, at: number): QuotaWindow[] {
  return Object.keys(headers)
    .flatMap((key) => {
      const [, window, limit] = /^unified-(.+)-utilization$|^(.+)-remaining$/.exec(key) ?? [];
      return window ? [unified(headers, window, at)] : limit ? [perMinute(headers, limit)] : [];
    })
    .filter(({ used }) => Number.isFinite(used));
}

export function describeQuota({ name, used, resetsAt, exhaustedAt }: QuotaWindow, at: number): string {
  const reset = resetsAt === null ? "" : `, resets in ${duration(resetsAt - at)}`;
  const end =
    exhaustedAt === null
      ? ""
      : exhaustedAt <= at
        ? ", used up"
        : `, gone in ${duration(exhaustedAt - at)} at this pace`;
  return `${name} ${percent(used, 1)} used${end}${reset}`;
}

export interface QuotaReading {
  readonly at: number;
  readonly headers: QuotaHeaders;
}
