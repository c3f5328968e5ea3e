// The texts of `/lagan`.
import { inert, plural, showControls } from "../../base/text.ts";
import { readLog } from "../../core/cut/log-text.ts";
import { INDEX } from "../../core/cut/old-cuts.ts";
import { textOf } from "./view.ts";
import { meterOf } from "./quota.ts";
import { recall } from "./tools.ts";
import { isCut, sumTokens, type BlockKind } from "../../core/conversation/conversation.ts";
import { planCut } from "../../core/cut/cut.ts";
import { duration, percent, shortCount } from "../../base/figures.ts";
import { decide } from "../../core/cut/policy.ts";
import type { Host } from "./host.ts";
import { readView, situationOf, type Agent } from "./agent.ts";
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
  const live = planCut(conversation, policy.cut, advice).freedTokens;
  // Only the live conversation says whether there is anything to cut, as it does for the decision.
  const freedTokens = live > 0 ? forecast?.freedTokens || live : 0;
  const { cut, explain } = decide({ ...policy, meter: await meterOf($, settings) }, situation);
  return [
    `Window: about ${shortCount(tokens)} tokens: ${of("call", "input", "result", "log")} tool traffic, ${of("thinking")} thinking, ${of("prompt", "reply", "summary")} conversation.`,
    `Cache: ${cache.warm ? `warm for ${duration(cache.remainingMs)}` : "cold"}. Policy ${policy.name}, level ${policy.cut.level}${policy.midTurn ? ", mid-turn too" : ""}.`,
    `Next prompt: ${hindrance ?? `${cut ? "cut" : "no cut"}. ${explain(freedTokens || undefined)}`}`,
    freedTokens > 0
      ? `/lagan trim would free about ${shortCount(freedTokens)} (${percent(freedTokens, tokens)}) now.`
      : "There is nothing to cut yet.",
  ].join("\n");
}

const LISTED = 30;
const SHOWN_CHARS = 8000;

/** The latest logs and pointers in the window, each with its id. */
export async function listText($: Host, agent: Agent, settings: Settings): Promise<string> {
  const view = await readView($, agent, settings);
  const lines = view.conversation.blocks.flatMap((block) => {
    const calls = block.facts?.log?.calls;
    if (calls !== undefined) return `${readLog(textOf(view, block)).id}  log of ${plural(calls, "call")}`;
    const found =
      isCut(block) || block.label === INDEX ? /\[lagan:(\w+) ([^\]]*)\]/.exec(textOf(view, block)) : null;
    return found ? `${found[1]}  ${inert(found[2]!)}` : [];
  });
  if (lines.length === 0) return "Nothing has been cut from this conversation.";
  const more = lines.length > LISTED ? [`… and ${lines.length - LISTED} earlier`] : [];
  return [
    ...more,
    ...lines.slice(-LISTED),
    "/lagan recall ID shows one; a log has an id for each call.",
  ].join("\n");
}

/** `typed` is an id, the path of a file that was cut, or else a pattern to search for. */
export async function recallText($: Host, typed: string, settings: Settings): Promise<string> {
  if (typed === "")
    return "Use /lagan recall ID or PATH, or /lagan recall PATTERN to search. /lagan list has the ids.";
  const byId = /^(?:\[lagan:.*|(?:[0-9a-f]{6,64}(?:[\s,]+|$))+)$/is.test(typed);
  try {
    const search = (): ReturnType<typeof recall> => recall($, { pattern: typed }, settings);
    const answer = await (byId
      ? recall($, { id: typed }, settings)
      : recall($, { path: typed }, settings).catch(search));
    if (answer.text === "") return `That is an image. Save it with: lagan recall ${inert(typed)} > FILE`;
    const rest = answer.text.length > SHOWN_CHARS ? `\n… "lagan recall" in a shell prints all of it.` : "";
    return showControls(answer.text.slice(0, SHOWN_CHARS)) + rest;
  } catch (error) {
    return inert(error instanceof Error ? error.message : String(error));
  }
}
