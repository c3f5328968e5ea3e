// What a trim removes, and whether that pays.
import type { Trimmed, TrimPlan } from "../../actions/trim.ts";
import { inert } from "../../base/text.ts";
import { openWindow } from "../../clients/claude-code/open.ts";
import type { PlannedCut } from "../../clients/client.ts";
import { summarise, type SessionSummary } from "../../clients/summary.ts";
import { verdictOf, type Rewrite, type Verdict } from "../../core/billing/cache.ts";
import { cacheAfter } from "../../core/billing/prefix-cache.ts";
import { sumTokens, type Block } from "../../core/conversation/conversation.ts";
import { describeBlock } from "../../core/cut/pointer.ts";
import type { Level, RuleName } from "../../core/cut/rules.ts";
import type { AutopilotSaving } from "./autopilot.ts";

/** What a plan comes to. Tokens are estimates for the next request. */
export interface TrimOutlook {
  readonly level: Level;
  readonly tokensBefore: number;
  readonly tokensAfter: number;
  readonly rules: readonly { readonly rule: RuleName; readonly count: number; readonly tokens: number }[];
  readonly droppedThinking: { readonly count: number; readonly tokens: number };
  readonly verdict: Verdict;
}

export interface CutItem {
  readonly id: string;
  readonly rule: RuleName;
  /** Freed, net of the pointer. */
  readonly tokens: number;
  readonly what: string;
  /** The line of the source transcript that held it. */
  readonly line: number;
}

export interface TrimReport extends TrimOutlook {
  readonly session: SessionSummary;
  /** Null when there was nothing to cut. In a dry run, the fork that would be written. */
  readonly forkId: string | null;
  readonly forkPath: string | null;
  readonly status: "written" | "existed" | "dry-run" | "nothing-to-cut";
  readonly resumeCommand: string;
  readonly cuts: readonly CutItem[];
  /** Over the session so far. */
  readonly autopilot: AutopilotSaving;
  readonly warnings: readonly string[];
}

export function rewriteOf({ session, cut, tokensBefore, tokensAfter }: PlannedCut, now: number): Rewrite {
  const { window, conversation } = session;
  const cache = cacheAfter(conversation.calls, window.prefixTokens, conversation.model.automaticCacheMs);
  const survivingTokens = cache.surviving(conversation.blocks, cut.replacements[0]?.block.step ?? 0, now);
  return { tokensBefore, tokensAfter, cachedTokens: cache.latestTokens, survivingTokens };
}

export function trimOutlook(plan: TrimPlan, now: number): TrimOutlook {
  const { session, options, cut, tokensBefore, tokensAfter } = plan;
  const byRule = new Map<RuleName, { rule: RuleName; count: number; tokens: number }>();
  for (const { rule, freedTokens } of cut.replacements) {
    const sum = byRule.get(rule) ?? { rule, count: 0, tokens: 0 };
    byRule.set(rule, { rule, count: sum.count + 1, tokens: sum.tokens + freedTokens });
  }
  return {
    level: options.level,
    tokensBefore,
    tokensAfter,
    rules: [...byRule.values()].toSorted((a, b) => b.tokens - a.tokens),
    droppedThinking: { count: cut.droppedThinking.length, tokens: sumTokens(cut.droppedThinking) },
    verdict: verdictOf(
      rewriteOf(plan, now),
      session.conversation.model,
      summarise(openWindow(session), now).cache,
    ),
  };
}

/** An input's pointer stands inside its call; in a list, the call has to be named too. */
function describeCut(block: Block): string {
  const { call, kind, label } = block;
  const within =
    call && kind === "input" ? `${inert(call.name)} ${label === "command" ? "input" : call.subject} ` : "";
  return within + describeBlock(block);
}

export function cutItems({ cut, session }: TrimPlan, ids: readonly string[]): CutItem[] {
  return cut.replacements.map(({ block, rule, freedTokens }, i) => ({
    id: ids[i]!,
    rule,
    tokens: freedTokens,
    get what(): string {
      return describeCut(block);
    },
    line: session.transcript.rows[block.source]!.line,
  }));
}

export interface TrimRun extends Trimmed {
  readonly dryRun: boolean;
  readonly autopilot: AutopilotSaving;
  readonly resumeCommand: string;
}

export function trimReport(
  plan: TrimPlan,
  { fork, ids, dryRun, resumeCommand, autopilot }: TrimRun,
  now: number,
): TrimReport {
  const { warnings } = plan.session.transcript;
  let status: TrimReport["status"] = "nothing-to-cut";
  if (fork) status = dryRun ? "dry-run" : fork.existed ? "existed" : "written";
  return {
    session: summarise(openWindow(plan.session), now),
    forkId: fork?.id ?? null,
    forkPath: fork?.path ?? null,
    status,
    resumeCommand,
    ...trimOutlook(plan, now),
    cuts: cutItems(plan, ids),
    autopilot,
    warnings: warnings.list(),
  };
}
