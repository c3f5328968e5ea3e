// In the helper: works out from a running session's transcript what lagan 0.1 cut from it.
import { findLiveChain } from "../clients/claude-code/transcript/chain.ts";
import { readTranscript } from "../clients/claude-code/transcript/transcript.ts";
import { unfoldChain } from "../clients/claude-code/transcript/unfolding.ts";
import { unlessFault } from "../base/errors.ts";
import { earlierCuts } from "../store/content/earlier-cuts.ts";
import type { Operations } from "./contract.ts";

export function unfoldSession(
  home: string,
  { transcriptPath, sessionId, agentId, folds }: Operations["unfold"][0],
): Operations["unfold"][1] {
  const file = agentId
    ? `${transcriptPath.replace(/\.jsonl$/i, "")}/subagents/agent-${agentId}.jsonl`
    : transcriptPath;
  const transcript = unlessFault(() => readTranscript(file));
  if (!transcript) return null;
  return unfoldChain(transcript, findLiveChain(transcript), earlierCuts(home), folds, sessionId) ?? null;
}
