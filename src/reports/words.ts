// What the terminal and the dashboard both say. Nothing here needs Node.
import type { SavingsReport } from "./cuts/savings.ts";
import { dollars, percent, shortCount } from "../base/figures.ts";
import { headline, plural } from "../base/text.ts";
import type { SessionSummary } from "../clients/summary.ts";
import type { Verdict } from "../core/cut/cost.ts";
import type { Totals } from "../sessions/billing/spending.ts";
import { formatTenths } from "./bench/words.ts";
import type { ContextReport } from "./context/context.ts";
import type { AutopilotSaving } from "./cuts/autopilot.ts";
import type { TrimOutlook } from "./cuts/trim.ts";
import type { Hit } from "./search/search.ts";

export const LIST_PRICES = "Billed tokens at API list prices; on a subscription, the API-price equivalent.";
export const AUDIT_PRICES =
  "A miss is priced as its billed rewrite, and removed content as what it would cost to read in again. ~ is estimated or modelled.";

/** A UUID's first group. Version 7 begins with its time, which sessions of the same minute share, so it gets two. */
export const shortId = (id: string): string =>
  headline(/^[0-9a-f]{8}(?:-[0-9a-f]{4}(?=-7)|(?=-))|^ses_\w{12}/.exec(id)?.[0] ?? id, 24);

export const shortModel = (model: string): string =>
  headline(model.replace(/^claude-/, "") || "no model", 24);

/** The last segment of a path from any system. */
export const lastSegment = (path: string): string => path.split(/[/\\]/).findLast(Boolean) ?? path;

export const formatPrice = (usd: number | null): string => (usd === null ? "unpriced" : dollars(usd));

/** A plus marks a sum that leaves unpriced requests out. */
export const formatTotal = ({ usd, unpricedRequests }: Pick<Totals, "usd" | "unpricedRequests">): string =>
  formatPrice(usd) + (usd !== null && unpricedRequests > 0 ? "+" : "");

/** Such as ", 40% of the 200k window", to follow a window's size. */
export function windowShare({ totalTokens, limitTokens, summaryAtTokens }: ContextReport): string {
  if (summaryAtTokens)
    return `, ${percent(totalTokens, summaryAtTokens)} of the ${shortCount(summaryAtTokens)} at which the client summarises`;
  return limitTokens === null
    ? ""
    : `, ${percent(totalTokens, limitTokens)} of the ${shortCount(limitTokens)} window`;
}

interface VerdictWords {
  readonly tone: "good" | "doubtful" | "plain";
  readonly lead: string;
  readonly rest: string;
}

export function verdictWords(
  verdict: Verdict,
  { model, cache, automaticCache }: SessionSummary,
): VerdictWords {
  if (verdict.kind === "never")
    return { tone: "plain", lead: "Never pays back:", rest: "the session would be no cheaper." };
  if (verdict.kind === "unpriced") {
    const rest = `${shortModel(model)} is unpriced: set its prices in config.json for a verdict.`;
    return { tone: "plain", lead: "The cache is warm, so the cut costs one rewrite.", rest };
  }
  const kind = automaticCache ? "automatic" : cache.ttl;
  const prices = `modelled at ${shortModel(model)} prices, ${kind} cache, before any recalls`;
  if (verdict.kind === "free") {
    const { savedNowUsd: first, savedPerRequestUsd: later } = verdict;
    const rest =
      first === null || later === null
        ? "The model is unpriced."
        : `It saves ${dollars(first)} on the next request and ${dollars(later)} on each one after (${prices}).`;
    return { tone: "good", lead: "Free, because the cache is cold.", rest };
  }
  const each = `${dollars(verdict.savedPerRequestUsd)} less (${prices}).`;
  if (verdict.requests === 0)
    return {
      tone: "good",
      lead: "Pays back at once,",
      rest: `though the cache is warm: each later request costs ${each}`,
    };
  return {
    tone: "doubtful",
    lead: `Pays back in ${plural(verdict.requests, "request")}.`,
    rest: `The cache is warm, so the next request costs ${dollars(verdict.extraNowUsd)} more and each one after ${each}`,
  };
}

/** False for a saving that would be written as $0.00 or 0.0%. */
export const showsSaving = ({ savedUsd, savedPercent }: AutopilotSaving): boolean =>
  savedUsd >= 0.005 && savedPercent >= 0.05;

export const MEMORY_REASON =
  "The reason to install it is the memory: a long session goes on with no summary, and what is cut can be recalled.";

/** The base of the autopilot's saving, which follows a figure in dollars. */
export function autopilotBase({ savedPercent, clientUsd, meter }: AutopilotSaving): string {
  const weights = meter === "api" ? "" : `, in the ${meter} meter`;
  return `${formatTenths(Math.abs(savedPercent))} of the ${dollars(clientUsd)} that the client alone would have cost${weights}`;
}

