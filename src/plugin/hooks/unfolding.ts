// Puts back what lagan 0.1 cut, in the client's list of rows and in the view of it that a cut is planned on.
//
// The helper works out what comes back, from the transcript and the store. The difficulty here is the client's notes,
// such as a message typed mid-turn. The list does not show them, and they are deleted with the row that they follow.
// An index is one of them, so the only way to remove it is to build that row anew and put the other notes back.
import { asString, type JsonObject } from "../../base/json.ts";
import { isFromModel } from "../../core/conversation/conversation.ts";
import { isThrowaway, REMINDER_TAG, sentTextRole } from "../../core/conversation/reminders.ts";
import { indexIn, listingIdOf } from "../../core/cut/old-cuts.ts";
import type { Round, Unfolding } from "../../core/cut/unfold.ts";
import type { ApiMessage, ListedRow } from "./host.ts";
import { isSilent, thinkingRows } from "./thinking-rows.ts";
import { ownTextsOf, viewOf, type View } from "./view.ts";

/** A row with what the API gets for it. */
interface Line {
  row: ListedRow;
  /** The key of the row that it was, even once it has been built anew. */
  readonly key?: string | undefined;
  /** For the model's row, the step that it is sent in. */
  step?: number | undefined;
  /** Its blocks, if they are more than the list shows. */
  readonly own: JsonObject[];
  notes: JsonObject[];
}

export interface Unfolded {
  readonly rows: readonly ListedRow[];
  readonly view: View;
  /** Notes that lost their row, and must be sent again. */
  readonly notes: readonly string[];
}

const lineOf = (row: ListedRow): Line => ({ row, key: row.handle, own: [], notes: [] });
const wordsIn = (part: JsonObject): string => asString(part.text)?.trim() ?? "";
const hasResults = ({ row }: Line): boolean => (row.toolResults?.length ?? 0) > 0;

function builtAnew({ role, text, toolUses, toolResults }: ListedRow): ListedRow {
  return {
    role,
    text,
    toolUses: toolUses.map(({ tool_use_id, tool, input }) => ({ tool_use_id, tool, input })),
    ...(toolResults && {
      toolResults: toolResults.map(({ tool_use_id, text: own, isError }) => ({
        tool_use_id,
        text: own,
        isError,
      })),
    }),
  };
}

/** The model's row at `at`, if any, and the user's rows that follow it. */
function gapAt(lines: readonly Line[], at: number): Line[] {
  const end = lines.findIndex(({ row }, i) => i > at && row.role === "assistant");
  return lines.slice(Math.max(0, at), end < 0 ? undefined : end);
}

/** Gives each block of the view to its row. False if one of the model's has none. */
function shareOut(lines: readonly Line[], { contents, conversation }: View): boolean {
  const modelSteps = new Map(
    conversation.blocks.filter(isFromModel).map(({ source, step }) => [source, step]),
  );
  let at = -1;
  let unread = "";
  for (const [source, content] of contents.entries()) {
    for (const part of content) {
      const words = wordsIn(part);
      if (!modelSteps.has(source)) {
        const gap = gapAt(lines, at);
        const users = gap.filter(({ row }) => row.role === "user");
        const owner =
          users.find(({ row }) => row.toolResults?.some(({ tool_use_id: id }) => id === part.tool_use_id)) ??
          users.find(({ row, own }) => own.length === 0 && words !== "" && row.text.trim() === words) ??
          users.find(({ row }) => words !== "" && row.text.includes(words)) ??
          // The client wraps some rows, such as a background task's report.
          users.find(({ row }) => row.text.startsWith("<") && words.includes(row.text.trim()));
        if (owner) owner.own.push(part);
        else if (part.type !== "tool_result")
          (users.findLast(({ own }) => own.length > 0) ?? users[0] ?? gap[0])?.notes.push(part);
      } else if (part.type === "tool_use" || words !== "") {
        const has = ({ row }: Line, text: string): boolean =>
          words === "" ? row.toolUses.some(({ tool_use_id: id }) => id === part.id) : text.startsWith(words);
        if (!lines[at] || !has(lines[at]!, unread)) {
          const from = at;
          at = lines.findIndex(
            (line, i) =>
              (i > from || words === "") && line.row.role === "assistant" && has(line, line.row.text.trim()),
          );
          if (at < 0) return false;
          unread = lines[at]!.row.text.trim();
        }
        unread = unread.slice(words.length).trimStart();
        lines[at]!.step = modelSteps.get(source);
      }
    }
  }
  return true;
}

