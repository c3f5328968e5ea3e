// A translated session as a timeline, with its summaries, its refreshes, and lagan's cuts where they took effect.
import type { ModelTable } from "../../core/billing/models.ts";
import { promptTokens, type Call } from "../../core/billing/usage.ts";
import type { Block } from "../../core/conversation/conversation.ts";
import type { PastSummary } from "../../core/cut/summary.ts";
import type { BlockText } from "../../core/replay/needs.ts";
import {
  buildTimeline,
  type Happenings,
  type RecordedCut,
  type Timeline,
} from "../../core/replay/timeline.ts";
import type { LedgerEntry } from "../../store/content/ledger.ts";
import { readBlockText, recordedCut } from "../timelines.ts";
import { toCall, dropsThinking, readBlocks, blockValue, withCaches } from "./conversation.ts";
import type { ApiRequest, PieceEra, Translated } from "./session.ts";

/** A session was resumed without lagan if a request grew by this share of what was cut, and read less of the cache. */
const REGROWN_SHARE = 0.7;
const CACHE_HIT_SHARE = 0.9;

/** The summary that began an era. The requests that made it lie between the last step before it and the first after. */
function findSummary({ requests }: Translated, era: PieceEra, models: ModelTable): PastSummary | undefined {
  if (era.compactedAt === undefined) return undefined;
  const isStep = (request: ApiRequest | undefined): boolean => request !== undefined && !request.purpose;
  const opening = era.pieces.slice(era.kept).find(({ response }) => isStep(response?.request));
  const firstAfter = requests.findIndex(({ id }) => id === opening?.response?.request?.id);
  const lastBefore = requests.findLastIndex((request, i) => i < firstAfter && isStep(request));
  if (lastBefore < 0) return undefined;
  const billed = requests
    .slice(lastBefore, firstAfter)
    .flatMap((request) => (request.purpose === "compaction" ? toCall(request, models) : []));
  const { usage } = requests[lastBefore]!;
  const tokensBefore = promptTokens(usage) + usage.output;
  return { cause: "full", tokensBefore, billed: billed.length > 0 ? billed : undefined };
}

/**
 * What happened before each step, by its request's id. A cut takes effect with the first request that ends after
 * it.
 */
function listHappenings(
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
    if (request.purpose === "refresh") refreshes.push(toCall(request, models));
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
    const hasRegrown = standingTokens > 0 && tokens - lastTokens > standingTokens * REGROWN_SHARE;
    const isBack = cuts.length === 0 && hasRegrown && request.usage.read < lastTokens * CACHE_HIT_SHARE;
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

export function translateTimeline(
  translated: Translated,
  entries: readonly LedgerEntry[],
  models: ModelTable,
  counts: (call: Call) => boolean,
): Timeline {
  const texts = new Map<Block, BlockText | undefined>();
  const summarising = new Set(translated.requests.flatMap(({ id, purpose }) => (purpose ? id : [])));
  const windows = (translated.firstSent?.() ?? translated.eras).map((era) => {
    const whole = readBlocks(era, translated.model, models);
    // The autopilot leaves the thinking wherever the model does not bind it to the history.
    const blocks = whole.blocks.filter(({ kind }) => kind !== "thinking" || dropsThinking(whole.model));
    for (const [i, block] of blocks.entries()) {
      let end = i + 1;
      while (blocks[end]?.source === block.source) end++;
      const value = blockValue(era.pieces, block);
      texts.set(block, readBlockText(block, blocks.slice(i, end), value, entries.length > 0));
    }
    // A summary that is recorded as a response is billed with that summary, and is no step.
    const calls = whole.calls.map((call) => (call && summarising.has(call.id) ? undefined : call));
    const summary = findSummary(translated, era, models);
    return {
      conversation: { ...whole, blocks, calls },
      prefixTokens: translated.note?.prefixTokens,
      summary,
    };
  });
  const happenings = listHappenings(translated, entries, models);
  return buildTimeline({ windows, models: withCaches(models), texts, happenings, counts });
}
