// Plays a session with `--keep-warm`: the policy of upkeep/keep-warm.ts gets each pause, and each choice of lifetime.
import { followsTtl } from "../billing/cache.ts";
import { metered } from "../billing/meter.ts";
import type { Ttl } from "../billing/usage.ts";
import type { ToolCall } from "../conversation/tools.ts";
import { decide, type Policy } from "../cut/policy.ts";
import { refreshIntervalMs } from "../upkeep/bet.ts";
import { mayChooseLifetime, type KeepWarm, type Waiting } from "../upkeep/keep-warm.ts";
import { waitAfter } from "../upkeep/pauses.ts";
import type { Account } from "./account.ts";
import { Simulator, type Scenario } from "./simulator.ts";
import type { Moment, Timeline } from "./timeline.ts";

/** The calls of the response before a request, which are among the blocks that this request adds. */
function callsBefore(next: Moment | undefined): Pick<ToolCall, "family">[] {
  // A summary hides that response. If no prompt came with the summary, some call was under way.
  if (next?.restart?.summary && next.added.length === 0) return [{ family: "" }];
  return next?.added.flatMap(({ kind, call }) => (kind === "call" && call ? call : [])) ?? [];
}

/** The window as the pause after the last request finds it. */
function describeWaiting(simulator: Simulator, isIdle: boolean, policy: Policy): Waiting {
  const situation = simulator.situation();
  const { conversation, cache } = situation;
  const cold = { ...situation, atPrompt: isIdle, cache: { ...cache, warm: false } };
  return {
    ...simulator.nextRefresh(isIdle),
    model: metered(conversation.model, policy.meter),
    ttl: cache.ttl,
    coldCutTokens: decide(policy, cold).cut?.freedTokens ?? 0,
  };
}

/**
 * Like `simulate`, for a timeline that is not empty, but `upkeep` refreshes the cache and chooses its lifetime. The
 * pause after the last request is played too, as if the client had been left open, so its refreshes are charged.
 */
export function playKeepingWarm(
  timeline: Timeline,
  scenario: Scenario,
  policy: Policy,
  upkeep: KeepWarm,
): Account {
  const chooseLifetime = (tokens: number, fixedTokens: number): Ttl =>
    upkeep.chooseLifetime(metered(simulator.conversation.model, policy.meter), tokens, fixedTokens);
  const chosen = mayChooseLifetime(policy.meter) ? { ...scenario, chooseLifetime } : scenario;
  const simulator = new Simulator(timeline, chosen);
  const { account } = simulator;
  for (const [i, moment] of timeline.entries()) {
    const { usd, cuts } = account;
    simulator.play(moment);
    const { call, counted, model } = moment;
    if (!counted || !followsTtl(model)) continue;
    const next = timeline[i + 1];
    const endsAt = next?.call.at ?? Infinity;
    const intervalMs = refreshIntervalMs(simulator.situation().cache.ttl);
    const calls = callsBefore(next);
    // Only a long pause is counted by its kind, and finding that can take a look through the whole window.
    const isLong = endsAt - call.at > refreshIntervalMs("5m");
    const wait = isLong ? waitAfter(calls, simulator.conversation.blocks) : "tool";
    upkeep.noteRequest({ at: call.at, usd: account.usd - usd, readTokens: simulator.readTokens, wait });
    if (account.cuts > cuts) upkeep.noteCut();

    const isIdle = calls.length === 0;
    let waiting: Waiting | undefined;
    for (let at = call.at + intervalMs; at < endsAt; at += intervalMs) {
      waiting ??= describeWaiting(simulator, isIdle, policy);
      if (!upkeep.wantsRefresh(waiting, at)) break;
      upkeep.noteRefresh(waiting, simulator.refresh(at, isIdle), at);
    }
  }
  upkeep.noteEnd();
  return account;
}
