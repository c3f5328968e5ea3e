// Works out again the cuts that the ledger describes, for content that the store has lost. A call's record and a
// log's stored copy are in no request, but the same cut of the same conversation always gives the same ones.
import { modelTable } from "../../core/billing/models.ts";
import { isFromModel, splitSteps, type Block } from "../../core/conversation/conversation.ts";
import { NOMINAL_ADVICE, type Cut, type Replacement } from "../../core/cut/cut.ts";
import type { Log } from "../../core/cut/fold.ts";
import { readLog } from "../../core/cut/log-text.ts";
import { weighRequest } from "../../recordings/conversation.ts";
import { keepCut, type Put } from "../../store/content/keeping.ts";
import type { ProxyEntry } from "../../store/content/ledger.ts";
import type { Content } from "../../system/content.ts";
import { editedRequest } from "../../wire/edited-request.ts";
import { carrierKey, readBlockContent, NO_EDITS, type WireEdits } from "../../wire/message-edits.ts";
import type { WireMessage } from "../../wire/message.ts";
import type { WireRequest } from "../../wire/request.ts";
import { findBlockKey } from "./locating.ts";
import { combineEdits } from "./stored-edits.ts";

/** The cut that these edits came from. Only what decides the stored texts is filled in. */
function reconstructCut(edits: WireEdits, blocks: readonly Block[], messages: readonly WireMessage[]): Cut {
  const replacements: Replacement[] = [];
  const logs: (Log & { rounds: (readonly Block[])[] })[] = [];
  for (const step of splitSteps(blocks)) {
    const isFolded = step.some(
      ({ kind, source }) => kind === "call" && edits.rounds.has(messages[source]!.response),
    );
    const findLog = (block: Block): string | undefined =>
      block.kind === "result" ? edits.logs.get(carrierKey(messages[block.source]!, block)) : undefined;
    const host = isFolded ? undefined : step.findLast(findLog);
    const earlier = host && step.find(({ kind }) => kind === "log");
    if (isFolded) logs.at(-1)?.rounds.push(step);
    if (host) {
      const { calls, brief, guided, state } = readLog(findLog(host)!);
      const sizes = { units: 0, saidChars: 0, saidUnits: 0, stateUnits: state ? 1 : 0 };
      logs.push({ host, earlier, rounds: [], calls, brief, guided, ...sizes });
    }
    for (const block of step) {
      const key = findBlockKey(messages, block);
      // What the model said or thought in a folded round is not stored by itself.
      const goes = (isFolded || edits.folded.has(key)) && (!isFromModel(block) || block.kind === "call");
      if (goes || block === earlier || edits.blocks.get(key))
        replacements.push({ block, rule: "old-result", guide: false, freedTokens: 0, as: "folded" });
    }
  }
  const sizes = { logTokens: 0, freedTokens: 0, contentTokens: 0 };
  return { replacements, logs, droppedThinking: [], firstEdit: replacements[0]?.block, ...sizes };
}

/** Hands `put` all that these entries stored. They are one lineage, oldest first. */
export function recut(bytes: Buffer, request: WireRequest, entries: readonly ProxyEntry[], put: Put): void {
  const models = modelTable();
  let before = NO_EDITS;
  for (const entry of entries) {
    if (entry.ids.length > 0) {
      const edited = editedRequest(bytes, request, before, request);
      const { messages } = edited;
      const { blocks } = weighRequest(edited, [], models(""), models).conversation;
      const read = (block: Block): Content => readBlockContent(messages[block.source]!, block);
      const cut = reconstructCut(combineEdits([entry]), blocks, messages);
      keepCut(cut, { blocks, advice: NOMINAL_ADVICE, blockContent: read }, put);
    }
    before = combineEdits([entry], before);
  }
}
