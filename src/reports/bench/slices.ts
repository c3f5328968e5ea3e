// The dashboard's replay of the latest sessions. It goes on a little each time that the page asks.
import { rememberLast } from "../../base/remember.ts";
import { replaySettingsOf } from "../../sessions/choices.ts";
import { countSubagentFiles } from "../../sessions/find.ts";
import { asSent } from "../../sessions/open.ts";
import { Sessions } from "../../sessions/sessions.ts";
import { count, text, type Report } from "../report.ts";
import { sessionsReport } from "../sessions.ts";
import { Bench, type BenchReport } from "./bench.ts";

/** How long the replay runs before it shows what it has. */
const SLICE_MS = 250;

interface Running {
  readonly bench: Bench;
  /** How many sessions there are in all. */
  readonly available: number;
}

const running = rememberLast<Promise<Running>>();

async function start(limit: number, sessions: Sessions): Promise<Running> {
  const { workspace } = sessions;
  const { home, models, sources, now } = workspace;
  const latest = sessionsReport((await sessions.spending()).history, { limit }, now);
  const files = asSent(
    home,
    latest.sessions.map(({ path }) => path),
  );
  const source = { files, all: true, subagentFiles: countSubagentFiles(sources, workspace.client), models };
  return { bench: new Bench(source, replaySettingsOf(workspace, {})), available: latest.total };
}

/** A new value of `run` starts it again. */
export const benchInSlices: Report<
  { readonly limit: number; readonly run: string | undefined },
  { readonly report: BenchReport; readonly done: number; readonly total: number; readonly available: number }
> = {
  query: { limit: count(Infinity), run: text },
  async run({ limit, run }, sessions) {
    const until = performance.now() + SLICE_MS;
    const { bench, available } = await running(`${limit} ${run}`, () => start(limit, sessions));
    while (bench.advance() && performance.now() < until);
    return { report: bench.report, ...bench.progress, available };
  },
};
