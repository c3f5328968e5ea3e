// Compares the sessions that the autopilot cut with those that it was told to leave alone, in billed figures.
// Each session counts once. The six intervals hold together at 95%: each is the wider of Welch's and the pooled one,
// with Bonferroni's correction.
import { cautiousDifference, mean, type Estimate } from "../../base/statistics.ts";
import type { Activity } from "../../clients/client.ts";
import type { Group } from "../../store/journals/holdout.ts";

/** One session, from the moment that it reached its first cut. */
export interface HoldoutSession extends Omit<Activity, "turnsWithoutCalls"> {
  readonly group: Group;
  readonly usd: number;
  readonly requests: number;
  /** Absent from the figures that 0.1.0 kept of a transcript that has since been deleted. */
  readonly turnsWithoutCalls?: number;
}

const MEASURES = [
  "usd",
  "requests",
  "summaries",
  "toolErrors",
  "interruptions",
  "turnsWithoutCalls",
] as const;
export type HoldoutMeasure = (typeof MEASURES)[number];

interface Difference extends Estimate {
  readonly name: HoldoutMeasure;
  /** Each group's mean, over its sessions, of the figure for one prompt. `value` is the first less the second. */
  readonly cut: number;
  readonly heldOut: number;
  readonly verdict: "lower" | "higher" | "unclear";
}

export interface HoldoutReport {
  readonly basis: "billed";
  readonly sessions: Readonly<Record<"cut" | "heldOut", number>>;
  /** Those for which each group has a session. */
  readonly measures: readonly Difference[];
  /** Roughly, until the cost's interval leaves out zero. Zero once it does. */
  readonly moreSessionsNeeded: number;
}

/** With fewer in a group, no interval can be trusted. */
const FEWEST_SESSIONS = 5;
/** The wait is worked out for a difference in cost of at least this share. */
const LEAST_EFFECT = 0.2;
/** Before there is a spread to go by: what the spread of real sessions would take. */
const FIRST_GUESS_SESSIONS = 1000;

function sessionsNeeded(cost: Difference | undefined, count: number): number {
  if (!cost?.interval) return Math.max(FEWEST_SESSIONS, FIRST_GUESS_SESSIONS - count);
  if (cost.verdict !== "unclear") return 0;
  const effect = Math.max(Math.abs(cost.value), cost.heldOut * LEAST_EFFECT);
  // An interval narrows with the square root of the count.
  const needed = count * (((cost.interval[1] - cost.value) / effect || 0) ** 2 - 1);
  return Number(Math.max(FEWEST_SESSIONS, Math.min(needed, 1e6)).toPrecision(1));
}

export function holdoutReport(observed: readonly HoldoutSession[]): HoldoutReport {
  const members = (group: Group): HoldoutSession[] =>
    observed.filter((each) => each.group === group && each.prompts > 0);
  const cut = members("cut");
  const heldOut = members("held-out");
  const measures = MEASURES.flatMap((name): Difference[] => {
    const perPrompt = (some: readonly HoldoutSession[]): number[] =>
      some.flatMap(({ [name]: total, prompts }) => (total === undefined ? [] : total / prompts));
    const a = perPrompt(cut);
    const b = perPrompt(heldOut);
    const fewest = Math.min(a.length, b.length);
    if (fewest === 0) return [];
    const { value, interval } = cautiousDifference(a, b, MEASURES.length);
    const trusted = fewest >= FEWEST_SESSIONS ? interval : null;
    const direction = value < 0 ? "lower" : "higher";
    const verdict = trusted && (trusted[1] < 0 || trusted[0] > 0) ? direction : "unclear";
    return [{ name, cut: mean(a), heldOut: mean(b), value, interval: trusted, verdict }];
  });
  return {
    basis: "billed",
    sessions: { cut: cut.length, heldOut: heldOut.length },
    measures,
    moreSessionsNeeded: sessionsNeeded(measures[0], cut.length + heldOut.length),
  };
}
