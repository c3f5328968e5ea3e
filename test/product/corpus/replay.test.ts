// The replay on real sessions: its model of the cache against their billed reads, its prices against the published
// table of CMV, another trimming tool, and what the policies save. The model foresees few misses, but a replay takes
// those from the record, so that affects only the policy's timing.
import { expect, test } from "vitest";
import { priceCut } from "../../../src/core/cut/cost.ts";
import { SUMMARY_UNITS } from "../../../src/core/cut/summary.ts";
import { parseMeter, SUBSCRIPTION_METER } from "../../../src/core/billing/meter.ts";
import { rewrittenTokens } from "../../../src/core/billing/misses.ts";
import { simulate } from "../../../src/core/replay/simulator.ts";
import { cachedTokens, promptTokens } from "../../../src/core/billing/usage.ts";
import type { ReplaySettings, StrategyName } from "../../../src/core/replay/strategies.ts";
import { modelTable, readReplayable } from "../../../src/index.ts";
import { benchReport } from "../../../src/reports/bench/bench.ts";
import { breakEvenRequests, classifyProfile, measureSpread } from "../../../src/reports/bench/session.ts";
import { asPercent, mainSessions, quantile, readTsv } from "./corpus.ts";

const models = modelTable();
const files = mainSessions.map(({ file }) => file);

test("the cache model predicts 95% of reads to within 2% of the window", () => {
  const pairs = new Map<string, { right: boolean; missed: boolean; expired: boolean }>();
  for (const file of files) {
    const { eras: timeline } = readReplayable(file, models);
    simulate(timeline, {
      strategy(run, moment) {
        const { call, step, rewoundTo } = moment;
        const before = timeline[timeline.indexOf(moment) - 1]!;
        if (before.step !== step - 1 || rewoundTo) return;
        const usage = call.passes[0]!;
        const { cache, cachedTokens: latestTokens, surviving } = run.situation();
        const coldRead = before.model.id === moment.model.id ? surviving(-Infinity) : 0;
        // By id, because forks repeat requests.
        pairs.set(call.id, {
          right: Math.abs((cache.warm ? latestTokens : coldRead) - usage.read) <= 0.02 * promptTokens(usage),
          missed: rewrittenTokens(cachedTokens(before.call.passes.at(-1)!), usage) > 0,
          expired: !cache.warm,
        });
      },
    });
  }
  const all = [...pairs.values()];
  const accuracy = (some: typeof all) => some.filter(({ right }) => right).length / some.length;
  const groups = {
    all,
    misses: all.filter(({ missed }) => missed),
    "misses after expiry or a model switch": all.filter(({ missed, expired }) => missed && expired),
    "other misses": all.filter(({ missed, expired }) => missed && !expired),
  };
  console.log(
    Object.entries(groups)
      .map(([name, some]) => `${name}: ${asPercent(accuracy(some))} of ${some.length}`)
      .join("\n"),
  );
  expect(all.length).toBeGreaterThan(9000);
  expect(accuracy(all)).toBeGreaterThanOrEqual(0.95);
});

test("under CMV's assumptions, the cost model gives its 76 rows and its published table", () => {
  const rows = readTsv("cmv-76-sessions.tsv").map((row) => {
    const tokensBefore = Number(row.context_tokens);
    const tokensAfter = Number(row.post_trim_tokens);
    const rewrite = { tokensBefore, tokensAfter, cachedTokens: tokensBefore, survivingTokens: 0 };
    const economics = priceCut(
      rewrite,
      models("claude-sonnet-4"),
      { warm: true, ttl: "5m", remainingMs: 1 },
      0.9,
    )!;
    const breakEven = breakEvenRequests(economics);
    expect(economics.penaltyUsd).toBeCloseTo(Number(row.penalty_usd), 5);
    expect(breakEven).toBe(row.break_even_turns === "999" ? null : Number(row.break_even_turns));
    return {
      context: tokensBefore,
      reduction: Math.round((100 * (tokensBefore - tokensAfter)) / tokensBefore),
      penalty: economics.penaltyUsd,
      breakEven,
      // CMV's table caps it without saying so.
      capped: Math.min(60, breakEven ?? 60),
      profile: classifyProfile(Number(row.tool_result_byte_pct)),
    };
  });
  const spread = (field: "context" | "reduction" | "penalty" | "capped", digits: number, only?: string) =>
    Object.values(
      measureSpread(rows.filter(({ profile }) => !only || profile === only).map((row) => row[field])),
    ).map((value) => Number(value!.toFixed(digits)));
  const byProfile = (name: string) => {
    const [, median, mean] = spread("reduction", 2, name);
    return [
      rows.filter(({ profile }) => profile === name).length,
      mean,
      median,
      spread("capped", 2, name)[2],
      spread("context", 0, name)[2],
    ];
  };
  expect(rows).toHaveLength(76);
  expect(spread("reduction", 2)).toEqual([0, 12, 20.38, 86]);
  expect(spread("penalty", 4)).toEqual([-0.0144, 0.189, 0.1843, 0.4863]);
  expect(spread("capped", 2)).toEqual([1, 38, 35.21, 60]);
  expect(byProfile("mixed")).toEqual([12, 39, 33.5, 10.08, 97_064]);
  expect(byProfile("conversational")).toEqual([64, 16.89, 10, 39.92, 82_708]);
  expect(rows.filter(({ breakEven }) => breakEven === null)).toHaveLength(11);
});

