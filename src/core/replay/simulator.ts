// Works out what a recorded session would have cost in another scenario: with other cuts, with none, or in a client
// that is set otherwise. `bench`, `savings` and the overview all ask this. A cut takes old content out of the
// conversation and stores it, so that the model can recall it.
//
// The input is a timeline (timeline.ts): the session's billed requests in order, each called a moment. The window is
// all that a request sends. The simulator never builds one from nothing. Each simulated request is the recorded one
// plus `extraTokens`, the difference that the scenario has made so far, so a scenario that changes nothing gives the
// real bill. If a strategy cuts 40k tokens, `extraTokens` becomes -40k: a request that was billed for 100k is now
// billed for 60k, and the first one after the cut also pays to write again what the cut took out of the cache.
//
// A moment's `step` numbers its response. It is `counted` unless another session, such as a fork's source, has counted
// it already. Its bill has one pass, or several if a server tool ran. `fixedTokens` are the tools and the system
// prompt, which stay cached whatever is cut.
//
// `play` takes one request through these stages:
//
//   1. The client's own refreshes (requests that only keep the cache warm) in the pause before it are billed.
//   2. If the user went back to an earlier request, so does the scenario.
//   3. If the recorded window began anew, as after a summary, the scenario either follows the record, and so loses
//      its difference, or goes on with its own window, which is then the larger one.
//   4. In a scenario without lagan's real cuts, what they took out is added again (undone-cuts.ts).
//   5. The new blocks join the window, and the strategy may cut. If the window is still too full, or has been idle
//      too long, the client summarises, unless the scenario cuts instead.
//   6. The request is billed for what it reads from the cache (simulated-cache.ts) and writes to it. If its response
//      uses something that the window has lost, one more request recalls that first (removed.ts).
//   7. The refreshes that lagan really made in the pause after it are billed, in a scenario that has them.
import { PrefixCache } from "../billing/prefix-cache.ts";
import { usageUsd } from "../billing/pricing.ts";
import {
  cachedTokens,
  promptTokens,
  windowTokens,
  type Call,
  type Ttl,
  type Usage,
} from "../billing/usage.ts";
import { copyBlock, sumTokens, type Block, type Conversation } from "../conversation/conversation.ts";
import {
  assumedPrices,
  RECALL_OUTPUT_TOKENS,
  RETHINKING_SHARE,
  summaryUsage,
  TYPICAL_REQUEST,
  makeUsage,
  type Assumptions,
} from "../cut/cost.ts";
import { NOMINAL_ADVICE, type Cut } from "../cut/cut.ts";
import type { Situation } from "../cut/policy.ts";
import {
  planSummary,
  summarisesIdle,
  tokensAfterSummary,
  type PastSummary,
  type Summariser,
} from "../cut/summary.ts";
import { sizeRefresh, type RefreshSize } from "../upkeep/refresh.ts";
import { Account } from "./account.ts";
import { cutOnPaper } from "./paper.ts";
import { SimulatedCache } from "./simulated-cache.ts";
import { copySession, hasThinking, startSession, type SimulatedSession } from "./simulated-session.ts";
import type { Moment, RecordedCut, Restart, Timeline } from "./timeline.ts";
import { undoCuts } from "./undone-cuts.ts";

/** Is called before each request, except a window's first, and may cut the window with `simulator.apply`. */
export type Strategy = (simulator: Simulator, moment: Moment) => void;

/** How a replay differs from the record. */
export interface Scenario extends Assumptions {
  readonly strategy?: Strategy | undefined;
  /** When the client summarises. Without it, summaries stay where they happened and no other is made. */
  readonly client?: Summariser | undefined;
  /** Gives a cut to make in place of the client's summary, if there is one. */
  readonly cutInstead?: ((situation: Situation) => Cut | undefined) | undefined;
  /** The cuts that lagan really made are undone. */
  readonly undoesCuts?: boolean;
  /** The refreshes and cache lifetimes that `--keep-warm` really made and chose stay. By default they are undone. */
  readonly keepsUpkeep?: boolean;
  /** The cache's lifetime, if it is not the client's. `other` is 1h where the client has 5m, and the reverse. */
  readonly lifetime?: Ttl | "other" | undefined;
  /** Is asked for the lifetime whenever a window of `tokens` is about to be written anyway. */
  readonly chooseLifetime?: ((tokens: number, fixedTokens: number) => Ttl) | undefined;
}

