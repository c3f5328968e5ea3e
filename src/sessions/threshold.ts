// The size at which one session's client summarises, from all that is known of it.
import { unlessFault } from "../base/errors.ts";
import type { OpenWindow } from "../clients/client.ts";
import { inferSummariser } from "../core/cut/summary.ts";
import { readLedger, entrySessionId, findLatestSummariser } from "../store/content/ledger.ts";
import { readSummarySettings } from "./choices.ts";
import type { Workspace } from "./workspace.ts";

/** Null if it never does, or if lagan cannot tell. `windowTokens` is the window that a running client reports. */
export function findSummaryThreshold(
  workspace: Pick<Workspace, "home" | "demo">,
  { facts, conversation: { model }, summaryEvidence }: OpenWindow,
  windowTokens?: number,
): number | null {
  if (!summaryEvidence) return null;
  const cuts = unlessFault(() => readLedger(workspace.home).entries) ?? [];
  const asked = findLatestSummariser(
    cuts.filter((entry) => entry.kind === "plugin" && !entry.agentId && entrySessionId(entry) === facts.id),
  );
  const { thresholdTokens } = inferSummariser(model, readSummarySettings(workspace), {
    ...summaryEvidence,
    windowTokens: windowTokens ?? summaryEvidence.windowTokens,
    asked,
  });
  return Number.isFinite(thresholdTokens) ? thresholdTokens : null;
}
