// Answers a compaction with a cut: plan, store the originals, and only then hand back the new list.
import type { Block } from "../../core/conversation/conversation.ts";
import { contentFreed, planCut, pointerFor, type Cut } from "../../core/cut/cut.ts";
import { percent, shortCount } from "../../base/figures.ts";
import { mayCutMidTurn } from "../../core/cut/policy.ts";
import type { Compaction, Host, ListedRow } from "./host.ts";
import { adviceOf, readView, type Agent } from "./agent.ts";
import { pieceOf, rebuild, stepsWithUncutMedia } from "./rebuild.ts";
import { askHelper, type Settings } from "./settings.ts";
import { askSummariser } from "./threshold.ts";
import type { View } from "./view.ts";

export interface Motive {
  /** One word, for the ledger. */
  readonly reason: string;
  readonly why: string;
  /** The least share of the window that makes the cut worth doing. */
  readonly minShare: number;
}

/** A round that is still open must keep its thinking, which no longer fits; a user's message closes it. */
const CLOSING_ROW: ListedRow = {
  role: "user",
  text: "[lagan: old content became pointers, to make room. Carry on.]",
  toolUses: [],
};

function planFor(view: View, settings: Settings): Cut {
  const plan = (blocks: readonly Block[]): Cut =>
    planCut({ ...view.conversation, blocks }, settings.policy.cut, adviceOf(settings));
  const { blocks } = view.conversation;
  const cut = plan(blocks);
  const stuck = stepsWithUncutMedia(view, cut);
  if (!cut.replacements.some(({ block }) => stuck.has(block.step))) return cut;
  return plan(blocks.map((block) => (stuck.has(block.step) ? { ...block, hold: "always" } : block)));
}

/** The new list, or undefined if a cut would not do what `motive` asks. */
export async function cutList(
  $: Host,
  { messages: rows }: Compaction,
  agent: Agent,
  settings: Settings,
  motive: Motive,
): Promise<ListedRow[] | undefined> {
  const ownTexts = new Map(
    rows.flatMap(({ toolResults = [] }) =>
      toolResults.map(({ tool_use_id, text }) => [tool_use_id, text] as const),
    ),
  );
  const view = await readView($, agent, settings, ownTexts);
  const cut = planFor(view, settings);
  const mustClose =
    (rows.at(-1)?.toolResults?.length ?? 0) > 0 && !mayCutMidTurn(view.conversation.blocks, Infinity);
  if (
    cut.replacements.length === 0 ||
    cut.freedTokens < view.tokens * motive.minShare ||
    (mustClose && settings.unattended)
  )
    return undefined;

  const note = {
    kind: "plugin",
    sessionId: await $.session.id(),
    transcriptPath: (await $.session.info()).transcriptPath,
    agentId: agent.agentId,
    afterUuid: rows.findLast(({ role }) => role === "assistant")?.handle ?? "",
    reason: motive.reason,
    summariser: await askSummariser($),
    tokensBefore: view.tokens,
    tokensAfter: view.tokens - cut.freedTokens,
    contentTokens: contentFreed(cut, view.conversation.model),
  } as const;
  const { ids } = await askHelper($, settings.setup, "keep", {
    note,
    pieces: cut.replacements.map(({ block }) => pieceOf(view, block)),
  });
  if (ids.length !== cut.replacements.length) throw new Error("the helper did not store everything");
  const advice = adviceOf(settings);
  const list = rebuild(
    rows,
    view,
    new Map(
      cut.replacements.map((replacement, i) => [replacement.block, pointerFor(replacement, ids[i]!, advice)]),
    ),
  );

  agent.promptTokens = undefined;
  agent.requestsSinceCut = 0;
  agent.results.clear();
  const whose = agent.agentId === undefined ? "" : " in a subagent";
  $.ui.log(
    `Cut about ${shortCount(cut.freedTokens)} of ${shortCount(view.tokens)} tokens (${percent(cut.freedTokens, view.tokens)})${whose}. ${motive.why}`,
  );
  return mustClose ? [...list, CLOSING_ROW] : list;
}
