// Counts what happened in a transcript from one moment on, for comparing sessions that are cut with ones that are not.
import type { Activity } from "../../client.ts";
import { readWithTexts } from "./detours.ts";
import { blocksIn, milestonesOf } from "./rounds.ts";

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
  };
}
