// The best moments to cut, knowing the whole session. A cut leaves the same conversation whatever
// was cut before it, near enough, so the best schedule is a shortest path through the moments.
import type { Block } from "../conversation/conversation.ts";
import { NOMINAL_ADVICE, planCut, type CutOptions } from "../cut/cut.ts";
import {
  assumedPrices,
  ratesOf,
  RECALL_OUTPUT_TOKENS,
  recallUsd,
  rethinkingUsd,
  type Assumptions,
  type Rates,
} from "../cut/cost.ts";
import { promptTokens, writtenTtl, type Ttl } from "../billing/usage.ts";
import type { Moment, Timeline } from "./timeline.ts";

/** One request's rates and sizes; all zero if it is not counted. */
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

function requestRates(
  moments: Timeline,
  prefixTokens: number,
  assumed: Assumptions & { lifetime?: Ttl | undefined },
): RequestRates[] {
  let ttl: Ttl = "5m";
  return moments.map(({ call, model, counted }) => {
    const usage = call.passes[0]!;
    ttl = assumed.lifetime ?? writtenTtl(call) ?? ttl;
    const prices = counted && assumedPrices(usage, { call, model }, ttl, assumed);
    if (!prices) return UNBILLED;
    const rates = ratesOf(prices, ttl);
    const exposed = Math.max(0, usage.read - prefixTokens);
    const hit = exposed / Math.max(1, promptTokens(usage) - prefixTokens) > 0.5;
    return {
      ...rates,
      prompt: promptTokens(usage),
      outputTokens: usage.output,
      exposed,
      carry: hit ? rates.read : rates.write,
    };
  });
}

/** A schedule whose last cut so far came before request `start`. */
interface Stretch {
  readonly start: number;
  saved: number;
  removed: number;
  readonly back: Set<Block>;
  readonly recent: { readonly at: number; readonly tokens: number }[];
}

/** Following every stretch to the end would take time in the square of the session's length. */
const MOST_STRETCHES = 200;

/** Halves the stretches. First go those that a later one beats both in what it has saved and in what it removes. */
function promising(open: readonly Stretch[]): Stretch[] {
  const kept: Stretch[] = [];
  let best: Stretch | undefined;
  for (const stretch of open.toReversed()) {
    if (!best || stretch.saved > best.saved) best = stretch;
    if (best === stretch || stretch.removed > best.removed) kept.unshift(stretch);
  }
  return kept.filter((stretch, i) => kept.length <= MOST_STRETCHES / 2 || i % 2 === 0 || stretch === best);
}

/** Each window is searched alone, from its restart to the next restart or rewind. */
export function bestSchedule(timeline: Timeline, options: CutOptions, assumed: Assumptions): Moment[] {
  const ends = timeline.flatMap(({ restart, rewoundTo }, i) => (restart || rewoundTo ? i : []));
  let prefixTokens = 0;
  return ends.flatMap((start, i) => {
    prefixTokens = timeline[start]!.restart?.prefixTokens ?? prefixTokens;
    const moments = timeline.slice(start, ends[i + 1]);
    return bestInWindow(moments, requestRates(moments, prefixTokens, assumed), options);
  });
}

