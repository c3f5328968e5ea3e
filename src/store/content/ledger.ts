// The append-only record of every cut. It says which session each piece of stored content belongs to.
import fs from "node:fs";
import { parseJson } from "../../base/json.ts";
import { readAt, withFile } from "../../system/files.ts";
import { appendLines } from "../../system/lines.ts";
import { replaceFile } from "../../system/drafts.ts";
import { renewLease, withLease } from "./leases.ts";
import { ledgerFile } from "../home.ts";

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

export interface Ledger {
  readonly entries: LedgerEntry[];
  /** The numbers of the lines that are torn or from a newer lagan. */
  readonly skipped: number[];
  readonly skippedLines: string[];
  /** Where a later read can go on from. */
  readonly endByte: number;
}

/** The session in which an entry's pointers stand. */
export const sessionIdOf = (entry: LedgerEntry): string =>
  entry.kind === "fork" ? entry.forkId : entry.sessionId;

/** The ids of the content that an entry keeps alive. */
export const heldBy = (entry: LedgerEntry): readonly string[] =>
  entry.kind === "fork" && entry.inherited ? [...entry.ids, ...entry.inherited] : entry.ids;

/** Whether an edit of the proxy's leaves all that was cached as it is. */
export const keepsPrefix = ({ reason }: ProxyEntry): boolean =>
  reason === "filter" || reason === "tools" || reason === "inherited";

function entryOn(line: string): LedgerEntry | undefined {
  const entry = parseJson(line) as (LedgerEntry & { v: unknown }) | null | undefined;
  return entry?.v === 1 && Array.isArray(entry.ids) ? entry : undefined;
}

export function readLedger(home: string, fromByte = 0): Ledger {
  const file = ledgerFile(home);
  const bytes = fs.existsSync(file)
    ? withFile(file, (fd, size) => readAt(fd, fromByte, Math.max(0, size - fromByte)))
    : Buffer.alloc(0);
  const ledger: Ledger = {
    entries: [],
    skipped: [],
    skippedLines: [],
    endByte: fromByte + bytes.lastIndexOf(0x0a) + 1,
  };
  for (const [i, line] of bytes.toString().split("\n").entries()) {
    const entry = entryOn(line);
    if (entry) ledger.entries.push(entry);
    if (entry || line === "") continue;
    ledger.skipped.push(i + 1);
    ledger.skippedLines.push(line);
  }
  return ledger;
}

export function appendToLedger(home: string, entry: LedgerEntry, waitMs?: number): void {
  const append = (): void => {
    renewLease();
    appendLines(ledgerFile(home), [{ v: 1, ...entry }], { durable: true });
  };
  withLease(home, "write", append, waitMs);
}

/** The one change that is not an append. The caller holds the sweep's lease. */
export function removeFromLedger(home: string, goes: (entry: LedgerEntry) => boolean): void {
  const file = ledgerFile(home);
  if (!fs.existsSync(file)) return;
  const lines = withFile(file, (fd, size) => readAt(fd, 0, size).toString()).split("\n");
  const kept = lines.filter((line) => {
    const entry = entryOn(line);
    return !entry || !goes(entry);
  });
  if (kept.length < lines.length) replaceFile(file, kept.join("\n"));
}
