// Models: a dear one that takes more than its share of main conversations, and the one that subagents run on.
import { percent } from "../../base/figures.ts";
import type { Client } from "../../clients/client.ts";
import { dearestFirst } from "../../sessions/billing/spending.ts";
import { shortModel } from "../words.ts";
import type { Finding, Lever } from "./lever.ts";
import {
  groupedBy,
  isSubagent,
  reportCommand,
  savedOn,
  usdOfAll,
  type Selection,
  type Use,
} from "./selection.ts";

/** A model stands out when its share of the use is this many times its share of the requests. */
const OUT_OF_PROPORTION = 1.3;
/** A smaller share of all use is not worth a loss of quality. */
const LEAST_SHARE = 0.1;
/** Subagents that no cheaper model would help are mentioned from this share on. */
const HEAVY_SHARE = 0.25;

const requestsIn = (uses: readonly Use[]): number => uses.reduce((sum, { requests }) => sum + requests, 0);

/** Nobody has shown that Claude's quota weighs models as their prices do, so there the difference is no saving. */
function cheaperModel(
  title: string,
  usd: number,
  client: Client,
  { isSubscribed }: Selection,
): Omit<Finding, "command"> {
  const isUnproven = isSubscribed && client.isUsual;
  return {
    title: isUnproven ? `${title}. A cheaper model is not proven to save quota` : title,
    usd,
    basis: isUnproven ? "at-stake" : "saving",
    tradesQuality: true,
    client: client.name,
  };
}

const lastUsedAt = (uses: readonly Use[]): number => uses.reduce((last, { at }) => Math.max(last, at), 0);

/** The alternative is one that the user already trusts: of the cheaper models that they use more, the latest. */
export const models: Lever = (selection) =>
  [...selection.uses].flatMap(([client, all]) => {
    const main = all.filter(({ agent }) => agent === "main");
    const byModel = [...groupedBy(main, ({ model }) => selection.workspace.models(model).id)].toSorted(
      (a, b) => lastUsedAt(b[1]) - lastUsedAt(a[1]),
    );
    const found = byModel.flatMap(([model, uses]): Finding[] => {
      const ofRequests = requestsIn(uses) / requestsIn(main);
      const ofUse = usdOfAll(uses) / usdOfAll(main);
      if (!(ofUse >= Math.max(LEAST_SHARE, ofRequests * OUT_OF_PROPORTION))) return [];
      const [usualModel] =
        byModel.find(
          ([other, its]) =>
            requestsIn(its) > requestsIn(uses) &&
            savedOn(other, uses, selection) >= usdOfAll(uses) * LEAST_SHARE,
        ) ?? [];
      if (usualModel === undefined) return [];
      const savedUsd = savedOn(usualModel, uses, selection);
      const shares = `${percent(ofRequests, 1)} of the requests and ${percent(ofUse, 1)} of the use in main conversations`;
      const title = `Use ${shortModel(usualModel)} in place of ${shortModel(model)}, which was ${shares}`;
      const command =
        client.levers?.withModel?.(usualModel) ?? reportCommand(selection, "cost", "--by", "model");
      return [{ ...cheaperModel(title, savedUsd, client, selection), command }];
    });
    // A second line could advise leaving the very model that the first one names.
    return dearestFirst(found).slice(0, 1);
  });

export const subagents: Lever = (selection) =>
  [...selection.uses].flatMap(([client, all]): Finding[] => {
    const uses = all.filter(({ agent }) => isSubagent(agent));
    const usd = usdOfAll(uses);
    const share = usd / selection.totalUsd;
    if (!(share >= LEAST_SHARE)) return [];
    const took = `they were ${percent(share, 1)} of your use`;
    const cheaper = client.levers?.cheaperSubagents;
    const savedUsd = cheaper ? savedOn(cheaper.model, uses, selection) : 0;
    if (cheaper && savedUsd >= usd * LEAST_SHARE) {
      const title = `Run subagents on ${shortModel(cheaper.model)}: ${took}`;
      return [{ ...cheaperModel(title, savedUsd, client, selection), command: cheaper.command }];
    }
    if (share < HEAVY_SHARE) return [];
    return [
      {
        title: `Ask for fewer subagents, since each writes and carries a window of its own: ${took}`,
        usd,
        basis: "at-stake",
        tradesQuality: true,
        command: reportCommand(selection, "cost", "--by", "agent"),
        client: client.name,
      },
    ];
  });
