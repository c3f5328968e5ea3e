// What the autopilot would have saved, for the commands that only mention it and have to stay quick.
//
// Each session is replayed once, and what each of its requests costs in each scenario is stored. A figure for any period
// is then a sum over stored requests. To stay quick, it leaves out very large sessions, and all beyond the latest 100 MB.
import type { Client, FileState } from "../../clients/client.ts";
import { chosenClient, USUAL_CLIENT } from "../../clients/registry.ts";
import { clientName, oldestFirst, sessionId, statSession } from "../../sessions/find.ts";
import { isShort, withClientSettings } from "../bench/session.ts";
import { ALL_TIME, type TimeRange } from "../../base/calendar.ts";
import { sumBy } from "../../base/lists.ts";
import { unlessFault } from "../../base/errors.ts";
import { matchesProject } from "../../sessions/projects.ts";
import type { Meter } from "../../core/billing/meter.ts";
import { findPolls } from "../../core/replay/polls.ts";
import { playPolicy, makePolicy, replayAuto, type ReplaySettings } from "../../core/replay/strategies.ts";
import { KeepWarm, mayChooseLifetime, newHabits } from "../../core/upkeep/keep-warm.ts";
import { Extracts } from "../../sessions/billing/extracts.ts";
import type { Spending } from "../../sessions/billing/spending.ts";
import { readReplaySettings, type CutFlags } from "../../sessions/choices.ts";
import { preferRecordings, openFile } from "../../sessions/open.ts";
import { markKeptWarm } from "../../sessions/upkeep.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { upkeepFile } from "../../store/home.ts";
import { fileStamp } from "../../system/files.ts";
import { SPENDING_FILTER } from "../inputs.ts";
import { defineReport } from "../report.ts";
import { sessionsReport } from "../sessions.ts";
import { savingsReport, withOtherMachines } from "./savings.ts";

/** What `bench` gives for `auto` on the same selection: against the client alone, net of rewrites and recalls. */
export interface AutopilotSaving {
  /** What the dollars are counted in. */
  readonly meter: Meter["name"];
  /** What the replayed requests cost as they ran. */
  readonly billedUsd: number;
  /** What they would have cost in the client alone. */
  readonly clientUsd: number;
  readonly savedUsd: number;
  /** The saving, as a share of `clientUsd`. */
  readonly savedPercent: number;
  /** Each client's part of the saving, the largest first. */
  readonly clients: readonly { readonly client: string; readonly savedUsd: number }[];
  /** Sessions that are too large to replay in passing. `lagan bench` takes them. */
  readonly skippedSessions: number;
}

/** One client's replayed requests. The two additions are what each saves beyond the autopilot. */
export interface ClientForecast {
  readonly clientUsd: number;
  readonly savedUsd: number;
  readonly keepWarmUsd: number;
  readonly midTurnUsd: number;
  /** The requests that only polled, and what they cost. */
  readonly polls: number;
  readonly pollsUsd: number;
}

export interface AutopilotForecast {
  readonly saving: AutopilotSaving;
  /** A recording does not say which client made it, so it goes with the usual one. */
  readonly byClient: ReadonlyMap<Client, ClientForecast>;
}

/** A tuple, since many thousands are stored. The dollars are what the request costs in each scenario. */
type ReplayedRequest = readonly [
  id: string,
  at: number,
  billedUsd: number,
  clientUsd: number,
  autoUsd: number,
  keepWarmUsd: number,
  midTurnUsd: number,
  isPoll: boolean,
];
interface Replay {
  /** Null for a session that is too large. */
  readonly requests: readonly ReplayedRequest[] | null;
  readonly isShort?: boolean;
}

const TOO_LARGE: Replay = { requests: null };
const NOTHING: Replay = { requests: [] };
const NO_FORECAST: ClientForecast = {
  clientUsd: 0,
  savedUsd: 0,
  keepWarmUsd: 0,
  midTurnUsd: 0,
  polls: 0,
  pollsUsd: 0,
};
const MAX_FILE_BYTES = 20e6;
const MAX_TOTAL_BYTES = 100e6;
/** Each decision looks at the whole conversation, so the work grows with the square of this. */
const MAX_ERA_REQUESTS = 3000;

