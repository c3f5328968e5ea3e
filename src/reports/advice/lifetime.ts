// The cache's lifetime. An hour's cache turns the misses of pauses up to an hour into reads, and makes every write dearer.
import type { Client } from "../../clients/client.ts";
import { TTL_MS } from "../../core/billing/cache.ts";
import { weighted } from "../../core/billing/meter.ts";
import { rewriteUsd } from "../../core/billing/pricing.ts";
import { readOptions } from "../../sessions/choices.ts";
import { installedOptions } from "./additions.ts";
import type { Finding, Lever } from "./lever.ts";
import { isSubagent, type AdviceSelection } from "./selection.ts";

/** What each change would have saved: the 1h cache for main conversations or subagents, and 5m for main ones. */
type Gains = Record<"hour" | "subagentHour" | "fiveMinutes", number>;

function countGains(client: string, { spending, findMeter }: AdviceSelection): Gains {
  const gains = { hour: 0, subagentHour: 0, fiveMinutes: 0 };
  let last = { path: "", at: 0 };
  spending.each(({ usage, miss, agent, at }, list, { path, client: payer }) => {
    if (!list || payer !== client || (agent !== "main" && !isSubagent(agent))) return;
    const prices = weighted(list, findMeter(client));
    const premium = (prices.write1h - prices.write5m) / 1e6;
    if (usage.write5m > 0) {
      const spared = miss?.cause === "idle" && miss.gapMs <= TTL_MS["1h"] ? miss.tokens : 0;
      gains[agent === "main" ? "hour" : "subagentHour"] +=
        rewriteUsd(spared, usage, prices).extraUsd - Math.max(0, usage.write5m - spared) * premium;
    }
    if (agent !== "main") return;
    if (usage.write1h > 0) {
      const wouldExpire = path === last.path && at - last.at > TTL_MS["5m"];
      const rewritten = wouldExpire ? usage.read : 0;
      gains.fiveMinutes += usage.write1h * premium - (rewritten * (prices.write5m - prices.read)) / 1e6;
    }
    last = { path, at };
  });
  return gains;
}

async function adviseLifetimes(client: Client, selection: AdviceSelection): Promise<Finding[]> {
  const { name, levers } = client;
  const withLifetime = levers?.withLifetime;
  // Nobody has published how a quota weighs a 1h write against a 5m one.
  if (!withLifetime || selection.isSubscribed) return [];
  // With `--keep-warm` lagan chooses the lifetime, unless the user sets one.
  if (readOptions(selection.workspace, await installedOptions(client, selection), ["keepWarm"]).keepWarm)
    return [];
  const { hour, subagentHour, fiveMinutes } = countGains(name, selection);
  const advise = (title: string, usd: number, ...setting: Parameters<typeof withLifetime>): Finding => {
    return { title, usd, basis: "saving", command: withLifetime(...setting), client: name };
  };
  return [
    hour >= fiveMinutes
      ? advise("Use the 1h cache: your pauses outlast the 5m one", hour, "1h", "main")
      : advise("Use the 5m cache: you seldom pause for longer", fiveMinutes, "5m", "main"),
    advise("Give subagents the 1h cache: their waits outlast the 5m one", subagentHour, "1h", "subagents"),
  ];
}

export const lifetime: Lever = async (selection) =>
  (await Promise.all([...selection.uses.keys()].map((client) => adviseLifetimes(client, selection)))).flat();
