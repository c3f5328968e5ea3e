// A timeline of what happened to the cache and the context, each event once.
import { LaganError, unlessFault } from "../base/errors.ts";
import { groupBy, sumBy } from "../base/lists.ts";
import { isoTime, isoTimeOrNull } from "../base/time.ts";
import type { ClientFlags } from "../clients/client.ts";
import { quotaWindows, type QuotaReading, type QuotaWindow } from "../core/billing/quota-sources.ts";
import { matchesProject } from "../sessions/projects.ts";
import {
  CONTEXT_EVENTS,
  worthUsd,
  type ContextEvent,
  type ContextEventKind,
} from "../clients/context-events.ts";
import { MISS_CAUSES, type MissCause } from "../core/billing/misses.ts";
import { rewriteUsd, usageUsd } from "../core/billing/pricing.ts";
import { withoutLeftovers } from "../sessions/find.ts";
import { Extracts, modelFacts } from "../sessions/billing/extracts.ts";
import { conversationFiles } from "../sessions/billing/history.ts";
import type { Progress } from "../sessions/billing/scan-queue.ts";
import { dearestFirst, type Spending } from "../sessions/billing/spending.ts";
import { Sessions } from "../sessions/sessions.ts";
import type { Caveats } from "./caveats.ts";
import { AUDIT_INPUTS } from "./inputs.ts";
import { defineReport, OPTIONAL_SESSION_FILE, SESSION_FILE } from "./report.ts";

