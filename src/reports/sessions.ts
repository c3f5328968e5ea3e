// The list of sessions.
import { unlessFault } from "../base/errors.ts";
import { getOrInsert } from "../base/lists.ts";
import { includesCaseless } from "../base/text.ts";
import { summarise, type SessionSummary } from "../clients/summary.ts";
import type { Charge } from "../core/billing/charge.ts";
import { COUNT, oneOf, TEXT, type Values } from "../core/inputs.ts";
import { otherMachineLabel, type Payer } from "../sessions/billing/bill.ts";
import { summariseSessions, type History } from "../sessions/billing/history.ts";
import { listAgentBills, type AgentBill } from "../sessions/billing/session-bill.ts";
import { sumOfTotals, ChargeTally, type Spending, type Totals } from "../sessions/billing/spending.ts";
import { sessionId } from "../sessions/find.ts";
import { matchesProject } from "../sessions/projects.ts";
import type { Caveats } from "./caveats.ts";
import { costReport } from "./cost/cost.ts";
import { SESSION_ORDERS } from "./cost/groupings.ts";
import type { MachineCoverage } from "./machines.ts";
import { SESSIONS_INPUTS, SPENDING_FILTER } from "./inputs.ts";
import { defineReport, historyStamp } from "./report.ts";
import { lastSegment } from "./words.ts";

type SessionsQuery = Values<typeof SESSIONS_INPUTS>;

interface SessionsReport extends Caveats {
  readonly sessions: readonly SessionSummary[];
  /** How many matched, before the limit. */
  readonly total: number;
}

type Order = (a: SessionSummary, b: SessionSummary) => number;

const compare = (a: string, b: string): number => Number(a > b) - Number(a < b);
const newestFirst: Order = (a, b) =>
  compare(b.activeAt ?? "", a.activeAt ?? "") || compare(b.forkOf ?? "", a.forkOf ?? "");

const ORDERS: Readonly<Record<NonNullable<SessionsQuery["sort"]>, Order>> = {
  age: newestFirst,
  size: (a, b) => b.tokens - a.tokens,
  // Lists show only the folder's name.
  project: (a, b) =>
    compare(lastSegment(a.project).toLowerCase(), lastSegment(b.project).toLowerCase()) ||
    compare(a.project, b.project),
  model: (a, b) => compare(a.model, b.model),
  title: (a, b) => compare(a.title.toLowerCase(), b.title.toLowerCase()),
};

function matchesQuery(session: SessionSummary, query: SessionsQuery): boolean {
  const words = (query.search ?? "").split(/\s+/);
  return (
    words.every((word) => includesCaseless(`${session.title} ${session.project} ${session.id}`, word)) &&
    matchesProject(session.project, query.project) &&
    includesCaseless(session.model, query.model) &&
    session.tokens >= (query.minTokens ?? 0) &&
    (!query.warm || session.cache.warm)
  );
}

function filterAndSort<Session extends SessionSummary>(
  all: readonly Session[],
  query: SessionsQuery,
): Session[] {
  const found = all.filter((session) => matchesQuery(session, query));
  return found.toSorted(newestFirst).toSorted(ORDERS[query.sort ?? "age"]);
}

export function sessionsReport(history: History, query: SessionsQuery, now: number): SessionsReport {
  const sorted = filterAndSort(summariseSessions(history, now), query);
  const sessions = (query.reverse ? sorted.toReversed() : sorted).slice(0, query.limit);
  return { sessions, total: sorted.length, warnings: history.warnings, unreadable: history.unreadable };
}

export interface PricedSession extends SessionSummary {
  /** Its part of the selection's bill. Null if nothing was billed to it. */
  readonly cost: Totals | null;
  /** It has no transcript here, and only its bill is known. */
  readonly gone?: true;
  /** Set if it ran on another machine. */
  readonly machine?: string;
}

interface BillSoFar {
  readonly tally: ChargeTally;
  /** Its latest charge, and who paid that. */
  charge: Charge;
  payer: Payer;
}

const lastBills = new WeakMap<History, { readonly key: string; readonly bills: Map<string, BillSoFar> }>();

