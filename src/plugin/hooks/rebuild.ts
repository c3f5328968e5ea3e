// Makes a cut's edits in the client's list of rows.
//
// A cut is planned on the view (view.ts), which has the blocks of the messages that the API gets. But the client must
// be answered with its own list (rows.ts), and nothing links a block to a row. So a call or a result is found by the
// call's id, and a text by its words. Each row then has one of three fates:
//
//   it stays       with its handle, and so with all that the list does not show
//   it goes        because it holds only thinking, or belongs to a folded round
//   it is rebuilt  because a result in it gets a pointer or a log, or to rid it of thinking or of stale notes
//
// A row that goes or is rebuilt loses the notes that the client attached after it. The planner knows that
// (core/cut/reach.ts), and edits a step only if each of its notes may be lost, or can be put back as it is here.
import { splitSteps, type Block } from "../../core/conversation/conversation.ts";
import { BEFORE_TOOL, INSTRUCTIONS } from "../../core/conversation/reminders.ts";
import { isReport } from "../../core/conversation/tools.ts";
import { applyEdit, type Edit } from "../../core/cut/edits.ts";
import { joinLog, splitLog } from "../../core/cut/log-text.ts";
import { listAttachments, canRestoreNotes } from "../../core/cut/reach.ts";
import type { ListedRow } from "./host.ts";
import { buildAnew, findThinkingRows, hasResults, isSilent } from "./rows.ts";
import { readBlockText, readWholeString, type WindowView } from "./view.ts";

type EditsByBlock = ReadonlyMap<Block, Edit>;

const DISAGREEMENT = "the client's list and its API view disagree";

/** Whether this is a background task's report, which the client sends as a message of the user's. */
const isNotification = (block: Block): boolean => block.kind === "injected" && isReport(block);

/** The new text of each result of one step that must be built anew, by its call's id. */
function rewriteResults(step: readonly Block[], view: WindowView, edits: EditsByBlock): Map<string, string> {
  const isWritten = (block: Block): boolean => edits.get(block)?.kind === "write";
  const newText = (block: Block): string => {
    const edit = edits.get(block);
    const old = readWholeString(view, block);
    return edit?.kind === "write" ? applyEdit(edit, old) : old;
  };
  const texts = new Map<string, string>();
  const results = step.filter(({ kind }) => kind === "result");
  if (results.length === 0 || !step.some(isWritten)) return texts;
  // The list does not say which row a note hangs on. So to put the notes back once, every result is built anew.
  const notes = listAttachments(step);
  const putsNotesBack = notes.length > 0 && canRestoreNotes(step);
  for (const { toolUseId } of putsNotesBack ? results : results.filter(isWritten))
    texts.set(
      toolUseId!,
      results.flatMap((part) => (part.toolUseId === toolUseId ? newText(part) : [])).join("\n"),
    );

  // Instruction files are sent again apart from the result: see `findLostInstructions`.
  const isDropped = (note: Block): boolean =>
    edits.get(note)?.kind === "remove" ||
    note.label === BEFORE_TOOL ||
    note.label === INSTRUCTIONS ||
    (note.label === "reminder" && !isWritten(note));
  const kept = putsNotesBack ? notes.filter((note) => !isDropped(note)).map(newText) : [];
  if (kept.length === 0) return texts;
  // They follow the last result's own text, and come before any log that it carries.
  const lastId = results.at(-1)!.toolUseId!;
  const { own, log, rest } = splitLog(texts.get(lastId)!, lastId);
  return texts.set(lastId, joinLog([own, ...kept].join("\n"), log) + rest);
}

/**
 * The rows that hold what a folded response said. Two responses can say the same, so rows and blocks are matched in
 * order. One row can hold the words of several blocks.
 */
function findFoldedWords(rows: readonly ListedRow[], view: WindowView, edits: EditsByBlock): Set<ListedRow> {
  const said = view.conversation.blocks
    .filter(({ kind, form }) => kind === "reply" && form === "text")
    .map((block) => ({ words: readBlockText(view, block).trim(), isFolded: edits.has(block) }))
    .filter(({ words }) => words !== "");
  const found = new Set<ListedRow>();
  let missing = said.filter(({ isFolded }) => isFolded).length;
  let next = 0;
  for (const row of rows) {
    let rest = row.role === "assistant" ? row.text.trim() : "";
    // A row that is never sent, such as a notice of an error, matches nothing.
    const first = rest === "" ? -1 : said.findIndex(({ words }, i) => i >= next && rest.startsWith(words));
    if (first < 0) continue;
    if (said[first]!.isFolded) found.add(row);
    for (next = first; next < said.length && rest.startsWith(said[next]!.words); next++) {
      rest = rest.slice(said[next]!.words.length).trimStart();
      if (said[next]!.isFolded) missing--;
    }
  }
  if (missing !== 0) throw new Error(DISAGREEMENT);
  return found;
}

