// Which of the client's rows a fold takes. Dropping a row also drops whatever the client attached after it.
import type { Block } from "../../core/conversation/conversation.ts";
import type { Cut } from "../../core/cut/cut.ts";
import { lastingIn } from "../../core/cut/fold.ts";
import type { ListedRow } from "./host.ts";
import { textOf, type View } from "./view.ts";

export interface FoldedRows {
  /** The ids of the folded tool calls. */
  readonly calls: ReadonlySet<string>;
  /**
   * Those whose result rows stay for the sake of an attachment, such as a message typed mid-turn. The client
   * sends no result that has no call, but does send what follows it.
   */
  readonly carriers: ReadonlySet<string>;
  /** The steps that lose their result rows. */
  readonly emptied: ReadonlySet<number>;
  /** Prompts that are built anew, so that the index after them goes. */
  readonly shedding: ReadonlySet<ListedRow>;
}

/** The list shows only a prompt's words, which can be the same as another's, so they are counted. */
function rowOf(prompt: Block, rows: readonly ListedRow[], view: View): ListedRow | undefined {
  const words = textOf(view, prompt).trim();
  const blocks = view.conversation.blocks.filter(
    (block) => block.kind === "prompt" && textOf(view, block).trim() === words,
  );
  const same = rows.filter(
    ({ role, text, toolResults }) => role === "user" && !toolResults?.length && text.trim() === words,
  );
  return same.length === blocks.length ? same[blocks.indexOf(prompt)] : undefined;
}

export function foldedRows(rows: readonly ListedRow[], view: View, cut: Cut): FoldedRows {
  const { conversation } = view;
  const folded = new Set(cut.replacements.flatMap(({ block, as }) => (as === "folded" ? block : [])));
  const steps = new Map<number, Block[]>();
  for (const block of conversation.blocks)
    if (!steps.get(block.step)?.push(block)) steps.set(block.step, [block]);
  const found = {
    calls: new Set<string>(),
    carriers: new Set<string>(),
    emptied: new Set<number>(),
    shedding: new Set<ListedRow>(),
  };
  for (const [step, blocks] of steps) {
    const ids = blocks.flatMap((block) => (block.kind === "call" && folded.has(block) ? block.call!.id : []));
    const carries = lastingIn(blocks, folded).length > 0;
    for (const id of ids) found.calls.add(id);
    for (const id of carries ? ids : []) found.carriers.add(id);
    if (ids.length > 0 && !carries) found.emptied.add(step);
    const prompt =
      ids.length === 0 && blocks.some((block) => folded.has(block)) && lastingIn(blocks, folded)[0];
    const row = prompt && rowOf(prompt, rows, view);
    if (row) found.shedding.add(row);
  }
  return found;
}
