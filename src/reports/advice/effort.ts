// Effort: one step down from the level above medium at which most was used.
import { percent } from "../../base/figures.ts";
import { weighted } from "../../core/billing/meter.ts";
import { rewriteUsd } from "../../core/billing/pricing.ts";
import { isLower, type Effort } from "../../core/cut/effort.ts";
import type { Finding, Lever } from "./lever.ts";
import { groupedBy, usdOfAll, type Selection, type Use } from "./selection.ts";

/**
 * Anthropic's figures for Opus 5.5, from "Optimizing for cost and intelligence" in its documentation.
 * It has none for `max`, which is taken to cost at least what `xhigh` does.
 */
const PUBLISHED = {
  medium: { taskUsd: 0.21, solvedPercent: 92.8 },
  high: { taskUsd: 0.29, solvedPercent: 95.3 },
  xhigh: { taskUsd: 0.74, solvedPercent: 96.7 },
} as const;
const publishedFor = (effort: string | undefined): (typeof PUBLISHED)[keyof typeof PUBLISHED] =>
  PUBLISHED[effort === "high" ? "high" : "xhigh"];

/** A smaller share of all use is not worth a loss of quality. */
const LEAST_SHARE = 0.1;

/** What the client's requests above `target` paid for output, and for writing again what had been cached. */
function partsOf(
  client: string,
  target: Effort,
  { spending, meterOf }: Selection,
): { outputUsd: number; missUsd: Map<string | undefined, number> } {
  let outputUsd = 0;
  const missUsd = new Map<string | undefined, number>();
  spending.each(({ usage, miss, effort: level }, list, payer) => {
    if (!list || payer.client !== client || !isLower(target, level)) return;
    const prices = weighted(list, meterOf(client));
    outputUsd += (usage.output * prices.output) / 1e6;
    if (miss) missUsd.set(level, (missUsd.get(level) ?? 0) + rewriteUsd(miss.tokens, usage, prices).extraUsd);
  });
  return { outputUsd, missUsd };
}

const isClaude = ({ model }: Use): boolean => /claude/i.test(model);

export const effort: Lever = (selection) =>
  [...selection.uses].flatMap(([{ name, levers }, all]): Finding[] => {
    const raised = all.filter((use) => isLower("medium", use.effort));
    const levels = [...groupedBy(raised, (use) => use.effort)];
    const [most] = levels.toSorted((a, b) => usdOfAll(b[1]) - usdOfAll(a[1]));
    if (!most || !levers?.withEffort) return [];
    const [from] = most;
    const target = from === "high" ? "medium" : "high";
    const above = raised.filter((use) => isLower(target, use.effort));
    const share = usdOfAll(above) / selection.totalUsd;
    if (share < LEAST_SHARE) return [];

    const lead = `Lower effort from ${from} to ${target}: ${percent(share, 1)} of your use ran above ${target}`;
    const common = { tradesQuality: true, command: levers.withEffort(target), client: name } as const;
    const { outputUsd, missUsd } = partsOf(name, target, selection);
    if (!above.every(isClaude))
      return [{ ...common, title: `${lead}. The size is its output`, usd: outputUsd, basis: "at-stake" }];
    const after = PUBLISHED[target];
    let usd = 0;
    // A pause costs its rewrite at any effort.
    for (const [level, uses] of groupedBy(above, (use) => use.effort))
      usd += (usdOfAll(uses) - (missUsd.get(level) ?? 0)) * (1 - after.taskUsd / publishedFor(level).taskUsd);
    const before = publishedFor(from);
    const evidence = `The size assumes Anthropic's result for Opus 5.5: ${percent(before.taskUsd - after.taskUsd, before.taskUsd)} less for each task, and ${after.solvedPercent}% of them solved, down from ${before.solvedPercent}%`;
    return [{ ...common, title: `${lead}. ${evidence}`, usd, basis: "saving" }];
  });
