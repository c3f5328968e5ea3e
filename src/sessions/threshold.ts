// The size at which one session's client summarises, from all that is known of it.
import { unlessFault } from "../base/errors.ts";
import type { OpenWindow } from "../clients/client.ts";
import { summariserOf } from "../core/cut/summary.ts";
import { readLedger, sessionIdOf, summariserIn } from "../store/content/ledger.ts";
import { summarySettingsOf } from "./choices.ts";
import type { Workspace } from "./workspace.ts";

/** Null if it never does, or if lagan cannot tell. `windowTokens` is the window that a running client reports. */
export function thresholdOf(
  workspace: Pick<Workspace, "home" | "demo">,
  { facts, conversation: { model }, summaryEvidence }: OpenWindow,
  windowTokens?: number,
): number | null {
  if (!summaryEvidence) return null;
  const cuts = unlessFault(() => readLedger(workspace.home).entries) ?? [];
  const asked = summariserIn(
    cuts.filter((entry) => entry.kind === "plugin" && !entry.agentId && sessionIdOf(entry) === facts.id),
  );
  const { thresholdTokens } = summariserOf(model, summarySettingsOf(workspace), {
    ...summaryEvidence,
    windowTokens: windowTokens ?? summaryEvidence.windowTokens,
    asked,
  });
  return Number.isFinite(thresholdTokens) ? thresholdTokens : null;
}
