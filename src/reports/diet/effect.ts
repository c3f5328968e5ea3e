// What a diet has done, by the billed size of sessions' first requests before it and after.
import { isoTime } from "../../base/time.ts";
import { promptTokens } from "../../core/billing/usage.ts";
import { isOfClient, USUAL } from "../../sessions/find.ts";
import type { Spending } from "../../sessions/billing/spending.ts";

interface FirstRequests {
  readonly sessions: number;
  /** Their median size. Null with no session. */
  readonly tokens: number | null;
}

export interface DietEffect {
  readonly appliedAt: string;
  readonly basis: "billed";
  readonly before: FirstRequests;
  readonly after: FirstRequests;
}

/** How many sessions before the diet count. Earlier ones had other clients and other things installed. */
const SESSIONS_BEFORE = 20;

export function dietEffect(spending: Spending, appliedAt: number): DietEffect {
  const starts = new Set(
    spending.history.files.flatMap(({ origin, forkOf }) =>
      origin.main && !forkOf && isOfClient(origin.path, USUAL) ? origin.path : [],
    ),
  );
  const firsts: { at: number; tokens: number; project: string }[] = [];
  spending.each(({ at, usage, agent }, _, { path, project }) => {
    if (agent === "main" && starts.delete(path)) firsts.push({ at, tokens: promptTokens(usage), project });
  });
  const after = firsts.filter(({ at }) => at >= appliedAt);
  const projects = new Set(after.map(({ project }) => project));
  const earlier = firsts.filter(({ at }) => at < appliedAt).toSorted((a, b) => a.at - b.at);
  const alike = earlier.filter(({ project }) => projects.has(project));
  const summarise = (some: typeof firsts): FirstRequests => ({
    sessions: some.length,
    tokens: some.map(({ tokens }) => tokens).toSorted((a, b) => a - b)[some.length >> 1] ?? null,
  });
  const before = summarise((alike.length > 0 ? alike : earlier).slice(-SESSIONS_BEFORE));
  return { appliedAt: isoTime(appliedAt), basis: "billed", before, after: summarise(after) };
}
