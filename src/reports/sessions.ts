// The list of sessions.
import { has } from "../base/text.ts";
import type { SessionSummary } from "../clients/summary.ts";
import { summariesIn, type History } from "../sessions/billing/history.ts";
import { Spending, type Totals } from "../sessions/billing/spending.ts";
import { matchesProject } from "../sessions/projects.ts";
import { costReport } from "./cost/cost.ts";
import { SESSION_ORDERS } from "./cost/groupings.ts";
import { count, flag, historyStamp, oneOf, text, type Report } from "./report.ts";

export interface SessionsQuery {
  /** Words that are each part of the title, project or id. */
  readonly search?: string | undefined;
  readonly project?: string | undefined;
  readonly model?: string | undefined;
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
    session.tokens >= (query.minTokens ?? 0) &&
    (!query.warm || session.cache.warm)
  );
}

export function sessionsReport(history: History, query: SessionsQuery, now: number): SessionsReport {
  const found = summariesIn(history, now).filter((session) => matches(session, query));
  const sorted = found.toSorted(newestFirst).toSorted(ORDERS[query.sort ?? "age"]);
  const sessions = (query.reverse ? sorted.toReversed() : sorted).slice(0, query.limit);
  return { sessions, total: found.length, warnings: history.warnings, unreadable: history.unreadable };
}

export interface PricedSession extends SessionSummary {
  /** Null if nothing was billed to it. */
  readonly cost: Totals | null;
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

/** The same list with each session's cost, by which it can also be sorted. */
export const pricedSessions: Report<
  Omit<SessionsQuery, "sort"> & { readonly sort: SessionsQuery["sort"] | "cost" },
  Omit<SessionsReport, "sessions"> & { readonly sessions: readonly PricedSession[] }
> = {
  query: {
    search: text,
    sort: oneOf([...SESSION_ORDERS, "cost"], "age"),
    reverse: flag,
    limit: count(Infinity),
  },
  stamp: historyStamp,
  async run({ search, sort, reverse, limit }, sessions) {
    const spending = await sessions.spending();
    const query = { search, sort: sort === "cost" ? undefined : sort };
    const report = sessionsReport(spending.history, query, sessions.workspace.now);
    const priced = report.sessions.map((each) => ({ ...each, cost: billsOf(spending).get(each.id) ?? null }));
    if (sort === "cost") priced.sort((a, b) => (b.cost?.usd ?? 0) - (a.cost?.usd ?? 0));
    if (reverse) priced.reverse();
    return { ...report, sessions: priced.slice(0, limit) };
  },
};

export const bill: Report<{ readonly id: string | undefined }, Pick<PricedSession, "cost">> = {
  query: { id: text },
  stamp: (_, sessions) => sessions.stamp(),
  run: async ({ id = "" }, sessions) => ({ cost: billsOf(await sessions.spending()).get(id) ?? null }),
};
