// Counts what happened in a transcript from one moment on, for comparing sessions that are cut with ones that are not.
import type { Activity } from "../../client.ts";
import { readWithTexts, type Texts } from "./detours.ts";
import { blocksIn, milestonesOf, type Round } from "./rounds.ts";

/** The rounds from each prompt to the next. Those of a turn that was already under way are left out. */
function turnsOf(rounds: readonly Round[]): Round[][] {
  const turns: Round[][] = [];
  for (const round of rounds) {
    if (round.atPrompt) turns.push([]);
    turns.at(-1)?.push(round);
  }
  return turns;
}

/** A turn that the user stopped does not count, as its call may have been about to come. */
function endedWithoutCalls(turn: readonly Round[], { interruptions }: Texts): boolean {
  const blocks = turn.flatMap(blocksIn);
  const next = blocks.find(({ kind }) => kind === "prompt");
  const kinds = new Set(blocks.map(({ kind }) => kind));
  return kinds.has("reply") && !kinds.has("call") && !(next && interruptions.has(next));
}

export function activityIn(file: string, since: number): Activity {
  const { transcript, texts } = readWithTexts(file);
  const rounds = milestonesOf(transcript).flatMap((milestone) =>
    milestone.kind === "round" && milestone.round.rows[0]!.at >= since ? milestone.round : [],
  );
  const blocks = rounds.flatMap(blocksIn);
  const failed = blocks.filter(({ kind, outcome }) => kind === "result" && outcome === "error");
  return {
    // The turn that was under way counts as one.
    prompts: rounds.filter(({ atPrompt }, i) => atPrompt || i === 0).length,
    summaries: [...transcript.summaries.keys()].filter((index) => transcript.rows[index]!.at >= since).length,
    toolErrors: new Set(failed.map(({ toolUseId }) => toolUseId)).size,
    interruptions: blocks.filter((block) => texts.interruptions.has(block)).length,
    turnsWithoutCalls: turnsOf(rounds).filter((turn) => endedWithoutCalls(turn, texts)).length,
  };
}
