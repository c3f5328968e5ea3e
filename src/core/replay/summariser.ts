// Chooses when, and how, the client in a replay summarises.
import { maxBy } from "../../base/lists.ts";
import { windowTokens } from "../billing/usage.ts";
import {
  configuredThreshold,
  inferSummariser,
  type Summariser,
  type SummaryEvidence,
  type SummarySettings,
} from "../cut/summary.ts";
import type { Timeline } from "./timeline.ts";

interface KnownClient {
  /** Every client but Claude Code has one of its own, and then `settings` do not apply. */
  readonly summariser?: Summariser | undefined;
  readonly settings?: SummarySettings | undefined;
  /** What is known of the session beyond its timeline. It comes before what the timeline shows. */
  readonly evidence: SummaryEvidence;
}

/**
 * The client as it was `then`, when the session ran, or as the user has it `today`. They differ in one way: a threshold
 * in the settings holds today even if the session went far past it.
 */
export function chooseSummariser(
  timeline: Timeline,
  { summariser, settings = {}, evidence }: KnownClient,
  when: "then" | "today",
): Summariser {
  const model = timeline.at(-1)?.model;
  if (summariser) return { ...summariser, thresholdTokens: (evidence.asked ?? summariser).thresholdTokens };
  if (!model) return { thresholdTokens: Infinity, idleTokens: Infinity };
  const fullTokens = maxBy(timeline, ({ restart }) =>
    restart?.summary?.cause === "full" ? restart.summary.tokensBefore : 0,
  );
  const shown = {
    peakTokens: maxBy(timeline, ({ call }) => windowTokens(call)),
    summarisedAtTokens: fullTokens || undefined,
    ...evidence,
  };
  const then = inferSummariser(model, settings, shown);
  const configured = when === "today" ? configuredThreshold(model, settings, shown) : undefined;
  return { ...then, thresholdTokens: configured ?? then.thresholdTokens };
}
