// Who used a window: its use, divided among the requests that were taken from it.
import { MINUTE_MS } from "../../base/time.ts";
import { ownerAmong, type Account } from "../../core/billing/accounts.ts";
import type { Charge } from "../../core/billing/charge.ts";
import { weighted, type Meter } from "../../core/billing/meter.ts";
import type { Prices } from "../../core/billing/models.ts";
import { chargeUsd, writeUsd } from "../../core/billing/pricing.ts";
import { covers, scopeOf } from "../../core/billing/quota.ts";
import { latestWindows, type Point } from "../../core/billing/readings.ts";
import { isUsualPayer, otherMachineOf, type Payer } from "../../sessions/billing/bill.ts";
import type { Spending } from "../../sessions/billing/spending.ts";
import { signInFolderOf } from "../../sessions/quota.ts";
import { Causes } from "../cost/by-cause.ts";
import { pointsOf, type LearnedMeter, type Spent } from "./learning.ts";
import type { WindowStatus } from "./windows.ts";

/** In estimated points of the window. */
export interface User {
  readonly name: string;
  readonly percent: number;
  /** For a session: its title, and its machine if that is another one. */
  readonly title?: string;
  readonly machine?: string | undefined;
}

export interface LimitWindow extends WindowStatus {
  /** What the known requests do not account for, such as another device or the web. */
  readonly unexplainedPercent: number;
  /** The list price of the requests that were answered after it was used up. */
  readonly beyondUsd: number;
  readonly usedBy: Readonly<Record<"project" | "session" | "model" | "agent" | "cause", readonly User[]>>;
}

/** A request that was taken from a quota, with its list prices. */
export interface Draw {
  readonly charge: Charge;
  readonly prices: Prices;
  /** Its model has no price, so `prices` is another request's. It still took its part of the quota. */
  readonly isUnpriced: boolean;
  readonly payer: Payer;
}

/** For requests of which none is priced. Only the proportions matter. */
const STAND_IN: Prices = { input: 1, write5m: 1.25, write1h: 2, read: 0.1, output: 5 };

/** The requests since `since` that were taken from one of a client's accounts. */
export function drawsOf(
  spending: Spending,
  accounts: readonly Account[],
  since: number,
  account = accounts[0],
): Draw[] {
  if (!account) return [];
  const ownerOf = ownerAmong(accounts);
  const folders = new Map<Payer, string | undefined>();
  const draws: { charge: Charge; prices: Prices | undefined; payer: Payer }[] = [];
  spending
    .narrowed({ range: { since, until: Infinity }, project: undefined })
    .each((charge, prices, payer) => {
      const isOwn =
        account.client === undefined
          ? isUsualPayer(payer) && /claude/i.test(charge.model)
          : payer.client === account.client;
      if (!isOwn) return;
      const machine = otherMachineOf(payer);
      if (machine === undefined && !folders.has(payer)) folders.set(payer, signInFolderOf(payer.path));
      if (ownerOf(charge.at, folders.get(payer), machine) === account) draws.push({ charge, prices, payer });
    });
  const standIn = draws.findLast(({ prices }) => prices)?.prices ?? STAND_IN;
  return draws.map((draw) => ({ ...draw, prices: draw.prices ?? standIn, isUnpriced: !draw.prices }));
}

export function spentBy({ charge: { at, usage }, prices, isUnpriced }: Draw): Spent {
  return {
    at,
    isUnpriced,
    read: (usage.read * prices.read) / 1e6,
    write: writeUsd(usage, prices) + (usage.input * prices.input) / 1e6,
    surcharge: (usage.write1h * (prices.write1h - prices.write5m)) / 1e6,
    output: (usage.output * prices.output) / 1e6,
  };
}

/** A reading can come this long after the request that caused it. */
const LATE_MS = 10 * MINUTE_MS;

