// The parts of the source that the measurements run. Node cannot load this itself: source.mjs bundles it.
export { modelTable, readReplayable } from "../src/index.ts";
export { parseMeter } from "../src/core/billing/meter.ts";
export { makePolicy, playPolicy, replayAuto } from "../src/core/replay/strategies.ts";
export { KeepWarm, newHabits } from "../src/core/upkeep/keep-warm.ts";
export { addPauses, noPauses } from "../src/core/upkeep/pauses.ts";
export { measureSpread } from "../src/reports/bench/session.ts";
export { listSessions, oldestFirst } from "../src/sessions/find.ts";
