// Reads a subscription's limits (quota.ts) from each source that tells of them: Claude Code's status line and plugin,
// Codex's files, a refused request's row, and the headers of a reply. What a source gets wrong is left out.
import { duration, percent } from "../../base/figures.ts";
import { asArray, asObject, asString } from "../../base/json.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS, parseEpochMs } from "../../base/time.ts";
import { isWindowName, windowLengthMs, predictRunOut, windowName, type WindowUse } from "./quota.ts";
import type { Reading } from "./readings.ts";

/** What one answer says of the quota. */
export type QuotaAnswer = Pick<Reading, "windows" | "extraUsage">;

/** One window, or none if its figures make no sense. */
function readWindow(name: unknown, used: unknown, resets: unknown, title?: string): WindowUse[] {
  const resetsAt = parseEpochMs(resets);
  const isValid = isWindowName(name) && typeof used === "number" && used >= 0 && used < 1e4 && resetsAt > 0;
  if (!isValid) return [];
  return [{ name, ...(title && { title }), usedPercent: Math.round(used * 10) / 10, resetsAt }];
}

/** Reads the `rate_limits` of the status line's input. */
export const fromStatusLine = (limits: unknown): WindowUse[] =>
  Object.entries(asObject(limits) ?? {}).flatMap(([name, window]) =>
    readWindow(name, asObject(window)?.used_percentage, asObject(window)?.resets_at),
  );

/** Reads the limits that Claude Code tells a plugin of. */
export const fromPlugin = (limits: unknown): WindowUse[] =>
  asArray(limits)
    .map(asObject)
    .flatMap((limit) => readWindow(limit?.kind, limit?.percentUsed, limit?.resetsAt));

/** Codex gives a window's length, in either slot. A limit whose id is not `codex` is one model's own. */
export function fromCodex(limits: unknown, model = ""): QuotaAnswer {
  const { limit_id: id, limit_name: title, primary, secondary, credits } = asObject(limits) ?? {};
  // Spark has limits of its own, and real rollouts file them under the plan's id.
  const scope = (id ?? "codex") === "codex" ? /spark/.exec(model)?.[0] : asString(id);
  const windows = [primary, secondary].map(asObject).flatMap((window) => {
    const name = windowName(Number(window?.window_minutes) * MINUTE_MS, scope);
    return readWindow(name, window?.used_percent, window?.resets_at, scope && asString(title)?.slice(0, 60));
  });
  const hasCredits = asObject(credits)?.has_credits;
  const isFull = windows.some(({ usedPercent }) => usedPercent >= 100);
  return { windows, extraUsage: isFull && typeof hasCredits === "boolean" ? hasCredits : undefined };
}

/** The row of a request that was refused for want of quota. */
export function fromRefusal(limits: unknown): QuotaAnswer {
  const { status, rateLimitType, resetsAt, utilization, isUsingOverage } = asObject(limits) ?? {};
  const used = status === "rejected" ? 100 : Number(utilization) * 100;
  return { windows: readWindow(rateLimitType, used, resetsAt), extraUsage: isUsingOverage === true };
}

/** The `anthropic-ratelimit-` headers of one reply, without that prefix. */
export type QuotaHeaders = Readonly<Record<string, string>>;

export interface QuotaReading {
  readonly at: number;
  readonly headers: QuotaHeaders;
}

/** `key` is such as `5h` or `7d_oi`. Undefined for what has no length, such as `overage`. */
function nameHeaderKey(key: string): string | undefined {
  const [, count, unit, scope] = /^(\d+)([hd])(?:_(\w+))?$/.exec(key) ?? [];
  const lengthMs = Number(count) * (unit === "d" ? DAY_MS : HOUR_MS);
  return count && windowName(lengthMs, scope === "oi" ? "overage_included" : scope);
}

