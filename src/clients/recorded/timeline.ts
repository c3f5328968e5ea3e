// One agent's requests in a recording as a timeline, with the proxy's cuts where they took effect.
import { valueAt } from "../../base/json.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { windowTokens, type Call } from "../../core/billing/usage.ts";
import type { Block } from "../../core/conversation/conversation.ts";
import type { PastSummary } from "../../core/cut/summary.ts";
import type { BlockText } from "../../core/replay/needs.ts";
import {
  timelineOf,
  type Happenings,
  type RecordedWindow,
  type Timeline,
} from "../../core/replay/timeline.ts";
import type { ProxyEntry } from "../../store/content/ledger.ts";
import { parseMessage } from "../../wire/message.ts";
import { readText, recordedCut } from "../timelines.ts";
import { callOf, modelOn, unweighed } from "../../recordings/conversation.ts";
import { callsOf, refreshesAfter, sentRequest, type Stretch } from "../../recordings/eras.ts";
import type { RecordedCall } from "../../recordings/recorded-call.ts";
import type { Recording } from "../../recordings/recordings.ts";

/** A marker that lagan adds or moves changes the size a little too. */
const withheld = ({ sizeBytes, sentBytes = sizeBytes }: RecordedCall): number =>
  Math.max(0, Math.round((sizeBytes - sentBytes) / 256));

/** An entry counts from the first billed request that carried it. */
function happeningsIn(
  billed: readonly RecordedCall[],
  entries: readonly ProxyEntry[],
): Map<string, Happenings> {
  const unseen = new Map(entries.map((entry) => [entry.key, entry]));
  const happenings = new Map<string, Happenings>();
  for (const [i, recorded] of entries.length > 0 ? billed.entries() : []) {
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

function summaryBetween(
  recording: Recording,
  last: RecordedCall,
  next: RecordedCall,
  models: ModelTable,
): PastSummary | undefined {
  const { calls } = recording;
  const between = calls.slice(calls.indexOf(last), calls.indexOf(next));
  const billed = between.flatMap(
    (call) => (call.kind === "compaction" && call.agent === next.agent && callOf(call, models)) || [],
  );
  return billed.length > 0
    ? { cause: "full", tokensBefore: windowTokens({ passes: last.passes! }), billed }
    : undefined;
}

/** `stretches` and `entries` are one agent's. A stretch that was recorded as figures alone has no blocks. */
export function timelineIn(
  recording: Recording,
  stretches: readonly Stretch[],
  entries: readonly ProxyEntry[],
  { models, counts }: { readonly models: ModelTable; readonly counts: (call: Call) => boolean },
): Timeline {
  const billed = stretches.flat();
  const on: ModelTable = (id) => modelOn(billed[0]?.format ?? "messages", id, models);
  const texts = new Map<Block, BlockText | undefined>();
  // A request's figures do not say how much of it is prefix, but one that follows a cut reads just that.
  const afterCut = billed.find(({ cut }) => cut)?.passes?.[0]?.read || Infinity;
  const windows = stretches.map((stretch, i): RecordedWindow => {
    const first = stretch[0]!;
    const last = stretch.at(-1)!;
    const model = on(last.served ?? last.model);
    const before = stretches[i - 1]?.at(-1);
    const summary = before && summaryBetween(recording, before, first, models);
    const wentBack = before && !summary && before.era === first.era && first.step! <= before.step!;
    const rewoundTo = wentBack
      ? billed
          .slice(0, billed.indexOf(first))
          .findLast(({ era, step }) => era === first.era && step! < first.step!)?.id
      : undefined;
    if (!last.body) {
      const conversation = {
        blocks: [],
        calls: stretch.map((call) => callOf(call, models)),
        model,
        stepOf: () => 0,
      };
      return {
        conversation,
        summary,
        rewoundTo,
        prefixTokens: Math.min(afterCut, windowTokens({ passes: billed[0]!.passes! })),
      };
    }
    const request = sentRequest(recording, last);
    for (const { bytes, blocks } of request.messages) {
      const message = parseMessage(bytes);
      for (const block of blocks)
        texts.set(block, readText(block, blocks, valueAt(message, block.path), false));
    }
    return { conversation: unweighed(request, callsOf(stretch, request, models), model), summary, rewoundTo };
  });
  const happenings = happeningsIn(billed, entries);
  if (recording.calls.some(({ kind }) => kind === "refresh"))
    for (const [i, { id = "" }] of billed.slice(1).entries()) {
      const refreshes = refreshesAfter(recording, billed[i]!).flatMap((each) => callOf(each, models) ?? []);
      happenings.set(id, { ...happenings.get(id), refreshes });
    }
  return timelineOf({ windows, models: on, texts, happenings, counts });
}
