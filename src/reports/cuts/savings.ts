// This installation's cuts and refreshes, joined to the requests that were billed after them, against the client alone.
import fs from "node:fs";
import { unlessFault } from "../../base/errors.ts";
import { currentFile, isThere, listSessions, ownFilesOf, sessionId, stateOf } from "../../sessions/find.ts";
import { billOf } from "../../sessions/billing/session-bill.ts";
import { API_METER, metered, type Meter } from "../../core/billing/meter.ts";
import type { Model } from "../../core/billing/models.ts";
import { metersOf, optionsOf, summarySettingsOf } from "../../sessions/choices.ts";
import { readMembers, type Member } from "../../store/journals/holdout.ts";
import { readChanges } from "../../store/journals/settings-changes.ts";
import { dietEffect, type DietEffect } from "../diet/effect.ts";
import { holdoutReport, type HoldoutReport, type Observed } from "./holdout.ts";
import type { Progress } from "../../sessions/billing/scan-queue.ts";
import { openFile } from "../../sessions/open.ts";
import { readSavings, savingsFaults, writeSavings } from "../../store/billing/saved-savings.ts";
import { onlyHolds, readLedger, type LedgerEntry } from "../../store/content/ledger.ts";
import type { History } from "../../sessions/billing/history.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import { ledgerFile, savingsFile } from "../../store/home.ts";
import type { OfMachines } from "../machines.ts";
import { SAVINGS_INPUTS } from "../inputs.ts";
import { defineReport, historyStamp } from "../report.ts";
import { pooledSavings } from "./pooled-savings.ts";
import {
  join,
  nameOf,
  workOf,
  type CutSaving,
  type Joined,
  type Place,
  type UpkeepSaving,
} from "./joining.ts";

