// The text of `/lagan`.
import { sumTokens, type BlockKind } from "../../core/conversation/conversation.ts";
import { planCut } from "../../core/cut/cut.ts";
import { duration, percent, shortCount } from "../../base/figures.ts";
import { decide } from "../../core/cut/policy.ts";
import type { Host } from "./host.ts";
import { situationOf, type Agent } from "./agent.ts";
import { askHelper, type Settings } from "./settings.ts";

/** `hindrance` says why there can be no cut, whatever the policy would decide. */
export async function statusText(
  $: Host,
  agent: Agent,
  settings: Settings,
  hindrance: string | undefined,
): Promise<string> {
  const { policy, setup } = settings;
  // The transcript has every request's bill, where the hooks know only the last. The status line reads it too.
  const { transcriptPath: transcript } = await $.session.info();
  const forecast = await askHelper($, setup, "forecast", { transcript, options: policy.cut });
  agent.prefixTokens ??= forecast?.prefixTokens;
  const situation = await situationOf($, agent, settings, true);
  const { conversation, tokens, cache, advice } = situation;
  const of = (...kinds: BlockKind[]): string =>
    shortCount(sumTokens(conversation.blocks.filter(({ kind }) => kinds.includes(kind))));
  const { freedTokens } = forecast ?? planCut(conversation, policy.cut, advice);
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
