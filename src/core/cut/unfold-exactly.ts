// Puts folded rounds back just where they were, by the original: the conversation from before the fold (see unfold.ts).
//
// The fold took no prompt and no words, and left some calls, so those are in both conversations and show how they line
// up. The original is walked response by response, while a cursor moves forward through today's rows. A response
// whose calls are missing from the rows, and have the inputs of the next stored calls, is a folded round. It comes back
// at the cursor with its own ids and words, and the rows that held its stranded words go.
import {
  listToolUses,
  listWords,
  readAnswers,
  startsStep,
  type Rebuilding,
  type RebuiltRow,
  type StoredRound,
} from "./unfold-rounds.ts";
import type { SourceRow, RestoredRound, ToolUse } from "./unfold.ts";

/** A client writes a row for each block of a response. This joins them, at the place of the first. */
function joinResponses(entries: readonly SourceRow[]): SourceRow[] {
  const joined: SourceRow[] = [];
  let lastAt = -1;
  for (const entry of entries) {
    const last = joined[lastAt];
    if (entry.kind === "response" && last?.kind === "response" && last.id === entry.id) {
      joined[lastAt] = { ...last, parts: [...last.parts, ...entry.parts] };
    } else {
      if (entry.kind === "response") lastAt = joined.length;
      joined.push(entry);
    }
  }
  return joined;
}

/** The first rounds that have `count` calls between them. A listing can show one response as several rounds. */
function takeCalls(rounds: readonly StoredRound[], count: number): StoredRound[] {
  const last = rounds.findIndex(({ calls }) => (count -= calls.length) <= 0);
  return rounds.slice(0, last + 1);
}

const formatInputs = (uses: readonly ToolUse[]): string => JSON.stringify(uses.map(({ input }) => input));

/** Changes nothing, and returns false, unless `original` has every one of the rounds. */
function placeByOriginal(
  { rows, gone, source }: Rebuilding,
  rounds: readonly StoredRound[],
  original: readonly SourceRow[],
): boolean {
  const callRows = new Map(rows.flatMap((row, i) => listToolUses(row).map(({ id }) => [id, i])));
  const resultRows = new Map(rows.flatMap((row, i) => (row.kind === "results" ? [[row.ids[0], i]] : [])));
  const resultIds = original.flatMap((entry) => (entry.kind === "results" ? entry.ids : []));
  const unplaced = [...rounds];
  const insertions: { at: number; round: RestoredRound }[] = [];
  const stranded: RebuiltRow[] = [];
  let cursor = 0;

  /** Finds the next row that matches, and moves the cursor past it. */
  const seek = (matches: (row: RebuiltRow) => boolean): RebuiltRow | undefined => {
    const at = rows.findIndex((row, i) => i >= cursor && !gone.has(row) && matches(row));
    if (at >= 0) cursor = at + 1;
    return rows[at];
  };
  /** The rows that hold a response's words, with undefined for any words that are not found. */
  const seekWords = (response: SourceRow): (RebuiltRow | undefined)[] => {
    const found: (RebuiltRow | undefined)[] = [];
    for (const words of listWords(response)) {
      const holdsWords = (row: RebuiltRow | undefined): boolean =>
        row !== undefined && listWords(row).includes(words);
      if (!holdsWords(found.at(-1))) found.push(seek(holdsWords));
    }
    return found;
  };

  for (const entry of joinResponses(original)) {
    if (unplaced.length === 0) break;
    if (entry.kind === "prompt") seek((row) => row.kind === "prompt" && row.text === entry.text);
    if (entry.kind !== "response") continue;
    const uses = listToolUses(entry);
    const stayed = uses.flatMap(({ id }) => callRows.get(id) ?? []);
    if (stayed.length > 0) {
      cursor = Math.max(cursor, Math.max(...stayed) + 1);
      continue;
    }
    const said = seekWords(entry);
    const taken = takeCalls(unplaced, uses.length);
    if (uses.length === 0 || formatInputs(uses) !== formatInputs(taken.flatMap((round) => round.uses)))
      continue;
    if (said.some((row) => row?.kind !== "response" || listToolUses(row).length > 0)) return false;
    // A response can also have rows of nothing but white space.
    stranded.push(
      ...(said as RebuiltRow[]),
      ...rows.filter((row) => row.kind === "response" && row.id === entry.id),
    );

    // The round goes before any of its results that stayed. Without those or words, it goes where the next step starts.
    const orphans = uses.flatMap(({ id }) => resultRows.get(id) ?? []);
    if (orphans.length > 0) cursor = Math.min(...orphans);
    else if (said.length === 0) while (cursor < rows.length && !startsStep(rows[cursor]!)) cursor++;

    const calls = taken.flatMap((round) => round.calls);
    const results = taken.flatMap((round) => round.results);
    const owners = resultIds.filter((id) => uses.some((use) => use.id === id));
    const answers = readAnswers({ calls, results, uses }, source.read, owners).filter(
      ({ id }) => !resultRows.has(id),
    );
    insertions.push({ at: cursor, round: { kind: "round", id: entry.id, parts: entry.parts, answers } });
    unplaced.splice(0, taken.length);
  }
  if (unplaced.length > 0) return false;
  for (const row of stranded) gone.add(row);
  // From the last to the first, so that the positions still hold.
  for (const { at, round } of insertions.toSorted((a, b) => a.at - b.at).toReversed())
    rows.splice(at, 0, round);
  return true;
}

/** Inserts the rounds of one listing by the first original that has them all. Returns false if there is none. */
export function placeExactly(rebuilding: Rebuilding, rounds: readonly StoredRound[]): boolean {
  for (const original of rebuilding.source.originals())
    if (placeByOriginal(rebuilding, rounds, original)) return true;
  return false;
}
