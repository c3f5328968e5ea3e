// What `--keep-warm` remembers of one session, and the ways to stop it. upkeep.ts tells how the parts work together.
import { getOrInsert } from "../../base/lists.ts";
import type { Model } from "../../core/billing/models.ts";
import type { Ttl, Usage } from "../../core/billing/usage.ts";
import { KeepWarm, newHabits, type Waiting } from "../../core/upkeep/keep-warm.ts";
import { noPauses } from "../../core/upkeep/pauses.ts";
import type { Agent } from "./agent.ts";
import type { Host } from "./host.ts";
import { describeFault, type PluginSettings } from "./settings.ts";
import { state, tellOnce } from "./state.ts";

/** The time from one of an agent's requests to its next. */
export interface Pause {
  readonly agent: Agent;
  readonly model: Model;
  /** What the request before it was billed. */
  readonly usage: Usage;
  /** The response called no tool, so it is the user who is being waited for. */
  readonly isIdle: boolean;
  /** The lifetime that lagan asked for in that request, if it did. */
  readonly askedTtl: Ttl | undefined;
  /** What a refresh would read and cost. It is worked out before the first one. */
  waiting?: Waiting;
  timer?: { cancel(): void };
}

interface AgentUpkeep {
  readonly policy: KeepWarm;
  /** What the agent's last request cached. Undefined once its window has been replaced. */
  cachedTokens?: number;
  /** Set only while refreshes may be made. */
  pause?: Pause;
  /** Its latest refresh. It settles once that has been stored. */
  refreshing?: Promise<void>;
}

export class Upkeep {
  readonly sessionId: string;
  readonly settings: PluginSettings;
  readonly agents = new Map<string | undefined, AgentUpkeep>();
  refreshes = 0;
  /** Counts the calls of `endPauses`. If one comes during a request, the pause after that request gets no refresh. */
  interruptions = 0;
  fault?: string;

  /** The lifetime that the client asked for when it was last left to choose, and the one that lagan asks for. */
  clientTtl?: Ttl;
  askedTtl?: Ttl;
  /** When the main conversation's last response ended. */
  answeredAt?: number;

  /** What the policies read: the pauses of the user's other sessions, and each day's result. */
  readonly habits = newHabits();
  /** The models that get no refreshes, each with the reason. */
  stoppedModels = new Map<string, string>();
  /** Whether the user's past transcripts have been counted. Undefined until the store has answered. */
  isSeeded?: boolean;
  /** What the store has of this session's pauses, and what it last said of each day. */
  savedPauses = noPauses();
  savedUsdByDay = new Map<number, number>();
  saving: Promise<unknown> = Promise.resolve();

  constructor(sessionId: string, settings: PluginSettings) {
    this.sessionId = sessionId;
    this.settings = settings;
  }

  /** With no id, the main conversation's. */
  agent(agentId?: string): AgentUpkeep {
    return getOrInsert(this.agents, agentId, () => ({ policy: new KeepWarm(this.habits) }));
  }
}

/** The agent gets no refresh until its next request. */
export function endPause(agentId: string | undefined): void {
  const kept = state.upkeep?.agents.get(agentId);
  kept?.pause?.timer?.cancel();
  if (kept) kept.pause = undefined;
}

export function endPauses(): void {
  if (!state.upkeep) return;
  state.upkeep.interruptions++;
  for (const agentId of state.upkeep.agents.keys()) endPause(agentId);
}

export function endSubagentUpkeep(agentId: string): void {
  endPause(agentId);
  state.upkeep?.agents.delete(agentId);
}

/** The agent's window is being replaced, so what it has cached is no longer worth keeping. */
export function noteRewrite(agentId: string | undefined, by: "cut" | "summary" | "rewind"): void {
  endPause(agentId);
  const kept = state.upkeep?.agents.get(agentId);
  if (kept) kept.cachedTokens = undefined;
  if (by === "cut") kept?.policy.noteCut();
}

/** Waits for `work`. A fault in it ends the upkeep of this session, and never touches a step or a cut. */
export async function guardUpkeep<T>($: Host, upkeep: Upkeep, work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    upkeep.fault = describeFault(error);
    if (upkeep === state.upkeep) endPauses();
    tellOnce($, `lagan cannot keep this session's cache warm: ${upkeep.fault}.`, "upkeep");
    return undefined;
  }
}
