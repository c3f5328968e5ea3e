// The list of sessions.
import { listSessions } from "../claude-code/locate.ts";
import { readSession } from "../claude-code/session.ts";
import { LaganError } from "../core/errors.ts";
import type { ModelTable } from "../core/models.ts";
import { summarise, type SessionSummary } from "./summary.ts";

export interface SessionsQuery {
  /** Matches part of the title, project or id. */
  readonly search?: string | undefined;
  readonly project?: string | undefined;
  readonly model?: string | undefined;
  readonly warm?: boolean | undefined;
  readonly minTokens?: number | undefined;
  readonly sort?: "age" | "size" | "project" | "title" | undefined;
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
  title: (a, b) => compare(a.title.toLowerCase(), b.title.toLowerCase()),
};

const has = (text: string, part = ""): boolean => text.toLowerCase().includes(part.toLowerCase());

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
  roots: readonly string[],
  models: ModelTable,
  query: SessionsQuery,
  now: number,
): SessionsReport {
  const { files, faults: unreadable } = listSessions(roots);
  const warnings: string[] = [];
  const found: SessionSummary[] = [];
  for (const file of files) {
    try {
      const session = readSession(file, models);
      if (session.branch.rows.length === 0 || session.branch.sidechain) continue;
      const summary = summarise(session, now);
      if (!matches(summary, query)) continue;
      found.push(summary);
      warnings.push(...session.transcript.warnings.list().slice(0, 1));
    } catch (error) {
      if (!(error instanceof LaganError)) throw error;
      unreadable.push(error.message);
    }
  }
  const sorted = found.toSorted(newestFirst).toSorted(ORDERS[query.sort ?? "age"]);
  const sessions = (query.reverse ? sorted.toReversed() : sorted).slice(0, query.limit);
  return { sessions, total: found.length, warnings, unreadable };
}
