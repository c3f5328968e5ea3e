// Replays sessions under every strategy, and pools the results.
import type { Progress } from "../claude-code/billing/scan-queue.ts";
import { oldestFirst } from "../claude-code/locate.ts";
import { cutOptions } from "../core/cut.ts";
import { LaganError } from "../core/errors.ts";
import { PRICES_DATE, type ModelTable } from "../core/models.ts";
import type { Account, RuleTally } from "../core/replay/run.ts";
import {
  NEEDS_UNBOUND_THINKING,
  replay,
  STRATEGIES,
  type ReplaySettings,
  type StrategyName,
} from "../core/replay/strategies.ts";
import type { RuleName } from "../core/rules.ts";
import { windowTokens, type Call } from "../core/usage.ts";
import type { BenchResults, PolicyResult, SessionResult } from "./bench-results.ts";
import { byProfile, sessionResult } from "./bench-session.ts";
import { readSubject, type BenchSubject } from "./bench-subject.ts";

export interface BenchReport extends BenchResults {
  readonly warnings: readonly string[];
  readonly unreadable: readonly string[];
}

export interface BenchSource {
  readonly files: readonly string[];
  /** With `all`, short sessions are left out and an unreadable file is only noted. */
  readonly all: boolean;
  readonly subagentFiles: number;
  readonly models: ModelTable;
  readonly progress?: Progress | undefined;
}

interface Replayed {
  readonly result: SessionResult;
  readonly accounts: Record<StrategyName, Account>;
  readonly bindsThinking: boolean;
}

const MIN_MESSAGES = 10;
const MIN_TOKENS = 5000;
const DEARER_PERCENT = 2;

const savedPercent = (before: number, after: number): number =>
  before > 0 ? (100 * (before - after)) / before : 0;

function isShort({ messages, eras }: BenchSubject): boolean {
  const large = eras.some(({ moments }) =>
    moments.some(({ call }) => call && windowTokens(call) >= MIN_TOKENS),
  );
  return !large || messages < MIN_MESSAGES;
}

function pooled(name: StrategyName, replayed: readonly Replayed[]): PolicyResult {
  const sum = (field: "usd" | "requests" | "contextTokens" | "cuts" | "recalls", of = name): number =>
    replayed.reduce((total, { accounts }) => total + accounts[of][field], 0);
  const sessions = replayed.map(({ result, accounts }) => {
    const { usd, cuts } = accounts[name];
    return { id: result.id, savedPercent: savedPercent(accounts.billed.usd, usd), usd, cuts };
  });
  return {
    name,
    usd: sum("usd"),
    savedPercent: savedPercent(sum("usd", "billed"), sum("usd")),
    meanContextTokens: Math.round(sum("contextTokens") / sum("requests")) || 0,
    cuts: sum("cuts"),
    recalls: sum("recalls"),
    dearerSessions: sessions.filter((session) => session.savedPercent < -DEARER_PERCENT).length,
    worstSavedPercent: sessions.reduce(
      (worst, session) => Math.min(worst, session.savedPercent),
      sessions[0]?.savedPercent ?? 0,
    ),
    forbiddenSessions: NEEDS_UNBOUND_THINKING.has(name)
      ? replayed.filter(({ bindsThinking }) => bindsThinking).length
      : 0,
    sessions,
  };
}

function needsByRule(replayed: readonly Replayed[]): BenchResults["rules"] {
  const sums = new Map<RuleName, RuleTally>();
  for (const [rule, tally] of replayed.flatMap(({ accounts }) => [...accounts.auto.rules])) {
    const sum = sums.get(rule);
    if (!sum) sums.set(rule, { ...tally });
    else
      for (const field of [
        "cuts",
        "tokens",
        "neededCuts",
        "neededTokens",
        "soleTokens",
        "involvedTokens",
      ] as const)
        sum[field] += tally[field];
  }
  return [...sums].map(([rule, tally]) => ({ rule, ...tally })).toSorted((a, b) => b.tokens - a.tokens);
}

/** Reads sessions oldest first, so that history which forks share counts once, for the session it came from. */
function eachSubject(
  source: BenchSource,
  visit: (subject: BenchSubject) => void,
): { shared: number; unreadable: string[] } {
  const seen = new Set<string>();
  const found = { shared: 0, unreadable: [] as string[] };
  const isOwn = (call: Call): boolean => {
    const shared = seen.has(call.id);
    seen.add(call.id);
    found.shared += Number(shared);
    return !shared;
  };
  for (const [i, file] of oldestFirst(source.files).entries()) {
    try {
      visit(readSubject(file, source.models, isOwn));
    } catch (error) {
      if (!source.all || !(error instanceof LaganError)) throw error;
      found.unreadable.push(error.message);
    }
    source.progress?.(i + 1, source.files.length);
  }
  return found;
}

/** The session's figures, or why it is left out. */
function replayOne(
  subject: BenchSubject,
  all: boolean,
  settings: ReplaySettings,
): Replayed | "short" | "copies" | "unpriced" {
  const { ending, eras } = subject;
  if (!ending || eras.length === 0 || (all && isShort(subject))) return "short";
  if (!eras.some(({ moments }) => moments.some(({ counted }) => counted))) return "copies";
  const accounts = replay(eras, settings);
  const result = sessionResult(ending, accounts.billed.requests, settings);
  if (!result || !accounts.billed.priced) return "unpriced";
  return {
    result,
    accounts,
    bindsThinking: (settings.model ?? eras.at(-1)!.moments.at(-1)!.model).bindsThinking,
  };
}

export function benchReport(source: BenchSource, settings: ReplaySettings): BenchReport {
  const replayed: Replayed[] = [];
  const warnings: string[] = [];
  const leftOut = { subagentFiles: source.subagentFiles, short: 0, copies: 0, unpriced: 0 };
  const { shared, unreadable } = eachSubject(source, (subject) => {
    warnings.push(...subject.warnings);
    const outcome = replayOne(subject, source.all, settings);
    if (typeof outcome === "string") leftOut[outcome]++;
    else replayed.push(outcome);
  });
  const sessions = replayed.map(({ result }) => result);
  return {
    version: 1,
    basis: "modelled",
    settings: {
      level: cutOptions(settings.choices).level,
      model: settings.model?.id ?? null,
      cacheHitRate: settings.hitRate ?? 1,
      pricesDate: PRICES_DATE,
    },
    policies: STRATEGIES.map((name) => pooled(name, replayed)),
    rules: needsByRule(replayed),
    sessions,
    profiles: byProfile(sessions),
    leftOut: { ...leftOut, sharedRequests: shared },
    warnings,
    unreadable,
  };
}
