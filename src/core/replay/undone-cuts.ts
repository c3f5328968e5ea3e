// Takes lagan's real cuts back out of a record, for the scenario in which they were never made.
//
// The record has only pointers to what was cut, so no block is put back. The simulated request is just made larger.
// If a cut turned a request of 150k tokens into one of 60k, this one and all later ones are 90k larger than recorded.
import { promptTokens } from "../billing/usage.ts";
import type { SimulatedCache } from "./simulated-cache.ts";
import { hasThinking, type SimulatedSession } from "./simulated-session.ts";
import type { Moment } from "./timeline.ts";

/** Updates `session` and `cache` for the cuts that first took effect in `moment`. Call it for every request. */
export function undoCuts(session: SimulatedSession, cache: SimulatedCache, moment: Moment): void {
  const { cuts = [], stillCutShare = 1, changesTools, call, model, step } = moment;
  const { last, undone } = session;
  let tokens = (undone?.tokens ?? 0) * stillCutShare;
  // Most cuts rewrite the history. The others, such as the filter's, shorten a result before it is first sent.
  const rewrite = cuts.find(({ tokensBefore }) => tokensBefore !== undefined);
  for (const cut of cuts) if (cut.tokensBefore === undefined) tokens += cut.contentTokens;
  if (rewrite) {
    const before = last?.moment.call ?? rewrite.after;
    const isSameModel = before?.model === call.model;
    // Another model would not have been sent the thinking either, and counts the rest differently.
    tokens += isSameModel ? rewrite.tokensBefore! - promptTokens(call.passes[0]!) : rewrite.contentTokens;
    // A fork's record begins with its cut. Without the cut, it would have found the cache that its source left.
    if (!last && isSameModel) cache.entries.record(step - 1, rewrite.tokensBefore!, before.at, model.id);
    if (!last) cache.learnFrom(moment);
    session.recordLostThinking ||= !last || hasThinking(session);
  }
  // Each of these made the recorded request miss the cache, and none would have happened.
  if (rewrite || stillCutShare < 1 || changesTools) cache.ignoresRecord = true;
  session.extraTokens += tokens - (undone?.tokens ?? 0);
  // Savings are booked to the latest cut, but one that kept the cache does not take over from one that rewrote it.
  const followsRewrite = undone?.cut.tokensBefore !== undefined;
  const cut = rewrite ?? (followsRewrite ? undone.cut : (cuts.at(-1) ?? undone?.cut));
  session.undone = cut && { cut, tokens };
}
