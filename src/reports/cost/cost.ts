// What was spent, from billed usage at list prices.
import { getOrInsert } from "../../base/lists.ts";
import type { Charge } from "../../core/billing/charge.ts";
import { HOUR_MS, isoTime } from "../../base/time.ts";
import { windowLengthMs } from "../../core/billing/quota.ts";
import { listAgentBills, type AgentBill } from "../../sessions/billing/session-bill.ts";
import { PRICES_DATE } from "../../core/billing/models.ts";
import type { Payer } from "../../sessions/billing/bill.ts";
import {
  dearestFirst,
  ChargeTally,
  type SpendingScope,
  type BillShare,
  type Spending,
  type Totals,
} from "../../sessions/billing/spending.ts";
import { machineLabel } from "../../store/shared/sharing.ts";
import type { Caveats } from "../caveats.ts";
import type { MachineCoverage } from "../machines.ts";
import { COST_INPUTS } from "../inputs.ts";
import { defineReport, historyStamp, OPTIONAL_SESSION_FILE } from "../report.ts";
import { costByCause } from "./by-cause.ts";
import { costByTool } from "./by-tool.ts";
import { TIME_GROUPINGS, type Grouping } from "./groupings.ts";

export interface CostRow extends Totals {
  readonly key: string;
  /** For a session: its title and project. */
  readonly title?: string;
  readonly project?: string;
}

/** The groupings that put each whole request into one row. */
type RequestGrouping = Exclude<Grouping, "tool" | "cause">;

interface CostTotals extends Caveats, MachineCoverage {
  readonly totals: Totals;
  readonly unpricedModels: readonly (Totals & { readonly model: string })[];
  /** Models that lagan has no price for, which are in the totals at the cost that their client recorded. */
  readonly recordedModels: readonly string[];
  /** Requests whose response was never recorded as finished; their output is a lower bound. */
  readonly partialOutputRequests: number;
  readonly pricesDate: string;
  /** The clients whose requests it counts. */
  readonly clients: readonly string[];
  /** Only for one session: its main conversation, and its subagents as a tree. */
  readonly agents?: readonly AgentBill[];
}

export type CostReport = CostTotals &
  (
    | { readonly by: RequestGrouping; readonly rows: readonly CostRow[] }
    | { readonly by: "tool"; readonly rows: readonly BillShare[] }
    | { readonly by: "cause"; readonly rows: readonly BillShare[] }
  );

const dated = (at: number, key: string): string => (at > 0 ? key : "undated");

const BLOCK_MS = windowLengthMs("five_hour");

/**
 * A block begins at the whole hour of the first request that no earlier block holds, as in `ccusage blocks`.
 * The two can differ, since ccusage leaves out a subagent's requests that only its parent's progress notes record.
 */
function blockFinder(spending: Spending): RowKey {
  const hours = new Set<number>();
  const startOfHour = (at: number): number => at - (at % HOUR_MS);
  spending.eachSum(({ at }) => hours.add(startOfHour(at)));
  const starts = new Map<number, number>();
  let start = -Infinity;
  for (const hour of [...hours].toSorted((a, b) => a - b)) {
    if (hour - start >= BLOCK_MS) start = hour;
    starts.set(hour, start);
  }
  return ({ at }) => dated(at, isoTime(starts.get(startOfHour(at))!));
}

type RowKey = (charge: Charge, payer: Payer, scope: SpendingScope) => string;

const KEYS: Readonly<Partial<Record<Grouping, RowKey>>> = {
  day: ({ at }, _, { calendar }) => dated(at, calendar.day(at)),
  week: ({ at }, _, { calendar }) => dated(at, calendar.week(at)),
  month: ({ at }, _, { calendar }) => dated(at, calendar.day(at).slice(0, 7)),
  project: (_, { project }) => project,
  session: (_, { session }) => session,
  model: ({ model }, _, { models }) => models(model).id || "unknown",
  agent: ({ agent }) => agent,
  client: (_, { client }) => client,
  machine: (_, { machine }) => machine ?? "",
};

export function costReport(
  spending: Spending,
  by: RequestGrouping,
): CostReport & { readonly by: RequestGrouping };
export function costReport(spending: Spending, by: "cause"): CostReport & { readonly by: "cause" };
export function costReport(spending: Spending, by: Grouping, toolRows: () => BillShare[]): CostReport;
export function costReport(spending: Spending, by: Grouping, toolRows?: () => BillShare[]): CostReport {
  const { scope, history } = spending;
  const rowKey = by === "block" ? blockFinder(spending) : KEYS[by];
  const total = new ChargeTally();
  const groups = new Map<string, { tally: ChargeTally; payer: Payer }>();
  const unpriced = new Map<string, ChargeTally>();
  const recorded = new Set<string>();
  const clients = new Set<string>();
  let partialOutputRequests = 0;
  spending.eachSum((charge, count, prices, payer) => {
    total.add(charge, prices, count);
    clients.add(payer.client);
    if (charge.partialOutput) partialOutputRequests += count;
    const model = scope.models(charge.model);
    if (charge.recordedUsd && !model.prices) recorded.add(model.id);
    if (!prices) {
      const name = (model.id || "unknown") + (model.prices ? " (fast)" : "");
      getOrInsert(unpriced, name, () => new ChargeTally()).add(charge, prices, count);
    }
    if (!rowKey) return;
    const group = getOrInsert(groups, rowKey(charge, payer, scope), () => ({
      tally: new ChargeTally(),
      payer,
    }));
    group.tally.add(charge, prices, count);
  });

  const common: CostTotals = {
    totals: total.totals,
    unpricedModels: [...unpriced].map(([model, tally]) => ({ model, ...tally.totals })),
    recordedModels: [...recorded],
    partialOutputRequests,
    pricesDate: PRICES_DATE,
    clients: [...clients].toSorted(),
    machines: spending.machines,
    warnings: history.warnings,
    unreadable: history.unreadable,
  };
  if (by === "cause") return { by, ...common, rows: costByCause(spending) };
  if (by === "tool") return { by, ...common, rows: toolRows!() };
  const rows = [...groups]
    .map(([key, { tally, payer }]): CostRow => ({
      key,
      ...(by === "session" && { title: payer.title, project: payer.project }),
      ...tally.totals,
    }))
    .toSorted((a, b) => (a.key < b.key ? -1 : 1));
  return { by, ...common, rows: TIME_GROUPINGS.includes(by) ? rows : dearestFirst(rows) };
}

export const cost = defineReport({
  query: { ...COST_INPUTS, file: OPTIONAL_SESSION_FILE },
  stamp: historyStamp,
  async run(query, sessions): Promise<CostReport> {
    const spending = await (query.file === undefined
      ? sessions.pooled(query)
      : sessions.spending(query, query.file));
    const { home, models, config, demo } = sessions.workspace;
    let report = await sessions.track("Weighing sessions", (progress) =>
      costReport(spending, query.by, () => costByTool(spending, sessions.workspace, progress)),
    );
    if (report.by === "machine" && !spending.pool) {
      const key = demo ? "sample" : machineLabel(config);
      report = { ...report, rows: report.rows.map((row) => ({ ...row, key })) };
    }
    return query.file === undefined
      ? report
      : { ...report, agents: listAgentBills(home, query.file, models) };
  },
});
