// A translated session as an `OpenSession`.
import { once } from "../../base/remember.ts";
import { chargeKey } from "../../core/billing/charge.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { promptTokens } from "../../core/billing/usage.ts";
import { sumTokens } from "../../core/conversation/conversation.ts";
import { billedPrefix, weigh, weighWindow } from "../../core/conversation/weights.ts";
import type { OpenSession, OpenWindow } from "../client.ts";
import type { ContextAudit } from "../context-events.ts";
import { lifetimeIn, summaryOf } from "./billing.ts";
import { USUAL_PREFIX_TOKENS, dropsThinking, unweighedOf, valueOf, withCaches } from "./conversation.ts";
import type { Piece, Summarising, Translated } from "./session.ts";
import { timelineIn } from "./timeline.ts";

export const promptsIn = (pieces: readonly Piece[]): number => pieces.filter(({ opens }) => opens).length;

/** The size that `trim` gave for a fork, while nothing has been added to it or taken from it. */
function notedTokens({ note, requests, stretches }: Translated): number | undefined {
  const prompts = promptsIn(stretches.at(-1)!.pieces);
  return requests.length === 0 && (note?.prompts ?? prompts) === prompts ? note?.tokens : undefined;
}

export function windowOf(translated: Translated, models: ModelTable): OpenWindow {
  const { conversation, window } = weighWindow(
    unweighedOf(translated.stretches.at(-1)!, translated.model, models),
    withCaches(models),
    ({ calls }) => {
      if (calls[0]) return {};
      const usual = calls.some(Boolean) ? undefined : USUAL_PREFIX_TOKENS;
      return { prefixTokens: translated.note?.prefixTokens ?? usual, totalTokens: notedTokens(translated) };
    },
  );
  const stretch = translated.stretches.at(-1)!;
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

function auditOf(translated: Translated, { window }: OpenWindow, models: ModelTable): ContextAudit {
  const events = translated.stretches.flatMap(({ compactedAt: at }) => {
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

export function openTranslated(
  dialect: Summarising,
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
      (translated().firstSent?.() ?? translated().stretches).map((stretch) => {
        const { conversation } = weigh(unweighedOf(stretch, translated().model, models), table);
        return { conversation, prefixTokens: billedPrefix(conversation) ?? 0 };
      }),
    replay(counts, cuts = []) {
      const session = translated();
      const model = table(session.model);
      return {
        timeline: timelineIn(session, cuts, { models, counts }),
        messages: session.pieces.length,
        warnings: session.warnings,
        end: { ...window(), ttl: lifetimeIn(session) },
        summariser: dialect.summariser(model, session),
        autopilot: { midTurn: !dropsThinking(model) },
      };
    },
    audit: () => auditOf(translated(), window(), models),
  };
}
