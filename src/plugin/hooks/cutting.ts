// Answers a compaction with a cut: plan, store the originals, and only then hand back the new list.
import { percent, shortCount } from "../../base/figures.ts";
import { isMedia } from "../../core/conversation/conversation.ts";
import { planCut } from "../../core/cut/cut.ts";
import { draftCut } from "../../core/cut/edits.ts";
import { cutBeforeSummary } from "../../core/cut/last-resort.ts";
import type { Operations, Piece } from "../contract.ts";
import { readView, situationIn, type Agent } from "./agent.ts";
import type { Compaction, Host, ListedRow } from "./host.ts";
import { noteFilesKnown } from "./read-state.ts";
import { lostInstructions, rebuild } from "./rebuild.ts";
import { askHelper, type Settings } from "./settings.ts";
import { askSummariser } from "./threshold.ts";
import { pieceOf, textOf, type View } from "./view.ts";

export interface Motive {
  /** One word, for the ledger. */
  readonly reason: string;
  readonly why: string;
  /** The only other choice is the client's summary. */
  readonly lastResort?: true;
}

function viewAt($: Host, { messages: rows }: Compaction, agent: Agent, settings: Settings): Promise<View> {
  const ownTexts = new Map(
    rows.flatMap(({ toolResults = [] }) =>
      toolResults.map(({ tool_use_id, text }) => [tool_use_id, text] as const),
    ),
  );
  return readView($, agent, settings, ownTexts);
}

type Note = Operations["keep"][0]["note"];

async function placeOf(
  $: Host,
  { agentId }: Agent,
): Promise<Pick<Note, "kind" | "sessionId" | "transcriptPath" | "agentId">> {
  const { transcriptPath } = await $.session.info();
  return { kind: "plugin", sessionId: await $.session.id(), transcriptPath, agentId };
}

/** The new list, or undefined if a cut would not do what `motive` asks. */
export async function cutList(
  $: Host,
  event: Compaction,
  agent: Agent,
  settings: Settings,
  motive: Motive,
): Promise<ListedRow[] | undefined> {
  const rows = event.messages;
  const view = await viewAt($, event, agent, settings);
  const situation = await situationIn($, view, agent, settings, false);
  const { conversation, advice } = situation;
  const options = settings.policy.cut;
  const cut = motive.lastResort
    ? cutBeforeSummary(options, situation)
    : planCut(conversation, options, advice);
  if (!cut?.firstEdit) return undefined;

  const note = {
    ...(await placeOf($, agent)),
    afterUuid: rows.findLast(({ role }) => role === "assistant")?.handle ?? "",
    reason: motive.reason,
    summariser: await askSummariser($),
    tokensBefore: view.tokens,
    tokensAfter: view.tokens - cut.freedTokens,
    contentTokens: cut.contentTokens,
  };
  const pieces: Piece[] = [];
  const finish = draftCut(cut, {
    blocks: conversation.blocks,
    advice,
    textOf: (block) => textOf(view, block),
    store: (piece) => pieces.push("block" in piece ? pieceOf(view, piece.block) : piece),
  });
  const ids = await askHelper($, settings.setup, "keep", { note, pieces });
  if (ids.length !== pieces.length) throw new Error("the helper did not store everything");
  const { edits } = finish(ids);
  const list = rebuild(rows, view, edits);
  for (const text of lostInstructions(view, edits)) {
    const message = { type: "user", content: [{ type: "text", text }] } as const;
    const { deny } = await $.session.append({ ...(agent.agentId && { agentId: agent.agentId }), message });
    if (deny) throw new Error(deny);
  }

  noteFilesKnown(agent, view.conversation);
  agent.promptTokens = undefined;
  agent.requestsSinceCut = 0;
  agent.cutMidTurn = (rows.at(-1)?.toolResults?.length ?? 0) > 0;
  const whose = agent.agentId === undefined ? "" : " in a subagent";
  const size = `about ${shortCount(cut.freedTokens)} of ${shortCount(view.tokens)} tokens (${percent(cut.freedTokens, view.tokens)})${whose}`;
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
  const view = await viewAt($, event, agent, settings);
  const blocks = view.conversation.blocks.filter(
    (block) =>
      block.kind === "call" ||
      (block.kind !== "input" &&
        block.kind !== "thinking" &&
        (block.form === "text" || isMedia(block)) &&
        block.chars > 0),
  );
  const sizes = { tokensBefore: view.tokens, tokensAfter: view.tokens, contentTokens: 0 };
  const note = { ...(await placeOf($, agent)), afterUuid: "", reason: "summary", ...sizes };
  await askHelper($, settings.setup, "keep", { note, pieces: blocks.map((block) => pieceOf(view, block)) });
}
