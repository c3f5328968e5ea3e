// Plays one era's real requests again with some content cut, and works out what they would have cost.
// Wherever the real request missed the cache, so does the replayed one.
import { TTL_MS, type CacheState } from "../billing/cache.ts";
import { copyBlock, type Block, type Conversation } from "../conversation/conversation.ts";
import { NOMINAL_ADVICE, type Cut, type Replacement } from "../cut/cut.ts";
import { rewrittenTokens } from "../billing/misses.ts";
import type { Model } from "../billing/models.ts";
import { RECALL_OUTPUT_TOKENS, RETHINKING_SHARE } from "../cut/cost.ts";
import type { Situation } from "../cut/policy.ts";
import { PrefixCache } from "../billing/prefix-cache.ts";
import { pricesFor, usdOf } from "../billing/pricing.ts";
import type { RuleName } from "../cut/rules.ts";
import { describeCall } from "../conversation/tools.ts";
import {
  cachedTokens,
  promptTokens,
  STANDARD_TERMS,
  type Call,
  type Ttl,
  type Usage,
} from "../billing/usage.ts";
import type { Era, Moment } from "./timeline.ts";

export interface Assumptions {
  /** Prices every request as this model. */
  readonly model?: Model | undefined;
  /** The share of cache reads that really hit; the rest is written again. */
  readonly hitRate?: number | undefined;
  /** Swaps the 5m lifetime for 1h and the reverse. */
  readonly otherLifetime?: boolean | undefined;
}

export interface RuleTally {
  cuts: number;
  tokens: number;
  neededCuts: number;
  /** Cut, and then fetched back. */
  neededTokens: number;
  /** Of those, the ones that no other cut could have supplied. */
  soleTokens: number;
  /** Every cut that held something that was needed, whether or not it was the one fetched. */
  involvedTokens: number;
}

/** Sums over the counted requests, kept across a session's eras. */
export class Account {
  usd = 0;
  /** What each request cost, with its recalls. */
  readonly requestUsd: number[] = [];
  requests = 0;
  contextTokens = 0;
  cuts = 0;
  recalls = 0;
  priced = true;
  rethinking = false;
  readonly rules = new Map<RuleName, RuleTally>();
}

interface Gone {
  readonly tally: RuleTally | undefined;
  readonly tokens: number;
  involved: boolean;
}

const RECALL_CALL = describeCall("", "recall", {});
const OTHER: Readonly<Record<Ttl, Ttl>> = { "5m": "1h", "1h": "5m" };

export class Run {
  /** The conversation as this strategy has left it. */
  blocks: Block[] = [];
  readonly account: Account;
  readonly #era: Era;
  readonly #assumed: Assumptions;
  readonly #cache: PrefixCache;
  /** The recorded blocks that are cut and not recalled. */
  readonly #gone = new Map<Block, Gone>();
  /** The recorded block behind each copy that this run has made of one. */
  readonly #recorded = new Map<Block, Block>();
  #moment: Moment;
  #previous: Call | undefined;
  /** The recorded conversation's weight, and how much of it is gone, net of pointers and recalls. */
  #contentTokens = 0;
  #removedTokens = 0;
  #lastTokens = 0;
  #addedTokens = 0;
  #readLimit = Infinity;
  #uncachedTokens = 0;
  #lastCutStep = -Infinity;

  constructor(era: Era, assumed: Assumptions, account: Account) {
    this.#era = era;
    this.#assumed = assumed;
    this.account = account;
    this.#cache = new PrefixCache(era.prefixTokens, era.moments[0]!.model.automaticCacheMs);
    this.#moment = era.moments[0]!;
  }

  /** `act` may change the conversation before each request but the first. */
  play(act: (run: Run, moment: Moment) => void): void {
    for (const moment of this.#era.moments) {
      const { added, foreseen, call } = moment;
      this.#moment = moment;
      // A strategy must not know what the bill will show, so it sees the new blocks at their foreseen weights.
      const seen = added.map((block, i) => {
        this.#addedTokens += foreseen[i]!;
        const copy = foreseen[i] === block.tokens ? block : copyBlock(block, block.step, foreseen[i]!);
        if (copy !== block) this.#recorded.set(copy, block);
        this.blocks.push(copy);
        return copy;
      });
      if (call && this.#previous) act(this, moment);
      for (const [i, block] of added.entries()) {
        this.#contentTokens += block.tokens;
        if (seen[i] === block) continue;
        this.#recorded.delete(seen[i]!);
        const at = this.blocks.lastIndexOf(seen[i]!);
        if (at >= 0) this.blocks[at] = block;
        else this.#removedTokens += block.tokens - foreseen[i]!;
      }
      if (call) this.#request(moment, call);
    }
  }

  get conversation(): Conversation {
    const { model } = this.#moment;
    const priced = this.#assumed.model;
    return {
      blocks: this.blocks,
      calls: [],
      model: priced ? { ...priced, tokenScale: model.tokenScale } : model,
    };
  }

  get requestsSinceCut(): number {
    return this.#moment.step - this.#lastCutStep;
  }

  #state(): CacheState {
    return this.#cache.state(this.#moment.call?.at ?? NaN, this.#moment.model.id);
  }