export interface SavingsReport extends OfMachines {
  readonly basis: "modelled";
  /** What the dollars are counted in. */
  readonly meter: Meter;
  readonly cuts: readonly CutSaving[];
  readonly keptWarm: readonly UpkeepSaving[];
  /** `billedUsd` is the whole bill of the sessions that were cut or kept warm, and the percentage is of that bill without lagan. */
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

/** An earlier release saved no such figures. */
const NO_DETOURS = { repeats: 0, refusedEdits: 0, summariesAvoided: 0 };

/** Leaves out what cut nothing, and edits that the proxy took back. */
function entriesThatCanSave(entries: readonly LedgerEntry[]): LedgerEntry[] {
  const withdrawn = new Set(
    entries.flatMap((entry) => (entry.kind === "proxy" && entry.reason === "withdrawn" ? entry.key : [])),
  );
  return entries.filter((entry) =>
    entry.kind === "proxy" ? !withdrawn.has(entry.key) : entry.ids.length > 0 && !onlyHolds(entry),
  );
}

/** A conversation can be in its transcript and in a recording. Its upkeep counts once, beside its cuts. */
function keptWarmIn(found: readonly Joined[]): UpkeepSaving[] {
  const all = found.toSorted((a, b) => a.cuts.length - b.cuts.length).flatMap((each) => each.keptWarm ?? []);
  return [...new Map(all.map((each) => [nameOf(each), each])).values()].toSorted(
    (a, b) => Date.parse(a.at) - Date.parse(b.at),
  );
}

function observe(file: string, { at, group }: Member, { home, models }: Place): Observed | undefined {
  const activity = openFile(file, models).activity?.(Date.parse(at));
  return activity && { group, ...activity, ...billOf(home, file, models, Date.parse(at)) };
}

/** Adds each holdout session's figures to those of its file, where they outlive the file. */
function observeMembers(
  place: Place,
  joined: Map<string, Joined>,
  unreadable: string[],
  isSettled: Settled,
): void {
  const members = [...readMembers(place.home).values()];
  const listed = members.some(({ transcriptPath }) => !transcriptPath)
    ? listSessions(place.sources).files
    : [];
  for (const member of members) {
    const file = member.transcriptPath ?? listed.find((each) => sessionId(each) === member.sessionId);
    if (file && joined.get(file)?.observed && isSettled(member.sessionId)) continue;
    const observed = file && isThere(file) && unlessFault(() => observe(file, member, place), unreadable);
    if (observed) joined.set(file, { cuts: [], billedUsd: 0, ...joined.get(file), observed });
  }
}

export function savingsReport(
  listed: Place,
  progress?: Progress,
  meter = API_METER,
  isSettled: Settled = () => false,
): SavingsReport {
  const place = { ...listed, models: (id: string): Model => metered(listed.models(id), meter) };
  const { home } = place;
  const { entries: all, skipped, faults } = readLedger(home);
  const entries = entriesThatCanSave(all);
  // What is kept of deleted transcripts is in list prices, and cannot be counted again in another meter.
  const isListed = meter.name === "api";
  const joined = isListed ? readSavings<Joined>(home) : new Map<string, Joined>();
  const warnings = skipped.length > 0 ? [`The ledger's line ${skipped.join(", ")} could not be read.`] : [];
  const unreadable = [...faults];
  const byFile = workOf(entries, place, unreadable);
  const settings = byFile.size > 0 ? summarySettingsOf(place) : {};

  const ownFiles = ownFilesOf([...byFile.keys()], place.sources);

  for (const [i, [file, own]] of [...byFile].entries()) {
    if (isThere(file) && !(joined.has(file) && isSettled(own.subjects[0]!.session)))
      unlessFault(
        () => joined.set(file, join(currentFile(file), ownFiles.get(file), own, place, settings)),
        unreadable,
      );
    progress?.(i + 1, byFile.size);
  }
  observeMembers(listed, joined, unreadable, isSettled);
  if (isListed && joined.size > 0) unlessFault(() => writeSavings(home, joined), warnings);
  warnings.push(...savingsFaults(home));

  const figures = figuresOf([...joined.values()]);
  const due = entries.filter((entry) => entry.kind !== "proxy" || entry.reason !== "carried").length;
  return {
    basis: "modelled",
    meter,
    ...figures,
    unjoined: Math.max(0, due - figures.cuts.length),
    warnings,
    unreadable,
  };
}

function figuresOf(all: readonly Joined[]): Pick<SavingsReport, "cuts" | "keptWarm" | "totals" | "holdout"> {
  const found = all.filter(({ cuts, keptWarm = [] }) => cuts.length + keptWarm.length > 0);
  const cuts = found
    .flatMap((each) => each.cuts.map((cut) => ({ ...NO_DETOURS, ...cut })))
    .toSorted((a, b) => Date.parse(a.at) - Date.parse(b.at));
  const keptWarm = keptWarmIn(found);
  const sumKeptWarm = (field: "refreshes" | "refreshUsd" | "summariesAvoided" | "savedUsd"): number =>
    keptWarm.reduce((total, each) => total + (each[field] ?? 0), 0);
  const savedUsd = cuts.reduce((total, cut) => total + (cut.savedUsd ?? 0), sumKeptWarm("savedUsd"));
  // A session that was cut both in its transcript and on the wire has one bill.
  const bills = new Map<string, number>();
  for (const each of found) {
    const { session } = each.cuts[0] ?? each.keptWarm![0]!;
    bills.set(session, Math.max(each.billedUsd, bills.get(session) ?? 0));
  }
  const observed = all.flatMap((each) => each.observed ?? []);
  const sum = (field: keyof typeof NO_DETOURS | "recalls"): number =>
    cuts.reduce((total, cut) => total + cut[field], 0);
  const billedUsd = [...bills.values()].reduce((a, b) => a + b, 0);
  const totals = {
    cuts: cuts.length,
    refreshes: sumKeptWarm("refreshes"),
    refreshUsd: sumKeptWarm("refreshUsd"),
    keptWarmSavedUsd: sumKeptWarm("savedUsd"),
    recalls: sum("recalls"),
    repeats: sum("repeats"),
    refusedEdits: sum("refusedEdits"),
    summariesAvoided: Math.max(0, sum("summariesAvoided") + sumKeptWarm("summariesAvoided")),
    billedUsd,
    savedUsd,
    savedPercent: (100 * savedUsd) / (billedUsd + savedUsd) || 0,
  };
  return { cuts, keptWarm, totals, holdout: observed.length > 0 ? holdoutReport(observed) : null };
}

const changedAt = (file: string): number => fs.statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** Figures that were saved this soon after a session's last change may have been worked out before it. */
const SETTLES_MS = 60_000;

/** Brings the saved figures up to date, replaying only the sessions that have changed since. */
export function refreshSavings(place: Place, { files }: History): void {
  const since = changedAt(savingsFile(place.home)) - SETTLES_MS;
  const changed = new Set(
    files.flatMap(({ origin }) =>
      (unlessFault(() => stateOf(origin.path))?.mtimeMs ?? 0) > since ? origin.session : [],
    ),
  );
  if (changed.size > 0 || changedAt(ledgerFile(place.home)) > since)
    savingsReport(place, undefined, API_METER, (session) => !changed.has(session));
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
    ...figuresOf(pooledSavings(pool.savings())),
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
    const isPooled = workspace.sharing && optionsOf(workspace, flags, ["meter"]).meter === undefined;
    const meter = isPooled ? API_METER : metersOf(workspace, flags).meter;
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