/** Each session's part of the bill. The last answer is kept, since each letter of a search asks again. */
function sessionBills(spending: Spending): ReadonlyMap<string, BillSoFar> {
  const { range, project } = spending.scope;
  const key = JSON.stringify([range, project]);
  const last = lastBills.get(spending.history);
  if (last?.key === key) return last.bills;
  const bills = new Map<string, BillSoFar>();
  spending.eachSum((charge, requests, prices, payer) => {
    const billed = getOrInsert(bills, payer.session, () => ({ tally: new ChargeTally(), charge, payer }));
    billed.tally.add(charge, prices, requests);
    if (charge.at >= billed.charge.at) Object.assign(billed, { charge, payer });
  });
  lastBills.set(spending.history, { key, bills });
  return bills;
}

function summariseFromBill({ tally, charge, payer }: BillSoFar, { scope }: Spending): PricedSession {
  const { session: id, path, title, project, client } = payer;
  const summary = {
    model: scope.models(charge.model).id,
    ttl: "5m",
    tokens: 0,
    basis: "billed",
    lastUsedAt: null,
    activeAt: charge.at || null,
  } as const;
  return {
    ...summarise({ facts: { id, path, title, project, forkOf: null }, summary }, 0),
    client,
    gone: true,
    machine: otherMachineLabel(payer),
    cost: tally.totals,
  };
}

/** Every charge of the selection is in exactly one row. Without a period, sessions with no charge have a row too. */
function listPricedSessions(spending: Spending, now: number): PricedSession[] {
  const { range, project } = spending.scope;
  const isAllTime = range.since === -Infinity && range.until === Infinity;
  const unlisted = new Map(sessionBills(spending));
  const onFile = summariseSessions(spending.history, now)
    .toSorted(newestFirst)
    .flatMap((session) => {
      const cost = unlisted.get(session.id)?.tally.totals ?? null;
      // Two files can have one id. The later one has the bill.
      unlisted.delete(session.id);
      return cost || (isAllTime && matchesProject(session.project, project)) ? { ...session, cost } : [];
    });
  return [...onFile, ...Array.from(unlisted.values(), (billed) => summariseFromBill(billed, spending))];
}

export interface PricedSessions extends Omit<SessionsReport, "sessions">, MachineCoverage {
  readonly sessions: readonly PricedSession[];
  /** Of all that matched, before the limit. */
  readonly totals: Totals;
}

/** The sessions of a selection, each with its cost, by which they can also be sorted. */
export const pricedSessions = defineReport({
  query: {
    ...SPENDING_FILTER,
    search: SESSIONS_INPUTS.search,
    reverse: SESSIONS_INPUTS.reverse,
    sort: oneOf([...SESSION_ORDERS, "cost"]),
    limit: COUNT,
  },
  stamp: historyStamp,
  async run({ search, sort, reverse, limit, ...filter }, sessions): Promise<PricedSessions> {
    const spending = await sessions.pooled(filter);
    const query = { search, sort: sort === "cost" ? undefined : sort };
    const found = filterAndSort(listPricedSessions(spending, sessions.workspace.now), query);
    if (sort === "cost") found.sort((a, b) => (b.cost?.usd ?? 0) - (a.cost?.usd ?? 0));
    if (reverse) found.reverse();
    return {
      sessions: found.slice(0, limit),
      total: found.length,
      totals: sumOfTotals(found.flatMap(({ cost }) => cost ?? [])),
      machines: spending.machines,
      warnings: spending.history.warnings,
      unreadable: spending.history.unreadable,
    };
  },
});

interface SessionBill extends Pick<PricedSession, "cost" | "machine"> {
  /** As `lagan cost SESSION` has it: with the history that it shares, which `cost` counts for one session only. */
  readonly whole: Totals | null;
  readonly agents: readonly AgentBill[];
}

export const bill = defineReport({
  query: { id: TEXT },
  stamp: (_, sessions) => sessions.stamp(),
  async run({ id = "" }, sessions): Promise<SessionBill> {
    const { home, models } = sessions.workspace;
    const file = unlessFault(() => sessions.withId(id));
    const billed = file
      ? sessionBills(await sessions.spending()).get(sessionId(file))
      : sessionBills(await sessions.pooled()).get(id);
    return {
      cost: billed?.tally.totals ?? null,
      machine: billed && otherMachineLabel(billed.payer),
      whole: file ? costReport(await sessions.spending({}, file), "day").totals : null,
      agents: file ? listAgentBills(home, file, models) : [],
    };
  },
});
