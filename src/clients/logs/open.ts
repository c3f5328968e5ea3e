// A log as an `OpenSession`.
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
import type { Log, Piece } from "./log.ts";

export function windowOf(log: Log, models: ModelTable): OpenWindow {
  const [stretch, table] = [log.stretches.at(-1)!, withCaches(models)];
  const { conversation, window } = weighWindow(unweighedOf(stretch, log.model, models), table, ({ calls }) =>
    calls[0]
      ? {}
      : { prefixTokens: log.note?.prefixTokens ?? (calls.some(Boolean) ? undefined : USUAL_PREFIX_TOKENS) },
  );
  const { id, file: path, title, project, note, warnings } = log;
  return {
    conversation,
    window,
    facts: { id, path, title, project, forkOf: note?.sourceId ?? null },
    summary: { ...summaryOf(log, () => 0), tokens: window.totalTokens, basis: window.basis },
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

function auditOf(log: Log, { window }: OpenWindow, models: ModelTable): ContextAudit {
  const events = log.stretches.flatMap(({ compactedAt: at }) => {
    const last = log.requests.findLast(({ endedAt, purpose }) => !purpose && endedAt <= (at ?? 0));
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
    weigh(unweighedOf({ pieces: [...log.pieces], kept: 0 }, log.model, models), withCaches(models))
      .conversation.blocks,
  );
  const size = {
    liveTokens: window.totalTokens,
    everReadTokens: Math.max(window.totalTokens, window.prefixTokens + everRead),
  };
  return { events, warnings: log.warnings, size };
}

/** A cut takes effect with the first request that ends after it. */
function cutEventsOf(log: Log, entries: readonly LedgerEntry[], models: ModelTable): CutEvent<LedgerEntry>[] {
  const events: CutEvent<LedgerEntry>[] = [];
  const waiting = [...entries];
  for (const stretch of log.stretches) {
    const { conversation } = weigh(unweighedOf(stretch, log.model, models), withCaches(models));
    const prefixTokens = log.note?.prefixTokens ?? billedPrefix(conversation) ?? 0;
    const toolTokens = entries.some(({ kind }) => kind !== "fork") ? RECALL_TOOL_TOKENS : 0;
    const evidence = {
      headless: true,
      peakTokens: log.requests.reduce((peak, { usage }) => Math.max(peak, promptTokens(usage)), 0),
    };
    if (events.length === 0)
      events.push({ kind: "start", prefixTokens, openingTokens: prefixTokens, toolTokens, evidence });
    else if (events.some(({ kind }) => kind === "call")) events.push({ kind: "compaction" });
    const endOf = new Map(log.requests.map(({ id, endedAt }) => [id, endedAt]));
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
          last: { at: log.activeAt, model: call.model },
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

export function openLog(read: () => Log, models: ModelTable, forking: OpenSession["forking"]): OpenSession {
  const log = once(read);
  const window = once(() => windowOf(log(), models));
  const table = withCaches(models);
  return {
    window,
    forking,
    eras: () =>
      log().stretches.map((stretch) => {
        const { conversation } = weigh(unweighedOf(stretch, log().model, models), table);
        return { conversation, prefixTokens: billedPrefix(conversation) ?? 0 };
      }),
    replay(counts) {
      const { stretches, model, pieces, warnings, windowTokens, note } = log();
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
        end: { ...window(), ttl: lifetimeIn(log()) },
        autopilot,
      };
    },
    audit: () => auditOf(log(), window(), models),
    cutEvents: (entries) => [cutEventsOf(log(), entries, models)],
  };
}
