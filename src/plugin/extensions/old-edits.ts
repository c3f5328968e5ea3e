// Repeats the cuts that lagan 0.1 made in pi and opencode, so that such a session is still sent byte for byte as it
// was.
//
// That release made only pointers, and kept them in the ledger as one flat list, `edits`: a block's key with its
// pointer, or with null for thinking that is left out. It also put pointers into the inputs of calls. A later cut
// restores those inputs, and lists their keys as `undone`.
//
// The list cannot be upgraded to a `RepeatableCut`. That names the calls between which its cut was made, and a key is a
// hash, from which no call can be read back. The list also applies to any session that has its blocks, fork or not.
import { blockContent, restoreInputs, writeEdits } from "../../clients/translated/edits.ts";
import type { Edit } from "../../core/cut/edits.ts";
import { isInputPointer } from "../../core/cut/old-cuts.ts";
import { earlierCuts } from "../../store/content/earlier-cuts.ts";
import type { PluginEntry } from "../../store/content/ledger.ts";
import type { PieceToStore } from "../contract.ts";
import { keep } from "../keep.ts";
import type { SentHistory } from "./history.ts";
import { partsKey } from "./shared.ts";
import { blockKey } from "./view.ts";

type OldEdits = Pick<PluginEntry, "edits" | "undone">;

export const mergeOldEdits = (sources: readonly OldEdits[]): OldEdits => ({
  edits: [...new Map(sources.flatMap(({ edits = [] }) => edits))],
  undone: [...new Set(sources.flatMap(({ undone = [] }) => undone))],
});

/**
 * Returns those of `old` that applied, and in `inputs` the keys of the inputs that are still sent as pointers. The
 * content of each pointer that `isLost` is stored again.
 */
export function repeatOldEdits(
  history: SentHistory,
  home: string,
  old: OldEdits,
  isLost: (pointer: string) => boolean,
): OldEdits & { inputs: string[] } {
  const applied = { edits: [] as [string, string | null][], undone: [] as string[], inputs: [] as string[] };
  const known = new Map(old.edits);
  const undone = new Set(old.undone);
  if (known.size + undone.size === 0) return applied;
  const view = history.view();
  const { read } = earlierCuts(home);
  const edits: Edit[] = [];
  const lost: PieceToStore[] = [];
  for (const block of view.conversation.blocks) {
    if (!block.call && block.kind !== "thinking") continue;
    const keys = [blockKey(view, block)];
    // That release read a result of opencode 1's as one text, even if it had images too, so its key has a shorter path.
    if (block.kind === "result" && block.path[2] === 0)
      keys.push(blockKey(view, block, block.path.slice(0, 2)));
    const key = keys.find((each) => known.has(each)) ?? keys[0]!;
    const pointer = known.get(key);
    if (undone.has(key)) {
      applied.undone.push(key);
      edits.push(...restoreInputs(view.pieces, [block], read));
      continue;
    }
    if (isInputPointer(block) || (block.kind === "input" && pointer)) applied.inputs.push(key);
    if (pointer === undefined) continue;
    applied.edits.push([key, pointer]);
    edits.push(pointer === null ? { kind: "remove", block } : { kind: "write", block, pointer });
    if (pointer && isLost(pointer)) lost.push(blockContent(view.pieces, block));
  }
  // It never removed a message, and later thinking is bound to what it sent in place of an empty one.
  for (const message of writeEdits(view.pieces, edits))
    message[partsKey(message)] = [{ type: "text", text: "[lagan: thinking left out]" }];
  if (lost.length > 0) keep(home, lost, () => undefined);
  return applied;
}
