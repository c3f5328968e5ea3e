// Lists the requests and cuts to export, as facts.
import { getOrInsert } from "../base/lists.ts";
import { ALL_TIME } from "../base/calendar.ts";
import { once } from "../base/remember.ts";
import type { CutSaving } from "../reports/cuts/joining.ts";
import { savingsReport } from "../reports/cuts/savings.ts";
import type { Spending } from "../sessions/billing/spending.ts";
import type { Workspace } from "../sessions/workspace.ts";
import { isOfClient, USUAL } from "../sessions/find.ts";
import { fileOfCut } from "../sessions/open.ts";
import { readLedger, entrySessionId } from "../store/content/ledger.ts";
import { readMembers } from "../store/journals/holdout.ts";
import type { Destination } from "./destination.ts";
import { cutFact, requestFact, type CutName, type Fact, type Labelling } from "./facts.ts";

/** Visits each fact once, and returns what could not be read. */
export type FactSource = (visit: (fact: Fact) => void) => readonly string[];

type CutScope = Pick<Workspace, "home" | "client" | "flags" | "sources">;

/** The requests that `spending` counts, and the cuts of the same period and projects. */
export function selectFacts(
  scope: CutScope,
  spending: Spending,
  { projects }: Destination,
): [requests: FactSource, cuts: FactSource] {
  const labelling = { models: spending.scope.models, projects, members: once(() => readMembers(scope.home)) };
  const requests: FactSource = (visit) => {
    spending.each((charge, prices, payer) => {
      if (isOfClient(payer.path, scope.client ?? USUAL)) visit(requestFact(charge, prices, payer, labelling));
    });
    return [];
  };
  return [requests, selectCuts(scope, spending, labelling)];
}

function selectCuts(
  { home, flags, sources, client = USUAL }: CutScope,
  spending: Spending,
  labelling: Labelling,
): FactSource {
  return (visit) => {
    const { range, project, models } = spending.scope;
    const report = savingsReport({ home, models, sources, demo: flags.includes("--demo") });
    const byInstant = new Map<string, { name: CutName; savings: CutSaving[] }>();
    const listSavings = (name: CutName): CutSaving[] => {
      const key = `${name.kind} ${name.session} ${name.at}`;
      return getOrInsert(byInstant, key, () => ({ name, savings: [] })).savings;
    };
    // An entry that now saves nothing may have been sent with a saving, which must then be taken back.
    const entries = readLedger(home).entries.filter((entry) => isOfClient(fileOfCut(home, entry), client));
    for (const entry of entries)
      listSavings({ at: entry.at, kind: entry.kind, session: entrySessionId(entry) });
    // The report has every client's cuts, so those of the other clients' sessions are left out.
    const others = new Set(readLedger(home).entries.map(entrySessionId));
    for (const entry of entries) others.delete(entrySessionId(entry));
    for (const cut of report.cuts) if (!others.has(cut.session)) listSavings(cut).push(cut);
    if (byInstant.size === 0) return report.unreadable;

    const projects = new Map<string, string>();
    spending
      .narrowed({ range: ALL_TIME })
      .eachSum((_sum, _count, _prices, payer) => projects.set(payer.session, payer.project));
    // The ledger has the cuts of every folder and project.
    const narrowed = project !== undefined || flags.includes("--dir");
    for (const { name, savings } of byInstant.values()) {
      const fact = cutFact(name, savings, projects.get(name.session), labelling);
      if (fact.at >= range.since && fact.at < range.until && (!narrowed || projects.has(name.session)))
        visit(fact);
    }
    return report.unreadable;
  };
}
