// Plays a session's real requests again with some content cut, and works out what they would have cost.
// Wherever the real request missed the cache, so does the replayed one.
import { TTL_MS, type CacheState } from "../billing/cache.ts";
import { rewrittenTokens } from "../billing/misses.ts";
import { PrefixCache } from "../billing/prefix-cache.ts";
import {
  cachedTokens,
  promptTokens,
  windowTokens,
  type Call,
  type Ttl,
  type Usage,
} from "../billing/usage.ts";
import type { Model } from "../billing/models.ts";
import {
  copyBlock,
  isCut,
  makeBlock,
  sumTokens,
  type Block,
  type Conversation,
} from "../conversation/conversation.ts";
import { describeCall } from "../conversation/tools.ts";
import {
  RECALL_OUTPUT_TOKENS,
  RETHINKING_SHARE,
  summaryUsage,
  TYPICAL_REQUEST,
  usageOf,
} from "../cut/cost.ts";
import { NOMINAL_ADVICE, type Cut, type Replacement } from "../cut/cut.ts";
import { plannedEdits, type Edit } from "../cut/edits.ts";
import { excerptFor } from "../cut/gist.ts";
import { showsWholeInput } from "../cut/log-line.ts";
import type { Log } from "../cut/fold.ts";
import type { Situation } from "../cut/policy.ts";
import { summarisesIdle, tokensAfterSummary, type Summariser } from "../cut/summary.ts";
import type { Account } from "./account.ts";
import { replayedUsd, type Assumptions } from "./bill.ts";
import { Removed } from "./removed.ts";
import type { Era, Moment } from "./timeline.ts";

/** May change the conversation before each request but the first. */
export type Act = (run: Run, moment: Moment) => void;

/** The client under a strategy. Without one, summaries stay where they happened and no other is made. */
export interface ClientModel extends Summariser {
  /** The strategy's cut in place of a summary, if it has one. */
  readonly instead?: ((situation: Situation) => Cut | undefined) | undefined;
}

const RECALL_CALL = describeCall("", "recall", {});
const OTHER: Readonly<Record<Ttl, Ttl>> = { "5m": "1h", "1h": "5m" };

/** A log as a reader would find it in the window. */
function logBlock(log: Log, { tokenScale }: Model): Block {
  const { host, units, calls, saidChars, saidUnits, stateUnits, brief, guided } = log;
  const facts = { log: { calls, saidChars, saidUnits, stateUnits, brief, guided } };
  const size = { chars: saidChars, lines: calls, units, fingerprint: host.fingerprint };
  const block = makeBlock(size, host, { kind: "log", label: "log", toolUseId: host.toolUseId, facts });
  return copyBlock(block, host.step, Math.round(units * tokenScale));
}

/** A pointer as a reader would find it. A later fold is planned from its size, and not from its content's. */
function pointerBlock({ block, guide, freedTokens, left }: Replacement): Block {
  return { ...block, ...left, form: guide ? "guide" : "pointer", tokens: block.tokens - freedTokens };
}

/** What stands where a block stood, once an edit has been made. */
function afterEdit(edit: Edit<Replacement, Log>, model: Model): Block[] {
  if (edit.kind === "remove") return [];
  const { block, pointer, log } = edit;
  const own = pointer ? pointerBlock(pointer) : block;
  return log ? [own, logBlock(log, model)] : [own];
}

export class Run {
  /** The conversation as this strategy has left it. */
  blocks: Block[] = [];
  readonly account: Account;
  readonly #assumed: Assumptions;
  readonly #client: ClientModel | undefined;
  readonly #cache: PrefixCache;
  readonly #removed = new Removed();
  /** The recorded block behind each copy that this run has made of one. */
  readonly #recorded = new Map<Block, Block>();
  /** The prefix and the client's opening notes, which a summary does not shrink. */
  readonly #openingTokens: number;
  readonly #firstEra: Era;
  #era: Era;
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
  #earlierSteps = 0;
  /** For summaries made or avoided since the last request. */
  #owedUsd = 0;
  /** The real request starts afresh after a summary that this run did without. */
  #skippedSummary = false;

