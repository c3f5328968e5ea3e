// What a recorded session would have cost in another scenario: with other cuts, with none, or in a client that is
// set otherwise. `bench`, `savings` and the overview all ask this.
//
// It never builds a request from nothing. Each one is the recorded request plus `extraTokens`, the difference that
// the scenario has made so far, so a scenario that changes nothing gives the real bill. One request goes like this:
//
//   1. The client's own refreshes of the pause before it are billed, and keep the cache warm.
//   2. If the record's window changed by more than growth, the scenario either follows it or does without. A summary
//      that it has no need of, and a cut of lagan's in a scenario without lagan, make its window the larger one.
//   3. The new blocks join the window, and the strategy may cut.
//   4. If the window is too full or has been idle too long, the client summarises, unless the strategy cuts instead.
//   5. If the response uses something that the window has lost, one more request fetches it back.
//   6. The request is billed for what it reads from the cache (simulated-cache.ts), and writes to it.
//   7. The refreshes that lagan made after it are billed, unless the scenario does without them.
import { PrefixCache } from "../billing/prefix-cache.ts";
import { usdOf } from "../billing/pricing.ts";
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
  usageOf,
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
import { sizeRefresh } from "../upkeep/refresh.ts";
import { Account } from "./account.ts";
import { cutOnPaper } from "./paper.ts";
import { hasUpkeep } from "./recorded-upkeep.ts";
import { Removed } from "./removed.ts";
import { SimulatedCache } from "./simulated-cache.ts";
import type { Moment, RecordedCut, Restart, Timeline } from "./timeline.ts";

/** May cut the window before each request, except a window's first. */
export type Strategy = (simulator: Simulator, moment: Moment) => void;

export interface Scenario extends Assumptions {
  readonly strategy?: Strategy | undefined;
  /** Without a client, summaries stay where they happened and no other is made. */
  readonly client?: Summariser | undefined;
  /** The strategy's cut in place of a summary. */
  readonly cutInstead?: ((situation: Situation) => Cut | undefined) | undefined;
  /** The cuts that lagan really made are not made. */
  readonly withoutLagan?: boolean;
  /** The refreshes that lagan really made are made, and the lifetimes that it chose are asked for. */
  readonly withUpkeep?: boolean;
  /** The cache's lifetime, if it is not the client's. `other` swaps the two. */
  readonly lifetime?: Ttl | "other" | undefined;
  /** Is asked for the lifetime whenever a window of `tokens` is about to be written anyway. */
  readonly chooseLifetime?: ((tokens: number, fixedTokens: number) => Ttl) | undefined;
}

/** The simulated session after a request. A rewind goes back to a copy of this. */
interface Session {
  readonly window: Block[];
  readonly removed: Removed;
  /** The prefix and the client's opening notes, which a summary does not shrink. */
  readonly openingTokens: number;
  /** How much larger this window is than the recorded one. */
  extraTokens: number;
  /** The last request, with its size and what it read in this scenario. */
  last: { readonly moment: Moment; readonly tokens: number; readonly readTokens: number } | undefined;
  /** The size of each request since the last summary. */
  readonly sizes: number[];
  /** The steps of the last summary and of the last cut. */
  firstStep: number;
  cutStep: number;
  /** A model that has lost its thinking writes a little more. */
  lostThinking: { readonly here: boolean; readonly inRecord: boolean };
  /** The latest of lagan's cuts that this scenario has done without, and what all of them took out. */
  undone: { readonly cut: RecordedCut; readonly tokens: number } | undefined;
}

/** What has happened since the last request. */
interface Pending {
  usd: number;
  /** The window's growth, as far as it can be foreseen. */
  addedTokens: number;
  /** The end of the next request is sent behind the last marker. */
  uncachedTokens: number;
}

const nothingPending = (): Pending => ({ usd: 0, addedTokens: 0, uncachedTokens: 0 });

