// Keeps one session's copy of the user's habits in step with the store, which their other sessions change too.
// The habits are how long the user's pauses last, and what refreshes have won or lost on each day.
import { addPauses, scaledPauses, type Pauses } from "../../core/upkeep/pauses.ts";
import type { Operations } from "../contract.ts";
import type { Host } from "./host.ts";
import { askHelper, identifySession } from "./settings.ts";
import type { Upkeep } from "./upkeep-state.ts";

/** Entries for the session's journal, and a model that is to get no more refreshes. */
export type UpkeepNews = Pick<Operations["upkeep"][0], "entries" | "stop">;

function subtractPauses(pauses: Pauses, others: Pauses): Pauses {
  const difference = scaledPauses(others, -1);
  addPauses(difference, pauses);
  return difference;
}

const usdSince = (now: Map<number, number>, then: Map<number, number>): [number, number][] =>
  [...now].map(([day, usd]) => [day, usd - (then.get(day) ?? 0)]);

/** Sends the store what has changed since the last exchange, and takes over the totals that it answers with. */
async function exchange($: Host, upkeep: Upkeep, pauses: Pauses, news?: UpkeepNews): Promise<void> {
  const { own, netUsdByDay } = upkeep.habits;
  const at = await $.clock.now();
  const sent = new Map(netUsdByDay);
  const stored = await askHelper($, "upkeep", {
    ...news,
    at,
    sessionId: upkeep.sessionId,
    pauses: subtractPauses(pauses, upkeep.savedPauses),
    netUsdByDay: usdSince(sent, upkeep.savedUsdByDay),
  });
  upkeep.savedPauses = pauses;
  upkeep.savedUsdByDay = new Map(stored.netUsdByDay);
  upkeep.stoppedModels = new Map(stored.stopped);
  upkeep.isSeeded = stored.isSeeded;
  // Another agent may have booked something while the helper ran.
  const meanwhile = usdSince(netUsdByDay, sent);
  netUsdByDay.clear();
  for (const [day, usd] of [...stored.netUsdByDay, ...meanwhile])
    netUsdByDay.set(day, (netUsdByDay.get(day) ?? 0) + usd);
  // The policy counts this session's pauses itself. The store scales old counts down, so a difference can be negative.
  const others = subtractPauses(stored.pauses, pauses);
  for (const counts of Object.values(others.lengths))
    for (const [i, count] of counts.entries()) counts[i] = Math.max(0, count);
  Object.assign(own, others, { requests: Math.max(0, others.requests) });
}

/**
 * Stores what is new, and reads what other sessions have stored. A subagent's pauses are not the user's, and are left
 * out. The pause under way is stored as never ending, which is true if the client is killed, and else is corrected.
 * Forgetting the pauses of killed clients would make every refresh look a better bet.
 */
export function saveHabits($: Host, upkeep: Upkeep, news?: UpkeepNews): Promise<void> {
  const pauses = upkeep.agent().policy.pausesIfEnded();
  const saving = upkeep.saving.then(() => exchange($, upkeep, pauses, news));
  upkeep.saving = saving.catch(() => undefined);
  return saving;
}

/** Has the past transcripts counted. That takes seconds, so nothing waits. If it fails, the next session tries again. */
export function seedHabits($: Host): void {
  $.clock.after(0, async () => {
    await askHelper($, "seed", await identifySession($)).catch(() => undefined);
  });
}
