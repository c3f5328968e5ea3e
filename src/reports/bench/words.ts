// What the terminal and the charts both say about a replay.
import { percent } from "../../base/figures.ts";
import { maxBy, sumBy } from "../../base/lists.ts";
import type { StrategyName } from "../../core/replay/strategies.ts";
import { API_METER, describeMeter } from "../../core/billing/meter.ts";
import { inert, plural } from "../../base/text.ts";
import type { BenchResults, PolicyResult } from "./results.ts";

export const STRATEGY_LABELS: Readonly<Record<StrategyName, string>> = {
  billed: "as it ran",
  client: "the client's summary",
  "summarise-early": "summarising at 167k",
  cold: "cold",
  auto: "auto",
  "auto-mid-turn": "auto, also inside turns",
  "auto-keep-warm": "auto, keeping the cache warm",
  "auto-proxy": "auto, through the proxy",
  hindsight: "best in hindsight",
  "other-lifetime": "the other cache lifetime",
  "cmv-trim": "one CMV-style trim",
  "prune-old": "prune after 6 turns",
  "send-once": "winnow's send-once filter",
};

/** The rows that a user decides by. */
export const MAIN_ROWS: readonly StrategyName[] = [
  "billed",
  "client",
  "summarise-early",
  "cold",
  "auto",
  "auto-keep-warm",
];

/** `--keep-warm` is never offered on a subscription, nor where it would have changed nothing. */
function offersKeepWarm({ policies, settings }: BenchResults): boolean {
  const { meter = API_METER, policyMeter = meter } = settings;
  const rowUsd = (row: StrategyName): number | undefined => policies.find(({ name }) => name === row)?.usd;
  const usd = rowUsd("auto-keep-warm");
  return policyMeter.name === "api" && usd !== undefined && usd !== rowUsd("auto");
}

/** In the order of the labels. */
export function orderedRows(results: BenchResults): PolicyResult[] {
  return Object.keys(STRATEGY_LABELS)
    .filter((name) => name !== "auto-keep-warm" || offersKeepWarm(results))
    .flatMap((name) => results.policies.filter((policy) => policy.name === name));
}

export function keepWarmNote(results: BenchResults): string | undefined {
  const row = orderedRows(results).find(({ name }) => name === "auto-keep-warm");
  if (!row) return undefined;
  return `With --keep-warm, auto also chooses the cache's lifetime and refreshes it in pauses. That row pays for ${plural(row.refreshes ?? 0, "refresh", "refreshes")}, used or not.`;
}

export const STRATEGY_KEY =
  "The client's summary is what you have for free, and one setting makes it summarise at 167k. The autopilot's default is auto, which cuts whenever that should pay; cold cuts only once the cache has expired.";
export const OTHERS_KEY =
  "The proxy can cut a few things that the plugin cannot. The last three rows are other tools' methods.";

export const formatTenths = (value: number): string => `${(Math.round(value * 10) / 10 || 0).toFixed(1)}%`;

/** What a table or a chart compares each strategy with. */
export interface Baseline {
  readonly row: StrategyName;
  readonly words: string;
  readonly against: (policy: PolicyResult) => { saved: number; dearer: number; worst: number };
}

/** The client alone, which is what the user would have had, unless saved results lack those figures. */
export function chooseBaseline({ policies }: BenchResults): Baseline {
  if (policies.some(({ dearerVsClientSessions }) => dearerVsClientSessions === undefined))
    return {
      row: "billed",
      words: "the sessions as they ran",
      against: (policy) => ({
        saved: policy.savedPercent,
        dearer: policy.dearerSessions,
        worst: policy.worstSavedPercent,
      }),
    };
  return {
    row: "client",
    words: "the client alone",
    against: (policy) => ({
      saved: policy.savedVsClientPercent ?? 0,
      dearer: policy.dearerVsClientSessions ?? 0,
      worst: policy.worstVsClientPercent ?? 0,
    }),
  };
}

export function outcomeWords({ savedPercent, savedVsClientPercent, cuts }: PolicyResult): string {
  if (cuts === 0 && !savedVsClientPercent)
    return "No cut would have paid, so the autopilot would have done nothing";
  const saved = savedVsClientPercent ?? savedPercent;
  const against = savedVsClientPercent === undefined ? "as it ran" : "the client alone";
  return `The autopilot would have cost ${formatTenths(Math.abs(saved))} ${saved < 0 ? "more" : "less"} than ${against}`;
}

export function spareRequestsNote({ spareRequestsPerCut: spare }: PolicyResult): string | undefined {
  if (!spare) return undefined;
  const count = spare < 1 ? "one extra request" : plural(Math.round(spare), "extra request");
  return `That saving is gone if each cut makes the model spend ${count}, which a replay cannot see.`;
}

export function requestCount({ sessions }: BenchResults): string {
  const count = sumBy(sessions, ({ requests }) => requests);
  return plural(count, "request");
}

export function basisNote({ settings }: BenchResults): string {
  const { level, model, cacheLifetime, cacheHitRate, meter = API_METER, policyMeter = meter } = settings;
  const parts = [
    "Modelled, not billed",
    "net of cache writes and recalls",
    `level ${level}`,
    model === null ? "each session's own list prices" : `priced as ${inert(model.slice(0, 40))}`,
    cacheLifetime && `on a ${cacheLifetime} cache`,
    meter.name !== "api" && `in ${describeMeter(meter)}`,
    policyMeter.name !== meter.name && "warm cuts held back, as on a subscription",
    cacheHitRate < 1 && `${percent(cacheHitRate, 1)} of cache reads hit`,
  ].filter(Boolean);
  return `${parts.join("; ")}.`;
}

export function forbiddenNote({ policies }: BenchResults): string | undefined {
  const count = maxBy(policies, ({ forbiddenSessions }) => forbiddenSessions);
  if (count === 0) return undefined;
  return `* Not possible in ${plural(count, "session")}, whose model binds thinking to its history.`;
}

export function leftOutNote({ leftOut }: BenchResults): string | undefined {
  const parts = [
    leftOut.subagentFiles > 0 && plural(leftOut.subagentFiles, "subagent file"),
    leftOut.short > 0 &&
      `${plural(leftOut.short, "session")} with no billed request, or under 10 messages or 5,000 tokens`,
    leftOut.copies > 0 && `${plural(leftOut.copies, "session")} with no request of its own`,
    leftOut.unpriced > 0 && `${plural(leftOut.unpriced, "session")} on an unpriced model`,
    leftOut.sharedRequests > 0 && `${plural(leftOut.sharedRequests, "request")} that a fork repeats`,
  ].filter(Boolean);
  return parts.length > 0 ? `Left out: ${parts.join("; ")}.` : undefined;
}
