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
import { asObject, eachString, withValueAt, type JsonObject } from "../../base/json.ts";
import { headline } from "../../base/text.ts";
import type { Block } from "../conversation/conversation.ts";
import { CALL_INPUT, soleIdIn } from "./pointer.ts";

/** The label of a block that is an index, and the line that ends one. */
export const INDEX = "index of folded calls";
export const INDEX_END = "[lagan: end of index]";
/** The client puts a line of its own before a plugin's note. */
const WHOLE_INDEX =
  /^(?:<system-reminder>\n)?(?:[^\n[]{0,200}\s)?(\[lagan:[0-9a-f]{12} index of [^\n]*\n[^<]*\n\[lagan: end of index\])\s*(?:<\/system-reminder>\s*)?$/;

/** The index, if the text is one and holds nothing else. */
export function indexIn(text: string): string | undefined {
  return text.includes(INDEX_END, text.length - 60) ? WHOLE_INDEX.exec(text)?.[1] : undefined;
}

export const isInputPointer = ({ kind, form }: Block): boolean =>
  kind === "input" && (form === "pointer" || form === "guide");

/** Whether a cut of a conversation with these blocks has anything of lagan 0.1's to put back first. */
export const hasOldCuts = (blocks: readonly Block[], folds: boolean): boolean =>
  blocks.some((block) => isInputPointer(block) || (folds && block.label === INDEX));

/** Gives a stored text by its id. Undefined for media, and for what the store lacks. */
export type ReadStored = (id: string) => string | undefined;

/** The string that a pointer in the field `label` of an input stands for. */
export function inputBehind(pointer: string, label: string, read: ReadStored): string | undefined {
  const id = soleIdIn(pointer);
  // lagan's own names its field, unless that is a command. Any other is one that the model really wrote.
  const isOwn = label === "command" || pointer.startsWith(`[lagan:${id} ${label}, `);
  return id && isOwn ? read(id) : undefined;
}

/** The input as the model wrote it. It is the same object if there was nothing to put back. */
export function restoredInput(input: JsonObject, read: ReadStored): JsonObject {
  let restored = input;
  eachString(input, [], (text, path) => {
    const label = String(path.findLast((key) => typeof key === "string"));
    const original = text.startsWith("[lagan:") ? inputBehind(text, label, read) : undefined;
    if (original !== undefined) restored = asObject(withValueAt(restored, path, original))!;
  });
  return restored;
}

export interface IndexTurn {
  /** The line that names its prompt, to compare with `headingFor`. */
  readonly heading: string;
  calls: number;
}

export const NO_PROMPT = "Earlier:";

export function headingFor(prompt: string): string {
  const words = headline(prompt, 40).replace(/[<[]/g, "(").replace(/[>\]]/g, ")").replaceAll('"', "'");
  return `After the prompt "${words}":`;
}

export const listingIdOf = (index: string): string => /\[lagan:([0-9a-f]{12})/.exec(index)![1]!;

export function turnsOf(index: string): IndexTurn[] {
  const turns: IndexTurn[] = [];
  for (const line of index.split("\n").slice(1, -1)) {
    const turn = turns.at(-1);
    if (line === NO_PROMPT || line.startsWith('After the prompt "')) turns.push({ heading: line, calls: 0 });
    else if (turn) turn.calls += Number(/ x(\d+)(?: failed|, \d+ failed)?(?: \w{8})?$/.exec(line)?.[1] ?? 1);
  }
  return turns;
}

/** One line of a listing. */
export interface Listed {
  readonly id: string;
  readonly pointer: string;
  /** The tool and its subject, clipped. */
  readonly what: string;
  readonly isError: boolean;
}

export interface ListedRound {
  readonly calls: Listed[];
  /** One for each part of a result, in the order in which the results came. */
  readonly results: Listed[];
}

const LISTED = /^\[lagan:([0-9a-f]{12}) (.*?), (error, )?([^,]*|[\d,]+ lines)\]$/;

/** A result is described as its call is, except that an MCP tool loses its prefix, so less is clipped. */
export function describesResultOf(call: Listed, { what }: Listed): boolean {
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
    } else if (what === INDEX) indexes.push(id);
    else if (round?.calls.some((call) => describesResultOf(call, listed))) round.results.push(listed);
  }
  return { rounds, indexes };
}
