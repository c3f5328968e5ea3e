// Answers a compaction with a cut: plan, store the originals, and only then hand back the new list.
import { percent, shortCount } from "../../base/figures.ts";
import { isFromModel } from "../../core/conversation/conversation.ts";
import { planCut, type CutOptions } from "../../core/cut/cut.ts";
import { draftCut } from "../../core/cut/edits.ts";
import { cutBeforeSummary, storedBeforeSummary } from "../../core/cut/last-resort.ts";
import { hasOldCuts } from "../../core/cut/old-cuts.ts";
import type { Unfolding } from "../../core/cut/unfold.ts";
import type { Operations, Piece } from "../contract.ts";
import { readView, sendNote, situationIn, type Agent } from "./agent.ts";
import { clearsLogs, optionsAfterClearing, tellOfClearedLogs } from "./clearing.ts";
import type { Compaction, Host, ListedRow } from "./host.ts";
import { noteFilesKnown } from "./read-state.ts";
import { lostInstructions, rebuild } from "./rebuild.ts";
import { askHelper, type Settings } from "./settings.ts";
import { askSummariser } from "./threshold.ts";
import { unfoldList, type Unfolded } from "./unfolding.ts";
import { ownTextsOf, pieceOf, textOf } from "./view.ts";

export interface Motive {
  /** One word, for the ledger. */
  readonly reason: string;
  readonly why: string;
  /** The only other choice is the client's summary. */
  readonly lastResort?: true;
}

type Note = Operations["keep"][0]["note"];

async function placeOf(
  $: Host,
  { agentId }: Agent,
): Promise<Pick<Note, "kind" | "sessionId" | "transcriptPath" | "agentId" | "logsCleared">> {
  const { transcriptPath } = await $.session.info();
  const sessionId = await $.session.id();
  return {
    kind: "plugin",
    sessionId,
    transcriptPath,
    agentId,
    ...(clearsLogs(sessionId) && { logsCleared: true }),
  };
}

/** The list and its view with what lagan 0.1 cut put back. Undefined if there is none, or it cannot be done. */
async function withOldCutsUndone(
  $: Host,
  { rows, view }: Pick<Unfolded, "rows" | "view">,
  agent: Agent,
  { setup }: Settings,
  options: CutOptions,
): Promise<(Unfolded & { unfolding: Unfolding }) | undefined> {
  const { blocks } = view.conversation;
  // No cut can come before a server tool's block, so what came back would stay whole.
  if (blocks.some((block) => block.form === "opaque" && isFromModel(block))) return undefined;
  for (const folds of options.fold ? [true, false] : [false]) {
    if (!hasOldCuts(blocks, folds)) break;
    const unfolding = await askHelper($, setup, "unfold", { ...(await placeOf($, agent)), folds });
    const unfolded = unfolding && unfoldList(rows, view, unfolding);
    if (unfolded) return { ...unfolded, unfolding };
  }
  return undefined;
}

/** The new list, or undefined if a cut would not do what `motive` asks. */
export async function cutList(
  $: Host,
  event: Compaction,
  agent: Agent,
  settings: Settings,
  motive: Motive,
): Promise<ListedRow[] | undefined> {
  const sent = { rows: event.messages, view: await readView($, agent, settings, ownTextsOf(event.messages)) };
  const situation = await situationIn($, sent.view, agent, settings, false);
  await tellOfClearedLogs($, sent.view, agent, settings);
  const options = await optionsAfterClearing($, settings);
  const undone = await withOldCutsUndone($, sent, agent, settings, options);
  const { rows, view } = undone ?? sent;
  const { conversation } = view;
  const { advice, tokens } = situation;
  const cut = motive.lastResort
    ? cutBeforeSummary(options, situation, view)
    : planCut(conversation, options, advice);
  if (!cut || !(cut.firstEdit || undone)) return undefined;
  const addedTokens = view.tokens - tokens;
  const freedTokens = cut.freedTokens - addedTokens;

  const note = {
    ...(await placeOf($, agent)),
    afterUuid: sent.rows.findLast(({ role }) => role === "assistant")?.handle ?? "",
    reason: motive.reason,
    summariser: await askSummariser($),
    tokensBefore: tokens,
    tokensAfter: tokens - freedTokens,
    contentTokens: cut.contentTokens - addedTokens,
  };
  const pieces: Piece[] = [];
  const finish = draftCut(cut, {
    blocks: conversation.blocks,
    advice,
    unfolded: undone?.unfolding,
    textOf: (block) => textOf(view, block),
    store: (piece) => pieces.push("block" in piece ? pieceOf(view, piece.block) : piece),
  });
  const ids = await askHelper($, settings.setup, "keep", { note, pieces });
  if (ids.length !== pieces.length) throw new Error("the helper did not store everything");
  const { edits } = finish(ids);
  const list = rebuild(rows, view, edits);
  for (const text of [...(undone?.notes ?? []), ...lostInstructions(view, edits)])
    await sendNote($, agent, text);

  noteFilesKnown(agent, view.conversation);
  agent.promptTokens = undefined;
  agent.requestsSinceCut = 0;
  agent.cutMidTurn = (rows.at(-1)?.toolResults?.length ?? 0) > 0;
  const whose = agent.agentId === undefined ? "" : " in a subagent";
  const size = undone
    ? `from about ${shortCount(tokens)} to ${shortCount(tokens - freedTokens)} tokens${whose}, redoing the cuts of lagan 0.1`
    : `about ${shortCount(freedTokens)} of ${shortCount(tokens)} tokens (${percent(freedTokens, tokens)})${whose}`;
  $.ui.log(`Cut ${size}. ${motive.why}`);
  // The log's line scrolls away as the client draws the conversation again. This one stays.
  $.ui.status(`Last cut: ${size}. /lagan list shows what.`);
  return list;
}

/** Stores all that the client's summary is about to replace, so that `recall` can search it. */
export async function keepBeforeSummary(
  $: Host,
  event: Compaction,
  agent: Agent,
  settings: Settings,
): Promise<void> {
  const view = await readView($, agent, settings, ownTextsOf(event.messages));
  await tellOfClearedLogs($, view, agent, settings);
  const blocks = storedBeforeSummary(view.conversation.blocks);
  const sizes = { tokensBefore: view.tokens, tokensAfter: view.tokens, contentTokens: 0 };
  const note = { ...(await placeOf($, agent)), afterUuid: "", reason: "summary", ...sizes };
  await askHelper($, settings.setup, "keep", { note, pieces: blocks.map((block) => pieceOf(view, block)) });
}
