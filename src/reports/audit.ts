// A timeline of what happened to the cache and the context, each event once.
import type { Progress } from "../sessions/billing/scan-queue.ts";
import type { ClientFlags } from "../clients/claude-code/client-state.ts";
import { unlessFault } from "../base/errors.ts";
import { MISS_CAUSES, type MissCause } from "../core/billing/misses.ts";
import { rewriteUsd, usdOf } from "../core/billing/pricing.ts";
import { has } from "../base/text.ts";
import { FINDINGS } from "../clients/recorded/recorded-call.ts";
import { isRecording, Recording } from "../clients/recorded/recordings.ts";
import {
  auditContext,
  readForAudit,
  type Audited,
  type ContextAudit,
  type ContextEvent,
  type ContextEventKind,
} from "../clients/claude-code/transcript/audit.ts";
import { findingsOf, latestQuota, type Quota } from "./requests/requests.ts";
import { dearestFirst, type Spending } from "../sessions/billing/spending.ts";

export interface AuditEvent extends Pick<ContextEvent, "tokens" | "usd" | "basis" | "detail"> {
  readonly at: string | null;
  readonly session: string;
  readonly kind: "miss" | ContextEventKind;
  readonly name: string;
  readonly cause?: MissCause;
  /** For a miss: what it cost beyond reading the same tokens. */
  readonly extraUsd?: number | null;
  /** Set when it happened to a subagent. */
  readonly agent?: string;
}

export interface AuditReport {
  readonly events: readonly AuditEvent[];
  /** The events added up by name. */
  readonly summary: readonly {
    readonly name: string;
    readonly count: number;
    readonly tokens: number;
    readonly usd: number | null;
    readonly basis: AuditEvent["basis"];
  }[];
  readonly sessions: readonly {
    readonly id: string;
    readonly liveTokens: number;
    readonly everReadTokens: number;
  }[];
  /** The latest that the proxy saw; null if it saw none. */
  readonly quota: Quota | null;
  /** Null when the client has no such file. */
  readonly clientFlags: ClientFlags | null;
  readonly warnings: readonly string[];
  readonly unreadable: readonly string[];
}

const NAMES: Readonly<Record<ContextEventKind, string>> = {
  ...FINDINGS,
  "result-capped": "result capped",
  "result-moved": "result moved to a file",
  "thinking-stripped": "thinking stripped",
  "window-shrank": "window shrank",
  "window-limit-fell": "window fell to 200k",
  compaction: "compaction",
  "made-up-rate-limit": "made-up rate limit",
};

/** The summariser's call is recorded as it ends, a moment before the boundary. */
const SAME_COMPACTION_MS = 10_000;

const iso = (at: number): string | null => (at > 0 ? new Date(at).toISOString() : null);

function summaryOf(events: readonly AuditEvent[]): AuditReport["summary"] {
  const sums = new Map<string, AuditReport["summary"][number]>();
  for (const { name, tokens, usd, basis } of events) {
    const sum = sums.get(name);
    const before = sum?.usd ?? null;
    sums.set(name, {
      name,
      count: (sum?.count ?? 0) + 1,
      tokens: (sum?.tokens ?? 0) + tokens,
      usd: usd === null ? before : usd + (before ?? 0),
      basis: basis === "billed" ? (sum?.basis ?? basis) : basis,
    });
  }
  return dearestFirst([...sums.values()]);
}

export interface AuditAids {
  readonly progress?: Progress | undefined;
  /** For a caller that has read a transcript already. */
  readonly open?: (file: string) => Audited;
}

export function auditReport(
  spending: Spending,
  clientFlags: ClientFlags | null,
  { progress, open = readForAudit }: AuditAids = {},
): AuditReport {
  const { history, scope } = spending;
  const events: AuditEvent[] = [];
  const summarisers: { session: string; at: number; usd: number }[] = [];
  const explained = new Set<string>();
  spending.each(({ key, miss, usage, at, agent }, prices, { session }) => {
    if (agent === "compaction" && prices) summarisers.push({ session, at, usd: usdOf(usage, prices) });
    if (!miss) return;
    const { cause, tokens, detail } = miss;
    if (detail.startsWith("diverged at")) explained.add(`shrank ${key}`);
    const { usd = null, extraUsd = null } = prices ? rewriteUsd(tokens, usage, prices) : {};
    const name = `miss: ${MISS_CAUSES[cause]}`;
    events.push({
      at: iso(at),
      session,
      kind: "miss",
      name,
      cause,
      tokens,
      usd,
      extraUsd,
      basis: "billed",
      detail,
      ...(agent !== "main" && { agent }),
    });
  });

  const seen = new Set<string>();
  const sessions: AuditReport["sessions"][number][] = [];
  const warnings = new Set(history.warnings);
  const unreadable = [...history.unreadable];
  // An event that several sessions share belongs to the one that the others were copied from.
  const readings = history.readings
    .filter(
      ({ origin, glance }) =>
        !origin.path.endsWith(".record") &&
        has(origin.project, scope.project) &&
        (glance?.activeAt ?? Infinity) >= scope.range.since,
    )
    .toSorted(
      (a, b) =>
        (a.glance?.activeAt ?? 0) - (b.glance?.activeAt ?? 0) ||
        Number(a.forkOf !== null) - Number(b.forkOf !== null),
    );
  let quota: Quota | null = null;
  const read = (file: string): Pick<ContextAudit, "events" | "warnings"> & Partial<ContextAudit> => {
    if (!isRecording(file)) return auditContext(open(file), scope.models);
    const recording = Recording.read(file);
    quota = latestQuota(recording, quota);
    return { events: findingsOf(recording, scope.models), warnings: [] };
  };
  for (const [i, { origin }] of readings.entries()) {
    unlessFault(() => {
      const { session } = origin;
      const { liveTokens = 0, everReadTokens = 0, ...audit } = read(origin.path);
      if (origin.main) sessions.push({ id: session, liveTokens, everReadTokens });
      for (const warning of audit.warnings) warnings.add(warning);
      for (const { key, at, ...event } of audit.events) {
        // The transcript only sees that the window shrank; the proxy saw what went.
        if (event.kind === "window-shrank" && explained.has(key)) continue;
        if (seen.has(key) || at < scope.range.since || at >= scope.range.until) continue;
        seen.add(key);
        const billed =
          event.kind === "compaction" &&
          summarisers.find((call) => call.session === session && Math.abs(call.at - at) < SAME_COMPACTION_MS);
        events.push({
          at: iso(at),
          session,
          name: NAMES[event.kind],
          ...event,
          ...(billed && { usd: billed.usd, basis: "billed" }),
          ...(!origin.main && !isRecording(origin.path) && { agent: "subagent" }),
        });
      }
    }, unreadable);
    progress?.(i + 1, readings.length);
  }
  events.sort((a, b) => Date.parse(a.at ?? "0") - Date.parse(b.at ?? "0"));
  return {
    events,
    summary: summaryOf(events),
    sessions,
    quota,
    clientFlags,
    warnings: [...warnings],
    unreadable,
  };
}
