// What billed requests would have cost without lagan, in a client that summarises. The cuts' own rewrites and
// detours are in the real bill and not in this one, so the difference is net of both, and can be negative.
import { cacheState } from "../billing/cache.ts";
import { rewrittenTokens } from "../billing/misses.ts";
import type { Model, ModelTable } from "../billing/models.ts";
import { pricesFor, usdOf } from "../billing/pricing.ts";
import {
  cachedTokens,
  promptTokens,
  windowTokens,
  writtenTtl,
  type Call,
  type Ttl,
  type Usage,
} from "../billing/usage.ts";
import { RECALL_OUTPUT_TOKENS, RETHINKING_SHARE, summaryUsage, usageOf } from "./cost.ts";
import type { CallEvent, CutEvent, StartEvent } from "./cut-events.ts";
import {
  summariserOf,
  summarisesIdle,
  tokensAfterSummary,
  type PastSummary,
  type Summariser,
  type SummarySettings,
} from "./summary.ts";

export interface Outcome {
  /** Billed windows; null where there was no such request. */
  windowBefore: number | null;
  windowAfter: number | null;
  /** The requests from this cut to the next, and their figures. */
  requests: number;
  recalls: number;
  /** Files read and commands run again, for the very output that was cut. */
  repeats: number;
  refusedEdits: number;
  /** The client's modelled summaries, less those that happened all the same. */
  summariesAvoided: number;
  billedUsd: number;
  savedUsd: number;
  priced: boolean;
}

function newOutcome(windowBefore: number | null): Outcome {
  const counts = { requests: 0, recalls: 0, repeats: 0, refusedEdits: 0, summariesAvoided: 0 };
  return { windowBefore, windowAfter: null, ...counts, billedUsd: 0, savedUsd: 0, priced: true };
}

const COUNTS = { recall: "recalls", repeat: "repeats", "refused edit": "refusedEdits" } as const;
/** A modelled summary this few requests before a real one is that same summary. */
const SAME_SUMMARY_REQUESTS = 3;

/** The session without lagan, after one request. */
interface Bare {
  /** The cut that the difference is booked to. Undefined while there is none. */
  outcome: Outcome | undefined;
  /** How much larger its window is than the real one. Negative after a summary. */
  extra: number;
  tokens: number;
  cached: number;
  /** The most that its next request can read. */
  readLimit: number;
  /** Whether the real session has lost its thinking. */
  rethinking: boolean;
  /** The request before which it last summarised. */
  summarisedAt: number;
}

const UNCUT: Readonly<Bare> = {
  outcome: undefined,
  extra: 0,
  tokens: 0,
  cached: 0,
  readLimit: Infinity,
  rethinking: false,
  summarisedAt: -Infinity,
};

type CutMade<Cut> = Extract<CutEvent<Cut>, { kind: "cut" }>;

class Comparison<Cut> {
  readonly outcomes = new Map<Cut, Outcome>();
  readonly #models: ModelTable;
  readonly #settings: SummarySettings;
  #start: StartEvent | undefined;
  #bare: Bare = { ...UNCUT };
  /** Each request so far, with the state that it left. */
  readonly #past: { readonly event: CallEvent; readonly bare: Bare }[] = [];
  #previous: CallEvent | undefined;
  /** What has happened since the last request. */
  #pending: { cut?: CutMade<Cut>; summary?: PastSummary; rewound?: "whole" | "cut" } = {};
  /** The first deferral saves a write one request before its pointer is on record. */
  #early: Outcome | undefined;
  /** What carrying the recall tool has cost that no cut has been charged yet. */
  #toolUsd = 0;
  readonly #fetched = new Set<object>();
  #ttl: Ttl = "5m";