  constructor(era: Era, assumed: Assumptions, account: Account, client?: ClientModel) {
    [this.#era, this.#assumed, this.account, this.#client] = [era, assumed, account, client];
    [this.#firstEra, this.#moment] = [era, era.moments[0]!];
    this.#cache = new PrefixCache(era.prefixTokens, this.#moment.model.automaticCacheMs);
    const notes = this.#moment.added.filter(({ kind, hold }) => kind === "injected" && hold === "always");
    this.#openingTokens = era.prefixTokens + sumTokens(notes);
  }

  play(act: Act, moments = this.#era.moments): void {
    for (const moment of moments) {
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
      const summary = call && this.#previous && this.#prepare(act, call, this.#previous);
      for (const [i, block] of added.entries()) {
        this.#contentTokens += block.tokens;
        if (seen[i] === block) continue;
        this.#recorded.delete(seen[i]!);
        const at = this.blocks.lastIndexOf(seen[i]!);
        if (at >= 0) this.blocks[at] = block;
        else this.#removedTokens += block.tokens - foreseen[i]!;
      }
      if (summary) this.#summarise(call, summary);
      if (call) this.#request(moment, call);
    }
  }

  /** Lets the strategy act. Returns why the client then summarises, if it does. */
  #prepare(act: Act, call: Call, previous: Call): "idle" | "full" | undefined {
    const client = this.#client;
    const isAverted = (): boolean => {
      const cut = client?.instead?.(this.situation());
      if (cut) this.apply(cut);
      return cut !== undefined;
    };
    const pauseMs = call.at - previous.at;
    if (client && summarisesIdle(client, this.#lastTokens, this.#cache.ttl, pauseMs) && !isAverted())
      return "idle";
    act(this, this.#moment);
    const real = call.passes[0]!;
    const full =
      client &&
      promptTokens(real) - this.#spared(real, sumTokens(this.#moment.added)) > client.thresholdTokens;
    return full && !isAverted() ? "full" : undefined;
  }

  /**
   * Plays the next era with this run's own window, in place of the summary that it really began with.
   * False if this run would have had that summary too.
   */
  playOn(era: Era, act: Act): boolean {
    const [{ summary }, previous, client] = [era, this.#previous, this.#client];
    const first = era.moments.findIndex(({ call }) => call);
    if (!client || !previous || !summary || summary.cause === "asked") return false;
    const realTokens = Math.max(summary.tokensBefore, windowTokens(previous));
    const spared = windowTokens(previous) - this.#lastTokens;
    if (spared <= 0 && !client.instead) return false;

    const moment = era.moments[first]!;
    const shift = this.#moment.step - moment.step + 1;
    this.blocks = this.blocks.map((block) => {
      const copy = copyBlock(block, block.step - shift, block.tokens);
      this.#recorded.set(copy, this.#recorded.get(block) ?? block);
      return copy;
    });
    this.#cache.renumber(-shift);
    this.#lastCutStep -= shift;
    this.#earlierSteps += shift;
    // Of what the era opens with, only a new prompt would have been sent. Files that came back are not there.
    const prompts = moment.added.filter(({ kind }) => kind === "prompt");
    const skipped = era.moments
      .slice(0, first + 1)
      .flatMap(({ added }) => added)
      .filter((block) => !prompts.includes(block));
    for (const block of skipped) if (block.label === "attached file") this.#removed.add(block, block.tokens);
    [this.#era, this.#moment, this.#skippedSummary] = [era, moment, true];
    this.#contentTokens = sumTokens(skipped);
    this.#addedTokens = realTokens - windowTokens(previous);
    const real = promptTokens(moment.call!.passes[0]!);
    this.#removedTokens = real - sumTokens(prompts) - (realTokens - spared);
    // No row has the real summary's own bill, which transcripts lack. So a row that avoids it gets a credit.
    const pass = summaryUsage(moment.model, realTokens, cachedTokens(previous.passes.at(-1)!));
    this.#owedUsd -= this.#bill(pass, moment.call!);
    const atPrompt = moment.atPrompt && prompts.length > 0;
    const opening = { ...moment, added: prompts, foreseen: prompts.map(({ tokens }) => tokens), atPrompt };
    this.play(act, [opening, ...era.moments.slice(first + 1)]);
    return true;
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
      requests: this.#earlierSteps + this.#moment.step - 1,
      thresholdTokens: this.#client?.thresholdTokens,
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

  /** `cached` is false for content that never entered the cache, so that replacing it costs no rewrite. */
  apply(cut: Cut, cached = true): void {
    const { firstEdit: first, replacements, droppedThinking, freedTokens, logs } = cut;
    if (!first) return;
    const { counted, call, model } = this.#moment;
    const edits = new Map(plannedEdits(cut).map((edit) => [edit.block, edit]));
    const rules = new Map(
      replacements.map(({ block, rule }) => [block.kind === "call" ? block.call : block, rule]),
    );
    const replacedLogs = new Set(logs.map(({ earlier }) => earlier));
    let from = this.blocks.length;
    while (from > 0 && this.blocks[from - 1]!.step >= first.step) from--;
    for (const block of this.blocks.splice(from)) {
      const edit = edits.get(block);
      if (!replacedLogs.has(block)) this.blocks.push(...(edit ? afterEdit(edit, model) : [block]));
      const rule = rules.get(block) ?? (block.kind === "result" ? undefined : rules.get(block.call));
      if (!rule || isCut(block) || block.kind === "log") continue;
      const tally = counted ? this.account.tallyOf(rule) : undefined;
      const quoted = block.kind === "result" ? excerptFor(block).part === "whole" : showsWholeInput(block);
      this.#removed.add(
        this.#recorded.get(block) ?? block,
        block.tokens,
        tally,
        quoted && edit?.kind === "remove",
      );
    }
    if (logs.some(({ brief }) => brief)) this.#removed.dropQuoted();
    this.#removedTokens += freedTokens;
    this.#addedTokens -= freedTokens;
    // The real output already shows the loss of thinking at a real summary.
    this.account.rethinking ||= droppedThinking.length > 0 && this.#era === this.#firstEra;
    this.#lastCutStep = this.#moment.step;
    if (counted && call) {
      const { addedTokens, outputTokens } = TYPICAL_REQUEST;
      const left = this.#lastTokens + this.#addedTokens;
      this.account.cuts++;
      this.account.extraRequestUsd += this.#bill(
        usageOf(left + addedTokens, left, outputTokens, this.#cache.ttl),
        call,
      );
    }
    if (!cached) return;
    this.#readLimit = Math.min(
      this.#readLimit,
      this.#cache.surviving(this.blocks, first.step, call?.at ?? NaN),
    );
    this.#cache.invalidate(first.step);
  }

  /** Replaces the history by a summary and the last round. */
  #summarise(call: Call, cause: "idle" | "full"): void {
    const { model, step, counted } = this.#moment;
    const real = call.passes[0]!;
    const tokens = promptTokens(real) - this.#spared(real);
    const warm = cause === "idle" || this.#state().warm;
    const { latestTokens, fixedTokens } = this.#cache;
    this.#owedUsd += this.#bill(summaryUsage(model, tokens, warm ? latestTokens : fixedTokens), call);
    const kept = new Set(this.blocks.filter((block) => block.step >= step - 1 && block.kind !== "thinking"));
    for (const block of this.blocks)
      if (!kept.has(block)) this.#removed.add(this.#recorded.get(block) ?? block, block.tokens);
    this.#removed.dropQuoted();
    this.account.rethinking ||= this.blocks.some(({ kind }) => kind === "thinking");
    this.blocks = this.blocks.filter((block) => kept.has(block));
    const removed =
      promptTokens(real) - Math.min(tokens, tokensAfterSummary(model, this.#openingTokens, sumTokens(kept)));
    this.#removedTokens = removed > 0 ? removed / (this.#present(real) || 1) : removed;
    [this.#readLimit, this.#earlierSteps] = [fixedTokens, 1 - step];
    this.#cache.invalidate(-Infinity);
    if (counted) this.account.summaries++;
  }

  /** If the client shrank the window by itself, only this share of what was cut was still there to cut. */
  #present(real: Usage, addedTokens = 0): number {
    const content = Math.max(1, this.#contentTokens + addedTokens);
    return Math.min(1, Math.max(0, promptTokens(real) - this.#era.prefixTokens) / content);
  }

  /** How much smaller than the real request the replayed one is. */
  #spared(real: Usage, addedTokens = 0): number {
    return Math.round(this.#removedTokens * (this.#removedTokens > 0 ? this.#present(real, addedTokens) : 1));
  }

  /** What the replayed request reads, given what the real one did. */
  #read(call: Call, real: Usage, removed: number): number {
    const before = this.#previous?.passes.at(-1);
    const { fixedTokens, latestTokens, ttl } = this.#cache;
    if (!before) return real.read;
    if (this.#skippedSummary) return Math.min(this.#readLimit, this.#state().warm ? latestTokens : real.read);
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
    const usd = replayedUsd(usage, { call, model: this.#moment.model, ttl: this.#cache.ttl }, this.#assumed);
    this.account.priced &&= usd !== undefined;
    return usd ?? 0;
  }

  /** Brings back what the response needs, all in one request. Returns how many tokens that adds. */
  #recall({ uses, step, counted }: Moment): number {
    const fetched = this.#removed.fetch(uses);
    for (const block of fetched) {
      const fields = {
        kind: "result",
        call: RECALL_CALL,
        toolUseId: undefined,
        hold: "none",
        outcome: "ok",
      } as const;
      const copy: Block = { ...copyBlock(block, step - 1, block.tokens), ...fields };
      this.#recorded.set(copy, block);
      this.blocks.push(copy);
    }
    if (counted) this.account.recalls += fetched.length;
    return fetched.length > 0 ? sumTokens(fetched) + RECALL_OUTPUT_TOKENS : 0;
  }

  #request(moment: Moment, call: Call): void {
    const real = call.passes[0]!;
    this.#cache.learn(real);
    const removed = this.#spared(real);
    let prompt = promptTokens(real) - removed;
    let input = Math.min(prompt, real.input + this.#uncachedTokens);
    let read = Math.max(0, Math.min(prompt - input, this.#read(call, real, removed)));
    const hourShare =
      real.write1h / (real.write1h + real.write5m) || Number(real.write5m === 0 && this.#cache.ttl === "1h");
    const usage = (output: number): Usage => {
      const written = prompt - input - read;
      return { input, output, read, write1h: written * hourShare, write5m: written * (1 - hourShare) };
    };

    let usd = this.#owedUsd;
    const recalled = this.#recall(moment);
    if (recalled > 0) {
      usd += this.#bill(usage(RECALL_OUTPUT_TOKENS), call);
      [read, input] = [prompt - input, real.input];
      prompt += recalled;
      this.#removedTokens -= recalled / ((removed > 0 && this.#present(real)) || 1);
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
    [this.#owedUsd, this.#skippedSummary] = [0, false];
    if (!moment.counted) return;
    const { account } = this;
    account.usd += usd;
    account.requestUsd.push(usd);
    account.requests++;
    account.contextTokens += prompt;
  }
}
