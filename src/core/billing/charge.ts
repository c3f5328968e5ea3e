// A charge is the unit that costs are added up from: one model's usage within one request. Most requests have one.
// A server tool, an advisor or a compaction inside the request adds another.
import type { Miss } from "./misses.ts";
import type { Extras, ServiceTerms, Usage } from "./usage.ts";

/** What a request that only kept the cache warm is billed to, whether lagan made it or the client did. */
export const REFRESH_AGENT = "cache refresh";

export interface Charge {
  /** From `chargeKey`. Copies of a call in other files have the same one. */
  readonly key: number;
  /** When the response was recorded, in epoch milliseconds; 0 if unknown. */
  readonly at: number;
  /** As the API spelled it. */
  readonly model: string;
  /** `main`, a subagent's type, `advisor`, `compaction`, `declined attempt`, `side call` or `REFRESH_AGENT`. */
  readonly agent: string;
  readonly usage: Usage;
  readonly terms: ServiceTerms;
  readonly webSearches: number;
  /** False for the later passes of a call, which are no requests of their own. */
  readonly request: boolean;
  /** The response was never recorded as finished, so its output count is a lower bound. */
  readonly partialOutput: boolean;
  /**
   * Seen indirectly, in a parent's progress notes or by the proxy. The same call in its own transcript counts
   * instead.
   */
  readonly secondHand: boolean;
  readonly miss: Miss | undefined;
  /** What the client itself worked out that it cost. It counts only where lagan has no price. */
  readonly recordedUsd?: number | undefined;
  /** As the client recorded it. A stored charge has it only if it is one of `EFFORTS`. */
  readonly effort?: string | undefined;
  /** Made in a run with no user at it, such as `claude -p`. */
  readonly headless?: boolean | undefined;
}

/** A 53-bit hash of a message id, plus a pass's number. A million calls collide about once in 20,000 histories. */
export function chargeKey(messageId: string, pass = 0): number {
  let low = 0x811c9dc5;
  let high = 0x2545f491;
  for (let i = 0; i < messageId.length; i++) {
    const code = messageId.charCodeAt(i);
    low = Math.imul(low ^ code, 0x9e3779b1);
    low ^= low >>> 15;
    high = Math.imul(high ^ code, 0x85ebca6b);
    high ^= high >>> 13;
  }
  return (Math.imul(high, 0xc2b2ae35) >>> 11) * 2 ** 32 + (low >>> 0) + pass;
}

/** One call, as its response reported it. */
export interface BilledCall extends Pick<
  Charge,
  "at" | "model" | "agent" | "secondHand" | "miss" | "recordedUsd" | "effort" | "headless"
> {
  readonly passes: readonly Usage[];
  readonly extras: Extras;
  readonly finished: boolean;
}

/**
 * One charge for each pass of a call, with keys from `key` on. Only the first has what a call has once, such as
 * its miss.
 */
export function splitIntoCharges(key: number, call: BilledCall): Charge[] {
  const { passes, extras, at, model, agent, finished, secondHand, miss, recordedUsd, effort, headless } =
    call;
  const charges: Charge[] = [];
  for (let i = 0; i < passes.length + extras.others.length; i++) {
    const other = extras.others[i - passes.length];
    const first = i === 0;
    charges.push({
      key: key + i,
      at: Math.max(0, at) || 0,
      model: other?.model ?? model,
      agent: other?.role ?? agent,
      usage: other?.usage ?? passes[i]!,
      terms: other?.role === "advisor" ? { ...extras.terms, fast: false } : extras.terms,
      webSearches: first ? extras.webSearches : 0,
      request: first,
      partialOutput: first && !finished,
      secondHand,
      miss: first ? miss : undefined,
      recordedUsd: first ? recordedUsd : undefined,
      effort: other ? undefined : effort,
      headless,
    });
  }
  return charges;
}
