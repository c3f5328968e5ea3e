// The provider's cache in a simulated session. A real cache misses for reasons that no model knows, such as an
// eviction or a changed tool, so a simulated request misses wherever the recorded one did. Only where the scenario
// has changed the history, or has done without a change that the record had, does the clock decide.
import { TTL_MS, followsTtl, type CacheState } from "../billing/cache.ts";
import { rewrittenTokens } from "../billing/misses.ts";
import { PrefixCache } from "../billing/prefix-cache.ts";
import { cachedTokens, writtenTtl, type Call, type Ttl, type Usage } from "../billing/usage.ts";
import type { Moment } from "./timeline.ts";

export class SimulatedCache {
  entries = new PrefixCache(0);
  /** The most that the next request can read, since the history was edited. */
  readLimit = Infinity;
  /** What the recorded request read says nothing of what the next one can. */
  byClock = false;
  /** The scenario has refreshed it since the last request. */
  isRefreshed = false;
  #recordedTtl: Ttl = "5m";
  #recordedUseAt = NaN;
  #lifetime: Ttl | "other" | undefined;
  readonly #withUpkeep: boolean;
  /** The last request's lifetime was lagan's choice, and this scenario has the client's instead. */
  #lacksLifetime = false;
  /** What the record's latest refresh left warm, if it was lagan's and this scenario does without it. */
  #lackedTokens: number | undefined;
  /** What the record last read from an expired cache, which is what other sessions were keeping warm. */
  #sharedTokens = Infinity;

  /** `lifetime` is given if it is not the client's. `other` swaps the two. */
  constructor(lifetime: Ttl | "other" | undefined, withUpkeep: boolean) {
    this.#lifetime = lifetime;
    this.#withUpkeep = withUpkeep;
  }

  stateAt({ call, model }: Moment): CacheState {
    return this.entries.state(call.at, model.id);
  }

  /** The history is again what the record has, so the record says what is read. */
  followRecord(): void {
    this.readLimit = Infinity;
    this.byClock = false;
    this.isRefreshed = false;
    this.#lackedTokens = undefined;
  }

  noteRecordedUse(at: number): void {
    this.#recordedUseAt = at;
  }

  /** A refresh that the record has, and this scenario does not. */
  lackRefresh({ at, passes }: Call): void {
    this.#recordedUseAt = at;
    this.#lackedTokens = cachedTokens(passes.at(-1)!);
  }

  /** A refresh that the record does not have. It leaves this many tokens warm. */
  noteRefresh(at: number, tokens: number): void {
    this.entries.touch(at, tokens);
    this.isRefreshed = true;
  }

  /** Nothing shows that the provider reads an entry across a change of lifetime, so not even the prefix is read. */
  askFor(ttl: Ttl): void {
    if (ttl !== this.#lifetime && !Number.isNaN(this.#recordedUseAt)) this.readLimit = 0;
    this.#lifetime = ttl;
  }

  /** What a request reads if it is `extraTokens` larger than the recorded one. `previous` is the window's last. */
  readBy(moment: Moment, extraTokens: number, previous: Call | undefined): number {
    const { call } = moment;
    const { fixedTokens, latestTokens, ttl } = this.entries;
    const real = call.passes[0]!;
    const isWarm = this.stateAt(moment).warm;
    const wasWarm = this.#wasWarmAt(call);
    const lacksUpkeep = this.#lacksLifetime || this.#lackedTokens !== undefined;
    // What the record read from a cache that lagan kept warm says nothing of the prefix in a cold one.
    const sharedTokens = lacksUpkeep && wasWarm ? this.#sharedTokens : Infinity;
    const coldRead = Math.min(real.read, sharedTokens, previous ? fixedTokens : Infinity);
    if (this.byClock || (previous && this.#isUpkeepsDoing(moment)))
      return Math.min(this.readLimit, isWarm ? latestTokens : coldRead);
    // Another conversation warmed this prefix, and would have warmed this scenario's.
    if (!previous) return real.read > 0 ? Math.min(this.readLimit, real.read + extraTokens) : 0;

    const mayDiffer = ttl !== this.#recordedTtl || this.isRefreshed || lacksUpkeep;
    if (mayDiffer && call.model === previous.model && wasWarm !== isWarm)
      return Math.min(this.readLimit, isWarm ? latestTokens : coldRead);
    if (this.readLimit !== Infinity) return Math.min(this.readLimit, real.read);
    const recordedCached = cachedTokens(previous.passes.at(-1)!);
    const missed = rewrittenTokens(recordedCached, real) > 0 || real.read <= fixedTokens;
    if (!missed) return latestTokens + real.read - recordedCached;
    // The difference lies evenly through the history, so a miss part-way reads its share of it.
    const readShare = Math.max(0, real.read - fixedTokens) / Math.max(1, recordedCached - fixedTokens);
    return real.read + extraTokens * readShare;
  }

  #wasWarmAt({ at }: Call): boolean {
    return at - this.#recordedUseAt <= TTL_MS[this.#recordedTtl];
  }

  /** Whether the recorded request read what a refresh of lagan's left, or missed since lagan changed the lifetime. */
  #isUpkeepsDoing({ call, clientTtl }: Moment): boolean {
    if (this.#withUpkeep) return false;
    const isChosen = this.#lacksLifetime || clientTtl !== undefined;
    if (isChosen && (writtenTtl(call) ?? this.#recordedTtl) !== this.#recordedTtl) return true;
    return this.#lackedTokens !== undefined && rewrittenTokens(this.#lackedTokens, call.passes[0]!) === 0;
  }

  learnLifetime({ call, model, clientTtl }: Moment): void {
    if (!this.#wasWarmAt(call)) this.#sharedTokens = call.passes[0]!.read;
    this.#lacksLifetime = !this.#withUpkeep && clientTtl !== undefined;
    const chosen = followsTtl(model) ? this.#lifetime : undefined;
    this.#recordedTtl = writtenTtl(call) ?? this.#recordedTtl;
    const usual = this.#lacksLifetime ? clientTtl! : this.#recordedTtl;
    const other = usual === "5m" ? "1h" : "5m";
    this.entries.learn(call.passes[0]!);
    this.entries.ttl = chosen === "other" ? other : (chosen ?? usual);
  }

  /** `usage` with this many tokens written, at the scenario's lifetime or else in the recorded shares of the two. */
  withWrites(usage: Usage, tokens: number): Usage {
    const recorded = usage.write5m + usage.write1h;
    const isRecorded = recorded > 0 && this.entries.ttl === this.#recordedTtl;
    const hourShare = isRecorded ? usage.write1h / recorded : Number(this.entries.ttl === "1h");
    return { ...usage, write1h: tokens * hourShare, write5m: tokens * (1 - hourShare) };
  }
}
