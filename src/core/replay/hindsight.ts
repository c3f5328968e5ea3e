// Searches for the best requests before which to cut, knowing the whole session. No live policy can know that, so
// this shows how much more a policy could have saved.
//
// A cut leaves nearly the same conversation whatever was cut before it. So what a schedule saves from one cut to the
// next depends only on where those two are, and the best schedule is a longest path through the requests:
//
//   1. One cut of the whole window is planned. From its blocks' ages follows what a cut before each request would free.
//   2. The requests are walked in order. At each one where a cut is allowed, a partial schedule is opened: the best
//      schedule so far, and then a cut here, which pays for its rewrite of the cache.
//   3. At each request every open schedule gains the price of the tokens that it no longer carries, and loses the
//      price of recalling what the response needs of them.
//
// The prices are approximate, so the caller replays the schedule in full for its cost.
import { sumBy } from "../../base/lists.ts";
import { promptTokens, writtenTtl, type Ttl } from "../billing/usage.ts";
import type { Block } from "../conversation/conversation.ts";
import {
  assumedPrices,
  toRates,
  RECALL_OUTPUT_TOKENS,
  recallUsd,
  rethinkingUsd,
  type Assumptions,
  type Rates,
} from "../cut/cost.ts";
import { NOMINAL_ADVICE, planCut, type CutOptions } from "../cut/cut.ts";
import type { Moment, Timeline } from "./timeline.ts";

type Pricing = Assumptions & { readonly lifetime?: Ttl | undefined };

/** One request's rates and sizes. All are zero if it is not counted. */
interface RequestRates extends Rates {
  readonly prompt: number;
  readonly outputTokens: number;
  /** What it really read beyond the prefix, and would write again after a cut. */
  readonly exposed: number;
  /** What a token of old history costs it: a read, or after a miss a write. */
  readonly carry: number;
}

const UNBILLED: RequestRates = {
  prompt: 0,
  read: 0,
  write: 0,
  output: 0,
  outputTokens: 0,
  exposed: 0,
  carry: 0,
};

function requestRates(moments: Timeline, prefixTokens: number, pricing: Pricing): RequestRates[] {
  let ttl: Ttl = "5m";
  return moments.map((moment) => {
    const usage = moment.call.passes[0]!;
    ttl = pricing.lifetime ?? writtenTtl(moment.call) ?? ttl;
    const prices = moment.counted && assumedPrices(usage, moment, ttl, pricing);
    if (!prices) return UNBILLED;
    const rates = toRates(prices, ttl);
    const prompt = promptTokens(usage);
    const exposed = Math.max(0, usage.read - prefixTokens);
    const isHit = exposed / Math.max(1, prompt - prefixTokens) > 0.5;
    return { ...rates, prompt, outputTokens: usage.output, exposed, carry: isHit ? rates.read : rates.write };
  });
}

/** What cuts could do in one window. Requests are known by their index in it. */
interface Prospects {
  /** The first request before which a cut frees anything, and what a cut before each one frees. */
  readonly earliest: number;
  readonly freed: Float64Array;
  /** For each request, the blocks that it has to recall if the last cut came at request `since` or later. */
  readonly needs: readonly (readonly { readonly since: number; readonly block: Block }[])[];
  readonly dropsThinking: boolean;
}

function findProspects(moments: Timeline, options: CutOptions): Prospects {
  const count = moments.length;
  const [first, ...later] = moments;
  const blocks = [...(first!.restart?.blocks ?? first!.added), ...later.flatMap(({ added }) => added)];
  const indexByStep = new Map(moments.flatMap(({ added }, i) => added.map(({ step }) => [step, i] as const)));
  const firstSent = ({ step }: Block): number => indexByStep.get(step) ?? 0;
  const { replacements, logs, logTokens, droppedThinking } = planCut(
    { blocks, calls: [], model: moments.at(-1)!.model },
    { ...options, keep: 0, fold: options.fold && { ...options.fold, age: 0 } },
    NOMINAL_ADVICE,
  );

  // `freed` first holds what becomes old enough at each request, and is then summed up.
  const foldAge = Math.max(options.keep, options.fold?.age ?? 0);
  const freed = new Float64Array(count + foldAge + 1);
  const oldEnough = new Map<Block, number>();
  for (const { block, freedTokens } of replacements) {
    oldEnough.set(block, firstSent(block) + (block.kind === "call" ? foldAge : options.keep));
    freed[oldEnough.get(block)!]! += freedTokens;
  }
  const rounds = logs.flatMap((log) => log.rounds);
  for (const [opener] of rounds) freed[firstSent(opener!) + foldAge]! -= logTokens / rounds.length;
  const earliest = (replacements[0] ? Math.max(1, firstSent(replacements[0].block)) : count) + options.keep;
  for (const block of droppedThinking) freed[Math.max(earliest, firstSent(block))]! += block.tokens;
  for (let t = 1; t < count; t++) freed[t]! += freed[t - 1]!;

  const needs = moments.map(({ uses }) =>
    uses.flatMap(({ holders, count: held }) => {
      let since = 0;
      for (let i = held - 1; i >= 0 && since < count; i--)
        since = Math.max(since, oldEnough.get(holders[i]!) ?? Infinity);
      return since < count ? { since, block: holders[held - 1]! } : [];
    }),
  );
  return { earliest, freed, needs, dropsThinking: droppedThinking.length > 0 };
}

