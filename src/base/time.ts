// Lengths of time.

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;
const YEAR_10000 = Date.UTC(10_000, 0);

export const isoTime = (at: number): string => new Date(at).toISOString();

/** Null for a time that is not known, which is kept as 0. */
export const isoTimeOrNull = (at: number): string | null => (at > 0 ? isoTime(at) : null);

/** Whether a stored value is a time that can be shown as a date: epoch milliseconds, before the year 10000. */
export const isTime = (value: unknown): value is number =>
  typeof value === "number" && value >= 0 && value < YEAR_10000;

/** Epoch seconds, epoch milliseconds or an ISO time, as epoch milliseconds; NaN for anything else. */
export function parseEpochMs(value: unknown): number {
  let at = typeof value === "string" ? Date.parse(value) : value;
  // As milliseconds, a number this small would be a time before 1974.
  if (typeof value === "number" && value < 1e11) at = value * 1000;
  return isTime(at) ? at : NaN;
}