export class Simulator {
  readonly account = new Account();
  readonly #scenario: Scenario;
  readonly #cache: SimulatedCache;
  /** The requests that a rewind goes back to, each with the session after it once it has been played. */
  readonly #saved = new Map<Moment, SimulatedSession | undefined>();
  #moment: Moment;
  #session: SimulatedSession;
  /** What summaries and refreshes have cost since the last request. It is booked with the next. */
  #pendingUsd = 0;
  /** How much the window has grown since the last request, as far as that can be foreseen. */
  #addedTokens = 0;
  /** A strategy can set this, to send the end of the next request after the last cache marker, as plain input. */
  uncachedTokens = 0;

  /** `timeline` has at least one request. Give each of them to `play`, in order. */
  constructor(timeline: Timeline, scenario: Scenario) {
    this.#scenario = scenario;
    this.#cache = new SimulatedCache(scenario.lifetime, scenario.keepsUpkeep === true);
    this.#moment = timeline[0]!;
    this.#session = startSession(this.#moment.restart!);
    for (const { rewoundTo } of timeline) if (rewoundTo) this.#saved.set(rewoundTo, undefined);
  }

  /** Plays the next request, and adds its cost to `account` if the moment is counted. */
  play(moment: Moment): void {
    const { restart, rewoundTo, detour } = moment;
    this.#moment = moment;
    for (const refresh of moment.refreshes ?? []) this.#pendingUsd += this.#repeatRefresh(refresh);
    if (rewoundTo) this.#rewind(rewoundTo);

    const isFollowed = restart !== undefined && this.#mustFollow(restart);
    if (isFollowed) this.#follow(restart);
    else if (restart?.summary) this.#avoidSummary(restart.summary, restart.blocks);
    if (this.#scenario.undoesCuts) undoCuts(this.#session, this.#cache, moment);
    // A window that was just taken from the record already has the new blocks.
    if (!isFollowed) this.#grow();

    // A detour is work that the model did only to get back what was cut. With the cut undone, it never happens.
    const undoneDetour = this.#session.undone && detour;
    if (undoneDetour?.isWhole) this.#skip();
    else this.#send();
    if (undoneDetour) this.#session.extraTokens -= undoneDetour.tokens;

    for (const refresh of moment.keptWarm ?? []) this.#playKeptWarm(refresh);
    if (this.#saved.has(moment)) this.#saved.set(moment, copySession(this.#session));
  }

  // What a strategy can see and do.

  /** The simulated window. A scenario may price it as another model, but its tokens are still the recorded model's. */
  get conversation(): Conversation {
    const { model } = this.#moment;
    const priced = this.#scenario.model;
    return {
      blocks: this.#session.window,
      calls: [],
      model: priced ? { ...priced, tokenScale: model.tokenScale } : model,
    };
  }

  /** The real cut that this scenario last undid, for as long as its window differs for that. */
  get undoneCut(): RecordedCut | undefined {
    return this.#session.undone?.cut;
  }

  /** What the last request read from the cache. */
  get readTokens(): number {
    return this.#session.last?.readTokens ?? 0;
  }

  /** All that lagan would know in a running session before this request, and nothing that only its bill shows. */
  situation(): Situation {
    const { call, step, atPrompt } = this.#moment;
    const { window, last, cutStep, firstStep } = this.#session;
    return {
      conversation: this.conversation,
      atPrompt,
      tokens: (last?.tokens ?? 0) + this.#addedTokens,
      cache: this.#cache.state(this.#moment),
      cachedTokens: this.#cache.entries.latestTokens,
      surviving: (edited, left = window) => this.#cache.entries.surviving(left, edited, call.at),
      requestsSinceCut: step - cutStep,
      advice: NOMINAL_ADVICE,
      requests: step - firstStep - 1,
      thresholdTokens: this.#scenario.client?.thresholdTokens,
      summaryStyle: this.#scenario.client?.style,
    };
  }

  /**
   * Makes a cut. `wasCached` is false for content that never entered the cache, so that cutting it costs no
   * rewrite.
   */
  apply(cut: Cut, wasCached = true): void {
    const { firstEdit, freedTokens } = cut;
    if (!firstEdit) return;
    const { counted, call, model, step } = this.#moment;
    const session = this.#session;
    const { entries } = this.#cache;
    session.removed.addCut(cut, cutOnPaper(session.window, cut, model), counted ? this.account : undefined);
    session.extraTokens -= freedTokens;
    session.cutStep = step;
    session.lostThinking ||= cut.droppedThinking.length > 0;
    this.#addedTokens -= freedTokens;
    if (counted) {
      // Kept apart from the bill: what it would cost if this cut made the model take one more request.
      const { tokens } = this.situation();
      const { addedTokens, outputTokens } = TYPICAL_REQUEST;
      const oneMoreRequest = makeUsage(tokens + addedTokens, tokens, outputTokens, entries.ttl);
      this.account.extraRequestUsd += this.#price(oneMoreRequest);
      this.account.cuts++;
    }
    if (!wasCached) return;
    this.#cache.limitRead(entries.surviving(session.window, firstEdit.step, call.at));
    entries.invalidate(firstEdit.step);
  }

  /** What a refresh in the pause after the last request would send. `isIdle` is false while a tool runs. */
  nextRefresh(isIdle: boolean): RefreshSize & { readonly fixedTokens: number } {
    const { latestTokens, fixedTokens } = this.#cache.entries;
    const { tokens, readTokens } = this.#session.last!;
    const outputTokens = this.#cache.isRefreshed ? 0 : this.#moment.call.passes.at(-1)!.output;
    const last = { promptTokens: tokens, cachedTokens: latestTokens, readTokens, outputTokens };
    return { ...sizeRefresh(last, isIdle), fixedTokens };
  }

  /** Makes that refresh at the time `at`, and returns what it cost. */
  refresh(at: number, isIdle: boolean): number {
    const { tokens, replyTokens, uncachedTokens: input } = this.nextRefresh(isIdle);
    const usd = this.#price({
      ...makeUsage(tokens + replyTokens, tokens, 1, this.#cache.entries.ttl),
      input,
    });
    this.#cache.addRefresh(at, tokens + replyTokens);
    this.account.addRefresh(usd);
    return usd;
  }

  // Stages 1 and 7: the refreshes that the record has.

  /**
   * Makes a recorded refresh, but of this scenario's window, and returns what that costs. It is made whatever the
   * window's size, although pi skips its refreshes for a small one.
   */
  #repeatRefresh(refresh: Call): number {
    const real = refresh.passes[0]!;
    this.#cache.repeatRefresh(refresh.at);
    return this.#price({ ...real, read: Math.max(0, real.read + this.#lastExtraTokens()) }, refresh);
  }

