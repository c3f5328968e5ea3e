// Runs with no user at them, where nobody sees what is being spent.
import { percent } from "../../base/figures.ts";
import { plural } from "../../base/text.ts";
import type { Finding, Lever } from "./lever.ts";
import { usdOfAll } from "./selection.ts";

const LEAST_SHARE = 0.1;

export const headless: Lever = ({ uses, totalUsd }) =>
  [...uses].flatMap(([{ name, levers }, all]): Finding[] => {
    const runs = all.filter((use) => use.headless && use.effort !== "low");
    const usd = usdOfAll(runs);
    if (!levers?.lightRun || !(usd / totalUsd >= LEAST_SHARE)) return [];
    const count = new Set(runs.map(({ session }) => session)).size;
    return [
      {
        title: `Give routine headless runs less effort: ${plural(count, "run")} took ${percent(usd, totalUsd)} of your use`,
        usd,
        basis: "at-stake",
        tradesQuality: true,
        command: levers.lightRun,
        client: name,
      },
    ];
  });