/** `scope` says which sessions are meant, and `bench` is the command that gives the whole figure. */
export function autopilotWords(saving: AutopilotSaving, scope: string, bench: string): string | undefined {
  const { clientUsd, savedUsd, skippedSessions } = saving;
  if (clientUsd === 0)
    return skippedSessions > 0 ? `To see what the autopilot would have saved, run: ${bench}` : undefined;
  const basis = "(modelled, net of cache writes and recalls)";
  const loss = savedUsd <= -0.005 ? `, and added ${dollars(-savedUsd)}: ${autopilotBase(saving)}` : "";
  const outcome = showsSaving(saving)
    ? `saved ${dollars(savedUsd)} ${scope}: ${autopilotBase(saving)} ${basis}.`
    : `saved nothing ${scope}${loss} ${basis}. ${MEMORY_REASON}`;
  const skipped =
    skippedSessions > 0
      ? ` That leaves out ${plural(skippedSessions, "session")}, for speed; see ${bench}`
      : "";
  return `The autopilot would have ${outcome}${skipped}`;
}

/** How much of one text the dashboard shows. */
export const MAX_SHOWN_CHARS = 200_000;

/** How many passages of a part's text the dashboard shows at a time. */
export const PASSAGES_PER_PAGE = 10;

export interface TrimRow {
  readonly name: string;
  readonly count?: number;
  /** Freed, and so negative for what a trim adds. */
  readonly tokens: number;
  readonly note?: string;
}

/** The rows add up to what the trim frees. */
export function trimRows({ rules, folded, droppedThinking }: Omit<TrimOutlook, "verdict">): TrimRow[] {
  const rows: TrimRow[] = rules.map(({ rule, count, tokens }) => ({ name: rule, count, tokens }));
  if (folded.calls > 0 || folded.indexTokens !== 0) {
    const note = `added, for ${plural(folded.calls, "folded call")}`;
    rows.push({ name: "the logs", tokens: -folded.indexTokens, note });
  }
  if (droppedThinking.count > 0)
    rows.push({ name: "later thinking", ...droppedThinking, note: "dropped, not recallable" });
  return rows;
}

/** Such as "prompt 4, result, subagent". */
export function hitPlace({
  prompt,
  kind,
  tool,
  where,
}: Pick<Hit, "prompt" | "kind" | "tool" | "where">): string {
  const what = kind === "prompt" && prompt ? "" : headline(tool ?? kind, 20);
  return [prompt && `prompt ${prompt}`, what, where !== "session" && where].filter(Boolean).join(", ");
}

/** Splits a text at the edges of its marks, so that the parts at odd positions are the marked ones. */
export function markedParts(text: string, marks: Hit["marks"]): string[] {
  const edges = [0, ...marks.flat()];
  return edges.map((start, i) => text.slice(start, edges[i + 1]));
}

const CUT_REASONS: Readonly<Record<string, readonly [short: string, long: string]>> = {
  cold: ["cold cache", "the cache was lost anyway, so that was free"],
  paid: ["worth it", "carrying had cost more than the rewrite"],
  full: ["too full", "the window was too full"],
  compaction: ["too full", "the client was about to summarise"],
  asked: ["on request", "you asked for it"],
  repair: ["repair", "the API had refused earlier thinking"],
};

/** The ledger's reason for a cut, for a table and for a sentence. */
export const reasonWords = (reason: string): readonly [short: string, long: string | undefined] =>
  Object.hasOwn(CUT_REASONS, reason) ? CUT_REASONS[reason]! : [headline(reason, 10), undefined];

export function savingsWords({ totals }: SavingsReport): string {
  const { savedUsd, summariesAvoided: avoided } = totals;
  if (savedUsd === 0 && avoided === 0) return "lagan has made no difference to your bill yet.";
  const summaries = avoided > 0 ? `, and it spared you ${plural(avoided, "summary", "summaries")}` : "";
  return `With lagan you paid ${dollars(Math.abs(savedUsd))} ${savedUsd < 0 ? "more" : "less"} than with the client alone${summaries}.`;
}

/** Undefined unless `--keep-warm` has done something. */
export function keptWarmWords({ keptWarm, totals }: SavingsReport): string | undefined {
  if (keptWarm.length === 0) return undefined;
  const { keptWarmSavedUsd: savedUsd, refreshes, refreshUsd } = totals;
  const sessions = new Set(keptWarm.map(({ session }) => session)).size;
  const others = keptWarm.reduce((sum, each) => sum + each.otherLifetimeRequests, 0);
  const lifetimes = others > 0 ? ` It chose another lifetime for ${plural(others, "request")}.` : "";
  return `Keeping the cache warm ${savedUsd < 0 ? "lost" : "saved"} ${dollars(Math.abs(savedUsd))} in ${plural(sessions, "session")}, net of ${dollars(refreshUsd)} for ${plural(refreshes, "refresh", "refreshes")}.${lifetimes}`;
}

export const KEPT_WARM_BASIS =
  "Modelled against a client with its own cache lifetime and no refreshes. Those that no request followed are charged too.";

/** `residual` is a billed figure less the estimates inside it. */
export const basisWord = (basis: string): string => (basis === "residual" ? "the rest" : basis);
