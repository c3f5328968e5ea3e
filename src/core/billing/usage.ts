// Billed tokens, and how they are read from a response's `usage` object.
import { asArray, asCount, asObject, asString, type JsonObject } from "../../base/json.ts";

export type Ttl = "5m" | "1h";

/** Billed tokens of one pass through one model. */
export interface Usage {
  readonly input: number;
  readonly output: number;
  readonly write5m: number;
  readonly write1h: number;
  readonly read: number;
}

/** What a response's `usage` object says. */
export interface BilledUsage {
  /** The passes of the response's own model, in order. More than one when a server tool ran. */
  readonly passes: readonly Usage[];
  /** The share of the output that was thinking, where the API reported it. */
  readonly thinkingTokens: number | undefined;
}

/** Terms of service that change a request's price. */
export interface ServiceTerms {
  readonly fast: boolean;
  /** OpenAI's tier above its fast one. `fast` is then set too. */
  readonly ultrafast?: boolean;
  /** Inference pinned to a region. */
  readonly regional: boolean;
  readonly batch: boolean;
}

/** What a `usage` object bills beyond the response's own passes. */
export interface Extras {
  readonly terms: ServiceTerms;
  readonly webSearches: number;
  /** Passes that the top level leaves out. One without a model ran on the response's own. */
  readonly others: readonly {
    readonly role: "advisor" | "compaction" | "declined attempt";
    readonly model: string | undefined;
    readonly usage: Usage;
  }[];
}

/** One API request. */
export interface Call extends BilledUsage {
  /**
   * The response's `message.id`, which forks and copies of a transcript share. One that a gateway reuses is made
   * distinct.
   */
  readonly id: string;
  readonly model: string;
  /** When the request started, in epoch milliseconds; NaN if unknown. */
  readonly at: number;
  readonly terms: ServiceTerms;
}

/** All that a pass sent, whether or not it was cached. */
export function promptTokens(usage: Usage): number {
  return usage.input + usage.write5m + usage.write1h + usage.read;
}

/** The size of a request's window, which is its last pass's prompt. The sum over the passes would count it twice. */
export function windowTokens({ passes }: Pick<BilledUsage, "passes">): number {
  const last = passes.at(-1);
  return last ? promptTokens(last) : 0;
}

/** The output of all of a request's passes. */
export function outputTokens({ passes }: Pick<BilledUsage, "passes">): number {
  return passes.reduce((sum, pass) => sum + pass.output, 0);
}

/** The lifetime that a call wrote its cache entries with, if it wrote any. */
export function writtenTtl({ passes: [first] }: Pick<BilledUsage, "passes">): Ttl | undefined {
  if (!first || first.write1h + first.write5m === 0) return undefined;
  return first.write1h > first.write5m ? "1h" : "5m";
}

function readPass(raw: JsonObject): Usage {
  const split = asObject(raw.cache_creation);
  const write1h = asCount(split?.ephemeral_1h_input_tokens);
  // Old clients record no split, and a split can fall short of the total: the rest is the default lifetime.
  const write5m = Math.max(
    asCount(split?.ephemeral_5m_input_tokens),
    asCount(raw.cache_creation_input_tokens) - write1h,
  );
  return {
    input: asCount(raw.input_tokens),
    output: asCount(raw.output_tokens),
    write5m,
    write1h,
    read: asCount(raw.cache_read_input_tokens),
  };
}

/** Reads a Messages API `usage` object. Undefined when nothing was billed, as in a fork's zeroed rows. */
export function readUsage(value: unknown): BilledUsage | undefined {
  const raw = asObject(value);
  if (!raw) return undefined;
  const total = readPass(raw);
  // The client zeroes the counts of the rows that it copies, but leaves their split by lifetime.
  if (total.input + total.output + total.read + asCount(raw.cache_creation_input_tokens) === 0)
    return undefined;
  const own: Usage[] = [];
  let fellBack = false;
  for (const entry of asArray(raw.iterations)) {
    const iteration = asObject(entry);
    if (iteration && asString(iteration.type) === "message") own.push(readPass(iteration));
    // The attempts before a fallback were refused; the top level is the one that answered.
    if (iteration?.type === "fallback_message") fellBack = true;
  }
  const thinking = asObject(raw.output_tokens_details)?.thinking_tokens;
  return {
    passes: own.length > 1 && !fellBack ? own : [total],
    thinkingTokens: asCount(thinking) || undefined,
  };
}

/** A Bedrock inference profile for one geography, as opposed to `global.`. */
const REGIONAL_PROFILE = /(?:^|\/)(?!global\.)[a-z-]+\.anthropic\./;

export const STANDARD_TERMS: ServiceTerms = { fast: false, regional: false, batch: false };

/** Reads the terms from a `usage` object, and from the id of the model that it is for. */
export function readTerms(raw: JsonObject | undefined, model: string): ServiceTerms {
  const fast = raw?.speed === "fast";
  const regional = raw?.inference_geo === "us" || REGIONAL_PROFILE.test(model);
  const batch = raw?.service_tier === "batch";
  return fast || regional || batch ? { fast, regional, batch } : STANDARD_TERMS;
}

/** Reads what a Messages API `usage` object bills beyond what `readUsage` returns. */
export function readExtras(value: unknown, model: string): Extras {
  const raw = asObject(value) ?? {};
  const others: Extras["others"][number][] = [];
  const iterations = asArray(raw.iterations).map(asObject);
  const answeredAt = iterations.findLastIndex((iteration) => iteration?.type === "fallback_message");
  for (const [i, iteration] of iterations.entries()) {
    // An attempt that was declined part-way is billed. One with no output is free in most categories of refusal.
    const declined =
      i < answeredAt && (iteration?.type === "message" || iteration?.type === "fallback_message");
    if (declined && asCount(iteration.output_tokens) > 0)
      others.push({ role: "declined attempt", model: asString(iteration.model), usage: readPass(iteration) });
    if (iteration?.type !== "advisor_message" && iteration?.type !== "compaction") continue;
    const role = iteration.type === "compaction" ? "compaction" : "advisor";
    others.push({ role, model: asString(iteration.model), usage: readPass(iteration) });
  }
  const webSearches = asCount(asObject(raw.server_tool_use)?.web_search_requests);
  return { terms: readTerms(raw, model), webSearches, others };
}

/** What a pass leaves in the cache for the next one. */
export function cachedTokens(usage: Usage): number {
  return usage.read + usage.write5m + usage.write1h;
}

/** Of two bills of one response, the one with more output. A response's early rows can hold only a stub count. */
export function pickFullerBill<T extends BilledUsage>(a: T | undefined, b: T | undefined): T | undefined {
  return !a || (b && outputTokens(b) >= outputTokens(a)) ? b : a;
}

/** The terms of one of OpenAI's service tiers. Its flex tier has the batch price. */
export function readTierTerms(tier: unknown): ServiceTerms {
  if (tier === "ultrafast") return { ...STANDARD_TERMS, fast: true, ultrafast: true };
  const fast = tier === "priority" || tier === "fast";
  const batch = tier === "flex";
  return fast || batch ? { fast, regional: false, batch } : STANDARD_TERMS;
}
