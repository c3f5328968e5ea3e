// This installation's cuts and refreshes, joined to the requests that were billed after them, against the client alone.
import { unlessFault } from "../../base/errors.ts";
import { groupBy, maxBy, sumBy } from "../../base/lists.ts";
import {
  currentFile,
  isThere,
  listSessions,
  findOwnFiles,
  sessionId,
  statSession,
} from "../../sessions/find.ts";
import { totalSessionBill } from "../../sessions/billing/session-bill.ts";
import { API_METER, metered, type Meter } from "../../core/billing/meter.ts";
import type { Model } from "../../core/billing/models.ts";
import { chooseMeters, readOptions, readSummarySettings } from "../../sessions/choices.ts";
import { readMembers, type Member } from "../../store/journals/holdout.ts";
import { readChanges } from "../../store/journals/settings-changes.ts";
import { dietEffect, type DietEffect } from "../diet/effect.ts";
import { holdoutReport, type HoldoutReport, type HoldoutSession } from "./holdout.ts";
import type { Progress } from "../../sessions/billing/scan-queue.ts";
import { openFile } from "../../sessions/open.ts";
import { readSavings, savingsFaults, writeSavings } from "../../store/billing/saved-savings.ts";
import { onlyHolds, readLedger, type LedgerEntry } from "../../store/content/ledger.ts";
import type { History } from "../../sessions/billing/history.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import { ledgerFile, savingsFile } from "../../store/home.ts";
import { modifiedMs } from "../../system/files.ts";
import type { MachineCoverage } from "../machines.ts";
import { SAVINGS_INPUTS } from "../inputs.ts";
import { defineReport, historyStamp } from "../report.ts";
import { pooledSavings } from "./pooled-savings.ts";
import {
  agentKey,
  findWork,
  joinFile,
  type CutSaving,
  type Joined,
  type SavingsSource,
  type UpkeepSaving,
} from "./joining.ts";

export interface SavingsReport extends MachineCoverage {
  readonly basis: "modelled";
  /** What the dollars are counted in. */
  readonly meter: Meter;
  readonly cuts: readonly CutSaving[];
  readonly keptWarm: readonly UpkeepSaving[];
  /**
   * `billedUsd` is the whole bill of the sessions that were cut or kept warm, and the percentage is of that bill
   * without lagan.
   */
  readonly totals: {
    readonly cuts: number;
    readonly refreshes: number;
    readonly refreshUsd: number;
    /** The part of `savedUsd` that is not the cuts'. */
    readonly keptWarmSavedUsd: number;
    readonly recalls: number;
    readonly repeats: number;
    readonly refusedEdits: number;
    readonly summariesAvoided: number;
    readonly billedUsd: number;
    readonly savedUsd: number;
    readonly savedPercent: number;
  };
  /** Null unless `--holdout` has been in use. */
  readonly holdout: HoldoutReport | null;
  /** Ledger entries that no transcript shows, and so earn nothing. */
  readonly unjoined: number;
  readonly warnings: readonly string[];
  readonly unreadable: readonly string[];
}

/** Whether the saved figures of a session still hold. */
type Settled = (session: string) => boolean;

/** Leaves out what cut nothing, and edits that the proxy took back. */
function entriesThatCanSave(entries: readonly LedgerEntry[]): LedgerEntry[] {
  const withdrawn = new Set(
    entries.flatMap((entry) => (entry.kind === "proxy" && entry.reason === "withdrawn" ? entry.key : [])),
  );
  return entries.filter((entry) =>
    entry.kind === "proxy" ? !withdrawn.has(entry.key) : entry.ids.length > 0 && !onlyHolds(entry),
  );
}

function observe(
  file: string,
  { at, group }: Member,
  { home, models }: SavingsSource,
): HoldoutSession | undefined {
  const activity = openFile(file, models).activity?.(Date.parse(at));
  return activity && { group, ...activity, ...totalSessionBill(home, file, models, Date.parse(at)) };
}

/** Adds each holdout session's figures to those of its file, where they outlive the file. */
function observeMembers(
  source: SavingsSource,
  joined: Map<string, Joined>,
  faults: string[],
  isSettled: Settled,
): void {
  const members = [...readMembers(source.home).values()];
  const lacksPath = members.some(({ transcriptPath }) => !transcriptPath);
  const listed = lacksPath ? listSessions(source.sources).files : [];
  for (const member of members) {
    const file = member.transcriptPath ?? listed.find((each) => sessionId(each) === member.sessionId);
    if (file && joined.get(file)?.observed && isSettled(member.sessionId)) continue;
    const observed = file && isThere(file) && unlessFault(() => observe(file, member, source), faults);
    if (observed) joined.set(file, { cuts: [], billedUsd: 0, ...joined.get(file), observed });
  }
}

