// The list of sessions.
import { unlessFault } from "../base/errors.ts";
import { has } from "../base/text.ts";
import { summarise, type SessionSummary } from "../clients/summary.ts";
import type { Charge } from "../core/billing/charge.ts";
import type { Payer } from "../sessions/billing/bill.ts";
import { summariesIn, type History } from "../sessions/billing/history.ts";
import { agentsOf, type AgentBill } from "../sessions/billing/session-bill.ts";
import { Spending, type Totals } from "../sessions/billing/spending.ts";
import { sessionId } from "../sessions/find.ts";
import { matchesProject } from "../sessions/projects.ts";
import { costReport } from "./cost/cost.ts";
import { SESSION_ORDERS } from "./cost/groupings.ts";
import { count, flag, historyStamp, oneOf, text, type Report } from "./report.ts";

export interface SessionsQuery {
  /** Words that are each part of the title, project or id. */
  readonly search?: string | undefined;
  readonly project?: string | undefined;
  readonly model?: string | undefined;
  readonly ofClient?: string | undefined;
  readonly warm?: boolean | undefined;
  readonly minTokens?: number | undefined;
  readonly sort?: (typeof SESSION_ORDERS)[number] | undefined;
  readonly reverse?: boolean | undefined;
  readonly limit?: number | undefined;
}

export interface SessionsReport {
  readonly sessions: readonly SessionSummary[];
  /** How many matched, before the limit. */
  readonly total: number;
  readonly warnings: readonly string[];
  /** Files and folders that could not be read, each with its cause. */
  readonly unreadable: readonly string[];
}

type Order = (a: SessionSummary, b: SessionSummary) => number;

const compare = (a: string, b: string): number => Number(a > b) - Number(a < b);
const newestFirst: Order = (a, b) =>
  compare(b.activeAt ?? "", a.activeAt ?? "") || compare(b.forkOf ?? "", a.forkOf ?? "");

const ORDERS: Readonly<Record<NonNullable<SessionsQuery["sort"]>, Order>> = {
  age: newestFirst,
  size: (a, b) => b.tokens - a.tokens,
  project: (a, b) => compare(a.project.toLowerCase(), b.project.toLowerCase()),
  model: (a, b) => compare(a.model, b.model),
  title: (a, b) => compare(a.title.toLowerCase(), b.title.toLowerCase()),
};

function matches(session: SessionSummary, query: SessionsQuery): boolean {
  return (
    (query.search ?? "")
      .split(/\s+/)
      .every((word) => has(`${session.title} ${session.project} ${session.id}`, word)) &&
    matchesProject(session.project, query.project) &&
    has(session.model, query.model) &&
    (query.ofClient ?? session.client) === session.client &&
    session.tokens >= (query.minTokens ?? 0) &&
    (!query.warm || session.cache.warm)
  );
}

export function sessionsReport(
  history: History,
  query: SessionsQuery,
  now: number,
  others: readonly SessionSummary[] = [],
): SessionsReport {
  const found = [...summariesIn(history, now), ...others].filter((session) => matches(session, query));
  const sorted = found.toSorted(newestFirst).toSorted(ORDERS[query.sort ?? "age"]);
  const sessions = (query.reverse ? sorted.toReversed() : sorted).slice(0, query.limit);
  return { sessions, total: found.length, warnings: history.warnings, unreadable: history.unreadable };
}

export interface PricedSession extends SessionSummary {
  /** Null if nothing was billed to it. */
  readonly cost: Totals | null;
  /** Its client has deleted it, and only its bill is left. */
  readonly gone?: true;
}

const bills = new WeakMap<History, Map<string, Totals>>();

/** Each session's share of the whole bill. */
function billsOf(spending: Spending): ReadonlyMap<string, Totals> {
  if (!bills.has(spending.history)) {
    const { rows } = costReport(spending, "session");
    const bySession = rows.map(
      ({ key, title: _title, project: _project, ...totals }) => [key, totals] as const,
    );
    bills.set(spending.history, new Map(bySession));
  }
  return bills.get(spending.history)!;
}

const goneSessions = new WeakMap<History, (SessionSummary & { gone: true })[]>();

function goneIn(spending: Spending): SessionSummary[] {
  const { history } = spending;
  if (goneSessions.has(history)) return goneSessions.get(history)!;
  const present = new Set(history.files.map(({ origin }) => origin.session));
  const latest = new Map<string, readonly [Charge, Payer]>();
  if (history.batches.some(({ origin }) => !present.has(origin.session)))
    spending.each((charge, _, payer) => {
      if (!present.has(payer.session) && charge.at >= (latest.get(payer.session)?.[0].at ?? 0))
        latest.set(payer.session, [charge, payer]);
    });
  const gone = Array.from(latest, ([id, [{ at, model }, { path, title, project, client }]]) => {
    const summary = {
      model: spending.scope.models(model).id,
      ttl: "5m",
      tokens: 0,
      basis: "billed",
      lastUsedAt: null,
      activeAt: at || null,
    } as const;
    return {
      ...summarise({ facts: { id, path, title, project, forkOf: null }, summary }, 0),
      client,
      gone: true as const,
    };
  });
  return goneSessions.set(history, gone).get(history)!;
}

/** The same list with each session's cost, by which it can also be sorted. */
export const pricedSessions: Report<
  Omit<SessionsQuery, "sort"> & { readonly sort: SessionsQuery["sort"] | "cost" },
  Omit<SessionsReport, "sessions"> & { readonly sessions: readonly PricedSession[] }
> = {
  query: {
    search: text,
    ofClient: text,
    sort: oneOf([...SESSION_ORDERS, "cost"], "age"),
    reverse: flag,
    limit: count(Infinity),
  },
  stamp: historyStamp,
  async run({ search, ofClient, sort, reverse, limit }, sessions) {
    const spending = await sessions.spending();
    const query = { search, ofClient, sort: sort === "cost" ? undefined : sort };
    const report = sessionsReport(spending.history, query, sessions.workspace.now, goneIn(spending));
    const priced = report.sessions.map((each) => ({ ...each, cost: billsOf(spending).get(each.id) ?? null }));
    if (sort === "cost") priced.sort((a, b) => (b.cost?.usd ?? 0) - (a.cost?.usd ?? 0));
    if (reverse) priced.reverse();
    return { ...report, sessions: priced.slice(0, limit) };
  },
};

interface SessionBill extends Pick<PricedSession, "cost"> {
  /** As `lagan cost SESSION` has it: with the history that it shares, which `cost` counts for one session only. */
  readonly whole: Totals | null;
  readonly agents: readonly AgentBill[];
}

export const bill: Report<{ readonly id: string | undefined }, SessionBill> = {
  query: { id: text },
  stamp: (_, sessions) => sessions.stamp(),
  async run({ id = "" }, sessions) {
    const { home, models } = sessions.workspace;
    const file = unlessFault(() => sessions.withId(id));
    return {
      cost: billsOf(await sessions.spending()).get(file ? sessionId(file) : id) ?? null,
      whole: file ? costReport(await sessions.spending({}, file), "day").totals : null,
      agents: file ? agentsOf(home, file, models) : [],
    };
  },
};
