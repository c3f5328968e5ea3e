// What the plugin would have saved, for the commands that only mention it and have to stay quick.
import type { FileState } from "../../clients/client.ts";
import { stateOf } from "../../sessions/find.ts";
import { settingsFor } from "../bench/session.ts";
import { ALL_TIME, type Range } from "../../base/calendar.ts";
import { unlessFault } from "../../base/errors.ts";
import { matchesProject } from "../../sessions/projects.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { replayAuto, type ReplaySettings } from "../../core/replay/strategies.ts";
import { cuttable } from "../../sessions/billing/history.ts";
import { replaySettingsOf, type CutFlags } from "../../sessions/choices.ts";
import { openFile } from "../../sessions/open.ts";
import type { SpendingFilter } from "../../sessions/sessions.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { readSealedJson, writeSealedJson } from "../../store/formats/sealed.ts";
import { replaysFile } from "../../store/home.ts";
import { stampOf } from "../../system/files.ts";
import { SPENDING_FILTER, type Report } from "../report.ts";
import { sessionsReport } from "../sessions.ts";
import { savingsReport } from "./savings.ts";
import { defineFormat } from "../../store/formats/format.ts";

/** Modelled against the client's own summaries, and net of rewrites and recalls. */
export interface AutopilotSaving {
  /** What the replayed requests cost as they ran. */
  readonly billedUsd: number;
  readonly savedUsd: number;
  /** Sessions that are too large to replay in passing. `lagan bench` takes them. */
  readonly skippedSessions: number;
}

interface AutopilotSource {
  readonly models: ModelTable;
  readonly settings: ReplaySettings;
}

type Request = readonly [id: string, at: number, billedUsd: number, savedUsd: number];
/** Null for a session with too many requests. */
type Requests = readonly Request[] | null;
type Replays = Record<string, { readonly stamp: string; readonly requests: Requests }>;

const MAX_FILE_BYTES = 20e6;
const MAX_TOTAL_BYTES = 100e6;
/** Each decision looks at the whole conversation, so the work grows with the square of this. */
const MAX_ERA_REQUESTS = 3000;
/** Raised when the replay changes, so that remembered figures are worked out again. */
const REPLAY_REVISION = 2;
const FORMAT = defineFormat<unknown>({ name: "lagan-replays", version: 1 });

/** A file that has gone only costs this aside its figure. */
const statOf = (file: string): FileState | undefined => unlessFault(() => stateOf(file));

function replayed(file: string, { models, settings }: AutopilotSource): Requests {
  const { eras = [], autopilot: own } = unlessFault(() => openFile(file, models).replay(() => true)) ?? {};
  if (eras.some(({ moments }) => moments.length > MAX_ERA_REQUESTS)) return null;
  const { billed, client, auto } = replayAuto(eras, settingsFor(settings, own));
  if (!billed.priced) return [];
  return eras
    .flatMap(({ moments }) => moments.flatMap(({ call }) => call ?? []))
    .map(({ id, at }, i) => [
      id,
      at || 0,
      billed.requestUsd[i]!,
      client.requestUsd[i]! - auto.requestUsd[i]!,
    ]);
}

/** A request that forks share counts once. */
function total(sessions: readonly Requests[], { since, until }: Range): AutopilotSaving {
  const saving = { billedUsd: 0, savedUsd: 0, skippedSessions: sessions.filter((each) => !each).length };
  const seen = new Set<string>();
  for (const [id, at, billedUsd, savedUsd] of sessions.flatMap((requests) => requests ?? [])) {
    if (at < since || at >= until || seen.has(id)) continue;
    seen.add(id);
    saving.billedUsd += billedUsd;
    saving.savedUsd += savedUsd;
  }
  return saving;
}

export function sessionSaving(workspace: Workspace, file: string, flags: CutFlags): AutopilotSaving {
  const source = { models: workspace.models, settings: replaySettingsOf(workspace, flags) };
  const stats = statOf(file);
  const sessions = stats ? [stats.size > MAX_FILE_BYTES ? null : replayed(file, source)] : [];
  return total(sessions, ALL_TIME);
}

/** Replays the latest sessions that fit the budget, and of those only the ones that have changed. */
export function savingWithin(
  workspace: Workspace,
  range: Range,
  latestFirst: readonly string[],
): AutopilotSaving {
  const { home, models, version, config } = workspace;
  const source = { models, settings: replaySettingsOf(workspace, {}) };
  // What is remembered holds only for the same prices and settings.
  const key = JSON.stringify([REPLAY_REVISION, version, source.settings, config.models]);
  const stored = unlessFault(() => readSealedJson(replaysFile(home), FORMAT)) as
    | { key: string; replays: Replays }
    | undefined;
  const known = stored?.key === key ? stored.replays : {};
  const replays: Replays = {};
  let budgetBytes = MAX_TOTAL_BYTES;
  const sessions = latestFirst.map((file): Requests => {
    const stats = statOf(file);
    if (!stats) return [];
    if (stats.size > Math.min(MAX_FILE_BYTES, budgetBytes)) return null;
    budgetBytes -= stats.size;
    const stamp = stampOf(stats);
    replays[file] = known[file]?.stamp === stamp ? known[file] : { stamp, requests: replayed(file, source) };
    return replays[file].requests;
  });
  if (Object.keys(replays).some((file) => replays[file] !== known[file]))
    unlessFault(() => writeSealedJson(replaysFile(home), FORMAT, { key, replays }));
  return total(sessions.toReversed(), range);
}

/** What the cuts of a period did save, beside what the autopilot would have. */
export const autopilot: Report<
  SpendingFilter,
  { readonly cuts: number; readonly savedUsd: number; readonly wouldSave: AutopilotSaving }
> = {
  query: SPENDING_FILTER,
  stamp: (_, sessions) => sessions.stamp(),
  async run(filter, sessions) {
    const { workspace } = sessions;
    const { history, scope } = await sessions.spending(filter);
    const { range, project } = scope;
    const files = cuttable(sessionsReport(history, { project }, workspace.now).sessions).flatMap(
      ({ path, activeAt }) => (Date.parse(activeAt ?? "") >= range.since ? path : []),
    );
    const projects = new Map(history.batches.map(({ origin }) => [origin.session, origin.project]));
    const cuts = savingsReport(workspace).cuts.filter(
      ({ at, session }) =>
        Date.parse(at) >= range.since &&
        Date.parse(at) < range.until &&
        matchesProject(projects.get(session) ?? "", project),
    );
    const savedUsd = cuts.reduce((sum, cut) => sum + (cut.savedUsd ?? 0), 0);
    return { cuts: cuts.length, savedUsd, wouldSave: savingWithin(workspace, range, files) };
  },
};
