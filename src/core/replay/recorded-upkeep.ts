// Adds to a timeline what `--keep-warm` really did, which no client's record shows.
import { writtenTtl, type Call, type Ttl, type Usage } from "../billing/usage.ts";
import type { Moment, Timeline } from "./timeline.ts";

interface Refresh {
  readonly at: number;
  readonly model: string;
  readonly usage: Usage;
}

/** From `at` on, requests asked for `ttl` where the client alone would have asked for `clientTtl`. */
interface Choice {
  readonly at: number;
  readonly ttl: Ttl;
  readonly clientTtl: Ttl;
}

/** One agent's, each in order of time. */
export interface RecordedUpkeep {
  readonly refreshes: readonly Refresh[];
  readonly choices: readonly Choice[];
}

export const hasUpkeep = (timeline: Timeline): boolean =>
  timeline.some(({ keptWarm, clientTtl }) => keptWarm !== undefined || clientTtl !== undefined);

/**
 * A transcript dates a request a moment before the plugin hears of it. So a choice that is made before the next
 * request counts for this one too, if this one was billed at the chosen lifetime.
 */
function clientTtlOf(call: Call, ttl: Ttl, until: number, choices: readonly Choice[]): Ttl | undefined {
  const standing = choices.findLastIndex(({ at }) => at <= call.at);
  const choice = choices.slice(Math.max(0, standing)).findLast((each) => each.at < until && each.ttl === ttl);
  return choice?.clientTtl === ttl ? undefined : choice?.clientTtl;
}

export function withUpkeep(timeline: Timeline, { refreshes, choices }: RecordedUpkeep): Timeline {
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
    for (; refreshes[placed] && refreshes[placed]!.at < until; placed++) {
      const { at, model, usage } = refreshes[placed]!;
      const { terms } = call;
      keptWarm.push({ id: `refresh ${at}`, model, at, terms, passes: [usage], thinkingTokens: undefined });
    }
    copies.set(moment, {
      ...moment,
      rewoundTo: copies.get(moment.rewoundTo),
      clientTtl: clientTtlOf(call, ttl, until, choices),
      keptWarm: keptWarm.length > 0 ? keptWarm : undefined,
      // The proxy records lagan's refreshes too, and cannot tell them from a client's own.
      ...(followsRefresh && { refreshes: [] }),
    });
    followsRefresh = keptWarm.length > 0;
  }
  return [...copies.values()];
}
