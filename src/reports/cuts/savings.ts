// This installation's cuts and refreshes, joined to the requests that were billed after them, against the client alone.
import fs from "node:fs";
import { unlessFault } from "../../base/errors.ts";
import {
  currentFile,
  isThere,
  listSessions,
  ownFilesOf,
  sessionId,
  stateOf,
  USUAL,
} from "../../sessions/find.ts";
import { summariserOf, type Summariser, type SummarySettings } from "../../core/cut/summary.ts";
import { billOf } from "../../sessions/billing/session-bill.ts";
import { API_METER, metered, type Meter } from "../../core/billing/meter.ts";
import type { Model } from "../../core/billing/models.ts";
import type { Options } from "../../core/options.ts";
import { metersOf, optionsOf, summarySettingsOf } from "../../sessions/choices.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { readMembers, type Member } from "../../store/journals/holdout.ts";
import { readChanges } from "../../store/journals/settings-changes.ts";
import { dietEffect, type DietEffect } from "../diet/effect.ts";
import { holdoutReport, type HoldoutReport, type Observed } from "./holdout.ts";
import { RECALL_TOOL_TOKENS } from "../../core/cut/cost.ts";
import { newOutcome, outcomesOf, type CutOutcome, type UpkeepOutcome } from "../../core/replay/savings.ts";
import { evidenceIn } from "../../core/replay/strategies.ts";
import { withSequel } from "../../core/replay/timeline.ts";
import type { OpenSession, SessionReplay } from "../../clients/client.ts";
import type { Progress } from "../../sessions/billing/scan-queue.ts";
import { fileOfAgent, fileOfCut, openFile } from "../../sessions/open.ts";
import { agentsKeptWarm, asKeptWarm, type AgentName } from "../../sessions/upkeep.ts";
import { readSavings, savingsFaults, writeSavings } from "../../store/billing/saved-savings.ts";
import {
  onlyHolds,
  readLedger,
  sessionIdOf,
  summariserIn,
  type LedgerEntry,
} from "../../store/content/ledger.ts";
import type { History } from "../../sessions/billing/history.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import { ledgerFile, savingsFile } from "../../store/home.ts";
import type { OfMachines } from "../machines.ts";
import { historyStamp, type Report } from "../report.ts";
import { pooledSavings } from "./pooled-savings.ts";

export interface CutSaving extends Readonly<Omit<CutOutcome, "savedUsd" | "priced">> {
  readonly at: string;
  readonly session: string;
  readonly kind: LedgerEntry["kind"];
  readonly reason: string;
  /** Modelled; null on an unpriced model. */
  readonly savedUsd: number | null;
}

/** What `--keep-warm` did for one conversation. */
export interface UpkeepSaving extends Readonly<Omit<UpkeepOutcome, "savedUsd" | "priced">> {
  /** When its last request began. */
  readonly at: string;
  readonly session: string;
  /** Null for the main conversation. */
  readonly agentId: string | null;
  /** Modelled; null on an unpriced model. */
  readonly savedUsd: number | null;
}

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

interface Joined {
  readonly cuts: readonly CutSaving[];
  readonly keptWarm?: readonly UpkeepSaving[];
  readonly billedUsd: number;
  readonly observed?: Observed | undefined;
}

/** Whether the saved figures of a session still hold. */
type Settled = (session: string) => boolean;

type Place = Pick<Workspace, "home" | "models" | "sources" | "demo">;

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

interface Records {
  /** The file that shows the cuts. */
  readonly open: OpenSession;
  /** If that is a recording, the client's own file, which goes on where the proxy was left. */
  readonly own: OpenSession | undefined;
}

function replayOf({ open, own }: Records, entries: readonly LedgerEntry[]): SessionReplay {
  const replay = open.replay(() => true, entries);
  const isMain = entries.every((entry) => entry.kind !== "proxy" || entry.agentId === undefined);
  const whole = isMain ? own?.replay(() => true) : undefined;
  if (!whole) return replay;
  const timeline = withSequel(replay.timeline, whole.timeline);
  return { ...replay, timeline, summariser: whole.summariser ?? replay.summariser };
}

/** One conversation in a file, with the ledger's cuts of it. */
interface Subject extends AgentName {
  readonly entries: LedgerEntry[];
}

function cutSaving(entry: LedgerEntry, { priced, savedUsd, ...outcome }: CutOutcome): CutSaving {
  const reason = entry.kind === "fork" ? (entry.branch ? "branch" : "trim") : entry.reason;
  const about = { at: entry.at, kind: entry.kind, session: sessionIdOf(entry), reason };
  return { ...about, ...outcome, savedUsd: priced ? savedUsd : null };
}

function upkeepSaving(
  { session, agentId }: AgentName,
  lastAt: number,
  { priced, savedUsd, ...outcome }: UpkeepOutcome,
): UpkeepSaving {
  const at = new Date(lastAt || 0).toISOString();
  return { at, session, agentId: agentId ?? null, ...outcome, savedUsd: priced ? savedUsd : null };
}