function benched(settings: ReplaySettings) {
  const report = benchReport({ files, all: true, subagentFiles: 0, models }, settings, () => undefined);
  const lines = report.policies.map(
    ({ name, savedPercent, dearerSessions, worstSavedPercent }) =>
      `${name}: ${savedPercent.toFixed(2)}% saved, ${dearerSessions} dearer, worst ${worstSavedPercent.toFixed(1)}%`,
  );
  console.log([`${report.sessions.length} sessions, modelled`, ...lines].join("\n"));
  return { ...report, of: (name: StrategyName) => report.policies.find((policy) => policy.name === name)! };
}

test("the policies' savings, at each session's own prices and net of recalls", () => {
  const { of, rules, sessions } = benched({});
  expect(sessions.length).toBeGreaterThan(80);
  expect(of("auto").savedPercent).toBeGreaterThanOrEqual(Math.max(26, of("client").savedPercent));
  expect(of("auto").dearerSessions).toBeLessThanOrEqual(4);
  // One transcript lacks most of its history, which therefore cannot be cut.
  expect(of("auto").summaries).toBeLessThanOrEqual(1);
  expect(of("cold").savedPercent).toBeGreaterThanOrEqual(14);
  // In two sessions, carrying all that was said costs more than the summaries that really replaced it.
  expect(of("cold").dearerSessions).toBeLessThanOrEqual(2);
  expect(of("auto-mid-turn").savedPercent).toBeGreaterThan(of("auto").savedPercent);

  const sum = (field: "tokens" | "soleTokens" | "neededTokens" | "involvedTokens") =>
    rules.reduce((total, rule) => total + rule[field], 0);
  const [only, fetched, any] = (["soleTokens", "neededTokens", "involvedTokens"] as const).map(
    (field) => sum(field) / sum("tokens"),
  );
  console.log(
    `needed again: only copy ${asPercent(only!)}, fetched ${asPercent(fetched!)}, any copy ${asPercent(any!)}`,
  );
  expect(only).toBeLessThanOrEqual(0.1);
  expect(fetched).toBeLessThanOrEqual(0.14);
  expect(any).toBeLessThanOrEqual(0.24);
});

// Where reads are cheap, so is most of a summary, and more cuts fail to pay.
test.each([
  ["subscription", 5, 8],
  ["read=1", 9, 4],
  ["read=1/7", 5.5, 7],
  ["read=0", 4, 9],
])("the subscription default, counted in %s", (meter, leastPercent, mostDearer) => {
  const auto = benched({ meter: parseMeter(meter), policyMeter: SUBSCRIPTION_METER }).of("auto");
  console.log(
    `${meter}: ${auto.savedVsClientPercent.toFixed(1)}% below the client, ${auto.dearerVsClientSessions} dearer, modelled`,
  );
  expect(auto.savedPercent).toBeGreaterThanOrEqual(14);
  expect(auto.savedVsClientPercent).toBeGreaterThanOrEqual(leastPercent);
  expect(auto.dearerVsClientSessions).toBeLessThanOrEqual(mostDearer);
});

test("auto's saving, priced as claude-opus-5-6", () => {
  expect(
    benched({ model: models("claude-opus-5-6") }).of("auto").savedVsClientPercent,
  ).toBeGreaterThanOrEqual(12);
});

test("the modelled summary has the median size of the real ones", () => {
  const summaries = files.flatMap((file) =>
    readReplayable(file, models).eras.flatMap(({ restart }) =>
      (restart?.blocks ?? []).filter(({ kind }) => kind === "summary"),
    ),
  );
  expect(summaries).toHaveLength(17);
  expect(
    quantile(
      summaries.map(({ units }) => units),
      0.5,
    ) / SUMMARY_UNITS,
  ).toBeCloseTo(1, 1);
});
