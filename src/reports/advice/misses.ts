// Misses that a habit would avoid.
import { getOrInsert } from "../../base/lists.ts";
import { plural } from "../../base/text.ts";
import { weighted } from "../../core/billing/meter.ts";
import type { MissCause } from "../../core/billing/misses.ts";
import { rewriteUsd } from "../../core/billing/pricing.ts";
import { spellCommand } from "../../sessions/workspace.ts";
import type { Lever } from "./lever.ts";

/** A pause is not avoidable, but a trim typically takes this much off the rewrite after it. */
const TRIMMED_SHARE = 0.5;

const AVOIDABLE: readonly (readonly [MissCause, string])[] = [
  ["idle", "After a pause, trim or start afresh, to halve the rewrite"],
  ["model-switch", "Switch models between sessions, not inside one"],
  ["settings-changed", "Keep effort and speed fixed within a session"],
  ["tools-changed", "Connect tools before a session starts"],
  ["system-changed", "Find what changes the system prompt mid-session"],
  ["lifetime-downgrade", "Find when the 1h cache falls to 5m"],
];

export const misses: Lever = (selection) => {
  const sums = new Map<MissCause, { usd: number; count: number; clients: Set<string> }>();
  selection.spending.each(({ usage, miss }, prices, { client }) => {
    if (!prices || !miss) return;
    const sum = getOrInsert(sums, miss.cause, () => ({ usd: 0, count: 0, clients: new Set<string>() }));
    sum.usd += rewriteUsd(miss.tokens, usage, weighted(prices, selection.findMeter(client))).extraUsd;
    sum.count++;
    sum.clients.add(client);
  });
  return AVOIDABLE.flatMap(([cause, title]) => {
    const sum = sums.get(cause);
    if (!sum) return [];
    const args = ["audit", "--all", ...selection.flags, "--cause", cause, "--sort", "cost"];
    return {
      title: `${title} (${plural(sum.count, "miss", "misses")})`,
      usd: sum.usd * (cause === "idle" ? TRIMMED_SHARE : 1),
      basis: "saving",
      command: spellCommand(selection.workspace, ...args),
      client: sum.clients.size === 1 ? [...sum.clients][0] : undefined,
    };
  });
};
