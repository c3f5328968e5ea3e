// Puts back the rounds that lagan 0.1 folded (old-cuts.ts), so that the usual cut can fold them again, into logs.
//
// The store has each call's input and result, in order, but not the call's id, its place among the rounds that
// stayed, or the words that came with it. The conversation as it was before the fold has all three, and usually still
// exists. With it, each response comes back exactly as it was made. Without it, calls come back with no words, and
// the words that the fold stranded go into a log which says that their place is not known.
import { asObject, parseJson, type JsonObject } from "../../base/json.ts";
import type { TemplatePiece } from "./edits.ts";
import { joinLog, logText, saidEntry } from "./log-text.ts";
import {
  describesResultOf,
  headingFor,
  indexIn,
  listingIdOf,
  NO_PROMPT,
  readListing,
  restoredInput,
  turnsOf,
  type IndexTurn,
  type Listed,
  type ListedRound,
  type ReadStored,
} from "./old-cuts.ts";

export interface Use {
  readonly id: string;
  readonly name: string;
  readonly input: JsonObject;
}

/** One block of a response, other than thinking. */
export type Part = string | Use;

/** One row of a conversation. `key` is the caller's name for it. */
export type Entry = { readonly key: string } & (
  | { readonly kind: "prompt"; readonly text: string; readonly midTurn: boolean }
  | { readonly kind: "index"; readonly text: string }
  /** `calledTools` is what the API said of the whole response, if the row records that. */
  | {
      readonly kind: "response";
      readonly id: string;
      readonly parts: readonly Part[];
      readonly calledTools?: boolean;
    }
  /** The call's id for each part of each result. */
  | { readonly kind: "results"; readonly ids: readonly string[] }
  /** `opens` is set for a message that can start a turn, such as a background task's report. */
  | { readonly kind: "note"; readonly opens: boolean }
);

export interface Answer {
  readonly id: string;
  readonly text: string;
  readonly isError: boolean;
}

export interface Round {
  readonly kind: "round";
  readonly id: string;
  readonly parts: readonly Part[];
  /** None if the conversation still has the results, which were not being sent for want of their calls. */
  readonly answers: readonly Answer[];
}

/** A row that stays, one that goes, or a round that comes back. It is plain JSON. */
export type Placed = Round | { readonly kind: "stays" | "goes"; readonly key: string };

export interface Unfolding {
  readonly rows: readonly Placed[];
  /** The calls that stayed, with the strings of their inputs put back. */
  readonly inputs: readonly Use[];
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
  readonly originals: () => Iterable<readonly Entry[]>;
}

type Row = Entry | Round;
type Response = Extract<Entry, { kind: "response" }>;

const UNORDERED =
  "Note: this turn was rebuilt. Its words are in order, and so are its old calls, but which words went with " +
  "which call, and where the old calls came among the others, is not known.";
/** Leaves room for the carrier's own result under the size at which the client shortens one. */
const MOST_WORDS_CHARS = 30_000;

const isUse = (part: Part): part is Use => typeof part !== "string";
const partsOf = (row: Row): readonly Part[] => ("parts" in row ? row.parts : []);
const usesOf = (row: Row): Use[] => partsOf(row).filter(isUse);
const wordsOf = (row: Row): string[] =>
  partsOf(row).filter((part): part is string => !isUse(part) && part.trim() !== "");
const startsStep = ({ kind }: Row): boolean => kind === "response" || kind === "round" || kind === "prompt";

/** A listing's round with its calls' inputs, and ids that are made up. */
interface StoredRound extends ListedRound {
  readonly uses: readonly Use[];
}

/** Undefined if the store lacks any input, since a call cannot be shown without one. */
function storedRounds(
  rounds: readonly ListedRound[],
  id: string,
  read: ReadStored,
): StoredRound[] | undefined {
  const stored = rounds.map((round, i) => ({
    ...round,
    uses: round.calls.flatMap((call, j): Use[] => {
      const input = asObject(parseJson(read(call.id) ?? ""));
      return input
        ? [{ id: `toolu_lagan_${id}_${i}_${j}`, name: /^[\w.-]*/.exec(call.what)![0], input }]
        : [];
    }),
  }));
  const isWhole = ({ uses, calls, results }: StoredRound): boolean =>
    uses.length === calls.length && results.length >= calls.length;
  return stored.length > 0 && stored.every(isWhole) ? stored : undefined;
}

