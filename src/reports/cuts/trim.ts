// What a trim removes, and whether that pays.
import type { Trimmed } from "../../actions/trim.ts";
import { groupBy, sumBy } from "../../base/lists.ts";
import { once } from "../../base/remember.ts";
import type { PlannedCut } from "../../clients/client.ts";
import type { Forking, ForkPlan } from "../../clients/forking.ts";
import { type SessionSummary, summarise } from "../../clients/summary.ts";
import { metered, type Meter } from "../../core/billing/meter.ts";
import { modelInUse } from "../../core/billing/pricing.ts";
import { type Rewrite, type Verdict, verdictOf } from "../../core/cut/cost.ts";
import { listRemainingBlocks } from "../../core/cut/edits.ts";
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

/** What the next request would read from the cache at the time `now`, with the cut and without it. */
export function describeRewrite(
  { session, cut, tokensBefore, tokensAfter }: PlannedCut,
  now: number,
): Rewrite {
  const { window, conversation } = session;
  const cache = cacheAfter(conversation.calls, window.prefixTokens, conversation.model);
  const left = listRemainingBlocks(cut, conversation.blocks);
  const survivingTokens = cache.surviving(left, cut.firstEdit?.step ?? 0, now);
  return { tokensBefore, tokensAfter, cachedTokens: cache.latestTokens, survivingTokens };
}

export function trimOutlook({ source }: Forking, plan: ForkPlan, now: number, meter?: Meter): TrimOutlook {
  const { options, cut, tokensBefore, tokensAfter } = plan;
  const byRule = groupBy(cut.replacements, ({ rule }) => rule);
  const rules = Array.from(byRule, ([rule, taken]) => ({
    rule,
    count: taken.length,
    tokens: sumBy(taken, ({ freedTokens }) => freedTokens),
  }));
  const model = metered(modelInUse(source.conversation), meter);
  return {
    level: options.level,
    tokensBefore,
    tokensAfter,
    rules: rules.toSorted((a, b) => b.tokens - a.tokens),
    droppedThinking: { count: cut.droppedThinking.length, tokens: sumTokens(cut.droppedThinking) },
    folded: {
      calls: cut.replacements.filter(({ block }) => block.kind === "call").length,
      indexTokens: cut.logTokens,
    },
    ...(plan.restored?.unfolded && { rebuilt: true }),
    verdict: verdictOf(describeRewrite(plan, now), model, summarise(source, now).cache),
  };
}

export function cutItems(forking: Forking, plan: ForkPlan, ids: readonly string[]): CutItem[] {
  return plan.cut.replacements.map(({ block, rule, freedTokens, as }, i) => ({
    id: ids[i]!,
    rule,
    tokens: freedTokens,
    folded: as === "folded",
    what: describeBlock(block),
    line: forking.findLine(block, plan),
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
  if (fork && dryRun) status = "dry-run";
  else if (fork) status = fork.existed ? "existed" : "written";
  const warnings = [...forking.source.warnings];
  if (plan.restored?.logsCleared) warnings.push(LOGS_CLEARED);
  if (plan.restored?.warning) warnings.push(plan.restored.warning);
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
    warnings,
  };
}
