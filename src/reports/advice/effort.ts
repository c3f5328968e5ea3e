// Effort: one step down from the level above medium at which most was used.
import { percent } from "../../base/figures.ts";
import { groupBy } from "../../base/lists.ts";
import { weighted } from "../../core/billing/meter.ts";
import { rewriteUsd } from "../../core/billing/pricing.ts";
import { isLowerEffort } from "../../core/cut/effort.ts";
import { outputUsd } from "../cost/token-costs.ts";
import { LEAST_SHARE, perClient } from "./lever.ts";
import { usesUsd, type PricedUse } from "./selection.ts";

/**
 * Anthropic's figures for Opus 5.5, from "Optimizing for cost and intelligence" in its documentation.
 * It has none for `max`, which is taken to cost at least what `xhigh` does.
 */
const PUBLISHED = {
  medium: { taskUsd: 0.21, solvedPercent: 92.8 },
  high: { taskUsd: 0.29, solvedPercent: 95.3 },
  xhigh: { taskUsd: 0.74, solvedPercent: 96.7 },
} as const;
const publishedResult = (effort: string | undefined): (typeof PUBLISHED)[keyof typeof PUBLISHED] =>
  PUBLISHED[effort === "high" ? "high" : "xhigh"];

const isClaude = ({ model }: PricedUse): boolean => /claude/i.test(model);

export const effort = perClient(({ name, levers }, uses, { totalUsd, spending, findMeter }) => {
  const raised = uses.filter((use) => isLowerEffort("medium", use.effort));
  const levels = [...groupBy(raised, (use) => use.effort)];
  const [from] = levels.toSorted((a, b) => usesUsd(b[1]) - usesUsd(a[1]))[0] ?? [];
  if (from === undefined || !levers?.withEffort) return undefined;
  const target = from === "high" ? "medium" : "high";
  const above = raised.filter((use) => isLowerEffort(target, use.effort));
  const share = usesUsd(above) / totalUsd;
  if (share < LEAST_SHARE) return undefined;

  // What those requests paid for output and, at each level, for writing again what had been cached.
  let atStakeUsd = 0;
  const missUsd = new Map<string | undefined, number>();
  spending.each(({ usage, miss, effort: level }, list, payer) => {
    if (!list || payer.client !== name || !isLowerEffort(target, level)) return;
    const prices = weighted(list, findMeter(name));
    atStakeUsd += outputUsd(usage, prices);
    if (miss) missUsd.set(level, (missUsd.get(level) ?? 0) + rewriteUsd(miss.tokens, usage, prices).extraUsd);
  });

  const lead = `Lower effort from ${from} to ${target}: ${percent(share, 1)} of your use ran above ${target}`;
  const common = { tradesQuality: true, command: levers.withEffort(target) } as const;
  if (!above.every(isClaude))
    return { ...common, title: `${lead}. The size is its output`, usd: atStakeUsd, basis: "at-stake" };
  const before = publishedResult(from);
  const after = PUBLISHED[target];
  let usd = 0;
  // A miss costs its rewrite at any effort, so misses are not scaled.
  for (const [level, alike] of groupBy(above, (use) => use.effort))
    usd +=
      (usesUsd(alike) - (missUsd.get(level) ?? 0)) * (1 - after.taskUsd / publishedResult(level).taskUsd);
  const evidence = `The size assumes Anthropic's result for Opus 5.5: ${percent(before.taskUsd - after.taskUsd, before.taskUsd)} less for each task, and ${after.solvedPercent}% of them solved, down from ${before.solvedPercent}%`;
  return { ...common, title: `${lead}. ${evidence}`, usd, basis: "saving" };
});
