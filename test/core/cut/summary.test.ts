import { expect, test } from "vitest";
import { modelTable } from "../../../src/core/billing/models.ts";
import { inferSummariser, summarisesIdle } from "../../../src/core/cut/summary.ts";
import { holdoutReport } from "../../../src/reports/cuts/holdout.ts";
import { drawGroup } from "../../../src/store/journals/holdout.ts";

const opus = modelTable()("claude-opus-5-6");

test.for([
  [{}, {}, 967_000],
  [{ offline: true }, {}, 367_000],
  [{ offline: true, windowTokens: 1_000_000 }, {}, 967_000],
  [{ windowTokens: 200_000 }, { summarisedAtTokens: 367_000 }, 167_000],
  [{ windowTokens: 200_000, percent: 50 }, {}, 90_000],
  [{ off: true }, {}, Infinity],
  [{}, { summarisedAtTokens: 167_400, peakTokens: 166_000 }, 167_400],
  [{ windowTokens: 200_000 }, { peakTokens: 400_000 }, 967_000],
  [{ windowTokens: 200_000 }, { asked: { thresholdTokens: 67_000, idleTokens: Infinity } }, 67_000],
] as const)(
  "with the settings %j and the evidence %j, the client summarises at %d",
  ([settings, evidence, tokens]) => {
    expect(inferSummariser(opus, settings, evidence).thresholdTokens).toBe(tokens);
  },
);

test("only a large, interactive session on the one-hour cache is summarised when idle", () => {
  const usual = inferSummariser(opus);
  const hour = 3_600_000;
  expect(summarisesIdle(usual, 200_000, "1h", hour)).toBe(true);
  expect([
    summarisesIdle(usual, 199_000, "1h", hour),
    summarisesIdle(usual, 200_000, "5m", hour),
    summarisesIdle(usual, 200_000, "1h", hour * 0.8),
    summarisesIdle(inferSummariser(opus, {}, { headless: true }), 200_000, "1h", hour),
    summarisesIdle(inferSummariser(opus, { offline: true }), 200_000, "1h", hour),
  ]).not.toContain(true);
});

test("the holdout takes its share of sessions", () => {
  const held = Array.from({ length: 2000 }, (_, i) => drawGroup(`session ${i}`, 0.2)).filter(
    (group) => group !== "cut",
  );
  expect(held.length / 2000).toBeCloseTo(0.2, 1);
});

test("the holdout claims nothing from a few sessions, and the right sign from enough", () => {
  const report = (count: number) =>
    holdoutReport(
      Array.from({ length: count }, (_, i) => ({
        group: i % 2 ? "cut" : "held-out",
        usd: (i % 2 ? 2 : 3) + (i % 5) / 5,
        prompts: 2,
        requests: 10 + (i % 3),
        summaries: 0,
        toolErrors: i % 3,
        interruptions: 0,
        // The first sessions are as 0.1.0 kept them.
        ...(i >= 8 && { turnsWithoutCalls: i % 2 }),
      })),
    );
  expect(report(8).measures.map(({ interval }) => interval)).toEqual(Array(5).fill(null));
  expect(report(8).moreSessionsNeeded).toBeGreaterThan(0);
  expect(report(60).measures.map(({ verdict }) => verdict)).toEqual([
    "lower",
    ...Array(4).fill("unclear"),
    "higher",
  ]);
  expect(report(60).measures.at(-1)).toMatchObject({ name: "turnsWithoutCalls", cut: 0.5, heldOut: 0 });
  expect(report(60)).toMatchObject({ sessions: { cut: 30, heldOut: 30 }, moreSessionsNeeded: 0 });
});
