// What is stored about each tool call that a cut touches. The id on a line of a log is that of its call's record,
// so one recall gives the call with its result. Records also say where a piece came from when a pattern finds it.
import { asArray, asCount, asObject, asString, parseJson } from "../../base/json.ts";
import { changesFile, type ToolCall } from "../conversation/tools.ts";
import { findPointerIds } from "./pointer.ts";

/** A text that names other pieces of the same cut before they have ids. A number is such a piece's position. */
export type Template = readonly (string | number)[];

export interface CallRecord<Id = string> {
  readonly tool: string;
  /** A few words on what the call was about. */
  readonly subject: string;
  /** The file that it read or changed, as the model named it. */
  readonly file?: string | undefined;
  /** The number of the prompt that it answered, from 1, counted since the client's last summary. */
  readonly turn: number;
  /** The call's input, stored as JSON. Absent if the call itself stayed in the window. */
  readonly input?: Id | undefined;
  /** One for each part of the result that was taken out. A part may be the pointer that an earlier cut left. */
  readonly results: readonly Id[];
  /** What the client had attached to the round, such as a hook's output. */
  readonly notes: readonly Id[];
}

/** The fields of a record that come from the call itself. */
export const identifyCall = (call: ToolCall): Pick<CallRecord, "tool" | "subject" | "file"> => ({
  tool: call.name,
  subject: call.subject,
  file: call.family === "Read" || changesFile(call) ? call.target : undefined,
});

const OPENING = '{"lagan-call":1,';

/** A record's JSON. Ids are spelled as pointers, which is how `gc`, `export` and `delete` follow one piece to the next. */
export function recordTemplate(record: CallRecord<number>): Template {
  const { tool, subject, file, turn, input, results, notes } = record;
  const template: (string | number)[] = [
    OPENING + JSON.stringify({ tool, subject, file, turn }).slice(1, -1),
  ];
  const addList = (name: string, pieces: readonly number[]): void => {
    template.push(`,"${name}":[`);
    pieces.forEach((piece, i) => template.push(i > 0 ? ',"[lagan:' : '"[lagan:', piece, ' piece]"'));
    template.push("]");
  };
  addList("input", input === undefined ? [] : [input]);
  addList("results", results);
  addList("notes", notes);
  template.push("}");
  return template;
}

/** Parses a stored record. Undefined for any stored text that is not a record. */
export function readCallRecord(text: string): CallRecord | undefined {
  const record = text.startsWith(OPENING) ? asObject(parseJson(text)) : undefined;
  if (!record) return undefined;
  const readIds = (list: unknown): string[] => asArray(list).flatMap((each) => findPointerIds(String(each)));
  return {
    tool: asString(record.tool) ?? "",
    subject: asString(record.subject) ?? "",
    file: asString(record.file),
    turn: asCount(record.turn),
    input: readIds(record.input)[0],
    results: readIds(record.results),
    notes: readIds(record.notes),
  };
}