function sessionAt({ blocks, firstStep, prefixTokens }: Restart): Session {
  const notes = blocks.filter(
    ({ kind, hold, step }) => step === firstStep && kind === "injected" && hold === "always",
  );
  return {
    window: [...blocks],
    removed: new Removed(),
    openingTokens: prefixTokens + sumTokens(notes),
    extraTokens: 0,
    last: undefined,
    sizes: [],
    firstStep,
    cutStep: -Infinity,
    lostThinking: { here: false, inRecord: false },
    undone: undefined,
  };
}

const copyOf = (session: Session): Session => ({
  ...session,
  window: [...session.window],
  sizes: [...session.sizes],
  removed: session.removed.copy(),
});

export class Simulator {
  readonly account = new Account();
  readonly #scenario: Scenario;
  /** The requests that a rewind goes back to, each with the session after it. */
  readonly #saved: Map<Moment, Session | undefined>;
  readonly #cache: SimulatedCache;
  /** The record has refreshes or lifetimes of lagan's, and this scenario does without them. */
  readonly #lacksUpkeep: boolean;
  #moment: Moment;
  #session: Session;
  #pending = nothingPending();

  /** `timeline` has at least one request. Give each of them to `play`, in order. */
  constructor(timeline: Timeline, scenario: Scenario) {
    this.#scenario = scenario;
    this.#saved = new Map(timeline.flatMap(({ rewoundTo }) => (rewoundTo ? [[rewoundTo, undefined]] : [])));
    this.#moment = timeline[0]!;
    this.#session = sessionAt(this.#moment.restart!);
    this.#cache = new SimulatedCache(scenario.lifetime, scenario.withUpkeep === true);
    this.#lacksUpkeep = !scenario.withUpkeep && hasUpkeep(timeline);
  }

