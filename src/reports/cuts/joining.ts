// Finds the files in which lagan cut or kept the cache warm, and replays each for what that saved.
import { isThere, listSessions, sessionId, USUAL } from "../../sessions/find.ts";
import { summariserOf, type Summariser, type SummarySettings } from "../../core/cut/summary.ts";
import { billOf } from "../../sessions/billing/session-bill.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import type { Observed } from "./holdout.ts";
import { RECALL_TOOL_TOKENS } from "../../core/cut/cost.ts";
import { newOutcome, outcomesOf, type CutOutcome, type UpkeepOutcome } from "../../core/replay/savings.ts";
import { evidenceIn } from "../../core/replay/strategies.ts";
import { withSequel } from "../../core/replay/timeline.ts";
import type { OpenSession, SessionReplay } from "../../clients/client.ts";
import { fileOfAgent, fileOfCut, openFile } from "../../sessions/open.ts";
import { agentsKeptWarm, asKeptWarm, type AgentName } from "../../sessions/upkeep.ts";
import { sessionIdOf, summariserIn, type LedgerEntry } from "../../store/content/ledger.ts";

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

export interface Joined {
  readonly cuts: readonly CutSaving[];
  readonly keptWarm?: readonly UpkeepSaving[];
  readonly billedUsd: number;
  readonly observed?: Observed | undefined;
}

export type Place = Pick<Workspace, "home" | "models" | "sources" | "demo">;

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

export const nameOf = ({ session, agentId }: AgentName | UpkeepSaving): string =>
  `${session} ${agentId ?? ""}`;

/** By file. A conversation that was only kept warm is looked for among the client's sessions. */
export function workOf(entries: readonly LedgerEntry[], place: Place, faults: string[]): Map<string, Work> {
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

export function join(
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
