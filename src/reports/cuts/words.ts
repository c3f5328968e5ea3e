// What the terminal and the dashboard both say of savings, the holdout and the diet's effect. Nothing here needs Node.
import { dollars, percent, shortCount } from "../../base/figures.ts";
import { formatThousands, plural } from "../../base/text.ts";
import { describeMeter } from "../../core/billing/meter.ts";
import type { DietEffect } from "../diet/effect.ts";
import type { HoldoutMeasure, HoldoutReport } from "./holdout.ts";
import type { SavingsReport } from "./savings.ts";

/** Follows `savingsWords`. Empty if nothing was saved or lost. */
export function shareWords({ totals, meter }: SavingsReport): string {
  const { savedUsd, savedPercent, billedUsd } = totals;
  if (savedUsd === 0) return "";
  return `That is ${Math.abs(savedPercent).toFixed(1)}% of the client's modelled ${dollars(billedUsd + savedUsd)}; you were billed ${dollars(billedUsd)}, at ${describeMeter(meter)}.`;
}

export function unjoinedNote({ unjoined }: SavingsReport): string[] {
  const entries = plural(unjoined, "ledger entry", "ledger entries");
  return unjoined > 0 ? [`${entries} that no transcript or recording shows earned nothing.`] : [];
}

export function detoursNote({ totals: { repeats, refusedEdits } }: SavingsReport): string[] {
  if (repeats + refusedEdits === 0) return [];
  return [
    `It also charges lagan for ${plural(repeats, "read or command", "reads or commands")} done again, and ${plural(refusedEdits, "refused edit")}.`,
  ];
}

const LABELS: Readonly<Record<HoldoutMeasure, string>> = {
  usd: "cost",
  requests: "requests",
  summaries: "summaries",
  toolErrors: "tool errors",
  interruptions: "interruptions",
  turnsWithoutCalls: "turns with no call",
};

export const HOLDOUT_COLUMNS = ["for each prompt", "cut", "left alone", "difference", "interval"] as const;
export const HOLDOUT_BASIS =
  "Billed figures, from each session's first cut on. The intervals hold together at 95%.";

export function holdoutRows({ measures }: HoldoutReport): string[][] {
  return measures.map(({ name, cut, heldOut, value, interval }) => {
    const show = name === "usd" ? dollars : (count: number): string => count.toFixed(2);
    return [LABELS[name], show(cut), show(heldOut), show(value), interval?.map(show).join(" to ") ?? "-"];
  });
}

export function holdoutWords({ sessions, measures, moreSessionsNeeded }: HoldoutReport): string {
  const found = measures.flatMap(({ name, verdict }) =>
    verdict === "unclear" ? [] : `${LABELS[name]} ${verdict}`,
  );
  const said = found.length > 0 ? `With cuts: ${found.join(", ")}.` : "Too few sessions to tell them apart.";
  const wait =
    moreSessionsNeeded > 0
      ? ` Cost will take roughly ${formatThousands(moreSessionsNeeded)} more sessions.`
      : "";
  return `${plural(sessions.cut, "session")} cut, ${formatThousands(sessions.heldOut)} left alone. ${said}${wait}`;
}

export function dietEffectWords({ appliedAt, before, after }: DietEffect): { lead: string; rest: string } {
  const lead = `The diet, since ${appliedAt.slice(0, 10)}:`;
  if (before.tokens === null || after.tokens === null)
    return { lead, rest: "there is no new session to compare yet." };
  const change = `${percent(Math.abs(before.tokens - after.tokens), before.tokens)} ${after.tokens > before.tokens ? "more" : "less"}`;
  return {
    lead,
    rest: `a session's first request went from ${shortCount(before.tokens)} to ${shortCount(after.tokens)} tokens, ${change} (billed medians of ${plural(before.sessions, "session")} before and ${after.sessions} after).`,
  };
}