/** A file that has gone only costs this aside its figure. */
const findState = (file: string): FileState | undefined => unlessFault(() => statSession(file));

/** `also` names the additions to replay too. Each one that is left out costs what `auto` does. */
function replayFile(
  file: string,
  { home, models }: Workspace,
  settings: ReplaySettings,
  also: { readonly keepWarm?: boolean; readonly midTurn?: boolean } = {},
): Replay {
  const recorded = unlessFault(() => openFile(file, models).replay(() => true));
  if (!recorded) return NOTHING;
  const played = markKeptWarm(recorded, home, { session: sessionId(file) });
  const { timeline } = played;
  const restarts = timeline.flatMap(({ restart }, i) => (restart ? i : []));
  if (restarts.some((start, i) => (restarts[i + 1] ?? timeline.length) - start > MAX_ERA_REQUESTS))
    return TOO_LARGE;
  const own = withClientSettings(settings, played);
  const { billed, client, auto } = replayAuto(timeline, own);
  if (!billed.priced) return NOTHING;
  const policy = makePolicy(own, "auto");
  const mayKeepWarm = also.keepWarm && !own.summariser && mayChooseLifetime(own.meter);
  // Each session starts from the usual pauses, so that its figures hold whatever else is selected.
  const keepWarm = mayKeepWarm ? playPolicy(timeline, policy, own, new KeepWarm(newHabits())) : auto;
  const midTurn =
    also.midTurn && !own.midTurn ? playPolicy(timeline, { ...policy, midTurn: true }, own) : auto;
  const polls = findPolls(timeline);
  const requests = timeline.map(({ call: { id, at } }, i): ReplayedRequest => [
    id,
    at || 0,
    billed.requestUsd[i]!,
    client.requestUsd[i]!,
    auto.requestUsd[i]!,
    keepWarm.requestUsd[i]!,
    midTurn.requestUsd[i]!,
    polls[i]!,
  ]);
  return { requests, isShort: isShort(played) };
}

/** A request that forks share counts once, for the first of the files that has it. */
function addUp(
  replays: ReadonlyMap<string, Replay>,
  { since, until }: TimeRange,
  meter?: Meter,
): AutopilotForecast {
  const forecasts = new Map<Client, { -readonly [Name in keyof ClientForecast]: number }>();
  const sums = { billedUsd: 0, clientUsd: 0, savedUsd: 0 };
  const byClient = new Map<string, number>();
  const seen = new Set<string>();
  for (const [file, { requests, isShort: isLeftOut }] of replays) {
    const client = clientName(file);
    const maker = chosenClient(client).observes ? USUAL_CLIENT : chosenClient(client);
    const own = forecasts.get(maker) ?? { ...NO_FORECAST };
    for (const [id, at, billedUsd, clientUsd, autoUsd, keepWarmUsd, midTurnUsd, isPoll] of requests ?? []) {
      if (at < since || at >= until || seen.has(id)) continue;
      seen.add(id);
      if (isLeftOut) continue;
      sums.billedUsd += billedUsd;
      sums.clientUsd += clientUsd;
      sums.savedUsd += clientUsd - autoUsd;
      byClient.set(client, (byClient.get(client) ?? 0) + (clientUsd - autoUsd));
      own.clientUsd += clientUsd;
      own.savedUsd += clientUsd - autoUsd;
      own.keepWarmUsd += autoUsd - keepWarmUsd;
      own.midTurnUsd += autoUsd - midTurnUsd;
      own.polls += Number(isPoll);
      own.pollsUsd += isPoll ? billedUsd : 0;
    }
    if (own.clientUsd > 0) forecasts.set(maker, own);
  }
  const saving = {
    meter: meter?.name ?? "api",
    ...sums,
    savedPercent: (100 * sums.savedUsd) / sums.clientUsd || 0,
    clients: [...byClient]
      .map(([client, savedUsd]) => ({ client, savedUsd }))
      .toSorted((a, b) => b.savedUsd - a.savedUsd),
    skippedSessions: [...replays.values()].filter(({ requests }) => !requests).length,
  };
  return { saving, byClient: forecasts };
}

