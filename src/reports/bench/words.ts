// What the terminal and the charts both say about a replay.
import { percent } from "../../base/figures.ts";
import type { StrategyName } from "../../core/replay/strategies.ts";
import { inert, plural } from "../../base/text.ts";
import type { BenchResults } from "./results.ts";

export const STRATEGY_LABELS: Readonly<Record<StrategyName, string>> = {
  billed: "as it ran",
  cold: "cold",
  auto: "auto",
  "auto-mid-turn": "auto --mid-turn",
  "auto-proxy": "auto, cutting as a fork can",
  hindsight: "best in hindsight",
  "other-lifetime": "the other cache lifetime",
  "cmv-trim": "one CMV-style trim",
  "prune-old": "prune after 6 turns",
  "send-once": "winnow's send-once filter",
};

export const STRATEGY_KEY =
  "The plugin's default is auto, which cuts whenever that should pay; cold cuts only once the cache has expired. A fork can reach a few blocks that the plugin cannot. The last three rows are other tools' methods.";

export const tenths = (value: number): string => `${(Math.round(value * 10) / 10 || 0).toFixed(1)}%`;

export function outcomeWords(savedPercent: number): string {
  const outcome = savedPercent < 0 ? `cost ${tenths(-savedPercent)} more` : `saved ${tenths(savedPercent)}`;
  return `The plugin would have ${outcome}`;
}

export function requestCount({ sessions }: BenchResults): string {
  const count = sessions.reduce((sum, session) => sum + session.requests, 0);
  return plural(count, "request");
}

export function basisNote({ settings: { level, model, cacheHitRate } }: BenchResults): string {
  const parts = [
    "Modelled, not billed",
    "net of cache writes and recalls",
    `level ${level}`,
    model === null ? "each session's own prices" : `priced as ${inert(model.slice(0, 40))}`,
    ...(cacheHitRate < 1 ? [`${percent(cacheHitRate, 1)} of cache reads hit`] : []),
  ];
  return `${parts.join("; ")}.`;
}

export function forbiddenNote({ policies }: BenchResults): string | undefined {
  const count = policies.reduce((most, { forbiddenSessions }) => Math.max(most, forbiddenSessions), 0);
  return count > 0
    ? `* Not possible in ${plural(count, "session")}, whose model binds thinking to its history.`
    : undefined;
}

export function leftOutNote({ leftOut }: BenchResults): string | undefined {
  const parts = [
    leftOut.subagentFiles > 0 && plural(leftOut.subagentFiles, "subagent file"),
    leftOut.short > 0 &&
      `${plural(leftOut.short, "session")} with no billed request, or under 10 messages or 5,000 tokens`,
    leftOut.copies > 0 && `${plural(leftOut.copies, "session")} with no request of its own`,
    leftOut.unpriced > 0 &&
      `${plural(leftOut.unpriced, "session")} on an unpriced model (--model prices it as another)`,
    leftOut.sharedRequests > 0 && `${plural(leftOut.sharedRequests, "request")} that a fork repeats`,
  ].filter(Boolean);
  return parts.length > 0 ? `Left out: ${parts.join("; ")}.` : undefined;
}
