// Replays sessions under every strategy, and pools the results.
import { ALL_TIME, Calendar, type Range } from "../../base/calendar.ts";
import { LaganError } from "../../base/errors.ts";
import type { OpenSession, PlannedCut, SessionReplay } from "../../clients/client.ts";
import { PRICES_DATE, type ModelTable } from "../../core/billing/models.ts";
import { API_METER } from "../../core/billing/meter.ts";
import type { Call } from "../../core/billing/usage.ts";
import type { Weighed } from "../../core/conversation/weights.ts";
import { cutOptions, NOMINAL_ADVICE, planCut, type CutOptions } from "../../core/cut/cut.ts";
import type { RuleName } from "../../core/cut/rules.ts";
import type { Account, RuleTally } from "../../core/replay/account.ts";
import {
  NEEDS_UNBOUND_THINKING,
  replay,
  STRATEGIES,
  type ReplaySettings,
  type StrategyName,
} from "../../core/replay/strategies.ts";
import { newHabits } from "../../core/upkeep/keep-warm.ts";
import type { Progress } from "../../sessions/billing/scan-queue.ts";
import { replaySettingsOf } from "../../sessions/choices.ts";
import { countSubagentFiles, listSessions, oldestFirst, sessionId } from "../../sessions/find.ts";
import { asSent, openFile } from "../../sessions/open.ts";
import { asKeptWarm } from "../../sessions/upkeep.ts";
import type { Sessions, SpendingFilter } from "../../sessions/sessions.ts";
import { sessionsReport } from "../sessions.ts";
import { BENCH_INPUTS } from "../inputs.ts";
import { defineReport, OPTIONAL_SESSION_FILE } from "../report.ts";
import type { BenchResults, PolicyResult, SessionResult } from "./results.ts";
import { byProfile, isShort, sessionResult, settingsFor, spreadOf } from "./session.ts";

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
  /** lagan's folder, which says what `--keep-warm` did in a session. */
  readonly home?: string;
  /** Only the requests of this period count. */
  readonly range?: Range | undefined;
}

interface Replayed {
  readonly result: SessionResult;
  readonly accounts: Record<StrategyName, Account>;
  readonly bindsThinking: boolean;
}

const DEARER_PERCENT = 2;

const savedPercent = (before: number, after: number): number =>
  before > 0 ? (100 * (before - after)) / before : 0;

const countDearer = (savedPercents: readonly number[]): number =>
  savedPercents.filter((saved) => saved < -DEARER_PERCENT).length;

