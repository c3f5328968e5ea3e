// Runs with no user at them, where nobody sees what is being spent.
import { percent } from "../../base/figures.ts";
import { plural } from "../../base/text.ts";
import { LEAST_SHARE, perClient } from "./lever.ts";
import { usesUsd } from "./selection.ts";

export const headless = perClient(({ levers }, uses, { totalUsd }) => {
  const runs = uses.filter((use) => use.headless && use.effort !== "low");
  const usd = usesUsd(runs);
  if (!levers?.lightRun || !(usd / totalUsd >= LEAST_SHARE)) return undefined;
  const count = new Set(runs.map(({ session }) => session)).size;
  const title = `Give routine headless runs less effort: ${plural(count, "run")} took ${percent(usd, totalUsd)} of your use`;
  return { title, usd, basis: "at-stake", tradesQuality: true, command: levers.lightRun };
});
