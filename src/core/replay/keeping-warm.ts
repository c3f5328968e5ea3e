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

function waitingIn(simulator: Simulator, isIdle: boolean, policy: Policy): Waiting {
  const situation = simulator.situation();
  const { conversation, cache } = situation;
  const cold = { ...situation, atPrompt: isIdle, cache: { ...cache, warm: false } };
  return {
    ...simulator.refreshable(isIdle),
    model: metered(conversation.model, policy.meter),
    ttl: cache.ttl,
    coldCutTokens: decide(policy, cold).cut?.freedTokens ?? 0,
  };
}

/** The pause after the last request is played too, as if the client had been left open. */
export function playKeepingWarm(
  timeline: Timeline,
  scenario: Scenario,
  policy: Policy,
  upkeep: KeepWarm,
): Account {
  const chooseLifetime = (tokens: number, fixedTokens: number): Ttl =>
    upkeep.chooseLifetime(metered(simulator.conversation.model, policy.meter), tokens, fixedTokens);
  const simulator = new Simulator(
    timeline,
    mayChooseLifetime(policy.meter) ? { ...scenario, chooseLifetime } : scenario,
  );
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
    const wait =
      endsAt - call.at > refreshIntervalMs("5m") ? waitAfter(calls, simulator.conversation.blocks) : "tool";
    upkeep.noteRequest({ at: call.at, usd: account.usd - usd, readTokens: simulator.readTokens, wait });
    if (account.cuts > cuts) upkeep.noteCut();

    let waiting: Waiting | undefined;
    for (let at = call.at + intervalMs; at < endsAt; at += intervalMs) {
      waiting ??= waitingIn(simulator, calls.length === 0, policy);
      if (!upkeep.wantsRefresh(waiting, at)) break;
      upkeep.noteRefresh(waiting, simulator.refresh(at, calls.length === 0), at);
    }
  }
  upkeep.noteEnd();
  return account;
}
