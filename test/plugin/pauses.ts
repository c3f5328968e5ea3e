// A working day with pauses of every kind, for the real client and the scripted host alike.
import { MINUTE_MS } from "../../src/base/time.ts";
import { noPauses, countPause } from "../../src/core/upkeep/pauses.ts";
import { changeHabits } from "../../src/store/habits.ts";
import type { Home } from "../support/lagan.ts";
import type { RecordedRequest, SimulatedApi } from "../support/simulated-api/index.ts";
import { bash, think, type scripts } from "../support/autopilot.ts";

export const refreshesIn = (api: SimulatedApi) =>
  api.requests.filter(({ raw }) => /"text":"\."|"content":"\."/.test(raw.toString()));

export const ttlOf = ({ raw }: RecordedRequest) => (raw.includes('"ttl":"1h"') ? "1h" : "5m");

function teach({ store }: Home, minutes: number, count: number, requests: number) {
  const pauses = noPauses();
  for (let i = 0; i < requests; i++) countPause(pauses, "prompt", i < count ? minutes * MINUTE_MS : 0);
  changeHabits(store, { at: 0, pauses, seed: noPauses() });
}

/** Makes this a user who now and then takes twelve minutes. Without that, a young session's prompts are too poor a bet. */
export const teachShortPauses = (home: Home) => teach(home, 12, 240, 40_000);
/** Makes this a user who is often away for half an hour, and so better off with the 1h cache. */
export const teachLongPauses = (home: Home) => teach(home, 35, 20_000, 40_000);

/** It ends once there is a file named `go`. */
export const LONG_CALL = bash("touch begun; until [ -e go -o ! -e begun ]; do sleep 0.05; done");

export interface Day extends ReturnType<typeof scripts> {
  api: SimulatedApi;
  /** Sends a prompt, and waits for `reply`. If the script has `LONG_CALL`, `duringCall` is run during it. */
  turn(reply: string, duringCall?: () => Promise<void>): Promise<void>;
  pass(ms: number, name: string): Promise<void>;
}

/** Returns how many refreshes each pause got. */
export async function playDay(day: Day) {
  const { api, large, small } = day;
  const refreshes: Record<string, number> = {};
  const pause = async (name: string, minutes: number) => {
    const before = refreshesIn(api).length;
    await day.pass(minutes * MINUTE_MS, name);
    refreshes[name] = refreshesIn(api).length - before;
  };
  let turns = 0;
  const turn = (steps: object[], duringCall?: () => Promise<void>) => {
    const text = `Done with part ${++turns}.`;
    api.script = [...steps, { ...think, text }];
    return day.turn(text, duringCall);
  };
  // These results are too recent to cut in the first pauses, and are cut later.
  await turn([{ ...think, tools: Array.from({ length: 12 }, large) }]);
  for (const minutes of [3, 12]) {
    await pause(`${minutes} minutes`, minutes);
    await turn(small(1));
  }
  await turn([{ ...think, tools: [LONG_CALL] }], () => pause("a tool call", 10));
  for (const minutes of [40, 300]) {
    await pause(`${minutes} minutes`, minutes);
    await turn(small(1));
  }
  return refreshes;
}
