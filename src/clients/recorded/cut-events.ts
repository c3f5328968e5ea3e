// The billed requests of a recording in order, with the proxy's cuts where they took effect.
import type { ModelTable } from "../../core/billing/models.ts";
import type { CutEvent } from "../../core/cut/counterfactual.ts";
import { keepsPrefix, type LedgerEntry, type ProxyEntry } from "../../store/content/ledger.ts";
import { callOf } from "./conversation.ts";
import { isStep, type RecordedCall } from "./recorded-call.ts";

/** A marker that lagan adds or moves changes the size a little too. */
const withheld = ({ sizeBytes, sentBytes = sizeBytes }: RecordedCall): number =>
  Math.max(0, Math.round((sizeBytes - sentBytes) / 256));

/** `calls` and `entries` are one conversation's. An entry counts from the first billed request that carried it. */
export function cutEventsOnWire(
  calls: readonly RecordedCall[],
  entries: readonly ProxyEntry[],
  models: ModelTable,
): CutEvent<LedgerEntry>[] {
  const billed = calls.filter((call) => isStep(call) && call.passes);
  const events: CutEvent<LedgerEntry>[] = [];
  const unseen = new Map(entries.map((entry) => [entry.key, entry]));
  for (const [i, recorded] of billed.entries()) {
    if (i > 0 && recorded.era !== billed[i - 1]!.era) events.push({ kind: "compaction" });
    const call = callOf(recorded, models)!;
    const fresh: ProxyEntry[] = [];
    for (let entry = unseen.get(recorded.edit ?? ""); entry; entry = unseen.get(entry.parent ?? "")) {
      unseen.delete(entry.key);
      if (entry.reason !== "carried") fresh.unshift(entry);
    }
    const before = billed[i - 1];
    const wentBack = before !== undefined && (recorded.step ?? 0) < (before.step ?? 0);
    if (before && withheld(before) > 0) {
      const share =
        fresh.length === 0 ? Math.min(1, withheld(recorded) / withheld(before)) : Number(!wentBack);
      events.push({ kind: "shrunk", share });
    }
    for (const cut of fresh) {
      const { tokensBefore, contentTokens } = cut;
      if (keepsPrefix(cut))
        events.push({ kind: "shortened", cut, freedTokens: tokensBefore - cut.tokensAfter });
      // With no call before it, only the policy's reason says what state the cache was in.
      else
        events.push({
          kind: "cut",
          cut,
          tokensBefore,
          contentTokens,
          last: { model: call.model, at: cut.reason === "cold" ? NaN : call.at },
        });
    }
    events.push({
      kind: "call",
      call,
      onlyRecalls: billed[i + 1]?.afterRecall === true,
      deferred: recorded.deferred,
    });
  }
  return events;
}