  #playKeptWarm(refresh: Call): void {
    if (!this.#scenario.keepsUpkeep) return this.#cache.undoRefresh(refresh);
    const usd = this.#repeatRefresh(refresh);
    if (this.#moment.counted && this.account.requests > 0) this.account.addRefresh(usd);
  }

  // Stages 2 and 3: the recorded window changed by more than growth.

  #rewind(target: Moment): void {
    this.#session = copySession(this.#saved.get(target)!);
    this.#cache.entries.invalidate(target.step);
  }

  /** Whether what made the recorded window begin anew happens in this scenario too. */
  #mustFollow({ summary }: Restart): boolean {
    const { client, cutInstead, undoesCuts, keepsUpkeep } = this.#scenario;
    const { last } = this.#session;
    if (!last || !client) return true;
    // With no summary, a real cut may be what replaced the window, and this scenario may undo that cut.
    if (!summary) return !(undoesCuts && this.#moment.cuts);
    if (summary.cause === "asked") return true;
    // A client summarises an idle session only on the 1h cache, which lagan may have chosen for it.
    if (summary.cause === "idle" && !keepsUpkeep && last.moment.clientTtl === "5m") return false;
    // A window that is smaller, or can be cut, may not need the summary. Stage 5 decides that afresh.
    return this.#lastExtraTokens() >= 0 && !cutInstead;
  }

