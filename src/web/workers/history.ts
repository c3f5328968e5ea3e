// The reports on all sessions.
import { shellWord } from "../../clients/claude-code/commands.ts";
import { costReport } from "../../reports/cost/cost.ts";
import { SESSION_ORDERS } from "../../reports/cost/groupings.ts";
import { sessionsReport } from "../../reports/sessions.ts";
import { spendHistory } from "../../reports/cost/spend-history.ts";
import type { Spending, Totals } from "../../sessions/billing/spending.ts";
import { treeReport } from "../../reports/cuts/tree.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { fileStamp } from "../../system/files.ts";
import { snapshotsFolder } from "../../store/home.ts";
import type { PricedSession } from "../contract.ts";
import { clockStamp, countIn, type Reporters } from "./reporter.ts";
import { allSpending, historyStamp, spendingFor } from "./spending.ts";

const stamp = (workspace: Workspace): string => `${historyStamp(workspace)} ${clockStamp(workspace)}`;

const bills = new WeakMap<Spending, Map<string, Totals>>();

function billsOf(spending: Spending): ReadonlyMap<string, Totals> {
  if (!bills.has(spending)) {
    const { rows } = costReport(spending, "session");
    bills.set(
      spending,
      new Map(rows.map(({ key, title: _title, project: _project, ...totals }) => [key, totals])),
    );
  }
  return bills.get(spending)!;
}

export const reporters: Reporters<"history"> = {
  about: {
    stamp: () => "",
    answer: ({ version, demo, roots, flags }) => ({
      version,
      demo,
      roots,
      flags: flags.map(shellWord).join(" "),
    }),
  },
  spend: {
    stamp,
    async answer(workspace, query) {
      const allProjects = costReport(await allSpending(workspace), "project").rows.map(({ key }) => key);
      return { ...spendHistory(await spendingFor(workspace, query)), allProjects };
    },
  },
  sessions: {
    stamp,
    async answer(workspace, query) {
      const spending = await allSpending(workspace);
      const sort = SESSION_ORDERS.find((name) => name === query.sort);
      const report = sessionsReport(spending.history, { search: query.search, sort }, workspace.now);
      const sessions = report.sessions.map((session): PricedSession => ({
        ...session,
        cost: billsOf(spending).get(session.id) ?? null,
      }));
      if (query.sort === "cost") sessions.sort((a, b) => (b.cost?.usd ?? 0) - (a.cost?.usd ?? 0));
      if (query.reverse) sessions.reverse();
      return { ...report, sessions: sessions.slice(0, countIn(query, "limit", Infinity)) };
    },
  },
  bill: {
    stamp: (workspace) => historyStamp(workspace),
    answer: async (workspace, { id = "" }) => ({
      cost: billsOf(await allSpending(workspace)).get(id) ?? null,
    }),
  },
  tree: {
    stamp: (workspace) => `${stamp(workspace)} ${fileStamp(snapshotsFolder(workspace.home))}`,
    answer: async (workspace) => treeReport(workspace.home, await allSpending(workspace), {}, workspace.now),
  },
};