/** A schedule whose last cut so far came before request `start`. */
interface PartialSchedule {
  readonly start: number;
  savedUsd: number;
  /** How much smaller its window is than the recorded one. */
  removedTokens: number;
  /** What it has recalled since that cut, and the part of it that is still too young for the next cut to take. */
  readonly recalled: Set<Block>;
  readonly recent: { readonly at: number; readonly tokens: number }[];
}

/** Following every schedule to the end would take time in the square of the session's length. */
const MOST_SCHEDULES = 200;

/** Halves the schedules. First go those that a later one beats both in what it has saved and in what it removes. */
function pruneSchedules(open: readonly PartialSchedule[]): PartialSchedule[] {
  const kept: PartialSchedule[] = [];
  let best: PartialSchedule | undefined;
  for (const schedule of open.toReversed()) {
    if (!best || schedule.savedUsd > best.savedUsd) best = schedule;
    if (best === schedule || schedule.removedTokens > best.removedTokens) kept.unshift(schedule);
  }
  return kept.filter((schedule, i) => kept.length <= MOST_SCHEDULES / 2 || i % 2 === 0 || schedule === best);
}

function searchWindow(moments: Timeline, rates: readonly RequestRates[], options: CutOptions): Moment[] {
  const count = moments.length;
  const { earliest, freed, needs, dropsThinking } = findProspects(moments, options);
  // `carryUsd[t]` is what one token costs to carry from request t to the end.
  const carryUsd = new Float64Array(count + 1);
  // `gain[t]` is the most that a schedule can have saved when it cuts before request t, and `previous[t]` is the cut
  // before that one. Index `count` is the end. A first cut starts out with the cost of the thinking that it loses.
  const gain = new Float64Array(count + 1);
  const previous = new Int32Array(count + 1).fill(-1);
  for (let t = count - 1; t >= 0; t--) {
    carryUsd[t] = carryUsd[t + 1]! + rates[t]!.carry;
    if (dropsThinking) gain[t] = gain[t + 1]! - rethinkingUsd(rates[t]!, rates[t]!.outputTokens);
  }

  let open: PartialSchedule[] = [];
  for (let t = earliest; t < count; t++) {
    const { atPrompt, added } = moments[t]!;
    const rate = rates[t]!;
    const next = rates[t + 1] ?? UNBILLED;
    // Inside a turn, no cut is tried right after a response with thinking.
    if (atPrompt || !added.some(({ kind }) => kind === "thinking")) {
      const rewritten = rate.exposed - Math.min(rate.exposed, freed[t]!);
      const savedUsd = gain[t]! - rewritten * (rate.write - rate.read);
      open.push({ start: t, savedUsd, removedTokens: freed[t]!, recalled: new Set(), recent: [] });
    }
    if (open.length > MOST_SCHEDULES) open = pruneSchedules(open);
    for (const schedule of open) {
      const { start, recalled, recent } = schedule;
      schedule.savedUsd += schedule.removedTokens * rate.carry;
      for (const { since, block } of needs[t]!) {
        if (since > start || recalled.has(block)) continue;
        recalled.add(block);
        schedule.savedUsd -= recallUsd(rate, 1, rate.prompt - schedule.removedTokens, block.tokens);
        schedule.removedTokens -= block.tokens + RECALL_OUTPUT_TOKENS;
        recent.push({ at: t, tokens: block.tokens });
      }
      if (schedule.savedUsd <= gain[t + 1]!) continue;
      // The next cut leaves what has just been recalled, and writes it again.
      while (recent[0] && t + 1 - recent[0].at >= options.keep) recent.shift();
      const staying = sumBy(recent, ({ tokens }) => tokens);
      const netUsd = schedule.savedUsd - staying * (next.write - next.carry + carryUsd[t + 1]!);
      if (netUsd > gain[t + 1]!) {
        gain[t + 1] = netUsd;
        previous[t + 1] = start;
      }
    }
  }
  const best: Moment[] = [];
  for (let t = previous[count]!; t >= 0; t = previous[t]!) best.unshift(moments[t]!);
  return best;
}

/** The requests before which to cut, in order. Each window is searched alone, up to the next restart or rewind. */
export function bestSchedule(timeline: Timeline, options: CutOptions, pricing: Pricing): Moment[] {
  const starts = timeline.flatMap(({ restart, rewoundTo }, i) => (restart || rewoundTo ? i : []));
  let prefixTokens = 0;
  return starts.flatMap((start, i) => {
    prefixTokens = timeline[start]!.restart?.prefixTokens ?? prefixTokens;
    const moments = timeline.slice(start, starts[i + 1]);
    return searchWindow(moments, requestRates(moments, prefixTokens, pricing), options);
  });
}
