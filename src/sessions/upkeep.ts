// Joins the journal of `--keep-warm` to the conversations that it kept warm.
import path from "node:path";
import { unlessFault } from "../base/errors.ts";
import type { SessionReplay } from "../clients/client.ts";
import { withUpkeep } from "../core/replay/recorded-upkeep.ts";
import { upkeepFolder } from "../store/home.ts";
import { readUpkeep } from "../store/journals/upkeep.ts";
import { listFiles } from "../system/files.ts";

/** A session's main conversation, or one of its subagents. */
export interface AgentName {
  readonly session: string;
  readonly agentId?: string | undefined;
}

/** Every agent for which the journal has something. A journal that cannot be read is noted in `faults`. */
export function agentsKeptWarm(home: string, faults: string[]): AgentName[] {
  const files = unlessFault(() => listFiles(upkeepFolder(home), ".jsonl"), faults) ?? [];
  return files.flatMap((file) => {
    const session = path.parse(file).name;
    const entries = unlessFault(() => readUpkeep(home, session), faults) ?? [];
    return [...new Set(entries.map(({ agentId }) => agentId))].map((agentId) => ({ session, agentId }));
  });
}

/** The replay, with that agent's refreshes and lifetimes marked as lagan's. */
export function markKeptWarm(
  played: SessionReplay,
  home: string,
  { session, agentId }: AgentName,
): SessionReplay {
  const warnings = [...played.warnings];
  const all = unlessFault(() => readUpkeep(home, session), warnings) ?? [];
  const own = all.filter((entry) => entry.agentId === agentId);
  const timeline = withUpkeep(played.timeline, {
    refreshes: own.filter((entry) => entry.kind === "refresh"),
    choices: own.filter((entry) => entry.kind === "lifetime"),
  });
  return { ...played, timeline, warnings };
}
