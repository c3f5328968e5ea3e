// Adds up the replays of many sessions, for each strategy and for each rule.
import { sumBy } from "../../base/lists.ts";
import { Account, type RuleTally } from "../../core/replay/account.ts";
import { NEEDS_UNBOUND_THINKING, type StrategyName } from "../../core/replay/strategies.ts";
import type { BenchResults, PolicyResult, SessionResult } from "./results.ts";
import { measureSpread } from "./session.ts";

export interface Replayed {
  readonly result: SessionResult;
  readonly accounts: Record<StrategyName, Account>;
  readonly bindsThinking: boolean;
}

/** The fields of an account that can be added up. */
type Figure = Exclude<
  keyof Account,
  "requestUsd" | "priced" | "rules" | "addRequest" | "addRefresh" | "ruleTally"
>;

/** A session counts as dearer if its bill rises by more than this. */
const DEARER_PERCENT = 2;

const savedPercent = (before: number, after: number): number =>
  before > 0 ? (100 * (before - after)) / before : 0;

const countDearer = (savedPercents: readonly number[]): number =>
  savedPercents.filter((saved) => saved < -DEARER_PERCENT).length;

export function poolStrategy(name: StrategyName, replayed: readonly Replayed[]): PolicyResult {
  const sum = (field: Figure, row = name): number => sumBy(replayed, ({ accounts }) => accounts[row][field]);
  const sessions = replayed.map(({ result, accounts }) => {
    const { usd, cuts } = accounts[name];
    return { id: result.id, savedPercent: savedPercent(accounts.billed.usd, usd), usd, cuts };
  });
  const vsClient = replayed.map(({ accounts }) => savedPercent(accounts.client.usd, accounts[name].usd));
  const vsBilled = sessions.map((session) => session.savedPercent);
  const usd = sum("usd");
  const clientUsd = sum("usd", "client");
  const extraUsd = sum("extraRequestUsd");
  const forbidden = replayed.filter(({ bindsThinking }) => bindsThinking && NEEDS_UNBOUND_THINKING.has(name));
  return {
    name,
    usd,
    savedPercent: savedPercent(sum("usd", "billed"), usd),
    savedVsClientPercent: savedPercent(clientUsd, usd),
    summaries: sum("summaries"),
    spareRequestsPerCut: extraUsd > 0 ? Math.max(0, (clientUsd - usd) / extraUsd) : null,
    meanContextTokens: Math.round(sum("contextTokens") / sum("requests")) || 0,
    cuts: sum("cuts"),
    recalls: sum("recalls"),
    refreshes: sum("refreshes"),
    dearerSessions: countDearer(vsBilled),
    worstSavedPercent: measureSpread(vsBilled).min ?? 0,
    dearerVsClientSessions: countDearer(vsClient),
    worstVsClientPercent: measureSpread(vsClient).min ?? 0,
    forbiddenSessions: forbidden.length,
    sessions,
  };
}

/** What each rule cut under `auto`, the largest first. */
export function poolRules(replayed: readonly Replayed[]): BenchResults["rules"] {
  const total = new Account();
  for (const [rule, tally] of replayed.flatMap(({ accounts }) => [...accounts.auto.rules]))
    for (const field of Object.keys(tally) as (keyof RuleTally)[])
      total.ruleTally(rule)[field] += tally[field];
  return [...total.rules]
    .map(([rule, tally]) => ({ rule, ...tally }))
    .toSorted((a, b) => b.tokens - a.tokens);
}
