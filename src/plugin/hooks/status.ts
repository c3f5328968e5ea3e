// The text of `/lagan`.
import { sumTokens, type BlockKind } from "../../core/conversation/conversation.ts";
import { planCut } from "../../core/cut/cut.ts";
import { duration, percent, shortCount } from "../../base/figures.ts";
import { decide, type Policy, type Situation } from "../../core/cut/policy.ts";

export function statusText(policy: Policy, situation: Situation, hindrance: string | undefined): string {
  const { conversation, tokens, cache, advice } = situation;
  const of = (...kinds: BlockKind[]): string =>
    shortCount(sumTokens(conversation.blocks.filter(({ kind }) => kinds.includes(kind))));
  const { freedTokens } = planCut(conversation, policy.cut, advice);
  const { cut, explain } = decide(policy, situation);
  return [
    `Window: about ${shortCount(tokens)} tokens: ${of("call", "input", "result")} tool traffic, ${of("thinking")} thinking, ${of("prompt", "reply", "summary")} conversation.`,
    `Cache: ${cache.warm ? `warm for ${duration(cache.remainingMs)}` : "cold"}. Policy ${policy.name}, level ${policy.cut.level}${policy.midTurn ? ", mid-turn too" : ""}.`,
    `Next prompt: ${hindrance ?? `${cut ? "cut" : "no cut"}. ${explain()}`}`,
    freedTokens > 0
      ? `/lagan trim would free about ${shortCount(freedTokens)} (${percent(freedTokens, tokens)}) now.`
      : "There is nothing to cut yet.",
  ].join("\n");
}