/** The client sends a batch of calls as one response only if it is one row. */
function linesOfRound({ parts, answers }: Round): Line[] {
  const text = parts.filter((part) => typeof part === "string").join("\n\n");
  const toolUses = parts.flatMap((part) =>
    typeof part === "string" ? [] : { tool_use_id: part.id, tool: part.name, input: part.input },
  );
  const toolResults = answers.map(({ id, ...result }) => ({ tool_use_id: id, ...result }));
  return [
    lineOf({ role: "assistant", text, toolUses }),
    ...(answers.length > 0 ? [lineOf({ role: "user", text: "", toolUses: [], toolResults })] : []),
  ];
}

/** Builds anew each row that a note which must go, or a row which goes, may hang on. Returns the rows whose notes are loose. */
function loosenNotes(
  lines: readonly Line[],
  going: ReadonlySet<unknown>,
  isGoing: (note: JsonObject) => boolean,
): Set<Line> {
  const loose = new Set<Line>();
  for (let at = -1; at < lines.length; at++) {
    if (at >= 0 && lines[at]!.row.role !== "assistant") continue;
    if (at < 0 && lines[0]?.row.role === "assistant") continue;
    const gap = gapAt(lines, at);
    const notes = gap.flatMap((line) => line.notes);
    const losesRow = going.has(gap[0]?.key) && notes.length > 0 && !gap.some(hasResults);
    if (!losesRow && !notes.some(isGoing)) continue;
    for (const line of gap.filter(({ row }) => row.toolUses.length === 0)) {
      line.row = builtAnew(line.row);
      loose.add(line);
    }
  }
  return loose;
}

/** Each response that has an input to put back becomes one row. */
function withInputs(lines: readonly Line[], { inputs }: Unfolding): Line[] {
  const byId = new Map(inputs.map(({ id, input }) => [id, input]));
  const merged = new Set<Line>();
  for (const line of lines) {
    if (merged.has(line) || !line.row.toolUses.some(({ tool_use_id: id }) => byId.has(id))) continue;
    const isSame = (other: Line | undefined): boolean => other === line || (other?.step ?? NaN) === line.step;
    let start = lines.findIndex((other) => isSame(other) && other.row.toolUses.length > 0);
    while (isSame(lines[start - 1])) start--;
    const response = lines.slice(start).filter(isSame);
    const text = response.flatMap(({ row }) => row.text || []).join("\n\n");
    const toolUses = response.flatMap(({ row }) =>
      row.toolUses.map((use) => ({ ...use, input: byId.get(use.tool_use_id) ?? use.input })),
    );
    response[0]!.row = builtAnew({ role: "assistant", text, toolUses });
    for (const other of response.slice(1)) merged.add(other);
  }
  return lines.filter((line) => !merged.has(line));
}

function messagesOf(lines: readonly Line[]): ApiMessage[] {
  const messages: { role: string; content: JsonObject[] }[] = [];
  const add = (role: string, parts: readonly JsonObject[]): void => {
    if (parts.length > 0 && messages.at(-1)?.role !== role) messages.push({ role, content: [] });
    messages.at(-1)?.content.push(...parts);
  };
  for (const { row, own, notes } of lines) {
    const results = (row.toolResults ?? []).map(({ tool_use_id, text, isError }) => ({
      type: "tool_result",
      tool_use_id,
      content: text,
      is_error: isError,
    }));
    const words = row.text === "" || results.length > 0 ? [] : [{ type: "text", text: row.text }];
    const uses = row.toolUses.map(({ tool_use_id: id, tool: name, input }) => ({
      type: "tool_use",
      id,
      name,
      input,
    }));
    add(row.role, row.handle !== undefined && own.length > 0 ? own : [...results, ...words, ...uses]);
    add("user", notes);
  }
  return messages;
}

