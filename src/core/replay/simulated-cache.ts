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

  /** `lifetime` is given if it is not the recorded one. `other` swaps the two. */
  constructor(lifetime: Ttl | "other" | undefined) {
    this.#lifetime = lifetime;
  }

  stateAt({ call, model }: Moment): CacheState {
    return this.entries.state(call.at, model.id);
  }

  /** The history is again what the record has, so the record says what is read. */
  followRecord(): void {
    this.readLimit = Infinity;
    this.byClock = false;
    this.isRefreshed = false;
  }

  noteRecordedUse(at: number): void {
    this.#recordedUseAt = at;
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
    const coldRead = Math.min(real.read, previous ? fixedTokens : Infinity);
    if (this.byClock) return Math.min(this.readLimit, isWarm ? latestTokens : coldRead);
    // Another conversation warmed this prefix, and would have warmed this scenario's.
    if (!previous) return real.read > 0 ? Math.min(this.readLimit, real.read + extraTokens) : 0;

    if ((ttl !== this.#recordedTtl || this.isRefreshed) && call.model === previous.model) {
      const wasWarm = call.at - this.#recordedUseAt <= TTL_MS[this.#recordedTtl];
      if (wasWarm !== isWarm) return Math.min(this.readLimit, isWarm ? latestTokens : coldRead);
    }
    if (this.readLimit !== Infinity) return Math.min(this.readLimit, real.read);
    const recordedCached = cachedTokens(previous.passes.at(-1)!);
    const missed = rewrittenTokens(recordedCached, real) > 0 || real.read <= fixedTokens;
    if (!missed) return latestTokens + real.read - recordedCached;
    // The difference lies evenly through the history, so a miss part-way reads its share of it.
    const readShare = Math.max(0, real.read - fixedTokens) / Math.max(1, recordedCached - fixedTokens);
    return real.read + extraTokens * readShare;
  }

  learnLifetime({ call, model }: Moment): void {
    const chosen = followsTtl(model) ? this.#lifetime : undefined;
    this.#recordedTtl = writtenTtl(call) ?? this.#recordedTtl;
    const other = this.#recordedTtl === "5m" ? "1h" : "5m";
    this.entries.learn(call.passes[0]!);
    this.entries.ttl = chosen === "other" ? other : (chosen ?? this.#recordedTtl);
  }

  /** `usage` with this many tokens written, at the scenario's lifetime or else in the recorded shares of the two. */
  withWrites(usage: Usage, tokens: number): Usage {
    const recorded = usage.write5m + usage.write1h;
    const isRecorded = recorded > 0 && this.entries.ttl === this.#recordedTtl;
    const hourShare = isRecorded ? usage.write1h / recorded : Number(this.entries.ttl === "1h");
    return { ...usage, write1h: tokens * hourShare, write5m: tokens * (1 - hourShare) };
  }
}
