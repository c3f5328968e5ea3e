// lagan as a library. It exports what docs/library.md shows by name, and nothing else.
export { LaganError } from "./base/errors.ts";
export { readReplayable } from "./clients/claude-code/transcript/replayable.ts";
export { readSession } from "./clients/claude-code/transcript/session.ts";
export { cacheState } from "./core/billing/cache.ts";
export { modelTable, PRICES_DATE } from "./core/billing/models.ts";
export { verdictOf } from "./core/cut/cost.ts";
export { cutOptions, planCut } from "./core/cut/cut.ts";
export { decide } from "./core/cut/policy.ts";
export { replay } from "./core/replay/strategies.ts";
export { applyTrim, contextReport, planTrim } from "./library.ts";
export { recall } from "./sessions/recall/recall.ts";
export { laganHome } from "./store/home.ts";
