// This installation's cuts, joined to the requests that were billed after them.
import fs from "node:fs";
import { unlessFault } from "../../base/errors.ts";
import { sessionId } from "../../sessions/find.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { listUsd } from "../../core/billing/pricing.ts";
import { outcomesOf, type Outcome } from "../../core/cut/counterfactual.ts";
import type { Progress } from "../../sessions/billing/scan-queue.ts";
import { fileOfCut, openFile } from "../../sessions/open.ts";
import { readSavings, savingsFaults, writeSavings } from "../../store/billing/saved-savings.ts";
import { readLedger, type LedgerEntry } from "../../store/content/ledger.ts";
import type { Report } from "../report.ts";

export interface CutSaving extends Readonly<Omit<Outcome, "savedUsd" | "priced">> {
  readonly at: string;
  readonly session: string;
  readonly kind: LedgerEntry["kind"];
  readonly reason: string;
  /** Modelled; null on an unpriced model. */
  readonly savedUsd: number | null;
}

export interface SavingsReport {
  readonly basis: "modelled";
  readonly cuts: readonly CutSaving[];
  /** `billedUsd` is the whole bill of the conversations that were cut, and the percentage is of that bill uncut. */
  readonly totals: {
    readonly cuts: number;
    readonly recalls: number;
    readonly billedUsd: number;
    readonly savedUsd: number;
    readonly savedPercent: number;
  };
  /** Ledger entries that no transcript shows, and so earn nothing. */
  readonly unjoined: number;
  readonly warnings: readonly string[];
  readonly unreadable: readonly string[];
}

interface Joined {
  readonly cuts: readonly CutSaving[];
  readonly billedUsd: number;
}

/** Leaves out forks that cut nothing, and edits that the proxy took back. */
function entriesThatCanSave(entries: readonly LedgerEntry[]): LedgerEntry[] {
  const withdrawn = new Set(
    entries.flatMap((entry) => (entry.kind === "proxy" && entry.reason === "withdrawn" ? entry.key : [])),
  );
  return entries.filter((entry) =>
    entry.kind === "proxy" ? !withdrawn.has(entry.key) : entry.ids.length > 0,
  );
}

function join(file: string, entries: readonly LedgerEntry[], models: ModelTable): Joined {
  const agents = openFile(file, models).cutEvents?.(entries) ?? [];
  const cuts = agents
    .flatMap((events) => [...outcomesOf(events, models)])
    .map(([entry, { priced, savedUsd, ...outcome }]): CutSaving => {
      const about =
        entry.kind === "fork"
          ? { session: entry.forkId, reason: entry.branch ? "branch" : "trim" }
          : { session: entry.sessionId, reason: entry.reason };
      return { at: entry.at, kind: entry.kind, ...about, ...outcome, savedUsd: priced ? savedUsd : null };
    });
  let billedUsd = 0;
  for (const event of agents.flat()) {
    if (event.kind !== "call") continue;
    const { passes, model, terms, at } = event.call;
    for (const usage of passes)
      billedUsd += listUsd({ usage, webSearches: 0, model, terms, at }, models) ?? 0;
  }
  return { cuts, billedUsd };
}

export function savingsReport(home: string, models: ModelTable, progress?: Progress): SavingsReport {
  const { entries: all, skipped } = readLedger(home);
  const entries = entriesThatCanSave(all);
  const byFile = new Map<string, LedgerEntry[]>();
  for (const entry of entries)
    if (!byFile.get(fileOfCut(home, entry))?.push(entry)) byFile.set(fileOfCut(home, entry), [entry]);
  const joined = readSavings<Joined>(home);
  const warnings = skipped.length > 0 ? [`The ledger's line ${skipped.join(", ")} could not be read.`] : [];
  const unreadable: string[] = [];

  for (const [i, [file, own]] of [...byFile].entries()) {
    if (fs.existsSync(file)) unlessFault(() => joined.set(file, join(file, own, models)), unreadable);
    progress?.(i + 1, byFile.size);
  }
  if (joined.size > 0) unlessFault(() => writeSavings(home, joined), warnings);
  warnings.push(...savingsFaults(home));

  const found = [...joined].filter(([, { cuts }]) => cuts.length > 0);
  const cuts = found.flatMap(([, each]) => each.cuts).toSorted((a, b) => Date.parse(a.at) - Date.parse(b.at));
  const savedUsd = cuts.reduce((sum, cut) => sum + (cut.savedUsd ?? 0), 0);
  // A session that was cut both in its transcript and on the wire has one bill.
  const bills = new Map<string, number>();
  for (const [file, each] of found)
    bills.set(sessionId(file), Math.max(each.billedUsd, bills.get(sessionId(file)) ?? 0));
  const billedUsd = [...bills.values()].reduce((a, b) => a + b, 0);
  const totals = {
    cuts: cuts.length,
    recalls: cuts.reduce((sum, cut) => sum + cut.recalls, 0),
    billedUsd,
    savedUsd,
    savedPercent: (100 * savedUsd) / (billedUsd + savedUsd) || 0,
  };
  return {
    basis: "modelled",
    cuts,
    totals,
    unjoined: Math.max(
      0,
      entries.filter((entry) => entry.kind !== "proxy" || entry.reason !== "carried").length - cuts.length,
    ),
    warnings,
    unreadable,
  };
}

export const savings: Report<object, SavingsReport> = {
  query: {},
  stamp: (_, sessions) => sessions.stamp(),
  run: (_, { track, workspace: { home, models } }) =>
    track("Reading transcripts", (progress) => savingsReport(home, models, progress)),
};
