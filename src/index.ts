// lagan as a library: read a session, plan a cut, price it, apply it, and recall.
import { openWindow } from "./clients/claude-code/open.ts";
import type { Session } from "./clients/claude-code/transcript/session.ts";
import { windowReport, type ContextReport } from "./reports/context/context.ts";

export { readSession, type Session } from "./clients/claude-code/transcript/session.ts";
export { applyTrim, planTrim, type TrimPlan } from "./library.ts";
export type { Trimmed, TrimTarget } from "./actions/trim.ts";
export type { Fork } from "./clients/forking.ts";
export { cacheState, type CacheState } from "./core/billing/cache.ts";
export { verdictOf, type Rewrite, type Verdict } from "./core/cut/cost.ts";
export type { Block, Conversation } from "./core/conversation/conversation.ts";
export {
  cutOptions,
  planCut,
  type Cut,
  type CutChoices,
  type CutOptions,
  type RecallAdvice,
} from "./core/cut/cut.ts";
export { LaganError } from "./base/errors.ts";
export {
  modelTable,
  PRICES_DATE,
  type Model,
  type ModelOverride,
  type Prices,
} from "./core/billing/models.ts";
export type { Level, RuleName } from "./core/cut/rules.ts";
export type { Call, Usage } from "./core/billing/usage.ts";
export type { ContextReport, Part } from "./reports/context/context.ts";
export { laganHome } from "./store/home.ts";
export { recall } from "./sessions/recall/recall.ts";
export type { Content } from "./system/content.ts";
export { readReplayable, type Replayable } from "./clients/claude-code/transcript/replayable.ts";
export { decide, type Decision, type Policy, type Situation } from "./core/cut/policy.ts";
export { replay, type ReplaySettings, type StrategyName } from "./core/replay/strategies.ts";

export function contextReport(session: Session, now: number, depth = Infinity): ContextReport {
  return windowReport(openWindow(session), now, depth);
}
