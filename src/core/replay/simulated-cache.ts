// Says how much of a simulated request is read from the provider's cache. The rest of it has to be written.
//
// There are two ways to know. By the clock, a request reads all that the last one cached if it comes within the
// cache's lifetime (5 minutes or an hour), and otherwise only the fixed prefix: the tools and the system prompt. But a
// real cache also misses for reasons that no model knows, such as an eviction or a changed tool. So the record comes
// first: a simulated request hits or misses wherever the recorded one did.
//
// The clock decides only where the recorded hit or miss had a cause that this scenario lacks: a summary that it
// avoided, a cut or a refresh of lagan's that it undid, or another lifetime. For example, a request that missed after
// a pause of 20 minutes on the 5m cache hits in a scenario with the 1h cache.
//
// Either way, no request reads past the first block that the scenario has edited (`readLimit`).
import { followsTtl, OTHER_TTL, TTL_MS, type CacheState } from "../billing/cache.ts";
import { rewrittenTokens } from "../billing/misses.ts";
import { PrefixCache } from "../billing/prefix-cache.ts";
import { cachedTokens, writtenTtl, type Call, type Ttl, type Usage } from "../billing/usage.ts";
import type { Moment } from "./timeline.ts";

export class SimulatedCache {
  /** What this scenario's requests have cached, which is what the clock goes by. */
  entries = new PrefixCache(0);
  readonly #keepsUpkeep: boolean;
  #lifetime: Ttl | "other" | undefined;

  // These four hold until the next request has been sent.

  /** The most that it can read, since the history was edited. */
  readLimit = Infinity;
  /** Its recorded hit or miss had a cause that this scenario lacks. */
  ignoresRecord = false;
  /** The scenario has made a refresh that the record does not have. */
  isRefreshed = false;
  /** What a refresh of lagan's left warm in the record, if this scenario has undone that refresh. */
  #undoneRefreshTokens: number | undefined;

  // These follow the real cache.

  #recordedTtl: Ttl = "5m";
  #recordedUseAt = NaN;
  /** The last request's lifetime was lagan's choice, and this scenario has the client's instead. */
  #isLifetimeUndone = false;
  /** What the record last read from an expired cache, which is what other sessions were keeping warm. */
  #sharedTokens = Infinity;

  /** The arguments are the scenario's fields of the same names. */
  constructor(lifetime: Ttl | "other" | undefined, keepsUpkeep: boolean) {
    this.#lifetime = lifetime;
    this.#keepsUpkeep = keepsUpkeep;
  }

  /** How this request finds the cache, by the clock. */
  state({ call, model }: Moment): CacheState {
    return this.entries.state(call.at, model.id);
  }

  /** Whether this request writes its whole history anyway, so that a change of lifetime is nearly free. */
  isAllWritten(moment: Moment): boolean {
    return !this.state(moment).warm || this.readLimit <= this.entries.fixedTokens;
  }

  limitRead(tokens: number): void {
    this.readLimit = Math.min(this.readLimit, tokens);
  }

  /** The window has been sent or replaced, so the record again says what the next request reads. */
  followRecord(): void {
    this.readLimit = Infinity;
    this.ignoresRecord = false;
    this.isRefreshed = false;
    this.#undoneRefreshTokens = undefined;
  }

  /** A request has been sent, and has left `tokens` in the cache. */
  addRequest({ call, model, step }: Moment, tokens: number): void {
    this.entries.record(step, tokens, call.at, model.id);
    this.#recordedUseAt = call.at;
    this.followRecord();
  }

  /** A refresh that both the record and this scenario have. */
  repeatRefresh(at: number): void {
    this.#recordedUseAt = at;
    this.entries.touch(at);
  }

  /** A refresh that only the record has. */
  undoRefresh({ at, passes }: Call): void {
    this.#recordedUseAt = at;
    this.#undoneRefreshTokens = cachedTokens(passes.at(-1)!);
  }

  /** A refresh that only this scenario has. It leaves `tokens` warm. */
  addRefresh(at: number, tokens: number): void {
    this.entries.touch(at, tokens);
    this.isRefreshed = true;
  }

