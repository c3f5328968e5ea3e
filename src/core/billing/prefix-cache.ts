// A model of the provider's cache, as a client that marks its system prompt and its last message uses it.
//
// Each request leaves an entry: its whole prompt, up to the marker on its last message. A later request reads the
// longest entry that is still alive, is an exact start of its own prompt, and lies close enough before its own marker.
// So after an edit of old history it usually finds none, and reads only the tools and the system prompt.
import type { Block } from "../conversation/conversation.ts";
import { cacheState, MARKED, followsTtl, type CacheState, type Caching } from "./cache.ts";
import { canonicalModelId } from "./model-ids.ts";
import { cachedTokens, writtenTtl, type Call, type Ttl, type Usage } from "./usage.ts";

/** A marker finds an entry at its own position or at one of the 19 before. */
const LOOK_BACK = 20;
/** OpenAI matches against its latest 80 entries. */
const AUTOMATIC_LOOK_BACK = 80;

interface CacheEntry {
  /** It holds the blocks before this step. */
  readonly step: number;
  readonly tokens: number;
  readonly usedAt: number;
}

/**
 * How many positions lie between `step` and the window's end, counted as far as `LOOK_BACK`. A run of calls is one
 * position, and so is a run of results. Thinking does not count, since a cut drops it.
 */
function countPositions(blocks: readonly Block[], step: number): number {
  let count = 0;
  let run = "";
  for (let i = blocks.length - 1; i >= 0 && blocks[i]!.step >= step && count < LOOK_BACK; i--) {
    const { kind } = blocks[i]!;
    if (kind === "input" || kind === "log" || kind === "thinking") continue;
    if (kind !== run || (kind !== "call" && kind !== "result")) count++;
    run = kind;
  }
  return count;
}

export class PrefixCache {
  ttl: Ttl = "5m";
  /** The entry after the tools and the system prompt, which other sessions keep warm too. */
  fixedTokens: number;
  #entries: CacheEntry[] = [];
  #model = "";
  readonly #caching: Caching;

  /** An automatic cache has a lifetime of its own, and finds every request's entry without a marker. */
  constructor(prefixTokens: number, caching = MARKED) {
    this.#caching = caching;
    this.fixedTokens = prefixTokens;
  }

  /** What the last request left in the cache. */
  get latestTokens(): number {
    return this.#entries.at(-1)?.tokens ?? 0;
  }

  /** Another model than the last request's finds the cache cold. */
  state(now: number, model: string): CacheState {
    const usedAt = model === this.#model ? this.#entries.at(-1)?.usedAt : undefined;
    return cacheState(usedAt ?? NaN, this.ttl, now, this.#caching);
  }

  /** What a request that only appends will read. */
  predictRead(now: number, model: string): number {
    if (model !== this.#model) return 0;
    return this.state(now, model).warm ? this.latestTokens : this.fixedTokens;
  }

  /** What a request still reads after an edit at `step`. `blocks` is the window that the edit leaves. */
  surviving(blocks: readonly Block[], step: number, now: number): number {
    const entry = this.#entries.findLast((each) => each.step <= step);
    const usable =
      entry &&
      cacheState(entry.usedAt, this.ttl, now, this.#caching).warm &&
      (!followsTtl(this.#caching) || countPositions(blocks, entry.step) < LOOK_BACK);
    return usable ? entry.tokens : this.fixedTokens;
  }

  /** Notes a refresh, which reads the last request's entry and so starts its lifetime again. */
  touch(at: number, tokens = this.latestTokens): void {
    const latest = this.#entries.pop();
    if (latest) this.#entries.push({ ...latest, tokens, usedAt: at });
  }

  /** Forgets the entries that hold an edit at `step`. */
  invalidate(step: number): void {
    this.#entries = this.#entries.filter((entry) => entry.step <= step);
  }

  /** Notes a request that carried the blocks before `step`, and ended its cached part at `tokens`. */
  record(step: number, tokens: number, at: number, model: string): void {
    if (model !== this.#model) this.#entries = [];
    this.#model = model;
    this.#entries.push({ step, tokens, usedAt: at });
    // An older entry is beyond any marker's reach.
    if (this.#entries.length > (followsTtl(this.#caching) ? LOOK_BACK : AUTOMATIC_LOOK_BACK))
      this.#entries.shift();
  }

  /** Learns from a bill: the lifetime in use, and from a miss how much of the prefix has an entry of its own. */
  learn(usage: Usage): void {
    this.ttl = writtenTtl({ passes: [usage] }) ?? this.ttl;
    if (usage.read > 0 && cachedTokens(usage) > usage.read)
      this.fixedTokens = Math.min(this.fixedTokens, usage.read);
  }
}

/** The cache as a conversation's calls have left it. */
export function cacheAfter(
  calls: readonly (Call | undefined)[],
  prefixTokens: number,
  model: Caching,
): PrefixCache {
  const cache = new PrefixCache(prefixTokens, model);
  for (const [i, call] of calls.entries()) {
    if (!call) continue;
    cache.learn(call.passes[0]!);
    cache.record(i + 1, cachedTokens(call.passes.at(-1)!), call.at, canonicalModelId(call.model));
  }
  return cache;
}
