// Stores what a cut takes, the same way for a fork, the plugin and the proxy.
import { listingOf } from "../../core/cut/index-text.ts";
import { ID_CHARS, pointerIdsIn, soleIdIn } from "../../core/cut/pointer.ts";
import type { StoredCut } from "../../core/cut/cut.ts";
import { textBytes } from "../../base/json-strings.ts";
import type { Content } from "../../system/content.ts";
import type { PackReader } from "./packs.ts";

export interface Kept extends StoredCut {
  /** Every id that the ledger must name: those above, and any that the stored content points to. */
  readonly held: string[];
}

/** No pointer is longer, even with a report's opening lines. */
const MAX_POINTER_BYTES = 4000;

/**
 * `listed` is what the listing says of each piece, for those that are folded. A pointer that is folded keeps
 * the id of what it stood for. `put` returns the content's digest.
 */
export function keepCut(
  listed: readonly (string | undefined | null)[],
  contentOf: (index: number) => Content,
  put: (content: Content) => string,
): Kept {
  const nested: string[] = [];
  const ids = listed.map((words, i) => {
    const content = contentOf(i);
    const text =
      words && content.kind === "text" && content.bytes.includes("[lagan:") ? content.bytes.toString() : "";
    const earlier = text.length < MAX_POINTER_BYTES ? soleIdIn(text) : undefined;
    if (earlier === undefined) for (const id of pointerIdsIn(text)) nested.push(id);
    return earlier ?? put(content).slice(0, ID_CHARS);
  });
  const listing = listingOf(listed, ids);
  const listingId = listing ? put({ kind: "text", bytes: textBytes(listing) }).slice(0, ID_CHARS) : undefined;
  return { ids, listingId, held: [...new Set([...ids, ...(listingId ? [listingId] : []), ...nested])] };
}

/** Those of the ids that are stored, and all that their content points to in turn, as an index's listing does. */
export function* withNested(
  reader: PackReader,
  ids: Iterable<string>,
): Generator<readonly [string, Content]> {
  const wanted = new Set(ids);
  for (const id of wanted) {
    const content = reader.find(id);
    if (content) yield [id, content];
    if (content?.kind === "text")
      for (const inner of pointerIdsIn(content.bytes.toString("latin1"))) wanted.add(inner);
  }
}