  situation(): Situation {
    const at = this.#moment.call?.at ?? NaN;
    return {
      conversation: this.conversation,
      atPrompt: this.#moment.atPrompt,
      tokens: this.#lastTokens + this.#addedTokens,
      cache: this.#state(),
      cachedTokens: this.#cache.latestTokens,
      surviving: (step) => this.#cache.surviving(this.blocks, step, at),
      requestsSinceCut: this.requestsSinceCut,
      advice: NOMINAL_ADVICE,
    };
  }

  /** What the cache model alone expects the next request to read. */
  predictedRead(): number {
    return this.#cache.predictRead(this.#moment.call?.at ?? NaN, this.#moment.model.id);
  }

  /** Sends the end of the next request after the last marker, as plain input. */
  leaveUncached(tokens: number): void {
    this.#uncachedTokens = tokens;
  }

  #note({ block, rule }: Replacement): void {
    const recorded = this.#recorded.get(block) ?? block;
    const tally = this.#moment.counted
      ? (this.account.rules.get(rule) ?? {
          cuts: 0,
          tokens: 0,
          neededCuts: 0,
          neededTokens: 0,
          soleTokens: 0,
          involvedTokens: 0,
        })
      : undefined;
    if (tally) {
      this.account.rules.set(rule, tally);
      tally.cuts++;
      tally.tokens += block.tokens;
    }
    this.#gone.set(recorded, { tally, tokens: block.tokens, involved: false });
  }

  /** `cached` is false for content that never entered the cache, so that replacing it costs no rewrite. */
  apply({ replacements, droppedThinking, freedTokens }: Cut, cached = true): void {
    const first = replacements[0]?.block;
    if (!first) return;
    const pointers = new Map<Block, Block | undefined>(droppedThinking.map((block) => [block, undefined]));
    for (const replacement of replacements) {
      const { block, guide } = replacement;
      pointers.set(block, {
        ...block,
        form: guide ? "guide" : "pointer",
        tokens: block.tokens - replacement.freedTokens,
      });
      this.#note(replacement);
    }
    let from = this.blocks.length;
    while (from > 0 && this.blocks[from - 1]!.step >= first.step) from--;
    for (const block of this.blocks.splice(from)) {
      const kept = pointers.has(block) ? pointers.get(block) : block;
      if (kept) this.blocks.push(kept);
    }
    this.#removedTokens += freedTokens;
    this.account.rethinking ||= droppedThinking.length > 0;
    this.#lastCutStep = this.#moment.step;
    if (this.#moment.counted) this.account.cuts++;
    if (!cached) return;
    this.#readLimit = this.#cache.surviving(this.blocks, first.step, this.#moment.call?.at ?? NaN);
    this.#cache.invalidate(first.step);
  }

  /** What the replayed request reads, given what the real one did. */
  #read(call: Call, real: Usage, removed: number): number {
    const before = this.#previous?.passes.at(-1);
    const { fixedTokens, latestTokens, ttl } = this.#cache;
    if (!before) return real.read;
    const realCached = cachedTokens(before);
    let missed = rewrittenTokens(realCached, real) > 0;
    if (this.#assumed.otherLifetime && call.model === this.#previous?.model) {
      const gapMs = call.at - this.#previous.at;
      if (gapMs > TTL_MS[OTHER[ttl]] && gapMs <= TTL_MS[ttl]) return Math.min(real.read, fixedTokens);
      if (gapMs > TTL_MS[ttl] && gapMs <= TTL_MS[OTHER[ttl]])
        return Math.max(real.read, Math.min(realCached, cachedTokens(real)));
    }
    missed ||= real.read <= fixedTokens;
    if (this.#readLimit !== Infinity) return Math.min(this.#readLimit, real.read);
    if (!missed) return latestTokens + real.read - realCached;
    // What was cut lies evenly through the history, so a miss part-way spares its share.
    return (
      real.read - (removed * Math.max(0, real.read - fixedTokens)) / Math.max(1, realCached - fixedTokens)
    );
  }

  #bill(usage: Usage, call: Call): number {
    const { model = this.#moment.model, hitRate = 1, otherLifetime } = this.#assumed;
    const ttl = this.#cache.ttl;
    const lost = usage.read * (1 - hitRate);
    const [write5m, write1h] = [
      usage.write5m + (ttl === "5m" ? lost : 0),
      usage.write1h + (ttl === "1h" ? lost : 0),
    ];
    const billed = {
      ...usage,
      read: usage.read - lost,
      write5m: otherLifetime ? write1h : write5m,
      write1h: otherLifetime ? write5m : write1h,
    };
    const prices = pricesFor(
      billed,
      model,
      this.#assumed.model ? STANDARD_TERMS : call.terms,
      this.#assumed.model ? Infinity : call.at,
    );
    this.account.priced &&= prices !== undefined;
    return prices ? usdOf(billed, prices) : 0;
  }

  /** Brings back the latest holder of each thing that the response needs. Returns their sizes. */
  #recall({ uses, step }: Moment): number[] {
    const sizes: number[] = [];
    if (this.#gone.size === 0) return sizes;
    const allGone = ({ holders, count }: Moment["uses"][number]): boolean => {
      for (let i = count - 1; i >= 0; i--) if (!this.#gone.has(holders[i]!)) return false;
      return true;
    };
    for (const use of uses) {
      if (!allGone(use)) continue;
      const block = use.holders[use.count - 1]!;
      for (const holder of use.holders.slice(0, use.count)) {
        const gone = this.#gone.get(holder)!;
        if (gone.tally && !gone.involved) gone.tally.involvedTokens += gone.tokens;
        gone.involved = true;
      }
      const { tally, tokens } = this.#gone.get(block)!;
      if (tally) {
        tally.neededCuts++;
        tally.neededTokens += tokens;
        if (use.count === 1) tally.soleTokens += tokens;
      }
      const copy: Block = {
        ...block,
        description: undefined,
        pointer: undefined,
        kind: "result",
        call: RECALL_CALL,
        hold: "none",
        outcome: "ok",
        step: step - 1,
      };
      this.#gone.delete(block);
      this.#recorded.set(copy, block);
      this.blocks.push(copy);
      sizes.push(block.tokens + RECALL_OUTPUT_TOKENS);
    }
    return sizes;
  }

  #request(moment: Moment, call: Call): void {
    const real = call.passes[0]!;
    this.#cache.learn(real);
    // If the client shrank the window by itself, some of what was cut had gone anyway.
    const present = Math.min(
      1,
      Math.max(0, promptTokens(real) - this.#era.prefixTokens) / Math.max(1, this.#contentTokens),
    );
    const removed = Math.round(this.#removedTokens * (this.#removedTokens > 0 ? present : 1));
    let prompt = promptTokens(real) - removed;
    let input = Math.min(prompt, real.input + this.#uncachedTokens);
    let read = Math.max(0, Math.min(prompt - input, this.#read(call, real, removed)));
    const hourShare =
      real.write1h / (real.write1h + real.write5m) || Number(real.write5m === 0 && this.#cache.ttl === "1h");
    const usage = (output: number): Usage => {
      const written = prompt - input - read;
      return { input, output, read, write1h: written * hourShare, write5m: written * (1 - hourShare) };
    };

    let usd = 0;
    const recalled = this.#recall(moment);
    for (const tokens of recalled) {
      usd += this.#bill(usage(RECALL_OUTPUT_TOKENS), call);
      [read, input] = [prompt - input, real.input];
      prompt += tokens;
      this.#removedTokens -= tokens / (present || 1);
    }
    const extra = this.account.rethinking ? 1 + RETHINKING_SHARE : 1;
    usd += this.#bill(usage(real.output * extra), call);
    const spared = promptTokens(real) - prompt;
    for (const pass of call.passes.slice(1))
      usd += this.#bill({ ...pass, read: Math.max(0, pass.read - spared) }, call);

    const last = call.passes.at(-1)!;
    this.#cache.record(
      moment.step,
      Math.max(0, cachedTokens(last) - spared - (input - real.input)),
      call.at,
      moment.model.id,
    );
    this.#previous = call;
    this.#lastTokens = promptTokens(last) - spared;
    [this.#addedTokens, this.#uncachedTokens, this.#readLimit] = [0, 0, Infinity];
    if (!moment.counted) return;
    const { account } = this;
    account.usd += usd;
    account.requestUsd.push(usd);
    account.requests++;
    account.recalls += recalled.length;
    account.contextTokens += prompt;
  }
}
