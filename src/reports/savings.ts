// This installation's cuts, joined to the requests that were billed after them.
import { pricesFor, usdOf } from "../core/pricing.ts";
import type { Call } from "../core/usage.ts";
import fs from "node:fs";
import path from "node:path";
import type { Progress } from "../claude-code/billing/scan-queue.ts";
import { FORK_RECORD, requestStart, type Row } from "../claude-code/rows.ts";
import { readTranscript } from "../claude-code/transcript.ts";
import { outcomesOf, type Happening, type Outcome } from "../core/counterfactual.ts";
import { LaganError } from "../core/errors.ts";
import type { ModelTable } from "../core/models.ts";
import { isRecall } from "../core/tools.ts";
import { readLedger, type LedgerEntry } from "../store/ledger.ts";
import { readSealed, writeSealed } from "../store/sealed.ts";

export interface CutSaving extends Readonly<Omit<Outcome, "savedUsd" | "priced">> {
  readonly at: string;
  readonly session: string;
  readonly kind: LedgerEntry["kind"];
  readonly reason: string;
  /** Modelled; null on an unpriced model. */
  readonly savedUsd: number | null;
}

export interface SavingsReport {
  readonly basis: "modelled";
  readonly cuts: readonly CutSaving[];
  /** `billedUsd` is the whole bill of the conversations that were cut, and the percentage is of that bill uncut. */
  readonly totals: {
    readonly cuts: number;
    readonly recalls: number;
    readonly billedUsd: number;
    readonly savedUsd: number;
    readonly savedPercent: number;
  };
  /** Ledger entries that no transcript shows, and so earn nothing. */
  readonly unjoined: number;
  readonly warnings: readonly string[];
  readonly unreadable: readonly string[];
}

interface Joined {
  readonly cuts: readonly CutSaving[];
  readonly billedUsd: number;
}

/** Keeps the figures of a transcript that the client has since deleted. */
const FORMAT = { name: "lagan-savings", version: 1 };
const FILE = "savings";

function transcriptOf(entry: LedgerEntry): string {
  if (entry.kind === "fork") return entry.forkPath;
  const { transcriptPath, agentId } = entry;
  return agentId
    ? path.join(transcriptPath.replace(/\.jsonl$/, ""), "subagents", `agent-${agentId}.jsonl`)
    : transcriptPath;
}

/** A cut counts only where the transcript shows it: as a fork's record, or as a boundary before the next request. */
function happeningsIn(rows: readonly Row[], entries: readonly LedgerEntry[]): Happening<LedgerEntry>[] {
  const byRow = new Map(
    entries.flatMap((entry) => (entry.kind === "fork" ? [] : [[entry.afterUuid, entry] as const])),
  );
  const fork = entries.findLast((entry) => entry.kind === "fork");
  const happenings: Happening<LedgerEntry>[] = [];
  const calls = new Map<string, { kind: "call"; call: Call; onlyRecalls: boolean }>();
  let awaited: LedgerEntry | undefined;
  let previous: Row | undefined;
  let last: Pick<Call, "at" | "model"> | undefined;
  const cutOf = (cut: LedgerEntry): Happening<LedgerEntry> => ({
    kind: "cut",
    cut,
    tokensBefore: cut.tokensBefore,
    contentTokens: cut.contentTokens,
    last,
  });
  for (const row of rows) {
    const { response, blocks } = row;
    const entry = byRow.get(row.uuid ?? "");
    if (response?.usage) {
      const known = calls.get(response.id);
      const at = known?.call.at ?? requestStart(row, previous);
      const happening = known ?? {
        kind: "call",
        call: { ...response, ...response.usage, at },
        onlyRecalls: false,
      };
      const uses = blocks.flatMap(({ kind, call }) => (kind === "call" && call ? [call] : []));
      // A response that also does other work would have been requested anyway.
      if (uses.length > 0)
        happening.onlyRecalls =
          uses.every(isRecall) &&
          (happening.onlyRecalls || !previous?.blocks.some(({ kind }) => kind === "call"));
      if (!known) {
        happenings.push(happening);
        calls.set(response.id, happening);
        awaited = undefined;
      }
    }
    if (response) last = { at: row.at, model: response.model };
    if (entry?.kind === "plugin") awaited = entry;
    if (entry?.kind === "arrival")
      happenings.push({ kind: "shortened", cut: entry, freedTokens: entry.contentTokens });
    if (row.type === FORK_RECORD && fork) happenings.push(cutOf(fork));
    if (row.kind === "boundary") {
      happenings.push(awaited ? cutOf(awaited) : { kind: "compaction" });
      awaited = undefined;
    }
    if (row.uuid !== undefined) previous = row;
  }
  return happenings;
}

