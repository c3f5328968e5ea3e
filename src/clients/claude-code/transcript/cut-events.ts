// What was billed and what was cut, in order, from a transcript or from a recording.
import { FORK_RECORD, requestStart, type Row } from "./rows.ts";
import type { Happening } from "../../../core/cut/counterfactual.ts";
import type { ModelTable } from "../../../core/billing/models.ts";
import { isRecall } from "../../../core/conversation/tools.ts";
import type { Call } from "../../../core/billing/usage.ts";
import { keepsPrefix, type LedgerEntry, type ProxyEntry } from "../../../store/content/ledger.ts";
import { isStep, type RecordedCall } from "../../recorded/recorded-call.ts";
import { callOf } from "../../recorded/conversation.ts";

/** A cut counts only where the transcript shows it: as a fork's record, or as a boundary before the next request. */
export function happeningsIn(
  rows: readonly Row[],
  entries: readonly LedgerEntry[],
): Happening<LedgerEntry>[] {
  const byRow = new Map(
    entries.flatMap((entry) => ("afterUuid" in entry ? [[entry.afterUuid, entry] as const] : [])),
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

/** A marker that lagan adds or moves changes the size a little too. */
const withheld = ({ sizeBytes, sentBytes = sizeBytes }: RecordedCall): number =>
  Math.max(0, Math.round((sizeBytes - sentBytes) / 256));

/** `calls` and `entries` are one conversation's. An entry counts from the first billed request that carried it. */
export function happeningsOnWire(
  calls: readonly RecordedCall[],
  entries: readonly ProxyEntry[],
  models: ModelTable,
): Happening<LedgerEntry>[] {
  const billed = calls.filter((call) => isStep(call) && call.passes);
  const happenings: Happening<LedgerEntry>[] = [];
  const unseen = new Map(entries.map((entry) => [entry.key, entry]));
  for (const [i, recorded] of billed.entries()) {
    if (i > 0 && recorded.era !== billed[i - 1]!.era) happenings.push({ kind: "compaction" });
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
      happenings.push({ kind: "shrunk", share });
    }
    for (const cut of fresh) {
      const { tokensBefore, contentTokens } = cut;
      if (keepsPrefix(cut))
        happenings.push({ kind: "shortened", cut, freedTokens: tokensBefore - cut.tokensAfter });
      // With no call before it, only the policy's reason says what state the cache was in.
      else
        happenings.push({
          kind: "cut",
          cut,
          tokensBefore,
          contentTokens,
          last: { model: call.model, at: cut.reason === "cold" ? NaN : call.at },
        });
    }
    happenings.push({
      kind: "call",
      call,
      onlyRecalls: billed[i + 1]?.afterRecall === true,
      deferred: recorded.deferred,
    });
  }
  return happenings;
}
