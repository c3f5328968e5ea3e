// One screen on the last week: what it cost, why, and what is worth doing.
import { clientFor } from "../clients/registry.ts";
import { autopilotAction, type Action } from "./cuts/turning-on.ts";
import { shortId } from "./words.ts";
import type { Range } from "../base/calendar.ts";
import { LaganError, unlessFault } from "../base/errors.ts";
import { shortCount } from "../base/figures.ts";
import { plural } from "../base/text.ts";
import type { SessionSummary } from "../clients/summary.ts";
import { TTL_MS } from "../core/billing/cache.ts";
import type { MissCause } from "../core/billing/misses.ts";
import { rewriteUsd } from "../core/billing/pricing.ts";
import { cuttable } from "../sessions/billing/history.ts";
import { dearestFirst, type Share, type Spending, type Totals } from "../sessions/billing/spending.ts";
import { planWith } from "../sessions/choices.ts";
import { openForking } from "../sessions/open.ts";
import type { SpendingFilter } from "../sessions/sessions.ts";
import { commandIn, type Workspace } from "../sessions/workspace.ts";
import { costByCause } from "./cost/by-cause.ts";
import { costReport } from "./cost/cost.ts";
import { savingWithin, type AutopilotSaving } from "./cuts/autopilot.ts";
import { isOfClient, USUAL } from "../sessions/find.ts";
import { dietOutlook } from "./diet/diet.ts";
import { trimOutlook } from "./cuts/trim.ts";
import { DAY_MS } from "../base/time.ts";
import { everyStatus, gatherReadings, relearn, type WindowStatus } from "./limits/limits.ts";
import { SPENDING_FILTER, historyStamp, type Report } from "./report.ts";
import { sessionsReport } from "./sessions.ts";

export interface OverviewReport {
  /** The first and last day. The last is today unless that week had no activity. */
  readonly from: string;
  readonly to: string;
  /** A subscription's open windows, as last read. */
  readonly quota: readonly WindowStatus[];
  readonly totals: Totals;
  readonly clients: readonly string[];
  readonly days: readonly { readonly day: string; readonly usd: number }[];
  readonly causes: readonly Share[];
  readonly largestSessions: readonly SessionSummary[];
  /** Over the main conversations of this week. */
  readonly autopilot: AutopilotSaving;
  readonly actions: readonly Action[];
  readonly unpricedModels: readonly string[];
  readonly warnings: readonly string[];
  readonly unreadable: readonly string[];
}

const DAYS = 7;
const SHOWN = 3;
/** How many more requests a trim's saving is counted over. */
const HORIZON_REQUESTS = 50;

/** A pause is not avoidable, but a trim typically takes this much off the rewrite after it. */
const TRIMMED_SHARE = 0.5;

const AVOIDABLE: readonly (readonly [MissCause, string])[] = [
  ["idle", "After a pause, trim a large session or start afresh"],
  ["model-switch", "Switch models between sessions, not inside one"],
  ["settings-changed", "Keep effort and speed fixed within a session"],
  ["tools-changed", "Connect tools before a session starts"],
  ["system-changed", "Find what changes the system prompt mid-session"],
  ["lifetime-downgrade", "Find when the 1h cache falls to 5m"],
];

function latestWeek(spending: Spending, now: number): Range {
  const { calendar } = spending.scope;
  let latest = 0;
  spending.each(({ at }) => (latest = Math.max(latest, Math.min(at, now))));
  const end = latest === 0 || latest >= calendar.startOfDay(now, 1 - DAYS) ? now : latest;
  return { since: calendar.startOfDay(end, 1 - DAYS), until: calendar.startOfDay(end, 1) };
}

function habits(week: Spending, from: string, workspace: Workspace): Action[] {
  const extra = new Map<MissCause, { usd: number; count: number }>();
  let hourGain = 0;
  week.each(({ usage, miss, agent }, prices, { path }) => {
    if (!prices) return;
    const { extraUsd } = rewriteUsd(miss?.tokens ?? 0, usage, prices);
    if (miss)
      extra.set(miss.cause, {
        usd: (extra.get(miss.cause)?.usd ?? 0) + extraUsd,
        count: (extra.get(miss.cause)?.count ?? 0) + 1,
      });
    if (agent !== "main" || usage.write5m === 0 || !isOfClient(path, USUAL)) return;
    // An hour's cache turns these misses into reads, and makes every other write dearer.
    const spared = miss?.cause === "idle" && miss.gapMs <= TTL_MS["1h"] ? miss.tokens : 0;
    hourGain +=
      (spared > 0 ? extraUsd : 0) -
      (Math.max(0, usage.write5m - spared) * (prices.write1h - prices.write5m)) / 1e6;
  });
  return [
    {
      title: "Use the 1h cache: your pauses outlast the 5m one",
      usd: hourGain,
      command: clientFor("settings").settings.hourCacheCommand,
    },
    ...AVOIDABLE.flatMap(([cause, title]) => {
      const found = extra.get(cause);
      return found
        ? [
            {
              title: `${title} (${plural(found.count, "miss", "misses")})`,
              usd: found.usd * (cause === "idle" ? TRIMMED_SHARE : 1),
              command: commandIn(
                workspace,
                "audit",
                "--all",
                "--since",
                from,
                "--cause",
                cause,
                "--sort",
                "cost",
              ),
            },
          ]
        : [];
    }),
  ];
}

