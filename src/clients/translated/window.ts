// A translated session's present window, weighed, and what its compactions took out of it.
import { chargeKey } from "../../core/billing/charge.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { promptTokens } from "../../core/billing/usage.ts";
import { sumTokens } from "../../core/conversation/conversation.ts";
import { weighConversation, weighWindow } from "../../core/conversation/weights.ts";
import type { OpenWindow } from "../client.ts";
import type { ContextAudit } from "../context-events.ts";
import { summariseWindow } from "./billing.ts";
import { USUAL_PREFIX_TOKENS, readBlocks, blockValue, withCaches } from "./conversation.ts";
import type { MessagePiece, Translated } from "./session.ts";

export const countPrompts = (pieces: readonly MessagePiece[]): number =>
  pieces.filter(({ opens }) => opens).length;

/** The size that `trim` gave for a fork, while nothing has been added to it or taken from it. */
function notedTokens({ note, requests, eras }: Translated): number | undefined {
  const prompts = countPrompts(eras.at(-1)!.pieces);
  return requests.length === 0 && (note?.prompts ?? prompts) === prompts ? note?.tokens : undefined;
}

export function openWindow(translated: Translated, models: ModelTable): OpenWindow {
  const era = translated.eras.at(-1)!;
  const unweighed = readBlocks(era, translated.model, models);
  const { conversation, window } = weighWindow(unweighed, withCaches(models), ({ calls }) => {
    // The first request's bill shows the prefix. A fork has no bill for the responses that it took over.
    if (calls[0]) return {};
    const usual = calls.some(Boolean) ? undefined : USUAL_PREFIX_TOKENS;
    return { prefixTokens: translated.note?.prefixTokens ?? usual, totalTokens: notedTokens(translated) };
  });
  const { id, file: path, title, project, note, warnings } = translated;
  return {
    conversation,
    window,
    facts: { id, path, title, project, forkOf: note?.sourceId ?? null },
    summary: { ...summariseWindow(translated, () => 0), tokens: window.totalTokens, basis: window.basis },
    warnings,
    read: (block) => blockValue(era.pieces, block),
  };
}

export function auditCompactions(
  translated: Translated,
  { window }: OpenWindow,
  models: ModelTable,
): ContextAudit {
  const events = translated.eras.flatMap(({ compactedAt: at }) => {
    const last = translated.requests.findLast(({ endedAt, purpose }) => !purpose && endedAt <= (at ?? 0));
    if (at === undefined || !last) return [];
    const tokens = promptTokens(last.usage);
    return {
      key: `compaction ${chargeKey(last.id)}`,
      kind: "compaction",
      at,
      tokens,
      worth: { model: last.model, promptTokens: tokens, at, read: tokens },
      basis: "modelled",
      detail: "",
    } as const;
  });
  const everything = readBlocks({ pieces: [...translated.pieces], kept: 0 }, translated.model, models);
  const everRead =
    window.prefixTokens + sumTokens(weighConversation(everything, withCaches(models)).conversation.blocks);
  const size = { liveTokens: window.totalTokens, everReadTokens: Math.max(window.totalTokens, everRead) };
  return { events, warnings: translated.warnings, size };
}
