// The billed requests of a transcript in order, with lagan's cuts where they took effect.
import type { Call } from "../../../core/billing/usage.ts";
import { isRecall } from "../../../core/conversation/tools.ts";
import type { CutEvent } from "../../../core/cut/counterfactual.ts";
import type { LedgerEntry } from "../../../store/content/ledger.ts";
import { FORK_RECORD, requestStart, type Row } from "./rows.ts";

/** A cut counts only where the transcript shows it: as a fork's record, or as a boundary before the next request. */
export function cutEventsIn(rows: readonly Row[], entries: readonly LedgerEntry[]): CutEvent<LedgerEntry>[] {
  const byRow = new Map(
    entries.flatMap((entry) => ("afterUuid" in entry ? [[entry.afterUuid, entry] as const] : [])),
  );
  const fork = entries.findLast((entry) => entry.kind === "fork");
  const events: CutEvent<LedgerEntry>[] = [];
  const calls = new Map<string, { kind: "call"; call: Call; onlyRecalls: boolean }>();
  let awaited: LedgerEntry | undefined;
  let previous: Row | undefined;
  let last: Pick<Call, "at" | "model"> | undefined;
  const cutOf = (cut: LedgerEntry): CutEvent<LedgerEntry> => ({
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
      const event = known ?? {
        kind: "call",
        call: { ...response, ...response.usage, at },
        onlyRecalls: false,
      };
      const uses = blocks.flatMap(({ kind, call }) => (kind === "call" && call ? [call] : []));
      // A response that also does other work would have been requested anyway.
      if (uses.length > 0)
        event.onlyRecalls =
          uses.every(isRecall) &&
          (event.onlyRecalls || !previous?.blocks.some(({ kind }) => kind === "call"));
      if (!known) {
        events.push(event);
        calls.set(response.id, event);
        awaited = undefined;
      }
    }
    if (response) last = { at: row.at, model: response.model };
    if (entry?.kind === "plugin") awaited = entry;
    if (entry?.kind === "arrival")
      events.push({ kind: "shortened", cut: entry, freedTokens: entry.contentTokens });
    if (row.type === FORK_RECORD && fork) events.push(cutOf(fork));
    if (row.kind === "boundary") {
      events.push(awaited ? cutOf(awaited) : { kind: "compaction" });
      awaited = undefined;
    }
    if (row.uuid !== undefined) previous = row;
  }
  return events;
}
