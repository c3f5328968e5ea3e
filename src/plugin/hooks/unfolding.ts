// Puts back what lagan 0.1 cut from a running session, so that it can be cut again in today's way.
//
// That release folded a round by removing its calls and results, and leaving the model's words. It listed the calls in
// a note, the "index". It also put pointers into the inputs of calls. A model imitates both, so the next cut undoes them.
// The helper works out from the transcript and the store what comes back (an `Unfolding`). This file does the rest:
//
// 1. Pair each row of the client's list (rows.ts) with the parts that the API gets for it, and the notes that follow it.
// 2. An index is a note, and a note can only be removed by building anew the row that it hangs on. That row's other
//    notes, such as a message typed mid-turn, then come loose.
// 3. Insert the old rounds, and put each loose note back: after a result if there is one, or else as a new note.
// 4. Restore the inputs, and make the view that the API would get for the new list. The new cut is planned on that.
import { asString, type JsonObject } from "../../base/json.ts";
import { isFromModel } from "../../core/conversation/conversation.ts";
import { isThrowaway, REMINDER_TAG, classifySentText } from "../../core/conversation/reminders.ts";
import { findListingIds, findOldIndex, readListingId } from "../../core/cut/old-cuts.ts";
import type { RestoredRound, Unfolding } from "../../core/cut/unfold.ts";
import type { ApiMessage, ListedRow } from "./host.ts";
import { buildAnew, findThinkingRows, hasResults, isSilent } from "./rows.ts";
import { buildView, type WindowView } from "./view.ts";

/** A row of the list, with what the API gets for it. */
interface SentRow {
  row: ListedRow;
  /** The handle that the row had at first, by which the `Unfolding` names it. */
  readonly key: string | undefined;
  /** For a row of the model's, the step that it is sent in. */
  step?: number;
  /** For a row of the user's, its own parts, which can be more than the list shows. */
  readonly parts: JsonObject[];
  readonly notes: JsonObject[];
  /** The row has been built anew, which has cut its notes loose. */
  isLoose?: true;
}

export interface UnfoldedList {
  readonly rows: readonly ListedRow[];
  readonly view: WindowView;
  /** Notes that lost their row, and must be sent again. */
  readonly notes: readonly string[];
  readonly unfolding: Unfolding;
}

const asSentRow = (row: ListedRow): SentRow => ({ row, key: row.handle, parts: [], notes: [] });
const trimmedText = (part: JsonObject): string => asString(part.text)?.trim() ?? "";

/** The model's row at index `at`, and the user's rows that follow it. With -1, the user's rows that open the list. */
function sliceExchange(sent: readonly SentRow[], at: number): SentRow[] {
  const end = sent.findIndex(({ row }, i) => i > at && row.role === "assistant");
  return sent.slice(Math.max(0, at), end < 0 ? undefined : end);
}

/** Gives a part of a user's message to the row that shows it. One that no row shows is a note on the latest row. */
function assignUserPart(exchange: readonly SentRow[], part: JsonObject): void {
  const words = trimmedText(part);
  const users = exchange.filter(({ row }) => row.role === "user");
  const owner =
    users.find(({ row }) => row.toolResults?.some(({ tool_use_id: id }) => id === part.tool_use_id)) ??
    users.find(({ row, parts }) => parts.length === 0 && words !== "" && row.text.trim() === words) ??
    users.find(({ row }) => words !== "" && row.text.includes(words)) ??
    // The client wraps some rows, such as a background task's report.
    users.find(({ row }) => row.text.startsWith("<") && words.includes(row.text.trim()));
  const latest = users.findLast(({ parts }) => parts.length > 0) ?? users[0] ?? exchange[0];
  if (owner) owner.parts.push(part);
  else if (part.type !== "tool_result") latest?.notes.push(part);
}

/** Walks the view and the list together. Returns false if something that the model wrote has no row. */
function assignParts(sent: readonly SentRow[], { contents, conversation }: WindowView): boolean {
  const stepOfMessage = new Map(
    conversation.blocks.filter(isFromModel).map(({ source, step }) => [source, step]),
  );
  // The model's row that the walk has reached, and what is left of its text: one row can hold several parts.
  let at = -1;
  let unread = "";
  for (const [source, content] of contents.entries()) {
    const step = stepOfMessage.get(source);
    for (const part of content) {
      const words = trimmedText(part);
      if (step === undefined) assignUserPart(sliceExchange(sent, at), part);
      if (step === undefined || (part.type !== "tool_use" && words === "")) continue;
      const holdsPart = ({ toolUses }: ListedRow, text: string): boolean =>
        words === "" ? toolUses.some(({ tool_use_id: id }) => id === part.id) : text.startsWith(words);
      if (at < 0 || !holdsPart(sent[at]!.row, unread)) {
        // A call has its own id, and is looked for everywhere. Words can repeat, so only later rows count.
        const from = words === "" ? 0 : at + 1;
        at = sent.findIndex(
          ({ row }, i) => i >= from && row.role === "assistant" && holdsPart(row, row.text.trim()),
        );
        if (at < 0) return false;
        unread = sent[at]!.row.text.trim();
      }
      unread = unread.slice(words.length).trimStart();
      sent[at]!.step = step;
    }
  }
  return true;
}

