// A translated session as an `OpenSession`.
import { eachString } from "../../base/json.ts";
import { once } from "../../base/remember.ts";
import { chargeKey } from "../../core/billing/charge.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { listUsd } from "../../core/billing/pricing.ts";
import { promptTokens, STANDARD_TERMS } from "../../core/billing/usage.ts";
import { sumTokens, type Block } from "../../core/conversation/conversation.ts";
import { isRecall } from "../../core/conversation/tools.ts";
import { billedPrefix, weigh, weighWindow } from "../../core/conversation/weights.ts";
import { RECALL_TOOL_TOKENS } from "../../core/cut/cost.ts";
import type { CutEvent } from "../../core/cut/cut-events.ts";
import { marksOf, type Marks } from "../../core/replay/needs.ts";
import { eraOf } from "../../core/replay/timeline.ts";
import type { LedgerEntry } from "../../store/content/ledger.ts";
import type { OpenSession, OpenWindow } from "../client.ts";
import type { ContextAudit } from "../context-events.ts";
import { lifetimeIn, summaryOf } from "./billing.ts";
import { USUAL_PREFIX_TOKENS, dropsThinking, unweighedOf, valueOf, withCaches } from "./conversation.ts";
import type { Translated, Piece } from "./session.ts";

export function windowOf(translated: Translated, models: ModelTable): OpenWindow {
  const [stretch, table] = [translated.stretches.at(-1)!, withCaches(models)];
  const { conversation, window } = weighWindow(
    unweighedOf(stretch, translated.model, models),
    table,
    ({ calls }) =>
      calls[0]
        ? {}
        : {
            prefixTokens:
              translated.note?.prefixTokens ?? (calls.some(Boolean) ? undefined : USUAL_PREFIX_TOKENS),
          },
  );
  const { id, file: path, title, project, note, warnings } = translated;
  return {
    conversation,
    window,
    facts: { id, path, title, project, forkOf: note?.sourceId ?? null },
    summary: { ...summaryOf(translated, () => 0), tokens: window.totalTokens, basis: window.basis },
    warnings,
    read: (block) => valueOf(stretch.pieces, block),
  };
}

function marksIn(pieces: readonly Piece[], block: Block): Marks | undefined {
  if (block.kind === "thinking" || block.form !== "text") return undefined;
  const texts: string[] = [];
  eachString(block.kind === "call" ? block.call?.subject : valueOf(pieces, block), [], (text) =>
    texts.push(text),
  );
  return marksOf(texts.join("\n"));
}

function auditOf(translated: Translated, { window }: OpenWindow, models: ModelTable): ContextAudit {
  const events = translated.stretches.flatMap(({ compactedAt: at }) => {
    const last = translated.requests.findLast(({ endedAt, purpose }) => !purpose && endedAt <= (at ?? 0));
    if (at === undefined || !last) return [];
    const tokens = promptTokens(last.usage);
    const usage = { input: 0, write5m: 0, write1h: 0, output: 0, read: tokens };
    const usd =
      listUsd({ usage, webSearches: 0, model: last.model, terms: STANDARD_TERMS, at }, models) ?? null;
    return {
      key: `compaction ${chargeKey(last.id)}`,
      kind: "compaction",
      at,
      tokens,
      usd,
      basis: "modelled",
      detail: "",
    } as const;
  });
  const everRead = sumTokens(
    weigh(
      unweighedOf({ pieces: [...translated.pieces], kept: 0 }, translated.model, models),
      withCaches(models),
    ).conversation.blocks,
  );
  const size = {
    liveTokens: window.totalTokens,
    everReadTokens: Math.max(window.totalTokens, window.prefixTokens + everRead),
  };
  return { events, warnings: translated.warnings, size };
}

/** A cut takes effect with the first request that ends after it. */
function cutEventsOf(
  translated: Translated,
  entries: readonly LedgerEntry[],
  models: ModelTable,
): CutEvent<LedgerEntry>[] {
  const events: CutEvent<LedgerEntry>[] = [];
  const waiting = [...entries];
  for (const stretch of translated.stretches) {
    const { conversation } = weigh(unweighedOf(stretch, translated.model, models), withCaches(models));
    const prefixTokens = translated.note?.prefixTokens ?? billedPrefix(conversation) ?? 0;
    const toolTokens = entries.some(({ kind }) => kind !== "fork") ? RECALL_TOOL_TOKENS : 0;
    const evidence = {
      headless: true,
      peakTokens: translated.requests.reduce((peak, { usage }) => Math.max(peak, promptTokens(usage)), 0),
    };
    if (events.length === 0)
      events.push({ kind: "start", prefixTokens, openingTokens: prefixTokens, toolTokens, evidence });
    else if (events.some(({ kind }) => kind === "call")) events.push({ kind: "compaction" });
    const endOf = new Map(translated.requests.map(({ id, endedAt }) => [id, endedAt]));
    const toolCalls = conversation.blocks.filter(({ kind }) => kind === "call");
    for (const [i, call] of conversation.calls.entries()) {
      if (!call) continue;
      while (waiting[0] && (waiting[0].kind === "fork" || Date.parse(waiting[0].at) <= endOf.get(call.id)!)) {
        const cut = waiting.shift()!;
        events.push({
          kind: "cut",
          cut,
          tokensBefore: cut.tokensBefore,
          contentTokens: cut.contentTokens,
          last: { at: translated.activeAt, model: call.model },
        });
      }
      const made = toolCalls.filter(({ step }) => step === i + 1);
      const detours = made.filter((block) => isRecall(block.call!)).map(() => "recall" as const);
      events.push({
        kind: "call",
        call,
        detours,
        onlyDetours: detours.length > 0 && detours.length === made.length,
      });
    }
  }
  return events;
}

export function openTranslated(
  read: () => Translated,
  models: ModelTable,
  forking: OpenSession["forking"],
): OpenSession {
  const translated = once(read);
  const window = once(() => windowOf(translated(), models));
  const table = withCaches(models);
  return {
    window,
    forking,
    eras: () =>
      translated().stretches.map((stretch) => {
        const { conversation } = weigh(unweighedOf(stretch, translated().model, models), table);
        return { conversation, prefixTokens: billedPrefix(conversation) ?? 0 };
      }),
    replay(counts) {
      const { stretches, model, pieces, warnings, windowTokens, note } = translated();
      const eras = stretches.flatMap((stretch) => {
        const conversation = unweighedOf(stretch, model, models);
        if (!conversation.calls.some(Boolean)) return [];
        // The autopilot leaves the thinking wherever the model does not bind it to the history.
        const blocks = conversation.blocks.filter(
          ({ kind }) => kind !== "thinking" || dropsThinking(conversation.model),
        );
        return eraOf(
          { ...conversation, blocks },
          {
            models: table,
            marks: (block) => marksIn(stretch.pieces, block),
            counts,
            prefixTokens: note?.prefixTokens,
          },
        );
      });
      const autopilot = {
        midTurn: !dropsThinking(table(model)),
        client: { windowTokens, idleTokens: Infinity },
      };
      return {
        eras,
        messages: pieces.length,
        warnings,
        end: { ...window(), ttl: lifetimeIn(translated()) },
        autopilot,
      };
    },
    audit: () => auditOf(translated(), window(), models),
    cutEvents: (entries) => [cutEventsOf(translated(), entries, models)],
  };
}
