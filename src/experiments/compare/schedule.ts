// The runs that are still to do, and what they may cost.
import { mean } from "../../base/statistics.ts";
import { findListPrices, type Model } from "../../core/billing/models.ts";
import { ARMS, type Arm, type ComparisonRun } from "../../store/journals/comparisons.ts";

/** A modest task, for an arm that has no run yet. */
export const ASSUMED_REQUESTS = 15;
const ADDED_TOKENS = 1500;
const OUTPUT_TOKENS = 500;

/** Pairs take turns at which arm goes first, so that a drift over time favours neither. */
export function remainingArms(done: readonly ComparisonRun[], runsPerArm: number): Arm[] {
  const count = (arm: Arm): number => done.filter((run) => run.arm === arm).length;
  return Array.from({ length: runsPerArm }, (_, pair) =>
    (pair % 2 === 0 ? ARMS : ARMS.toReversed()).filter((arm) => count(arm) <= pair),
  ).flat();
}

/** The mean of the arm's runs so far, or else a guess. Undefined for an unpriced model. */
export function runEstimateUsd(
  done: readonly ComparisonRun[],
  model: Model,
  startTokens: number,
  prompts: number,
): number | undefined {
  if (done.length > 0) return mean(done.map(({ usd }) => usd));
  const requests = ASSUMED_REQUESTS * prompts;
  const endTokens = startTokens + requests * ADDED_TOKENS;
  const prices = findListPrices(model, endTokens);
  const readTokens = ((requests - 1) * (startTokens + endTokens)) / 2;
  if (!prices) return undefined;
  return (
    (endTokens * prices.write5m + readTokens * prices.read + requests * OUTPUT_TOKENS * prices.output) / 1e6
  );
}
