// Stores what a cut takes, the same way for a fork, the plugin and the proxy. Each stored thing is a "piece": a block
// as it was, or a text of lagan's own (a call's record or a log) that names other pieces by their ids. Such a text
// comes as a "template", with a piece's position wherever its id belongs, since an id is known only once it is stored.
import { textBytes } from "../../base/json-strings.ts";
import { getOrInsert } from "../../base/lists.ts";
import type { Block } from "../../core/conversation/conversation.ts";
import type { Carrier } from "../../core/cut/cleared.ts";
import type { Cut } from "../../core/cut/cut.ts";
import { draftCut, type CutSource, type TemplatePiece, type WrittenCut } from "../../core/cut/edits.ts";
import { listNamedIds, type PlacedId } from "../../core/cut/placed.ts";
import { findPointerIds } from "../../core/cut/pointer.ts";
import type { Content } from "../../system/content.ts";
import { idOfDigest } from "./pack-index.ts";
import type { PackReader } from "./packs.ts";

/** Stores content, and returns its digest. */
export type Put = (content: Content) => string;

const SPELLED_ID = /\[lagan:[0-9a-f]/;

/** Gives the pieces of one cut their ids, in order. */
export class Keeper {
  readonly ids: string[] = [];
  /** Every id that the ledger must name: the pieces' own, and any that lagan's own texts point to. */
  readonly held = new Set<string>();
  /** The pieces that name only others of this set, so that nothing of an earlier cut can be reached through them. */
  readonly selfContained = new Set<string>();
  /** Undefined until a log has been added. */
  carriers: Carrier[] | undefined;
  readonly #put: Put;

  constructor(put: Put) {
    this.#put = put;
  }

  add(content: Content, isSelfContained = !content.bytes.includes("[lagan:")): void {
    const id = idOfDigest(this.#put(content));
    if (isSelfContained) this.selfContained.add(id);
    this.ids.push(id);
    this.held.add(id);
  }

  addTemplate({ template, carrier, holds = [] }: TemplatePiece): void {
    const text = template.map((part) => (typeof part === "number" ? this.ids[part] : part)).join("");
    // `holds` are the ids of earlier cuts that the text names. All else that it names is a piece of this cut.
    for (const id of holds) this.held.add(id);
    const isSelfContained =
      holds.length === 0 &&
      template.every((part) =>
        typeof part === "number" ? this.selfContained.has(this.ids[part]!) : !SPELLED_ID.test(part),
      );
    this.add({ kind: "text", bytes: textBytes(text) }, isSelfContained);
    if (carrier !== undefined) (this.carriers ??= []).push([carrier, this.ids.at(-1)!]);
  }
}

export interface KeptCut extends WrittenCut {
  /** The ids of all that the cut stored. The other fields are as in `Keeper`. */
  readonly own: readonly string[];
  readonly held: string[];
  readonly selfContained: ReadonlySet<string>;
  readonly carriers: readonly Carrier[] | undefined;
}

/** Stores a cut, and gives its edits. `blockContent` gives a block's exact bytes. */
export function keepCut(
  cut: Cut,
  source: Pick<CutSource, "blocks" | "advice" | "unfolded"> & {
    readonly blockContent: (block: Block) => Content;
  },
  put: Put,
): KeptCut {
  // A block is read to be stored, and then again for its line in a log, so the current step's are remembered.
  const ofStep = new Map<Block, Content>();
  let step = NaN;
  const blockContent = (block: Block): Content => {
    if (block.step !== step) ofStep.clear();
    step = block.step;
    return getOrInsert(ofStep, block, () => source.blockContent(block));
  };
  const keeper = new Keeper(put);
  const finish = draftCut(cut, {
    ...source,
    textOf: (block) => blockContent(block).bytes.toString(),
    store: (piece) => ("block" in piece ? keeper.add(blockContent(piece.block)) : keeper.addTemplate(piece)),
  });
  const { ids, carriers, held, selfContained } = keeper;
  return { ...finish(ids), carriers, own: ids, held: [...held], selfContained };
}

/**
 * The ids of what cuts placed, and of all that their logs and records name in turn, as far as it is stored. A pointer
 * that stored content merely quotes is not followed, unless it is among `known`: what the session holds in any case.
 * Ids in `leftOut` are neither read nor returned.
 */
export function collectStoredIds(
  reader: PackReader,
  placed: readonly PlacedId[],
  known: ReadonlySet<string> = new Set(),
  leftOut: ReadonlySet<string> = new Set(),
): Set<string> {
  const read = (id: string): string => {
    const content = leftOut.has(id) ? undefined : reader.find(id);
    return content?.kind === "text" ? content.bytes.toString() : "";
  };
  const wanted = new Map<string, PlacedId>();
  const want = (found: Iterable<PlacedId>): void => {
    for (const each of found) if (!leftOut.has(each.id)) wanted.set(`${each.id} ${each.as}`, each);
  };
  want(placed);
  const stored = new Set<string>();
  // This also visits the entries that are added on the way.
  for (const each of wanted.values()) {
    const content = reader.find(each.id);
    if (!content) continue;
    stored.add(each.id);
    want(listNamedIds(each, read));
    if (known.size > 0 && content.kind === "text")
      want(pickKnown(findPointerIds(content.bytes.toString("latin1")), known));
  }
  return stored;
}

export const pickKnown = (ids: Iterable<string>, known: ReadonlySet<string>): PlacedId[] =>
  [...ids].flatMap((id) => (known.has(id) ? { id, as: "content" as const } : []));
