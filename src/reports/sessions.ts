// The list of sessions.
import type { History } from "../sessions/billing/history.ts";
import { has } from "../base/text.ts";
import { isRecording } from "../clients/recorded/recordings.ts";
import type { SESSION_ORDERS } from "./cost/groupings.ts";
import { summaryOf, type SessionSummary } from "../sessions/summary.ts";

export interface SessionsQuery {
  /** Matches part of the title, project or id. */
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
    [session.title, session.project, session.id].some((text) => has(text, query.search)) &&
    has(session.project, query.project) &&
    has(session.model, query.model) &&
    session.tokens >= (query.minTokens ?? 0) &&
    (!query.warm || session.cache.warm)
  );
}

export function sessionsReport(
  { readings, warnings, unreadable }: History,
  query: SessionsQuery,
  now: number,
): SessionsReport {
  const transcribed = new Set(
    readings.flatMap(({ origin, glance }) => (origin.main && glance ? origin.session : [])),
  );
  const found = readings
    .filter(({ origin }) => !isRecording(origin.path) || !transcribed.has(origin.session))
    .flatMap(({ origin: { session, path, title, project }, forkOf, glance }) =>
      glance ? summaryOf({ id: session, path, title, project, forkOf }, glance, now) : [],
    )
    .filter((session) => matches(session, query));
  const sorted = found.toSorted(newestFirst).toSorted(ORDERS[query.sort ?? "age"]);
  const sessions = (query.reverse ? sorted.toReversed() : sorted).slice(0, query.limit);
  return { sessions, total: found.length, warnings, unreadable };
}