  /**
   * Nothing shows that the provider reads an entry across a change of lifetime, so not even the prefix is then
   * read.
   */
  askFor(ttl: Ttl): void {
    if (ttl !== this.#lifetime && !Number.isNaN(this.#recordedUseAt)) this.readLimit = 0;
    this.#lifetime = ttl;
  }

  /**
   * What a request reads if it is `extraTokens` larger than the recorded one. `previous` is the recorded request
   * before it, unless it is the first of its window.
   */
  predictRead(moment: Moment, extraTokens: number, previous: Call | undefined): number {
    const { fixedTokens, latestTokens } = this.entries;
    const real = moment.call.passes[0]!;
    if (this.ignoresRecord || (previous && this.#differsInUpkeep(moment, previous))) {
      // What the record read from a cache that lagan kept warm says nothing of the prefix in a cold one.
      const sharedTokens = this.#isUpkeepUndone() && this.#wasWarm(moment) ? this.#sharedTokens : Infinity;
      const coldRead = Math.min(real.read, sharedTokens, previous ? fixedTokens : Infinity);
      return Math.min(this.readLimit, this.state(moment).warm ? latestTokens : coldRead);
    }
    // Another conversation warmed this prefix, and would have warmed this scenario's.
    if (!previous) return real.read > 0 ? Math.min(this.readLimit, real.read + extraTokens) : 0;
    if (this.readLimit !== Infinity) return Math.min(this.readLimit, real.read);

    const recordedCached = cachedTokens(previous.passes.at(-1)!);
    const missed = rewrittenTokens(recordedCached, real) > 0 || real.read <= fixedTokens;
    if (!missed) return latestTokens + real.read - recordedCached;
    // The scenario's difference is taken to lie evenly through the history, so a miss part-way reads its share of it.
    const readShare = Math.max(0, real.read - fixedTokens) / Math.max(1, recordedCached - fixedTokens);
    return real.read + extraTokens * readShare;
  }

  /**
   * Whether the recorded request hit or missed because of a refresh or a lifetime that this scenario does not
   * share.
   */
  #differsInUpkeep(moment: Moment, previous: Call): boolean {
    const { call, clientTtl } = moment;
    // It missed because lagan changed the lifetime.
    const isLagansLifetime = this.#isLifetimeUndone || (!this.#keepsUpkeep && clientTtl !== undefined);
    if (isLagansLifetime && (writtenTtl(call) ?? this.#recordedTtl) !== this.#recordedTtl) return true;
    // It read what a refresh of lagan's had left.
    const refreshed = this.#undoneRefreshTokens;
    if (refreshed !== undefined && rewrittenTokens(refreshed, call.passes[0]!) === 0) return true;
    // One of the two caches outlasted the pause, and the other did not.
    const mayDiffer = this.entries.ttl !== this.#recordedTtl || this.isRefreshed || this.#isUpkeepUndone();
    return mayDiffer && call.model === previous.model && this.#wasWarm(moment) !== this.state(moment).warm;
  }

  #isUpkeepUndone(): boolean {
    return this.#isLifetimeUndone || this.#undoneRefreshTokens !== undefined;
  }

  /** Whether the real cache was still warm for this request, by the clock. */
  #wasWarm({ call }: Moment): boolean {
    return call.at - this.#recordedUseAt <= TTL_MS[this.#recordedTtl];
  }

  /** Learns from a request's bill how the real cache stood, and sets the lifetime with which this scenario writes. */
  learnFrom(moment: Moment): void {
    const { call, model, clientTtl } = moment;
    if (!this.#wasWarm(moment)) this.#sharedTokens = call.passes[0]!.read;
    this.#recordedTtl = writtenTtl(call) ?? this.#recordedTtl;
    this.#isLifetimeUndone = !this.#keepsUpkeep && clientTtl !== undefined;
    const usual = this.#isLifetimeUndone ? clientTtl! : this.#recordedTtl;
    const chosen = followsTtl(model) ? this.#lifetime : undefined;
    this.entries.learn(call.passes[0]!);
    this.entries.ttl = chosen === "other" ? OTHER_TTL[usual] : (chosen ?? usual);
  }

  /** `usage` with `tokens` written, at the scenario's lifetime or else in the recorded shares of the two lifetimes. */
  withWrites(usage: Usage, tokens: number): Usage {
    const recorded = usage.write5m + usage.write1h;
    const isRecorded = recorded > 0 && this.entries.ttl === this.#recordedTtl;
    const hourShare = isRecorded ? usage.write1h / recorded : Number(this.entries.ttl === "1h");
    return { ...usage, write1h: tokens * hourShare, write5m: tokens * (1 - hourShare) };
  }
}
