// Decides when to refresh the cache in a pause, and which lifetime to ask for. The plugin and the replay run this
// same code, which knows only the past.
//
// A refresh reads the window once, just before the cache would expire. It wins if the session goes on while the cache
// still lives, since the next request then need not write the window again. So before each refresh it works out:
//
//   1. What a warm cache is worth: that rewrite, less what the free cut of a cold cache would take off it.
//   2. The chance that the session goes on in time, from pauses of the same kind that have lasted as long: this
//      session's, then this user's, then other people's.
//   3. The best number of further refreshes by those two (bet.ts). If that is none, the cache is left to expire.
//
// A session's last pause always loses its refreshes. That is nothing in a long session and much in a short one, so a
// session that would end up noticeably dearer needs a far better bet.
import { DAY_MS } from "../../base/time.ts";
import { TTL_MS } from "../billing/cache.ts";
import type { Meter } from "../billing/meter.ts";
import type { Model } from "../billing/models.ts";
import type { Ttl } from "../billing/usage.ts";
import { promptUsd, ratesAt, TYPICAL_REQUEST, type Rates } from "../cut/cost.ts";
import { bestGainUsd } from "./bet.ts";
import {
  addPauses,
  blend,
  countOf,
  countPause,
  isLong,
  noPauses,
  scaledPauses,
  shareEnding,
  shareLasting,
  WAITS,
  type Lengths,
  type Pauses,
  type Wait,
} from "./pauses.ts";
import { USUAL_PAUSES } from "./usual-pauses.ts";

/** No more refreshes are made on a day on which they have lost this much, net, over all of a user's sessions. */
export const MOST_DAILY_LOSS_USD = 3;
/** A session counts as dearer once its refreshes have lost this share of its bill. */
const DEARER_SHARE = 0.02;

// The rest were fitted on real sessions.

/** Leaving a session dearer weighs as much as writing this many tokens. */
const REGRET_TOKENS = 270_000;
/** A cut that a warm cache puts off is put off for about this many requests. */
const CARRIED_REQUESTS = 30;
/** A wait for a prompt is a `follow-up` for this many requests after a long pause. */
const FOLLOW_UP_REQUESTS = 4;
/** Other people's habits count as this many of the user's own pauses and requests, and the user's as this many of a session's. */
const USUAL_WEIGHT = { pauses: 60, requests: 300 };
const USER_WEIGHT = { pauses: 10, requests: 100 };
/** A lifetime is chosen for about this many requests, over which a small window grows to at least this size. */
const LIFETIME_REQUESTS = 30;
const LEAST_WINDOW_TOKENS = 75_000;

/** What is known of one user, over all their sessions. A `KeepWarm` adds to it. */
export interface Habits {
  /** Other people's pauses, which count until the user has enough of their own. */
  readonly usual: Pauses;
  readonly own: Pauses;
  /** What refreshes won less what they cost, for each day since 1970, in UTC. */
  readonly netUsdByDay: Map<number, number>;
}

export const newHabits = (usual = USUAL_PAUSES): Habits => ({
  usual,
  own: noPauses(),
  netUsdByDay: new Map(),
});

export const dayOf = (at: number): number => Math.floor(at / DAY_MS);

/** A request that has been answered. */
export interface Answered {
  /** When it began. */
  readonly at: number;
  readonly usd: number;
  readonly readTokens: number;
  /** What its response leaves the session waiting for. */
  readonly wait: Wait;
}

/** A window as a pause finds it. */
export interface Waiting {
  /** With its prices in the user's meter. */
  readonly model: Model;
  readonly ttl: Ttl;
  /** What a refresh reads, and the part of that which other sessions keep warm anyway. */
  readonly tokens: number;
  readonly fixedTokens: number;
  /** The last reply, which the first refresh writes. */
  readonly replyTokens: number;
  /** What each refresh sends after its last marker. */
  readonly uncachedTokens: number;
  /** What the policy would cut if the cache went cold. */
  readonly coldCutTokens: number;
}

