// What each of lagan's real cuts saved: the session is simulated without them, and its real bill is subtracted.
// The cuts' own rewrites and detours are in the real bill alone, so a saving is net of both, and can be negative.
import { usdOf } from "../billing/pricing.ts";
import { promptTokens, windowTokens } from "../billing/usage.ts";
import { assumedPrices, usageOf } from "../cut/cost.ts";
import type { Summariser } from "../cut/summary.ts";
import { Simulator } from "./simulator.ts";
import type { Moment, Timeline } from "./timeline.ts";

export interface CutOutcome {
  /** Billed windows; null where there was no such request. */
  readonly windowBefore: number | null;
  readonly windowAfter: number | null;
  /** The requests from this cut to the next, and their figures. */
  requests: number;
  recalls: number;
  /** Files read and commands run again, for the very output that was cut. */
  repeats: number;
  refusedEdits: number;
  /** The client's modelled summaries, less those that happened all the same. */
  summariesAvoided: number;
  billedUsd: number;
  savedUsd: number;
  priced: boolean;
}

const COUNTS = { recall: "recalls", repeat: "repeats", "refused edit": "refusedEdits" } as const;

/** Of a cut between two requests, before any difference is booked to it. */
export function newOutcome(before: Moment | undefined, after?: Moment): CutOutcome {
  return {
    windowBefore: before ? windowTokens(before.call) : null,
    windowAfter: after ? promptTokens(after.call.passes[0]!) : null,
    requests: 0,
    recalls: 0,
    repeats: 0,
    refusedEdits: 0,
    summariesAvoided: 0,
    billedUsd: 0,
    savedUsd: 0,
    priced: true,
  };
}

/** Plays one request, and gives what it added to the account. */
function costOfPlaying(simulator: Simulator, moment: Moment): { usd: number; summaries: number } {
  const { usd, summaries } = simulator.account;
  simulator.play(moment);
  return { usd: simulator.account.usd - usd, summaries: simulator.account.summaries - summaries };
}

/**
 * By each cut's ledger entry. A request's difference goes to the latest cut that still stands. `toolTokens` is the
 * recall tool's definition, if the requests carried it.
 */
export function outcomesOf(
  timeline: Timeline,
  client: Summariser | undefined,
  toolTokens: number,
): Map<object, CutOutcome> {
  const outcomes = new Map<object, CutOutcome>();
  if (timeline.length === 0) return outcomes;
  const real = new Simulator(timeline, {});
  const bare = new Simulator(timeline, { client, withoutLagan: true });
  /** The difference before any cut stands, such as the tool's cost, goes to the next cut. */
  let unbookedUsd = 0;
  for (const [i, moment] of timeline.entries()) {
    const { call, cuts = [], detour } = moment;
    for (const { entry } of cuts)
      if (!outcomes.has(entry)) outcomes.set(entry, newOutcome(timeline[i - 1], moment));
    const withLagan = costOfPlaying(real, moment);
    const without = costOfPlaying(bare, moment);
    const { ttl } = real.situation().cache;
    const tool = usageOf(toolTokens, call.passes[0]!.read, 0, ttl);
    const prices = assumedPrices(tool, moment, ttl, {});
    unbookedUsd += without.usd - withLagan.usd - (prices ? usdOf(tool, prices) : 0);
    const outcome = bare.undoneCut && outcomes.get(bare.undoneCut.entry);
    if (!outcome) continue;
    outcome.requests++;
    for (const kind of detour?.kinds ?? []) outcome[COUNTS[kind]]++;
    outcome.summariesAvoided += without.summaries - withLagan.summaries;
    outcome.priced &&= prices !== undefined;
    outcome.billedUsd += withLagan.usd;
    outcome.savedUsd += unbookedUsd;
    unbookedUsd = 0;
  }
  return outcomes;
}
