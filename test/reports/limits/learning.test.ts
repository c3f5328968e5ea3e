// The learner, on simulated accounts whose meter it is not told.
//
// Their readings are whole percents and come late, as real ones do. LAGAN_TEST_RUNS sets the accounts for each meter.
import { expect, test } from "vitest";
import { weighted } from "../../../src/core/billing/meter.ts";
import { mayChooseLifetime } from "../../../src/core/upkeep/keep-warm.ts";
import { learnMeter, trustedMeter, findStretches } from "../../../src/reports/limits/learning.ts";

const MINUTE = 60_000;
const HOUR = 3_600_000;
const DAY = 86_400_000;
const RUNS = Number(process.env.LAGAN_TEST_RUNS ?? 20);

function seeded(seed: number) {
  let state = seed * 2654435761;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let t = Math.imul(state ^ (state >>> 15), 1 | state);
    t = (t + Math.imul(t ^ (t >>> 7), 61 | t)) ^ t;
    return ((t ^ (t >>> 14)) >>> 0) / 2 ** 32;
  };
}

interface Hidden {
  read: number;
  output: number;
  /** How much of a 1h write's surcharge the quota counts, and the share of sessions that have the 1h cache. */
  surcharge?: number;
  hourShare?: number;
}

/** Five sessions on each working day, some at the same time, and a fifth of them on a device that lagan never sees. */
function account(seed: number, hidden: Hidden, days: number) {
  const random = seeded(seed);
  const between = (low: number, high: number) => low + random() * (high - low);
  const requests = [];
  for (let day = 0; day < days; day++) {
    for (let session = 0; session < (day % 7 < 5 ? 5 : 0); session++) {
      const seen = random() >= 0.2;
      const hasHour = hidden.hourShare !== undefined && random() < hidden.hourShare;
      const growth = between(500, 4000);
      const talk = between(200, 1500);
      let at = day * DAY + between(8, 18) * HOUR;
      let tokens = 30_000;
      let cached = 0;
      for (let left = between(30, 220); left > 0; left--) {
        const pause = random() < 0.02 ? between(6, 40) * MINUTE : between(5_000, 60_000);
        if (pause > (hasHour ? HOUR : 5 * MINUTE)) cached = 0;
        const output = talk * between(0.2, 1.8);
        at += pause;
        requests.push({
          at,
          seen,
          read: cached * 0.5e-6,
          write: (tokens - cached) * (hasHour ? 10e-6 : 6.25e-6),
          surcharge: hasHour ? (tokens - cached) * 3.75e-6 : 0,
          output: output * 25e-6,
        });
        [cached, tokens] = [tokens, tokens + growth * between(0.2, 1.8)];
      }
    }
  }
  requests.sort((a, b) => a.at - b.at);
  const points = (each) =>
    each.write -
    each.surcharge * (1 - (hidden.surcharge ?? 1)) +
    each.read * hidden.read +
    each.output * hidden.output;
  const perDay = requests.reduce((sum, each) => sum + points(each), 0) / Math.min(days, (days * 5) / 7 + 1);
  const readings = [];
  let resetsAt = 0;
  let used = 0;
  for (const request of requests) {
    if (request.at >= resetsAt) {
      resetsAt = request.at + 5 * HOUR;
      used = 0;
    }
    // A reply tells of the use before it, in whole points, and is noted a little later.
    const windows = [{ name: "five_hour", usedPercent: Math.min(100, Math.floor(used)), resetsAt }];
    if (request.seen) readings.push({ at: request.at + between(0, 20_000), source: "plugin", windows });
    used += (points(request) / perDay) * 80;
  }
  return learnMeter(
    findStretches(
      readings.toSorted((a, b) => a.at - b.at),
      requests.filter(({ seen }) => seen),
    ),
  );
}

const holds = ({ interval: [low, high] }, truth: number) => low <= truth && truth <= high;
const runs = (hidden, days: number) => Array.from({ length: RUNS }, (_, i) => account(i + 1, hidden, days));

test.each([
  { read: 1, output: 1 },
  { read: 1 / 7, output: 2 },
  { read: 0, output: 1 },
])("two weeks give intervals that hold the hidden meter %o", (hidden) => {
  const learned = runs(hidden, 14);
  const share = (isRight) => learned.filter(({ weights }) => weights && isRight(weights)).length / RUNS;
  const figures = {
    read: share(({ read }) => holds(read, hidden.read)),
    output: share(({ output }) => holds(output, hidden.output)),
    toldApart: share(({ read }) => !holds(read, hidden.read === 1 ? 0 : 1)),
  };
  for (const figure of Object.values(figures)) expect(figure).toBeGreaterThanOrEqual(0.9);
});

test("two days are too few, and the policy gets no meter from them", () => {
  const learned = runs({ read: 0, output: 1 }, 2);
  expect(new Set(learned.map(({ state }) => state))).toEqual(new Set(["not known yet"]));
  expect(learned.filter(trustedMeter)).toEqual([]);
});

const lifetimes = (surcharge: number, hourShare: number) =>
  runs({ read: 1 / 7, output: 1, surcharge, hourShare }, 21);
const claims = (learned) =>
  learned.filter((each) => trustedMeter(each) && mayChooseLifetime(trustedMeter(each))).length;

test("three weeks of both lifetimes show that a 1h write weighs more, where it does", () => {
  const learned = lifetimes(1, 0.5);
  expect(claims(learned)).toBeGreaterThanOrEqual(RUNS * 0.9);
  const holding = learned.filter(({ hourSurcharge }) => hourSurcharge && holds(hourSurcharge, 1));
  expect(holding.length).toBeGreaterThanOrEqual(RUNS * 0.9);
});

test("where the two weigh the same, lagan seldom claims otherwise, and prices them alike", () => {
  const learned = lifetimes(0, 0.5);
  const list = { input: 5, output: 25, read: 0.5, write5m: 6.25, write1h: 10 };
  const alike = learned
    .flatMap((each) => trustedMeter(each) ?? [])
    .filter((meter) => weighted(list, meter).write1h === 6.25);
  expect(claims(learned)).toBeLessThanOrEqual(RUNS * 0.05);
  expect(alike.length).toBeGreaterThanOrEqual(RUNS * 0.8);
});

test.each([0, 1])("with %i as the share of 1h writes, nothing is said of the two", (hourShare) => {
  const learned = [1, 2, 3, 4, 5].map((seed) => account(seed, { read: 1, output: 1, hourShare }, 21));
  expect(learned.map(({ state, hourSurcharge }) => [state, hourSurcharge])).toEqual(
    learned.map(() => ["tight", null]),
  );
  expect(claims(learned)).toBe(0);
});
