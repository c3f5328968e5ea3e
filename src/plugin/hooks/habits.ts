// Keeps one session's view of the user's habits in step with the store, which their other sessions change too.
import { newHabits, type Habits } from "../../core/upkeep/keep-warm.ts";
import { addPauses, noPauses, scaledPauses, type Pauses } from "../../core/upkeep/pauses.ts";
import type { Operations } from "../contract.ts";
import type { Host } from "./host.ts";
import { askHelper, type Settings } from "./settings.ts";

export interface SharedHabits {
  readonly sessionId: string;
  /** What the policy reads. Its own pauses are those of the user's other sessions. */
  readonly habits: Habits;
  /** Why a model gets no refreshes. */
  stopped: ReadonlyMap<string, string>;
  /** Undefined until the store has answered. */
  isSeeded: boolean | undefined;
  /** What the store has of this session's pauses, and what it last said of each day. */
  savedPauses: Pauses;
  savedUsdByDay: ReadonlyMap<number, number>;
  queue: Promise<unknown>;
}

export const sharedHabits = (sessionId: string): SharedHabits => ({
  sessionId,
  habits: newHabits(),
  stopped: new Map(),
  isSeeded: undefined,
  savedPauses: noPauses(),
  savedUsdByDay: new Map(),
  queue: Promise.resolve(),
});

export type News = Pick<Operations["upkeep"][0], "entries" | "stop">;

function less(pauses: Pauses, others: Pauses): Pauses {
  const difference = scaledPauses(others, -1);
  addPauses(difference, pauses);
  return difference;
}

const usdSince = (now: ReadonlyMap<number, number>, then: ReadonlyMap<number, number>): [number, number][] =>
  [...now].map(([day, usd]) => [day, usd - (then.get(day) ?? 0)]);

async function exchange(
  $: Host,
  { setup }: Settings,
  shared: SharedHabits,
  pauses: Pauses,
  news: News,
): Promise<void> {
  const { own, netUsdByDay } = shared.habits;
  const at = await $.clock.now();
  const sent = new Map(netUsdByDay);
  const stored = await askHelper($, setup, "upkeep", {
    ...news,
    at,
    sessionId: shared.sessionId,
    pauses: less(pauses, shared.savedPauses),
    netUsdByDay: usdSince(sent, shared.savedUsdByDay),
  });
  shared.savedPauses = pauses;
  shared.savedUsdByDay = new Map(stored.netUsdByDay);
  shared.stopped = new Map(stored.stopped);
  shared.isSeeded = stored.isSeeded;
  // Another agent may have booked something while the helper ran.
  const meanwhile = usdSince(netUsdByDay, sent);
  netUsdByDay.clear();
  for (const [day, usd] of [...stored.netUsdByDay, ...meanwhile])
    netUsdByDay.set(day, (netUsdByDay.get(day) ?? 0) + usd);
  const others = less(stored.pauses, pauses);
  for (const counts of Object.values(others.lengths))
    for (const [i, count] of counts.entries()) counts[i] = Math.max(0, count);
  Object.assign(own, others, { requests: Math.max(0, others.requests) });
}

/**
 * Stores what is new, and reads what other sessions have stored. `pauses` are this session's, with the one under way
 * counted as never ending. So a client that is killed has told the truth, and one that goes on takes that back.
 */
export function saveHabits(
  $: Host,
  settings: Settings,
  shared: SharedHabits,
  pauses: Pauses,
  news: News = {},
): Promise<void> {
  const saving = shared.queue.then(() => exchange($, settings, shared, pauses, news));
  shared.queue = saving.catch(() => undefined);
  return saving;
}

/** Reading transcripts takes seconds, so nothing waits for it. If it fails, the next session tries again. */
export function seedHabits($: Host, { setup }: Settings): void {
  $.clock.after(0, async () => {
    const { transcriptPath } = await $.session.info();
    await askHelper($, setup, "seed", { transcriptPath }).catch(() => undefined);
  });
}
