// Names the places of a cut's edits so that every later request, which holds the uncut history, gets them again.
import { originalBlock, type Block } from "../../core/conversation/conversation.ts";
import type { Edit } from "../../core/cut/edits.ts";
import type { ProxyEntry } from "../../store/content/ledger.ts";
import { carrierKey } from "../../wire/message-edits.ts";
import type { WireMessage } from "../../wire/message.ts";

/** The key by which an edit names a block in every request. */
export function findBlockKey(messages: readonly WireMessage[], block: Block): string {
  const { keys, blocks } = messages[block.source]!;
  return keys[blocks.indexOf(originalBlock(block))]!;
}

/** `messages` are those that the cut was planned on. */
export function locateEdits(
  list: readonly Edit[],
  messages: readonly WireMessage[],
): Pick<ProxyEntry, "edits" | "folded" | "rounds" | "logs"> {
  const calls = list.flatMap(({ block }) => (block.kind === "call" ? block : []));
  const foldedSteps = new Set(calls.map(({ step }) => step));
  const edits: [string, string | null][] = [];
  const folded: [string, string][] = [];
  const logs: [string, string][] = [];
  for (const edit of list) {
    const { block } = edit;
    const message = messages[block.source]!;
    const key = findBlockKey(messages, block);
    if (edit.kind === "write") {
      if (edit.pointer !== undefined) edits.push([key, edit.pointer]);
      if (edit.log !== undefined) logs.push([carrierKey(message, block), edit.log]);
    } else if (!foldedSteps.has(block.step)) {
      // A response that was nothing but thinking goes altogether, since a message may not be empty.
      const leavesOtherParts =
        block.kind === "thinking" && message.blocks.some(({ kind }) => kind !== "thinking");
      if (leavesOtherParts) edits.push([key, null]);
      else folded.push([key, ""]);
    }
  }
  // A folded round is named by its response, and not block by block.
  const rounds = [...new Set(calls.map(({ source }) => messages[source]!.response))];
  return { edits, ...(folded.length > 0 && { folded }), ...(logs.length > 0 && { rounds, logs }) };
}