function bestInWindow(moments: Timeline, rates: readonly RequestRates[], options: CutOptions): Moment[] {
  const count = moments.length;
  const [first, ...later] = moments;
  const blocks = [...(first!.restart?.blocks ?? first!.added), ...later.flatMap(({ added }) => added)];
  const indexOfStep = new Map(moments.flatMap(({ added }, i) => added.map(({ step }) => [step, i] as const)));
  /** The first request that carries a step. */
  const at = ({ step }: Block): number => indexOfStep.get(step) ?? 0;
  const whole = planCut(
    { blocks, calls: [], model: moments.at(-1)!.model },
    { ...options, keep: 0, fold: options.fold && { ...options.fold, age: 0 } },
    NOMINAL_ADVICE,
  );

  // `freed[t]` is what a cut before request t removes, and `from` says when each block can first go.
  const foldAge = Math.max(options.keep, options.fold?.age ?? 0);
  const from = new Map<Block, number>(
    whole.replacements.map(({ block }) => [
      block,
      at(block) + (block.kind === "call" ? foldAge : options.keep),
    ]),
  );
  const freed = new Float64Array(count + foldAge + 1);
  for (const { block, freedTokens } of whole.replacements) freed[from.get(block)!]! += freedTokens;
  const rounds = whole.logs.flatMap((log) => log.rounds);
  for (const [opener] of rounds) freed[at(opener!) + foldAge]! -= whole.logTokens / rounds.length;
  const earliest =
    (whole.replacements[0] ? Math.max(1, at(whole.replacements[0].block)) : count) + options.keep;
  for (const block of whole.droppedThinking) freed[Math.max(earliest, at(block))]! += block.tokens;
  for (let t = 1; t < count; t++) freed[t]! += freed[t - 1]!;
  const needs = moments.map(({ uses }) =>
    uses.flatMap(({ holders, count: held }) => {
      let since = 0;
      for (let i = held - 1; i >= 0 && since < count; i--)
        since = Math.max(since, from.get(holders[i]!) ?? Infinity);
      return since < count ? { since, block: holders[held - 1]! } : [];
    }),
  );
  /** What one token costs to carry from request t to the end. */
  const carryUsd = new Float64Array(count + 1);
  const lostThinkingUsd = new Float64Array(count + 1);
  for (let t = count - 1; t >= 0; t--) {
    carryUsd[t] = carryUsd[t + 1]! + rates[t]!.carry;
    const lost = whole.droppedThinking.length > 0 ? rethinkingUsd(rates[t]!, rates[t]!.outputTokens) : 0;
    lostThinkingUsd[t] = lostThinkingUsd[t + 1]! + lost;
  }

  // `gain[t]` is the most that can be saved before request t by a schedule that cuts there; `count` is the end.
  const gain = Array.from(lostThinkingUsd, (usd) => -usd);
  const previous = Array.from(gain, () => -1);
  let open: Stretch[] = [];
  for (let t = earliest; t < count; t++) {
    const { atPrompt, added } = moments[t]!;
    const rate = rates[t]!;
    const next = rates[t + 1] ?? UNBILLED;
    if (atPrompt || !added.some(({ kind }) => kind === "thinking")) {
      const rewritten = rate.exposed - Math.min(rate.exposed, freed[t]!);
      const saved = gain[t]! - rewritten * (rate.write - rate.read);
      open.push({ start: t, saved, removed: freed[t]!, back: new Set(), recent: [] });
    }
    if (open.length > MOST_STRETCHES) open = promising(open);
    for (const stretch of open) {
      const { start, back, recent } = stretch;
      stretch.saved += stretch.removed * rate.carry;
      for (const { since, block } of needs[t]!) {
        if (since > start || back.has(block)) continue;
        back.add(block);
        stretch.saved -= recallUsd(rate, 1, rate.prompt - stretch.removed, block.tokens);
        stretch.removed -= block.tokens + RECALL_OUTPUT_TOKENS;
        recent.push({ at: t, tokens: block.tokens });
      }
      if (stretch.saved <= gain[t + 1]!) continue;
      // The next cut leaves what has just been recalled, and writes it again.
      while (recent[0] && t + 1 - recent[0].at >= options.keep) recent.shift();
      const staying = recent.reduce((sum, { tokens }) => sum + tokens, 0);
      const net = stretch.saved - staying * (next.write - next.carry + carryUsd[t + 1]!);
      if (net > gain[t + 1]!) {
        gain[t + 1] = net;
        previous[t + 1] = start;
      }
    }
  }
  const schedule: Moment[] = [];
  for (let t = previous[count]!; t >= 0; t = previous[t]!) schedule.unshift(moments[t]!);
  return schedule;
}
