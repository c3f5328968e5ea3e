// Puts back the rounds that lagan 0.1 folded, so that the usual cut can fold them again, into logs.
//
// A round is a response that called tools, with the results. To fold it is to move it out of the conversation and into
// lagan's store on disk. Today a fold leaves a log: a short account of the rounds, in their place.
//
// lagan 0.1 took the calls and results of old rounds out, left the words of those responses stranded where they were,
// and added one note, the index, which names a stored listing of all that it took (old-cuts.ts). So the store has each
// call's input and result, in order. It does not have the call's id, its place among the rounds that stayed, or the
// words that came with it. In the calls that stayed, 0.1 also replaced long strings with pointers: lines that name a
// stored text. Those strings are put back too.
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
export type SourceRow = { readonly key: string } &
  /** `midTurn` is set if the user sent it while a turn was running, so that it starts none. */
  (
    | { readonly kind: "prompt"; readonly text: string; readonly midTurn: boolean }
    | { readonly kind: "index"; readonly text: string }
    /** `calledTools` is what the API said of the whole response, if the row records that. */
    | {
        readonly kind: "response";
        readonly id: string;
        readonly parts: readonly ResponsePart[];
        readonly calledTools?: boolean;
      }
    /** `ids` names the call that each result answers. A result of several blocks repeats its id for each. */
    | { readonly kind: "results"; readonly ids: readonly string[] }
    /** Any other message. `opens` is set if it can start a turn, such as a background task's report. */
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
  /** Leaves out any result that is still a row. The client did not send such a result while its call was missing. */
  readonly answers: readonly ToolAnswer[];
}

/** A row that stays, one that goes, or a round that comes back. It is plain JSON. */
type UnfoldedRow = RestoredRound | { readonly kind: "stays" | "goes"; readonly key: string };

export interface Unfolding {
  /** The whole conversation, in its new order. */
  readonly rows: readonly UnfoldedRow[];
  /** The calls that stayed and had pointers in their inputs, with the texts put back. */
  readonly inputs: readonly ToolUse[];
  /** The ids of the listings whose indexes go. */
  readonly listings: readonly string[];
  /** The texts of the logs of stranded words, which the caller's cut must put in the store. */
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
 * inputs of calls are always replaced by their texts. Rounds come back only if `willFold`, which says that the coming
 * cut can fold them again. Every word stays, in order. An index stays if the store lacks its listing or any of
 * its calls.
 */
export function unfold(
  sourceRows: readonly SourceRow[],
  source: UnfoldSource,
  willFold: boolean,
): Unfolding | undefined {
  const { read } = source;
  const rebuilding: Rebuilding = { rows: [...sourceRows], gone: new Set(), source };
  const roughly = new RoughPlacer(rebuilding);
  const listings: string[] = [];

  /**
   * Puts back the rounds of one index, or returns false if the store lacks them. A fold could also take earlier indexes
   * out. Those are put back too, and since they have no row of their own, they share this one's `indexRow`.
   */
  const putBack = (indexText: string, indexRow: SourceRow): boolean => {
    const id = readListingId(indexText);
    if (listings.includes(id)) return true;
    const listing = readListing(read(id) ?? "");
    const rounds = readRounds(listing.rounds, id, read);
    if (!rounds) return false;
    listings.push(id);
    if (!placeExactly(rebuilding, rounds))
      roughly.assignToTurns(parseIndexTurns(indexText), rounds, indexRow);
    for (const earlierId of listing.indexes.toReversed()) {
      const earlierText = findOldIndex(read(earlierId) ?? "");
      if (earlierText) putBack(earlierText, indexRow);
    }
    return true;
  };
  // Undo the latest fold first. Exact placing lines the rows up with the conversation from before a fold, and that
  // still has the calls that later folds took, so those must be back already.
  for (const row of sourceRows.toReversed())
    if (willFold && row.kind === "index" && putBack(row.text, row)) rebuilding.gone.add(row);
  roughly.placeAll();

  const restore = (use: ToolUse): ToolUse => ({ ...use, input: restoreInput(use.input, read) });
  const inputs = sourceRows.flatMap(listToolUses).flatMap((use) => {
    const restored = restore(use);
    // `restoreInput` returns the same object if it put nothing back.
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
