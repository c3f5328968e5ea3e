// The append-only record of every cut. It says which session each piece of stored content belongs to.
import fs from "node:fs";
import path from "node:path";
import { attempt, makePrivateFolder, readAt } from "./files.ts";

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

export type LedgerEntry = ForkEntry | PluginEntry;

const ledgerFile = (home: string): string => path.join(home, "ledger.jsonl");

/** The entries, and the numbers of the lines that are torn or from a newer lagan. */
export function readLedger(home: string): { entries: LedgerEntry[]; skipped: number[] } {
  const file = ledgerFile(home);
  const text = fs.existsSync(file) ? attempt(`read ${file}`, () => fs.readFileSync(file, "utf8")) : "";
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
  return { entries, skipped };
}

export function appendToLedger(home: string, entry: LedgerEntry): void {
  const file = ledgerFile(home);
  makePrivateFolder(home);
  attempt(`write ${file}`, () => {
    const fd = fs.openSync(file, "a+", 0o600);
    try {
      // After a crash the last line can be torn; this entry must not be glued to it.
      const size = fs.fstatSync(fd).size;
      const torn = size > 0 && readAt(fd, size - 1, 1)[0] !== 0x0a;
      fs.writeFileSync(fd, `${torn ? "\n" : ""}${JSON.stringify({ v: 1, ...entry })}\n`);
      fs.fsyncSync(fd);
    } finally {
      fs.closeSync(fd);
    }
  });
}
