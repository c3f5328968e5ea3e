// A subscription's quota: each window's use and pace, who used it, and what it charges for.
import { unlessFault } from "../../base/errors.ts";
import { DAY_MS, HOUR_MS } from "../../base/time.ts";
import { USUAL_CLIENT } from "../../clients/registry.ts";
import type { Charge } from "../../core/billing/charge.ts";
import type { Payer } from "../../sessions/billing/bill.ts";
import { clientName, isOfClient, USUAL } from "../../sessions/find.ts";
import { readingsIn } from "../../sessions/open.ts";
import { API_METER, weighted, type Meter } from "../../core/billing/meter.ts";
import { chargeUsd, writeUsd } from "../../core/billing/pricing.ts";
import { runsOutAt } from "../../core/billing/quota.ts";
import {
  ofLatestAccount,
  WINDOW_MS,
  WINDOW_NAMES,
  windowsOf,
  type Point,
  type Reading,
  type WindowName,
} from "../../core/billing/readings.ts";
import { conversationFiles } from "../../sessions/billing/history.ts";
import type { Spending } from "../../sessions/billing/spending.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { keepReadings, meterInUse, readReadings, saveMeter } from "../../store/journals/readings.ts";
import { Causes } from "../cost/by-cause.ts";
import { costReport, type CostRow } from "../cost/cost.ts";
import { historyStamp, type Report } from "../report.ts";
import { KINDS, learnMeter, meterOf, type LearnedMeter, type Spent } from "./learning.ts";

export interface WindowStatus {
  readonly name: WindowName;
  /** Absent for Claude's subscription. */
  readonly client?: string | undefined;
  /** As last read. Zero once the window has been reset. */
  readonly usedPercent: number;
  readonly resetsAt: string;
  readonly readAt: string;
  /** Its reset has passed since the last reading. */
  readonly expired: boolean;
  /** The average since the window began. */
  readonly percentPerHour: number;
  /** At that pace; null if it lasts until its reset. */
  readonly runsOutAt: string | null;
}

/** In estimated points of the window. */
export interface User {
  readonly name: string;
  readonly percent: number;
}

export interface LimitWindow extends WindowStatus {
  /** What this machine's requests do not account for, such as another device or the web. */
  readonly unexplainedPercent: number;
  readonly usedBy: Readonly<Record<"project" | "session" | "agent" | "cause", readonly User[]>>;
}

export interface LimitsReport {
  readonly account: string;
  readonly otherAccounts: number;
  readonly windows: readonly LimitWindow[];
  readonly meter: LearnedMeter & { readonly inUse: Meter };
  /** The latest five-hour blocks of this machine's requests. */
  readonly blocks: readonly CostRow[];
  readonly warnings: readonly string[];
  readonly unreadable: readonly string[];
}

/** The provider changes its weights without saying so. */
const LEARNING_MS = 42 * DAY_MS;
const SHOWN_BLOCKS = 5;
/** A reading can come this long after the request that caused it. */
const LATE_MS = HOUR_MS / 6;

const iso = (at: number): string => new Date(at).toISOString();

export function windowStatuses(readings: readonly Reading[], now: number): WindowStatus[] {
  return WINDOW_NAMES.flatMap((name) => {
    const window = windowsOf(readings, name).at(-1);
    if (!window) return [];
    const { resetsAt, points } = window;
    const { at, usedPercent: read } = points.at(-1)!;
    const expired = resetsAt <= now;
    const usedPercent = expired ? 0 : read;
    const end = runsOutAt(usedPercent / 100, at, resetsAt, WINDOW_MS[name]);
    const hours = Math.max(LATE_MS, at - resetsAt + WINDOW_MS[name]) / HOUR_MS;
    const times = { resetsAt: iso(resetsAt), readAt: iso(at), runsOutAt: end === null ? null : iso(end) };
    return {
      name,
      client: readings[0]?.client,
      usedPercent,
      ...times,
      expired,
      percentPerHour: usedPercent / hours,
    };
  });
}

const clientsIn = (readings: readonly Reading[]): (string | undefined)[] =>
  [...new Set(readings.map(({ client }) => client))].toSorted((a, b) => (a ?? "").localeCompare(b ?? ""));

