// A translated session as a timeline, with its summaries, its refreshes, and lagan's cuts where they took effect.
import type { ModelTable } from "../../core/billing/models.ts";
import { promptTokens, type Call } from "../../core/billing/usage.ts";
import type { Block } from "../../core/conversation/conversation.ts";
import type { PastSummary } from "../../core/cut/summary.ts";
import type { BlockText } from "../../core/replay/needs.ts";
import { timelineOf, type Happenings, type RecordedCut, type Timeline } from "../../core/replay/timeline.ts";
import type { LedgerEntry } from "../../store/content/ledger.ts";
import { readText, recordedCut } from "../timelines.ts";
import { callFor, dropsThinking, unweighedOf, valueOf, withCaches } from "./conversation.ts";
import type { Stretch, Translated } from "./session.ts";

/** The requests that made a summary are those since the last step before it. */
function summaryOf(
  { requests }: Translated,
  { pieces, kept, compactedAt }: Stretch,
  models: ModelTable,
): PastSummary | undefined {
  if (compactedAt === undefined) return undefined;
  const next = pieces.slice(kept).find(({ response }) => response?.request && !response.request.purpose)
    ?.response?.request;
  const before = requests.slice(
    0,
    Math.max(
      0,
      requests.findIndex(({ id }) => id === next?.id),
    ),
  );
  const lastStep = before.findLastIndex(({ purpose }) => !purpose);
  if (lastStep < 0) return undefined;
  const billed = before
    .slice(lastStep)
    .flatMap((request) => (request.purpose === "compaction" ? callFor(request, models) : []));
  const { usage } = before[lastStep]!;
  return {
    cause: "full",
    tokensBefore: promptTokens(usage) + usage.output,
    billed: billed.length > 0 ? billed : undefined,
  };
}

/** A cut takes effect with the first request that ends after it. */
function happeningsIn(
  { requests, pieces }: Translated,
  entries: readonly LedgerEntry[],
  models: ModelTable,
): Map<string, Happenings> {
  const happenings = new Map<string, Happenings>();
  const waiting = [...entries];
  // A fork's own requests follow the responses that it took over, which have none.
  const firstOwn = pieces.findIndex(({ response }) => response?.request);
  const inherited = pieces.slice(0, firstOwn).findLast(({ response }) => response);
  const after = inherited && { at: inherited.at, model: inherited.response!.model };
  let refreshes: Call[] = [];
  /** What the cuts that are repeated on each request take out, and the last request's size. */
  let standingTokens = 0;
  let lastTokens = 0;
  for (const request of requests) {
    if (request.purpose === "refresh") refreshes.push(callFor(request, models));
    if (request.purpose === "compaction") standingTokens = 0;
    if (request.purpose) continue;
    const cuts: RecordedCut[] = [];
    while (waiting[0] && (waiting[0].kind === "fork" || Date.parse(waiting[0].at) <= request.endedAt)) {
      const entry = waiting.shift()!;
      cuts.push(recordedCut(entry, after));
      if (entry.kind !== "fork") standingTokens += entry.tokensBefore - entry.tokensAfter;
    }
    // Without lagan the client sends all of that again, and so reads little of what it had cached.
    const tokens = promptTokens(request.usage);
    const isBack =
      cuts.length === 0 &&
      standingTokens > 0 &&
      tokens - lastTokens > standingTokens * 0.7 &&
      request.usage.read < lastTokens * 0.9;
    if (isBack) standingTokens = 0;
    happenings.set(request.id, {
      ...(cuts.length > 0 && { cuts }),
      refreshes,
      changesTools: request.changesTools,
      stillCutShare: isBack ? 0 : undefined,
    });
    refreshes = [];
    lastTokens = tokens;
  }
  return happenings;
}

export function timelineIn(
  translated: Translated,
  entries: readonly LedgerEntry[],
  { models, counts }: { readonly models: ModelTable; readonly counts: (call: Call) => boolean },
): Timeline {
  const texts = new Map<Block, BlockText | undefined>();
  const summarising = new Set(translated.requests.flatMap(({ id, purpose }) => (purpose ? id : [])));
  const windows = (translated.firstSent?.() ?? translated.stretches).map((stretch) => {
    const whole = unweighedOf(stretch, translated.model, models);
    // The autopilot leaves the thinking wherever the model does not bind it to the history.
    const blocks = whole.blocks.filter(({ kind }) => kind !== "thinking" || dropsThinking(whole.model));
    for (const [i, block] of blocks.entries()) {
      let end = i + 1;
      while (blocks[end]?.source === block.source) end++;
      texts.set(
        block,
        readText(block, blocks.slice(i, end), valueOf(stretch.pieces, block), entries.length > 0),
      );
    }
    // A summary that is recorded as a response is billed with that summary, and is no step.
    const calls = whole.calls.map((call) => (call && summarising.has(call.id) ? undefined : call));
    const prefixTokens = translated.note?.prefixTokens;
    return {
      conversation: { ...whole, blocks, calls },
      prefixTokens,
      summary: summaryOf(translated, stretch, models),
    };
  });
  const happenings = happeningsIn(translated, entries, models);
  return timelineOf({ windows, models: withCaches(models), texts, happenings, counts });
}