  play(moment: Moment): void {
    const { restart, rewoundTo, detour } = moment;
    this.#moment = moment;
    for (const refresh of moment.refreshes ?? []) this.#pending.usd += this.#repeatRefresh(refresh);
    if (rewoundTo) this.#rewind(rewoundTo);
    const isKept = !restart || this.#doWithout(restart);
    if (!isKept) this.#follow(restart);
    if (this.#scenario.withoutLagan) this.#undoCuts();
    if (isKept) this.#grow();
    // With nothing cut, a response that only fetched cut content would never have been asked for.
    if (this.#session.undone && detour?.isWhole) this.#skip();
    else this.#send();
    if (this.#session.undone && detour) this.#session.extraTokens -= detour.tokens;
    for (const refresh of moment.keptWarm ?? []) this.#playKeptWarm(refresh);
    if (this.#saved.has(moment)) this.#saved.set(moment, copyOf(this.#session));
  }

  // What a strategy can see and do.

  get conversation(): Conversation {
    const { model } = this.#moment;
    const priced = this.#scenario.model;
    return {
      blocks: this.#session.window,
      calls: [],
      model: priced ? { ...priced, tokenScale: model.tokenScale } : model,
    };
  }

  /** The cut of lagan's that this scenario last did without, while its window still differs for that. */
  get undoneCut(): RecordedCut | undefined {
    return this.#session.undone?.cut;
  }

  /** What the last request read from the cache. */
  get readTokens(): number {
    return this.#session.last?.readTokens ?? 0;
  }

  situation(): Situation {
    const { call, step, atPrompt } = this.#moment;
    const { window, last, cutStep, firstStep } = this.#session;
    return {
      conversation: this.conversation,
      atPrompt,
      tokens: (last?.tokens ?? 0) + this.#pending.addedTokens,
      cache: this.#cache.stateAt(this.#moment),
      cachedTokens: this.#cache.entries.latestTokens,
      surviving: (edited, left = window) => this.#cache.entries.surviving(left, edited, call.at),
      requestsSinceCut: step - cutStep,
      advice: NOMINAL_ADVICE,
      requests: step - firstStep - 1,
      thresholdTokens: this.#scenario.client?.thresholdTokens,
      summaryStyle: this.#scenario.client?.style,
    };
  }

  /** What a refresh would now send. While a tool runs, it reads only what the last request read, and pays for the rest. */
  refreshable(isIdle: boolean): Record<"tokens" | "fixedTokens" | "replyTokens" | "uncachedTokens", number> {
    const { latestTokens, fixedTokens } = this.#cache.entries;
    const { tokens: promptTokens, readTokens } = this.#session.last!;
    const outputTokens = this.#cache.isRefreshed ? 0 : this.#moment.call.passes.at(-1)!.output;
    return {
      ...sizeRefresh({ promptTokens, cachedTokens: latestTokens, readTokens, outputTokens }, isIdle),
      fixedTokens,
    };
  }

  /** Refreshes the cache at a time after the last request, and returns what that cost. */
  refresh(at: number, isIdle: boolean): number {
    const { tokens, replyTokens, uncachedTokens: input } = this.refreshable(isIdle);
    const usd = this.#price({ ...usageOf(tokens + replyTokens, tokens, 1, this.#cache.entries.ttl), input });
    this.#cache.noteRefresh(at, tokens + replyTokens);
    this.account.addRefresh(usd);
    return usd;
  }

  /** Sends the end of the next request after the last marker, as plain input. */
  leaveUncached(tokens: number): void {
    this.#pending.uncachedTokens = tokens;
  }

  /** `wasCached` is false for content that never entered the cache, so that replacing it costs no rewrite. */
  apply(cut: Cut, wasCached = true): void {
    const { firstEdit, freedTokens } = cut;
    if (!firstEdit) return;
    const { counted, call, model, step } = this.#moment;
    const session = this.#session;
    session.removed.addCut(cut, cutOnPaper(session.window, cut, model), counted ? this.account : undefined);
    session.extraTokens -= freedTokens;
    session.cutStep = step;
    if (cut.droppedThinking.length > 0) session.lostThinking = { ...session.lostThinking, here: true };
    this.#pending.addedTokens -= freedTokens;
    if (counted) {
      const { tokens } = this.situation();
      const ordinary = usageOf(
        tokens + TYPICAL_REQUEST.addedTokens,
        tokens,
        TYPICAL_REQUEST.outputTokens,
        this.#cache.entries.ttl,
      );
      this.account.cuts++;
      this.account.extraRequestUsd += this.#price(ordinary);
    }
    if (!wasCached) return;
    const survivingTokens = this.#cache.entries.surviving(session.window, firstEdit.step, call.at);
    this.#cache.readLimit = Math.min(this.#cache.readLimit, survivingTokens);
    this.#cache.entries.invalidate(firstEdit.step);
  }

  // Steps 1 and 2: what the record shows since the last request.

  /** Makes a recorded refresh, of this scenario's window, and returns what that costs. */
  #repeatRefresh(refresh: Call): number {
    const real = refresh.passes[0]!;
    const { last } = this.#session;
    const extra = last ? last.tokens - windowTokens(last.moment.call) : 0;
    this.#cache.noteRecordedUse(refresh.at);
    this.#cache.entries.touch(refresh.at);
    return this.#price({ ...real, read: Math.max(0, real.read + extra) }, refresh);
  }

  #playKeptWarm(refresh: Call): void {
    if (this.#lacksUpkeep) return this.#cache.lackRefresh(refresh);
    const usd = this.#repeatRefresh(refresh);
    if (this.#moment.counted && this.account.requests > 0) this.account.addRefresh(usd);
  }

  #rewind(target: Moment): void {
    this.#session = copyOf(this.#saved.get(target)!);
    this.#cache.entries.invalidate(target.step);
  }

  /** Goes on with this scenario's own window where the recorded one began anew. False if it has to follow. */
  #doWithout({ summary, blocks }: Restart): boolean {
    const { client, cutInstead, withoutLagan } = this.#scenario;
    const { last, removed, window, lostThinking } = this.#session;
    const { added, cuts } = this.#moment;
    if (!last || !client) return false;
    if (!summary) return withoutLagan === true && cuts !== undefined;
    const recordedLast = windowTokens(last.moment.call);
    // A client summarises an idle session only on the 1h cache, which lagan may have chosen for it.
    const isForLifetime = summary.cause === "idle" && this.#lacksUpkeep && last.moment.clientTtl === "5m";
    const isNeedless = last.tokens < recordedLast || cutInstead !== undefined || isForLifetime;
    if (summary.cause === "asked" || !isNeedless) return false;

    const recordedTokens = Math.max(summary.tokensBefore, recordedLast);
    this.#pending.addedTokens += recordedTokens - recordedLast;
    this.#cache.byClock = true;
    this.#resize(last.tokens + this.#pending.addedTokens + sumTokens(added));
    // The files that the client attached again after its summary are not in this window.
    for (const block of blocks) if (block.label === "attached file") removed.add(block);
    this.#session.lostThinking = { ...lostThinking, inRecord: lostThinking.here || window.some(isThinking) };
    // Where the record omits the summary's bill, so does every scenario that has it. One that avoids it gets it back.
    if (!summary.billed)
      this.#pending.usd -= this.#summaryUsd(recordedTokens, cachedTokens(last.moment.call.passes.at(-1)!));
    return true;
  }

  /** Takes the recorded window for its own, and pays for the summary that made it. */
  #follow(restart: Restart): void {
    const { summary, prefixTokens } = restart;
    const { last } = this.#session;
    if (summary && last) this.#payFor(summary, last.tokens - windowTokens(last.moment.call));
    this.#session = sessionAt(restart);
    this.#cache.entries = new PrefixCache(prefixTokens, this.#moment.model);
    this.#cache.followRecord();
    this.#pending = { ...nothingPending(), usd: this.#pending.usd };
  }

  #payFor({ cause, tokensBefore, billed = [] }: PastSummary, extraTokens: number): void {
    for (const call of billed) for (const pass of call.passes) this.#pending.usd += this.#price(pass, call);
    // Cuts take mostly what an abridged request leaves out anyway.
    const extraSent = this.#scenario.client?.style?.request === "abridged" ? 0 : extraTokens;
    this.#pending.usd +=
      this.#summaryUsd(tokensBefore + extraSent, Infinity) - this.#summaryUsd(tokensBefore, Infinity);
    if (cause !== "asked" && this.#moment.counted) this.account.summaries++;
  }

  /** Puts back into the window what lagan's cuts took out of the recorded one. */
  #undoCuts(): void {
    const { cuts = [], stillCutShare = 1, call, model, step } = this.#moment;
    const session = this.#session;
    const standing = (session.undone?.tokens ?? 0) * stillCutShare;
    let tokens = standing;
    const rewrite = cuts.find(({ tokensBefore }) => tokensBefore !== undefined);
    for (const cut of cuts) if (cut.tokensBefore === undefined) tokens += cut.contentTokens;
    if (rewrite) {
      const before = session.last?.moment.call ?? rewrite.after;
      // Another model would not have been sent the thinking either, and counts the rest differently.
      tokens +=
        before?.model === call.model
          ? rewrite.tokensBefore! - promptTokens(call.passes[0]!)
          : rewrite.contentTokens;
      if (!session.last && before?.model === call.model)
        this.#cache.entries.record(step - 1, rewrite.tokensBefore!, before.at, model.id);
      if (!session.last) this.#cache.learnLifetime(this.#moment);
      if (!session.last || session.window.some(isThinking))
        session.lostThinking = { ...session.lostThinking, inRecord: true };
    }
    this.#cache.byClock ||= rewrite !== undefined || stillCutShare < 1 || this.#moment.changesTools === true;
    session.extraTokens += tokens - (session.undone?.tokens ?? 0);
    // A cut that kept the cache, such as the filter's, does not take over from one that rewrote it.
    const cut =
      rewrite ??
      (session.undone?.cut.tokensBefore === undefined ? cuts.at(-1) : undefined) ??
      session.undone?.cut;
    session.undone = cut && { cut, tokens };
  }