/** For one session, however short. */
export function sessionSaving(workspace: Workspace, file: string, flags: CutFlags): AutopilotSaving {
  const settings = readReplaySettings(workspace, flags);
  const state = findState(file);
  let replay = NOTHING;
  if (state) replay = state.size > MAX_FILE_BYTES ? TOO_LARGE : replayFile(file, workspace, settings);
  return addUp(new Map([[file, { requests: replay.requests }]]), ALL_TIME, settings.meter).saving;
}

/** The files that can hold a request of the period, the latest first. */
function selectFiles(spending: Spending, { home, now }: Workspace): string[] {
  const { range, project } = spending.scope;
  const billed = new Set<string>();
  spending.each((_charge, _prices, { session }) => billed.add(session));
  const files = sessionsReport(spending.history, { project }, now)
    .sessions.map(({ id, path, activeAt }) => ({ id, path, activeAt: Date.parse(activeAt ?? "") }))
    .filter(({ id, activeAt }) => activeAt >= range.since && (activeAt < range.until || billed.has(id)))
    .toSorted((a, b) => b.activeAt - a.activeAt)
    .map(({ path }) => path);
  return preferRecordings(home, files);
}

/**
 * Replays the selection's latest sessions that fit the budget, and of those only the ones that have changed.
 * `--mid-turn` decides at every request, which doubles the work, so `midTurnUsd` is whole only `withMidTurn`.
 */
export function forecastSavings(
  spending: Spending,
  workspace: Workspace,
  flags: CutFlags = {},
  withMidTurn = false,
): AutopilotForecast {
  const { home, config } = workspace;
  const settings = readReplaySettings(workspace, flags);
  const also = { keepWarm: true, midTurn: withMidTurn };
  const extracts = new Extracts(home, {
    kind: "replays",
    settings: [settings, config.models],
    read: (file) => ({ withMidTurn, ...replayFile(file, workspace, settings, also) }),
    alsoStamp: (file) => fileStamp(upkeepFile(home, sessionId(file))),
    suffices: (kept) => kept.withMidTurn || !withMidTurn,
  });
  const chosen: string[] = [];
  const replays = new Map<string, Replay>();
  let budgetBytes = MAX_TOTAL_BYTES;
  for (const file of selectFiles(spending, workspace)) {
    const state = findState(file);
    if (!state) continue;
    if (state.size > Math.min(MAX_FILE_BYTES, budgetBytes)) {
      replays.set(file, TOO_LARGE);
      continue;
    }
    budgetBytes -= state.size;
    chosen.push(file);
  }
  for (const file of oldestFirst(chosen)) replays.set(file, unlessFault(() => extracts.of(file)) ?? NOTHING);
  extracts.save();
  return addUp(replays, spending.scope.range, settings.meter);
}

/** What the cuts and refreshes of a period did save, beside what the autopilot would have. */
export const autopilot = defineReport({
  query: SPENDING_FILTER,
  stamp: (_, sessions) => sessions.stamp(),
  async run(filter, sessions) {
    const { workspace } = sessions;
    const spending = await sessions.spending(filter);
    const { history, scope } = spending;
    const { range, project } = scope;
    const projects = new Map(history.batches.map(({ origin }) => [origin.session, origin.project]));
    if (workspace.sharing && (project ?? workspace.client) !== undefined)
      (await sessions.pooled()).eachSum((_sum, _count, _prices, payer) => {
        if (!projects.has(payer.session)) projects.set(payer.session, payer.project);
      });
    const isSelected = ({ at, session }: { at: string; session: string }): boolean =>
      Date.parse(at) >= range.since &&
      Date.parse(at) < range.until &&
      (workspace.client === undefined || projects.has(session)) &&
      matchesProject(projects.get(session) ?? "", project);
    const report = await withOtherMachines(savingsReport(workspace), sessions);
    const cuts = report.cuts.filter(isSelected);
    const keptWarm = report.keptWarm.filter(isSelected);
    const savedUsd = sumBy([...cuts, ...keptWarm], (each) => each.savedUsd ?? 0);
    return {
      cuts: cuts.length,
      /** How many sessions `--keep-warm` did something for. */
      keptWarm: new Set(keptWarm.map(({ session }) => session)).size,
      savedUsd,
      wouldSave: forecastSavings(spending, workspace).saving,
    };
  },
});
