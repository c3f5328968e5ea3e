// What the two ways of unfolding share (see unfold.ts): the conversation that is being rebuilt, and the rounds that
// lagan 0.1 folded, as the store has them.
import { asObject, parseJson } from "../../base/json.ts";
import { mayAnswer, type ListingLine, type ListedRound, type ReadStored } from "./old-cuts.ts";
import type { SourceRow, ResponsePart, RestoredRound, ToolAnswer, ToolUse, UnfoldSource } from "./unfold.ts";

/** A row that the conversation had, or a round that has been put back. */
export type RebuiltRow = SourceRow | RestoredRound;

export interface Rebuilding {
  /** Rounds are inserted here. No row is ever removed. */
  readonly rows: RebuiltRow[];
  /** The rows that are to go: indexes, and stranded words that have come back as part of a round or a log. */
  readonly gone: Set<RebuiltRow>;
  readonly source: UnfoldSource;
}

export const isToolUse = (part: ResponsePart): part is ToolUse => typeof part !== "string";
export const listParts = (row: RebuiltRow): readonly ResponsePart[] => ("parts" in row ? row.parts : []);
export const listToolUses = (row: RebuiltRow): ToolUse[] => listParts(row).filter(isToolUse);
export const listWords = (row: RebuiltRow): string[] =>
  listParts(row).filter((part): part is string => !isToolUse(part) && part.trim() !== "");
export const startsStep = ({ kind }: RebuiltRow): boolean => /^(?:response|round|prompt)$/.test(kind);

/** A listing's round with its calls' inputs, and ids that are made up. */
export interface StoredRound extends ListedRound {
  readonly uses: readonly ToolUse[];
}

/** Fetches the inputs of the rounds of the listing `id`. Undefined if any call lacks its input or its result. */
export function readRounds(
  rounds: readonly ListedRound[],
  id: string,
  read: ReadStored,
): StoredRound[] | undefined {
  const stored = rounds.map((round, i) => {
    const uses = round.calls.flatMap((call, j) => {
      const input = asObject(parseJson(read(call.id) ?? ""));
      return input ? { id: `toolu_lagan_${id}_${i}_${j}`, name: /^[\w.-]*/.exec(call.what)![0], input } : [];
    });
    return { ...round, uses };
  });
  const isWhole = ({ uses, calls, results }: StoredRound): boolean =>
    uses.length === calls.length && results.length >= calls.length;
  return stored.length > 0 && stored.every(isWhole) ? stored : undefined;
}

/** For each result, the id of the first unanswered call that it describes. One more is a further part of the last. */
function guessOwners({ calls, results, uses }: StoredRound): string[] {
  const answered = new Set<ListingLine>();
  return results.map((result) => {
    const alike = calls.filter((call) => mayAnswer(call, result));
    const call = alike.find((each) => !answered.has(each)) ?? alike.at(-1)!;
    answered.add(call);
    return uses[calls.indexOf(call)]!.id;
  });
}

/**
 * Fetches the result of each call of a round. `knownOwners` has the call's id for each listed result, if the original
 * conversation tells that. Media, and whatever the store has lost, come back as pointers.
 */
export function readAnswers(
  round: StoredRound,
  read: ReadStored,
  knownOwners: readonly string[] = [],
): ToolAnswer[] {
  const owners = knownOwners.length === round.results.length ? knownOwners : guessOwners(round);
  return round.uses.map(({ id }) => {
    const parts = round.results.filter((_, i) => owners[i] === id);
    const text = parts.map((part) => read(part.id) ?? part.pointer).join("\n");
    return { id, text, isError: parts.some(({ isError }) => isError) };
  });
}
