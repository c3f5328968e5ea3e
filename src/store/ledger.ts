// The append-only record of every cut. It says which session each piece of stored content belongs to.
import fs from "node:fs";
import path from "node:path";
import { appendLines, makePrivateFolder, readAt, withFile } from "./files.ts";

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
  /** Where a later read can go on from. */
  readonly endByte: number;
}

export const ledgerFile = (home: string): string => path.join(home, "ledger.jsonl");

export function readLedger(home: string, fromByte = 0): Ledger {
  const file = ledgerFile(home);
  const bytes = fs.existsSync(file)
    ? withFile(file, (fd, size) => readAt(fd, fromByte, Math.max(0, size - fromByte)))
    : Buffer.alloc(0);
  const text = bytes.toString();
  const entries: LedgerEntry[] = [];
  const skipped: number[] = [];
  for (const [i, line] of text.split("\n").entries()) {
    if (line === "") continue;
    try {
      const entry = JSON.parse(line) as LedgerEntry & { v: unknown };
      if (entry.v === 1 && Array.isArray(entry.ids)) entries.push(entry);
      else skipped.push(i + 1);
    } catch {
      skipped.push(i + 1);
    }
  }
  return { entries, skipped, endByte: fromByte + bytes.lastIndexOf(0x0a) + 1 };
}

export function appendToLedger(home: string, entry: LedgerEntry): void {
  makePrivateFolder(home);
  appendLines(ledgerFile(home), [{ v: 1, ...entry }], { durable: true });
}
