// What a trim removes, and whether that pays.
import type { Trimmed } from "../../actions/trim.ts";
import { once } from "../../base/remember.ts";
import type { PlannedCut } from "../../clients/client.ts";
import type { Forking, ForkPlan } from "../../clients/forking.ts";
import { type SessionSummary, summarise } from "../../clients/summary.ts";
import { metered, type Meter } from "../../core/billing/meter.ts";
import { modelInUse } from "../../core/billing/pricing.ts";
import { type Rewrite, type Verdict, verdictOf } from "../../core/cut/cost.ts";
import { blocksLeftBy } from "../../core/cut/edits.ts";
import { cacheAfter } from "../../core/billing/prefix-cache.ts";
import { sumTokens } from "../../core/conversation/conversation.ts";
import { LOGS_CLEARED } from "../../core/cut/cleared.ts";
import { describeBlock } from "../../core/cut/pointer.ts";
import type { Level, RuleName } from "../../core/cut/rules.ts";
import type { AutopilotSaving } from "./autopilot.ts";

/** A plan in figures. Tokens are estimates for the next request. */
export interface TrimOutlook {
  readonly level: Level;
  readonly tokensBefore: number;
  readonly tokensAfter: number;
  readonly rules: readonly { readonly rule: RuleName; readonly count: number; readonly tokens: number }[];
  readonly droppedThinking: { readonly count: number; readonly tokens: number };
  /** The tool calls that became lines of logs, and what the logs weigh beyond the words in them. */
  readonly folded: { readonly calls: number; readonly indexTokens: number };
  /** Set if what lagan 0.1 cut was put back first. The other figures then include what was cut again. */
  readonly rebuilt?: true;
  readonly verdict: Verdict;
}

export interface CutItem {
  readonly id: string;
  readonly rule: RuleName;
  /** Freed, net of the pointer. */
  readonly tokens: number;
  /** It left no pointer. */
  readonly folded: boolean;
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
  /** What the autopilot would have saved in the session so far. */
  readonly autopilot: AutopilotSaving;
  readonly warnings: readonly string[];
}

export function rewriteOf({ session, cut, tokensBefore, tokensAfter }: PlannedCut, now: number): Rewrite {
  const { window, conversation } = session;
  const cache = cacheAfter(conversation.calls, window.prefixTokens, conversation.model);
  const survivingTokens = cache.surviving(
    blocksLeftBy(cut, conversation.blocks),
    cut.firstEdit?.step ?? 0,
    now,
  );
  return { tokensBefore, tokensAfter, cachedTokens: cache.latestTokens, survivingTokens };
}

export function trimOutlook({ source }: Forking, plan: ForkPlan, now: number, meter?: Meter): TrimOutlook {
  const { options, cut, tokensBefore, tokensAfter } = plan;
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
    folded: {
      calls: cut.replacements.filter(({ block }) => block.kind === "call").length,
      indexTokens: cut.logTokens,
    },
    ...(plan.restored?.unfolded && { rebuilt: true }),
    verdict: verdictOf(
      rewriteOf(plan, now),
      metered(modelInUse(source.conversation), meter),
      summarise(source, now).cache,
    ),
  };
}

export function cutItems(forking: Forking, plan: ForkPlan, ids: readonly string[]): CutItem[] {
  return plan.cut.replacements.map(({ block, rule, freedTokens, as }, i) => ({
    id: ids[i]!,
    rule,
    tokens: freedTokens,
    folded: as === "folded",
    what: describeBlock(block),
    line: forking.lineOf(block, plan),
  }));
}

interface TrimRun extends Trimmed {
  readonly dryRun: boolean;
  readonly autopilot: AutopilotSaving;
}

export function trimReport(
  forking: Forking,
  plan: ForkPlan,
  { fork, ids, dryRun, autopilot }: TrimRun,
  now: number,
): TrimReport {
  const cuts = once(() => cutItems(forking, plan, ids));
  let status: TrimReport["status"] = "nothing-to-cut";
  if (fork) status = dryRun ? "dry-run" : fork.existed ? "existed" : "written";
  return {
    session: summarise(forking.source, now),
    forkId: fork?.id ?? null,
    forkPath: fork?.path ?? null,
    status,
    resumeCommand: forking.resume(fork).command,
    ...trimOutlook(forking, plan, now),
    // A long session has tens of thousands, and the terminal lists them only when asked to.
    get cuts(): CutItem[] {
      return cuts();
    },
    autopilot,
    warnings: [
      ...forking.source.warnings,
      ...(plan.restored?.logsCleared ? [LOGS_CLEARED] : []),
      ...(plan.restored?.warning ? [plan.restored.warning] : []),
    ],
  };
}
