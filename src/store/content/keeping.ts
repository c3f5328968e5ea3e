// Stores what a cut takes, the same way for a fork, the plugin and the proxy.
import { textBytes } from "../../base/json-strings.ts";
import type { Block } from "../../core/conversation/conversation.ts";
import type { Carrier } from "../../core/cut/cleared.ts";
import type { Cut } from "../../core/cut/cut.ts";
import { draftCut, type CutSource, type TemplatePiece, type WrittenCut } from "../../core/cut/edits.ts";
import { ID_CHARS, pointerIdsIn } from "../../core/cut/pointer.ts";
import type { Content } from "../../system/content.ts";
import type { PackReader } from "./packs.ts";

/** Stores content, and returns its digest. */
export type Put = (content: Content) => string;

/** Gives the pieces of one cut their ids, in order. */
export class Keeper {
  readonly ids: string[] = [];
  /** Every id that the ledger must name: the pieces' own, and any that their content points to. */
  readonly held = new Set<string>();
  /** Undefined until a log has been added. */
  carriers: Carrier[] | undefined;
  readonly #put: Put;

  constructor(put: Put) {
    this.#put = put;
  }

  #store(content: Content): void {
    const id = this.#put(content).slice(0, ID_CHARS);
    this.ids.push(id);
    this.held.add(id);
  }

  add(content: Content): void {
    this.#store(content);
    if (content.kind === "text" && content.bytes.includes("[lagan:"))
      for (const inner of pointerIdsIn(content.bytes.toString("latin1"))) this.held.add(inner);
  }

  addTemplate({ template, carrier, holds = [] }: TemplatePiece): void {
    const text = template.map((part) => (typeof part === "number" ? this.ids[part] : part)).join("");
    // All else that it names is among the pieces, or named by them.
    for (const id of holds) this.held.add(id);
    this.#store({ kind: "text", bytes: textBytes(text) });
    if (carrier !== undefined) (this.carriers ??= []).push([carrier, this.ids.at(-1)!]);
  }
}

export interface Kept extends WrittenCut {
  /** The ids of all that the cut stored, and those with all that it points to. */
  readonly own: readonly string[];
  readonly held: string[];
  readonly carriers: readonly Carrier[] | undefined;
}

/** Stores a cut, and gives its edits. `contentOf` gives a block's exact bytes. */
export function keepCut(
  cut: Cut,
  source: Pick<CutSource, "blocks" | "advice" | "unfolded"> & {
    readonly contentOf: (block: Block) => Content;
  },
  put: Put,
): Kept {
  const { blocks, advice } = source;
  // A block is read to be stored, and then again for its line in a log.
  const ofStep = new Map<Block, Content>();
  let step = NaN;
  const contentOf = (block: Block): Content => {
    if (block.step !== step) ofStep.clear();
    step = block.step;
    return ofStep.get(block) ?? ofStep.set(block, source.contentOf(block)).get(block)!;
  };
  const keeper = new Keeper(put);
  const finish = draftCut(cut, {
    blocks,
    advice,
    unfolded: source.unfolded,
    textOf: (block) => contentOf(block).bytes.toString(),
    store: (piece) => ("block" in piece ? keeper.add(contentOf(piece.block)) : keeper.addTemplate(piece)),
  });
  return { ...finish(keeper.ids), carriers: keeper.carriers, own: keeper.ids, held: [...keeper.held] };
}

/** Those of the ids that are stored, and all that their content points to in turn, as a log's stored copy does. */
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
