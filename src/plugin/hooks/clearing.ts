// Notices when the client has cleared an old result that carried a log, and with it the log. The model is then told
// how to recall the log. Since a new log could be cleared too, the session gets only pointers from then on.
import { toolAdvice } from "../../clients/setup/plugin-setup.ts";
import {
  clearedLogPointer,
  clearedLogsNote,
  findClearedResults,
  LOGS_CLEARED,
} from "../../core/cut/cleared.ts";
import type { CutOptions } from "../../core/cut/cut.ts";
import { sendNote, type Agent } from "./agent.ts";
import type { Host } from "./host.ts";
import { askHelper, type PluginSettings } from "./settings.ts";
import { sessionMemory } from "./state.ts";
import { readBlockText, type WindowView } from "./view.ts";

/** Asks the ledger for the id of each log, by the call whose result carries it. */
async function lookUpLogs($: Host): Promise<Map<string, string>> {
  const session = await sessionMemory($);
  const { cleared, carriers } = await askHelper($, "logs", { sessionId: session.id });
  session.mayHaveClearedLogs = false;
  if (cleared) session.clearsLogs = true;
  return new Map(carriers);
}

/** The options for a cut, as far as is known without asking the ledger. */
export async function knownCutOptions($: Host, { policy: { cut } }: PluginSettings): Promise<CutOptions> {
  return (await sessionMemory($)).clearsLogs ? { ...cut, fold: undefined } : cut;
}

/** The same for sure. In a resumed session a summary may have hidden the cleared results, so that takes the ledger. */
export async function checkedCutOptions($: Host, settings: PluginSettings): Promise<CutOptions> {
  if ((await sessionMemory($)).mayHaveClearedLogs) await lookUpLogs($);
  return knownCutOptions($, settings);
}

/** Tells the user and the model of any log that has newly been cleared. */
export async function tellOfClearedLogs(
  $: Host,
  view: WindowView,
  agent: Agent,
  { setup }: PluginSettings,
): Promise<void> {
  const session = await sessionMemory($);
  const cleared = findClearedResults(view.conversation.blocks, (block) => readBlockText(view, block))
    .map(({ toolUseId }) => toolUseId!)
    .filter((id) => !session.lookedUp.has(id));
  if (cleared.length === 0) return;
  const logs = await lookUpLogs($);
  for (const id of cleared) session.lookedUp.add(id);
  const lost = cleared.flatMap((id) => logs.get(id) ?? []);
  if (lost.length === 0) return;
  session.clearsLogs = true;
  const sent = JSON.stringify(view.contents);
  const untold = lost.filter((id) => !sent.includes(clearedLogPointer(id)));
  if (untold.length === 0) return;
  await sendNote($, agent, clearedLogsNote(untold, toolAdvice(setup.recallCommand)));
  $.ui.log(LOGS_CLEARED);
}
