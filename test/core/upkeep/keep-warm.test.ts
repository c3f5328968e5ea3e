import fc from "fast-check";
import { expect, test } from "vitest";
import { SUBSCRIPTION_METER } from "../../../src/core/billing/meter.ts";
import { playPolicy, makePolicy } from "../../../src/core/replay/strategies.ts";
import { refreshIntervalMs } from "../../../src/core/upkeep/bet.ts";
import {
  dayNumber,
  KeepWarm,
  MOST_DAILY_LOSS_USD,
  newHabits,
  type Waiting,
} from "../../../src/core/upkeep/keep-warm.ts";
import { countPause, WAITS, type Wait } from "../../../src/core/upkeep/pauses.ts";
import { modelTable, readReplayable } from "../../../src/index.ts";
import { scratchHome } from "../../support/lagan.ts";
import { paced, repeated, type Turn } from "../../support/paced.ts";
import { Builder } from "../../support/transcript.ts";

const model = modelTable()("claude-opus-5-6");
const { read, write5m } = model.prices!;
const WINDOW: Waiting = {
  model,
  ttl: "5m",
  tokens: 200_000,
  fixedTokens: 20_000,
  replyTokens: 300,
  uncachedTokens: 0,
  coldCutTokens: 0,
};

/** A user who has had each of these pauses 200 times, after one request in five. */
function habitsOf(wait: Wait, ...minutes: number[]) {
  const habits = newHabits();
  for (let i = 0; i < 200; i++)
    for (const length of minutes)
      for (const ms of [0, 0, 0, 0, length * 60_000]) countPause(habits.own, wait, ms);
  return habits;
}

/** Plays one pause that never ends. */
function refreshes({ habits = newHabits(), wait = "prompt" as Wait, billUsd = 30, window = WINDOW } = {}) {
  const upkeep = new KeepWarm(habits);
  upkeep.noteRequest({ at: 0, usd: billUsd, readTokens: 0, wait });
  let count = 0;
  for (let at = refreshIntervalMs("5m"); upkeep.wantsRefresh(window, at); at += refreshIntervalMs("5m")) {
    upkeep.noteRefresh(window, (window.tokens * read) / 1e6, at);
    count++;
  }
  return count;
}

test("it refreshes for as long as this user's pauses of that kind tend to last", () => {
  expect(refreshes({ habits: habitsOf("prompt", 35) })).toBeGreaterThanOrEqual(7);
  expect(refreshes({ habits: habitsOf("prompt", 600, Infinity) })).toBe(0);
  expect(refreshes({ habits: habitsOf("prompt", 600, Infinity), wait: "tool" })).toBeGreaterThan(0);
});

test("a short session does not bet on a next prompt, but does on a tool's return", () => {
  const small = { billUsd: 0.3, window: { ...WINDOW, tokens: 50_000 } };
  expect(refreshes(small)).toBe(0);
  expect(refreshes({ ...small, billUsd: 30 })).toBeGreaterThan(0);
  expect(refreshes({ ...small, wait: "tool" })).toBeGreaterThan(0);
});

test("a cache is left to expire if that frees a large cut", () => {
  expect(refreshes({ window: { ...WINDOW, coldCutTokens: 120_000 } })).toBe(0);
});

test("it stops for the day once refreshes have lost the set amount", () => {
  const habits = newHabits();
  habits.netUsdByDay.set(dayNumber(0), 0.01 - MOST_DAILY_LOSS_USD);
  expect(refreshes({ habits })).toBe(1);
  expect(refreshes({ habits })).toBe(0);
  habits.netUsdByDay.clear();
  expect(refreshes({ habits })).toBeGreaterThan(1);
});

test("whatever the habits, a pause never costs more than the rewrite", () => {
  const minutes = fc.array(fc.integer({ min: 6, max: 400 }), { minLength: 1, maxLength: 3 });
  fc.assert(
    fc.property(
      fc.constantFrom(...WAITS),
      minutes,
      fc.integer({ min: 21_000, max: 900_000 }),
      (wait, lengths, tokens) => {
        const count = refreshes({ habits: habitsOf(wait, ...lengths), wait, window: { ...WINDOW, tokens } });
        expect(count * tokens * read).toBeLessThan((tokens - WINDOW.fixedTokens) * write5m);
      },
    ),
    { seed: 1, numRuns: 100 },
  );
});

test("it picks the 1h cache only where the user's pauses make that cheaper", () => {
  const choice = (habits = newHabits()) => new KeepWarm(habits).chooseLifetime(model, 25_000, 20_000);
  expect(choice()).toBe("5m");
  expect(choice(habitsOf("prompt", 25, 45))).toBe("1h");
  expect(choice(habitsOf("prompt", 600))).toBe("5m");
});

async function replayed(story: Turn[], settings: object, upkeep?: KeepWarm) {
  const { eras } = readReplayable(
    (await scratchHome()).save(paced(story, Object.assign(new Builder(), { ttl: "5m" }))),
    modelTable(),
  );
  return playPolicy(eras, makePolicy(settings, "off"), settings, upkeep);
}

const WORK: Turn = { results: repeated(40, 200) };

test("a replay charges the refreshes after the last request, and credits those that last", async () => {
  const eager = () => new KeepWarm(habitsOf("prompt", 8, 8, 8, 8, 8, 600));
  const settings = { meter: SUBSCRIPTION_METER };
  const bare = await replayed([WORK], settings);
  const warm = await replayed([WORK], settings, eager());
  expect(warm.refreshes).toBeGreaterThan(0);
  expect(warm.usd).toBeGreaterThan(bare.usd);

  const story = [WORK, { results: [1], pauseMinutes: 8 }];
  expect((await replayed(story, settings, eager())).usd).toBeLessThan(
    (await replayed(story, settings)).usd * 0.8,
  );
});

test("on a subscription the lifetime is left alone", async () => {
  const story = [WORK, ...repeated(4, 45).map((pauseMinutes) => ({ results: [1], pauseMinutes }))];
  const refreshesIn = async (settings: object) =>
    (await replayed(story, settings, new KeepWarm(habitsOf("prompt", 45)))).refreshes;
  expect(await refreshesIn({})).toBeLessThan(3);
  expect(await refreshesIn({ meter: SUBSCRIPTION_METER })).toBeGreaterThan(30);
});