/**
 * Whether lagan knows what each lifetime's writes cost in this meter. Nobody has published that for a quota,
 * so there the readings must have shown that a 1h write weighs more.
 */
export const mayChooseLifetime = (meter: Meter | undefined): boolean =>
  meter === undefined || meter.name === "api" || meter.name === "custom" || (meter.hourSurcharge ?? 0) > 0;

/** How much less the rest of the session costs if its next request finds the cache warm. */
function warmWorthUsd(
  { tokens, fixedTokens, coldCutTokens }: Waiting,
  rates: Rates,
  carried: number,
): number {
  const coldUsd = promptUsd(rates, tokens - coldCutTokens, fixedTokens);
  return Math.max(0, coldUsd - (tokens + coldCutTokens * carried) * rates.read);
}

/** The refreshes of the pause under way. */
interface Stake {
  readonly waiting: Waiting;
  readonly rates: Rates;
  readonly refreshes: number;
}

/** One conversation's upkeep. Tell it of each request, refresh and cut, in order. */
export class KeepWarm {
  readonly #habits: Habits;
  readonly #carriedRequests: number;
  readonly #pauses = noPauses();
  /** What the session would have cost without refreshes, and what they have won less what they cost. */
  #billUsd = 0;
  #netUsd = 0;
  #wasCut = false;
  #requestsSinceLongPause = Infinity;
  /** The pause under way. */
  #pause: { readonly since: number; readonly wait: Wait; stake?: Stake } | undefined;

  /** Only the fit in scripts/leave-out.mjs sets `carriedRequests`. */
  constructor(habits: Habits, carriedRequests = CARRIED_REQUESTS) {
    this.#habits = habits;
    this.#carriedRequests = carriedRequests;
  }

