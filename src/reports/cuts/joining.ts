// Joins the ledger, which lists lagan's cuts, to the files that show what was billed after them. `findWork` finds the
// files in which lagan cut or kept the cache warm, and `joinFile` replays one of them for what that saved.
import { getOrInsert } from "../../base/lists.ts";
import { isoTime } from "../../base/time.ts";
import { isThere, listSessions, sessionId, USUAL } from "../../sessions/find.ts";
import type { SummarySettings } from "../../core/cut/summary.ts";
import { totalSessionBill } from "../../sessions/billing/session-bill.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import type { HoldoutSession } from "./holdout.ts";
import { RECALL_TOOL_TOKENS } from "../../core/cut/cost.ts";
import {
  measureSavings,
  newOutcome,
  type CutOutcome,
  type UpkeepOutcome,
} from "../../core/replay/savings.ts";
import { chooseSummariser } from "../../core/replay/summariser.ts";
import { withSequel } from "../../core/replay/timeline.ts";
import type { OpenSession, SessionReplay } from "../../clients/client.ts";
import { fileOfAgent, fileOfCut, openFile } from "../../sessions/open.ts";
import { agentsKeptWarm, markKeptWarm, type AgentName } from "../../sessions/upkeep.ts";
import { entrySessionId, findLatestSummariser, type LedgerEntry } from "../../store/content/ledger.ts";

export interface CutSaving extends Readonly<CutOutcome> {
  readonly at: string;
  readonly session: string;
  readonly kind: LedgerEntry["kind"];
  readonly reason: string;
}

/** What `--keep-warm` did for one conversation. */
export interface UpkeepSaving extends Readonly<UpkeepOutcome> {
  /** When its last request began. */
  readonly at: string;
  readonly session: string;
  /** Null for the main conversation. */
  readonly agentId: string | null;
}

/** One file's figures. They are saved, so that they outlive it. */
export interface Joined {
  readonly cuts: readonly CutSaving[];
  readonly keptWarm?: readonly UpkeepSaving[];
  readonly billedUsd: number;
  readonly observed?: HoldoutSession | undefined;
}

export type SavingsSource = Pick<Workspace, "home" | "models" | "sources" | "demo">;

/** One conversation in a file, with the ledger's cuts of it. */
interface CutAgent extends AgentName {
  readonly entries: LedgerEntry[];
}

/** What lagan did in one file. */
interface FileWork {
  /** The session's own transcript, where that is known. A subagent's file has only a part of its bill. */
  readonly transcript: string | undefined;
  readonly agents: Map<string | undefined, CutAgent>;
}

export const agentKey = ({ session, agentId }: AgentName | UpkeepSaving): string =>
  `${session} ${agentId ?? ""}`;

/** By file. A conversation that was only kept warm is looked for among the client's sessions. */
export function findWork(
  entries: readonly LedgerEntry[],
  { home, sources }: SavingsSource,
  faults: string[],
): Map<string, FileWork> {
  const byFile = new Map<string, FileWork>();
  const cut = new Set<string>();
  const addAgent = (file: string, transcript: string | undefined, name: AgentName): CutAgent => {
    const { agents } = getOrInsert(byFile, file, () => ({ transcript, agents: new Map() }));
    return getOrInsert(agents, name.agentId, () => ({ ...name, entries: [] }));
  };
  for (const entry of entries) {
    const name = { session: entrySessionId(entry), agentId: "agentId" in entry ? entry.agentId : undefined };
    const transcript = "transcriptPath" in entry ? entry.transcriptPath : undefined;
    const agent = addAgent(fileOfCut(home, entry), transcript, name);
    agent.entries.push(entry);
    cut.add(agentKey(agent));
  }
  const uncut = agentsKeptWarm(home, faults).filter((name) => !cut.has(agentKey(name)));
  const listed = uncut.length > 0 ? listSessions(sources, USUAL).files : [];
  const transcripts = new Map(listed.map((file) => [sessionId(file), file]));
  for (const name of uncut) {
    const transcript = transcripts.get(name.session);
    if (transcript) addAgent(fileOfAgent(transcript, name.agentId), transcript, name);
  }
  return byFile;
}

/** `open` shows the cuts. If it is the proxy's recording, the client's `own` file goes on where the proxy was left. */
function readAgent(open: OpenSession, own: OpenSession | undefined, { entries }: CutAgent): SessionReplay {
  const replay = open.replay(() => true, entries);
  const isMain = entries.every((entry) => entry.kind !== "proxy" || entry.agentId === undefined);
  const whole = isMain ? own?.replay(() => true) : undefined;
  if (!whole) return replay;
  const timeline = withSequel(replay.timeline, whole.timeline);
  return { ...replay, timeline, summariser: whole.summariser ?? replay.summariser };
}

function cutReason(entry: LedgerEntry): string {
  if (entry.kind !== "fork") return entry.reason;
  return entry.branch ? "branch" : "trim";
}

function joinAgent(
  played: SessionReplay,
  agent: CutAgent,
  settings: SummarySettings,
): Required<Pick<Joined, "cuts" | "keptWarm">> {
  const { entries, session, agentId = null } = agent;
  const { timeline, summariser, waitingCuts = [] } = played;
  const evidence = { ...played.evidence, asked: findLatestSummariser(entries) };
  // A cut that stood in for a summary shows the threshold too, where its entry does not have the client's own word.
  const forSummary = entries.findLast((entry) => entry.kind === "plugin" && entry.reason === "compaction");
  if (forSummary) evidence.summarisedAtTokens ??= forSummary.tokensBefore;
  const client = chooseSummariser(timeline, { summariser, settings, evidence }, "then");
  // A conversation with no cut is here because the plugin kept it warm.
  const hasTool = entries.length === 0 || entries.some(({ kind }) => kind === "plugin" || kind === "arrival");
  const outcomes = measureSavings(timeline, client, hasTool ? RECALL_TOOL_TOKENS : 0);

  const cuts = entries.flatMap((entry) => {
    const isWaiting = entry.kind === "fork" || waitingCuts.some((cut) => cut.entry === entry);
    const outcome = outcomes.cuts.get(entry) ?? (isWaiting ? newOutcome(timeline.at(-1)) : undefined);
    if (!outcome) return [];
    return {
      at: entry.at,
      kind: entry.kind,
      session: entrySessionId(entry),
      reason: cutReason(entry),
      ...outcome,
    };
  });
  if (!outcomes.upkeep) return { cuts, keptWarm: [] };
  const at = isoTime(timeline.at(-1)!.call.at || 0);
  return { cuts, keptWarm: [{ at, session, agentId, ...outcomes.upkeep }] };
}

/** `ownFile` is the client's own file of the session, if `file` is the proxy's recording of it. */
export function joinFile(
  file: string,
  ownFile: string | undefined,
  { transcript, agents }: FileWork,
  { home, models }: SavingsSource,
  settings: SummarySettings,
): Joined {
  const open = openFile(file, models);
  const own = ownFile === undefined ? undefined : openFile(ownFile, models);
  const found = [...agents.values()].map((agent) =>
    joinAgent(markKeptWarm(readAgent(open, own, agent), home, agent), agent, settings),
  );
  return {
    cuts: found.flatMap(({ cuts }) => cuts),
    keptWarm: found.flatMap(({ keptWarm }) => keptWarm),
    billedUsd: totalSessionBill(home, transcript && isThere(transcript) ? transcript : file, models).usd,
  };
}