/** For each client that has readings, the account that was read last. Claude's come first. */
export function everyStatus(all: readonly Reading[], now: number): WindowStatus[] {
  return clientsIn(all).flatMap((client) => windowStatuses(ofLatestAccount(all, client).readings, now));
}

/** Whether a request was taken from this client's quota. */
function drawsOn(client: string | undefined, { model }: Charge, payer: Payer): boolean {
  return client === undefined
    ? isOfClient(payer.path, USUAL) && /claude/i.test(model)
    : payer.client === client;
}

function spentIn(spending: Spending, client: string | undefined): Spent[] {
  const spent: Spent[] = [];
  spending.each((charge, prices, payer) => {
    if (!prices || !drawsOn(client, charge, payer)) return;
    const { at, usage } = charge;
    const write = writeUsd(usage, prices) + (usage.input * prices.input) / 1e6;
    spent.push({
      at,
      read: (usage.read * prices.read) / 1e6,
      write,
      surcharge: (usage.write1h * (prices.write1h - prices.write5m)) / 1e6,
      output: (usage.output * prices.output) / 1e6,
    });
  });
  return spent;
}

/** The rises that came while this machine made no request. */
function idleRise(points: readonly Point[], since: number, spent: readonly Spent[]): number {
  const times = spent.map(({ at }) => at).toSorted((a, b) => a - b);
  let [from, rise, next] = [{ at: since, usedPercent: 0 }, 0, 0];
  for (const to of points) {
    while (times[next]! <= from.at - LATE_MS) next++;
    if (!(times[next]! <= to.at)) rise += to.usedPercent - from.usedPercent;
    from = to;
  }
  return rise;
}

function withUsers(
  status: WindowStatus,
  readings: readonly Reading[],
  spending: Spending,
  learned: LearnedMeter,
): LimitWindow {
  const range = {
    since: Date.parse(status.resetsAt) - WINDOW_MS[status.name],
    until: Date.parse(status.readAt) + 1,
  };
  const within = spending.narrowed({ range });
  const spent = spentIn(within, status.client);
  const rates = status.name === "five_hour" ? learned.percentPerUsd : null;
  const uncounted = 1 - (learned.hourSurcharge?.value ?? 1);
  const counted = spent.map((each) => ({ ...each, write: each.write - each.surcharge * uncounted }));
  const predicted =
    rates &&
    counted.reduce((sum, each) => KINDS.reduce((all, kind) => all + each[kind] * rates[kind].value, sum), 0);
  const seen =
    spent.length === 0
      ? 0
      : (predicted ??
        status.usedPercent - idleRise(windowsOf(readings, status.name).at(-1)!.points, range.since, spent));
  const explained = Math.max(0, Math.min(status.usedPercent, seen));

  const meter = meterOf(learned) ?? API_METER;
  const sums = {
    project: new Map<string, number>(),
    session: new Map<string, number>(),
    agent: new Map<string, number>(),
  };
  const causes = new Causes();
  within.each((charge, list, payer) => {
    if (!list || !drawsOn(status.client, charge, payer)) return;
    const { project, session } = payer;
    const prices = weighted(list, meter);
    causes.add(charge, prices);
    for (const [by, key] of [
      ["project", project],
      ["session", session],
      ["agent", charge.agent],
    ] as const)
      sums[by].set(key, (sums[by].get(key) ?? 0) + chargeUsd(charge, prices));
  });
  const total = causes.rows.reduce((sum, { usd }) => sum + usd, 0);
  const users = (rows: Iterable<readonly [string, number]>): User[] =>
    Array.from(rows, ([name, usd]) => ({ name, percent: (explained * usd) / total }))
      .filter(({ percent }) => percent > 0)
      .toSorted((a, b) => b.percent - a.percent);
  return {
    ...status,
    unexplainedPercent: status.usedPercent - explained,
    usedBy: {
      project: users(sums.project),
      session: users(sums.session),
      agent: users(sums.agent),
      cause: users(causes.rows.map(({ name, usd }) => [name, usd] as const)),
    },
  };
}

/** Under this, a window's rounding would drown its pace. */
const LEAST_USED_PERCENT = 5;

