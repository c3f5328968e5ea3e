// Tells `lagan audit` what the client took out of one transcript's window, and how much that was.
//
// There are two kinds of evidence. A removal (removals.ts) is on record: a compaction, or a result that was cleared,
// capped or moved to a file. The record seldom gives a size, so that comes from the blocks that were there before.
// A shrink shows only in the bills: a request whose prompt is smaller than the window before it, with no removal in
// between. Each becomes a `ContextEvent`, whose `key` is the same in every fork of the session.
//
// It also works out how large the window would be if nothing had ever left it.
import { shortCount } from "../../../base/figures.ts";
import { headline } from "../../../base/text.ts";
import { chargeKey } from "../../../core/billing/charge.ts";
import { SMALL_WINDOW, type ModelTable } from "../../../core/billing/models.ts";
import { promptTokens, windowTokens } from "../../../core/billing/usage.ts";
import {
  isCut,
  originalBlock,
  sumTokens,
  type Block,
  type Conversation,
} from "../../../core/conversation/conversation.ts";
import { groupByStep } from "../../../core/conversation/weights.ts";
import { OLD_INDEX_LABEL } from "../../../core/cut/old-cuts.ts";
import { MOVED } from "../../../core/move/frame.ts";
import { reread, type ContextAudit, type ContextEvent, type ContextEventKind } from "../../context-events.ts";
import { listEras } from "./chain.ts";
import type { FoundRemoval } from "./removals.ts";
import { billedTokens, type Row } from "./rows.ts";
import { weighChain, type Session } from "./session.ts";
import type { Transcript } from "./transcript.ts";

/** Smaller falls are reminders that came and went. */
const MIN_SHRINK_TOKENS = 2000;
/** The client compacts about 33k below its limit, so a compaction between this and 200k points to a limit of 200k. */
const SMALL_WINDOW_COMPACTS_FROM = 150_000;
/** A compaction's summary comes within this many rows of its boundary. */
const MAX_ROWS_TO_SUMMARY = 20;

/** The shrinks of one era. `explained` has the indexes of the rows at which a removal is on record. */
function findShrinks(conversation: Conversation, explained: readonly number[]): ContextEvent[] {
  const { calls, model } = conversation;
  const steps = groupByStep(conversation);
  return calls.flatMap((call, i): ContextEvent | [] => {
    const previous = calls[i - 1];
    if (!call || previous?.model !== call.model) return [];
    const before = windowTokens(previous);
    const tokens = before - promptTokens(call.passes[0]!);
    const fromRow = steps[i]?.[0]?.source ?? 0;
    const toRow = steps[i + 1]?.[0]?.source ?? 0;
    if (tokens < MIN_SHRINK_TOKENS || explained.some((row) => row > fromRow && row < toRow)) return [];
    const dropsThinking = !model.keepsThinking && steps[i]?.some(({ kind }) => kind === "prompt");
    const cause = dropsThinking ? "; this model drops thinking at each prompt" : " with no compaction";
    return {
      key: `shrank ${chargeKey(call.id)}`,
      kind: "window-shrank",
      at: call.at,
      tokens,
      worth: reread(tokens, model.id),
      basis: "modelled",
      detail: `${shortCount(before)} to ${shortCount(before - tokens)}${cause}`,
    };
  });
}

/** What is needed to put a size to a removal. */
interface Sizes {
  readonly rows: readonly Row[];
  /** Each block that was ever in the window, to a copy with its weight in the last era that held it. */
  readonly weighed: ReadonlyMap<Block, Block>;
  /** By the id of its tool call: the largest that a result has been, and that call. */
  readonly results: ReadonlyMap<string, Pick<Block, "tokens" | "call">>;
}

function measureResults(rows: readonly Row[], weighed: Sizes["weighed"]): Sizes["results"] {
  const results = new Map<string, Pick<Block, "tokens" | "call">>();
  for (const { blocks } of rows)
    for (const { toolUseId } of blocks) {
      if (toolUseId === undefined) continue;
      const parts = blocks.filter((block) => block.toolUseId === toolUseId);
      const { form, call } = weighed.get(parts[0]!) ?? parts[0]!;
      const tokens = form === "stub" ? 0 : sumTokens(parts.flatMap((part) => weighed.get(part) ?? []));
      const known = results.get(toolUseId);
      results.set(toolUseId, { tokens: Math.max(tokens, known?.tokens ?? 0), call: known?.call ?? call });
    }
  return results;
}

/** Whether the rows after a boundary, up to the next billed response, hold what one of lagan's cuts leaves. */
function isPluginCut(rows: readonly Row[], boundary: Row): boolean {
  for (const { response, blocks } of rows.slice(boundary.index + 1)) {
    if (response?.usage) break;
    if (blocks.some((block) => isCut(block) || block.kind === "log" || block.label === OLD_INDEX_LABEL))
      return true;
  }
  return false;
}

