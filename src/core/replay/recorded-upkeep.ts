// Adds upkeep to a timeline: the refreshes that `--keep-warm` really made, and the cache lifetimes that it chose.
// lagan's own journal has these, and no client's record does.
import { writtenTtl, type Call, type Ttl, type Usage } from "../billing/usage.ts";
import type { Moment, Timeline } from "./timeline.ts";

interface RecordedRefresh {
  readonly at: number;
  readonly model: string;
  readonly usage: Usage;
}

/** From `at` on, requests asked for `ttl` where the client alone would have asked for `clientTtl`. */
interface LifetimeChoice {
  readonly at: number;
  readonly ttl: Ttl;
  readonly clientTtl: Ttl;
}

/** One agent's, each in order of time. */
interface RecordedUpkeep {
  readonly refreshes: readonly RecordedRefresh[];
  readonly choices: readonly LifetimeChoice[];
}

export const hasUpkeep = (timeline: Timeline): boolean =>
  timeline.some(({ keptWarm, clientTtl }) => keptWarm !== undefined || clientTtl !== undefined);

/**
 * The lifetime that the client alone would have asked for, if a request at `at` had `ttl` by lagan's choice. A transcript
 * dates a request a moment before the plugin hears of it, so any choice of `ttl` before the next one, at `until`, counts.
 */
function findClientTtl({ choices }: RecordedUpkeep, ttl: Ttl, at: number, until: number): Ttl | undefined {
  const standing = choices.findLastIndex((each) => each.at <= at);
  const choice = choices.slice(Math.max(0, standing)).findLast((each) => each.at < until && each.ttl === ttl);
  return choice?.clientTtl === ttl ? undefined : choice?.clientTtl;
}

/** The timeline with `keptWarm` and `clientTtl` set for each request. The one given is not changed. */
export function withUpkeep(timeline: Timeline, upkeep: RecordedUpkeep): Timeline {
  const { refreshes, choices } = upkeep;
  if (refreshes.length + choices.length === 0) return timeline;
  const copies = new Map<Moment | undefined, Moment>();
  let ttl: Ttl = "5m";
  let placed = 0;
  let followsRefresh = false;
  for (const [i, moment] of timeline.entries()) {
    const { call } = moment;
    const until = timeline[i + 1]?.call.at ?? Infinity;
    ttl = writtenTtl(call) ?? ttl;
    const keptWarm: Call[] = [];
    for (; placed < refreshes.length && refreshes[placed]!.at < until; placed++) {
      const { at, model, usage } = refreshes[placed]!;
      const { terms } = call;
      keptWarm.push({ id: `refresh ${at}`, model, at, terms, passes: [usage], thinkingTokens: undefined });
    }
    copies.set(moment, {
      ...moment,
      rewoundTo: copies.get(moment.rewoundTo),
      clientTtl: findClientTtl(upkeep, ttl, call.at, until),
      keptWarm: keptWarm.length > 0 ? keptWarm : undefined,
      // The proxy records lagan's refreshes too, and cannot tell them from a client's own.
      ...(followsRefresh && { refreshes: [] }),
    });
    followsRefresh = keptWarm.length > 0;
  }
  return [...copies.values()];
}