export interface AuditEvent extends Pick<ContextEvent, "tokens" | "basis" | "detail"> {
  readonly usd: number | null;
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

interface QuotaHeaderSummary {
  readonly at: string;
  readonly windows: readonly QuotaWindow[];
  /** All the `anthropic-ratelimit-` headers, without that prefix. */
  readonly headers: Readonly<Record<string, string>>;
}

export interface AuditSum extends Pick<AuditEvent, "name" | "tokens" | "usd" | "basis"> {
  readonly count: number;
}

export interface AuditReport extends Caveats {
  readonly events: readonly AuditEvent[];
  /** The events added up by name. */
  readonly summary: readonly AuditSum[];
  readonly sessions: readonly {
    readonly id: string;
    readonly liveTokens: number;
    readonly everReadTokens: number;
  }[];
  /** The latest that the proxy saw; null if it saw none. */
  readonly quota: QuotaHeaderSummary | null;
  /** Null when the client has no such file. */
  readonly clientFlags: ClientFlags | null;
}

/** The summariser's call is recorded as it ends, a moment before the boundary. */
const SAME_COMPACTION_MS = 10_000;

const describeReading = ({ at, headers }: QuotaReading): QuotaHeaderSummary => ({
  at: isoTime(at),
  windows: quotaWindows(headers, at),
  headers,
});

/** A sum is billed only if all of its events are. Its price is null if none of them has one. */
function sumByName(events: readonly AuditEvent[]): AuditSum[] {
  const sums = Array.from(
    groupBy(events, ({ name }) => name),
    ([name, alike]): AuditSum => ({
      name,
      count: alike.length,
      tokens: sumBy(alike, ({ tokens }) => tokens),
      usd: alike.some(({ usd }) => usd !== null) ? sumBy(alike, ({ usd }) => usd ?? 0) : null,
      basis: alike.findLast(({ basis }) => basis !== "billed")?.basis ?? "billed",
    }),
  );
  return dearestFirst(sums);
}

/** The selection's transcripts. An event that several share belongs to the first, so originals come before forks. */
function listAuditedFiles({ history, scope }: Spending): ReturnType<typeof conversationFiles> {
  const current = new Set(withoutLeftovers(history.files.map(({ origin }) => origin.path)));
  return conversationFiles(history)
    .filter(
      ({ origin, summary }) =>
        current.has(origin.path) &&
        matchesProject(origin.project, scope.project) &&
        (summary?.activeAt ?? Infinity) >= scope.range.since,
    )
    .toSorted(
      (a, b) =>
        (a.summary?.activeAt ?? 0) - (b.summary?.activeAt ?? 0) ||
        Number(a.forkOf !== null) - Number(b.forkOf !== null),
    );
}

/** Misses come from the bill, which outlives transcripts. Removals come from the transcripts. */
function auditReport(
  spending: Spending,
  sessions: Sessions,
  progress: Progress,
): Omit<AuditReport, "summary"> {
  const { history, scope } = spending;
  const events: AuditEvent[] = [];
  const summarisers: { session: string; at: number; usd: number }[] = [];
  const explained = new Set<string>();
  spending.each(({ key, miss, usage, at, agent }, prices, { session }) => {
    if (agent === "compaction" && prices) summarisers.push({ session, at, usd: usageUsd(usage, prices) });
    if (!miss) return;
    const { cause, tokens, detail } = miss;
    if (detail.startsWith("diverged at")) explained.add(`shrank ${key}`);
    const { usd = null, extraUsd = null } = prices ? rewriteUsd(tokens, usage, prices) : {};
    const name = `miss: ${MISS_CAUSES[cause]}`;
    events.push({
      at: isoTimeOrNull(at),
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

  const removals = new Map<string, AuditEvent>();
  const sizes: AuditReport["sessions"][number][] = [];
  const warnings = new Set(history.warnings);
  const unreadable = [...history.unreadable];
  const files = listAuditedFiles(spending);
  let quota: QuotaReading | undefined;
  const { home, config } = sessions.workspace;
  const audits = new Extracts(home, {
    kind: "audit",
    settings: modelFacts(config),
    read: (file) => sessions.audit(file),
  });
  for (const [i, { origin, subagent }] of files.entries()) {
    unlessFault(() => {
      const { session } = origin;
      const audit = audits.of(origin.path);
      if (!audit) return;
      if (origin.main && audit.size) sizes.push({ id: session, ...audit.size });
      if (audit.quota && audit.quota.at >= (quota?.at ?? 0)) quota = audit.quota;
      for (const key of audit.explains ?? []) explained.add(key);
      for (const warning of audit.warnings) warnings.add(warning);
      for (const { key, at, kind, tokens, worth, basis, detail } of audit.events) {
        if (removals.has(key) || at < scope.range.since || at >= scope.range.until) continue;
        const billed =
          kind === "compaction" &&
          summarisers.find((call) => call.session === session && Math.abs(call.at - at) < SAME_COMPACTION_MS);
        removals.set(key, {
          at: isoTimeOrNull(at),
          session,
          name: CONTEXT_EVENTS[kind],
          kind,
          tokens,
          usd: worthUsd(worth, scope.models),
          basis,
          detail,
          ...(billed && { usd: billed.usd, basis: "billed" }),
          ...(subagent && { agent: "subagent" }),
        });
      }
    }, unreadable);
    progress(i + 1, files.length);
  }
  audits.save();
  // A transcript only sees that the window shrank; the proxy saw what went.
  for (const [key, event] of removals) if (!explained.has(key)) events.push(event);
  events.sort((a, b) => Date.parse(a.at ?? "0") - Date.parse(b.at ?? "0"));
  return {
    events,
    sessions: sizes,
    quota: quota ? describeReading(quota) : null,
    clientFlags: null,
    warnings: [...warnings],
    unreadable,
  };
}

export const audit = defineReport({
  query: { ...AUDIT_INPUTS, file: OPTIONAL_SESSION_FILE },
  stamp: ({ file }, sessions) => sessions.stamp(file),
  async run({ file, cause, ...filter }, sessions): Promise<AuditReport> {
    const spending = await sessions.spending(filter, file);
    const { files, unreadable } = spending.history;
    if (file && files.length === 0 && unreadable[0]) throw new LaganError(unreadable[0]);
    const report = await sessions.track("Auditing", (progress) => auditReport(spending, sessions, progress));
    const events = report.events.filter((event) => cause === undefined || event.cause === cause);
    return { ...report, events, summary: sumByName(events) };
  },
});

/** The dashboard must name a session, since an audit of them all would hold up every view of one. */
export const sessionAudit = defineReport({ ...audit, query: { ...AUDIT_INPUTS, file: SESSION_FILE } });
