// Makes a cut's edits in the client's list of rows. A row that is not touched keeps its handle, and with it
// everything that the list does not show. A row that is dropped or built anew loses what the client attached to it.
import { stepsOf, type Block } from "../../core/conversation/conversation.ts";
import { BEFORE_TOOL, INSTRUCTIONS } from "../../core/conversation/reminders.ts";
import { isReport } from "../../core/conversation/tools.ts";
import { editedText, type Edit } from "../../core/cut/edits.ts";
import { joinLog, splitLog } from "../../core/cut/log-text.ts";
import { attachmentsIn, canRestoreNotes } from "../../core/cut/reach.ts";
import type { ListedRow } from "./host.ts";
import { isSilent, thinkingRows } from "./thinking-rows.ts";
import { stringAt, textOf, type View } from "./view.ts";

type Edits = ReadonlyMap<Block, Edit>;

const isNotification = (block: Block): boolean => block.kind === "injected" && isReport(block);
const disagreement = (): Error => new Error("the client's list and its API view disagree");

/** The new text of each result of one step that must be built anew, by its call's id. */
function rebuiltResults(step: readonly Block[], view: View, edits: Edits): Map<string, string> {
  const isWritten = (block: Block): boolean => edits.get(block)?.kind === "write";
  const newText = (block: Block): string => {
    const edit = edits.get(block);
    return edit?.kind === "write" ? editedText(edit, stringAt(view, block)) : stringAt(view, block);
  };
  const texts = new Map<string, string>();
  const results = step.filter(({ kind }) => kind === "result");
  if (results.length === 0 || !step.some(isWritten)) return texts;
  // The list does not say which row a note follows. Stale ones are put back, after all the results are built anew.
  const notes = attachmentsIn(step);
  const putsBack = notes.length > 0 && canRestoreNotes(step);
  const rebuilt = new Set(results.flatMap((block) => (putsBack || isWritten(block) ? block.toolUseId! : [])));
  for (const id of rebuilt)
    texts.set(id, results.flatMap((block) => (block.toolUseId === id ? newText(block) : [])).join("\n"));
  const isDropped = (note: Block): boolean =>
    edits.get(note)?.kind === "remove" ||
    note.label === BEFORE_TOOL ||
    note.label === INSTRUCTIONS ||
    (note.label === "reminder" && !isWritten(note));
  const kept = putsBack ? notes.filter((note) => !isDropped(note)).map(newText) : [];
  if (kept.length === 0) return texts;
  const lastId = results.at(-1)!.toolUseId!;
  const { own, log, rest } = splitLog(texts.get(lastId)!, lastId);
  return texts.set(lastId, joinLog([own, ...kept].join("\n"), log) + rest);
}

/**
 * The rows that hold only words of a folded response. Nothing but the words ties such a row to its response, and
 * two responses can say the same, so rows and blocks are matched in order.
 */
function foldedWords(rows: readonly ListedRow[], view: View, edits: Edits): Set<ListedRow> {
  const said = view.conversation.blocks
    .filter(({ kind, form }) => kind === "reply" && form === "text")
    .map((block) => ({ words: textOf(view, block).trim(), folded: edits.has(block) }))
    .filter(({ words }) => words !== "");
  const folded = new Set<ListedRow>();
  let unfound = said.filter((each) => each.folded).length;
  let next = 0;
  for (const row of rows) {
    let rest = row.role === "assistant" ? row.text.trim() : "";
    // A row that is never sent, such as a notice of an error, matches nothing.
    const first = rest === "" ? -1 : said.findIndex(({ words }, i) => i >= next && rest.startsWith(words));
    if (first < 0) continue;
    if (said[first]!.folded) folded.add(row);
    for (next = first; next < said.length && rest.startsWith(said[next]!.words); next++) {
      rest = rest.slice(said[next]!.words.length).trimStart();
      unfound -= Number(said[next]!.folded);
    }
  }
  if (unfound !== 0) throw disagreement();
  return folded;
}

/**
 * The prompts that are built anew with the same words, so that the stale notes after them go. The
 * list shows only the words, which can be the same as another row's, so the two are counted off against each other.
 */
