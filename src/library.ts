// The library's own functions, which take the Claude Code session that `readSession` returns.
import { writeTrim, type Trimmed, type TrimTarget } from "./actions/trim.ts";
import { makeForking, planFork } from "./clients/claude-code/fork/forking.ts";
import { openWindow } from "./clients/claude-code/open.ts";
import type { Session } from "./clients/claude-code/transcript/session.ts";
import type { ForkPlan } from "./clients/forking.ts";
import { modelTable } from "./core/billing/models.ts";
import type { CutOptions, RecallAdvice } from "./core/cut/cut.ts";
import { windowReport, type ContextReport } from "./reports/context/context.ts";
import { earlierCuts } from "./store/content/earlier-cuts.ts";
import { laganHome } from "./store/home.ts";

interface TrimPlan extends ForkPlan {
  readonly session: Session;
}

/** What `lagan context --json` prints at the time `now`, with its parts broken down to `depth` levels. */
export function contextReport(session: Session, now: number, depth = Infinity): ContextReport {
  return windowReport(openWindow(session), now, depth);
}

/**
 * Plans a trim, and writes nothing. It first puts back what lagan 0.1 cut, from the store in `home`, as `lagan
 * trim` does.
 */
export function planTrim(
  session: Session,
  options: CutOptions,
  advice: RecallAdvice,
  home = laganHome(),
): TrimPlan {
  return { ...planFork(session, options, advice, earlierCuts(home)), session };
}

/** Stores what the plan cuts, and writes the rest as a new session. A dry run finds the same ids and writes nothing. */
export function applyTrim(plan: TrimPlan, target: TrimTarget): Trimmed {
  return writeTrim(makeForking(plan.session, openWindow(plan.session), modelTable()), plan, target);
}
