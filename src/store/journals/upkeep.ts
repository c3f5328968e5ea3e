// What `--keep-warm` did in a session. A transcript shows neither the refreshes nor whose choice a lifetime was.
import { asObject } from "../../base/json.ts";
import { isTime } from "../../base/time.ts";
import type { Ttl, Usage } from "../../core/billing/usage.ts";
import { defineFormat } from "../formats/format.ts";
import { appendToJournal, readJournal, type JournalFormat } from "../formats/journal.ts";
import { upkeepFile } from "../home.ts";

interface Placed {
  /** In epoch milliseconds. */
  readonly at: number;
  /** Absent for the main conversation. */
  readonly agentId?: string | undefined;
}

/** A billed request that lagan made. `at` is when it began. */
export interface RefreshEntry extends Placed {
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
export interface LifetimeEntry extends Placed {
  readonly kind: "lifetime";
  readonly ttl: Ttl;
  readonly clientTtl: Ttl;
}

export type UpkeepEntry = RefreshEntry | LifetimeEntry;

const isTtl = (value: unknown): boolean => value === "5m" || value === "1h";
const isUsage = (value: unknown): boolean =>
  ["input", "output", "write5m", "write1h", "read"].every((key) => Number.isFinite(asObject(value)?.[key]));

const UPKEEP: JournalFormat = {
  ...defineFormat({ name: "lagan-upkeep", version: 1 }),
  isEntry: ({ kind, at, agentId = "", ttl, clientTtl, model, usage }) =>
    isTime(at) &&
    typeof agentId === "string" &&
    isTtl(ttl) &&
    (kind === "refresh"
      ? typeof model === "string" && isUsage(usage)
      : kind === "lifetime" && isTtl(clientTtl)),
};

export function appendUpkeep(home: string, session: string, entries: readonly UpkeepEntry[]): void {
  if (entries.length > 0) appendToJournal(upkeepFile(home, session), UPKEEP, entries);
}

/** In order of time. Empty for a session that ran without `--keep-warm`. */
export function readUpkeep(home: string, session: string): UpkeepEntry[] {
  return readJournal<UpkeepEntry>(upkeepFile(home, session), UPKEEP).entries.toSorted((a, b) => a.at - b.at);
}
