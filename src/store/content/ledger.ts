// The append-only record of every cut. It says which session each piece of stored content belongs to.
import { renewLease, withLease } from "./leases.ts";
import { ledgerFile } from "../home.ts";
import {
  appendToJournal,
  readJournal,
  removeFromJournal,
  type Journal,
  type JournalFormat,
} from "../formats/journal.ts";
import { defineFormat } from "../formats/format.ts";

interface ForkEntry {
  readonly kind: "fork";
  readonly at: string;
  readonly sourceId: string;
  readonly sourcePath: string;
  readonly forkId: string;
  readonly forkPath: string;
  readonly level: string;
  readonly model: string;
  readonly tokensBefore: number;
  readonly tokensAfter: number;
  /** Freed by the pointers alone, without the thinking. */
  readonly contentTokens: number;
  /** The ids of the pointers that the cut made. */
  readonly ids: readonly string[];
  /** Those that the fork took over from its source. */
  readonly inherited?: readonly string[] | undefined;
  /** For a branch: its name, and its snapshot's id. */
  readonly branch?: { readonly name: string; readonly snapshot: string } | undefined;
}

/** A cut in a running session, or a result that was shortened as it arrived. */
export interface PluginEntry extends Pick<
  ForkEntry,
  "at" | "tokensBefore" | "tokensAfter" | "contentTokens" | "ids"
> {
  readonly kind: "plugin" | "arrival";
  readonly sessionId: string;
  readonly transcriptPath: string;
  readonly agentId?: string | undefined;
  /** The transcript's last response before the cut; for an arrival, the result's own row. */
  readonly afterUuid: string;
  readonly reason: string;
}

/** An edit that the proxy repeats on every request that has its anchor, together with its parent's. */
export interface ProxyEntry extends Pick<
  PluginEntry,
  "at" | "tokensBefore" | "tokensAfter" | "contentTokens" | "ids" | "sessionId" | "agentId"
> {
  readonly kind: "proxy";
  /** The policy's, or: filter, tools, inherited, carried, repair. `withdrawn` takes back the entry with the same key. */
  readonly reason: string;
  readonly key: string;
  readonly parent?: string | undefined;
  readonly anchor: string;
  readonly step: number;
  /** A block's key and its pointer, or null for thinking. */
  readonly edits: readonly (readonly [string, string | null])[];
  readonly tools: readonly string[];
}

export type LedgerEntry = ForkEntry | PluginEntry | ProxyEntry;

/** The session in which an entry's pointers stand. */
export const sessionIdOf = (entry: LedgerEntry): string =>
  entry.kind === "fork" ? entry.forkId : entry.sessionId;

/** The ids of the content that an entry keeps alive. */
export const heldBy = (entry: LedgerEntry): readonly string[] =>
  entry.kind === "fork" && entry.inherited ? [...entry.ids, ...entry.inherited] : entry.ids;

/** Whether an edit of the proxy's leaves all that was cached as it is. */
export const keepsPrefix = ({ reason }: ProxyEntry): boolean =>
  reason === "filter" || reason === "tools" || reason === "inherited";

const LEDGER: JournalFormat = {
  ...defineFormat({ name: "lagan-ledger", version: 1 }),
  isEntry: ({ ids }) => Array.isArray(ids),
  // A plugin or proxy of an older build can share the ledger with a newer lagan, and must keep working.
  skipsNewer: true,
};

export function readLedger(home: string, fromByte = 0): Journal<LedgerEntry> {
  return readJournal(ledgerFile(home), LEDGER, fromByte);
}

export function appendToLedger(home: string, entry: LedgerEntry, waitMs?: number): void {
  const append = (): void => {
    renewLease();
    appendToJournal(ledgerFile(home), LEDGER, [entry]);
  };
  withLease(home, "write", append, waitMs);
}

/** The one change that is not an append. The caller holds the sweep's lease. */
export function removeFromLedger(home: string, remove: (entry: LedgerEntry) => boolean): void {
  removeFromJournal(ledgerFile(home), LEDGER, remove);
}
