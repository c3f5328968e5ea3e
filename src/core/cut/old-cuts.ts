// What lagan 0.1 wrote into conversations, which later versions read and never write.
//
// Its fold took old calls and results out, left the model's words where they were, and added one note, the index:
//
//   [lagan:9f2c41d07be3 index of 3 tool calls] Not from the user. ...
//   After the prompt "Find out why the import is slow.":
//   read "src/import.ts" x2 5e2a8ebe
//   ran "node profile.js" failed
//   [lagan: end of index]
//
// The id on the first line is that of the listing, a stored text with a pointer for each folded block, in order.
// It also replaced long strings in the inputs of the calls that stayed with pointers.
import {
  asObject,
  eachString,
  fieldName,
  withValueAt,
  type JsonObject,
  type JsonPath,
} from "../../base/json.ts";
import { headline } from "../../base/text.ts";
import type { Block } from "../conversation/conversation.ts";
import { CALL_INPUT, readSolePointerId } from "./pointer.ts";

/** The label of a block that is an index. */
export const OLD_INDEX_LABEL = "index of folded calls";
/** The line that ends an index. */
export const OLD_INDEX_END = "[lagan: end of index]";
/** The source of a pattern for the start of an id, with which a line of an index can end. */
export const OLD_INDEX_LINE_ID = "(?<= )[0-9a-f]{8}(?=$|[ ;,])";
/** The client puts a line of its own before a plugin's note. */
const WHOLE_INDEX =
  /^(?:<system-reminder>\n)?(?:[^\n[]{0,200}\s)?(\[lagan:[0-9a-f]{12} index of [^\n]*\n[^<]*\n\[lagan: end of index\])\s*(?:<\/system-reminder>\s*)?$/;

/** The index, if the text is one and holds nothing else. */
export function findOldIndex(text: string): string | undefined {
  return text.includes(OLD_INDEX_END, text.length - 60) ? WHOLE_INDEX.exec(text)?.[1] : undefined;
}

/** The ids of the listings of all the indexes in a text, which may hold other things too. */
export const findListingIds = (text: string): string[] =>
  Array.from(text.matchAll(/\[lagan:([0-9a-f]{12}) index of/g), ([, id]) => id!);

/** Whether a block is a pointer inside a call's input, where only lagan 0.1 put them. */
export const isInputPointer = ({ kind, form }: Block): boolean =>
  kind === "input" && (form === "pointer" || form === "guide");

/** Whether a cut of a conversation with these blocks has anything of lagan 0.1's to put back first. */
export const hasOldCuts = (blocks: readonly Block[], folds: boolean): boolean =>
  blocks.some((block) => isInputPointer(block) || (folds && block.label === OLD_INDEX_LABEL));

/** Gives a stored text by its id. Undefined for media, and for what the store lacks. */
export type ReadStored = (id: string) => string | undefined;

/** The id in a pointer that lagan 0.1 left in this field of an input. Undefined for any other text. */
function findInputPointerId(text: string, field: string): string | undefined {
  const id = text.startsWith("[lagan:") ? readSolePointerId(text) : undefined;
  // lagan's own names its field, unless that is a command. Any other is one that the model really wrote.
  return field === "command" || text.startsWith(`[lagan:${id} ${field}, `) ? id : undefined;
}

/** The pointers that lagan 0.1 left in a call's input, each with its place. */
export function findInputPointers(input: unknown): { id: string; path: JsonPath }[] {
  const found: { id: string; path: JsonPath }[] = [];
  eachString(input, [], (text, path) => {
    const id = findInputPointerId(text, fieldName(path));
    if (id) found.push({ id, path: [...path] });
  });
  return found;
}

/** The string that a pointer in this field of an input stands for. Undefined if it is no such pointer, or is lost. */
export function readCutInput(pointer: string, field: string, read: ReadStored): string | undefined {
  const id = findInputPointerId(pointer, field);
  return id && read(id);
}

/** The input as the model wrote it. It is the same object if there was nothing to put back. */
export function restoreInput(input: JsonObject, read: ReadStored): JsonObject {
  let restored = input;
  for (const { id, path } of findInputPointers(input)) {
    const original = read(id);
    if (original !== undefined) restored = asObject(withValueAt(restored, path, original))!;
  }
  return restored;
}

/** It ended a result that it had shortened with one of these. They name no call, so only their place tells. */
export const SHORTENED_RESULT =
  /(?<=^|\n)\[lagan:([0-9a-f]{12}) (?:the raw output, with|exactly the same output as) [^\]\n]*\](?=\s*(?:$|<system-reminder>))/g;

/** The calls that an index lists under one prompt. */
export interface IndexTurn {
  /** The line that names its prompt, to compare with `formatTurnHeading`. */
  readonly heading: string;
  calls: number;
}

/** The heading of the calls that came before any prompt. */
export const NO_PROMPT = "Earlier:";

/** The line by which an index names this prompt. */
export function formatTurnHeading(prompt: string): string {
  const words = headline(prompt, 40).replace(/[<[]/g, "(").replace(/[>\]]/g, ")").replaceAll('"', "'");
  return `After the prompt "${words}":`;
}

/** The id of an index's listing. */
export const readListingId = (index: string): string => findListingIds(index)[0]!;

/** The turns that an index tells of, in order. A line that ends in `x2` counts as two calls. */
export function parseIndexTurns(index: string): IndexTurn[] {
  const turns: IndexTurn[] = [];
  for (const line of index.split("\n").slice(1, -1)) {
    const turn = turns.at(-1);
    if (line === NO_PROMPT || line.startsWith('After the prompt "')) turns.push({ heading: line, calls: 0 });
    else if (turn) turn.calls += Number(/ x(\d+)(?: failed|, \d+ failed)?(?: \w{8})?$/.exec(line)?.[1] ?? 1);
  }
  return turns;
}

/** Every id in a listing, with what it stands for: a call's input, an earlier index, or any other content. */
export function findListedIds(listing: string): { id: string; as: "input" | "index" | "content" }[] {
  return Array.from(listing.matchAll(/^\[lagan:([0-9a-f]{12}) ([^\]\n]*)\]/gm), ([, id = "", label = ""]) => {
    if (label.endsWith(CALL_INPUT)) return { id, as: "input" };
    return { id, as: label.startsWith(`${OLD_INDEX_LABEL}, `) ? "index" : "content" };
  });
}

/** One line of a listing. */
export interface ListingLine {
  readonly id: string;
  readonly pointer: string;
  /** The tool and its subject, clipped. */
  readonly what: string;
  readonly isError: boolean;
}

export interface ListedRound {
  readonly calls: ListingLine[];
  /** One for each part of a result, in the order in which the results came. */
  readonly results: ListingLine[];
}

const LISTED = /^\[lagan:([0-9a-f]{12}) (.*?), (error, )?([^,]*|[\d,]+ lines)\]$/;

/** Whether a listed result may answer `call`. It is described as its call is, except that an MCP tool loses its prefix, so less is clipped. */
export function mayAnswer(call: ListingLine, { what }: ListingLine): boolean {
  const own = call.what.replace(/^mcp__\S*__/, "");
  return own === what || (own !== call.what && own.endsWith("…") && what.startsWith(own.slice(0, -1)));
}

/**
 * The rounds of a listing, and the ids of the earlier indexes that it folded. Long inputs and notes are left out.
 * A response whose first calls were answered before its next was written reads as several rounds.
 */
export function readListing(listing: string): { rounds: ListedRound[]; indexes: string[] } {
  const rounds: ListedRound[] = [];
  const indexes: string[] = [];
  for (const pointer of listing.split("\n")) {
    const [, id, what = "", error, size] = LISTED.exec(pointer) ?? [];
    if (id === undefined) continue;
    const listed = { id, pointer, what, isError: error !== undefined };
    const round = rounds.at(-1);
    if (size === CALL_INPUT) {
      if (round && round.results.length < round.calls.length) round.calls.push(listed);
      else rounds.push({ calls: [listed], results: [] });
    } else if (what === OLD_INDEX_LABEL) indexes.push(id);
    else if (round?.calls.some((call) => mayAnswer(call, listed))) round.results.push(listed);
  }
  return { rounds, indexes };
}
