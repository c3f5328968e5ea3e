// Stores what a new cut or the client's summary takes from a request of pi's or opencode's, and then makes the cut.
import { asObject, parseJson } from "../../base/json.ts";
import { cuttable } from "../../clients/translated/conversation.ts";
import { cutOut, droppingThinkingAfter, textOf } from "../../clients/translated/edits.ts";
import { nativesIn, textPart } from "../../clients/translated/session.ts";
import type { Block } from "../../core/conversation/conversation.ts";
import type { Cut } from "../../core/cut/cut.ts";
import { draftCut, type Edit } from "../../core/cut/edits.ts";
import { storedBeforeSummary } from "../../core/cut/last-resort.ts";
import { isInputPointer, restoredInput } from "../../core/cut/old-cuts.ts";
import type { Situation } from "../../core/cut/policy.ts";
import { folderOfSession } from "../../sessions/find.ts";
import { earlierCuts } from "../../store/content/earlier-cuts.ts";
import type { PluginEntry, RepeatableCut } from "../../store/content/ledger.ts";
import type { Piece } from "../contract.ts";
import { keep } from "../keep.ts";
import type { History } from "./history.ts";
import { puttingBack } from "./old-edits.ts";
import { editsOf, findCut, repeatableOf } from "./repeatable.ts";
import { listIn } from "./shared.ts";
import { keyOf, type View } from "./view.ts";

/** One request, with its earlier cuts made. */
export interface Request extends Pick<PluginEntry, "sessionId" | "transcriptPath"> {
  readonly home: string;
  readonly history: History;
  readonly view: View;
  /** As `Repeated` has them. */
  readonly inputs: readonly string[];
}

const placeOf = ({
  sessionId,
  transcriptPath,
}: Request): Pick<PluginEntry, "kind" | "sessionId" | "transcriptPath" | "project"> => ({
  kind: "plugin",
  sessionId,
  transcriptPath,
  project: folderOfSession(transcriptPath),
});

/** `planned` is for the blocks of the request's view. Returns it as it was made. */
export function makeCut(
  request: Request,
  planned: Cut,
  reason: string,
  { tokens, advice, thresholdTokens }: Pick<Situation, "tokens" | "advice" | "thresholdTokens">,
): Cut {
  const { home, history } = request;
  const view = { ...request.view, conversation: cuttable(request.view.conversation) };
  const { blocks } = view.conversation;
  // A pointer in an input is put back now that the cache is being written again anyway.
  const { read } = earlierCuts(home);
  const inputs = blocks.filter(isInputPointer);
  const putBack = puttingBack(view, inputs, read);
  const undone = [...new Set([...request.inputs, ...inputs.map((block) => keyOf(view, block))])];
  const cut = droppingThinkingAfter(planned, view.conversation, putBack[0]?.block);

  function ownText(block: Block): string {
    const text = textOf(view.pieces, block);
    if (block.kind !== "call" || putBack.length === 0) return text;
    return JSON.stringify(restoredInput(asObject(parseJson(text)) ?? {}, read));
  }
  const contentOf = (block: Block): Piece =>
    block.kind === "call" ? { text: ownText(block) } : cutOut(view.pieces, block);
  const pieces: Piece[] = [];
  const finish = draftCut(cut, {
    blocks,
    advice,
    textOf: ownText,
    store: (piece) => pieces.push("block" in piece ? contentOf(piece.block) : piece),
  });
  let repeatable!: RepeatableCut;
  keep(home, pieces, (ids) => {
    repeatable = repeatableOf(view, cut, finish(ids).edits);
    return {
      ...placeOf(request),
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
  history.write(view, [...putBack, ...editsOf(findCut(view, repeatable))]);
  return cut;
}

/** Stores all that the client's summary is about to replace, so that `recall` can search it. */
export function keepBeforeSummary(request: Request): void {
  const { pieces, conversation, window } = request.view;
  const sizes = { tokensBefore: window.totalTokens, tokensAfter: window.totalTokens, contentTokens: 0 };
  keep(
    request.home,
    storedBeforeSummary(conversation.blocks).map((block) => cutOut(pieces, block)),
    () => ({ ...placeOf(request), afterUuid: "", reason: "summary", ...sizes }),
  );
}

/**
 * For a summariser that is given the history as one text, with each result cut short. That would lose the words in a
 * log, so each log leaves its result and is quoted with the carrier's own words, which are given in full.
 */
export function quoteLogsWhole({ history, view }: Request): void {
  const { blocks } = view.conversation;
  const logs = blocks.flatMap((log, i) => (log.kind === "log" ? { log, host: blocks[i - 1]! } : []));
  for (const { log } of logs) {
    const call = blocks.find(({ kind, step }) => kind === "call" && step === log.step);
    const message = view.pieces[(call ?? log).source]!.message!;
    message[listIn(message)] = [...nativesIn(message[listIn(message)]), textPart(textOf(view.pieces, log))];
  }
  history.write(
    view,
    logs.map(({ host }): Edit => ({ kind: "write", block: host, log: "" })),
  );
}
