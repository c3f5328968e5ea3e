// What the dashboard's page can ask its server for: `api/NAME?QUERY` answers with `Answers[NAME]`.
import type { AuditReport } from "../reports/audit.ts";
import type { AutopilotSaving } from "../reports/cuts/autopilot.ts";
import type { BenchReport } from "../reports/bench/bench.ts";
import type { ContextReport } from "../reports/context/context.ts";
import type { OverviewReport } from "../reports/overview.ts";
import type { PartText } from "../reports/context/part-text.ts";
import type { OpenRequest, RequestDetail } from "../reports/requests/request-parts.ts";
import type { Quota, RequestRow } from "../reports/requests/requests.ts";
import type { SessionsReport } from "../reports/sessions.ts";
import type { SpendHistory } from "../reports/cost/spend-history.ts";
import type { Totals } from "../sessions/billing/spending.ts";
import type { SessionSummary } from "../sessions/summary.ts";
import type { TreeReport } from "../reports/cuts/tree.ts";
import type { TrimOutlook } from "../reports/cuts/trim.ts";
import type { WindowHistory } from "../reports/context/window-history.ts";

export type Query = Readonly<Record<string, string | undefined>>;

export const PASSAGES_PER_PAGE = 10;

export interface PricedSession extends SessionSummary {
  /** Null if nothing was billed to it. */
  readonly cost: Totals | null;
}

export interface Answers {
  readonly about: {
    readonly version: string;
    readonly demo: boolean;
    readonly roots: readonly string[];
    readonly flags: string;
  };
  readonly spend: SpendHistory & { readonly allProjects: readonly string[] };
  readonly sessions: Omit<SessionsReport, "sessions"> & { readonly sessions: readonly PricedSession[] };
  /** One session's share of the whole bill. */
  readonly bill: { readonly cost: Totals | null };
  readonly tree: TreeReport;
  readonly session: {
    readonly context: ContextReport;
    readonly history: WindowHistory;
    readonly recorded: boolean;
  };
  readonly audit: AuditReport;
  readonly text: PartText;
  readonly trims: {
    readonly session: SessionSummary;
    readonly levels: readonly (TrimOutlook & { readonly command: string })[];
  };
  readonly requests: {
    readonly requests: readonly RequestRow[];
    readonly more: boolean;
    readonly quota: Quota | null;
  };
  readonly request: RequestDetail;
  readonly requestPart: ReturnType<OpenRequest["textOf"]>;
  readonly autopilot: {
    readonly cuts: number;
    readonly savedUsd: number;
    readonly wouldSave: AutopilotSaving;
  };
  readonly week: OverviewReport;
  /** Each time it is asked for, the replay goes on a little. */
  readonly replay: {
    readonly report: BenchReport;
    readonly done: number;
    readonly total: number;
    readonly available: number;
  };
}

export type Name = keyof Answers;

/** Each lane has a thread, so that a slow report holds up neither a quick one nor the proxy. */
export const LANES = {
  about: "history",
  spend: "history",
  sessions: "history",
  bill: "history",
  tree: "history",
  session: "session",
  audit: "session",
  text: "session",
  trims: "session",
  requests: "session",
  request: "session",
  requestPart: "session",
  autopilot: "replay",
  week: "replay",
  replay: "replay",
} as const satisfies Record<Name, string>;

export type Lane = (typeof LANES)[Name];
