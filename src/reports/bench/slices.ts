// The dashboard's replay of the latest sessions. It goes on a little each time that the page asks.
import { COUNT, TEXT, withDefault } from "../../core/inputs.ts";
import { readReplaySettings } from "../../sessions/choices.ts";
import { countSubagentFiles } from "../../sessions/find.ts";
import { preferRecordings } from "../../sessions/open.ts";
import { Sessions } from "../../sessions/sessions.ts";
import { defineReport } from "../report.ts";
import { sessionsReport } from "../sessions.ts";
import { Bench } from "./bench.ts";

/** How long the replay runs before it shows what it has. */
const SLICE_MS = 250;

interface Running {
  readonly bench: Bench;
  /** How many sessions there are in all. */
  readonly available: number;
  readonly stamp: string;
}

/** Each tab has a run of its own. */
const MOST_RUNS = 8;
const runs = new Map<string, Running>();

async function start(limit: number, sessions: Sessions): Promise<Running> {
  const { workspace } = sessions;
  const { home, models, sources, now } = workspace;
  sessions.forgetStamp();
  const latest = sessionsReport((await sessions.spending()).history, { limit }, now);
  const paths = latest.sessions.map(({ path }) => path);
  const subagentFiles = countSubagentFiles(sources, workspace.client);
  const source = { files: preferRecordings(home, paths), all: true, subagentFiles, models, home };
  const bench = new Bench(source, readReplaySettings(workspace, {}));
  return { bench, available: latest.total, stamp: sessions.stamp() };
}

/** A new value of `run` starts it again. */
export const benchInSlices = defineReport({
  query: { limit: withDefault(COUNT, Infinity), run: TEXT },
  async run({ limit, run }, sessions) {
    const key = `${limit} ${run}`;
    const known = runs.get(key);
    // A run that has ended and found nothing starts again once the files have changed.
    const isStale = known?.bench.isEmpty && known.stamp !== sessions.stamp() && !known.bench.advance();
    const running = known && !isStale ? known : await start(limit, sessions);
    runs.set(key, running);
    if (runs.size > MOST_RUNS) runs.delete(runs.keys().next().value!);
    const { bench, available } = running;
    const until = performance.now() + SLICE_MS;
    const wasEmpty = bench.isEmpty;
    // The first session is shown as soon as it is there.
    while (bench.advance()) if (performance.now() >= until || bench.isEmpty !== wasEmpty) break;
    return { report: bench.report, ...bench.progress, available };
  },
});
