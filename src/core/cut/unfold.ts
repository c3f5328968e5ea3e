// Puts back the rounds that lagan 0.1 folded, so that the usual cut can fold them again, into logs.
//
// A round is a response that called tools, with the results. lagan 0.1 took the calls and results of old rounds out,
// left the words of those responses stranded where they were, and added one note, the index, which names a stored
// listing of all that it took (old-cuts.ts). So the store has each call's input and result, in order. It does not have
// the call's id, its place among the rounds that stayed, or the words that came with it.
//
// For each index, `unfold` reads the rounds from the store (unfold-rounds.ts) and places them in one of two ways:
//
// - Exactly (unfold-exactly.ts), if the conversation from before the fold still exists, as it usually does: earlier in
//   the same file, or as the source of a fork. Each response then comes back just as it was made.
// - Roughly (unfold-roughly.ts) otherwise. The calls come back with made-up ids in the turn that the index names, and
//   the stranded words go into a log that says that their place is not known.
//
// Nothing is written here. The caller gets the rows in their new order, each marked as staying, going or coming back.
import type { JsonObject } from "../../base/json.ts";
import type { TemplatePiece } from "./edits.ts";
import {
  findOldIndex,
  readListingId,
  readListing,
  restoreInput,
  parseIndexTurns,
  type ReadStored,
} from "./old-cuts.ts";
import { placeExactly } from "./unfold-exactly.ts";
import { RoughPlacer } from "./unfold-roughly.ts";
import { isToolUse, listToolUses, readRounds, type Rebuilding } from "./unfold-rounds.ts";

export interface ToolUse {
  readonly id: string;
  readonly name: string;
  readonly input: JsonObject;
}

/** One block of a response, other than thinking: words, or a call. */
export type ResponsePart = string | ToolUse;

/** One row of a conversation. `key` is the caller's name for it. */
export type SourceRow = { readonly key: string } & (
  | { readonly kind: "prompt"; readonly text: string; readonly midTurn: boolean }
  | { readonly kind: "index"; readonly text: string }
  /** `calledTools` is what the API said of the whole response, if the row records that. */
  | {
      readonly kind: "response";
      readonly id: string;
      readonly parts: readonly ResponsePart[];
      readonly calledTools?: boolean;
    }
  /** The call's id for each part of each result. */
  | { readonly kind: "results"; readonly ids: readonly string[] }
  /** `opens` is set for a message that can start a turn, such as a background task's report. */
  | { readonly kind: "note"; readonly opens: boolean }
);

export interface ToolAnswer {
  readonly id: string;
  readonly text: string;
  readonly isError: boolean;
}

/** A round that comes back: its response, and the results. */
export interface RestoredRound {
  readonly kind: "round";
  readonly id: string;
  readonly parts: readonly ResponsePart[];
  /** None if the conversation still has the results, which were not being sent for want of their calls. */
  readonly answers: readonly ToolAnswer[];
}

/** A row that stays, one that goes, or a round that comes back. It is plain JSON. */
type UnfoldedRow = RestoredRound | { readonly kind: "stays" | "goes"; readonly key: string };

export interface Unfolding {
  /** The whole conversation, in its new order. */
  readonly rows: readonly UnfoldedRow[];
  /** The calls that stayed, with the strings of their inputs put back. */
  readonly inputs: readonly ToolUse[];
  /** The ids of the listings whose indexes go. */
  readonly listings: readonly string[];
  /** The stored copies of the logs of stranded words, which the cut must store. */
  readonly logs: readonly TemplatePiece[];
}

export interface UnfoldSource {
  readonly read: ReadStored;
  /** The id that a text will have in the store. */
  readonly idOf: (text: string) => string;
  /** Conversations that this one may have been folded from, likeliest first. */
  readonly originals: () => Iterable<readonly SourceRow[]>;
}

/**
 * Works out what to put back into a conversation that lagan 0.1 cut. Undefined if there is nothing. Pointers in the
 * inputs of calls are always replaced by their texts, and rounds come back only if the coming cut `folds`. Every word
 * stays, in order. An index stays if the store lacks its listing or any of its calls.
 */
export function unfold(
  entries: readonly SourceRow[],
  source: UnfoldSource,
  folds: boolean,
): Unfolding | undefined {
  const { read } = source;
  const rebuilding: Rebuilding = { rows: [...entries], gone: new Set(), source };
  const roughly = new RoughPlacer(rebuilding);
  const listings: string[] = [];

  /** Returns false if the rounds of this index cannot come back. `row` is where it, or the index that took it, stands. */
  const putBack = (index: string, row: SourceRow): boolean => {
    const id = readListingId(index);
    if (listings.includes(id)) return true;
    const listing = readListing(read(id) ?? "");
    const rounds = readRounds(listing.rounds, id, read);
    if (!rounds) return false;
    listings.push(id);
    if (!placeExactly(rebuilding, rounds)) roughly.assignToTurns(parseIndexTurns(index), rounds, row);
    for (const earlier of listing.indexes.toReversed()) {
      const text = findOldIndex(read(earlier) ?? "");
      if (text) putBack(text, row);
    }
    return true;
  };
  // The latest comes first, since the conversation before a fold has the calls that only a later fold took.
  for (const entry of entries.toReversed())
    if (folds && entry.kind === "index" && putBack(entry.text, entry)) rebuilding.gone.add(entry);
  roughly.placeAll();

  const restore = (use: ToolUse): ToolUse => ({ ...use, input: restoreInput(use.input, read) });
  const inputs = entries.flatMap(listToolUses).flatMap((use) => {
    const restored = restore(use);
    return restored.input === use.input ? [] : restored;
  });
  const rows = rebuilding.rows.map((row): UnfoldedRow => {
    if (row.kind !== "round") return { kind: rebuilding.gone.has(row) ? "goes" : "stays", key: row.key };
    return { ...row, parts: row.parts.map((part) => (isToolUse(part) ? restore(part) : part)) };
  });
  return inputs.length + listings.length > 0 ? { rows, inputs, listings, logs: roughly.logs } : undefined;
}

/** A round's response and its results, as the content of two API messages. */
export function contentOfRound({ parts, answers }: RestoredRound): {
  response: JsonObject[];
  results: JsonObject[];
} {
  return {
    response: parts.map((part) =>
      isToolUse(part) ? { type: "tool_use", ...part } : { type: "text", text: part },
    ),
    results: answers.map(({ id, text, isError }) => ({
      type: "tool_result",
      tool_use_id: id,
      content: text,
      ...(isError && { is_error: true }),
    })),
  };
}
