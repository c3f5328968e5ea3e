// Works out who used a quota's window: which projects, sessions, models, agents and causes.
//
// The provider says only how full the window is, in points from 0 to 100. lagan finds the requests that were taken
// from it, called draws, and shares the points among them by their cost in the user's meter. Points that the draws
// do not explain, such as another device's, are set aside first. Say the window stands at 50, of which 10 rose while
// no known request was made. If project A's draws cost $3 and project B's $1, then A used 30 points and B used 10.
import { groupBy, sumBy } from "../../base/lists.ts";
import { MINUTE_MS } from "../../base/time.ts";
import { makePayerFinder, type QuotaAccount } from "../../core/billing/accounts.ts";
import type { Charge } from "../../core/billing/charge.ts";
import { weighted, type Meter } from "../../core/billing/meter.ts";
import type { Prices } from "../../core/billing/models.ts";
import { chargeUsd, USUAL_RATIOS } from "../../core/billing/pricing.ts";
import { coversModel, scopeTitle } from "../../core/billing/quota.ts";
import { latestWindows, type Point } from "../../core/billing/readings.ts";
import { isUsualPayer, otherMachineLabel, type Payer } from "../../sessions/billing/bill.ts";
import type { Spending } from "../../sessions/billing/spending.ts";
import { signInFolder } from "../../sessions/quota.ts";
import { Causes } from "../cost/by-cause.ts";
import { freshUsd, outputUsd, readUsd } from "../cost/token-costs.ts";
import { predictPoints, type LearnedMeter, type RequestCost } from "./learning.ts";
import type { WindowStatus } from "./windows.ts";

/** A project, session, model, agent or cause. `percent` is its estimated points of the window. */
export interface QuotaUser {
  readonly name: string;
  readonly percent: number;
  /** For a session: its title, and its machine if that is another one. */
  readonly title?: string;
  readonly machine?: string;
}

export interface LimitWindow extends WindowStatus {
  /** What the known requests do not account for, such as another device or the web. */
  readonly unexplainedPercent: number;
  /** The list price of the requests that were answered after it was used up. */
  readonly beyondUsd: number;
  readonly usedBy: Readonly<
    Record<"project" | "session" | "model" | "agent" | "cause", readonly QuotaUser[]>
  >;
}

/** A request that was taken from a quota, with its list prices. */
export interface Draw {
  readonly charge: Charge;
  readonly prices: Prices;
  /** Its model has no price, so `prices` is another request's. It still took its part of the quota. */
  readonly isUnpriced: boolean;
  readonly payer: Payer;
}

/** The requests since `since` that were taken from `account`, which is one of a client's `accounts`. */
export function listDraws(
  spending: Spending,
  accounts: readonly QuotaAccount[],
  since: number,
  account = accounts[0],
): Draw[] {
  if (!account) return [];
  const findOwner = makePayerFinder(accounts);
  const folders = new Map<Payer, string | undefined>();
  const draws: { charge: Charge; prices: Prices | undefined; payer: Payer }[] = [];
  const recent = spending.narrowed({ range: { since, until: Infinity }, project: undefined });
  recent.each((charge, prices, payer) => {
    // Claude's accounts name no client. A gateway's other models take nothing from them.
    const isOwn =
      account.client === undefined
        ? isUsualPayer(payer) && /claude/i.test(charge.model)
        : payer.client === account.client;
    if (!isOwn) return;
    // On this machine, the folder that the client was signed in with helps to tell the account.
    const machine = otherMachineLabel(payer);
    if (machine === undefined && !folders.has(payer)) folders.set(payer, signInFolder(payer.path));
    if (findOwner(charge.at, folders.get(payer), machine) === account) draws.push({ charge, prices, payer });
  });
  // If no request is priced, any prices will do, since only their proportions matter.
  const standIn = draws.findLast(({ prices }) => prices)?.prices ?? USUAL_RATIOS;
  return draws.map((draw) => ({ ...draw, prices: draw.prices ?? standIn, isUnpriced: !draw.prices }));
}

export function splitCost({ charge: { at, usage }, prices, isUnpriced }: Draw): RequestCost {
  return {
    at,
    isUnpriced,
    read: readUsd(usage, prices),
    write: freshUsd(usage, prices),
    surcharge: (usage.write1h * (prices.write1h - prices.write5m)) / 1e6,
    output: outputUsd(usage, prices),
  };
}

