// Replays sessions under every strategy, and pools the results.
import { ALL_TIME, Calendar, type TimeRange } from "../../base/calendar.ts";
import { LaganError } from "../../base/errors.ts";
import { PRICES_DATE, type ModelTable } from "../../core/billing/models.ts";
import { API_METER } from "../../core/billing/meter.ts";
import type { Call } from "../../core/billing/usage.ts";
import { cutOptions, NOMINAL_ADVICE } from "../../core/cut/cut.ts";
import { replay, STRATEGIES, type ReplaySettings } from "../../core/replay/strategies.ts";
import { newHabits } from "../../core/upkeep/keep-warm.ts";
import type { Progress } from "../../sessions/billing/scan-queue.ts";
import { readReplaySettings } from "../../sessions/choices.ts";
import { countSubagentFiles, listSessions, oldestFirst, sessionId } from "../../sessions/find.ts";
import { preferRecordings, openFile } from "../../sessions/open.ts";
import { markKeptWarm } from "../../sessions/upkeep.ts";
import type { Sessions, SpendingFilter } from "../../sessions/sessions.ts";
import { sessionsReport } from "../sessions.ts";
import type { Caveats } from "../caveats.ts";
import { BENCH_INPUTS } from "../inputs.ts";
import { defineReport, OPTIONAL_SESSION_FILE } from "../report.ts";
import { poolRules, poolStrategy, type Replayed } from "./pooling.ts";
import type { BenchResults } from "./results.ts";
import { byProfile, isShort, planWithoutFork, sessionResult, withClientSettings } from "./session.ts";

export type BenchReport = BenchResults & Caveats;

interface BenchSource {
  readonly files: readonly string[];
  /** With `all`, short sessions are left out and an unreadable file is only noted. */
  readonly all: boolean;
  readonly subagentFiles: number;
  readonly models: ModelTable;
  /** lagan's folder, which says what `--keep-warm` did in a session. */
  readonly home?: string;
  /** Only the requests of this period count. */
  readonly range?: TimeRange | undefined;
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

  /** Whether a request counts: it is in the period, and no earlier session has it. */
  readonly #isOwn = ({ id, at }: Call): boolean => {
    const { since, until } = this.#source.range ?? ALL_TIME;
    if ((at || 0) < since || (at || 0) >= until) return false;
    const shared = this.#seen.has(id);
    this.#seen.add(id);
    this.#leftOut.sharedRequests += Number(shared);
    return !shared;
  };

  /** The session's figures, or why it is left out. */
  #replayFile(file: string): Replayed | "short" | "copies" | "unpriced" {
    const { all, models, home } = this.#source;
    const settings = this.#settings;
    const id = sessionId(file);
    const open = openFile(file, models);
    const recorded = open.replay(this.#isOwn);
    const played = home === undefined ? recorded : markKeptWarm(recorded, home, { session: id });
    const { end, timeline, warnings } = played;
    this.#warnings.push(...warnings);
    if (!end || timeline.length === 0 || (all && isShort(played))) return "short";
    if (!timeline.some(({ counted }) => counted)) return "copies";

    const accounts = replay(timeline, withClientSettings(settings, played));
    const options = cutOptions(settings.choices);
    const plan = open.forking?.(false).plan(options, NOMINAL_ADVICE) ?? planWithoutFork(end, options);
    const result = sessionResult(
      { id, ttl: settings.lifetime ?? end.ttl, plan },
      accounts.billed.requests,
      settings,
    );
    if (!result || !accounts.billed.priced) return "unpriced";
    const { reasoning } = settings.model ?? timeline.at(-1)!.model;
    return { result, accounts, bindsThinking: reasoning === "bound" };
  }

  /** Replays one more session. False if none was left. */
  advance(): boolean {
    const file = this.#files[this.#done];
    if (file === undefined) return false;
    try {
      const outcome = this.#replayFile(file);
      if (typeof outcome === "string") this.#leftOut[outcome]++;
      else this.#replayed.push(outcome);
    } catch (error) {
      if (!this.#source.all || !(error instanceof LaganError)) throw error;
      this.#unreadable.push(error.message);
    }
    this.#done++;
    return true;
  }

  get report(): BenchReport {
    const { choices, model, lifetime, hitRate = 1, meter = API_METER, policyMeter = meter } = this.#settings;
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
        meter,
        policyMeter,
      },
      policies: STRATEGIES.map((name) => poolStrategy(name, replayed)),
      rules: poolRules(replayed),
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
async function selectFiles(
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
    const files = preferRecordings(home, all ? await selectFiles(listed, query, sessions) : listed);
    sessions.willRead(files);
    const subagentFiles = all ? countSubagentFiles(sources, client) : 0;
    const source = { files, all, subagentFiles, models, home, range };
    const settings = { ...readReplaySettings(sessions.workspace, query), model, lifetime, hitRate };
    const report = await sessions.track("Replaying", (progress) => benchReport(source, settings, progress));
    return { ...report, unreadable: [...faults, ...report.unreadable] };
  },
});
