// The few facts about a session that lists show, and that every report on it opens with.
import path from "node:path";
import { cacheState, followsTtl, type CacheState } from "../core/billing/cache.ts";
import { modelTable } from "../core/billing/models.ts";
import type { Ttl } from "../core/billing/usage.ts";

export interface SessionFacts {
  readonly id: string;
  readonly path: string;
  readonly title: string;
  /** The folder that the session ran in. */
  readonly project: string;
  /** The session that this one was trimmed, branched or moved from. */
  readonly forkOf: string | null;
}

/** A window's present state, small enough for the index to keep for thousands of sessions. */
export interface WindowSummary {
  readonly model: string;
  readonly ttl: Ttl;
  readonly tokens: number;
  readonly basis: "billed" | "estimated";
  /** When its last request or refresh began, which is when the cache's lifetime started. */
  readonly lastUsedAt: number | null;
  readonly activeAt: number | null;
}

export interface SessionSummary extends SessionFacts, Pick<WindowSummary, "model" | "tokens" | "basis"> {
  /** Set in lists. */
  readonly client?: string;
  /** ISO time of the last activity. */
  readonly activeAt: string | null;
  /** Modelled from the last request's time and cache lifetime. */
  readonly cache: CacheState;
  /** Set if the provider's cache has a lifetime of its own, so that `cache.ttl` does not apply. */
  readonly automaticCache?: true;
}

/** The summary after a refresh of the cache at that time. A window that no request has carried has nothing to refresh. */
export const withRefresh = (summary: WindowSummary, at: number | undefined): WindowSummary =>
  summary.lastUsedAt !== null && at !== undefined && at > summary.lastUsedAt
    ? { ...summary, lastUsedAt: at }
    : summary;

const builtIn = modelTable();

export function summarise(
  { facts, summary }: { readonly facts: SessionFacts; readonly summary: WindowSummary },
  now: number,
): SessionSummary {
  const { model, tokens, basis, activeAt, lastUsedAt, ttl } = summary;
  return {
    ...facts,
    project: facts.project || path.basename(path.dirname(facts.path)),
    model,
    activeAt: activeAt === null ? null : new Date(activeAt).toISOString(),
    tokens,
    basis,
    cache: cacheState(lastUsedAt ?? NaN, ttl, now, builtIn(model)),
    ...(!followsTtl(builtIn(model)) && { automaticCache: true }),
  };
}