function trimAction(session: SessionSummary, workspace: Workspace): Action[] {
  try {
    const forking = openForking(session.path, workspace.models, workspace.home);
    const { verdict, tokensBefore, tokensAfter } = trimOutlook(
      forking,
      planWith(workspace, forking, {}),
      workspace.now,
    );
    if (verdict.kind !== "free" && verdict.kind !== "pays-back") return [];
    const first = verdict.kind === "free" ? (verdict.savedNowUsd ?? 0) : -verdict.extraNowUsd;
    const id = shortId(session.id);
    const title = `Trim ${id} from ${shortCount(tokensBefore)} to ${shortCount(tokensAfter)}, if it runs ${HORIZON_REQUESTS} more requests`;
    return [
      {
        title,
        usd: first + (HORIZON_REQUESTS - 1) * (verdict.savedPerRequestUsd ?? 0),
        command: commandIn(workspace, "trim", id),
      },
    ];
  } catch (error) {
    // It was readable a moment ago; the next run reports why it is not.
    if (error instanceof LaganError) return [];
    throw error;
  }
}

/** The overview says what the autopilot would have saved, so the way to turn it on is never crowded out. */
function worthDoing(actions: readonly Action[]): Action[] {
  const ranked = dearestFirst(actions.filter(({ usd }) => usd >= 0.01));
  const autopilot = ranked.slice(SHOWN).find(({ isAutopilot }) => isAutopilot);
  return autopilot ? [...ranked.slice(0, SHOWN - 1), autopilot] : ranked.slice(0, SHOWN);
}

/** The period that was asked for, or else the latest week with any activity. */
export function overviewRange(spending: Spending, now: number): Range {
  const { calendar, range } = spending.scope;
  return Number.isFinite(range.since)
    ? { since: range.since, until: Math.min(range.until, calendar.startOfDay(now, 1)) }
    : latestWeek(spending, Math.min(range.until - 1, now));
}

async function overviewReport(spending: Spending, workspace: Workspace): Promise<OverviewReport> {
  const { calendar } = spending.scope;
  const range = overviewRange(spending, workspace.now);
  const count = Math.max(1, Math.round((range.until - calendar.startOfDay(range.since, 0)) / DAY_MS));
  const readings = unlessFault(() => gatherReadings(spending, workspace, [], true)) ?? [];
  if (readings.length > 0) relearn(spending, workspace, readings);
  const week = spending.narrowed({ range });
  const { totals, rows, clients, unpricedModels, warnings, unreadable } = costReport(week, "day");
  const days = Array.from({ length: count }, (_, i) => calendar.day(calendar.startOfDay(range.since, i)));

  const { sessions } = sessionsReport(
    spending.history,
    { sort: "size", project: spending.scope.project },
    workspace.now,
  );
  const trimmedAt = new Map(sessions.map(({ forkOf, activeAt }) => [forkOf, activeAt ?? ""]));
  const active = cuttable(sessions).filter(({ activeAt }) => Date.parse(activeAt ?? "") >= range.since);
  // A session whose fork is at least as recent has been left for that fork.
  const open = active.filter(({ id, activeAt }) => (trimmedAt.get(id) ?? "") < activeAt!);
  const autopilot = savingWithin(week, workspace);
  const largestSessions = open.slice(0, SHOWN);
  const actions = [
    ...(await autopilotAction(workspace, autopilot, clients)),
    ...largestSessions.flatMap((session) => trimAction(session, workspace)),
    {
      title: "Keep unused tools and skills out of every request",
      usd: (await dietOutlook(week, workspace))?.savedUsd ?? 0,
      command: commandIn(workspace, "diet", "--all"),
    },
    ...habits(week, days[0]!, workspace),
  ];
  return {
    from: days[0]!,
    to: days.at(-1)!,
    quota: everyStatus(readings, workspace.now).filter(({ expired }) => !expired),
    totals,
    clients,
    days: days.map((day) => ({ day, usd: rows.find(({ key }) => key === day)?.usd ?? 0 })),
    causes: costByCause(week),
    largestSessions,
    autopilot,
    actions: worthDoing(actions),
    unpricedModels: unpricedModels.map(({ model }) => model),
    warnings,
    unreadable,
  };
}

export const overview: Report<SpendingFilter, OverviewReport> = {
  query: SPENDING_FILTER,
  stamp: historyStamp,
  run: async (filter, sessions) => overviewReport(await sessions.spending(filter), sessions.workspace),
};