function readLimit(headers: QuotaHeaders, key: string): { used: number; resetsAt: number; isSpent: boolean } {
  return {
    used: Number(headers[`unified-${key}-utilization`]),
    resetsAt: Number(headers[`unified-${key}-reset`]) * 1000,
    isSpent: headers[`unified-${key}-status`] === "rejected",
  };
}

/** Reads a subscription's windows from a reply's headers, and whether use beyond them is being paid for. */
export function fromHeaders(headers: QuotaHeaders): QuotaAnswer {
  const keys = Object.keys(headers).flatMap((name) => /^unified-(\w+)-reset$/.exec(name)?.[1] ?? []);
  const listed = keys.flatMap((key) => {
    const { used, resetsAt, isSpent } = readLimit(headers, key);
    return readWindow(nameHeaderKey(key), (isSpent ? Math.max(1, used || 0) : used) * 100, resetsAt);
  });
  // The limit that was hit need not have headers of its own.
  const isRejected = headers["unified-status"] === "rejected";
  const hit = isRejected
    ? readWindow(headers["unified-representative-claim"], 100, Number(headers["unified-reset"]))
    : [];
  const windows = [
    ...listed.filter(({ name, usedPercent }) => name !== hit[0]?.name || usedPercent >= 100),
    ...hit.filter(({ name }) => !listed.some((each) => each.name === name && each.usedPercent >= 100)),
  ];
  const isAllowed = headers["unified-overage-status"]?.startsWith("allowed");
  if (headers["unified-overage-in-use"] === "true") return { windows, extraUsage: isAllowed ?? true };
  return { windows, extraUsage: isRejected ? isAllowed : undefined };
}

/** Any limit in a reply's headers, under the headers' own name: also an API key's, and the cap on extra usage. */
export interface QuotaWindow {
  readonly name: string;
  /** The share that is used, from 0 to 1. */
  readonly used: number;
  /** Epoch milliseconds. */
  readonly resetsAt: number | null;
  /** Modelled; null if it lasts until the reset, or if that cannot be told. */
  readonly exhaustedAt: number | null;
}

function subscriptionLimit(headers: QuotaHeaders, key: string, at: number): QuotaWindow {
  const { used, resetsAt, isSpent } = readLimit(headers, key);
  const exhaustedAt = isSpent
    ? at
    : predictRunOut(used, at, resetsAt, windowLengthMs(nameHeaderKey(key) ?? ""));
  return { name: key, used, resetsAt: resetsAt || null, exhaustedAt };
}

/** An API key's limits refill all the time, so they have no pace. */
function apiKeyLimit(headers: QuotaHeaders, name: string): QuotaWindow {
  const used = 1 - Number(headers[`${name}-remaining`]) / Number(headers[`${name}-limit`]);
  return { name, used, resetsAt: Date.parse(headers[`${name}-reset`] ?? "") || null, exhaustedAt: null };
}

/** Every limit that the headers of a reply at `at` give a figure for. */
export function quotaWindows(headers: QuotaHeaders, at: number): QuotaWindow[] {
  return Object.keys(headers)
    .flatMap((key) => {
      const [, window, limit] = /^unified-(.+)-utilization$|^(.+)-remaining$/.exec(key) ?? [];
      if (window) return subscriptionLimit(headers, window, at);
      return limit ? apiKeyLimit(headers, limit) : [];
    })
    .filter(({ used }) => Number.isFinite(used));
}

/** Such as "5h 40% used, gone in 2h at this pace, resets in 3h". */
export function describeQuota({ name, used, resetsAt, exhaustedAt }: QuotaWindow, at: number): string {
  const reset = resetsAt === null ? "" : `, resets in ${duration(resetsAt - at)}`;
  let end = "";
  if (exhaustedAt !== null)
    end = exhaustedAt <= at ? ", used up" : `, gone in ${duration(exhaustedAt - at)} at this pace`;
  return `${name} ${percent(used, 1)} used${end}${reset}`;
}
