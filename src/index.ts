// lagan as a library: read a session, plan a cut, price it, apply it, and recall.
export { readSession, type Session } from "./clients/claude-code/transcript/session.ts";
export {
  applyTrim,
  planTrim,
  type Fork,
  type Trimmed,
  type TrimPlan,
  type TrimTarget,
} from "./actions/trim.ts";
export { cacheState, verdictOf, type CacheState, type Rewrite, type Verdict } from "./core/billing/cache.ts";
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
export { contextReport, type ContextReport, type Part } from "./reports/context/context.ts";
export { laganHome } from "./store/home.ts";
export { recall } from "./store/content/packs.ts";
export type { Content } from "./system/content.ts";
export { readReplayable, type Replayable } from "./clients/claude-code/transcript/replayable.ts";
export { decide, type Decision, type Policy, type Situation } from "./core/cut/policy.ts";
export { replay, type ReplaySettings, type StrategyName } from "./core/replay/strategies.ts";
