// Lists the requests and cuts to export, as facts.
import { ALL_TIME } from "../base/calendar.ts";
import type { CutSaving } from "../reports/cuts/joining.ts";
import { savingsReport } from "../reports/cuts/savings.ts";
import type { Spending } from "../sessions/billing/spending.ts";
import type { Workspace } from "../sessions/workspace.ts";
import { isOfClient, USUAL } from "../sessions/find.ts";
import { fileOfCut } from "../sessions/open.ts";
import { readLedger, sessionIdOf } from "../store/content/ledger.ts";
import { cutFact, requestFact, type CutName, type Fact, type Labelling } from "./facts.ts";

/** Visits each fact once, and returns what could not be read. */
export type Source = (visit: (fact: Fact) => void) => readonly string[];

export function requestsIn(spending: Spending, labelling: Labelling, client = USUAL): Source {
  return (visit) => {
    spending.each((charge, prices, payer) => {
      if (isOfClient(payer.path, client)) visit(requestFact(charge, prices, payer, labelling));
    });
    return [];
  };
}

export function cutsIn(
  { home, flags, sources, client = USUAL }: Pick<Workspace, "home" | "client" | "flags" | "sources">,
  spending: Spending,
  labelling: Labelling,
): Source {
  return (visit) => {
    const { range, project, models } = spending.scope;
    const report = savingsReport({ home, models, sources, demo: flags.includes("--demo") });
    const byInstant = new Map<string, { name: CutName; savings: CutSaving[] }>();
    const savingsOf = (name: CutName): CutSaving[] => {
      const key = `${name.kind} ${name.session} ${name.at}`;
      if (!byInstant.has(key)) byInstant.set(key, { name, savings: [] });
      return byInstant.get(key)!.savings;
    };
    // An entry that now saves nothing may have been sent with a saving, which must then be taken back.
    const entries = readLedger(home).entries.filter((entry) => isOfClient(fileOfCut(home, entry), client));
    for (const entry of entries) savingsOf({ at: entry.at, kind: entry.kind, session: sessionIdOf(entry) });
    const others = new Set(readLedger(home).entries.map(sessionIdOf));
    for (const entry of entries) others.delete(sessionIdOf(entry));
    for (const cut of report.cuts) if (!others.has(cut.session)) savingsOf(cut).push(cut);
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
