// Notices when the client has cleared a result that carried a log. From then on the session gets only pointers.
import { clearedLogPointer, clearedLogsNote, clearedResults, LOGS_CLEARED } from "../../core/cut/cleared.ts";
import type { CutOptions } from "../../core/cut/cut.ts";
import { adviceOf, sendNote, type Agent } from "./agent.ts";
import type { Host } from "./host.ts";
import { askHelper, type Settings } from "./settings.ts";
import { textOf, type View } from "./view.ts";

/** The sessions whose logs the client clears. */
const clearing = new Set<string>();
/** The calls and sessions that the ledger has been asked about. */
const asked = new Set<string>();

export const clearsLogs = (sessionId: string): boolean => clearing.has(sessionId);

/**
 * The options for this session's next cut. Tells the user and the model of any log that has newly been cleared.
 * A resumed session is looked up once, since a summary may have taken the cleared results away.
 */
export async function optionsAfterClearing(
  $: Host,
  view: View,
  agent: Agent,
  settings: Settings,
): Promise<CutOptions> {
  const sessionId = await $.session.id();
  const cleared = clearedResults(view.conversation.blocks, (block) => textOf(view, block))
    .map(({ toolUseId }) => toolUseId!)
    .filter((id) => !asked.has(`${sessionId} ${id}`));
  if (cleared.length > 0 || (agent.resumed && !asked.has(sessionId))) {
    const known = await askHelper($, settings.setup, "logs", { sessionId });
    asked.add(sessionId);
    for (const id of cleared) asked.add(`${sessionId} ${id}`);
    const logs = new Map(known.carriers);
    const lost = cleared.flatMap((id) => logs.get(id) ?? []);
    if (known.cleared || lost.length > 0) clearing.add(sessionId);
    const sent = lost.length > 0 ? JSON.stringify(view.contents) : "";
    const untold = lost.filter((id) => !sent.includes(clearedLogPointer(id)));
    if (untold.length > 0) {
      await sendNote($, agent, clearedLogsNote(untold, adviceOf(settings)));
      $.ui.log(LOGS_CLEARED);
    }
  }
  const { cut } = settings.policy;
  return clearing.has(sessionId) ? { ...cut, fold: undefined } : cut;
}
