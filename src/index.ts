// lagan as a library: read a session, plan a cut, price it, apply it, and recall.
export { readSession, type Session } from "./claude-code/session.ts";
export {
  applyTrim,
  planTrim,
  type Fork,
  type Trimmed,
  type TrimPlan,
  type TrimTarget,
} from "./claude-code/trim.ts";
export { cacheState, verdictOf, type CacheState, type Rewrite, type Verdict } from "./core/cache.ts";
export type { Block, Conversation } from "./core/conversation.ts";
export {
  cutOptions,
  planCut,
  type Cut,
  type CutChoices,
  type CutOptions,
  type RecallAdvice,
} from "./core/cut.ts";
export { LaganError } from "./core/errors.ts";
export { modelTable, PRICES_DATE, type Model, type ModelOverride, type Prices } from "./core/models.ts";
export type { Level, RuleName } from "./core/rules.ts";
export type { Call, Usage } from "./core/usage.ts";
export { contextReport, type ContextReport, type Part } from "./reports/context.ts";
export { laganHome } from "./store/home.ts";
export { recall, type Content } from "./store/packs.ts";
export { readReplayable, type Replayable } from "./claude-code/replayable.ts";
export { decide, type Decision, type Policy, type Situation } from "./core/policy.ts";
export { replay, type ReplaySettings, type StrategyName } from "./core/replay/strategies.ts";
