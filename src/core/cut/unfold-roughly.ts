// Puts folded rounds back when the conversation from before the fold is gone (see unfold.ts).
//
// An index says how many calls followed each prompt, so each round can be given to its turn, which is the rows from
// that prompt up to the next. Within the turn its place is not known. The words that the fold stranded show where
// rounds were, so each run of such words gives way to some of the turn's rounds. Which words went with which call is
// not known either, so the words go into a log on the first of those rounds, under a note that says so.
import { sumBy } from "../../base/lists.ts";
import type { TemplatePiece } from "./edits.ts";
import { joinLog, formatLog, formatSaid } from "./log-text.ts";
import { formatTurnHeading, NO_PROMPT, type IndexTurn } from "./old-cuts.ts";
import {
  listParts,
  listToolUses,
  listWords,
  readAnswers,
  startsStep,
  type Rebuilding,
  type RebuiltRow,
  type StoredRound,
} from "./unfold-rounds.ts";
import type { RestoredRound } from "./unfold.ts";

const UNORDERED =
  "Note: this turn was rebuilt. Its words are in order, and so are its old calls, but which words went with " +
  "which call, and where the old calls came among the others, is not known.";
/** Leaves room for the carrier's own result under the size at which the client shortens one. */
const MOST_WORDS_CHARS = 30_000;

export class RoughPlacer {
  /** The stored copies of the logs that it has made. */
  readonly logs: TemplatePiece[] = [];
  readonly #rebuilding: Rebuilding;
  /** The rounds that are yet to be placed, by their turn's prompt. Undefined stands for the turn before any prompt. */
  readonly #unplaced = new Map<RebuiltRow | undefined, RestoredRound[]>();
  /** The last index whose rounds are among those. No later words were stranded. */
  #lastIndex: RebuiltRow | undefined;

  constructor(rebuilding: Rebuilding) {
    this.#rebuilding = rebuilding;
  }

  /** Gives each round of one index to its turn. It works backwards from the index, which follows the last of them. */
  assignToTurns(turns: readonly IndexTurn[], stored: readonly StoredRound[], index: RebuiltRow): void {
    const { rows, source } = this.#rebuilding;
    this.#lastIndex ??= index;
    const left = [...stored];
    let prompts = rows.slice(0, rows.indexOf(index)).filter((row) => row.kind === "prompt");
    for (let i = Math.max(0, turns.length - 1); i >= 0; i--) {
      const { heading = NO_PROMPT, calls = 0 } = turns[i] ?? {};
      const rounds: RestoredRound[] = [];
      // The first turn takes all that are left.
      for (let wanted = i === 0 ? Infinity : calls; wanted > 0 && left.length > 0;) {
        const round = left.pop()!;
        const id = round.uses[0]!.id.replace("toolu", "msg");
        rounds.unshift({ kind: "round", id, parts: round.uses, answers: readAnswers(round, source.read) });
        wanted -= round.uses.length;
      }
      // Several prompts can open alike. One that has stranded words certainly had calls, so those count first.
      const alike = prompts.filter(({ text }) => formatTurnHeading(text) === heading);
      const certain = alike.filter((prompt) => this.#findTurn(prompt).some((at) => this.#isStranded(at)));
      const alikeTurns = turns.slice(0, i + 1).filter((turn) => turn.heading === heading);
      const named = (certain.length >= alikeTurns.length ? certain : alike).at(-1);
      const prompt = named ?? (heading === NO_PROMPT ? undefined : prompts.at(-1));
      if (named) prompts = prompts.slice(0, prompts.indexOf(named));
      this.#unplaced.set(prompt, [...rounds, ...(this.#unplaced.get(prompt) ?? [])]);
    }
  }

  /** Inserts the rounds. Call it last, since several indexes can have rounds of one turn. */
  placeAll(): void {
    for (const [prompt, rounds] of this.#unplaced) if (rounds.length > 0) this.#placeInTurn(prompt, rounds);
  }

  /** Whether a row holds words of a response whose calls were folded. */
  #isStranded(at: number): boolean {
    const { rows, gone } = this.#rebuilding;
    const row = rows[at]!;
    if (row.kind !== "response" || row.calledTools === false || gone.has(row)) return false;
    // A response with no call ends its turn. If another follows it within the turn, it must have had calls.
    for (let i = at; i < rows.length; i++) {
      const later = rows[i]!;
      const isOwn = later.kind === "response" && later.id === row.id;
      if (isOwn && listToolUses(later).length > 0) return false;
      if (!isOwn && (later.kind === "response" || later.kind === "round")) return true;
      const startsTurn =
        (later.kind === "prompt" && !later.midTurn) || (later.kind === "note" && later.opens);
      if (startsTurn) break;
    }
    return row.calledTools === true;
  }

  /** The positions of the rows after a prompt, or from the start, up to the next prompt. */
  #findTurn(prompt: RebuiltRow | undefined): number[] {
    const { rows } = this.#rebuilding;
    const positions: number[] = [];
    const start = prompt ? rows.indexOf(prompt) + 1 : 0;
    for (let at = start; at < rows.length && rows[at]!.kind !== "prompt"; at++) positions.push(at);
    return positions;
  }

