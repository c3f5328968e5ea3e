import { expect, test } from "vitest";
import type { OverviewReport } from "../../../src/reports/overview.ts";
import { scratchHome, type Home } from "../../support/lagan.ts";
import { week, withSubagents, Work } from "./histories.ts";

const HOUR = 3_600_000;
const DAY = 86_400_000;
const NOW = Date.UTC(2026, 11, 20, 12);
const AT = { now: NOW, env: { TZ: "UTC" } };

const overviewOf = (home: Home, ...args: string[]): Promise<OverviewReport> => home.json(args, AT);
const leversIn = ({ advice }: OverviewReport) => advice.map(({ lever }) => lever);
const commandsIn = ({ advice }: OverviewReport) => advice.map(({ command }) => command);
const lineOf = ({ advice }: OverviewReport, name: string) => advice.find(({ lever }) => lever === name);

/** The weekly limit began four days ago. */
const readQuota = (home: Home, percent: number) =>
  home.run(["statusline"], {
    now: NOW - HOUR,
    stdin: JSON.stringify({
      rate_limits: { seven_day: { used_percentage: percent, resets_at: (NOW + 3 * DAY - HOUR) / 1000 } },
    }),
  });

async function firstLine(home: Home) {
  const { stdout } = await home.run([], AT);
  return stdout
    .split("Worth doing")[1]!
    .split(/\n +\$/)[1]!
    .replace(/\s+/g, " ");
}

test("an API key with many short pauses is first told of the cache's lifetime, which saves what it says", async () => {
  const home = await scratchHome();
  const changed = await scratchHome();
  week(home, NOW, { pauseMinutes: 8 });
  week(changed, NOW, { pauseMinutes: 8, ttl: "1h" });
  const report = await overviewOf(home);
  expect(report.advice[0]).toMatchObject({ lever: "lifetime", basis: "saving", quotaHours: null });
  expect(report.advice[0]!.usd).toBeCloseTo(report.totals.usd! - (await overviewOf(changed)).totals.usd!, 6);
  expect(commandsIn(report)[1]).toBe("lagan install --keep-warm");
  expect(await firstLine(home)).toContain("CLAUDE_CODE_PROMPT_CACHE_TTL=1h claude");
  expect(report.actions).toEqual([report.advice[0], report.advice[1], lineOf(report, "autopilot")]);
  // A lifetime that the user sets would keep lagan from choosing one.
  const keepingWarm = await home.json([], { ...AT, env: { LAGAN_KEEP_WARM: "1" } });
  expect(commandsIn(keepingWarm).join()).not.toMatch(/keep-warm|CACHE_TTL/);
});

test("a subscription at high effort is first told of effort, in hours of quota, and by limits too", async () => {
  const home = await scratchHome();
  week(home, NOW, { ttl: "1h", effort: "high", thoughtTokens: 1500, pauseMinutes: 8 });
  await readQuota(home, 100);
  const report = await overviewOf(home);
  const [first] = report.advice;
  expect(first).toMatchObject({ lever: "effort", tradesQuality: true, command: "claude --effort medium" });
  expect(report.autopilot.meter).toBe("subscription");
  // This work took the whole quota in 96 hours.
  expect(first!.quotaHours).toBeCloseTo((96 * first!.percent) / 100, 6);
  expect(await firstLine(home)).toMatch(/about 26 h of quota\. Trades quality/);
  expect(commandsIn(report).join()).not.toMatch(/keep-warm|CACHE_TTL/);
  expect(await home.screen(["limits"], AT)).toMatch(/To make it last[^]*claude --effort medium/);
});

test("heavy use of subagents is first told of their model, which saves what it says", async () => {
  const home = await scratchHome();
  const changed = await scratchHome();
  withSubagents(home, NOW);
  withSubagents(changed, NOW, { model: "claude-sonnet-5-6" });
  const report = await overviewOf(home);
  const after = await overviewOf(changed);
  expect(report.advice[0]).toMatchObject({ lever: "subagents", basis: "saving", tradesQuality: true });
  expect(report.advice[0]!.usd).toBeCloseTo(report.totals.usd! - after.totals.usd!, 6);
  expect(await firstLine(home)).toContain("CLAUDE_CODE_SUBAGENT_MODEL=sonnet claude");
  // With no cheaper model left, their use is only at stake, and so no action.
  expect(after.advice[0]).toMatchObject({ lever: "subagents", basis: "at-stake" });
  expect(after.actions.map(({ lever }) => lever)).not.toContain("subagents");
});

