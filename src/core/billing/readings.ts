// A reading is what the provider said, at one moment, of how much of a subscription's quota is used.
import { asArray, asObject, asString } from "../../base/json.ts";
import { DAY_MS, HOUR_MS, timeOf } from "../../base/time.ts";
import type { QuotaHeaders } from "./quota.ts";

export const WINDOW_MS = { five_hour: 5 * HOUR_MS, seven_day: 7 * DAY_MS } as const;
export type WindowName = keyof typeof WINDOW_MS;
export const WINDOW_NAMES = Object.keys(WINDOW_MS) as WindowName[];
export const WINDOW_LABELS: Readonly<Record<WindowName, string>> = { five_hour: "5h", seven_day: "7d" };

export interface WindowUse {
  readonly name: WindowName;
  readonly usedPercent: number;
  /** Epoch milliseconds. */
  readonly resetsAt: number;
}

export interface Reading {
  /** Epoch milliseconds. */
  readonly at: number;
  readonly source: "statusline" | "plugin" | "proxy" | "transcript";
  /** Absent for Claude Code's. */
  readonly client?: string | undefined;
  /** Absent for the default account. */
  readonly account?: string | undefined;
  readonly windows: readonly WindowUse[];
}

/** Sources round a reset in different ways. */
export const isSameWindow = (a: WindowUse, b: WindowUse): boolean =>
  a.name === b.name && Math.abs(a.resetsAt - b.resetsAt) < 600_000;

function useOf(name: unknown, percent: unknown, resets: unknown): WindowUse[] {
  const known = WINDOW_NAMES.find((each) => each === name);
  const resetsAt = timeOf(resets);
  const isValid = typeof percent === "number" && percent >= 0 && percent < 1e4 && resetsAt > 0;
  return known && isValid ? [{ name: known, usedPercent: Math.round(percent * 10) / 10, resetsAt }] : [];
}

export const fromStatusLine = (limits: unknown): WindowUse[] =>
  WINDOW_NAMES.flatMap((name) => {
    const window = asObject(asObject(limits)?.[name]);
    return useOf(name, window?.used_percentage, window?.resets_at);
  });

export const fromPlugin = (limits: unknown): WindowUse[] =>
  asArray(limits)
    .map(asObject)
    .flatMap((limit) => useOf(limit?.kind, limit?.percentUsed, limit?.resetsAt));

export const fromHeaders = (headers: QuotaHeaders): WindowUse[] =>
  WINDOW_NAMES.flatMap((name) => {
    const valueOf = (field: string): number => Number(headers[`unified-${WINDOW_LABELS[name]}-${field}`]);
    const percent = valueOf("utilization") * 100;
    const isSpent = headers[`unified-${WINDOW_LABELS[name]}-status`] === "rejected";
    return useOf(name, isSpent ? Math.max(100, percent || 0) : percent, valueOf("reset"));
  });

/** Codex names a window by its length. A limit of another name is one model's own. */
export function fromCodex(limits: unknown): WindowUse[] {
  const { limit_id: id, primary, secondary } = asObject(limits) ?? {};
  return ((id ?? "codex") === "codex" ? [primary, secondary] : []).map(asObject).flatMap((window) => {
    const name = WINDOW_NAMES.find(
      (each) => Math.abs(WINDOW_MS[each] - Number(window?.window_minutes) * 60_000) <= 60_000,
    );
    return useOf(name, window?.used_percent, window?.resets_at);
  });
}

/** The row of a request that was refused for want of quota. */
export function fromRefusal(limits: unknown): WindowUse[] {
  const { status, rateLimitType, resetsAt, utilization } = asObject(limits) ?? {};
  const percent = asString(status) === "rejected" ? 100 : Number(utilization) * 100;
  return useOf(rateLimitType, percent, resetsAt);
}

/** Whether a reading says more than those before it. Use only grows within a window, so a lower figure is an old one. */
export function isNews(
  { windows }: Pick<Reading, "windows">,
  earlier: readonly Pick<Reading, "windows">[],
): boolean {
  const known = earlier.flatMap((reading) => reading.windows);
  return windows.some(
    (use) => !known.some((each) => isSameWindow(each, use) && each.usedPercent >= use.usedPercent),
  );
}

/** The readings of the account that was read last, oldest first. One that names none is that account's if their windows agree. */
export function ofLatestAccount(
  every: readonly Reading[],
  client?: string,
): {
  account: string;
  readings: Reading[];
  others: number;
} {
  const all = every.filter((reading) => reading.client === client);
  const named = all.filter(({ account }) => account !== undefined);
  const owners = new Map(
    named.flatMap(({ account, windows }) => windows.map((use) => [keyOf(use), account] as const)),
  );
  const accountOf = ({ account, windows }: Reading): string =>
    account ?? windows.map((use) => owners.get(keyOf(use))).find(Boolean) ?? "default";
  const sorted = all.toSorted((a, b) => a.at - b.at);
  const account = sorted.length > 0 ? accountOf(sorted.at(-1)!) : "default";
  const readings = sorted.filter((reading) => accountOf(reading) === account);
  return { account, readings, others: Math.max(0, new Set(sorted.map(accountOf)).size - 1) };
}

const keyOf = ({ name, resetsAt }: WindowUse): string => `${name} ${Math.round(resetsAt / 600_000)}`;

export interface Point {
  readonly at: number;
  readonly usedPercent: number;
}

/** Each window of one kind, oldest first, with its use as it rose. */
export function windowsOf(
  readings: readonly Reading[],
  name: WindowName,
): { resetsAt: number; points: Point[] }[] {
  const windows: { use: WindowUse; points: Point[] }[] = [];
  for (const { at, windows: uses } of readings) {
    const use = uses.find((each) => each.name === name);
    if (!use || at > use.resetsAt) continue;
    let window = windows.findLast((each) => isSameWindow(each.use, use));
    if (!window) windows.push((window = { use, points: [] }));
    if (use.usedPercent >= (window.points.at(-1)?.usedPercent ?? 0))
      window.points.push({ at, usedPercent: use.usedPercent });
  }
  return windows
    .map(({ use, points }) => ({ resetsAt: use.resetsAt, points }))
    .toSorted((a, b) => a.resetsAt - b.resetsAt);
}
