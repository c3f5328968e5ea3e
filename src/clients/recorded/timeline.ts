// One agent's requests in a recording as a timeline, with the proxy's cuts where they took effect.
import { valueAt } from "../../base/json.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { windowTokens, type Call } from "../../core/billing/usage.ts";
import type { Block } from "../../core/conversation/conversation.ts";
import type { PastSummary } from "../../core/cut/summary.ts";
import type { BlockText } from "../../core/replay/needs.ts";
import {
  buildTimeline,
  type Happenings,
  type RecordedWindow,
  type Timeline,
} from "../../core/replay/timeline.ts";
import { toBilledCall, resolveWireModel, toUnweighed } from "../../recordings/conversation.ts";
import { listStepBills, refreshesAfter, sentRequest, type CallSequence } from "../../recordings/eras.ts";
import type { RecordedCall } from "../../recordings/recorded-call.ts";
import type { Recording } from "../../recordings/recordings.ts";
import type { ProxyEntry } from "../../store/content/ledger.ts";
import { parseMessage } from "../../wire/message.ts";
import { readBlockText, recordedCut } from "../timelines.ts";

/** How much smaller the proxy made a request, in steps of 256 bytes, since moving a cache marker changes its size a little. */
const withheld = ({ sizeBytes, sentBytes = sizeBytes }: RecordedCall): number =>
  Math.max(0, Math.round((sizeBytes - sentBytes) / 256));

/** By each request's id: the cuts that it was the first to carry, and whether a recall or a repeated call came next. */
function findHappenings(
  billed: readonly RecordedCall[],
  entries: readonly ProxyEntry[],
): Map<string, Happenings> {
  const unseen = new Map(entries.map((entry) => [entry.key, entry]));
  const happenings = new Map<string, Happenings>();
  for (const [i, recorded] of entries.length > 0 ? billed.entries() : []) {
    // A request names its latest edit, and each edit names the one before it.
    const fresh: ProxyEntry[] = [];
    for (let entry = unseen.get(recorded.edit ?? ""); entry; entry = unseen.get(entry.parent ?? "")) {
      unseen.delete(entry.key);
      if (entry.reason !== "carried") fresh.unshift(entry);
    }
    // With no request before it, only the policy's reason says what state the cache was in.
    const model = recorded.served ?? recorded.model;
    const cuts = fresh.map((entry) =>
      recordedCut(entry, { model, at: entry.reason === "cold" ? NaN : recorded.at }),
    );
    const before = billed[i - 1];
    // If less is withheld than before, part of the cut no longer applies.
    const goesOn = before && fresh.length === 0 && recorded.step! > before.step! && withheld(before) > 0;
    const share = goesOn ? withheld(recorded) / withheld(before) : 1;
    const { afterRecall, afterRepeat } = billed[i + 1] ?? {};
    happenings.set(recorded.id ?? "", {
      ...(cuts.length > 0 && { cuts }),
      stillCutShare: share < 0.9 ? share : undefined,
      detours: afterRecall ? ["recall"] : afterRepeat ? ["repeat"] : [],
      deferred: recorded.deferred,
    });
  }
  return happenings;
}

function findSummaryBetween(
  recording: Recording,
  last: RecordedCall,
  next: RecordedCall,
  models: ModelTable,
): PastSummary | undefined {
  const { calls } = recording;
  const between = calls.slice(calls.indexOf(last), calls.indexOf(next));
  const billed = between.flatMap(
    (call) => (call.kind === "compaction" && call.agent === next.agent && toBilledCall(call, models)) || [],
  );
  return billed.length > 0
    ? { cause: "full", tokensBefore: windowTokens({ passes: last.passes! }), billed }
    : undefined;
}

/** `stretches` and `entries` are one agent's. A stretch that was recorded as figures alone has no blocks. */
export function buildRecordedTimeline(
  recording: Recording,
  stretches: readonly CallSequence[],
  entries: readonly ProxyEntry[],
  { models, counts }: { readonly models: ModelTable; readonly counts: (call: Call) => boolean },
): Timeline {
  const billed = stretches.flat();
  const modelsAsServed: ModelTable = (id) => resolveWireModel(billed[0]?.format ?? "messages", id, models);
  const texts = new Map<Block, BlockText | undefined>();
  // A request's figures do not say how much of it is prefix, but one that follows a cut reads just that.
  const afterCut = billed.find(({ cut }) => cut)?.passes?.[0]?.read || Infinity;
  const windows = stretches.map((stretch, i): RecordedWindow => {
    const first = stretch[0]!;
    const last = stretch.at(-1)!;
    const model = modelsAsServed(last.served ?? last.model);
    const before = stretches[i - 1]?.at(-1);
    const summary = before && findSummaryBetween(recording, before, first, models);
    const wentBack = before && !summary && before.era === first.era && first.step! <= before.step!;
    const earlier = wentBack ? billed.slice(0, billed.indexOf(first)) : [];
    const rewoundTo = earlier.findLast(({ era, step }) => era === first.era && step! < first.step!)?.id;
    if (!last.body) {
      const calls = stretch.map((call) => toBilledCall(call, models));
      const prefixTokens = Math.min(afterCut, windowTokens({ passes: billed[0]!.passes! }));
      return {
        conversation: { blocks: [], calls, model, stepOf: () => 0 },
        summary,
        rewoundTo,
        prefixTokens,
      };
    }
    const request = sentRequest(recording, last);
    for (const { bytes, blocks } of request.messages) {
      const message = parseMessage(bytes);
      for (const block of blocks)
        texts.set(block, readBlockText(block, blocks, valueAt(message, block.path), false));
    }
    return {
      conversation: toUnweighed(request, listStepBills(stretch, request, models), model),
      summary,
      rewoundTo,
    };
  });
  const happenings = findHappenings(billed, entries);
  if (recording.calls.some(({ kind }) => kind === "refresh"))
    for (const [i, { id = "" }] of billed.slice(1).entries()) {
      const refreshes = refreshesAfter(recording, billed[i]!).flatMap(
        (each) => toBilledCall(each, models) ?? [],
      );
      happenings.set(id, { ...happenings.get(id), refreshes });
    }
  return buildTimeline({ windows, models: modelsAsServed, texts, happenings, counts });
}