const isText = ({ type, content }: JsonObject): boolean =>
  type === "text" ||
  (type === "tool_result" && (!Array.isArray(content) || content.every((part: JsonObject) => isText(part))));

/** Undefined if the list does not fit the transcript, or if something that a built row cannot hold would be lost. */
export function unfoldList(
  listed: readonly ListedRow[],
  view: View,
  unfolding: Unfolding,
): Unfolded | undefined {
  const thinking = thinkingRows(listed, view, 0);
  const old = listed.flatMap((row) => (isSilent(row) ? [] : lineOf(row)));
  for (const line of old) if (thinking.has(line.row)) line.row = builtAnew(line.row);
  const keys = new Set(old.map(({ key }) => key));
  const going = new Set<unknown>(unfolding.rows.flatMap((row) => (row.kind === "goes" ? row.key : [])));
  const isGoing = (note: JsonObject): boolean => {
    const index = indexIn(asString(note.text) ?? "");
    return index !== undefined && unfolding.listings.includes(listingIdOf(index));
  };
  const fits = unfolding.rows.some((row) => row.kind !== "round" && keys.has(row.key));
  if (!fits || !shareOut(old, view)) return undefined;
  // An index that stayed would have its rounds put back a second time at the next cut.
  const holdsIndex = (part: JsonObject): boolean =>
    unfolding.listings.some((id) => wordsIn(part).includes(`[lagan:${id} index of`));
  if (old.some(({ notes }) => notes.some((note) => holdsIndex(note) && !isGoing(note)))) return undefined;
  const loose = loosenNotes(old, going, isGoing);
  if ([...loose].some(({ own, notes }) => ![...own, ...notes].every(isText))) return undefined;

  const before = new Map<unknown, Line[]>();
  const waiting: Line[] = [];
  for (const row of unfolding.rows) {
    if (row.kind === "round") waiting.push(...linesOfRound(row));
    else if (keys.has(row.key)) before.set(row.key, waiting.splice(0));
  }
  const lines: Line[] = [];
  const notes: string[] = [];
  const putBack = (text: string): void => {
    const last = lines.at(-1);
    const result = last?.row.handle === undefined ? last?.row.toolResults?.at(-1) : undefined;
    if (!result) return void notes.push(text);
    // This is where the client itself sends a note that follows a result.
    const toolResults = last!.row.toolResults!.with(-1, { ...result, text: `${result.text}\n\n${text}` });
    last!.row = { ...last!.row, toolResults };
  };
  let lost: string[] = [];
  for (const line of old) {
    // A round comes back just after its words, and before the notes that followed its results.
    const coming = before.get(line.key) ?? [];
    lines.push(...coming.slice(0, 2));
    for (const text of lost) putBack(text);
    lines.push(...coming.slice(2), ...(going.has(line.key) ? [] : [line]));
    lost = (loose.has(line) ? line.notes.splice(0) : [])
      .filter((note) => !isGoing(note) && !wordsIn(note).startsWith("<local-command-caveat>"))
      .map((note) => asString(note.text) ?? "")
      .map((text) => (text.startsWith(REMINDER_TAG) ? text : `${REMINDER_TAG}\n${text}\n</system-reminder>`))
      .filter((text) => !isThrowaway(text) && sentTextRole(text).hold !== "none");
    if (hasResults(line)) for (const text of lost.splice(0)) putBack(text);
  }
  lines.push(...waiting);
  for (const text of lost) putBack(text);

  const whole = withInputs(lines, unfolding);
  const rows = whole.map(({ row }) => row);
  const billed = { promptTokens: undefined, firstPromptTokens: undefined, prefixTokens: view.prefixTokens };
  return { rows, notes, view: viewOf(messagesOf(whole), view.conversation.model, billed, ownTextsOf(rows)) };
}
