// Tells the pointers and logs that a cut placed in a conversation from those that a text only quotes.
//
// A model can print another session's transcript, and a user can paste one. The content behind such a quotation is not
// this conversation's, so nothing may search, export or keep it on this conversation's account. What a cut placed shows
// by where it stands: a result's pointer repeats the name and subject of the very call that it answers, and a log has
// a seal made from that call's id.
import { parseJson } from "../../base/json.ts";
import type { ToolCall } from "../conversation/tools.ts";
import { parseFrame } from "../move/frame.ts";
import { readCallRecord } from "./call-record.ts";
import { unsaidLines } from "./log-text.ts";
import {
  findInputPointers,
  findListedIds,
  findOldIndex,
  readListingId,
  SHORTENED_RESULT,
} from "./old-cuts.ts";
import { labelCall, readSolePointerId } from "./pointer.ts";

/** An id, and what the text that names it says it is. Only `content` never names anything in turn. */
export interface PlacedId {
  readonly id: string;
  readonly as: "content" | "input" | "record" | "log" | "listing" | "index";
}

const LABELLED = /\[lagan:([0-9a-f]{12}) ([^\]\n]*)\]/g;
const PASTED = /^\[lagan:([0-9a-f]{12}) pasted, [^\]\n]*\]/gm;
const CLEARED_LOG = /\[lagan:([0-9a-f]{12}) a log that was cleared\]/g;
const IN_STORED_LOG = /^\[lagan:([0-9a-f]{12}) (call|log|attached|all that an earlier fold took)\]/;

const asContent = (id: string): PlacedId => ({ id, as: "content" });

const matchPlaced = (text: string, pattern: RegExp, as: PlacedId["as"]): PlacedId[] =>
  Array.from(text.matchAll(pattern), ([, id]) => ({ id: id!, as }));

/** The pointers that stand for a result of `call`, or for its images. */
export function placedInResult(text: string, call: Pick<ToolCall, "name" | "subject">): PlacedId[] {
  // Version 0.1.0 could make the command a pointer too, which leaves only the tool to go by.
  const opening = call.subject.includes("lagan:")
    ? `${labelCall({ ...call, subject: "" })} `
    : `${labelCall(call)}, `;
  const own = [...text.matchAll(LABELLED)].filter(([, , label]) => label!.startsWith(opening));
  return [...own.map(([, id]) => asContent(id!)), ...matchPlaced(text, SHORTENED_RESULT, "content")];
}

/** The pointers that stand for media that the user pasted. */
export const placedInPrompt = (text: string): PlacedId[] => matchPlaced(text, PASTED, "content");

/** The moved history that a summary is, if it is one. It is stored as a log is. */
export function placedInSummary(text: string): PlacedId[] {
  const frame = parseFrame(text);
  return frame ? [{ id: frame.id, as: "log" }] : [];
}

/** What a cut placed in a text that the client or lagan added to the conversation. */
export function placedInNote(text: string): PlacedId[] {
  const index = findOldIndex(text);
  if (index) return [{ id: readListingId(index), as: "listing" }];
  const id = readSolePointerId(text);
  if (id) return [asContent(id)];
  return [...placedInPrompt(text), ...matchPlaced(text, CLEARED_LOG, "log")];
}

/** The pointers in a call's input, where only version 0.1.0 put them. */
export const placedInInput = (input: unknown): PlacedId[] =>
  findInputPointers(input).map(({ id }) => asContent(id));

function namedByRecord(text: string, read: (id: string) => string): PlacedId[] {
  const record = readCallRecord(text);
  if (!record) return [];
  const { tool: name, subject, input, results, notes } = record;
  return [
    ...(input === undefined ? [] : [{ id: input, as: "input" } as const]),
    ...[...results, ...notes].map(asContent),
    ...results.flatMap((id) => placedInResult(read(id), { name, subject })),
    ...notes.flatMap((id) => placedInNote(read(id))),
  ];
}

function namedByLog(text: string): PlacedId[] {
  return unsaidLines(text).flatMap((line): PlacedId[] => {
    const [, id, word] = IN_STORED_LOG.exec(line) ?? [];
    if (id === undefined) return [];
    if (word === "attached") return [asContent(id)];
    if (word === "call") return [{ id, as: "record" }];
    return [{ id, as: word === "log" ? "log" : "listing" }];
  });
}

/** What a stored text names in turn. `read` gives a stored text by its id, or an empty one. */
export function listNamedIds({ id, as }: PlacedId, read: (id: string) => string): PlacedId[] {
  if (as === "content") return [];
  const text = read(id);
  if (as === "input") return text.includes("[lagan:") ? placedInInput(parseJson(text)) : [];
  if (as === "index") return placedInNote(text);
  if (as === "record") return namedByRecord(text, read);
  return as === "log" ? namedByLog(text) : findListedIds(text);
}