  #placeInTurn(prompt: RebuiltRow | undefined, rounds: readonly RestoredRound[]): void {
    const { rows, gone } = this.#rebuilding;
    const turn = this.#findTurn(prompt);
    const end = rows.indexOf(this.#lastIndex!);
    // The runs of stranded words. Any response that stayed whole ends a run.
    const runs: RebuiltRow[][] = [[]];
    let hasOtherCalls = false;
    for (const at of turn.filter((each) => each < end)) {
      const row = rows[at]!;
      if (this.#isStranded(at)) runs.at(-1)!.push(row);
      else if (listParts(row).length > 0 && !gone.has(row)) runs.push([]);
      hasOtherCalls ||= listToolUses(row).length > 0;
    }
    const worded = runs.filter((run) => run.length > 0).slice(0, rounds.length);
    if (worded.length === 0) {
      // With no words to go by, the rounds open the turn. They need the note only if other calls may have come first.
      const afterTurn = (turn.at(-1) ?? rows.indexOf(prompt!)) + 1;
      const at = turn.find((each) => startsStep(rows[each]!)) ?? afterTurn;
      rows.splice(at, 0, ...(hasOtherCalls ? this.#withLogs(rounds, []) : rounds));
    }
    const left = [...rounds];
    for (const [i, run] of worded.entries()) {
      // A run takes a round for each of its rows, and any that later rows do not need. It leaves one for each later run.
      const later = worded.slice(i + 1);
      const wanted = Math.max(run.length, left.length - sumBy(later, ({ length }) => length));
      const share = left.splice(0, Math.min(wanted, left.length - later.length));
      rows.splice(rows.indexOf(run[0]!), 0, ...this.#withLogs(share, run.flatMap(listWords)));
      for (const row of run) gone.add(row);
    }
  }

  /** Adds a log of `words` to the first round's last result. Words that do not fit go on in a log on the next round. */
  #withLogs(rounds: readonly RestoredRound[], words: readonly string[]): RestoredRound[] {
    const bodies = [UNORDERED];
    for (const said of words.map(formatSaid)) {
      const isFull = bodies.at(-1)!.length + said.length > MOST_WORDS_CHARS;
      if (isFull && bodies.length < rounds.length) bodies.push(UNORDERED);
      bodies[bodies.length - 1] += `\n${said}`;
    }
    return rounds.map((round, i) => {
      const body = bodies[i];
      if (body === undefined) return round;
      const { id: toolUseId, text, isError } = round.answers.at(-1)!;
      this.logs.push({ template: [`${body}\n`], carrier: toolUseId });
      const id = this.#rebuilding.source.idOf(`${body}\n`);
      const log = formatLog({ id, toolUseId, isError, isEmpty: text === "" }, body);
      const answer = { id: toolUseId, isError, text: joinLog(text, log) };
      return { ...round, answers: round.answers.with(-1, answer) };
    });
  }
}
