// Works out what lagan really saved in a session, by playing it up to three times (simulator.ts):
//
//   real    as it ran, which gives its bill
//   uncut   with lagan's cuts undone, in a client that summarises when the window fills
//   bare    also with the refreshes and lifetimes of `--keep-warm` undone
//
// The cuts saved `uncut - real`, and keeping the cache warm saved `bare - uncut`. A cut's rewrite of the cache and the
// detours that it caused are in the real bill alone, so a saving is net of both, and can be negative.
import { sumBy } from "../../base/lists.ts";
import { findPassPrices, usageUsd } from "../billing/pricing.ts";
import { promptTokens, windowTokens, type Call } from "../billing/usage.ts";
import { assumedPrices, makeUsage } from "../cut/cost.ts";
import type { Summariser } from "../cut/summary.ts";
import { hasUpkeep } from "./recorded-upkeep.ts";
import { simulate, Simulator } from "./simulator.ts";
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
  /** Modelled; null on an unpriced model. */
  savedUsd: number | null;
}

/** Of one conversation's refreshes and lifetimes, all together. */
export interface UpkeepOutcome {
  refreshes: number;
  /** What the refreshes were billed. `savedUsd` is net of it. */
  refreshUsd: number;
  /** The requests whose lifetime was not the client's. */
  otherLifetimeRequests: number;
  summariesAvoided: number;
  /** Modelled; null on an unpriced model. */
  savedUsd: number | null;
}

interface Outcomes {
  /** By each cut's ledger entry. */
  readonly cuts: ReadonlyMap<object, CutOutcome>;
  /** Undefined if lagan made no refresh and chose no lifetime. */
  readonly upkeep: UpkeepOutcome | undefined;
}

const DETOUR_FIELDS = { recall: "recalls", repeat: "repeats", "refused edit": "refusedEdits" } as const;

/** The outcome of a cut between these two requests, before any difference is booked to it. */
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
  };
}

/** Plays one request, and gives what it added to the account. */
function playAndMeasure(simulator: Simulator, moment: Moment): { usd: number; summaries: number } {
  const { usd, summaries } = simulator.account;
  simulator.play(moment);
  return { usd: simulator.account.usd - usd, summaries: simulator.account.summaries - summaries };
}

function refreshUsd(refresh: Call, { model }: Moment): number {
  const usage = refresh.passes[0]!;
  const prices = findPassPrices(usage, model, refresh.terms, refresh.at);
  return prices ? usageUsd(usage, prices) : 0;
}

/**
 * What each real cut in the timeline saved against `client` alone, and what `--keep-warm` saved beyond that. Each
 * request's difference is booked to the latest cut that still stands. `toolTokens` is the size of the recall tool's
 * definition if the requests carried it, which is charged to lagan.
 */
export function measureSavings(timeline: Timeline, client: Summariser, toolTokens: number): Outcomes {
  const outcomes = new Map<object, CutOutcome>();
  if (timeline.length === 0) return { cuts: outcomes, upkeep: undefined };
  const real = new Simulator(timeline, { keepsUpkeep: true });
  const uncut = new Simulator(timeline, { client, undoesCuts: true, keepsUpkeep: true });
  // A difference that comes before any cut, such as the tool's cost, goes to the next cut, or else to the upkeep.
  let unbookedUsd = 0;
  for (const [i, moment] of timeline.entries()) {
    const { call, cuts = [], detour } = moment;
    for (const { entry } of cuts)
      if (!outcomes.has(entry)) outcomes.set(entry, newOutcome(timeline[i - 1], moment));
    const withLagan = playAndMeasure(real, moment);
    const without = playAndMeasure(uncut, moment);
    const { ttl } = real.situation().cache;
    // The tool's definition is at the start of the prompt, so it is read if anything is.
    const tool = makeUsage(toolTokens, call.passes[0]!.read, 0, ttl);
    const prices = assumedPrices(tool, moment, ttl, {});
    unbookedUsd += without.usd - withLagan.usd - (prices ? usageUsd(tool, prices) : 0);
    const outcome = uncut.undoneCut && outcomes.get(uncut.undoneCut.entry);
    if (!outcome) continue;
    outcome.requests++;
    for (const kind of detour?.kinds ?? []) outcome[DETOUR_FIELDS[kind]]++;
    outcome.summariesAvoided += without.summaries - withLagan.summaries;
    outcome.billedUsd += withLagan.usd;
    outcome.savedUsd = prices && outcome.savedUsd !== null ? outcome.savedUsd + unbookedUsd : null;
    unbookedUsd = 0;
  }
  if (!hasUpkeep(timeline)) return { cuts: outcomes, upkeep: undefined };

  const bare = simulate(timeline, { client, undoesCuts: true });
  const costs = timeline.flatMap((moment) => moment.keptWarm?.map((each) => refreshUsd(each, moment)) ?? []);
  const upkeep = {
    refreshes: costs.length,
    refreshUsd: sumBy(costs, (usd) => usd),
    otherLifetimeRequests: timeline.filter(({ clientTtl }) => clientTtl).length,
    summariesAvoided: bare.summaries - uncut.account.summaries,
    savedUsd: bare.priced && uncut.account.priced ? bare.usd - uncut.account.usd + unbookedUsd : null,
  };
  return { cuts: outcomes, upkeep };
}
