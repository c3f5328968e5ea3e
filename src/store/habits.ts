// What `--keep-warm` knows of the user over all their sessions: counts of pauses, each day's result, and the models
// on which a refresh has failed. Sessions run side by side, so each sends what it has to add, under a lock.
import { MINUTE_MS } from "../base/time.ts";
import { dayNumber } from "../core/upkeep/keep-warm.ts";
import { addPauses, noPauses, scaledPauses, type Pauses } from "../core/upkeep/pauses.ts";
import { IN_HOME, Lock, type LockKind } from "../system/locks.ts";
import { defineFormat } from "./formats/format.ts";
import { readSealedJson, writeSealedJson } from "./formats/sealed.ts";
import { habitsFile } from "./home.ts";

export interface StoredHabits {
  /** A running session's latest pause counts as one that never ended, until that session goes on. */
  readonly pauses: Pauses;
  /** Whether the pauses in the transcripts from before the first use have been counted. */
  readonly isSeeded: boolean;
  /** What refreshes won, less what they cost. Days count from 1970, in UTC. */
  readonly netUsdByDay: readonly (readonly [day: number, usd: number])[];
  /** Each model that gets no more refreshes, and why. */
  readonly stopped: readonly (readonly [model: string, reason: string])[];
}

export interface HabitsChange {
  readonly at: number;
  /** Added to the counts. A negative one takes back a pause that had been counted as a session's last. */
  readonly pauses?: Pauses | undefined;
  /** The pauses in the transcripts from before the first use. They are added unless another session has done that. */
  readonly seed?: Pauses | undefined;
  readonly netUsdByDay?: StoredHabits["netUsdByDay"];
  /** A null reason lets the model be refreshed again. */
  readonly stop?: readonly [model: string, reason: string | null] | undefined;
}

const HABITS = defineFormat<StoredHabits>({ name: "lagan-habits", version: 1 });
const LOCK: LockKind = { ...IN_HOME, lastsMs: MINUTE_MS, removes: "rivals" };
const WAIT_MS = 3000;
const KEPT_DAYS = 31;
/** Past this many requests every count is halved, so that recent habits weigh more than old ones. */
const MOST_REQUESTS = 50_000;

/** A damaged file counts as none, since all but the day's result can be learned again. */
export function readHabits(home: string): StoredHabits {
  const stored = readSealedJson(habitsFile(home), HABITS);
  return stored ?? { pauses: noPauses(), isSeeded: false, netUsdByDay: [], stopped: [] };
}

function applyChange(stored: StoredHabits, change: HabitsChange): StoredHabits {
  const pauses = scaledPauses(stored.pauses, 1);
  if (change.pauses) addPauses(pauses, change.pauses);
  if (change.seed && !stored.isSeeded) addPauses(pauses, change.seed);
  // What is taken back may have been halved since it was added.
  for (const counts of Object.values(pauses.lengths))
    for (const [i, count] of counts.entries()) counts[i] = Math.max(0, count);
  const net = new Map(stored.netUsdByDay);
  for (const [day, usd] of change.netUsdByDay ?? []) net.set(day, (net.get(day) ?? 0) + usd);
  const [model, reason] = change.stop ?? [];
  const others = stored.stopped.filter(([each]) => each !== model);
  return {
    pauses: scaledPauses(pauses, pauses.requests > MOST_REQUESTS ? 0.5 : 1),
    isSeeded: stored.isSeeded || change.seed !== undefined,
    netUsdByDay: [...net].filter(([day]) => day > dayNumber(change.at) - KEPT_DAYS),
    stopped: model !== undefined && reason ? [...others, [model, reason]] : others,
  };
}

export function changeHabits(home: string, change: HabitsChange): StoredHabits {
  return new Lock(home, LOCK, "habits").hold(WAIT_MS, "noting a pause", () => {
    const before = readHabits(home);
    const after = applyChange(before, change);
    if (JSON.stringify(after) !== JSON.stringify(before)) writeSealedJson(habitsFile(home), HABITS, after);
    return after;
  });
}
