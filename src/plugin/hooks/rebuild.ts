// Applies a cut to Claude Code's list of rows, which a plugin is given in a compaction and hands back changed.
//
// A row is a prompt, some tool results, or a part of a response. It shows only its text, calls and results. The rest
// hangs on its `handle`, an opaque id: thinking, images, and the notes that the client attached, such as reminders.
//
// The cut (core/cut/cut.ts) replaces some results with one-line pointers, and folds old tool rounds into logs that are
// appended to earlier results. It is planned on the view (view.ts), which has the blocks of the messages that the API
// gets, and nothing links a block to a row. So a call or a result is found by the call's id, and a text by its words.
// Each row then has one of three fates:
//
//   it stays       with its handle, and so with all that the list does not show
//   it goes        because it holds only thinking, or belongs to a folded round
//   it is rebuilt  without its handle, because it gets a pointer or a log, or to rid it of thinking or of stale notes
//
// A row that goes or is rebuilt loses its notes. The planner knows that (core/cut/reach.ts), and edits a step (a
// response and what follows it) only if each of its notes may be lost, or can be put back by `rewriteResults` or
// `findLostInstructions`.
import { splitSteps, type Block } from "../../core/conversation/conversation.ts";
import { BEFORE_TOOL, INSTRUCTIONS } from "../../core/conversation/reminders.ts";
import { isReport } from "../../core/conversation/tools.ts";
import { applyEdit, type Edit } from "../../core/cut/edits.ts";
import { joinLog, splitLog } from "../../core/cut/log-text.ts";
import { listAttachments, canRestoreNotes } from "../../core/cut/reach.ts";
import type { ListedRow } from "./host.ts";
import { buildAnew, findThinkingRows, hasResults, isSilent } from "./rows.ts";
import { readBlockText, readWholeString, type WindowView } from "./view.ts";

/** An edit either removes its block, or writes a pointer or a log into it. */
type EditsByBlock = ReadonlyMap<Block, Edit>;

const DISAGREEMENT = "the client's list and its API view disagree";

/** Whether this is a background task's report, which the client sends as a message of the user's. */
const isTaskReport = (block: Block): boolean => block.kind === "injected" && isReport(block);

/** The new text of each result of one step that must be rebuilt, by its call's id. */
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
  // The list does not say which row a note hangs on, and one that survived there would be doubled when it is put back.
  // So if notes are put back, every result of the step is rebuilt.
  const notes = listAttachments(step);
  const putsNotesBack = notes.length > 0 && canRestoreNotes(step);
  for (const { toolUseId } of putsNotesBack ? results : results.filter(isWritten))
    texts.set(
      toolUseId!,
      results.flatMap((part) => (part.toolUseId === toolUseId ? newText(part) : [])).join("\n"),
    );

  // Besides the notes that the cut removes, three kinds are not put back. What a hook said before the tool hangs on an
  // earlier row. Instruction files are sent apart (`findLostInstructions`). The client repeats its reminders anyway.
  const isLeftOut = (note: Block): boolean =>
    edits.get(note)?.kind === "remove" ||
    note.label === BEFORE_TOOL ||
    note.label === INSTRUCTIONS ||
    (note.label === "reminder" && !isWritten(note));
  const kept = putsNotesBack ? notes.filter((note) => !isLeftOut(note)).map(newText) : [];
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
  let unfoundFolded = said.filter(({ isFolded }) => isFolded).length;
  // The first of `said` that no row has matched yet.
  let next = 0;
  for (const row of rows) {
    let rest = row.role === "assistant" ? row.text.trim() : "";
    // A row that is never sent, such as a notice of an error, matches nothing.
    const first = rest === "" ? -1 : said.findIndex(({ words }, i) => i >= next && rest.startsWith(words));
    if (first < 0) continue;
    if (said[first]!.isFolded) found.add(row);
    for (next = first; next < said.length && rest.startsWith(said[next]!.words); next++) {
      rest = rest.slice(said[next]!.words.length).trimStart();
      if (said[next]!.isFolded) unfoundFolded--;
    }
  }
  if (unfoundFolded !== 0) throw new Error(DISAGREEMENT);
  return found;
}

/** The prompts whose notes the cut removes. Each is rebuilt with the same words, which loses the notes. */
function findPromptsWithStaleNotes(
  rows: readonly ListedRow[],
  view: WindowView,
  edits: EditsByBlock,
): Set<ListedRow> {
  const { blocks } = view.conversation;
  const found = new Set<ListedRow>();
  for (const step of splitSteps(blocks)) {
    const promptAndNotes = listAttachments(step);
    const prompt = promptAndNotes.find(({ kind }) => kind === "prompt");
    const losesNote = promptAndNotes.some((note) => edits.get(note)?.kind === "remove");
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

/** The texts of the instruction files, such as a CLAUDE.md, that rebuilt rows lose. The caller must send them again. */
export function findLostInstructions(view: WindowView, edits: readonly Edit[]): string[] {
  const rebuiltSteps = new Set(
    edits.flatMap(({ kind, block }) => (kind === "write" && !isTaskReport(block) ? block.step : [])),
  );
  return view.conversation.blocks.flatMap((block) =>
    block.label === INSTRUCTIONS && rebuiltSteps.has(block.step) ? readBlockText(view, block) : [],
  );
}

/**
 * Returns `rows` with the edits made. Throws, so that nothing is cut, if a folded call, a folded reply or an edited
 * result has no row. A task's report or a prompt's notes that cannot be found just stay as they are.
 */
export function rebuild(rows: readonly ListedRow[], view: WindowView, planned: readonly Edit[]): ListedRow[] {
  const edits: EditsByBlock = new Map(planned.map((edit) => [edit.block, edit]));
  const newResults = new Map(
    Array.from(splitSteps(view.conversation.blocks), (step) => [...rewriteResults(step, view, edits)]).flat(),
  );
  // A call is never rewritten, so any edit of one folds it.
  const foldedCalls = new Set(planned.flatMap(({ block }) => (block.kind === "call" ? block.call!.id : [])));
  const foldedWords = findFoldedWords(rows, view, edits);
  const reports = planned.flatMap((edit) => (edit.kind === "write" && isTaskReport(edit.block) ? edit : []));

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
  const unfoundIds = new Set([...foldedCalls, ...newResults.keys()]);
  const edited = rows.flatMap((row, i): ListedRow | [] => {
    // A silent row shows nothing. It holds thinking, which goes, or a server tool's block, which stays.
    if (isSilent(row)) return thinking.has(row) ? [] : row;
    const pointer = findReportPointer(row);
    if (pointer) return { role: "user", text: pointer, toolUses: [] };
    if (isFolded(row) || isBlankBeforeFold(row, i)) {
      for (const { tool_use_id: id } of row.toolUses) unfoundIds.delete(id);
      return [];
    }
    if (!hasNewResult(row) && !thinking.has(row) && !stalePrompts.has(row)) return row;
    for (const { tool_use_id: id } of row.toolResults ?? []) unfoundIds.delete(id);
    return buildAnew(row, newResults);
  });
  if (unfoundIds.size > 0) throw new Error(DISAGREEMENT);
  return edited;
}
