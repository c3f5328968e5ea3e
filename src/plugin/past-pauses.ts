// Counts the pauses in a user's recent transcripts, so that `--keep-warm` knows their habits from its first use.
import path from "node:path";
import { unlessFault } from "../base/errors.ts";
import { addIfNew } from "../base/lists.ts";
import { DAY_MS } from "../base/time.ts";
import { modelTable } from "../core/billing/models.ts";
import { playPolicy, makePolicy } from "../core/replay/strategies.ts";
import { KeepWarm, newHabits } from "../core/upkeep/keep-warm.ts";
import type { Pauses } from "../core/upkeep/pauses.ts";
import { listSessions, sessionId, statSession, USUAL } from "../sessions/find.ts";
import { openFile } from "../sessions/open.ts";
import { readConfig } from "../store/config.ts";

const RECENT_MS = 30 * DAY_MS;
/** These keep the work well inside the helper's time limit, past which the plugin would take it for hung. */
const MOST_FILE_BYTES = 30e6;
const MOST_MS = 6000;

/** The newest first, of every project, without the running session's own. */
function recentTranscripts(running: string): string[] {
  const { files } = listSessions([path.dirname(path.dirname(running))], USUAL);
  return files
    .filter((file) => sessionId(file) !== sessionId(running))
    .flatMap((file) => unlessFault(() => ({ file, state: statSession(file) })) ?? [])
    .filter(({ state }) => state.mtimeMs > Date.now() - RECENT_MS && state.size <= MOST_FILE_BYTES)
    .toSorted((a, b) => b.state.mtimeMs - a.state.mtimeMs)
    .map(({ file }) => file);
}

export async function countPastPauses(home: string, runningTranscript: string): Promise<Pauses> {
  const models = modelTable((await readConfig(home)).models);
  const habits = newHabits();
  const deadline = performance.now() + MOST_MS;
  // A fork repeats the requests of its source.
  const seen = new Set<string>();
  for (const file of recentTranscripts(runningTranscript)) {
    if (performance.now() > deadline) break;
    const played = unlessFault(() => openFile(file, models).replay(({ id }) => addIfNew(seen, id)));
    if (played) playPolicy(played.timeline, makePolicy({}, "off"), {}, new KeepWarm(habits));
  }
  return habits.own;
}