/** Whether a note is an index whose rounds come back. */
function isOldIndex(note: JsonObject, { listings }: Unfolding): boolean {
  const index = findOldIndex(asString(note.text) ?? "");
  return index !== undefined && listings.includes(readListingId(index));
}

/** Builds anew every row that an index may hang on, and likewise where a row with notes is about to go. */
function loosenNotes(sent: readonly SentRow[], going: ReadonlySet<unknown>, unfolding: Unfolding): void {
  for (const [i, { row, key }] of sent.entries()) {
    if (i > 0 && row.role !== "assistant") continue;
    const exchange = sliceExchange(sent, i);
    const notes = exchange.flatMap((each) => each.notes);
    const losesRow = going.has(key) && notes.length > 0 && !exchange.some((each) => hasResults(each.row));
    if (!losesRow && !notes.some((note) => isOldIndex(note, unfolding))) continue;
    for (const each of exchange) {
      if (each.row.toolUses.length > 0) continue;
      each.row = buildAnew(each.row);
      each.isLoose = true;
    }
  }
}

/** Takes a row's loose notes off it. Returns those that are worth keeping, each wrapped as a reminder. */
function takeLooseNotes({ isLoose, notes }: SentRow, unfolding: Unfolding): string[] {
  return (isLoose ? notes.splice(0) : [])
    .filter((note) => !isOldIndex(note, unfolding) && !trimmedText(note).startsWith("<local-command-caveat>"))
    .map((note) => asString(note.text) ?? "")
    .map((text) => (text.startsWith(REMINDER_TAG) ? text : `${REMINDER_TAG}\n${text}\n</system-reminder>`))
    .filter((text) => !isThrowaway(text) && classifySentText(text).hold !== "none");
}

/** A round's response and its results. The client sends a batch of calls as one response only if it is one row. */
function buildRound({ parts, answers }: RestoredRound): SentRow[] {
  const text = parts.filter((part) => typeof part === "string").join("\n\n");
  const toolUses = parts.flatMap((part) =>
    typeof part === "string" ? [] : { tool_use_id: part.id, tool: part.name, input: part.input },
  );
  const toolResults = answers.map(({ id, ...result }) => ({ tool_use_id: id, ...result }));
  const response = asSentRow({ role: "assistant", text, toolUses });
  return answers.length > 0
    ? [response, asSentRow({ role: "user", text: "", toolUses: [], toolResults })]
    : [response];
}

/** Returns the rows with the old rounds in their places, and the loose notes that no result could take. */
function insertRounds(
  old: readonly SentRow[],
  going: ReadonlySet<unknown>,
  unfolding: Unfolding,
): { sent: SentRow[]; notes: string[] } {
  // Each round goes before the next row that the list still has, or else at the end.
  const keys = new Set(old.map(({ key }) => key));
  const roundsBefore = new Map<unknown, SentRow[]>();
  const lastRounds: SentRow[] = [];
  for (const row of unfolding.rows) {
    if (row.kind === "round") lastRounds.push(...buildRound(row));
    else if (keys.has(row.key)) roundsBefore.set(row.key, lastRounds.splice(0));
  }

  const sent: SentRow[] = [];
  const notes: string[] = [];
  const loose: string[] = [];
  // A note is added to the last result, as the client itself would send it, if that row is one that lagan has built.
  const placeLooseNotes = (): void => {
    const last = sent.at(-1);
    for (const text of loose.splice(0)) {
      const results = last?.row.handle === undefined ? last?.row.toolResults : undefined;
      const result = results?.at(-1);
      if (result)
        last!.row = {
          ...last!.row,
          toolResults: results!.with(-1, { ...result, text: `${result.text}\n\n${text}` }),
        };
      else notes.push(text);
    }
  };
  for (const each of old) {
    // The notes that followed a folded round's words belong after its results, which are the second row to come back.
    const coming = roundsBefore.get(each.key) ?? [];
    sent.push(...coming.slice(0, 2));
    placeLooseNotes();
    sent.push(...coming.slice(2));
    if (!going.has(each.key)) sent.push(each);
    loose.push(...takeLooseNotes(each, unfolding));
    if (hasResults(each.row)) placeLooseNotes();
  }
  sent.push(...lastRounds);
  placeLooseNotes();
  return { sent, notes };
}