/** Joins the rounds from `start` on until they have this many calls. */
function roundOfSize(
  rounds: readonly StoredRound[],
  start: number,
  size: number,
): { round: StoredRound; count: number } {
  const taken: StoredRound[] = [];
  for (
    let calls = 0;
    calls < size && start + taken.length < rounds.length;
    calls += taken.at(-1)!.calls.length
  )
    taken.push(rounds[start + taken.length]!);
  const round = {
    calls: taken.flatMap(({ calls }) => calls),
    results: taken.flatMap(({ results }) => results),
    uses: taken.flatMap(({ uses }) => uses),
  };
  return { round, count: taken.length };
}

/** Each result goes to the first unanswered call that it describes. One more is a further part of the last. */
function ownersByWords({ calls, results }: StoredRound, uses: readonly Use[]): string[] {
  const answered = new Set<Listed>();
  return results.map((result) => {
    const alike = calls.filter((call) => describesResultOf(call, result));
    const call = alike.find((each) => !answered.has(each)) ?? alike.at(-1)!;
    answered.add(call);
    return uses[calls.indexOf(call)]!.id;
  });
}

/** Media, and whatever the store has lost, come back as pointers. */
function answersOf(
  round: StoredRound,
  uses: readonly Use[],
  known: readonly string[],
  read: ReadStored,
): Answer[] {
  const owners = known.length === round.results.length ? known : ownersByWords(round, uses);
  return uses.map(({ id }) => {
    const parts = round.results.filter((_, i) => owners[i] === id);
    const text = parts.map((part) => read(part.id) ?? part.pointer).join("\n");
    return { id, text, isError: parts.some(({ isError }) => isError) };
  });
}

/** A client writes a row for each block of a response. This joins them, at the place of the first. */
function wholeResponses(entries: readonly Entry[]): Entry[] {
  const joined: Entry[] = [];
  let at = -1;
  for (const entry of entries) {
    const last = joined[at];
    if (entry.kind === "response" && last?.kind === "response" && last.id === entry.id)
      joined[at] = { ...last, parts: [...last.parts, ...entry.parts] };
    else if (joined.push(entry) && entry.kind === "response") at = joined.length - 1;
  }
  return joined;
}

class Unfolder {
  rows: Row[];
  readonly gone = new Set<Row>();
  readonly listings: string[] = [];
  readonly logs: TemplatePiece[] = [];
  readonly #source: UnfoldSource;
  /** The rounds whose place in their turn is not known, by the turn's prompt. */
  readonly #unplaced = new Map<Row | undefined, Round[]>();
  /** The last index whose rounds are among those. No later words were stranded. */
  #lastUnplaced: Row | undefined;

  constructor(entries: readonly Entry[], source: UnfoldSource) {
    this.rows = [...entries];
    this.#source = source;
  }