function sheddingRows(rows: readonly ListedRow[], view: View, edits: Edits): Set<ListedRow> {
  const { blocks } = view.conversation;
  const shedding = new Set<ListedRow>();
  for (const step of stepsOf(blocks)) {
    const notes = attachmentsIn(step);
    const opener = notes.find(({ kind }) => kind === "prompt");
    if (
      !opener ||
      step.some(({ kind }) => kind === "result") ||
      !notes.some((note) => edits.get(note)?.kind === "remove")
    )
      continue;
    const words = textOf(view, opener).trim();
    const sameBlocks = blocks.filter(
      (block) => block.kind === "prompt" && textOf(view, block).trim() === words,
    );
    const sameRows = rows.filter(
      ({ role, text, toolResults }) => role === "user" && !toolResults?.length && text.trim() === words,
    );
    // Where they cannot be told apart the notes stay, which does no harm.
    if (sameRows.length === sameBlocks.length) shedding.add(sameRows[sameBlocks.indexOf(opener)]!);
  }
  return shedding;
}

/** The instruction files that go with the rows that `rebuild` builds anew, and must be sent again as they were. */
export function lostInstructions(view: View, list: readonly Edit[]): string[] {
  const rebuilt = new Set(
    list.flatMap(({ kind, block }) => (kind === "write" && !isNotification(block) ? block.step : [])),
  );
  return view.conversation.blocks.flatMap((block) =>
    block.label === INSTRUCTIONS && rebuilt.has(block.step) ? textOf(view, block) : [],
  );
}

/** The list that answers a compaction. Throws, and so cuts nothing, unless every edit finds its row. */
export function rebuild(rows: readonly ListedRow[], view: View, list: readonly Edit[]): ListedRow[] {
  const edits: Edits = new Map(list.map((edit) => [edit.block, edit]));
  const results = new Map(
    Array.from(stepsOf(view.conversation.blocks), (step) => [...rebuiltResults(step, view, edits)]).flat(),
  );
  const calls = new Set(list.flatMap(({ block }) => (block.kind === "call" ? block.call!.id : [])));
  const words = foldedWords(rows, view, edits);
  const reports = list.flatMap((edit) => (edit.kind === "write" && isNotification(edit.block) ? edit : []));
  const reportPointerFor = ({ role, text }: ListedRow): string | undefined =>
    role === "user" && text.startsWith("<task-notification>")
      ? reports.find(({ block }) => textOf(view, block).includes(text.trim()))?.pointer
      : undefined;
  const isFolded = (row: ListedRow): boolean =>
    words.has(row) ||
    [...row.toolUses, ...(row.toolResults ?? [])].some(({ tool_use_id: id }) => calls.has(id));
  // A response can open with a text of nothing but white space, which has no words to be matched by.
  const isBlankBeforeFold = (i: number): boolean => {
    const { role, text, toolUses } = rows[i]!;
    if (role !== "assistant" || toolUses.length > 0 || text.trim() !== "") return false;
    const next = rows.slice(i + 1).find((row) => !isSilent(row));
    return next?.role === "assistant" && isFolded(next);
  };
  const isRebuilt = ({ toolResults = [] }: ListedRow): boolean =>
    toolResults.some(({ tool_use_id: id }) => results.has(id));
  const thinking = thinkingRows(
    rows,
    view,
    rows.findIndex((row) => isRebuilt(row) || isFolded(row)),
  );
  const shedding = sheddingRows(rows, view, edits);
  const found = new Set<string>();
  const edited = rows.flatMap((row, i): ListedRow[] => {
    if (isSilent(row)) return thinking.has(row) ? [] : [row];
    const pointer = reportPointerFor(row);
    if (pointer) return [{ role: "user", text: pointer, toolUses: [] }];
    if (isFolded(row) || isBlankBeforeFold(i)) {
      for (const { tool_use_id: id } of row.toolUses) found.add(id);
      return [];
    }
    if (!isRebuilt(row) && !thinking.has(row) && !shedding.has(row)) return [row];
    const toolUses = row.toolUses.map(({ tool_use_id, tool, input }) => ({ tool_use_id, tool, input }));
    const toolResults = row.toolResults?.map(({ tool_use_id, text, isError }) => {
      found.add(tool_use_id);
      return { tool_use_id, isError, text: results.get(tool_use_id) ?? text };
    });
    return [{ role: row.role, text: row.text, toolUses, ...(toolResults && { toolResults }) }];
  });
  if (![...calls, ...results.keys()].every((id) => found.has(id))) throw disagreement();
  return edited;
}