/** The prompts whose notes the cut removes. Each is built anew with the same words, which loses the notes. */
function findPromptsWithStaleNotes(
  rows: readonly ListedRow[],
  view: WindowView,
  edits: EditsByBlock,
): Set<ListedRow> {
  const { blocks } = view.conversation;
  const found = new Set<ListedRow>();
  for (const step of splitSteps(blocks)) {
    const notes = listAttachments(step);
    const prompt = notes.find(({ kind }) => kind === "prompt");
    const losesNote = notes.some((note) => edits.get(note)?.kind === "remove");
    if (!prompt || !losesNote || step.some(({ kind }) => kind === "result")) continue;
    // The nth prompt with these words is the nth row with them. If the counts differ, the notes stay, and do no harm.
    const words = readBlockText(view, prompt).trim();
    const sameBlocks = blocks.filter(
      (block) => block.kind === "prompt" && readBlockText(view, block).trim() === words,
    );
    const sameRows = rows.filter(
      (row) => row.role === "user" && !hasResults(row) && row.text.trim() === words,
    );
    if (sameRows.length === sameBlocks.length) found.add(sameRows[sameBlocks.indexOf(prompt)]!);
  }
  return found;
}

/** The instruction files that are lost with the rows that `rebuild` builds anew. The caller must send them again. */
export function findLostInstructions(view: WindowView, list: readonly Edit[]): string[] {
  const rebuiltSteps = new Set(
    list.flatMap(({ kind, block }) => (kind === "write" && !isNotification(block) ? block.step : [])),
  );
  return view.conversation.blocks.flatMap((block) =>
    block.label === INSTRUCTIONS && rebuiltSteps.has(block.step) ? readBlockText(view, block) : [],
  );
}

/** Returns the list that answers a compaction. Throws, so that nothing is cut, unless every edit finds its row. */
export function rebuild(rows: readonly ListedRow[], view: WindowView, list: readonly Edit[]): ListedRow[] {
  const edits: EditsByBlock = new Map(list.map((edit) => [edit.block, edit]));
  const newResults = new Map(
    Array.from(splitSteps(view.conversation.blocks), (step) => [...rewriteResults(step, view, edits)]).flat(),
  );
  // A call is never rewritten, so any edit of one folds it.
  const foldedCalls = new Set(list.flatMap(({ block }) => (block.kind === "call" ? block.call!.id : [])));
  const foldedWords = findFoldedWords(rows, view, edits);
  const reports = list.flatMap((edit) => (edit.kind === "write" && isNotification(edit.block) ? edit : []));

  const findReportPointer = ({ role, text }: ListedRow): string | undefined =>
    role === "user" && text.startsWith("<task-notification>")
      ? reports.find(({ block }) => readBlockText(view, block).includes(text.trim()))?.pointer
      : undefined;
  const isFolded = (row: ListedRow): boolean =>
    foldedWords.has(row) ||
    [...row.toolUses, ...(row.toolResults ?? [])].some(({ tool_use_id: id }) => foldedCalls.has(id));
  // A response can open with a text of nothing but white space, which has no words to be matched by.
  const isBlankBeforeFold = ({ role, text, toolUses }: ListedRow, i: number): boolean => {
    if (role !== "assistant" || toolUses.length > 0 || text.trim() !== "") return false;
    const next = rows.slice(i + 1).find((row) => !isSilent(row));
    return next?.role === "assistant" && isFolded(next);
  };
  const hasNewResult = ({ toolResults = [] }: ListedRow): boolean =>
    toolResults.some(({ tool_use_id: id }) => newResults.has(id));

  const firstEdit = rows.findIndex((row) => hasNewResult(row) || isFolded(row));
  const thinking = findThinkingRows(rows, view, firstEdit);
  const stalePrompts = findPromptsWithStaleNotes(rows, view, edits);
  const unfound = new Set([...foldedCalls, ...newResults.keys()]);
  const edited = rows.flatMap((row, i): ListedRow | [] => {
    if (isSilent(row)) return thinking.has(row) ? [] : row;
    const pointer = findReportPointer(row);
    if (pointer) return { role: "user", text: pointer, toolUses: [] };
    if (isFolded(row) || isBlankBeforeFold(row, i)) {
      for (const { tool_use_id: id } of row.toolUses) unfound.delete(id);
      return [];
    }
    if (!hasNewResult(row) && !thinking.has(row) && !stalePrompts.has(row)) return row;
    for (const { tool_use_id: id } of row.toolResults ?? []) unfound.delete(id);
    return buildAnew(row, newResults);
  });
  if (unfound.size > 0) throw new Error(DISAGREEMENT);
  return edited;
}
