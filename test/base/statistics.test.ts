import fc from "fast-check";
import { expect, test } from "vitest";
import {
  average,
  averageDifference,
  criticalT,
  exactP,
  rate,
  rateDifference,
} from "../../src/base/statistics.ts";
import { comparisonReport } from "../../src/reports/experiments/comparison.ts";
import type { Arm, ComparisonRun } from "../../src/store/journals/comparisons.ts";

const SEED = { seed: 20261225 };
const of = (hits: number, trials: number) => ({ hits, trials });
const near = (values: number[], digits = 3) => values.map((value) => expect.closeTo(value, digits));
const shares = fc
  .integer({ min: 1, max: 60 })
  .chain((trials) => fc.nat(trials).map((hits) => of(hits, trials)));

function reportOf(cut: number, whole: number, trials: number) {
  const counts = {
    usd: 1,
    requests: 1,
    recalls: 0,
    rereads: 0,
    cutTokens: 1,
    borrowedTokens: 0,
    confined: 0,
    denied: 0,
  };
  const runs = (arm: Arm, hits: number) =>
    Array.from({ length: trials }, (_, i): ComparisonRun => {
      const outcome = i < hits ? "passed" : "failed";
      return { ...counts, arm, outcome, lostThinking: false, model: "m", clientVersion: "1" };
    });
  return comparisonReport(
    { runs: [...runs("cut", cut), ...runs("whole", whole)], spentUsd: 2 * trials, damagedLines: 0 },
    { id: "", names: { cut: "a", whole: "b" }, runsPerArm: trials, historyModel: undefined, stopped: null },
  );
}

const chance = (hits: number, trials: number, p: number): number =>
  hits === 0 ? (1 - p) ** trials : (chance(hits - 1, trials, p) * (trials - hits + 1) * p) / hits / (1 - p);

test("known values", () => {
  expect(rate(of(81, 263)).interval).toEqual(near([0.2553, 0.3662]));
  expect(rate(of(0, 20)).interval).toEqual(near([0, 0.1611]));
  expect(rateDifference(of(56, 70), of(48, 80)).interval).toEqual(near([0.0524, 0.3339]));
  expect(rateDifference(of(10, 10), of(0, 20)).interval).toEqual(near([0.6791, 1]));
  expect([exactP(of(3, 4), of(1, 4)), exactP(of(4, 4), of(0, 4))]).toEqual(near([34 / 70, 2 / 70], 9));
  expect([1, 2, 4, 10, 30, 1000].map((df) => criticalT(df))).toEqual(
    near([12.7062, 4.3027, 2.7764, 2.2281, 2.0423, 1.9623]),
  );
  expect(average([1, 2, 3, 4, 5]).interval).toEqual(near([1.0368, 4.9632]));
  expect(averageDifference([1, 2, 3], [4, 5, 6]).interval).toEqual(near([-5.267, -0.733]));
  expect(average([7])).toEqual({ value: 7, interval: null });
});

test("a difference of rates lies in its interval, and mirrors when the arms swap", () => {
  fc.assert(
    fc.property(shares, shares, (a, b) => {
      const { value, interval } = rateDifference(a, b);
      const ordered = [-1 - 1e-12, interval![0], value, interval![1], 1 + 1e-12];
      expect(ordered).toEqual(ordered.toSorted((x, y) => x - y));
      expect(rateDifference(b, a).interval).toEqual(near([-interval![1], -interval![0]], 9));
      expect(exactP(a, b)).toBeCloseTo(exactP(b, a), 9);
    }),
    SEED,
  );
});

test("a difference of means moves with its values", () => {
  const amounts = fc.array(fc.nat(1000), { minLength: 2, maxLength: 12 });
  fc.assert(
    fc.property(amounts, amounts, fc.nat(100), (a, b, shift) => {
      const moved = averageDifference(
        a.map((value) => value + shift),
        b,
      );
      expect(moved.interval).toEqual(
        near(
          averageDifference(a, b).interval!.map((edge) => edge + shift),
          3,
        ),
      );
    }),
    { ...SEED, numRuns: 40 },
  );
});

test.each([2, 3, 5, 12])("equal arms of %i runs are told apart at most one time in twenty", (trials) => {
  const counts = Array.from({ length: trials + 1 }, (_, hits) => hits);
  const alarms = counts.flatMap((a) =>
    counts.filter((b) => /worse|better/.test(reportOf(a, b, trials).verdict)).map((b) => [a, b] as const),
  );
  // With three runs or fewer in each arm, no result is extreme enough.
  expect(alarms.length > 0).toBe(trials > 3);
  for (const p of [0.1, 0.5, 0.8])
    expect(alarms.reduce((sum, [a, b]) => sum + chance(a, trials, p) * chance(b, trials, p), 0)).toBeLessThan(
      0.05,
    );
});

test("no difference is claimed only with many runs, and with the gap that they could have missed", () => {
  expect(
    [reportOf(5, 5, 5), reportOf(22, 22, 22)].map(({ verdict, conclusions }) => [verdict, conclusions[0]]),
  ).toMatchInlineSnapshot(`
    [
      [
        "too-few-runs",
        "Pass rate: too few runs to tell. With a it could be up to 43 points worse or 43 points better.",
      ],
      [
        "close",
        "Pass rate: no difference was found. With a it could be up to 15 points worse or 15 points better.",
      ],
    ]
  `);
  expect([reportOf(21, 21, 21), reportOf(4, 0, 4)].map(({ verdict }) => verdict)).toEqual([
    "too-few-runs",
    "better",
  ]);
});