/** The rises that came while no known request was made. */
function idleRise(points: readonly Point[], since: number, draws: readonly Draw[]): number {
  const times = draws.map(({ charge }) => charge.at).toSorted((a, b) => a - b);
  let from = { at: since, usedPercent: 0 };
  let rise = 0;
  let next = 0;
  for (const to of points) {
    while (times[next]! <= from.at - LATE_MS) next++;
    if (!(times[next]! <= to.at)) rise += to.usedPercent - from.usedPercent;
    from = to;
  }
  return rise;
}

export interface Drawn {
  /** The requests that filled the window, and those that came once it was full. */
  readonly within: readonly Draw[];
  readonly beyond: readonly Draw[];
  /** The points that rose while those requests were being made. */
  readonly ownPercent: number;
}

export function drawnFrom(status: WindowStatus, spending: Spending, accounts: readonly Account[]): Drawn {
  const windows = latestWindows(accounts[0]!.readings);
  const { points, startedAt, resetsAt } = windows.find(({ name }) => name === status.name)!;
  // A Claude model's own limit is on top of the plan's, and a Codex model's is in place of it.
  const apart = status.client && !status.title ? windows.filter((each) => scopeOf(each)) : [];
  const counts = (model: string): boolean =>
    covers(status, model) && !apart.some((each) => covers(each, model));
  const draws = drawsOf(spending, accounts, startedAt).filter(({ charge }) => counts(charge.model));
  const fullAt =
    status.usedPercent >= 100 ? points.find(({ usedPercent }) => usedPercent >= 100)!.at : Infinity;
  const within = draws.filter(({ charge }) => charge.at <= Math.min(fullAt, Date.parse(status.readAt)));
  return {
    within,
    // A request that was under way when the window filled is still the plan's.
    beyond: draws.filter(({ charge }) => charge.at > fullAt + MINUTE_MS && charge.at < resetsAt),
    ownPercent: within.length === 0 ? 0 : status.usedPercent - idleRise(points, startedAt, within),
  };
}

export const usdOf = (draws: readonly Draw[], meter?: Meter): number =>
  draws.reduce(
    (sum, { charge, prices }) => sum + chargeUsd(charge, meter ? weighted(prices, meter) : prices),
    0,
  );

/** `meter` weighs the requests against each other. `learned`, if given, says how many points they took in all. */
export function withUsers(
  status: WindowStatus,
  { within, beyond, ownPercent }: Drawn,
  meter: Meter,
  learned?: LearnedMeter,
): LimitWindow {
  const predicted =
    learned && status.name === "five_hour" ? pointsOf(learned, within.map(spentBy)) : undefined;
  const explained = Math.max(0, Math.min(status.usedPercent, predicted ?? ownPercent));
  const causes = new Causes();
  for (const { charge, prices } of within) causes.add(charge, weighted(prices, meter));
  const total = usdOf(within, meter);
  const users = (rows: Iterable<readonly [string, number]>): User[] =>
    Array.from(rows, ([name, usd]) => ({ name, percent: (explained * usd) / total }))
      .filter(({ percent }) => percent > 0)
      .toSorted((a, b) => b.percent - a.percent);
  const by = (keyOf: (draw: Draw) => string): User[] => {
    const sums = new Map<string, number>();
    for (const draw of within) sums.set(keyOf(draw), (sums.get(keyOf(draw)) ?? 0) + usdOf([draw], meter));
    return users(sums);
  };
  const payers = new Map(within.map(({ payer }) => [payer.session, payer]));
  const titled = (user: User): User => {
    const payer = payers.get(user.name)!;
    return { ...user, title: payer.title, machine: otherMachineOf(payer) };
  };
  return {
    ...status,
    // A refusal says that nothing is paid for, but the user can turn that on afterwards.
    extraUsage: beyond.length > 0 ? status.extraUsage || null : status.extraUsage,
    unexplainedPercent: status.usedPercent - explained,
    beyondUsd: usdOf(beyond.filter(({ isUnpriced }) => !isUnpriced)),
    usedBy: {
      project: by(({ payer }) => payer.project),
      session: by(({ payer }) => payer.session).map(titled),
      model: by(({ charge }) => charge.model),
      agent: by(({ charge }) => charge.agent),
      cause: users(causes.rows.map(({ name, usd }) => [name, usd] as const)),
    },
  };
}