/** A reading can come this long after the request that caused it. */
const LATE_MS = 10 * MINUTE_MS;

/** Adds up the rises from one reading to the next that no known request came before, closely enough to cause them. */
function idleRise(points: readonly Point[], since: number, draws: readonly Draw[]): number {
  const times = draws.map(({ charge }) => charge.at).toSorted((a, b) => a - b);
  let from = { at: since, usedPercent: 0 };
  let rise = 0;
  let next = 0;
  for (const to of points) {
    while (next < times.length && times[next]! <= from.at - LATE_MS) next++;
    const isExplained = next < times.length && times[next]! <= to.at;
    if (!isExplained) rise += to.usedPercent - from.usedPercent;
    from = to;
  }
  return rise;
}

interface WindowDraws {
  /** The requests that filled the window, up to its last reading. */
  readonly within: readonly Draw[];
  /** Those that were answered once it was full. */
  readonly beyond: readonly Draw[];
  /** The points that rose while the requests `within` were being made. */
  readonly ownPercent: number;
}

/** `status` is a window of the first of `accounts`, which is the one in use. */
export function findWindowDraws(
  status: WindowStatus,
  spending: Spending,
  accounts: readonly QuotaAccount[],
): WindowDraws {
  const windows = latestWindows(accounts[0]!.readings);
  const { points, startedAt, resetsAt } = windows.find(({ name }) => name === status.name)!;
  // A Claude model's own limit is on top of the plan's, and a Codex model's is in place of it.
  const isCodexPlan = status.client !== undefined && status.title === undefined;
  const modelLimits = isCodexPlan ? windows.filter((each) => scopeTitle(each)) : [];
  const counts = (model: string): boolean =>
    coversModel(status, model) && !modelLimits.some((each) => coversModel(each, model));
  const draws = listDraws(spending, accounts, startedAt).filter(({ charge }) => counts(charge.model));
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

/** In `meter`, or else at list prices. */
export const drawsUsd = (draws: readonly Draw[], meter?: Meter): number =>
  sumBy(draws, ({ charge, prices }) => chargeUsd(charge, meter ? weighted(prices, meter) : prices));

/**
 * Shares a window's points among its draws, which `meter` weighs against each other. How many points they explain in
 * all is predicted by `learned` where that is possible, and is otherwise what rose while they were being made.
 */
export function addUsers(
  status: WindowStatus,
  { within, beyond, ownPercent }: WindowDraws,
  meter: Meter,
  learned?: LearnedMeter,
): LimitWindow {
  const predicted =
    learned && status.name === "five_hour" ? predictPoints(learned, within.map(splitCost)) : undefined;
  const explained = Math.max(0, Math.min(status.usedPercent, predicted ?? ownPercent));
  const causes = new Causes();
  for (const { charge, prices } of within) causes.add(charge, weighted(prices, meter));
  const total = drawsUsd(within, meter);
  const users = (rows: readonly { name: string; usd: number }[]): QuotaUser[] =>
    rows
      .map(({ name, usd }) => ({ name, percent: (explained * usd) / total }))
      .filter(({ percent }) => percent > 0)
      .toSorted((a, b) => b.percent - a.percent);
  const by = (key: (draw: Draw) => string): QuotaUser[] =>
    users(Array.from(groupBy(within, key), ([name, draws]) => ({ name, usd: drawsUsd(draws, meter) })));
  const payers = new Map(within.map(({ payer }) => [payer.session, payer]));
  const titled = (user: QuotaUser): QuotaUser => {
    const payer = payers.get(user.name)!;
    return { ...user, title: payer.title, machine: otherMachineLabel(payer) };
  };
  return {
    ...status,
    // If requests got through after a refusal said that extra usage was off, it may have been turned on since.
    extraUsage: beyond.length > 0 ? status.extraUsage || null : status.extraUsage,
    unexplainedPercent: status.usedPercent - explained,
    beyondUsd: drawsUsd(beyond.filter(({ isUnpriced }) => !isUnpriced)),
    usedBy: {
      project: by(({ payer }) => payer.project),
      session: by(({ payer }) => payer.session).map(titled),
      model: by(({ charge }) => charge.model),
      agent: by(({ charge }) => charge.agent),
      cause: users(causes.rows),
    },
  };
}
