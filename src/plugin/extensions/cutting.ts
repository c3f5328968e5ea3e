// Stores what a new cut or the client's summary takes from a request of pi's or opencode's, and then makes the cut.
import { cuttable } from "../../clients/translated/conversation.ts";
import {
  blockContent,
  droppingThinkingAfter,
  blockText,
  restoredCallText,
  restoreInputs,
  type Restoration,
} from "../../clients/translated/edits.ts";
import { textPart } from "../../clients/translated/parts.ts";
import { asNatives } from "../../clients/translated/session.ts";
import type { Block } from "../../core/conversation/conversation.ts";
import type { Cut, RecallAdvice } from "../../core/cut/cut.ts";
import { draftCut, type Edit } from "../../core/cut/edits.ts";
import { storedBeforeSummary } from "../../core/cut/last-resort.ts";
import { isInputPointer } from "../../core/cut/old-cuts.ts";
import type { Situation } from "../../core/cut/policy.ts";
import { folderOfSession } from "../../sessions/find.ts";
import { earlierCuts } from "../../store/content/earlier-cuts.ts";
import type { PluginEntry, RepeatableCut } from "../../store/content/ledger.ts";
import type { PieceToStore } from "../contract.ts";
import { keep } from "../keep.ts";
import type { SentHistory } from "./history.ts";
import { listEdits, findCut, toRepeatable } from "./repeatable.ts";
import { partsKey } from "./shared.ts";
import { blockKey, type RequestView } from "./view.ts";

/** One request, with its earlier cuts made. */
export interface LiveRequest extends Pick<PluginEntry, "sessionId" | "transcriptPath"> {
  readonly home: string;
  readonly history: SentHistory;
  readonly view: RequestView;
  /** The keys of the inputs that are still sent with the pointers that lagan 0.1 put in them. */
  readonly inputs: readonly string[];
}

type EntryOrigin = Pick<PluginEntry, "kind" | "sessionId" | "transcriptPath" | "project">;

function entryOrigin({ sessionId, transcriptPath }: LiveRequest): EntryOrigin {
  return { kind: "plugin", sessionId, transcriptPath, project: folderOfSession(transcriptPath) };
}

/** The `pieces` that a cut must store, and the function that makes its edits once those have ids. */
export function draftStored(
  view: RequestView,
  cut: Cut,
  advice: RecallAdvice,
  restorations: readonly Restoration[] = [],
): { pieces: PieceToStore[]; finish: ReturnType<typeof draftCut> } {
  const readText = (block: Block): string =>
    restoredCallText(view.pieces, block, restorations) ?? blockText(view.pieces, block);
  const readContent = (block: Block): PieceToStore =>
    block.kind === "call" ? { text: readText(block) } : blockContent(view.pieces, block);
  const pieces: PieceToStore[] = [];
  const finish = draftCut(cut, {
    blocks: view.conversation.blocks,
    advice,
    textOf: readText,
    store: (piece) => pieces.push("block" in piece ? readContent(piece.block) : piece),
  });
  return { pieces, finish };
}

/** Stores, records and then makes a cut that was planned on the request's view. Returns the cut as it was made. */
export function makeCut(
  request: LiveRequest,
  planned: Cut,
  reason: string,
  { tokens, advice, thresholdTokens }: Pick<Situation, "tokens" | "advice" | "thresholdTokens">,
): Cut {
  const { home, history } = request;
  const view = { ...request.view, conversation: cuttable(request.view.conversation) };
  // Inputs in which lagan 0.1 left pointers are restored now, since the cache is being written again anyway.
  const inputs = view.conversation.blocks.filter(isInputPointer);
  const restorations = restoreInputs(view.pieces, inputs, earlierCuts(home).read);
  const undone = [...new Set([...request.inputs, ...inputs.map((block) => blockKey(view, block))])];
  const cut = droppingThinkingAfter(planned, view.conversation, restorations[0]?.block);
  const { pieces, finish } = draftStored(view, cut, advice, restorations);
  let repeatable!: RepeatableCut;
  keep(home, pieces, (ids) => {
    repeatable = toRepeatable(view, cut, finish(ids).edits);
    return {
      ...entryOrigin(request),
      afterUuid: repeatable.lastCall,
      reason,
      summariser: { thresholdTokens: thresholdTokens ?? null, idleTokens: null },
      tokensBefore: tokens,
      tokensAfter: tokens - cut.freedTokens,
      contentTokens: cut.contentTokens,
      repeats: [repeatable],
      ...(undone.length > 0 && { undone }),
    };
  });
  // Made from the ledger's form, as it will be for every later request, so that they all send the same.
  history.write(view, [...restorations, ...listEdits(findCut(view, repeatable))]);
  return cut;
}

/** Stores all that the client's summary is about to replace, so that `recall` can search it. */
export function keepBeforeSummary(request: LiveRequest): void {
  const { pieces, conversation, window } = request.view;
  const sizes = { tokensBefore: window.totalTokens, tokensAfter: window.totalTokens, contentTokens: 0 };
  const replaced = storedBeforeSummary(conversation.blocks).map((block) => blockContent(pieces, block));
  keep(request.home, replaced, () => ({
    ...entryOrigin(request),
    afterUuid: "",
    reason: "summary",
    ...sizes,
  }));
}

/**
 * For a summariser that is given the history as one text, with each result cut short. That would lose the words in a
 * log, so each log leaves its result and is quoted with the carrier's own words, which are given in full.
 */
export function quoteLogsWhole({ history, view }: LiveRequest): void {
  const { blocks } = view.conversation;
  const logs = blocks.flatMap((log, i) => (log.kind === "log" ? { log, host: blocks[i - 1]! } : []));
  for (const { log } of logs) {
    const call = blocks.find(({ kind, step }) => kind === "call" && step === log.step);
    const message = view.pieces[(call ?? log).source]!.message!;
    message[partsKey(message)] = [
      ...asNatives(message[partsKey(message)]),
      textPart(blockText(view.pieces, log)),
    ];
  }
  const withoutLogs = logs.map(({ host }): Edit => ({ kind: "write", block: host, log: "" }));
  history.write(view, withoutLogs);
}
