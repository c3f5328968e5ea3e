// Models: a dear one that takes more than its share of main conversations, and the one that subagents run on.
import { percent } from "../../base/figures.ts";
import { groupBy, maxBy, sumBy } from "../../base/lists.ts";
import { weighted } from "../../core/billing/meter.ts";
import { findListPrices } from "../../core/billing/models.ts";
import { chargeUsd, findPassPrices } from "../../core/billing/pricing.ts";
import { promptTokens } from "../../core/billing/usage.ts";
import { dearestFirst } from "../../sessions/billing/spending.ts";
import { shortModel } from "../words.ts";
import { LEAST_SHARE, perClient, type Finding } from "./lever.ts";
import { isSubagent, reportCommand, usesUsd, type AdviceSelection, type PricedUse } from "./selection.ts";

/** A model stands out when its share of the use is this many times its share of the requests. */
const OUT_OF_PROPORTION = 1.3;
/** Subagents that no cheaper model would help are mentioned from this share on. */
const HEAVY_SHARE = 0.25;

const countRequests = (uses: readonly PricedUse[]): number => sumBy(uses, ({ requests }) => requests);
const lastUseTime = (uses: readonly PricedUse[]): number => maxBy(uses, ({ at }) => at);

/** What the same tokens would have cost less on another model. Use that would cost more there is left as it is. */
function savedBySwitch(
  model: string,
  uses: readonly PricedUse[],
  { workspace, findMeter }: AdviceSelection,
): number {
  const other = workspace.models(model);
  return sumBy(uses, (use) => {
    // A price's tier goes by one request's prompt, and not by their sum.
    const input = promptTokens(use.usage) / Math.max(1, use.requests);
    const typical = { input, output: 0, write5m: 0, write1h: 0, read: 0 };
    const prices = findPassPrices(typical, other, use.terms) ?? findListPrices(other, input);
    return prices ? Math.max(0, use.usd - chargeUsd(use, weighted(prices, findMeter(use.client)))) : 0;
  });
}

/** Nobody has shown that Claude's quota weighs models as their prices do, so there the difference is no saving. */
function adviseSwitch(title: string, usd: number, command: string, isUnproven: boolean | undefined): Finding {
  return {
    title: isUnproven ? `${title}. A cheaper model is not proven to save quota` : title,
    usd,
    basis: isUnproven ? "at-stake" : "saving",
    tradesQuality: true,
    command,
  };
}

/** The alternative is one that the user already trusts: of the cheaper models that they use more, the latest. */
export const models = perClient(({ levers, isUsual }, all, selection) => {
  const main = all.filter(({ agent }) => agent === "main");
  const byModel = [...groupBy(main, ({ model }) => selection.workspace.models(model).id)].toSorted(
    (a, b) => lastUseTime(b[1]) - lastUseTime(a[1]),
  );
  const found = byModel.flatMap(([model, uses]) => {
    const ofRequests = countRequests(uses) / countRequests(main);
    const ofUse = usesUsd(uses) / usesUsd(main);
    if (!(ofUse >= Math.max(LEAST_SHARE, ofRequests * OUT_OF_PROPORTION))) return [];
    for (const [other, otherUses] of byModel) {
      if (countRequests(otherUses) <= countRequests(uses)) continue;
      const savedUsd = savedBySwitch(other, uses, selection);
      if (savedUsd < usesUsd(uses) * LEAST_SHARE) continue;
      const shares = `${percent(ofRequests, 1)} of the requests and ${percent(ofUse, 1)} of the use in main conversations`;
      const title = `Use ${shortModel(other)} in place of ${shortModel(model)}, which was ${shares}`;
      const command = levers?.withModel?.(other) ?? reportCommand(selection, "cost", "--by", "model");
      return adviseSwitch(title, savedUsd, command, selection.isSubscribed && isUsual);
    }
    return [];
  });
  // A second line could advise leaving the very model that the first one names.
  return dearestFirst(found)[0];
});

export const subagents = perClient(({ levers, isUsual }, all, selection) => {
  const uses = all.filter(({ agent }) => isSubagent(agent));
  const usd = usesUsd(uses);
  const share = usd / selection.totalUsd;
  if (!(share >= LEAST_SHARE)) return undefined;
  const took = `they were ${percent(share, 1)} of your use`;
  const cheaper = levers?.cheaperSubagents;
  const savedUsd = cheaper ? savedBySwitch(cheaper.model, uses, selection) : 0;
  if (cheaper && savedUsd >= usd * LEAST_SHARE) {
    const title = `Run subagents on ${shortModel(cheaper.model)}: ${took}`;
    return adviseSwitch(title, savedUsd, cheaper.command, selection.isSubscribed && isUsual);
  }
  if (share < HEAVY_SHARE) return undefined;
  const title = `Ask for fewer subagents, since each writes and carries a window of its own: ${took}`;
  const command = reportCommand(selection, "cost", "--by", "agent");
  return { title, usd, basis: "at-stake", tradesQuality: true, command };
});
