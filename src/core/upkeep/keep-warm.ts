// Decides when to refresh the cache in a pause, and which lifetime to ask for. It knows only the past, so a replay of
// recorded sessions runs the same code as the live plugin.
//
// The provider caches a session's window (all that a request sends) for a lifetime (`ttl`) of 5 minutes or an hour.
// After a longer pause, the next request must write the window again. A refresh is a tiny request that reads the
// window just before the cache would expire, and so starts the lifetime again. For a window of 200k tokens a refresh
// may cost $0.04 and the rewrite $1.00, so a few refreshes are a good bet, unless the user has left. Before each one,
// `wantsRefresh` works out:
//
//   1. What a warm cache is worth: that rewrite, less what lagan would save by cutting old content out of the window,
//      which is free once the cache has expired (gone cold).
//   2. The chance that the session goes on in time, from pauses that waited for the same thing (a tool, a prompt and
//      so on) and lasted as long: this session's, then this user's, then other people's (pauses.ts).
//   3. The best number of further refreshes by those two (bet.ts). If that is none, the cache is left to expire.
//
// A session's last pause always loses its refreshes. That is nothing in a long session and much in a short one, so a
// session that would end up noticeably dearer needs a far better bet. A limit on each day's losses bounds the rest.
//
// The hour's lifetime outlasts most pauses, but makes every write dearer. `chooseLifetime` weighs the two.
import { DAY_MS } from "../../base/time.ts";
import { TTL_MS } from "../billing/cache.ts";
import type { Meter } from "../billing/meter.ts";
import type { Model } from "../billing/models.ts";
import type { Ttl } from "../billing/usage.ts";
import { promptUsd, findRates, TYPICAL_REQUEST, type Rates } from "../cut/cost.ts";
import { bestGainUsd } from "./bet.ts";
import {
  addPauses,
  blend,
  totalCount,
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
import type { RefreshSize } from "./refresh.ts";
import { USUAL_PAUSES } from "./usual-pauses.ts";

/** No more refreshes are made on a day on which they have lost this much, net, over all of a user's sessions. */
export const MOST_DAILY_LOSS_USD = 3;
/** A session counts as dearer once its refreshes have lost this share of its bill. */
const DEARER_SHARE = 0.02;

// The rest were fitted on real sessions.

/** The penalty in the bet for leaving a session dearer: the price of writing this many tokens to the cache. */
const REGRET_TOKENS = 270_000;
/** A warm cache puts off the cut that a cold one makes free. About this many requests then read what it would cut. */
const CARRIED_REQUESTS = 30;
/** A wait for a prompt is a `follow-up` for this many requests after a long pause, which is one of over 5 minutes. */
const FOLLOW_UP_REQUESTS = 4;
/** All of other people's habits count as much as this many of the user's own pauses and requests. */
const USUAL_WEIGHT = { pauses: 60, requests: 300 };
/** All of the user's habits count as much as this many of this session's. */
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

/** The habits of a user of whom nothing is known yet. */
export const newHabits = (usual = USUAL_PAUSES): Habits => ({
  usual,
  own: noPauses(),
  netUsdByDay: new Map(),
});

/** The key of a time in `netUsdByDay`. */
export const dayNumber = (at: number): number => Math.floor(at / DAY_MS);

interface AnsweredRequest {
  /** When it began. */
  readonly at: number;
  readonly usd: number;
  readonly readTokens: number;
  /** What its response leaves the session waiting for. */
  readonly wait: Wait;
}

/** A window as a pause finds it. */
export interface Waiting extends RefreshSize {
  /** With its prices in the user's meter. */
  readonly model: Model;
  readonly ttl: Ttl;
  /** The part of `tokens` that other sessions keep warm anyway: the tools and the system prompt. */
  readonly fixedTokens: number;
  /** What lagan would cut from the window if the cache went cold. */
  readonly coldCutTokens: number;
}

/**
 * Whether lagan knows what each lifetime's writes cost in this meter (what the user pays in: dollars, or a
 * subscription's quota). Nobody has published that for a quota, so lagan must have learned that a 1h write weighs more.
 */
export const mayChooseLifetime = (meter: Meter | undefined): boolean =>
  meter === undefined || meter.name === "api" || meter.name === "custom" || (meter.hourSurcharge ?? 0) > 0;

interface OpenPause {
  readonly since: number;
  readonly wait: Wait;
  refreshes: number;
  /** The window, once it has been refreshed. */
  refreshed?: Waiting;
}

const waitingRates = ({ model, tokens, ttl }: Waiting): Rates | undefined => findRates(model, tokens, ttl);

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
  /** The pause since the last request. */
  #pause: OpenPause | undefined;

  /** Only the fit in scripts/leave-out.mjs sets `carriedRequests`. */
  constructor(habits: Habits, carriedRequests = CARRIED_REQUESTS) {
    this.#habits = habits;
    this.#carriedRequests = carriedRequests;
  }

  /** Ends the pause before this request, and begins the next. */
  noteRequest({ at, usd, readTokens, wait }: AnsweredRequest): void {
    const pauseMs = at - (this.#pause?.since ?? at);
    const waiting = this.#pause?.refreshed;
    const rates = waiting && waitingRates(waiting);
    if (this.#pause) countPause(this.#pauses, this.#pause.wait, pauseMs);
    if (rates && pauseMs > TTL_MS[waiting.ttl]) {
      // The refreshes have won. The provider can miss for other reasons, so only what was really read counts.
      const unreadUsd = Math.max(0, waiting.tokens - readTokens) * (rates.write - rates.read);
      const wonUsd = Math.max(0, this.#warmWorthUsd(waiting, rates) - unreadUsd);
      this.#book(wonUsd, at);
      // Without the refreshes, the session would have paid this too.
      this.#billUsd += wonUsd;
    }
    this.#billUsd += usd;
    this.#requestsSinceLongPause = isLong(pauseMs) ? 1 : this.#requestsSinceLongPause + 1;
    const followsUp = wait === "prompt" && this.#requestsSinceLongPause <= FOLLOW_UP_REQUESTS;
    this.#pause = { since: at, wait: followsUp ? "follow-up" : wait, refreshes: 0 };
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
    const rates = waitingRates(waiting);
    const lostTodayUsd = -(this.#habits.netUsdByDay.get(dayNumber(at)) ?? 0);
    if (!rates || !this.#pause || lostTodayUsd >= MOST_DAILY_LOSS_USD) return false;
    const made = this.#pause.refreshes;
    // The first refresh also writes the model's last reply to the cache.
    const replyUsd = waiting.replyTokens * rates.write;
    const worthUsd = this.#warmWorthUsd(waiting, rates);
    const gainUsd = bestGainUsd({
      lengths: this.#expectedLengths(this.#pause.wait),
      ttl: waiting.ttl,
      worthUsd,
      refreshUsd: waiting.tokens * rates.read + waiting.uncachedTokens * rates.write,
      made,
      // A pause's refreshes must never cost more in all than they can win.
      mostUsd: worthUsd - replyUsd,
      // What can still be lost before the session counts as dearer.
      spareUsd: this.#billUsd * DEARER_SHARE + this.#netUsd - (made === 0 ? replyUsd : 0),
      regretUsd: this.#wasCut ? 0 : REGRET_TOKENS * rates.write,
    });
    return gainUsd > 0;
  }

  /** A refresh of this window was made at `at`, and cost `usd`. */
  noteRefresh(waiting: Waiting, usd: number, at: number): void {
    if (this.#pause) {
      this.#pause.refreshes++;
      this.#pause.refreshed = waiting;
    }
    this.#book(-usd, at);
  }

  /** The lifetime that costs less for each request. Ask only when the window is about to be written anyway. */
  chooseLifetime(model: Model, windowTokens: number, fixedTokens: number): Ttl {
    const tokens = Math.max(windowTokens, LEAST_WINDOW_TOKENS);
    const usdPerRequest = (ttl: Ttl): number => {
      const rates = findRates(model, tokens, ttl);
      if (!rates) return 0;
      const worthUsd = (tokens - fixedTokens) * (rates.write - rates.read);
      const refreshUsd = tokens * rates.read;
      const bet = { ttl, worthUsd, refreshUsd, made: 0, mostUsd: worthUsd, spareUsd: Infinity, regretUsd: 0 };
      // A request pays to write what it adds, and its share of the write that is about to be made.
      let usd = (TYPICAL_REQUEST.addedTokens + windowTokens / LIFETIME_REQUESTS) * rates.write;
      // It also pays for the pauses that outlast the cache but not the session, less what refreshes would win back.
      for (const wait of WAITS) {
        const lengths = this.#expectedLengths(wait);
        const expiredUsd = (shareLasting(lengths, TTL_MS[ttl]) - shareEnding(lengths)) * worthUsd;
        usd += this.#pausesPerRequest(wait) * (expiredUsd - bestGainUsd({ ...bet, lengths }));
      }
      return usd;
    };
    return usdPerRequest("1h") < usdPerRequest("5m") ? "1h" : "5m";
  }

  /** How much less the rest of the session costs if its next request finds the cache warm. */
  #warmWorthUsd({ tokens, fixedTokens, coldCutTokens }: Waiting, rates: Rates): number {
    // Cold, the window is cut and then written. Warm, it is read whole, and later requests read the uncut part too.
    const coldUsd = promptUsd(rates, tokens - coldCutTokens, fixedTokens);
    const warmUsd = (tokens + coldCutTokens * this.#carriedRequests) * rates.read;
    return Math.max(0, coldUsd - warmUsd);
  }

  /** How long pauses of this kind last, by everyone's counts. The user's and the session's own weigh more. */
  #expectedLengths(wait: Wait): Lengths {
    const { usual, own } = this.#habits;
    const ofUser = blend(usual.lengths[wait], USUAL_WEIGHT.pauses, own.lengths[wait]);
    return blend(ofUser, USER_WEIGHT.pauses, this.#pauses.lengths[wait]);
  }

  /** How often a request is followed by a long pause of this kind, blended in the same way. */
  #pausesPerRequest(wait: Wait): number {
    // The rate in some pauses, as if they had `weight` more requests at the `expected` rate.
    const blended = (expected: number, weight: number, { requests, lengths }: Pauses): number =>
      (expected * weight + totalCount(lengths[wait])) / (weight + requests);
    const { usual, own } = this.#habits;
    const ofOthers = blended(0, 1, usual);
    const ofUser = blended(ofOthers, USUAL_WEIGHT.requests, own);
    return blended(ofUser, USER_WEIGHT.requests, this.#pauses);
  }

  /** Adds a gain, or a loss if it is negative, to this conversation and to the day of `at`. */
  #book(usd: number, at: number): void {
    const { netUsdByDay } = this.#habits;
    this.#netUsd += usd;
    netUsdByDay.set(dayNumber(at), (netUsdByDay.get(dayNumber(at)) ?? 0) + usd);
  }
}