  /** Ends the pause before this request, and begins the next. */
  noteRequest({ at, usd, readTokens, wait }: Answered): void {
    const pauseMs = at - (this.#pause?.since ?? at);
    const stake = this.#pause?.stake;
    if (this.#pause) countPause(this.#pauses, this.#pause.wait, pauseMs);
    if (stake && pauseMs > TTL_MS[stake.waiting.ttl]) {
      const { waiting, rates } = stake;
      // The provider can miss for other reasons, so only what was really read counts as won.
      const unreadUsd = Math.max(0, waiting.tokens - readTokens) * (rates.write - rates.read);
      const wonUsd = Math.max(0, warmWorthUsd(waiting, rates, this.#carriedRequests) - unreadUsd);
      this.#book(wonUsd, at);
      this.#billUsd += wonUsd;
    }
    this.#billUsd += usd;
    this.#requestsSinceLongPause = isLong(pauseMs) ? 1 : this.#requestsSinceLongPause + 1;
    const followsUp = wait === "prompt" && this.#requestsSinceLongPause <= FOLLOW_UP_REQUESTS;
    this.#pause = { since: at, wait: followsUp ? "follow-up" : wait };
  }

  /** A session that has gained by a cut is not made dearer by a few lost refreshes. */
  noteCut(): void {
    this.#wasCut = true;
  }

  /** What this conversation's refreshes have won, less what they cost. */
  get netUsd(): number {
    return this.#netUsd;
  }

  /** This session's pauses, should the one under way be its last. */
  pausesIfEnded(): Pauses {
    const pauses = scaledPauses(this.#pauses, 1);
    if (this.#pause) countPause(pauses, this.#pause.wait, Infinity);
    return pauses;
  }

  /** The session has ended, and its pauses join the user's. */
  noteEnd(): void {
    addPauses(this.#habits.own, this.pausesIfEnded());
    this.#pause = undefined;
  }

  /** Whether to refresh at `at`, which is one `refreshIntervalMs` after the cache was last used. */
  wantsRefresh(waiting: Waiting, at: number): boolean {
    const rates = ratesAt(waiting.model, waiting.tokens, waiting.ttl);
    const lostTodayUsd = -(this.#habits.netUsdByDay.get(dayOf(at)) ?? 0);
    if (!rates || !this.#pause || lostTodayUsd >= MOST_DAILY_LOSS_USD) return false;
    const made = this.#pause.stake?.refreshes ?? 0;
    const replyUsd = waiting.replyTokens * rates.write;
    const worthUsd = warmWorthUsd(waiting, rates, this.#carriedRequests);
    const gainUsd = bestGainUsd({
      lengths: this.#expectedLengths(this.#pause.wait),
      ttl: waiting.ttl,
      worthUsd,
      refreshUsd: waiting.tokens * rates.read + waiting.uncachedTokens * rates.write,
      made,
      mostUsd: worthUsd - replyUsd,
      spareUsd: this.#billUsd * DEARER_SHARE + this.#netUsd - (made === 0 ? replyUsd : 0),
      regretUsd: this.#wasCut ? 0 : REGRET_TOKENS * rates.write,
    });
    return gainUsd > 0;
  }

  /** A refresh of this window was made at `at`, and cost `usd`. */
  noteRefresh(waiting: Waiting, usd: number, at: number): void {
    const rates = ratesAt(waiting.model, waiting.tokens, waiting.ttl);
    const pause = this.#pause;
    if (pause && rates) pause.stake = { waiting, rates, refreshes: (pause.stake?.refreshes ?? 0) + 1 };
    this.#book(-usd, at);
  }

  /** The lifetime that costs less for each request. Ask only when the window is about to be written anyway. */
  chooseLifetime(model: Model, windowTokens: number, fixedTokens: number): Ttl {
    const tokens = Math.max(windowTokens, LEAST_WINDOW_TOKENS);
    const usdPerRequest = (ttl: Ttl): number => {
      const rates = ratesAt(model, tokens, ttl);
      if (!rates) return 0;
      const worthUsd = (tokens - fixedTokens) * (rates.write - rates.read);
      const refreshUsd = tokens * rates.read;
      const bet = { ttl, worthUsd, refreshUsd, made: 0, mostUsd: worthUsd, spareUsd: Infinity, regretUsd: 0 };
      let usd = (TYPICAL_REQUEST.addedTokens + windowTokens / LIFETIME_REQUESTS) * rates.write;
      for (const wait of WAITS) {
        const lengths = this.#expectedLengths(wait);
        const expiredUsd = (shareLasting(lengths, TTL_MS[ttl]) - shareEnding(lengths)) * worthUsd;
        usd += this.#pausesPerRequest(wait) * (expiredUsd - bestGainUsd({ ...bet, lengths }));
      }
      return usd;
    };
    return usdPerRequest("1h") < usdPerRequest("5m") ? "1h" : "5m";
  }

  #expectedLengths(wait: Wait): Lengths {
    const { usual, own } = this.#habits;
    const ofUser = blend(usual.lengths[wait], USUAL_WEIGHT.pauses, own.lengths[wait]);
    return blend(ofUser, USER_WEIGHT.pauses, this.#pauses.lengths[wait]);
  }

  #pausesPerRequest(wait: Wait): number {
    const blended = (expected: number, weight: number, { requests, lengths }: Pauses): number =>
      (expected * weight + countOf(lengths[wait])) / (weight + requests);
    const { usual, own } = this.#habits;
    const ofUser = blended(blended(0, 1, usual), USUAL_WEIGHT.requests, own);
    return blended(ofUser, USER_WEIGHT.requests, this.#pauses);
  }

  #book(usd: number, at: number): void {
    const { netUsdByDay } = this.#habits;
    this.#netUsd += usd;
    netUsdByDay.set(dayOf(at), (netUsdByDay.get(dayOf(at)) ?? 0) + usd);
  }
}