  /** Latest first, since the conversation before a fold has the calls that only a later fold took. */
  unfoldAll(): void {
    for (const row of this.rows.toReversed())
      if (row.kind === "index" && this.#unfold(row.text, row)) this.gone.add(row);
    for (const [prompt, rounds] of this.#unplaced) this.#placeInTurn(prompt, rounds);
  }

  #unfold(index: string, at: Row): boolean {
    const { read, originals } = this.#source;
    const id = listingIdOf(index);
    if (this.listings.includes(id)) return true;
    const listing = readListing(read(id) ?? "");
    const rounds = storedRounds(listing.rounds, id, read);
    if (!rounds) return false;
    this.listings.push(id);
    let isExact = false;
    for (const original of originals()) if ((isExact = this.#placeAsIn(original, rounds))) break;
    if (!isExact) this.#findTurns(turnsOf(index), rounds, at);
    for (const earlier of listing.indexes.toReversed()) {
      const text = indexIn(read(earlier) ?? "");
      if (text) this.#unfold(text, at);
    }
    return true;
  }

  /**
   * Walks `original` and the rows side by side. The fold took no words and no prompt, so those show how far it has
   * come. Changes nothing, and returns false, unless `original` has every one of the rounds.
   */
  #placeAsIn(original: readonly Entry[], rounds: readonly StoredRound[]): boolean {
    const { rows } = this;
    const callAt = new Map(rows.flatMap((row, i) => usesOf(row).map(({ id }) => [id, i] as const)));
    const resultAt = new Map(
      rows.flatMap((row, i) => (row.kind === "results" ? [[row.ids[0], i] as const] : [])),
    );
    const resultIds = original.flatMap((entry) => (entry.kind === "results" ? entry.ids : []));
    const before = new Map<number, Round[]>();
    const taken: Row[] = [];
    let next = 0;
    let placed = 0;
    const seek = (matches: (row: Row) => boolean): Row | undefined => {
      for (let i = next; i < rows.length; i++) {
        if (this.gone.has(rows[i]!) || !matches(rows[i]!)) continue;
        next = i + 1;
        return rows[i];
      }
      return undefined;
    };
    const seekWords = (response: Row): (Row | undefined)[] => {
      const found: (Row | undefined)[] = [];
      for (const words of wordsOf(response)) {
        const has = (row: Row | undefined): boolean => row !== undefined && wordsOf(row).includes(words);
        if (!has(found.at(-1))) found.push(seek(has));
      }
      return found;
    };
    for (const entry of wholeResponses(original)) {
      if (placed === rounds.length) break;
      if (entry.kind === "prompt") seek((row) => row.kind === "prompt" && row.text === entry.text);
      if (entry.kind !== "response") continue;
      const uses = usesOf(entry);
      const stayed = uses.flatMap(({ id }) => callAt.get(id) ?? []);
      if (stayed.length > 0) {
        next = Math.max(next, ...stayed.map((i) => i + 1));
        continue;
      }
      const said = seekWords(entry);
      const { round, count } = roundOfSize(rounds, placed, uses.length);
      const inputsOf = (list: readonly Use[]): string => JSON.stringify(list.map(({ input }) => input));
      if (uses.length === 0 || inputsOf(uses) !== inputsOf(round.uses)) continue;
      if (said.some((row) => row?.kind !== "response" || usesOf(row).length > 0)) return false;
      // A response can also have rows of nothing but white space.
      taken.push(...(said as Row[]), ...rows.filter((row) => row.kind === "response" && row.id === entry.id));
      const orphans = uses.flatMap(({ id }) => resultAt.get(id) ?? []);
      if (orphans.length > 0) next = Math.min(...orphans);
      else if (said.length === 0) while (next < rows.length && !startsStep(rows[next]!)) next++;
      const known = resultIds.filter((id) => uses.some((use) => use.id === id));
      const answers = answersOf(round, uses, known, this.#source.read).filter(({ id }) => !resultAt.has(id));
      before.set(next, [
        ...(before.get(next) ?? []),
        { kind: "round", id: entry.id, parts: entry.parts, answers },
      ]);
      placed += count;
    }
    if (placed < rounds.length) return false;
    for (const row of taken) this.gone.add(row);
    this.rows = [
      ...rows.flatMap((row, i) => [...(before.get(i) ?? []), row]),
      ...(before.get(rows.length) ?? []),
    ];
    return true;
  }

  /** Whether a row holds words of a response whose calls were folded. */
  #isStranded(at: number): boolean {
    const row = this.rows[at]!;
    if (row.kind !== "response" || row.calledTools === false || this.gone.has(row)) return false;
    if (usesOf(row).length > 0) return false;
    for (let i = at + 1; i < this.rows.length; i++) {
      const later = this.rows[i]!;
      const isOwn = later.kind === "response" && later.id === row.id;
      if (isOwn && usesOf(later).length > 0) return false;
      if (!isOwn && (later.kind === "response" || later.kind === "round")) return true;
      if (later.kind === "prompt" ? !later.midTurn : later.kind === "note" && later.opens) break;
    }
    return row.calledTools === true;
  }

  /** The positions from a prompt, or from the start, up to the next prompt. */
  #turnAfter(prompt: Row | undefined): number[] {
    const positions: number[] = [];
    let at = prompt ? this.rows.indexOf(prompt) + 1 : 0;
    for (; at < this.rows.length && this.rows[at]!.kind !== "prompt"; at++) positions.push(at);
    return positions;
  }

  /** Goes back from the index, since that follows the last of its rounds. */
  #findTurns(turns: readonly IndexTurn[], stored: readonly StoredRound[], index: Row): void {
    this.#lastUnplaced ??= index;
    const left = [...stored];
    let prompts = this.rows.slice(0, this.rows.indexOf(index)).filter((row) => row.kind === "prompt");
    const hasWords = (prompt: Row): boolean => this.#turnAfter(prompt).some((at) => this.#isStranded(at));
    for (let i = Math.max(0, turns.length - 1); i >= 0; i--) {
      const { heading = NO_PROMPT, calls = 0 } = turns[i] ?? {};
      const rounds: Round[] = [];
      for (let count = 0; left.length > 0 && (i === 0 || count < calls); count += rounds[0]!.parts.length) {
        const round = left.pop()!;
        const answers = answersOf(round, round.uses, [], this.#source.read);
        rounds.unshift({
          kind: "round",
          id: round.uses[0]!.id.replace("toolu", "msg"),
          parts: round.uses,
          answers,
        });
      }
      // Several prompts can open alike. One that has stranded words certainly had calls.
      const alike = prompts.filter(({ text }) => headingFor(text) === heading);
      const certain = alike.filter(hasWords);
      const wanted = turns.slice(0, i + 1).filter((turn) => turn.heading === heading).length;
      const named = (certain.length >= wanted ? certain : alike).at(-1);
      const prompt = named ?? (heading === NO_PROMPT ? undefined : prompts.at(-1));
      if (named) prompts = prompts.slice(0, prompts.indexOf(named));
      this.#unplaced.set(prompt, [...rounds, ...(this.#unplaced.get(prompt) ?? [])]);
    }
  }

  /** Each run of stranded words gives way to some of the rounds, of which the first carries those words. */
  #placeInTurn(prompt: Row | undefined, rounds: readonly Round[]): void {
    if (rounds.length === 0) return;
    const { rows } = this;
    const turn = this.#turnAfter(prompt);
    const end = rows.indexOf(this.#lastUnplaced!);
    const runs: Response[][] = [[]];
    let hasOtherCalls = false;
    for (const at of turn.filter((each) => each < end)) {
      const row = rows[at]!;
      if (this.#isStranded(at)) runs.at(-1)!.push(row as Response);
      else if (partsOf(row).length > 0 && !this.gone.has(row)) runs.push([]);
      hasOtherCalls ||= usesOf(row).length > 0;
    }
    const worded = runs.filter((run) => run.length > 0).slice(0, rounds.length);
    if (worded.length === 0) {
      const after = (turn.at(-1) ?? rows.indexOf(prompt!)) + 1;
      const at = turn.find((each) => startsStep(rows[each]!)) ?? after;
      rows.splice(at, 0, ...(hasOtherCalls ? this.#carrying(rounds, []) : rounds));
    }
    const left = [...rounds];
    for (const [i, run] of worded.entries()) {
      const later = worded.slice(i + 1);
      const share = Math.min(
        left.length - later.length,
        Math.max(run.length, left.length - later.flat().length),
      );
      rows.splice(rows.indexOf(run[0]!), 0, ...this.#carrying(left.splice(0, share), run.flatMap(wordsOf)));
      for (const row of run) this.gone.add(row);
    }
  }

  #carrying(rounds: readonly Round[], words: readonly string[]): Round[] {
    const bodies = [UNORDERED];
    for (const said of words.map(saidEntry)) {
      const isFull = bodies.at(-1)!.length + said.length > MOST_WORDS_CHARS && bodies.length < rounds.length;
      bodies.push(`${isFull ? UNORDERED : bodies.pop()}\n${said}`);
    }
    return rounds.map((round, i) => {
      const body = bodies[i];
      if (body === undefined) return round;
      const { id: toolUseId, text, isError } = round.answers.at(-1)!;
      this.logs.push({ template: [`${body}\n`], carrier: toolUseId });
      const after = isError ? "error" : text === "" ? "nothing" : "output";
      const log = logText(
        { id: this.#source.idOf(`${body}\n`), toolUseId, after, howToRecall: undefined },
        body,
      );
      return {
        ...round,
        answers: round.answers.with(-1, { id: toolUseId, isError, text: joinLog(text, log) }),
      };
    });
  }
}

/**
 * Undefined if there is nothing to put back. Only inputs are, unless the cut `folds`. Every word stays, in order.
 * An index stays if the store lacks its listing or any of its calls.
 */
export function unfold(
  entries: readonly Entry[],
  source: UnfoldSource,
  folds: boolean,
): Unfolding | undefined {
  const unfolder = new Unfolder(entries, source);
  if (folds) unfolder.unfoldAll();
  const { gone, listings, logs } = unfolder;
  const restored = (use: Use): Use => ({ ...use, input: restoredInput(use.input, source.read) });
  const inputs = entries.flatMap(usesOf).flatMap((use) => {
    const now = restored(use);
    return now.input === use.input ? [] : now;
  });
  const rows = unfolder.rows.map((row): Placed => {
    if (row.kind !== "round") return { kind: gone.has(row) ? "goes" : "stays", key: row.key };
    return { ...row, parts: row.parts.map((part) => (isUse(part) ? restored(part) : part)) };
  });
  return inputs.length + listings.length > 0 ? { rows, inputs, listings, logs } : undefined;
}

/** A round's response and its results, as the content of two API messages. */
export function contentOfRound({ parts, answers }: Round): { response: JsonObject[]; results: JsonObject[] } {
  return {
    response: parts.map((part) =>
      isUse(part) ? { type: "tool_use", ...part } : { type: "text", text: part },
    ),
    results: answers.map(({ id, text, isError }) => ({
      type: "tool_result",
      tool_use_id: id,
      content: text,
      ...(isError && { is_error: true }),
    })),
  };
}