/** Usually one event, and none for lagan's own doing. Earlier thinking counts from the row `thinkingFrom`. */
function describeRemoval(
  { removal, key, row, at }: FoundRemoval,
  thinkingFrom: number,
  { rows, weighed, results }: Sizes,
  models: ModelTable,
): ContextEvent[] {
  const responses = rows.filter(({ response, sidechain }) => response && sidechain === row.sidechain);
  const earlier = responses.filter(({ index }) => index < row.index);
  // A transcript can begin with its compaction.
  const model = models((earlier.at(-1) ?? responses[0])?.response?.model ?? "");
  const peakTokens = findPeak(
    earlier.filter(({ response }) => models(response!.model).id === model.id),
  ).tokens;
  const event = (kind: ContextEventKind, tokens: number, detail: string): ContextEvent => ({
    key: kind === removal.kind ? key : `${kind} ${key}`,
    kind,
    at,
    tokens,
    worth: reread(tokens, model.id),
    basis: "estimated",
    detail,
  });
  /** A sign of a 200k limit is an event only where this model's window has been larger. */
  function limitFell(sign: string): ContextEvent[] {
    const detail = `${sign}, after a window of ${shortCount(peakTokens)}`;
    return peakTokens > SMALL_WINDOW ? [{ ...event("window-limit-fell", 0, detail), worth: null }] : [];
  }

  switch (removal.kind) {
    case "result-cleared":
    case "result-capped":
    case "result-moved": {
      const { call, tokens = 0 } = results.get(removal.toolUseId) ?? {};
      const lost = removal.units === undefined ? tokens : Math.round(removal.units * model.tokenScale);
      const what = headline(`${call?.name ?? "a result"} ${call?.subject ?? ""}`, 60);
      return [event(removal.kind, lost, lost === 0 ? `${what} (size not on record)` : what)];
    }
    case "thinking-stripped": {
      const thinking = [...weighed.values()].filter(
        ({ kind, source }) => kind === "thinking" && source >= thinkingFrom && source < row.index,
      );
      return [event(removal.kind, sumTokens(thinking), "all earlier thinking, after an API error")];
    }
    case "made-up-rate-limit":
      return [{ ...event(removal.kind, 0, `no request was sent: ${headline(removal.text, 50)}`), worth: 0 }];
    case "window-limit":
      return removal.limitTokens > SMALL_WINDOW
        ? []
        : limitFell(`refused above ${shortCount(removal.limitTokens)}`);
    case "compaction": {
      const { trigger, preTokens } = removal;
      const summary = rows
        .slice(row.index, row.index + MAX_ROWS_TO_SUMMARY)
        .flatMap(({ blocks }) => blocks)
        .find(({ kind }) => kind === "summary");
      // A move from another client, and the plugin's cut, leave a boundary too. The cut shows as the miss that it causes.
      if (summary ? summary.label === MOVED : isPluginCut(rows, row)) return [];
      const output = (summary && weighed.get(summary)?.tokens) ?? 0;
      const detail = `${trigger}, ${summary ? `to a summary of ${shortCount(output)}` : "with no summary"}`;
      const worth = {
        model: model.id,
        promptTokens: preTokens,
        at,
        ...(summary && { read: preTokens, output }),
      };
      const isAtSmallLimit =
        trigger === "auto" && summary && preTokens > SMALL_WINDOW_COMPACTS_FROM && preTokens <= SMALL_WINDOW;
      return [
        { ...event("compaction", preTokens, detail), worth, basis: "modelled" },
        ...(isAtSmallLimit ? limitFell(`compacted at ${shortCount(preTokens)}`) : []),
      ];
    }
  }
}

/** The largest billed window among the rows, and the index of its row. */
function findPeak(rows: readonly Row[]): { tokens: number; index: number } {
  let peak = { tokens: 0, index: Infinity };
  for (const row of rows)
    if (billedTokens(row) > peak.tokens) peak = { tokens: billedTokens(row), index: row.index };
  return peak;
}

/** `removals` were collected as `transcript` was read, and `session` gives that same transcript's present window. */
export function auditContext(
  transcript: Transcript,
  removals: readonly FoundRemoval[],
  session: () => Session,
  models: ModelTable,
): ContextAudit {
  const { rows } = transcript;
  const explained = removals.flatMap(({ removal: { kind }, row }) =>
    kind === "result-cleared" || kind === "thinking-stripped" ? row.index : [],
  );
  const events: ContextEvent[] = [];
  const weighed = new Map<Block, Block>();
  for (const chain of listEras(transcript, transcript.warnings)) {
    const { conversation } = weighChain(chain, transcript, models);
    events.push(...findShrinks(conversation, explained));
    for (const block of conversation.blocks) weighed.set(originalBlock(block), block);
  }
  const sizes = { rows, weighed, results: measureResults(rows, weighed) };
  let thinkingFrom = 0;
  for (const found of removals) {
    events.push(...describeRemoval(found, thinkingFrom, sizes, models));
    const { kind } = found.removal;
    if (kind === "thinking-stripped" || kind === "compaction") thinkingFrom = found.row.index;
  }
  const warnings = transcript.warnings.list();

  // All that was ever read is at least the present window, at least the prefix with every block, and, as the prefix
  // can differ between eras, at least the largest window with every block that came after it.
  const readTokens = sumTokens(weighed.values());
  const { window, conversation } = session();
  for (const block of conversation.blocks) weighed.set(originalBlock(block), block);
  const peak = findPeak(rows.filter(({ sidechain }) => !sidechain));
  const everReadTokens = Math.max(
    window.totalTokens,
    window.prefixTokens + window.unattributedTokens + readTokens,
    peak.tokens + sumTokens([...weighed.values()].filter(({ source }) => source >= peak.index)),
  );
  return { events, size: { liveTokens: window.totalTokens, everReadTokens }, warnings };
}