  constructor(models: ModelTable, settings: SummarySettings) {
    [this.#models, this.#settings] = [models, settings];
  }

  see(event: CutEvent<Cut>): void {
    const bare = this.#bare;
    if (event.kind === "start") this.#start = event;
    else if (event.kind === "call") this.#request(event);
    else if (event.kind === "shrunk") {
      bare.extra *= event.share;
      bare.rethinking &&= event.share > 0;
    } else if (event.kind === "rewound") {
      const then = this.#past[event.to];
      this.#bare = { ...(then?.bare ?? UNCUT), ...(event.cut && { outcome: bare.outcome }) };
      [this.#previous, this.#pending] = [then?.event, { rewound: event.cut ? "cut" : "whole" }];
    } else if (event.kind === "compaction") {
      const { summary } = event;
      if (summary && summary.cause !== "asked" && bare.outcome) this.#pending = { summary };
      else [this.#bare, this.#pending] = [{ ...UNCUT }, {}];
    } else {
      const outcome = this.#early ?? newOutcome(this.#previous ? windowTokens(this.#previous.call) : null);
      this.#early = undefined;
      this.outcomes.set(event.cut, outcome);
      if (event.kind === "cut") this.#pending.cut ??= event;
      else bare.extra += event.freedTokens;
      if (event.kind === "cut" || !bare.rethinking) bare.outcome = outcome;
    }
  }

  /** Works out how much larger the bare request is, and how much of it is cached. */
  #follow({ call }: CallEvent, model: Model): void {
    const [bare, previous, real] = [this.#bare, this.#previous, call.passes[0]!];
    const { cut, summary, rewound } = this.#pending;
    const last = previous?.call ?? cut?.last;
    const sameModel = last !== undefined && this.#models(last.model).id === model.id;
    const ttl = previous ? this.#ttl : (writtenTtl(call) ?? this.#ttl);
    const warm = sameModel && cacheState(last.at, ttl, call.at, model.automaticCacheMs).warm;
    if (cut) {
      // Another model would not have been sent the thinking either, and counts the rest differently.
      bare.extra += sameModel ? cut.tokensBefore - promptTokens(real) : cut.contentTokens;
      bare.rethinking = true;
      bare.cached ||= cut.tokensBefore;
    }
    if (summary) bare.extra += summary.tokensBefore - promptTokens(real);
    if (rewound === "cut") bare.extra = bare.tokens - promptTokens(real);
    if (cut || summary || rewound) bare.readLimit = warm ? bare.readLimit : real.read;
    else if (previous) {
      const before = previous.call.passes.at(-1)!;
      if (rewrittenTokens(cachedTokens(before), real) > 0)
        bare.readLimit = Math.min(bare.readLimit, real.read);
      // What a detour brought back was never gone from the bare window.
      if (bare.outcome)
        bare.extra -= previous.onlyDetours
          ? promptTokens(real) - promptTokens(before)
          : (previous.detourTokens ?? 0);
    } else if (real.read > 0) {
      // Another conversation warmed this prefix, and would have warmed the uncut one.
      bare.cached = real.read + bare.extra;
    }
  }

  /** Whether the bare client summarises before this request, and how much of its history is cached then. */
  #summaryDue(call: Call, client: Summariser, tokens: number): number | undefined {
    const [bare, previous] = [this.#bare, this.#previous?.call];
    const idles = (size: number): boolean =>
      summarisesIdle(client, size, this.#ttl, call.at - (previous?.at ?? NaN));
    // A pause in which the real session was large enough, and was left alone, shows that the client was not running.
    const wasAway = previous && !this.#pending.cut && !this.#pending.summary && idles(windowTokens(previous));
    if (idles(bare.tokens) && !wasAway) return bare.cached;
    return tokens > client.thresholdTokens ? Math.min(bare.cached, bare.readLimit) : undefined;
  }

  /** The requests that the bare client makes in place of this one. */
  #bareRequests(event: CallEvent, model: Model, outcome: Outcome): Usage[] {
    const { call, keptTokens = 0, needs = [] } = event;
    const [bare, real, number] = [this.#bare, call.passes[0]!, this.#past.length];
    const client = summariserOf(model, this.#settings, this.#start?.evidence);
    const requests: Usage[] = [];
    const tokens = promptTokens(real) + bare.extra;
    const cached = this.#summaryDue(call, client, tokens);
    if (cached !== undefined) {
      requests.push(summaryUsage(model, tokens, cached));
      const { openingTokens = 0, prefixTokens = 0 } = this.#start ?? {};
      bare.extra =
        Math.min(tokens, tokensAfterSummary(model, openingTokens, keptTokens)) - promptTokens(real);
      [bare.cached, bare.summarisedAt] = [prefixTokens, number];
      this.#fetched.clear();
      outcome.summariesAvoided++;
    }
    if (this.#pending.summary && number - bare.summarisedAt <= SAME_SUMMARY_REQUESTS) {
      bare.extra = 0;
      bare.cached = bare.readLimit = real.read;
    }
    const input = event.deferred ? 0 : real.input;
    const send = (output: number): void => {
      bare.tokens = promptTokens(real) + bare.extra;
      const usage = usageOf(bare.tokens - input, Math.min(bare.cached, bare.readLimit), output, this.#ttl);
      requests.push({ ...usage, input });
      [bare.cached, bare.readLimit] = [bare.tokens - input, Infinity];
    };
    const missing = needs.filter(
      ({ block, heldBy }) =>
        heldBy < bare.summarisedAt - 1 && this.#fetched.size < this.#fetched.add(block).size,
    );
    if (missing.length > 0) {
      send(RECALL_OUTPUT_TOKENS);
      bare.extra += missing.reduce((sum, need) => sum + need.tokens, RECALL_OUTPUT_TOKENS);
    }
    const keptThinking = bare.rethinking && bare.summarisedAt < 0;
    send(real.output / (keptThinking ? 1 + RETHINKING_SHARE : 1));
    return requests;
  }

  #request(event: CallEvent): void {
    const { call, detours, onlyDetours } = event;
    const [bare, real, model] = [this.#bare, call.passes[0]!, this.#models(call.model)];
    const usd = (usage: Usage): number => {
      const prices = pricesFor(usage, model, call.terms, call.at);
      return prices ? usdOf(usage, prices) : NaN;
    };
    this.#follow(event, model);
    this.#ttl = writtenTtl(call) ?? this.#ttl;
    if (event.deferred) bare.outcome ??= this.#early = newOutcome(null);
    const { outcome } = bare;
    this.#toolUsd += usd(usageOf(this.#start?.toolTokens ?? 0, real.read, 0, this.#ttl)) || 0;
    if (outcome) {
      const instead = onlyDetours ? [] : this.#bareRequests(event, model, outcome);
      let saved = instead.reduce((sum, usage) => sum + usd(usage), -usd(real) - this.#toolUsd);
      const { summary } = this.#pending;
      if (summary) saved -= usd(summaryUsage(model, summary.tokensBefore, summary.tokensBefore));
      outcome.summariesAvoided -= Number(summary !== undefined);
      outcome.windowAfter ??= promptTokens(real);
      outcome.requests++;
      for (const detour of detours) outcome[COUNTS[detour]]++;
      outcome.priced &&= !Number.isNaN(saved);
      outcome.billedUsd += usd(real) || 0;
      outcome.savedUsd += saved || 0;
      this.#toolUsd = 0;
    } else [bare.tokens, bare.cached, bare.readLimit] = [promptTokens(real), cachedTokens(real), Infinity];
    this.#past.push({ event, bare: { ...bare } });
    [this.#previous, this.#pending] = [event, {}];
  }
}

export function outcomesOf<Cut>(
  events: readonly CutEvent<Cut>[],
  models: ModelTable,
  settings: SummarySettings,
): Map<Cut, Outcome> {
  const comparison = new Comparison<Cut>(models, settings);
  for (const event of events) comparison.see(event);
  return comparison.outcomes;
}
