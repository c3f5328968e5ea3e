// One trim of a session as it ended, in the terms that CMV reports, and those figures across sessions.
import type { PlannedCut, SessionReplay } from "../../clients/client.ts";
import { TTL_MS } from "../../core/billing/cache.ts";
import { metered } from "../../core/billing/meter.ts";
import { economicsOf, type Economics } from "../../core/cut/cost.ts";
import { windowTokens, type Ttl } from "../../core/billing/usage.ts";
import { onlyPrefix, withBlocks } from "../../core/conversation/composition.ts";
import type { ReplaySettings } from "../../core/replay/strategies.ts";
import { rewriteOf } from "../cuts/trim.ts";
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

export function profileOf(toolResultPercent: number): SessionResult["profile"] {
  return toolResultPercent > 40 ? "tool-heavy" : toolResultPercent > 15 ? "mixed" : "conversational";
}

/** Counts the request that pays the penalty, as CMV does. */
export function breakEvenOf({ paybackRequests }: Economics): number | null {
  return paybackRequests === Infinity ? null : paybackRequests + 1;
}

/** A session as it ended, and one cut of it. */
interface Ending {
  readonly id: string;
  readonly ttl: Ttl;
  readonly plan: PlannedCut;
}

export function sessionResult(
  { id, ttl, plan }: Ending,
  requests: number,
  settings: ReplaySettings,
): SessionResult | undefined {
  const { conversation, window } = plan.session;
  const model = metered(settings.model ?? conversation.model, settings.meter);
  const { tokensBefore, tokensAfter } = plan;
  const warm = { warm: true, ttl, remainingMs: TTL_MS[ttl] };
  const rewrite = rewriteOf(plan, conversation.calls.findLast(Boolean)?.at ?? NaN);
  const untouched = tokensAfter === tokensBefore ? { survivingTokens: rewrite.cachedTokens } : {};
  const economics = economicsOf({ ...rewrite, ...untouched }, model, warm, settings.hitRate);
  const whole = economicsOf({ ...rewrite, tokensAfter: 0 }, model, warm, settings.hitRate);
  if (!economics || !whole) return undefined;
  const { penaltyUsd, savedPerRequestUsd } = economics;
  const composition = withBlocks(
    onlyPrefix(window.prefixTokens + window.unattributedTokens),
    conversation.blocks,
  );
  return {
    id,
    model: model.id,
    requests,
    profile: profileOf((100 * composition.toolResults) / tokensBefore),
    composition,
    tokensBefore,
    tokensAfter,
    reductionPercent: (100 * (tokensBefore - tokensAfter)) / tokensBefore || 0,
    penaltyUsd,
    savedPerRequestUsd,
    requestUsd: whole.savedPerRequestUsd,
    breakEven: breakEvenOf(economics),
    projections: PROJECTED_REQUESTS.map((count) => ({
      requests: count,
      savedUsd: (count - 1) * savedPerRequestUsd - penaltyUsd,
    })),
  };
}

type Spread = BenchResults["profiles"][number]["breakEven"];

/** Null stands for "never", and sorts last. The mean is of the other values. */
export function spreadOf(values: readonly (number | null)[]): Spread {
  const sorted = values.map((value) => value ?? Infinity).toSorted((a, b) => (a === b ? 0 : a - b));
  const finite = sorted.filter(Number.isFinite);
  const known = (value = Infinity): number | null => (Number.isFinite(value) ? value : null);
  return {
    min: known(sorted[0]),
    median: known((sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2),
    mean: known(finite.reduce((a, b) => a + b, 0) / finite.length),
    max: known(sorted.at(-1)),
  };
}

export function byProfile(sessions: readonly SessionResult[]): BenchResults["profiles"] {
  return [...PROFILES, "all" as const].flatMap((profile) => {
    const some = sessions.filter((session) => profile === "all" || session.profile === profile);
    if (some.length === 0) return [];
    const spread = (field: "reductionPercent" | "penaltyUsd" | "breakEven"): Spread =>
      spreadOf(some.map((session) => session[field]));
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
export function settingsFor(
  settings: ReplaySettings,
  { autopilot, summariser, evidence }: SessionReplay,
): ReplaySettings {
  if (!autopilot) return { ...settings, summariser, modelWindowTokens: evidence?.windowTokens };
  return { ...settings, ...autopilot, summariser, choices: { ...settings.choices, reach: "all" } };
}
