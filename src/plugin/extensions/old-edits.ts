// Repeats the cuts of earlier releases, which made only pointers and kept them in the ledger as one flat list.
import { valueOf } from "../../clients/translated/conversation.ts";
import { cutOut, writeEdits } from "../../clients/translated/edits.ts";
import type { Block } from "../../core/conversation/conversation.ts";
import type { Edit } from "../../core/cut/edits.ts";
import { inputBehind, isInputPointer, type ReadStored } from "../../core/cut/old-cuts.ts";
import type { PluginEntry } from "../../store/content/ledger.ts";
import type { Piece } from "../contract.ts";
import { listIn } from "./shared.ts";
import { keyOf, type View } from "./view.ts";

export type OldEdits = { readonly [Name in "edits" | "undone"]-?: NonNullable<PluginEntry[Name]> };

export interface RepeatedEdits extends OldEdits {
  /** The keys of the inputs' strings that are still sent as pointers, as lagan 0.1 made them. */
  readonly inputs: readonly string[];
}

/** The edits that give each input's pointer its own text again. */
export function puttingBack({ pieces }: View, inputs: readonly Block[], read: ReadStored): Edit[] {
  return inputs.flatMap((block) => {
    const text = inputBehind(String(valueOf(pieces, block)), block.label, read);
    return text === undefined ? [] : { kind: "write", block, pointer: text };
  });
}

/** Returns those of `old` that applied. `see` is shown each pointer, with a way to get what it stands for. */
export function repeatOldEdits(
  view: View,
  old: OldEdits,
  read: ReadStored,
  see: (pointer: string, content: () => Piece) => void,
): RepeatedEdits {
  const known = new Map(old.edits);
  const undone = new Set(old.undone);
  const applied = {
    edits: [] as OldEdits["edits"][number][],
    undone: [] as string[],
    inputs: [] as string[],
  };
  const edits: Edit[] = [];
  for (const block of view.conversation.blocks) {
    if (!block.call && block.kind !== "thinking") continue;
    const keys = [keyOf(view, block)];
    // Those releases read a result of opencode 1's as one text, even if it had images too.
    if (block.kind === "result" && block.path[2] === 0) keys.push(keyOf(view, block, block.path.slice(0, 2)));
    const key = keys.find((each) => known.has(each)) ?? keys[0]!;
    const pointer = known.get(key);
    if (undone.has(key)) {
      applied.undone.push(key);
      if (isInputPointer(block)) edits.push(...puttingBack(view, [block], read));
      continue;
    }
    if (isInputPointer(block) || (block.kind === "input" && pointer)) applied.inputs.push(key);
    if (pointer === undefined) continue;
    applied.edits.push([key, pointer]);
    edits.push(pointer === null ? { kind: "remove", block } : { kind: "write", block, pointer });
    if (pointer) see(pointer, () => cutOut(view.pieces, block));
  }
  // They never removed a message, and later thinking is bound to what they sent in its place.
  for (const message of writeEdits(view.pieces, edits))
    message[listIn(message)] = [{ type: "text", text: "[lagan: thinking left out]" }];
  return applied;
}
