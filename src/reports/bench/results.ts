// The figures of a replay. They hold no text and no paths, so that a saved copy is fit to share.
import * as z from "zod/mini";
import { STRATEGIES } from "../../core/replay/strategies.ts";
import { LEVELS, RULE_NAMES } from "../../core/cut/rules.ts";
import { PROFILES } from "./session.ts";
import { defineFormat } from "../../store/formats/format.ts";

export const RESULTS = defineFormat({ name: "lagan-bench", version: 1 });

const number = z.number();
/** Null is "never". */
const orNever = z.nullable(number);
const spread = z.object({ min: orNever, median: orNever, mean: orNever, max: orNever });

const meter = z.optional(
  z.object({
    name: z.enum(["api", "subscription", "learned", "custom"]),
    read: number,
    write: number,
    output: number,
    readOfInput: z.optional(number),
    hourSurcharge: z.optional(number),
  }),
);

const policy = z.object({
  name: z.enum(STRATEGIES),
  usd: number,
  savedPercent: number,
  /** Results that 0.1.0 saved lack each optional field, which cannot be worked out from the others. */
  savedVsClientPercent: z.optional(number),
  summaries: z.optional(number),
  /** How many extra requests each cut could cause before the saving against the client is gone. */
  spareRequestsPerCut: z.optional(orNever),
  meanContextTokens: number,
  cuts: number,
  recalls: number,
  /** Those that lagan would have made. */
  refreshes: z.optional(number),
  /** Sessions that cost over 2% more than they did as they ran. */
  dearerSessions: number,
  worstSavedPercent: number,
  /** The same two against the client alone. */
  dearerVsClientSessions: z.optional(number),
  worstVsClientPercent: z.optional(number),
  /** Sessions on a model that would refuse this strategy's edits. */
  forbiddenSessions: number,
  sessions: z.array(z.object({ id: z.string(), savedPercent: number, usd: number, cuts: number })),
});

/** One trim of a session as it ended, with its cache still warm. */
const session = z.object({
  id: z.string(),
  model: z.string(),
  requests: number,
  profile: z.enum(PROFILES),
  composition: z.object({
    prefix: number,
    conversation: number,
    injected: number,
    thinking: number,
    toolInputs: number,
    toolResults: number,
  }),
  tokensBefore: number,
  tokensAfter: number,
  reductionPercent: number,
  penaltyUsd: number,
  savedPerRequestUsd: number,
  /** What a request costs uncut. */
  requestUsd: number,
  /** Requests until it has paid, the first included. */
  breakEven: orNever,
  projections: z.array(z.object({ requests: number, savedUsd: number })),
});

export const resultsSchema = z.object({
  version: z.literal(RESULTS.version),
  basis: z.literal("modelled"),
  settings: z.object({
    level: z.enum(LEVELS),
    model: z.nullable(z.string()),
    /** Null or missing where each session kept its own. */
    cacheLifetime: z.optional(z.nullable(z.enum(["5m", "1h"]))),
    cacheHitRate: number,
    pricesDate: z.iso.date(),
    /** What the figures are counted in, and what the policies decided in. */
    meter,
    policyMeter: meter,
  }),
  policies: z.array(policy),
  /** What the `auto` policy cut, and how much of it the sessions needed again. */
  rules: z.array(
    z.object({
      rule: z.enum(RULE_NAMES),
      cuts: number,
      tokens: number,
      neededCuts: number,
      neededTokens: number,
      soleTokens: number,
      involvedTokens: number,
    }),
  ),
  sessions: z.array(session),
  profiles: z.array(
    z.object({
      profile: z.enum([...PROFILES, "all"]),
      sessions: number,
      never: number,
      reductionPercent: spread,
      penaltyUsd: spread,
      breakEven: spread,
    }),
  ),
  leftOut: z.object({
    subagentFiles: number,
    short: number,
    copies: number,
    unpriced: number,
    sharedRequests: number,
  }),
});

export type BenchResults = z.infer<typeof resultsSchema>;
export type PolicyResult = BenchResults["policies"][number];
export type SessionResult = BenchResults["sessions"][number];