function savingsOf(
  records: Records,
  subject: Subject,
  home: string,
  settings: SummarySettings,
): Required<Pick<Joined, "cuts" | "keptWarm">> {
  const { entries } = subject;
  const played = asKeptWarm(replayOf(records, entries), home, subject);
  const { timeline, waitingCuts = [] } = played;
  // A conversation with no cut is here because the plugin kept it warm.
  const hasTool = entries.length === 0 || entries.some(({ kind }) => kind === "plugin" || kind === "arrival");
  const { cuts, upkeep } = outcomesOf(
    timeline,
    clientOf(played, entries, settings),
    hasTool ? RECALL_TOOL_TOKENS : 0,
  );
  return {
    cuts: entries.flatMap((entry) => {
      const isWaiting = entry.kind === "fork" || waitingCuts.some((cut) => cut.entry === entry);
      const outcome = cuts.get(entry) ?? (isWaiting ? newOutcome(timeline.at(-1)) : undefined);
      return outcome ? cutSaving(entry, outcome) : [];
    }),
    keptWarm: upkeep ? [upkeepSaving(subject, timeline.at(-1)!.call.at, upkeep)] : [],
  };
}

/** Only a client that has no summariser of its own goes by Claude Code's `settings`. */
function clientOf(
  { timeline, summariser, evidence }: SessionReplay,
  entries: readonly LedgerEntry[],
  settings: SummarySettings,
): Summariser | undefined {
  const model = timeline.at(-1)?.model;
  if (!model) return undefined;
  const asked = summariserIn(entries);
  // The first release kept no threshold, but it did say which cuts stood in for a summary.
  const answered = entries.findLast((entry) => entry.kind === "plugin" && entry.reason === "compaction");
  const shown = { ...evidenceIn(timeline), ...evidence, asked };
  return summariser
    ? { ...summariser, thresholdTokens: asked?.thresholdTokens ?? summariser.thresholdTokens }
    : summariserOf(model, settings, {
        ...shown,
        summarisedAtTokens: shown.summarisedAtTokens ?? answered?.tokensBefore,
      });
}

/** What lagan did in one file. */
interface Work {
  /** The session's own transcript, where that is known. A subagent's file has only a part of its bill. */
  readonly transcript: string | undefined;
  readonly subjects: Subject[];
}

const nameOf = ({ session, agentId }: AgentName | UpkeepSaving): string => `${session} ${agentId ?? ""}`;

/** By file. A conversation that was only kept warm is looked for among the client's sessions. */
function workOf(entries: readonly LedgerEntry[], place: Place, faults: string[]): Map<string, Work> {
  const byFile = new Map<string, Work>();
  const subjectIn = (file: string, transcript: string | undefined, name: AgentName): Subject => {
    const { subjects } = byFile.get(file) ?? byFile.set(file, { transcript, subjects: [] }).get(file)!;
    const known = subjects.find(({ agentId }) => agentId === name.agentId);
    return known ?? subjects[subjects.push({ ...name, entries: [] }) - 1]!;
  };
  for (const entry of entries) {
    const name = { session: sessionIdOf(entry), agentId: "agentId" in entry ? entry.agentId : undefined };
    const transcript = "transcriptPath" in entry ? entry.transcriptPath : undefined;
    subjectIn(fileOfCut(place.home, entry), transcript, name).entries.push(entry);
  }
  const cut = new Set([...byFile.values()].flatMap(({ subjects }) => subjects.map(nameOf)));
  const uncut = agentsKeptWarm(place.home, faults).filter((name) => !cut.has(nameOf(name)));
  const listed = uncut.length > 0 ? listSessions(place.sources, USUAL).files : [];
  const transcripts = new Map(listed.map((file) => [sessionId(file), file]));
  for (const name of uncut) {
    const transcript = transcripts.get(name.session);
    if (transcript) subjectIn(fileOfAgent(transcript, name.agentId), transcript, name);
  }
  return byFile;
}

function join(
  file: string,
  ownFile: string | undefined,
  { transcript, subjects }: Work,
  { home, models }: Place,
  settings: SummarySettings,
): Joined {
  const records = {
    open: openFile(file, models),
    own: ownFile === undefined ? undefined : openFile(ownFile, models),
  };
  const found = subjects.map((subject) => savingsOf(records, subject, home, settings));
  return {
    cuts: found.flatMap(({ cuts }) => cuts),
    keptWarm: found.flatMap(({ keptWarm }) => keptWarm),
    billedUsd: billOf(home, transcript && isThere(transcript) ? transcript : file, models).usd,
  };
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

export const savings: Report<Options<"meter">, SavingsReport & { readonly diet: DietEffect | null }> = {
  query: {},
  stamp: (query, sessions) => (sessions.workspace.sharing ? historyStamp(query, sessions) : sessions.stamp()),
  async run(flags, sessions) {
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
};
