// The best moments to cut, knowing the whole session. A cut leaves the same conversation whatever
// was cut before it, near enough, so the best schedule is a shortest path through the moments.
import type { Block } from "../conversation/conversation.ts";
import { NOMINAL_ADVICE, planCut, type CutOptions } from "../cut/cut.ts";
import { ratesOf, RECALL_OUTPUT_TOKENS, recallUsd, rethinkingUsd, type Rates } from "../cut/cost.ts";
import { weighted } from "../billing/meter.ts";
import { pricesFor } from "../billing/pricing.ts";
import { promptTokens, writtenTtl, type Ttl } from "../billing/usage.ts";
import type { Assumptions } from "./bill.ts";
import type { Era, Moment } from "./timeline.ts";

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

function requestRates({ moments, prefixTokens }: Era, assumed: Assumptions): RequestRates[] {
  let ttl: Ttl = "5m";
  return moments.map(({ call, model, counted }) => {
    const usage = call?.passes[0];
    ttl = (call && writtenTtl(call)) ?? ttl;
    const prices = usage && counted && pricesFor(usage, assumed.model ?? model);
    if (!usage || !prices) return UNBILLED;
    const rates = ratesOf(assumed.meter ? weighted(prices, assumed.meter) : prices, ttl, assumed.hitRate);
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

export function bestSchedule(era: Era, options: CutOptions, assumed: Assumptions): Moment[] {
  const { moments } = era;
  const count = moments.length;
  const rates = requestRates(era, assumed);
  const blocks = moments.flatMap(({ added }) => added);
  const whole = planCut(
    { blocks, calls: [], model: moments.at(-1)!.model },
    { ...options, keep: 0, fold: undefined },
    NOMINAL_ADVICE,
  );

  // `freed[t]` is what a cut before request t removes, and `from` says when each block can first go.
  const from = new Map<Block, number>(
    whole.replacements.map(({ block }) => [block, block.step + options.keep]),
  );
  const freed = new Float64Array(count + options.keep + 1);
  for (const { block, freedTokens } of whole.replacements) freed[from.get(block)!]! += freedTokens;
  const earliest = (whole.replacements[0]?.block.step ?? count) + options.keep;
  for (const block of whole.droppedThinking) freed[Math.max(earliest, block.step)]! += block.tokens;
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
  for (let s = earliest; s < count; s++) {
    const { call, atPrompt, added } = moments[s]!;
    if (!call || (!atPrompt && added.some(({ kind }) => kind === "thinking"))) continue;
    const first = rates[s]!;
    const spared = Math.min(first.exposed, freed[s]!);
    let saved = gain[s]! - (first.exposed - spared) * (first.write - first.read);
    let removed = freed[s]!;
    const back = new Set<Block>();
    const recent: (readonly [at: number, tokens: number])[] = [];
    for (let t = s; t < count; t++) {
      const rate = rates[t]!;
      saved += removed * rate.carry;
      for (const { since, block } of needs[t]!) {
        if (since > s || back.has(block)) continue;
        back.add(block);
        saved -= recallUsd(rate, 1, rate.prompt - removed, block.tokens);
        removed -= block.tokens + RECALL_OUTPUT_TOKENS;
        recent.push([t, block.tokens]);
      }
      if (saved <= gain[t + 1]!) continue;
      // The next cut leaves what has just been recalled, and writes it again.
      const next = rates[t + 1] ?? UNBILLED;
      const staying = recent.reduce(
        (sum, [at, tokens]) => (t + 1 - at < options.keep ? sum + tokens : sum),
        0,
      );
      const net = saved - staying * (next.write - next.carry + carryUsd[t + 1]!);
      if (net > gain[t + 1]!) [gain[t + 1], previous[t + 1]] = [net, s];
    }
  }
  const schedule: Moment[] = [];
  for (let t = previous[count]!; t >= 0; t = previous[t]!) schedule.unshift(moments[t]!);
  return schedule;
}