/** Each response that has an input to put back becomes one row, since the client would split a batch otherwise. */
function restoreInputs(sent: readonly SentRow[], { inputs }: Unfolding): SentRow[] {
  const inputById = new Map(inputs.map(({ id, input }) => [id, input]));
  const merged = new Set<SentRow>();
  for (const each of sent) {
    if (merged.has(each) || !each.row.toolUses.some(({ tool_use_id: id }) => inputById.has(id))) continue;
    const isSameResponse = (other: SentRow | undefined): boolean =>
      other === each || (each.step !== undefined && other?.step === each.step);
    let start = sent.findIndex((other) => isSameResponse(other) && other.row.toolUses.length > 0);
    while (isSameResponse(sent[start - 1])) start--;
    const response = sent.slice(start).filter(isSameResponse);
    const text = response.flatMap(({ row }) => row.text || []).join("\n\n");
    const toolUses = response.flatMap(({ row }) =>
      row.toolUses.map((use) => ({ ...use, input: inputById.get(use.tool_use_id) ?? use.input })),
    );
    response[0]!.row = buildAnew({ role: "assistant", text, toolUses });
    for (const other of response.slice(1)) merged.add(other);
  }
  return sent.filter((each) => !merged.has(each));
}

/** The messages that the client would send for these rows. */
function toApiMessages(sent: readonly SentRow[]): ApiMessage[] {
  const messages: { role: string; content: JsonObject[] }[] = [];
  const add = (role: string, parts: readonly JsonObject[]): void => {
    if (parts.length > 0 && messages.at(-1)?.role !== role) messages.push({ role, content: [] });
    messages.at(-1)?.content.push(...parts);
  };
  for (const { row, parts, notes } of sent) {
    const results = (row.toolResults ?? []).map(({ tool_use_id, text, isError }) => ({
      type: "tool_result",
      tool_use_id,
      content: text,
      is_error: isError,
    }));
    const words = row.text === "" || results.length > 0 ? [] : [{ type: "text", text: row.text }];
    const uses = row.toolUses.map(({ tool_use_id: id, tool, input }) => ({
      type: "tool_use",
      id,
      name: tool,
      input,
    }));
    add(row.role, row.handle !== undefined && parts.length > 0 ? parts : [...results, ...words, ...uses]);
    add("user", notes);
  }
  return messages;
}

const isOnlyText = ({ type, content }: JsonObject): boolean =>
  type === "text" || (type === "tool_result" && (!Array.isArray(content) || content.every(isOnlyText)));

/**
 * Given the client's list and the view of it, returns both with `unfolding` applied. Returns undefined if the list does
 * not fit the transcript, or if something would be lost that a row built anew cannot hold, such as an image.
 */
export function unfoldList(
  listed: readonly ListedRow[],
  view: WindowView,
  unfolding: Unfolding,
): UnfoldedList | undefined {
  const thinking = findThinkingRows(listed, view, 0);
  const old = listed.filter((row) => !isSilent(row)).map(asSentRow);
  for (const each of old) if (thinking.has(each.row)) each.row = buildAnew(each.row);
  const keys = new Set(old.map(({ key }) => key));
  const fits = unfolding.rows.some((row) => row.kind !== "round" && keys.has(row.key));
  if (!fits || !assignParts(old, view)) return undefined;
  // An index inside another note cannot be removed, and its rounds would be put back a second time at the next cut.
  const hidesIndex = (note: JsonObject): boolean =>
    findListingIds(trimmedText(note)).some((id) => unfolding.listings.includes(id)) &&
    !isOldIndex(note, unfolding);
  if (old.some(({ notes }) => notes.some(hidesIndex))) return undefined;

  // The rows that go hold the words of folded rounds, which come back whole.
  const going = new Set<unknown>(unfolding.rows.flatMap((row) => (row.kind === "goes" ? row.key : [])));
  loosenNotes(old, going, unfolding);
  if (old.some(({ isLoose, parts, notes }) => isLoose && ![...parts, ...notes].every(isOnlyText)))
    return undefined;
  const { sent, notes } = insertRounds(old, going, unfolding);
  const whole = restoreInputs(sent, unfolding);
  const rows = whole.map(({ row }) => row);
  const sizes = { prefixTokens: view.prefixTokens };
  return {
    rows,
    notes,
    unfolding,
    view: buildView(toApiMessages(whole), view.conversation.model, sizes, rows),
  };
}
