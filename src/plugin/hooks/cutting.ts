// Answers a compaction with a cut: plans it, has the helper store what goes, and only then hands back the new list.
import { isFromModel } from "../../core/conversation/conversation.ts";
import { planCut, type CutOptions } from "../../core/cut/cut.ts";
import { draftCut } from "../../core/cut/edits.ts";
import { cutBeforeSummary, storedBeforeSummary } from "../../core/cut/last-resort.ts";
import { hasOldCuts } from "../../core/cut/old-cuts.ts";
import type { CutNote, PieceToStore } from "../contract.ts";
import { describeCutSize } from "../cut-size.ts";
import { readSituation, readView, sendNote, type Agent } from "./agent.ts";
import { checkedCutOptions, tellOfClearedLogs } from "./clearing.ts";
import type { Compaction, Host, ListedRow } from "./host.ts";
import { findLostInstructions, rebuild } from "./rebuild.ts";
import { hasResults } from "./rows.ts";
import { askHelper, identifySession, type PluginSettings } from "./settings.ts";
import { sessionMemory } from "./state.ts";
import { askSummariser } from "./threshold.ts";
import { noteKnownFiles } from "./tool-calls.ts";
import { unfoldList, type UnfoldedList } from "./unfolding.ts";
import { readBlockPiece, readBlockText, type WindowView } from "./view.ts";

/** Why a cut is made. */
export interface Motive {
  /** One word, for the ledger. */
  readonly reason: string;
  /** A sentence, for the user. */
  readonly why: string;
  /** The only other choice is the client's summary. */
  readonly lastResort?: true;
}

/** Stores the pieces, and records them in the ledger with `note`. Returns the id of each. */
async function keepPieces(
  $: Host,
  { agentId }: Agent,
  note: Omit<CutNote, "kind" | "sessionId" | "transcriptPath">,
  pieces: readonly PieceToStore[],
): Promise<readonly string[]> {
  const logsCleared = (await sessionMemory($)).clearsLogs;
  const place = { kind: "plugin", ...(await identifySession($)), agentId, logsCleared } as const;
  const ids = await askHelper($, "keep", { note: { ...place, ...note }, pieces });
  if (ids.length !== pieces.length) throw new Error("the helper did not store everything");
  return ids;
}

/** The list with what lagan 0.1 cut put back. Undefined if there is nothing of that kind, or it cannot be done. */
async function undoOldCuts(
  $: Host,
  { agentId, messages }: Compaction,
  view: WindowView,
  options: CutOptions,
): Promise<UnfoldedList | undefined> {
  const { blocks } = view.conversation;
  // No cut can come before a server tool's block, so what came back would stay whole.
  if (blocks.some((block) => block.form === "opaque" && isFromModel(block))) return undefined;
  // The old folds come back only if they can be folded anew. Failing that, the pointers in tool inputs are undone.
  for (const folds of options.fold ? [true, false] : [false]) {
    if (!hasOldCuts(blocks, folds)) break;
    const unfolding = await askHelper($, "unfold", { ...(await identifySession($)), agentId, folds });
    const unfolded = unfolding && unfoldList(messages, view, unfolding);
    if (unfolded) return unfolded;
  }
  return undefined;
}

/** Returns the new list, or undefined if a cut would not do what `motive` asks. If it throws, nothing is cut. */
export async function cutList(
  $: Host,
  event: Compaction,
  agent: Agent,
  settings: PluginSettings,
  motive: Motive,
): Promise<ListedRow[] | undefined> {
  const situation = await readSituation($, agent, settings, false, event.messages);
  const { advice, tokens } = situation;
  await tellOfClearedLogs($, situation.view, agent, settings);
  const options = await checkedCutOptions($, settings);
  const undone = await undoOldCuts($, event, situation.view, options);
  const rows = undone?.rows ?? event.messages;
  const view = undone?.view ?? situation.view;
  const cut = motive.lastResort
    ? cutBeforeSummary(options, situation, view)
    : planCut(view.conversation, options, advice);
  if (!cut || !(cut.firstEdit || undone)) return undefined;

  const pieces: PieceToStore[] = [];
  const finish = draftCut(cut, {
    blocks: view.conversation.blocks,
    advice,
    unfolded: undone?.unfolding,
    textOf: (block) => readBlockText(view, block),
    store: (piece) => pieces.push("block" in piece ? readBlockPiece(view, piece.block) : piece),
  });
  const putBackTokens = view.tokens - tokens;
  const note = {
    afterUuid: event.messages.findLast(({ role }) => role === "assistant")?.handle ?? "",
    reason: motive.reason,
    summariser: await askSummariser($),
    tokensBefore: tokens,
    tokensAfter: view.tokens - cut.freedTokens,
    contentTokens: cut.contentTokens - putBackTokens,
  };
  const { edits } = finish(await keepPieces($, agent, note, pieces));
  const list = rebuild(rows, view, edits);
  for (const text of [...(undone?.notes ?? []), ...findLostInstructions(view, edits)])
    await sendNote($, agent, text);

  noteKnownFiles(agent, view.conversation);
  agent.promptTokens = undefined;
  agent.requestsSinceCut = 0;
  agent.wasCutMidTurn = hasResults(rows.at(-1));
  const size = describeCutSize(note, agent.agentId, undone !== undefined);
  $.ui.log(`Cut ${size}. ${motive.why}`);
  // The logged line scrolls away as the client draws the conversation again. This one is pinned under the prompt.
  $.ui.status(`Last cut: ${size}. /lagan list shows what.`);
  return list;
}

/** Stores all that the client's summary is about to replace, so that `recall` can search it. */
export async function keepBeforeSummary(
  $: Host,
  event: Compaction,
  agent: Agent,
  settings: PluginSettings,
): Promise<void> {
  const view = await readView($, agent, settings, event.messages);
  await tellOfClearedLogs($, view, agent, settings);
  const pieces = storedBeforeSummary(view.conversation.blocks).map((block) => readBlockPiece(view, block));
  const sizes = { tokensBefore: view.tokens, tokensAfter: view.tokens, contentTokens: 0 };
  await keepPieces($, agent, { afterUuid: "", reason: "summary", ...sizes }, pieces);
}