/** By client: for how many hours a dollar in `meter` lasts, at the pace at which its longest open window is being used. */
export function quotaHoursPerUsd(
  all: readonly Reading[],
  spending: Spending,
  meter: Meter,
  now: number,
): Map<string, number> {
  const rates = new Map<string, number>();
  const open = everyStatus(all, now).filter(
    ({ expired, usedPercent }) => !expired && usedPercent >= LEAST_USED_PERCENT,
  );
  for (const { name, client, resetsAt, readAt, usedPercent, percentPerHour } of open.toSorted(
    (a, b) => WINDOW_MS[a.name] - WINDOW_MS[b.name],
  )) {
    const range = { since: Date.parse(resetsAt) - WINDOW_MS[name], until: Date.parse(readAt) + 1 };
    const within = spending.narrowed({ range, project: undefined });
    let usd = 0;
    within.each((charge, prices, payer) => {
      if (prices && drawsOn(client, charge, payer)) usd += chargeUsd(charge, weighted(prices, meter));
    });
    const { points } = windowsOf(ofLatestAccount(all, client).readings, name).at(-1)!;
    const ownPercent = usedPercent - idleRise(points, range.since, spentIn(within, client));
    if (usd > 0 && ownPercent > 0) rates.set(client ?? USUAL_CLIENT.name, ownPercent / percentPerHour / usd);
  }
  return rates;
}

/** The overview must stay quick. */
const FEW_FILES = 3;

/** Adds what the last week's sessions record to the store, or at least each client's latest, and returns every reading. */
export function gatherReadings(
  { history }: Spending,
  { home, now, client }: Workspace,
  warnings: string[],
  few = false,
): Reading[] {
  const readings = readReadings(home);
  const files = conversationFiles(history).toSorted(
    (a, b) => (b.summary?.activeAt ?? 0) - (a.summary?.activeAt ?? 0),
  );
  const taken = new Map<string, number>();
  const chosen = files.filter(({ origin, summary }) => {
    const count = taken
      .set(clientName(origin.path), (taken.get(clientName(origin.path)) ?? 0) + 1)
      .get(clientName(origin.path))!;
    return (
      count === 1 || ((summary?.activeAt ?? 0) >= now - WINDOW_MS.seven_day && (!few || count <= FEW_FILES))
    );
  });
  const known = new Set(readings.map(({ at }) => at));
  const found = chosen
    .flatMap(({ origin }) => unlessFault(() => readingsIn(origin.path)) ?? [])
    .filter(({ at }) => !known.has(at));
  unlessFault(() => keepReadings(home, found), warnings);
  return [...readings, ...found].filter(
    (reading) => client === undefined || (reading.client ?? USUAL_CLIENT.name) === client,
  );
}

/** Learns a client's meter afresh, and saves Claude's for the plugin and the proxy. */
export function relearn(
  spending: Spending,
  { home, now }: Workspace,
  all: readonly Reading[],
  client?: string,
): LearnedMeter {
  const { account, readings } = ofLatestAccount(
    all.filter(({ at }) => at > now - LEARNING_MS),
    client,
  );
  const range = { since: readings[0]?.at ?? Infinity, until: Infinity };
  const learned = learnMeter(readings, spentIn(spending.narrowed({ range, project: undefined }), client));
  if (client === undefined && readings.length > 0)
    unlessFault(() => saveMeter(home, account, meterOf(learned)));
  return learned;
}

export const limits: Report<object, LimitsReport> = {
  query: {},
  stamp: historyStamp,
  async run(_, sessions) {
    const { workspace } = sessions;
    const spending = await sessions.spending();
    const warnings = [...spending.history.warnings];
    const all = gatherReadings(spending, workspace, warnings);
    const [first] = clientsIn(all);
    const { account, others } = ofLatestAccount(all, first);
    const meters = new Map(
      [first, ...clientsIn(all).slice(1)].map((client) => [
        client,
        relearn(spending, workspace, all, client),
      ]),
    );
    const learned = meters.get(first)!;
    return {
      account,
      otherAccounts: others,
      windows: everyStatus(all, workspace.now).map((status) =>
        withUsers(status, ofLatestAccount(all, status.client).readings, spending, meters.get(status.client)!),
      ),
      meter: { ...learned, inUse: meterInUse(workspace.home, workspace.now) },
      blocks: costReport(spending, "block").rows.slice(-SHOWN_BLOCKS),
      warnings,
      unreadable: spending.history.unreadable,
    };
  },
};
