// The billed requests of a recording in order, with the proxy's cuts where they took effect.
import type { ModelTable } from "../../core/billing/models.ts";
import type { CutEvent } from "../../core/cut/cut-events.ts";
import { windowTokens } from "../../core/billing/usage.ts";
import { keepsPrefix, summariserIn, type LedgerEntry, type ProxyEntry } from "../../store/content/ledger.ts";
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
  const windows = billed.map(({ passes }) => windowTokens({ passes: passes! }));
  // A request's figures do not say how much of it is prefix, but one that follows a cut reads just that.
  const openingTokens = windows[0] ?? 0;
  const prefixTokens = billed.find(({ cut }) => cut)?.passes?.[0]?.read || openingTokens;
  const evidence = { asked: summariserIn(entries), peakTokens: windows.reduce((a, b) => Math.max(a, b), 0) };
  const events: CutEvent<LedgerEntry>[] = [
    {
      kind: "start",
      prefixTokens: Math.min(prefixTokens, openingTokens),
      openingTokens,
      toolTokens: 0,
      evidence,
    },
  ];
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
    const { afterRecall, afterRepeat } = billed[i + 1] ?? {};
    const detours = afterRecall ? (["recall"] as const) : afterRepeat ? (["repeat"] as const) : [];
    events.push({
      kind: "call",
      call,
      detours,
      onlyDetours: detours.length > 0,
      deferred: recorded.deferred,
    });
  }
  return events;
}