  /** Takes the recorded window for its own, and pays for the summary that made it. */
  #follow(restart: Restart): void {
    if (restart.summary && this.#session.last) this.#payForRecorded(restart.summary);
    this.#session = startSession(restart);
    this.#cache.entries = new PrefixCache(restart.prefixTokens, this.#moment.model);
    this.#cache.followRecord();
    this.#addedTokens = 0;
  }

  /** Pays the summary's recorded bill, if there is one, and the difference that this scenario's window makes to it. */
  #payForRecorded({ cause, tokensBefore, billed = [] }: PastSummary): void {
    for (const call of billed) for (const pass of call.passes) this.#pendingUsd += this.#price(pass, call);
    // An "abridged" request for a summary has each result cut short, so cuts hardly change its size.
    const extraTokens = this.#scenario.client?.style?.request === "abridged" ? 0 : this.#lastExtraTokens();
    this.#pendingUsd += this.#summaryUsd(tokensBefore + extraTokens) - this.#summaryUsd(tokensBefore);
    if (cause !== "asked" && this.#moment.counted) this.account.summaries++;
  }

  /** Goes on with this scenario's own window, where the record has a summary and then `blocks`. */
  #avoidSummary({ tokensBefore, billed }: PastSummary, blocks: readonly Block[]): void {
    const session = this.#session;
    const { moment: before, tokens: lastTokens } = session.last!;
    // The record shows only the size of what came between the last request and the summary.
    const recordedTokens = Math.max(tokensBefore, windowTokens(before.call));
    this.#addedTokens += recordedTokens - windowTokens(before.call);
    this.#resize(lastTokens + this.#addedTokens + sumTokens(this.#moment.added));
    this.#cache.ignoresRecord = true;
    // The files that the client attached again after its summary are not in this window.
    for (const block of blocks) if (block.label === "attached file") session.removed.add(block);
    session.recordLostThinking = session.lostThinking || hasThinking(session);
    // Claude Code's transcripts omit a summary's cost, so subtract its estimate from any scenario that avoids it.
    if (!billed)
      this.#pendingUsd -= this.#summaryUsd(recordedTokens, cachedTokens(before.call.passes.at(-1)!));
  }

  // Stage 5: the strategy's turn, and the client's.

  #grow(): void {
    const { added, foreseen } = this.#moment;
    const { window } = this.#session;
    // A strategy must not know what the bill will show, so it sees the new blocks at their estimated sizes.
    const seen = added.map((block, i) =>
      foreseen[i] === block.tokens ? block : copyBlock(block, block.step, foreseen[i]!),
    );
    window.push(...seen);
    this.#addedTokens += sumTokens(seen);
    const summaryCause = this.#letStrategyAct();
    // Now the blocks get their billed sizes. One that was just cut freed its billed size, not its estimated one.
    for (const [i, block] of added.entries()) {
      const at = window.lastIndexOf(seen[i]!);
      if (at >= 0) window[at] = block;
      else this.#session.extraTokens -= block.tokens - foreseen[i]!;
    }
    if (summaryCause) this.#summarise(summaryCause);
  }

  /** Returns why the client then summarises, if it does. */
  #letStrategyAct(): "idle" | "full" | undefined {
    const { client, strategy, undoesCuts, keepsUpkeep } = this.#scenario;
    const { last, undone } = this.#session;
    // Until something of lagan's has been undone, the record itself shows what the client did.
    if (!last || (undoesCuts && keepsUpkeep && !undone)) return undefined;
    if (client && this.#wasSummarisedIdle(client) && !this.#cutInstead()) return "idle";
    strategy?.(this, this.#moment);
    if (!client) return undefined;
    const tokens = client.style?.judgesByLastBill ? Math.min(last.tokens, this.#tokens()) : this.#tokens();
    return tokens > client.thresholdTokens && !this.#cutInstead() ? "full" : undefined;
  }

  /** Whether the client would have summarised during the pause before this request. */
  #wasSummarisedIdle(client: Summariser): boolean {
    const { call, restart, cuts } = this.#moment;
    const { moment: before, tokens } = this.#session.last!;
    const wouldSummarise = (size: number): boolean =>
      summarisesIdle(client, size, this.#cache.entries.ttl, call.at - before.call.at);
    // If the recorded window was large enough too, and nothing happened to it, the client was not running.
    const wasLeftAlone = !restart && !cuts && before.clientTtl !== "1h";
    const wasClosed = this.#scenario.undoesCuts && wasLeftAlone && wouldSummarise(windowTokens(before.call));
    return !wasClosed && wouldSummarise(tokens);
  }

  /** Cuts in place of a summary. False if the scenario has no such cut. */
  #cutInstead(): boolean {
    const cut = this.#scenario.cutInstead?.(this.situation());
    if (cut) this.apply(cut);
    return cut !== undefined;
  }

  /** Makes a summary that the record does not have. */
  #summarise(cause: "idle" | "full"): void {
    const { model, step, counted } = this.#moment;
    const session = this.#session;
    const { window, removed, openingTokens } = session;
    const { latestTokens, fixedTokens } = this.#cache.entries;
    const tokens = this.#tokens();
    const style = this.#scenario.client?.style;
    // What an undone cut gave back counts toward the window's size, but is in none of its blocks.
    const unseenTokens = session.undone ? Math.max(0, tokens - openingTokens - sumTokens(window)) : 0;
    const full = { step, tokens, unseenTokens, earlierTokens: session.sizes.splice(0) };
    const { kept, left: resizedKept, keptTokens, sentTokens } = planSummary(window, full, style);
    // An idle session is summarised just before its cache expires.
    const isWarm = cause === "idle" || this.#cache.state(this.#moment).warm;
    this.#pendingUsd += this.#summaryUsd(sentTokens, isWarm ? latestTokens : fixedTokens);
    session.lostThinking ||= hasThinking(session);
    removed.addSummarised(window.filter((block) => !kept.has(block)));
    window.splice(0, window.length, ...resizedKept);
    this.#resize(Math.min(tokens, tokensAfterSummary(model, openingTokens, keptTokens, style)));
    session.firstStep = step - 1;
    this.#cache.readLimit = fixedTokens;
    this.#cache.entries.invalidate(-Infinity);
    if (counted) this.account.summaries++;
  }

  // Stage 6: the request itself.

  /** Leaves the request out. The next one then finds the cache as this one would have. */
  #skip(): void {
    this.#cache.limitRead(this.#predictRead());
    this.#cache.ignoresRecord = true;
  }

  #send(): void {
    const moment = this.#moment;
    const { call, step } = moment;
    const session = this.#session;
    const cache = this.#cache;
    const { chooseLifetime, undoesCuts } = this.#scenario;
    const real = call.passes[0]!;
    if (chooseLifetime && cache.isAllWritten(moment))
      cache.askFor(chooseLifetime(this.#tokens(), cache.entries.fixedTokens));
    const readTokens = this.#predictRead();
    cache.learnFrom(moment);

    // Plain input is neither read nor written. A `deferred` request had it only because lagan moved the cache marker.
    const ownInput = moment.deferred && undoesCuts ? 0 : real.input;
    let input = Math.min(this.#tokens(), ownInput + this.uncachedTokens);
    let read = readTokens;
    let usd = this.#pendingUsd;
    const fetched = session.removed.fetch(moment.uses, step);
    if (fetched.length > 0) {
      // The window goes out once for the recall, and the real request then reads all that this cached.
      usd += this.#requestUsd(input, read, RECALL_OUTPUT_TOKENS);
      read = this.#tokens() - input;
      input = ownInput;
      session.window.push(...fetched);
      this.#resize(this.#tokens() + sumTokens(fetched) + RECALL_OUTPUT_TOKENS);
    }
    const output =
      (real.output * outputFactor(session.lostThinking)) / outputFactor(session.recordLostThinking);
    usd += this.#requestUsd(input, read, output);
    // A request in which a server tool ran has further passes, each of which reads the window again.
    const extra = this.#tokens() - promptTokens(real);
    for (const pass of call.passes.slice(1)) {
      const usage = { ...pass, read: Math.max(0, pass.read + extra) };
      usd += this.#price(cache.withWrites(usage, pass.write5m + pass.write1h));
    }
    if (moment.counted) this.account.addRequest(usd, this.#tokens(), fetched.length);

    const final = call.passes.at(-1)!;
    const extraInput = input - real.input;
    cache.addRequest(moment, Math.max(0, cachedTokens(final) + extra - extraInput));
    session.last = { moment, tokens: promptTokens(final) + extra, readTokens };
    session.sizes.push(session.last.tokens);
    this.#pendingUsd = 0;
    this.#addedTokens = 0;
    this.uncachedTokens = 0;
  }

  #predictRead(): number {
    const extraTokens = this.#tokens() - this.#recordedTokens();
    return this.#cache.predictRead(this.#moment, extraTokens, this.#session.last?.moment.call);
  }

  // Sizes and prices.

  #recordedTokens(): number {
    return promptTokens(this.#moment.call.passes[0]!);
  }

  /**
   * The size of this request in the scenario. A client that shrinks old blocks by itself sent only `presentShare` of
   * them, so a cut saves only that share.
   */
  #tokens(): number {
    const { extraTokens } = this.#session;
    return (
      this.#recordedTokens() + Math.round(extraTokens * (extraTokens < 0 ? this.#moment.presentShare : 1))
    );
  }

  /** Sets `extraTokens` so that `#tokens` gives `tokens`. */
  #resize(tokens: number): void {
    const extra = tokens - this.#recordedTokens();
    this.#session.extraTokens = extra < 0 ? extra / (this.#moment.presentShare || 1) : extra;
  }

  /** How much larger the last request was than its record. */
  #lastExtraTokens(): number {
    const { last } = this.#session;
    return last ? last.tokens - windowTokens(last.moment.call) : 0;
  }

  /** Sending the window once: `input` tokens go as plain input, up to `readable` are read, and the rest is written. */
  #requestUsd(input: number, readable: number, output: number): number {
    const cached = this.#tokens() - input;
    const read = Math.max(0, Math.min(readable, cached));
    const usage = { ...this.#moment.call.passes[0]!, input, output, read };
    return this.#price(this.#cache.withWrites(usage, cached - read));
  }

  #summaryUsd(tokens: number, cached = Infinity): number {
    return this.#price(summaryUsage(this.#moment.model, tokens, cached, this.#scenario.client?.style));
  }

  /** Usage that has no price costs nothing, and marks the whole account as unpriced. */
  #price(usage: Usage, call = this.#moment.call): number {
    const { model } = this.#moment;
    const prices = assumedPrices(usage, { call, model }, this.#cache.entries.ttl, this.#scenario);
    this.account.priced &&= prices !== undefined;
    return prices ? usageUsd(usage, prices) : 0;
  }
}

/** A model whose earlier thinking was taken out of the window has to think some of it again, and so writes more. */
const outputFactor = (lostThinking: boolean): number => (lostThinking ? 1 + RETHINKING_SHARE : 1);

/** Plays a whole timeline, which it leaves unchanged, and returns the sums over its counted requests. */
export function simulate(timeline: Timeline, scenario: Scenario): Account {
  if (timeline.length === 0) return new Account();
  const simulator = new Simulator(timeline, scenario);
  for (const moment of timeline) simulator.play(moment);
  return simulator.account;
}
