// Counts what happened in a transcript from one moment on, for comparing sessions that are cut with ones that are not.
import { valueAt } from "../../../base/json.ts";
import type { Block } from "../../../core/conversation/conversation.ts";
import type { Activity } from "../../client.ts";
import { listMilestones, roundBlocks, type BilledRound } from "./rounds.ts";
import { readTranscript } from "./transcript.ts";

const INTERRUPTED = "[Request interrupted by user";

/** The rounds from each prompt to the next. Those of a turn that was already under way are left out. */
function splitTurns(rounds: readonly BilledRound[]): BilledRound[][] {
  const turns: BilledRound[][] = [];
  for (const round of rounds) {
    if (round.atPrompt) turns.push([]);
    turns.at(-1)?.push(round);
  }
  return turns;
}

/** A turn that the user stopped does not count, as its call may have been about to come. */
function endedWithoutCalls(turn: readonly BilledRound[], interruptions: ReadonlySet<Block>): boolean {
  const blocks = turn.flatMap(roundBlocks);
  const next = blocks.find(({ kind }) => kind === "prompt");
  const kinds = new Set(blocks.map(({ kind }) => kind));
  return kinds.has("reply") && !kinds.has("call") && !(next && interruptions.has(next));
}

export function countActivity(file: string, since: number): Activity {
  /** The notes that the client leaves when the user stops it. */
  const interruptions = new Set<Block>();
  const transcript = readTranscript(file, ({ blocks }, record) => {
    for (const block of blocks)
      if (block.kind === "prompt" && String(valueAt(record, block.path)).startsWith(INTERRUPTED))
        interruptions.add(block);
  });
  const rounds = listMilestones(transcript).flatMap((milestone) =>
    milestone.kind === "round" && milestone.round.rows[0]!.at >= since ? milestone.round : [],
  );
  const blocks = rounds.flatMap(roundBlocks);
  const failed = blocks.filter(({ kind, outcome }) => kind === "result" && outcome === "error");
  return {
    // The turn that was under way counts as one.
    prompts: rounds.filter(({ atPrompt }, i) => atPrompt || i === 0).length,
    summaries: [...transcript.summaries.keys()].filter((index) => transcript.rows[index]!.at >= since).length,
    toolErrors: new Set(failed.map(({ toolUseId }) => toolUseId)).size,
    interruptions: blocks.filter((block) => interruptions.has(block)).length,
    turnsWithoutCalls: splitTurns(rounds).filter((turn) => endedWithoutCalls(turn, interruptions)).length,
  };
}
