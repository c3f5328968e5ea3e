// Says how much of a simulated request is read from the provider's cache. The rest of it has to be written.
//
// A replay bills a real session (the "record") again under other choices (the "scenario"). One such choice is the
// "upkeep" that `--keep-warm` does: it picks the cache's lifetime, and sends "refreshes", which are requests made in a
// pause only to keep the cache alive.
//
// There are two ways to know what is read. By the clock, a request reads all that the last one cached if it comes
// within the cache's lifetime (5 minutes or an hour), and otherwise only the fixed prefix: the tools and the system
// prompt. But a real cache also misses for reasons that no clock shows, such as an eviction or a changed tool. So the
// record comes first: a simulated request hits or misses wherever the recorded one did.
//
// The clock decides only where the recorded hit or miss had a cause that this scenario lacks: a summary that it
// avoided, a cut or a refresh of lagan's that it undid, or another lifetime. For example, a request that missed after
// a pause of 20 minutes on the 5m cache hits in a scenario with the 1h cache.
//
// Either way, no request reads past the first block that the scenario has edited (`readLimit`).
//
// For each request (a `Moment`), simulator.ts calls `predictRead`, `learnFrom`, `withWrites` and `addRequest`, in that
// order. A recorded request has one "pass" of usage, or several if a server tool ran. The first pass shows what the
// request found in the cache, and the last what it left there.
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

  // These four describe the next request, and are reset once it has been sent.

  /** The most tokens that the request can read. Infinity unless the scenario has spoilt part of the cache. */
  readLimit = Infinity;
  /** The request's recorded hit or miss had a cause that this scenario lacks, so the clock decides. */
  ignoresRecord = false;
  /** The scenario has made a refresh that the record does not have. */
  isRefreshed = false;
  /** What a refresh of lagan's left warm in the record, if this scenario has undone that refresh. */
  #undoneRefreshTokens: number | undefined;

  // These follow the real cache.

  #recordedTtl: Ttl = "5m";
  /** When a request or a refresh last used the real cache. NaN before the first. */
  #recordedUseAt = NaN;
  /** The last request's lifetime was lagan's choice, and this scenario has the client's instead. */
  #isLifetimeUndone = false;
  /** What the record last read from an expired cache, which is what other sessions were keeping warm. */
  #sharedTokens = Infinity;

  /**
   * `lifetime` is the one that the scenario asks for: undefined leaves it alone, and "other" swaps 5m and 1h.
   * `keepsUpkeep` says that the upkeep in the record stays. Otherwise the scenario undoes it.
   */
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
   * Sets the scenario's lifetime from this request on. After a change the request reads nothing, not even the prefix,
   * since there is no evidence that the provider reads an entry that was written with the other lifetime.
   */
  askFor(ttl: Ttl): void {
    if (ttl !== this.#lifetime && !Number.isNaN(this.#recordedUseAt)) this.readLimit = 0;
    this.#lifetime = ttl;
  }

  /**
   * How many tokens a request reads if it is `extraTokens` larger than the recorded one (negative if smaller). It is
   * never more than `readLimit`. `previous` is the recorded request before it, unless the history has just begun anew.
   */
  predictRead(moment: Moment, extraTokens: number, previous: Call | undefined): number {
    const { fixedTokens, latestTokens } = this.entries;
    const real = moment.call.passes[0]!;
    if (this.ignoresRecord || (previous && this.#differsInUpkeep(moment, previous))) {
      // The clock decides. A cold cache gives at most the prefix, and no more than the recorded request read. If that
      // request was warm under upkeep that is undone here, the record's last cold read is a further limit.
      const sharedTokens = this.#isUpkeepUndone() && this.#wasWarm(moment) ? this.#sharedTokens : Infinity;
      const coldRead = Math.min(real.read, sharedTokens, previous ? fixedTokens : Infinity);
      return Math.min(this.readLimit, this.state(moment).warm ? latestTokens : coldRead);
    }
    // The record decides. A first request reads only what another conversation cached, which it would have here too.
    if (!previous) return real.read > 0 ? Math.min(this.readLimit, real.read + extraTokens) : 0;
    if (this.readLimit !== Infinity) return Math.min(this.readLimit, real.read);

    const recordedCached = cachedTokens(previous.passes.at(-1)!);
    const missed = rewrittenTokens(recordedCached, real) > 0 || real.read <= fixedTokens;
    // A hit reads what this scenario last cached, give or take what the real read differed from the real cache.
    if (!missed) return latestTokens + real.read - recordedCached;
    // `extraTokens` are taken to lie evenly through the history, so a miss part-way reads its share of them.
    const readShare = Math.max(0, real.read - fixedTokens) / Math.max(1, recordedCached - fixedTokens);
    return real.read + extraTokens * readShare;
  }

  /**
   * Whether the recorded request hit or missed because of a refresh or a lifetime that this scenario does not
   * share.
   */
  #differsInUpkeep(moment: Moment, previous: Call): boolean {
    const { call, clientTtl } = moment;
    // It missed because lagan changed the lifetime. `clientTtl` is set only where lagan overrode the client's choice.
    const isLagansLifetime = this.#isLifetimeUndone || (!this.#keepsUpkeep && clientTtl !== undefined);
    if (isLagansLifetime && (writtenTtl(call) ?? this.#recordedTtl) !== this.#recordedTtl) return true;
    // It hit, writing nothing again, thanks to a refresh that this scenario has undone.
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
    const defaultTtl = this.#isLifetimeUndone ? clientTtl! : this.#recordedTtl;
    // A model that caches automatically has a lifetime of its own, which no scenario can choose.
    const askedTtl = followsTtl(model) ? this.#lifetime : undefined;
    this.entries.learn(call.passes[0]!);
    this.entries.ttl = askedTtl === "other" ? OTHER_TTL[defaultTtl] : (askedTtl ?? defaultTtl);
  }

  /** `usage` with `tokens` written, at the scenario's lifetime or else in the recorded shares of the two lifetimes. */
  withWrites(usage: Usage, tokens: number): Usage {
    const recorded = usage.write5m + usage.write1h;
    const isRecorded = recorded > 0 && this.entries.ttl === this.#recordedTtl;
    const hourShare = isRecorded ? usage.write1h / recorded : Number(this.entries.ttl === "1h");
    return { ...usage, write1h: tokens * hourShare, write5m: tokens * (1 - hourShare) };
  }
}
