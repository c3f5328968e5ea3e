// Tells the pointers and logs that a cut placed in a conversation from those that a text only quotes.
//
// A model can print another session's transcript, and a user can paste one. The content behind such a quotation is not
// this conversation's, so nothing may search, export or keep it on this conversation's account. What a cut placed shows
// by where it stands: a result's pointer repeats the name and subject of the very call that it answers, and a log has
// a seal made from that call's id.
import { eachString, parseJson } from "../../base/json.ts";
import { frameIn } from "../move/frame.ts";
import { readCallRecord } from "./call-record.ts";
import { unsaidLines } from "./log-text.ts";
import { INDEX, indexIn, listingIdOf } from "./old-cuts.ts";
import { CALL_INPUT, labelOfCall, soleIdIn } from "./pointer.ts";

/** An id, and what the text that names it says it is. Only `content` never names anything in turn. */
export interface Placed {
  readonly id: string;
  readonly as: "content" | "input" | "record" | "log" | "listing" | "index";
}

export interface NamedCall {
  readonly name: string;
  readonly subject: string;
}

const LABELLED = /\[lagan:([0-9a-f]{12}) ([^\]\n]*)\]/g;
const PASTED = /^\[lagan:([0-9a-f]{12}) pasted, [^\]\n]*\]/gm;
const CLEARED_LOG = /\[lagan:([0-9a-f]{12}) a log that was cleared\]/g;
/** Version 0.1.0 ended a result that it shortened with one of these. They name no call, so only their place tells. */
const SHORTENED =
  /(?<=^|\n)\[lagan:([0-9a-f]{12}) (?:the raw output, with|exactly the same output as) [^\]\n]*\](?=\s*(?:$|<system-reminder>))/g;
const IN_STORED_LOG = /^\[lagan:([0-9a-f]{12}) (call|log|attached|all that an earlier fold took)\]/;

const matched = (text: string, pattern: RegExp, as: Placed["as"]): Placed[] =>
  Array.from(text.matchAll(pattern), ([, id]) => ({ id: id!, as }));

/** The pointers that stand for a result of `call`, or for its images. */
export function placedInResult(text: string, call: NamedCall): Placed[] {
  // Version 0.1.0 could make the command a pointer too, which leaves only the tool to go by.
  const opening = call.subject.includes("lagan:")
    ? `${labelOfCall({ ...call, subject: "" })} `
    : `${labelOfCall(call)}, `;
  const own = [...text.matchAll(LABELLED)].filter(([, , label]) => label!.startsWith(opening));
  return [
    ...own.map(([, id]) => ({ id: id!, as: "content" }) as const),
    ...matched(text, SHORTENED, "content"),
  ];
}

export const placedInPrompt = (text: string): Placed[] => matched(text, PASTED, "content");

/** A moved history is stored as a log is. */
export function placedInSummary(text: string): Placed[] {
  const frame = frameIn(text);
  return frame ? [{ id: frame.id, as: "log" }] : [];
}

/** In a text that the client or lagan added to the conversation. */
export function placedInNote(text: string): Placed[] {
  const index = indexIn(text);
  if (index) return [{ id: listingIdOf(index), as: "listing" }];
  const id = soleIdIn(text);
  if (id) return [{ id, as: "content" }];
  return [...placedInPrompt(text), ...matched(text, CLEARED_LOG, "log")];
}

/** Version 0.1.0 replaced whole strings of an input with pointers. Each names its field, unless that is a command. */
export function placedInInput(input: unknown): Placed[] {
  const placed: Placed[] = [];
  eachString(input, [], (text, path) => {
    const id = text.startsWith("[lagan:") ? soleIdIn(text) : undefined;
    const field = String(path.findLast((key) => typeof key === "string"));
    if (id && (field === "command" || text.startsWith(`[lagan:${id} ${field}, `)))
      placed.push({ id, as: "content" });
  });
  return placed;
}

function namedByRecord(text: string, read: (id: string) => string): Placed[] {
  const record = readCallRecord(text);
  if (!record) return [];
  const { tool: name, subject, input, results, notes } = record;
  return [
    ...(input === undefined ? [] : [{ id: input, as: "input" } as const]),
    ...[...results, ...notes].map((id) => ({ id, as: "content" }) as const),
    ...results.flatMap((id) => placedInResult(read(id), { name, subject })),
    ...notes.flatMap((id) => placedInNote(read(id))),
  ];
}

function namedByLog(text: string): Placed[] {
  return unsaidLines(text).flatMap((line): Placed[] => {
    const [, id, word] = IN_STORED_LOG.exec(line) ?? [];
    if (id === undefined) return [];
    if (word === "attached") return [{ id, as: "content" }];
    return [{ id, as: word === "call" ? "record" : word === "log" ? "log" : "listing" }];
  });
}

function namedByListing(text: string): Placed[] {
  return Array.from(text.matchAll(/^\[lagan:([0-9a-f]{12}) ([^\]\n]*)\]/gm), ([, id, label = ""]) => ({
    id: id!,
    as: label.endsWith(CALL_INPUT) ? "input" : label.startsWith(`${INDEX}, `) ? "index" : "content",
  }));
}

/** What a stored text names in turn. `read` gives a stored text by its id, or an empty one. */
export function namedBy({ id, as }: Placed, read: (id: string) => string): Placed[] {
  if (as === "content") return [];
  const text = read(id);
  if (as === "input") return text.includes("[lagan:") ? placedInInput(parseJson(text)) : [];
  if (as === "index") return placedInNote(text);
  if (as === "record") return namedByRecord(text, read);
  return as === "log" ? namedByLog(text) : namedByListing(text);
}
