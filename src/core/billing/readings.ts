// A reading is what the provider said, at one moment, of how much of a subscription's quota is used.
//
// Use mostly grows within a window, but a provider can clear a limit and leave its reset as it was. And a figure can
// arrive late: an idle session repeats what it last heard, and a slow request tells of the moment when it began. So
// which figure holds is decided by when each was asked for, and never by its size.
import { sumBy } from "../../base/lists.ts";
import { MINUTE_MS } from "../../base/time.ts";
import { isSameWindow, windowLengthMs, type WindowUse } from "./quota.ts";

export interface Reading {
  /** When it was seen, in epoch milliseconds. */
  readonly at: number;
  /** Its figures are no older than this. Unless the source is the status line, that is `at` if left out. */
  readonly askedAt?: number | undefined;
  readonly source: "statusline" | "plugin" | "proxy" | "transcript";
  /** Absent for Claude Code's. */
  readonly client?: string | undefined;
  /** A hash of the account's id, where the source names one. */
  readonly account?: string | undefined;
  /** A hash of the client's configuration folder, where that is known. */
  readonly folder?: string | undefined;
  /** The machine that it came from. Absent for this one. */
  readonly machine?: string | undefined;
  /** Whether requests beyond a limit are being paid for. Absent if the source does not say. */
  readonly extraUsage?: boolean | undefined;
  readonly windows: readonly WindowUse[];
}

/** A figure that has not changed is noted again this often, if it came with a new reply. */
export const REPEAT_MS = 10 * MINUTE_MS;

/** When its account was in use. */
export const useTime = ({ at, askedAt }: Reading): number => askedAt ?? at;

const totalUse = ({ windows }: Reading): number => sumBy(windows, (use) => use.usedPercent);

/** Oldest first. Ties are broken too, so that no result depends on the order in which readings arrive. */
export const inOrder = (readings: readonly Reading[]): Reading[] =>
  readings.toSorted(
    (a, b) =>
      a.at - b.at ||
      useTime(a) - useTime(b) ||
      totalUse(a) - totalUse(b) ||
      JSON.stringify(a).localeCompare(JSON.stringify(b)),
  );

export interface Point {
  readonly at: number;
  readonly usedPercent: number;
}

/** One window, or its part since it was cleared. */
interface QuotaHistory {
  readonly name: string;
  readonly title: string | undefined;
  readonly resetsAt: number;
  /** When it was last empty. */
  readonly startedAt: number;
  /** The figures that held, oldest first. */
  readonly points: Point[];
  /** That of the last point. */
  latest: Reading;
  /** When the last point's figure was first seen. */
  changedAt: number;
  /** As last said since the window filled. */
  extraUsage: boolean | undefined;
}

/** Requests that run side by side are told figures that differ by this much, in either order. */
const JITTER_POINTS = 2;

/** Whether a figure is older than the one that is known, although it arrived later. */
function isOutdated(reading: Reading, { usedPercent }: WindowUse, known: QuotaHistory): boolean {
  const rise = usedPercent - known.points.at(-1)!.usedPercent;
  const mayBeRepeat = reading.source === "statusline" && reading.askedAt === undefined;
  if (rise < 0) return mayBeRepeat || useTime(reading) < known.changedAt;
  // This is how a figure from before a clearing comes back.
  return rise > JITTER_POINTS && useTime(reading) < (known.latest.askedAt ?? 0);
}

/** Each window of this name in one account's readings, which are in order. The one that was last in use comes last. */
export function traceWindows(readings: readonly Reading[], name: string): QuotaHistory[] {
  const windows: QuotaHistory[] = [];
  for (const reading of readings) {
    const { at, extraUsage } = reading;
    const use = reading.windows.find((each) => each.name === name);
    if (!use || at > use.resetsAt) continue;
    const { title, usedPercent, resetsAt } = use;
    let window = windows.findLast((each) => isSameWindow(each, use));
    if (window && isOutdated(reading, use, window)) continue;
    const last = window?.points.at(-1);
    if (!window || usedPercent < last!.usedPercent - JITTER_POINTS) {
      const startedAt = last?.at ?? resetsAt - windowLengthMs(name);
      window = { name, title, resetsAt, startedAt, points: [], latest: reading, changedAt: at, extraUsage };
      windows.push(window);
    }
    if (usedPercent !== last?.usedPercent) window.changedAt = at;
    window.points.push({ at, usedPercent });
    window.latest = reading;
    window.extraUsage = usedPercent >= 100 ? (extraUsage ?? window.extraUsage) : undefined;
  }
  return windows.toSorted((a, b) => useTime(a.latest) - useTime(b.latest));
}

/** The last window of each name that one account's readings have, the shortest first. */
export function latestWindows(readings: readonly Reading[]): QuotaHistory[] {
  const names = new Set(readings.flatMap(({ windows }) => windows.map(({ name }) => name)));
  const lastAt = readings.at(-1)?.at ?? 0;
  return (
    [...names]
      .toSorted((a, b) => windowLengthMs(a) - windowLengthMs(b) || a.localeCompare(b))
      .flatMap((name) => traceWindows(readings, name).at(-1) ?? [])
      // A limit that went unmentioned for a whole window is no longer the plan's.
      .filter(({ name, resetsAt }) => lastAt < resetsAt + windowLengthMs(name))
  );
}
