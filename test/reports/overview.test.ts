import { expect, test } from "vitest";
import { bill, prompted, sumOf } from "../support/billing.ts";
import { scratchHome } from "../support/lagan.ts";

test("with no sessions, bare lagan shows the samples on one screen, with commands that run", async () => {
  const home = await scratchHome();
  const { code, stdout, stderr } = await home.run([], { now: "2026-12-20T12:00:00Z", env: { TZ: "UTC" } });
  expect([code, stderr]).toEqual([0, expect.stringContaining("made-up")]);
  expect(stdout).toMatchSnapshot();
  expect(stdout).not.toMatch(/.{81}/);
  expect(stdout.split("\n").length).toBeLessThanOrEqual(42);

  const { days, causes, totals, actions } = await home.json([], { now: "2026-12-20T12:00:00Z" });
  for (const rows of [days, causes]) expect(sumOf(rows, "usd")).toBeCloseTo(totals.usd, 9);
  expect(actions).toHaveLength(3);
  const { command } = actions.find((action: { command: string }) => action.command.endsWith("--demo"));
  expect((await home.run(command.split(" ").slice(1))).code).toBe(0);
});

test("the autopilot's saving is one share, in the forecast, in the advice and in bench", async () => {
  const home = await scratchHome();
  const given = { now: "2026-12-20T12:00:00Z" };
  const { autopilot, advice, benchCommand } = await home.json(["--demo"], given);
  const { policies } = await home.json(benchCommand.split(" ").slice(1), given);
  const share = policies.find(({ name }) => name === "auto").savedVsClientPercent;
  expect(autopilot.savedPercent).toBeCloseTo(share, 6);
  expect(advice.find(({ lever }) => lever === "autopilot").percent).toBeCloseTo(share, 6);
});

test("after a quiet week it shows the latest active one, and what its misses cost", async () => {
  const home = await scratchHome();
  home.save(bill(prompted("old", Date.UTC(2026, 0, 5)), { input: 1e6 }));
  const session = bill(prompted("recent", Date.UTC(2026, 2, 10, 12)), { write5m: 100_000 });
  session.model = "claude-sonnet-5-6";
  home.save(bill(session, { write5m: 100_000 }));
  const report = await home.json([], { env: { TZ: "UTC" } });
  expect(report).toMatchObject({
    from: "2026-03-04",
    to: "2026-03-10",
    totals: { requests: 2, usd: 0.75 },
    largestSessions: [{ id: session.id }],
  });
  expect(report.actions).toContainEqual(
    expect.objectContaining({
      usd: expect.closeTo(0.24),
      command: "lagan audit --all --since 2026-03-04 --cause model-switch --sort cost",
    }),
  );
});

test("the overview follows LAGAN_LEVEL, as every other command does", async () => {
  const home = await scratchHome();
  const saved = async (env = {}) => (await home.json(["--demo"], { env })).autopilot.savedUsd;
  expect(await saved({ LAGAN_LEVEL: "safe" })).toBeLessThan((await saved()) * 0.8);
});

test("the overview's week is that of --since 7d, and its bars cover any period", async () => {
  const home = await scratchHome();
  const at = { now: "2026-12-20T12:00Z", env: { TZ: "UTC" } };
  const times = ["2025-01-10T12:00Z", "2026-07-08T12:00Z", "2026-12-13T18:00Z", "2026-12-14T00:30Z"];
  for (const time of times) home.save(bill(prompted(time, Date.parse(time)), { output: 100_000 }));
  const { totals } = await home.json([], at);
  expect(totals.requests).toBe(1);
  for (const since of ["7d", "1w"])
    expect((await home.json(["cost", "--since", since], at)).totals).toEqual(totals);
  expect((await home.json(["cost", "--since", "168h"], at)).totals.requests).toBe(2);

  const barsSince = async (since: string) =>
    Array.from((await home.screen(["--since", since])).matchAll(/^([\d-]+) +\$/gm), ([, label]) => label);
  expect(await barsSince("2026-07-07")).toEqual(["2026-07-07", "2026-12-07", "2026-12-14"]);
  expect(await barsSince("2025-01-01")).toEqual(["2025-01", "2026-07", "2026-12"]);
  expect(await barsSince("2020")).toEqual(["2025", "2026"]);
});
