// Notices when the client has cleared a result that carried a log. From then on the session gets only pointers.
import { clearedLogPointer, clearedLogsNote, clearedResults, LOGS_CLEARED } from "../../core/cut/cleared.ts";
import type { CutOptions } from "../../core/cut/cut.ts";
import { adviceOf, sendNote, type Agent } from "./agent.ts";
import type { Host } from "./host.ts";
import { askHelper, type Settings } from "./settings.ts";
import { textOf, type View } from "./view.ts";

/** The sessions whose logs the client clears. */
const clearing = new Set<string>();
/** The calls that the ledger has been asked about. */
const asked = new Set<string>();
/** The resumed sessions that it has yet to be asked about, since a summary may have taken their cleared results away. */
const resumed = new Set<string>();

export const noteResume = (sessionId: string): void => void resumed.add(sessionId);

export const clearsLogs = (sessionId: string): boolean => clearing.has(sessionId);

/** The options for a cut, as far as is known without asking the ledger. */
export const knownOptions = (sessionId: string, { policy: { cut } }: Settings): CutOptions =>
  clearing.has(sessionId) ? { ...cut, fold: undefined } : cut;

/** The id of each log, by the call whose result carries it. */
async function lookUpLogs($: Host, sessionId: string, { setup }: Settings): Promise<Map<string, string>> {
  const known = await askHelper($, setup, "logs", { sessionId });
  resumed.delete(sessionId);
  if (known.cleared) clearing.add(sessionId);
  return new Map(known.carriers);
}

/** Tells the user and the model of any log that has newly been cleared. */
export async function tellOfClearedLogs(
  $: Host,
  view: View,
  agent: Agent,
  settings: Settings,
): Promise<void> {
  const sessionId = await $.session.id();
  const cleared = clearedResults(view.conversation.blocks, (block) => textOf(view, block))
    .map(({ toolUseId }) => toolUseId!)
    .filter((id) => !asked.has(`${sessionId} ${id}`));
  if (cleared.length === 0) return;
  const logs = await lookUpLogs($, sessionId, settings);
  for (const id of cleared) asked.add(`${sessionId} ${id}`);
  const lost = cleared.flatMap((id) => logs.get(id) ?? []);
  if (lost.length === 0) return;
  clearing.add(sessionId);
  const sent = JSON.stringify(view.contents);
  const untold = lost.filter((id) => !sent.includes(clearedLogPointer(id)));
  if (untold.length === 0) return;
  await sendNote($, agent, clearedLogsNote(untold, adviceOf(settings)));
  $.ui.log(LOGS_CLEARED);
}

/** Asking the ledger starts a process, so call this only when a cut is due. */
export async function optionsAfterClearing($: Host, settings: Settings): Promise<CutOptions> {
  const sessionId = await $.session.id();
  if (resumed.has(sessionId)) await lookUpLogs($, sessionId, settings);
  return knownOptions(sessionId, settings);
}