function join(file: string, entries: readonly LedgerEntry[], models: ModelTable): Joined {
  const happenings = happeningsIn(readTranscript(file).rows, entries);
  const cuts = [...outcomesOf(happenings, models)].map(
    ([entry, { priced, savedUsd, ...outcome }]): CutSaving => {
      const about =
        entry.kind === "fork"
          ? { session: entry.forkId, reason: "trim" }
          : { session: entry.sessionId, reason: entry.reason };
      return { at: entry.at, kind: entry.kind, ...about, ...outcome, savedUsd: priced ? savedUsd : null };
    },
  );
  let billedUsd = 0;
  for (const happening of happenings) {
    if (happening.kind !== "call") continue;
    const { passes, model, terms, at } = happening.call;
    for (const usage of passes) {
      const prices = pricesFor(usage, models(model), terms, at);
      billedUsd += prices ? usdOf(usage, prices) : 0;
    }
  }
  return { cuts, billedUsd };
}

export function savingsReport(home: string, models: ModelTable, progress?: Progress): SavingsReport {
  const { entries, skipped } = readLedger(home);
  const byFile = new Map<string, LedgerEntry[]>();
  for (const entry of entries)
    if (!byFile.get(transcriptOf(entry))?.push(entry)) byFile.set(transcriptOf(entry), [entry]);
  const body = fs.existsSync(path.join(home, FILE)) ? readSealed(path.join(home, FILE), FORMAT) : undefined;
  const joined = new Map(body ? (JSON.parse(body.toString()) as [string, Joined][]) : []);
  const warnings = skipped.length > 0 ? [`The ledger's line ${skipped.join(", ")} could not be read.`] : [];
  const unreadable: string[] = [];
  const noting = (faults: string[], work: () => void): void => {
    try {
      work();
    } catch (error) {
      if (!(error instanceof LaganError)) throw error;
      faults.push(error.message);
    }
  };
  for (const [i, [file, own]] of [...byFile].entries()) {
    if (fs.existsSync(file)) noting(unreadable, () => joined.set(file, join(file, own, models)));
    progress?.(i + 1, byFile.size);
  }
  if (joined.size > 0)
    noting(warnings, () => writeSealed(home, FORMAT, Buffer.from(JSON.stringify([...joined])), () => FILE));

  const found = [...joined.values()].filter(({ cuts }) => cuts.length > 0);
  const cuts = found.flatMap((each) => each.cuts).toSorted((a, b) => Date.parse(a.at) - Date.parse(b.at));
  const savedUsd = cuts.reduce((sum, cut) => sum + (cut.savedUsd ?? 0), 0);
  const billedUsd = found.reduce((sum, each) => sum + each.billedUsd, 0);
  const totals = {
    cuts: cuts.length,
    recalls: cuts.reduce((sum, cut) => sum + cut.recalls, 0),
    billedUsd,
    savedUsd,
    savedPercent: (100 * savedUsd) / (billedUsd + savedUsd) || 0,
  };
  return {
    basis: "modelled",
    cuts,
    totals,
    unjoined: Math.max(0, entries.length - cuts.length),
    warnings,
    unreadable,
  };
}
