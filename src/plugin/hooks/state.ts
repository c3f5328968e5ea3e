// All that the plugin remembers from one hook to the next. The client loads the plugin once, so this state lasts
// through `/clear` and `/resume`, which start another session in the same process.
import { getOrInsert } from "../../base/lists.ts";
import type { Meter } from "../../core/billing/meter.ts";
import type { EffortStep } from "../contract.ts";
import type { Agent } from "./agent.ts";
import type { Motive } from "./cutting.ts";
import type { Host } from "./host.ts";
import type { Turn } from "./phases.ts";
import type { PluginSettings } from "./settings.ts";
import type { Upkeep } from "./upkeep-state.ts";

/** What the helper has said of one session, so that it is asked only once. */
interface SessionMemory {
  readonly id: string;
  /** Undefined until the session first reaches a cut. */
  isHeldOut?: boolean;
  /** The client has cleared a result that carried a log. */
  clearsLogs?: true;
  /** The session was resumed, and the ledger has not yet been asked whether that happened earlier. */
  mayHaveClearedLogs?: boolean;
  /** The cleared results, by their calls' ids, that have been looked up in the ledger. */
  readonly lookedUp: Set<string>;
}

class PluginState {
  settings?: Promise<PluginSettings>;
  /** By id. The main conversation's id is undefined. */
  readonly agents = new Map<string | undefined, Agent>();
  readonly sessions = new Map<string, SessionMemory>();
  /** The topics of `tellOnce`. */
  readonly told = new Set<string>();
  /** The latest prompt started a turn, and did not join a running one. */
  promptStartsTurn = false;

  /**
   * Where plugins are barred, the client keeps both compactions and the `classic.*` events from them. So until one of
   * those events has come, a compaction that lagan asked for could end in a summary, with nothing stored.
   */
  hearsCompactions = false;
  /** The cut for which the client's threshold has been lowered, and the user's own values of its two variables. */
  requestedCut?: { readonly agentId: string | undefined; readonly motive: Motive };
  savedThreshold?: { readonly percent: string | undefined; readonly window: string | undefined };
  /** The compaction that is being answered is one that lagan asked for. */
  isOwnCompaction = false;
  /** The main conversation has been cut, and the client has yet to announce that as a compaction. */
  hasJustCut = false;
  /** After a fault lagan starts no cuts, until `/lagan trim` works. */
  hasFailed = false;
  /** By `/lagan off`. */
  isSwitchedOff = false;
  /** A request failed after a cut inside a turn, so no other such cut is made. */
  refusedMidTurn = false;

  /** The quota's figures as they were last stored, in JSON. */
  lastReading = { figures: "", at: 0 };
  /** What the policy counts costs in, and for which model: one model's limit can be used up before the others'. */
  meter?: Meter;
  meteredModel?: string;

  /** For effort by phase: the running turn, and the command that starts the next. */
  turn: Turn = {};
  nextCommand?: string;
  switchLostCache = false;
  readonly unwrittenSteps: EffortStep[] = [];

  /** For `--keep-warm`: this session's upkeep, and a token of the request that has set the cache's lifetime. */
  upkeep?: Upkeep;
  lifetimeHold?: object;

  sharedAt = 0;
  mayHaveSharedFolder = true;
}

export const state = new PluginState();

export async function sessionMemory($: Host): Promise<SessionMemory> {
  const id = await $.session.id();
  return getOrInsert(state.sessions, id, () => ({ id, lookedUp: new Set() }));
}

/** Tells the user each thing once, since a fault repeats at every prompt. The model does not see it. */
export function tellOnce($: Host, text: string, topic = text): void {
  if (!state.told.has(topic)) $.ui.log(text);
  state.told.add(topic);
}