test("a model that takes more than its share is named, and on a subscription promises no saving", async () => {
  const home = await scratchHome();
  week(home, NOW, { model: "claude-sonnet-5-6" }, 4);
  week(home, NOW, { model: "claude-fable-5-2" }, 1, "dear");
  expect(lineOf(await overviewOf(home), "models")).toMatchObject({
    title: expect.stringMatching(
      /in place of fable-5-2, which was 20% of the requests and [45]\d% of the use/,
    ),
    basis: "saving",
    command: "claude --model claude-sonnet-5-6",
  });
  await readQuota(home, 30);
  expect(lineOf(await overviewOf(home), "models")).toMatchObject({
    title: expect.stringContaining("not proven to save quota"),
    basis: "at-stake",
  });
  expect(await home.screen(["limits"], AT)).not.toContain("To make it last");
});

test("the 5m cache is advised only to someone who is known to have a key", async () => {
  const home = await scratchHome();
  const changed = await scratchHome();
  week(home, NOW, { ttl: "1h" });
  week(changed, NOW, {});
  expect(leversIn(await overviewOf(home))).not.toContain("lifetime");
  const report = await home.json([], { ...AT, env: { ANTHROPIC_API_KEY: "dummy" } });
  expect(lineOf(report, "lifetime")).toMatchObject({
    command: "CLAUDE_CODE_PROMPT_CACHE_TTL=5m claude",
    usd: expect.closeTo(report.totals.usd - (await overviewOf(changed)).totals.usd!, 6),
  });
});

test("a signed-in subscriber with no reading yet is advised in quota, and not to keep warm", async () => {
  const home = await scratchHome();
  week(home, NOW, { pauseMinutes: 8 });
  home.write(".claude.json", JSON.stringify({ oauthAccount: { organizationType: "claude_max" } }));
  const report = await overviewOf(home);
  expect(report.autopilot.meter).toBe("subscription");
  expect(commandsIn(report).join()).not.toMatch(/keep-warm|CACHE_TTL/);
});

test("headless runs are named, with the cuts that only --mid-turn makes in them", async () => {
  const home = await scratchHome();
  week(home, NOW, { entrypoint: "sdk-cli", turns: 1, callsPerTurn: 120, resultLines: 120 }, 1);
  const report = await overviewOf(home);
  expect(lineOf(report, "headless")).toMatchObject({ basis: "at-stake", percent: expect.closeTo(100) });
  expect(commandsIn(report)).toContain("lagan install --mid-turn");
  expect(commandsIn(await home.json([], { ...AT, env: { LAGAN_MID_TURN: "0" } }))).not.toContain(
    "lagan install --mid-turn",
  );
});

test.for<[string, number | undefined, (session: Work, i: number) => unknown]>([
  ["sleeping", 18, (session, i) => session.bash(`sleep ${i + 10}; tail log`, `${i}%`)],
  ["asking the same", 17, (session) => session.bash("gh run view", "in progress")],
  [
    "reading on",
    undefined,
    (session, i) => session.tool("Read", { file_path: "/a", offset: i }, `part ${i}`),
  ],
  [
    "editing and testing",
    undefined,
    (session, i) => [
      session.tool("Edit", { file_path: "/a", new_string: `${i}` }, "ok"),
      session.bash("npm test", "fail"),
    ],
  ],
])("%s 20 times is %s polls", async ([, polls, step]) => {
  const home = await scratchHome();
  const session = new Work("loop", NOW - DAY);
  session.user("See it through.");
  for (let i = 0; i < 20; i++) step(session, i);
  session.say("Done.");
  home.save(session);
  expect(lineOf(await overviewOf(home), "polling")?.title.match(/\d+/)?.[0]).toBe(polls?.toString());
});

test("advice follows the period and the project, and so do its commands", async () => {
  const home = await scratchHome();
  week(home, NOW, { cwd: "/work/shop", effort: "xhigh", resultLines: 300, turns: 6 }, 1, "now");
  week(home, NOW - 40 * DAY, { cwd: "/work/my blog", pauseMinutes: 90 }, 1, "then");
  expect(leversIn(await overviewOf(home))).toEqual(expect.arrayContaining(["trims", "effort"]));
  for (const narrowing of [
    ["--until", "2026-11-30"],
    ["--project", "my blog"],
  ]) {
    const report = await overviewOf(home, "--since", "2026-11-01", ...narrowing);
    expect(leversIn(report).join()).not.toMatch(/trims|effort/);
    expect(report.largestSessions).toHaveLength(1);
    const flags = `--since 2026-11-01 ${narrowing.join(" ").replace("my blog", "'my blog'")}`;
    expect(lineOf(report, "misses")!.command).toBe(`lagan audit --all ${flags} --cause idle --sort cost`);
  }
});
