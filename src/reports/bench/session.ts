// One trim of a session as it ended, in the terms that CMV (another trimming tool) reports: on a warm cache, and before
// any recalls. Also the spread of those figures across sessions.
import type { PlannedCut, SessionReplay } from "../../clients/client.ts";
import { sumBy } from "../../base/lists.ts";
import { TTL_MS } from "../../core/billing/cache.ts";
import { metered } from "../../core/billing/meter.ts";
import { priceCut, type Economics } from "../../core/cut/cost.ts";
import { windowTokens, type Ttl } from "../../core/billing/usage.ts";
import { onlyPrefix, withBlocks } from "../../core/conversation/composition.ts";
import type { Weighed } from "../../core/conversation/weights.ts";
import { NOMINAL_ADVICE, planCut, type CutOptions } from "../../core/cut/cut.ts";
import type { ReplaySettings } from "../../core/replay/strategies.ts";
import { describeRewrite } from "../cuts/trim.ts";
import type { BenchResults, SessionResult } from "./results.ts";

export const PROFILES = ["tool-heavy", "mixed", "conversational"] as const;
const PROJECTED_REQUESTS = [5, 10, 20, 50];
const MIN_MESSAGES = 10;
const MIN_TOKENS = 5000;

/** A replay of many sessions leaves these out. */
export function isShort({ messages, timeline }: SessionReplay): boolean {
  const large = timeline.some(({ call }) => windowTokens(call) >= MIN_TOKENS);
  return !large || messages < MIN_MESSAGES;
}

export function classifyProfile(toolResultPercent: number): SessionResult["profile"] {
  if (toolResultPercent > 40) return "tool-heavy";
  return toolResultPercent > 15 ? "mixed" : "conversational";
}

/** Counts the request that pays the penalty, as CMV does. */
export function breakEvenRequests({ paybackRequests }: Economics): number | null {
  return paybackRequests === Infinity ? null : paybackRequests + 1;
}

/** For a record that cannot be forked, such as the proxy's. */
export function planWithoutFork(session: Weighed, options: CutOptions): PlannedCut {
  const cut = planCut(session.conversation, options, NOMINAL_ADVICE);
  const { totalTokens } = session.window;
  return { session, cut, tokensBefore: totalTokens, tokensAfter: totalTokens - cut.freedTokens };
}

/** A session as it ended, and one cut of it. */
interface EndedSession {
  readonly id: string;
  readonly ttl: Ttl;
  readonly plan: PlannedCut;
}

/** Undefined if the model is unpriced. */
export function sessionResult(
  { id, ttl, plan }: EndedSession,
  requests: number,
  settings: ReplaySettings,
): SessionResult | undefined {
  const { conversation, window } = plan.session;
  const model = metered(settings.model ?? conversation.model, settings.meter);
  const { tokensBefore, tokensAfter } = plan;
  const warm = { warm: true, ttl, remainingMs: TTL_MS[ttl] };
  const rewrite = describeRewrite(plan, conversation.calls.findLast(Boolean)?.at ?? NaN);
  const untouched = tokensAfter === tokensBefore ? { survivingTokens: rewrite.cachedTokens } : {};
  const economics = priceCut({ ...rewrite, ...untouched }, model, warm, settings.hitRate);
  // Cutting everything would save what a request costs.
  const whole = priceCut({ ...rewrite, tokensAfter: 0 }, model, warm, settings.hitRate);
  if (!economics || !whole) return undefined;
  const { penaltyUsd, savedPerRequestUsd } = economics;
  const prefix = onlyPrefix(window.prefixTokens + window.unattributedTokens);
  const composition = withBlocks(prefix, conversation.blocks);
  return {
    id,
    model: model.id,
    requests,
    profile: classifyProfile((100 * composition.toolResults) / tokensBefore),
    composition,
    tokensBefore,
    tokensAfter,
    reductionPercent: (100 * (tokensBefore - tokensAfter)) / tokensBefore || 0,
    penaltyUsd,
    savedPerRequestUsd,
    requestUsd: whole.savedPerRequestUsd,
    breakEven: breakEvenRequests(economics),
    projections: PROJECTED_REQUESTS.map((count) => ({
      requests: count,
      savedUsd: (count - 1) * savedPerRequestUsd - penaltyUsd,
    })),
  };
}

type Spread = BenchResults["profiles"][number]["breakEven"];

/** Null stands for "never", and sorts last. The mean is of the other values. */
export function measureSpread(values: readonly (number | null)[]): Spread {
  const sorted = values.map((value) => value ?? Infinity).toSorted((a, b) => (a === b ? 0 : a - b));
  const finite = sorted.filter(Number.isFinite);
  const known = (value = Infinity): number | null => (Number.isFinite(value) ? value : null);
  return {
    min: known(sorted[0]),
    median: known((sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2),
    mean: known(sumBy(finite, (value) => value) / finite.length),
    max: known(sorted.at(-1)),
  };
}

export function byProfile(sessions: readonly SessionResult[]): BenchResults["profiles"] {
  return [...PROFILES, "all" as const].flatMap((profile) => {
    const some = sessions.filter((session) => profile === "all" || session.profile === profile);
    if (some.length === 0) return [];
    const spread = (field: "reductionPercent" | "penaltyUsd" | "breakEven"): Spread =>
      measureSpread(some.map((session) => session[field]));
    const never = some.filter(({ breakEven }) => breakEven === null).length;
    return {
      profile,
      sessions: some.length,
      never,
      reductionPercent: spread("reductionPercent"),
      penaltyUsd: spread("penaltyUsd"),
      breakEven: spread("breakEven"),
    };
  });
}

/** The settings under which one session is replayed, by what its client's autopilot can do. */
export function withClientSettings(settings: ReplaySettings, played: SessionReplay): ReplaySettings {
  const { autopilot, summariser, evidence } = played;
  if (!autopilot) return { ...settings, summariser, modelWindowTokens: evidence?.windowTokens };
  return { ...settings, ...autopilot, summariser, choices: { ...settings.choices, reach: "all" } };
}
