// The reports that replay sessions, and so can take long.
import { has } from "../../base/text.ts";
import { savingWithin } from "../../reports/cuts/autopilot.ts";
import { Bench } from "../../reports/bench/bench.ts";
import { replaySettingsOf } from "../../sessions/choices.ts";
import { overviewReport } from "../../reports/overview.ts";
import { savingsReport } from "../../reports/cuts/savings.ts";
import { sessionsReport } from "../../reports/sessions.ts";
import { asSent, type Workspace } from "../../sessions/workspace.ts";
import { isRecording } from "../../clients/recorded/recordings.ts";
import { clockStamp, countIn, remembering, type Reporters } from "./reporter.ts";
import { allSpending, historyStamp, spendingFor } from "./spending.ts";

/** How long a replay runs before it shows what it has. */
const SLICE_MS = 250;

const benches = remembering<Promise<{ readonly bench: Bench; readonly available: number }>>();

async function startBench(workspace: Workspace, limit: number): Promise<{ bench: Bench; available: number }> {
  historyStamp(workspace);
  const { history } = await allSpending(workspace);
  const { sessions, total } = sessionsReport(history, { limit }, workspace.now);
  const files = asSent(
    workspace,
    sessions.map(({ path }) => path),
  );
  const subagentFiles = history.readings.filter(
    ({ origin }) => !origin.main && origin.path.endsWith(".jsonl"),
  ).length;
  const source = { files, all: true, subagentFiles, models: workspace.models };
  return { bench: new Bench(source, replaySettingsOf(workspace, {})), available: total };
}

export const reporters: Reporters<"replay"> = {
  autopilot: {
    stamp: (workspace) => historyStamp(workspace),
    async answer(workspace, query) {
      const { history, scope } = await spendingFor(workspace, query);
      const { range, project } = scope;
      const { sessions } = sessionsReport(history, { project }, workspace.now);
      const files = sessions.flatMap(({ path, activeAt }) =>
        !isRecording(path) && Date.parse(activeAt ?? "") >= range.since ? path : [],
      );
      const projects = new Map(history.batches.map(({ origin }) => [origin.session, origin.project]));
      const cuts = savingsReport(workspace.home, workspace.models).cuts.filter(
        ({ at, session }) =>
          Date.parse(at) >= range.since &&
          Date.parse(at) < range.until &&
          has(projects.get(session) ?? "", project),
      );
      const savedUsd = cuts.reduce((sum, cut) => sum + (cut.savedUsd ?? 0), 0);
      return { cuts: cuts.length, savedUsd, wouldSave: savingWithin(workspace, range, files) };
    },
  },
  week: {
    stamp: (workspace) => `${historyStamp(workspace)} ${clockStamp(workspace)}`,
    answer: async (workspace, { project }) =>
      overviewReport(await spendingFor(workspace, { project }), workspace),
  },
  replay: {
    stamp: () => undefined,
    async answer(workspace, query) {
      const until = performance.now() + SLICE_MS;
      const limit = countIn(query, "limit", Infinity);
      const { bench, available } = await benches(`${limit} ${query.run}`, () => startBench(workspace, limit));
      while (bench.advance() && performance.now() < until);
      return { report: bench.report, ...bench.progress, available };
    },
  },
};
