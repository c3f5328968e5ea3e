// What `--keep-warm` did in a session. A transcript shows neither the refreshes nor whose choice a lifetime was.
import { asObject, type JsonObject } from "../../base/json.ts";
import { isTime } from "../../base/time.ts";
import type { Ttl, Usage } from "../../core/billing/usage.ts";
import { Journal } from "../formats/journal.ts";
import { upkeepFile } from "../home.ts";

interface AgentEvent {
  /** In epoch milliseconds. */
  readonly at: number;
  /** Absent for the main conversation. */
  readonly agentId?: string | undefined;
}

/** A billed request that lagan made. `at` is when it began. */
interface RefreshEntry extends AgentEvent {
  readonly kind: "refresh";
  readonly model: string;
  /** The lifetime of the entry that it kept alive. */
  readonly ttl: Ttl;
  readonly usage: Usage;
}

/**
 * The agent's requests that begin at `at` or later ask for `ttl`, where the client alone would ask for `clientTtl`.
 * The two are equal once lagan has given the choice back. An agent with no such entry has the client's lifetime.
 */
interface LifetimeEntry extends AgentEvent {
  readonly kind: "lifetime";
  readonly ttl: Ttl;
  readonly clientTtl: Ttl;
}

export type UpkeepEntry = RefreshEntry | LifetimeEntry;

const isTtl = (value: unknown): boolean => value === "5m" || value === "1h";
const isUsage = (value: unknown): boolean =>
  ["input", "output", "write5m", "write1h", "read"].every((key) => Number.isFinite(asObject(value)?.[key]));

function isEntry({ kind, at, agentId = "", ttl, clientTtl, model, usage }: JsonObject): boolean {
  if (!isTime(at) || typeof agentId !== "string" || !isTtl(ttl)) return false;
  if (kind === "refresh") return typeof model === "string" && isUsage(usage);
  return kind === "lifetime" && isTtl(clientTtl);
}

const UPKEEP = new Journal<UpkeepEntry>({ name: "lagan-upkeep", version: 1, isEntry });

export function appendUpkeep(home: string, session: string, entries: readonly UpkeepEntry[]): void {
  UPKEEP.append(upkeepFile(home, session), entries);
}

/** In order of time. Empty for a session that ran without `--keep-warm`. */
export function readUpkeep(home: string, session: string): UpkeepEntry[] {
  return UPKEEP.read(upkeepFile(home, session)).entries.toSorted((a, b) => a.at - b.at);
}