function pooled(name: StrategyName, replayed: readonly Replayed[]): PolicyResult {
  const sum = (
    field:
      | "usd"
      | "requests"
      | "contextTokens"
      | "cuts"
      | "recalls"
      | "refreshes"
      | "summaries"
      | "extraRequestUsd",
    of = name,
  ): number => replayed.reduce((total, { accounts }) => total + accounts[of][field], 0);
  const sessions = replayed.map(({ result, accounts }) => {
    const { usd, cuts } = accounts[name];
    return { id: result.id, savedPercent: savedPercent(accounts.billed.usd, usd), usd, cuts };
  });
  const vsClient = replayed.map(({ accounts }) => savedPercent(accounts.client.usd, accounts[name].usd));
  const vsBilled = sessions.map((session) => session.savedPercent);
  const cutting = sum("extraRequestUsd") > 0;
  return {
    name,
    usd: sum("usd"),
    savedPercent: savedPercent(sum("usd", "billed"), sum("usd")),
    savedVsClientPercent: savedPercent(sum("usd", "client"), sum("usd")),
    summaries: sum("summaries"),
    spareRequestsPerCut: cutting
      ? Math.max(0, (sum("usd", "client") - sum("usd")) / sum("extraRequestUsd"))
      : null,
    meanContextTokens: Math.round(sum("contextTokens") / sum("requests")) || 0,
    cuts: sum("cuts"),
    recalls: sum("recalls"),
    refreshes: sum("refreshes"),
    dearerSessions: countDearer(vsBilled),
    worstSavedPercent: spreadOf(vsBilled).min ?? 0,
    dearerVsClientSessions: countDearer(vsClient),
    worstVsClientPercent: spreadOf(vsClient).min ?? 0,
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

function cutWindow(session: Weighed, options: CutOptions): PlannedCut {
  const cut = planCut(session.conversation, options, NOMINAL_ADVICE);
  const { totalTokens } = session.window;
  return { session, cut, tokensBefore: totalTokens, tokensAfter: totalTokens - cut.freedTokens };
}

/** The session's figures, or why it is left out. */
function replayOne(
  { id, open, played }: { readonly id: string; readonly open: OpenSession; readonly played: SessionReplay },
  all: boolean,
  settings: ReplaySettings,
): Replayed | "short" | "copies" | "unpriced" {
  const { end, timeline } = played;
  if (!end || timeline.length === 0 || (all && isShort(played))) return "short";
  if (!timeline.some(({ counted }) => counted)) return "copies";
  const accounts = replay(timeline, settingsFor(settings, played));
  const options = cutOptions(settings.choices);
  const plan = open.forking?.(false).plan(options, NOMINAL_ADVICE) ?? cutWindow(end, options);
  const result = sessionResult(
    { id, ttl: settings.lifetime ?? end.ttl, plan },
    accounts.billed.requests,
    settings,
  );
  if (!result || !accounts.billed.priced) return "unpriced";
  return {
    result,
    accounts,
    bindsThinking: (settings.model ?? timeline.at(-1)!.model).reasoning === "bound",
  };
}

/** A replay that can be looked at between sessions. */
export class Bench {
  readonly #source: BenchSource;
  readonly #settings: ReplaySettings;
  /** Oldest first, so that history which forks share counts once, for the session it came from. */
  readonly #files: readonly string[];
  readonly #seen = new Set<string>();
  readonly #replayed: Replayed[] = [];
  readonly #warnings: string[] = [];
  readonly #unreadable: string[] = [];
  readonly #leftOut = { short: 0, copies: 0, unpriced: 0, sharedRequests: 0 };
  #done = 0;

  constructor(source: BenchSource, settings: ReplaySettings) {
    this.#source = source;
    this.#settings = { ...settings, habits: newHabits() };
    this.#files = oldestFirst(source.files);
  }

  get progress(): { readonly done: number; readonly total: number } {
    return { done: this.#done, total: this.#files.length };
  }

  get isEmpty(): boolean {
    return this.#replayed.length === 0;
  }

  readonly #isOwn = ({ id, at }: Call): boolean => {
    const { since, until } = this.#source.range ?? ALL_TIME;
    if ((at || 0) < since || (at || 0) >= until) return false;
    const shared = this.#seen.has(id);
    this.#seen.add(id);
    this.#leftOut.sharedRequests += Number(shared);
    return !shared;
  };

  /** Replays one more session. False if none was left. */
  advance(): boolean {
    const { all, models, home } = this.#source;
    const file = this.#files[this.#done];
    if (file === undefined) return false;
    try {
      const open = openFile(file, models);
      const recorded = open.replay(this.#isOwn);
      const played = home === undefined ? recorded : asKeptWarm(recorded, home, { session: sessionId(file) });
      this.#warnings.push(...played.warnings);
      const outcome = replayOne({ id: sessionId(file), open, played }, all, this.#settings);
      if (typeof outcome === "string") this.#leftOut[outcome]++;
      else this.#replayed.push(outcome);
    } catch (error) {
      if (!all || !(error instanceof LaganError)) throw error;
      this.#unreadable.push(error.message);
    }
    this.#done++;
    return true;
  }

  get report(): BenchReport {
    const { choices, model, lifetime, hitRate = 1 } = this.#settings;
    const replayed = this.#replayed;
    const sessions = replayed.map(({ result }) => result);
    return {
      version: 1,
      basis: "modelled",
      settings: {
        level: cutOptions(choices).level,
        model: model?.id ?? null,
        cacheLifetime: lifetime ?? null,
        cacheHitRate: hitRate,
        pricesDate: PRICES_DATE,
        meter: this.#settings.meter ?? API_METER,
        policyMeter: this.#settings.policyMeter ?? this.#settings.meter ?? API_METER,
      },
      policies: STRATEGIES.map((name) => pooled(name, replayed)),
      rules: needsByRule(replayed),
      sessions,
      profiles: byProfile(sessions),
      leftOut: { subagentFiles: this.#source.subagentFiles, ...this.#leftOut },
      warnings: this.#warnings,
      unreadable: this.#unreadable,
    };
  }
}

export function benchReport(source: BenchSource, settings: ReplaySettings, progress: Progress): BenchReport {
  const bench = new Bench(source, settings);
  while (bench.advance()) progress(bench.progress.done, bench.progress.total);
  return bench.report;
}

/** Those of the files that belong to the project, and were in use since the period began. */
async function within(
  files: readonly string[],
  query: SpendingFilter,
  sessions: Sessions,
): Promise<string[]> {
  if (query.project === undefined && query.since === undefined) return [...files];
  const { history, scope } = await sessions.spending(query);
  const found = sessionsReport(history, { project: query.project }, sessions.workspace.now).sessions;
  const ids = new Set(
    found.flatMap(({ id, activeAt }) => (Date.parse(activeAt ?? "") < scope.range.since ? [] : id)),
  );
  return files.filter((file) => ids.has(sessionId(file)));
}

export const bench = defineReport({
  query: { ...BENCH_INPUTS, file: OPTIONAL_SESSION_FILE },
  async run(query, sessions): Promise<BenchReport> {
    const { file, cacheLifetime: lifetime, cacheHitRate: hitRate } = query;
    const { home, models, sources, client, now } = sessions.workspace;
    const model = query.model === undefined ? undefined : models(query.model);
    const all = file === undefined;
    const { files: listed, faults } = all ? listSessions(sources, client) : { files: [file], faults: [] };
    const range = await new Calendar(query.timezone).range(query.since, query.until, now);
    const files = asSent(home, all ? await within(listed, query, sessions) : listed);
    sessions.willRead(files);
    const source = {
      files,
      all,
      subagentFiles: all ? countSubagentFiles(sources, client) : 0,
      models,
      home,
      range,
    };
    const settings = { ...replaySettingsOf(sessions.workspace, query), model, lifetime, hitRate };
    const report = await sessions.track("Replaying", (progress) => benchReport(source, settings, progress));
    return { ...report, unreadable: [...faults, ...report.unreadable] };
  },
});