  // Steps 3 and 4: the strategy's turn, and the client's.

  #grow(): void {
    const { added, foreseen } = this.#moment;
    const { window } = this.#session;
    // A strategy must not know what the bill will show, so it sees the new blocks at their foreseen weights.
    const seen = added.map((block, i) =>
      foreseen[i] === block.tokens ? block : copyBlock(block, block.step, foreseen[i]!),
    );
    window.push(...seen);
    this.#pending.addedTokens += sumTokens(seen);
    const summary = this.#letStrategyAct();
    for (const [i, block] of added.entries()) {
      const at = window.lastIndexOf(seen[i]!);
      if (at >= 0) window[at] = block;
      else this.#session.extraTokens -= block.tokens - foreseen[i]!;
    }
    if (summary) this.#summarise(summary);
  }

  /** Returns why the client then summarises, if it does. */
  #letStrategyAct(): "idle" | "full" | undefined {
    const { client, strategy, cutInstead, withoutLagan } = this.#scenario;
    const { call, restart, cuts } = this.#moment;
    const { last, undone } = this.#session;
    // Until lagan has done something, the record itself shows what the client did.
    if (!last || (withoutLagan && !undone && !this.#lacksUpkeep)) return undefined;
    const isAverted = (): boolean => {
      const cut = cutInstead?.(this.situation());
      if (cut) this.apply(cut);
      return cut !== undefined;
    };
    const isIdle = (tokens: number): boolean =>
      client !== undefined &&
      summarisesIdle(client, tokens, this.#cache.entries.ttl, call.at - last.moment.call.at);
    // A pause in which the recorded window was large enough, and was left alone, shows that the client was not running.
    const wasLeftAlone = !restart && !cuts && last.moment.clientTtl !== "1h";
    const wasAway = withoutLagan && wasLeftAlone && isIdle(windowTokens(last.moment.call));
    if (isIdle(last.tokens) && !wasAway && !isAverted()) return "idle";
    strategy?.(this, this.#moment);
    const judged = client?.style?.judgesByLastBill ? Math.min(last.tokens, this.#tokens()) : this.#tokens();
    return client && judged > client.thresholdTokens && !isAverted() ? "full" : undefined;
  }

  #summarise(cause: "idle" | "full"): void {
    const { model, step, counted } = this.#moment;
    const session = this.#session;
    const { window, removed } = session;
    const { latestTokens, fixedTokens } = this.#cache.entries;
    const tokens = this.#tokens();
    const style = this.#scenario.client?.style;
    const unseenTokens = session.undone ? Math.max(0, tokens - session.openingTokens - sumTokens(window)) : 0;
    const { kept, left, keptTokens, sentTokens } = planSummary(
      window,
      { step, tokens, unseenTokens, earlierTokens: session.sizes.splice(0) },
      style,
    );
    // An idle session is summarised just before its cache expires.
    this.#pending.usd += this.#summaryUsd(
      sentTokens,
      cause === "idle" || this.#cache.stateAt(this.#moment).warm ? latestTokens : fixedTokens,
    );
    if (window.some(isThinking)) session.lostThinking = { ...session.lostThinking, here: true };
    removed.addSummarised(window.filter((block) => !kept.has(block)));
    window.splice(0, window.length, ...left);
    this.#resize(Math.min(tokens, tokensAfterSummary(model, session.openingTokens, keptTokens, style)));
    session.firstStep = step - 1;
    this.#cache.readLimit = fixedTokens;
    this.#cache.entries.invalidate(-Infinity);
    if (counted) this.account.summaries++;
  }

  // Steps 5 and 6: the request itself.

  #readTokens(): number {
    const extraTokens = this.#tokens() - promptTokens(this.#moment.call.passes[0]!);
    return this.#cache.readBy(this.#moment, extraTokens, this.#session.last?.moment.call);
  }

  /** Leaves the request out. The next one then finds the cache as this one would have. */
  #skip(): void {
    this.#cache.readLimit = Math.min(this.#cache.readLimit, this.#readTokens());
    this.#cache.byClock = true;
  }

  #offerLifetime(): void {
    const { chooseLifetime } = this.#scenario;
    const { fixedTokens } = this.#cache.entries;
    const isWritten = !this.#cache.stateAt(this.#moment).warm || this.#cache.readLimit <= fixedTokens;
    if (chooseLifetime && isWritten) this.#cache.askFor(chooseLifetime(this.#tokens(), fixedTokens));
  }

  #send(): void {
    const moment = this.#moment;
    const { call, model, step, counted, uses, deferred } = moment;
    const session = this.#session;
    const real = call.passes[0]!;
    this.#offerLifetime();
    const readTokens = this.#readTokens();
    let read = readTokens;
    this.#cache.learnLifetime(this.#moment);
    const ownInput = deferred && this.#scenario.withoutLagan ? 0 : real.input;
    let input = Math.min(this.#tokens(), ownInput + this.#pending.uncachedTokens);
    const price = (output: number): number => {
      read = Math.max(0, Math.min(read, this.#tokens() - input));
      return this.#price(
        this.#cache.withWrites({ ...real, input, output, read }, this.#tokens() - input - read),
      );
    };
    let usd = this.#pending.usd;

    const fetched = session.removed.fetch(uses, step);
    if (fetched.length > 0) {
      usd += price(RECALL_OUTPUT_TOKENS);
      read = this.#tokens() - input;
      input = ownInput;
      session.window.push(...fetched);
      this.#resize(this.#tokens() + sumTokens(fetched) + RECALL_OUTPUT_TOKENS);
    }
    const { here, inRecord } = session.lostThinking;
    usd += price((real.output * (here ? 1 + RETHINKING_SHARE : 1)) / (inRecord ? 1 + RETHINKING_SHARE : 1));
    const extra = this.#tokens() - promptTokens(real);
    for (const pass of call.passes.slice(1))
      usd += this.#price(
        this.#cache.withWrites(
          { ...pass, read: Math.max(0, pass.read + extra) },
          pass.write5m + pass.write1h,
        ),
      );

    const final = call.passes.at(-1)!;
    this.#cache.entries.record(
      step,
      Math.max(0, cachedTokens(final) + extra - (input - real.input)),
      call.at,
      model.id,
    );
    session.last = { moment, tokens: promptTokens(final) + extra, readTokens };
    session.sizes.push(session.last.tokens);
    this.#pending = nothingPending();
    this.#cache.followRecord();
    this.#cache.noteRecordedUse(call.at);
    if (counted) this.account.addRequest(usd, this.#tokens(), fetched.length);
  }

  // Sizes and prices.

  /** The size of the next request. Of what a scenario has removed, only what the client still sent counts. */
  #tokens(): number {
    const { call, presentShare } = this.#moment;
    const { extraTokens } = this.#session;
    return promptTokens(call.passes[0]!) + Math.round(extraTokens * (extraTokens < 0 ? presentShare : 1));
  }

  #resize(tokens: number): void {
    const { call, presentShare } = this.#moment;
    const extra = tokens - promptTokens(call.passes[0]!);
    this.#session.extraTokens = extra < 0 ? extra / (presentShare || 1) : extra;
  }

  #summaryUsd(tokens: number, cached: number): number {
    return this.#price(summaryUsage(this.#moment.model, tokens, cached, this.#scenario.client?.style));
  }

  #price(usage: Usage, call = this.#moment.call): number {
    const prices = assumedPrices(
      usage,
      { call, model: this.#moment.model },
      this.#cache.entries.ttl,
      this.#scenario,
    );
    this.account.priced &&= prices !== undefined;
    return prices ? usdOf(usage, prices) : 0;
  }
}

const isThinking = ({ kind }: Block): boolean => kind === "thinking";

export function simulate(timeline: Timeline, scenario: Scenario): Account {
  if (timeline.length === 0) return new Account();
  const simulator = new Simulator(timeline, scenario);
  for (const moment of timeline) simulator.play(moment);
  return simulator.account;
}
