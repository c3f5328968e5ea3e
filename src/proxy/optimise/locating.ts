// Names the places of a cut's edits so that every later request, which holds the uncut history, gets them again.
import { originOf, type Block } from "../../core/conversation/conversation.ts";
import type { Edit } from "../../core/cut/edits.ts";
import type { ProxyEntry } from "../../store/content/ledger.ts";
import { carrierKey } from "../../wire/message-edits.ts";
import type { Message } from "../../wire/message.ts";

export function keyIn(messages: readonly Message[], block: Block): string {
  const { keys, blocks } = messages[block.source]!;
  return keys[blocks.indexOf(originOf(block))]!;
}

/** `messages` are those that the cut was planned on. */
export function locateEdits(
  list: readonly Edit[],
  messages: readonly Message[],
): Pick<ProxyEntry, "edits" | "folded" | "rounds" | "logs"> {
  const messageOf = ({ source }: Block): Message => messages[source]!;
  const keyOf = (block: Block): string => keyIn(messages, block);
  const calls = list.flatMap(({ block }) => (block.kind === "call" ? block : []));
  const foldedSteps = new Set(calls.map(({ step }) => step));
  const edits: [string, string | null][] = [];
  const folded: [string, string][] = [];
  const logs: [string, string][] = [];
  for (const edit of list) {
    const { block } = edit;
    if (edit.kind === "write") {
      if (edit.pointer !== undefined) edits.push([keyOf(block), edit.pointer]);
      if (edit.log !== undefined) logs.push([carrierKey(messageOf(block), block), edit.log]);
    } else if (foldedSteps.has(block.step)) continue;
    // A response that was nothing but thinking goes altogether, since a message may not be empty.
    else if (block.kind === "thinking" && messageOf(block).blocks.some(({ kind }) => kind !== "thinking"))
      edits.push([keyOf(block), null]);
    else folded.push([keyOf(block), ""]);
  }
  const rounds = [...new Set(calls.map((block) => messageOf(block).response))];
  return { edits, ...(folded.length > 0 && { folded }), ...(logs.length > 0 && { rounds, logs }) };
}