/** Replays each file in which lagan did something, unless it is gone or `isSettled`, and saves the figures. */
export function savingsReport(
  listed: SavingsSource,
  progress?: Progress,
  meter = API_METER,
  isSettled: Settled = () => false,
): SavingsReport {
  const source = { ...listed, models: (id: string): Model => metered(listed.models(id), meter) };
  const { home } = source;
  const { entries: all, skipped, faults } = readLedger(home);
  const entries = entriesThatCanSave(all);
  // What is kept of deleted transcripts is in list prices, and cannot be counted again in another meter.
  const isListed = meter.name === "api";
  const joined = isListed ? readSavings<Joined>(home) : new Map<string, Joined>();
  const warnings = skipped.length > 0 ? [`The ledger's line ${skipped.join(", ")} could not be read.`] : [];
  const unreadable = [...faults];
  const byFile = findWork(entries, source, unreadable);
  const settings = byFile.size > 0 ? readSummarySettings(source) : {};
  const ownFiles = findOwnFiles([...byFile.keys()], source.sources);

  for (const [i, [file, work]] of [...byFile].entries()) {
    const [agent] = work.agents.values();
    const join = (): Joined => joinFile(currentFile(file), ownFiles.get(file), work, source, settings);
    const isKnown = joined.has(file) && isSettled(agent!.session);
    if (isThere(file) && !isKnown) unlessFault(() => joined.set(file, join()), unreadable);
    progress?.(i + 1, byFile.size);
  }
  observeMembers(listed, joined, unreadable, isSettled);
  if (isListed && joined.size > 0) unlessFault(() => writeSavings(home, joined), warnings);
  warnings.push(...savingsFaults(home));

  const figures = addUp([...joined.values()]);
  const due = entries.filter((entry) => entry.kind !== "proxy" || entry.reason !== "carried").length;
  const unjoined = Math.max(0, due - figures.cuts.length);
  return { basis: "modelled", meter, ...figures, unjoined, warnings, unreadable };
}

function addUp(all: readonly Joined[]): Pick<SavingsReport, "cuts" | "keptWarm" | "totals" | "holdout"> {
  const byTime = (a: { at: string }, b: { at: string }): number => Date.parse(a.at) - Date.parse(b.at);
  const found = all.filter(({ cuts, keptWarm = [] }) => cuts.length + keptWarm.length > 0);
  const cuts = found.flatMap((each) => each.cuts).toSorted(byTime);
  // A conversation can be both in its transcript and in a recording. It has one bill, and its upkeep counts once:
  // as the file with more cuts has it.
  const bySession = groupBy(found, (each) => (each.cuts[0] ?? each.keptWarm![0]!).session);
  const billedUsd = sumBy(bySession.values(), (files) => maxBy(files, (each) => each.billedUsd));
  const upkeeps = found
    .toSorted((a, b) => a.cuts.length - b.cuts.length)
    .flatMap((each) => each.keptWarm ?? []);
  const keptWarm = [...new Map(upkeeps.map((each) => [agentKey(each), each])).values()].toSorted(byTime);
  const savedUsd = sumBy([...keptWarm, ...cuts], (each) => each.savedUsd ?? 0);
  const summariesAvoided = sumBy([...keptWarm, ...cuts], (each) => each.summariesAvoided);
  const totals = {
    cuts: cuts.length,
    refreshes: sumBy(keptWarm, (each) => each.refreshes),
    refreshUsd: sumBy(keptWarm, (each) => each.refreshUsd),
    keptWarmSavedUsd: sumBy(keptWarm, (each) => each.savedUsd ?? 0),
    recalls: sumBy(cuts, (cut) => cut.recalls),
    repeats: sumBy(cuts, (cut) => cut.repeats),
    refusedEdits: sumBy(cuts, (cut) => cut.refusedEdits),
    summariesAvoided: Math.max(0, summariesAvoided),
    billedUsd,
    savedUsd,
    savedPercent: (100 * savedUsd) / (billedUsd + savedUsd) || 0,
  };
  const observed = all.flatMap((each) => each.observed ?? []);
  return { cuts, keptWarm, totals, holdout: observed.length > 0 ? holdoutReport(observed) : null };
}

/** Figures that were saved this soon after a session's last change may have been worked out before it. */
const SETTLES_MS = 60_000;

/** Brings the saved figures up to date, replaying only the sessions that have changed since. */
export function refreshSavings(source: SavingsSource, { files }: History): void {
  const since = modifiedMs(savingsFile(source.home)) - SETTLES_MS;
  const changed = new Set(
    files.flatMap(({ origin }) =>
      (unlessFault(() => statSession(origin.path))?.mtimeMs ?? 0) > since ? origin.session : [],
    ),
  );
  if (changed.size > 0 || modifiedMs(ledgerFile(source.home)) > since)
    savingsReport(source, undefined, API_METER, (session) => !changed.has(session));
}

/** `local` with every machine's figures. Those are shared at list prices, and cannot be counted in another meter. */
export async function withOtherMachines(local: SavingsReport, sessions: Sessions): Promise<SavingsReport> {
  if (!sessions.workspace.sharing) return local;
  if (local.meter.name !== "api") {
    const note =
      "In this meter the savings are this machine's alone. Pass --meter api for those of all machines.";
    return { ...local, warnings: [...local.warnings, note] };
  }
  const { pool, history } = await sessions.pooled();
  if (!pool) return { ...local, unreadable: [...local.unreadable, ...history.unreadable] };
  return {
    ...local,
    ...addUp(pooledSavings(pool.savings())),
    machines: pool.machines,
    warnings: [...local.warnings, ...pool.exchanged.warnings],
    unreadable: [...local.unreadable, ...pool.exchanged.unreadable],
  };
}

export const savings = defineReport({
  query: SAVINGS_INPUTS,
  stamp: (query, sessions) => (sessions.workspace.sharing ? historyStamp(query, sessions) : sessions.stamp()),
  async run(flags, sessions): Promise<SavingsReport & { readonly diet: DietEffect | null }> {
    const { track, workspace } = sessions;
    const isPooled = workspace.sharing && readOptions(workspace, flags, ["meter"]).meter === undefined;
    const meter = isPooled ? API_METER : chooseMeters(workspace, flags).meter;
    const report = await track("Reading transcripts", (progress) =>
      savingsReport(workspace, progress, meter),
    );
    const appliedAt = readChanges(workspace.home).find(({ by }) => by === "diet")?.at;
    return {
      ...(await withOtherMachines(report, sessions)),
      diet: appliedAt === undefined ? null : dietEffect(await sessions.spending(), appliedAt),
    };
  },
});
