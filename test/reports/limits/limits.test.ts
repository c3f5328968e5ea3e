import { expect, test } from "vitest";
import { bill, prompted } from "../../support/billing.ts";
import { type Home, read, scratchHome } from "../../support/lagan.ts";
import { ordinary } from "../../support/transcript.ts";

const MINUTE = 60_000;
const HOUR = 3_600_000;
const START = Date.UTC(2026, 11, 20, 9);
const RESET = START + 5 * HOUR;

const redraw = (home: Home, percent: unknown, now: number, more = {}) =>
  home.run(["statusline"], {
    now,
    stdin: JSON.stringify({
      rate_limits: { five_hour: { used_percentage: percent, resets_at: RESET / 1000 } },
      ...more,
    }),
  });

async function working() {
  const home = await scratchHome();
  home.save(bill(prompted("one", START), { write5m: 300_000 }));
  home.save(bill(prompted("two", START + 10 * MINUTE), { write5m: 100_000 }));
  return home;
}

test("with no reading it gives the blocks, and says how to get one", async () => {
  const home = await working();
  expect(await home.json(["limits"])).toMatchObject({
    windows: [],
    meter: { state: "not known yet", inUse: { name: "api" } },
    blocks: [{ key: "2026-12-20T09:00:00.000Z", requests: 2 }],
  });
  expect(await home.screen(["limits"])).toMatchSnapshot();
});

test("a window has its pace and its users, and a rise with no request is unexplained", async () => {
  const home = await working();
  expect((await redraw(home, 40, START + 15 * MINUTE)).stdout).toContain("5h limit 40%");
  await redraw(home, 40, START + 16 * MINUTE);
  await redraw(home, 40.5, START + HOUR);
  await redraw(home, 60, START + 2 * HOUR);
  expect(read(`${home.store}/readings.jsonl`).trim().split("\n")).toHaveLength(3);
  const now = START + 2 * HOUR + MINUTE;
  const { windows, meter } = await home.json(["limits"], { now });
  expect(windows).toMatchObject([
    {
      name: "five_hour",
      usedPercent: 60,
      resetsAt: new Date(RESET).toISOString(),
      percentPerHour: 30,
      runsOutAt: new Date(START + 200 * MINUTE).toISOString(),
      unexplainedPercent: 19.5,
    },
  ]);
  expect(windows[0].usedBy.session.map(({ percent }) => percent)).toEqual([30.375, 10.125]);
  expect(meter.inUse.name).toBe("subscription");
  expect(await home.screen(["limits"], { now })).toMatchSnapshot();
  expect(await home.screen([], { now })).toMatch(/^Five-hour limit: 60% used/);
  expect((await home.json(["limits"], { now: RESET + 1 })).windows).toMatchObject([
    { usedPercent: 0, expired: true },
  ]);
});

test("an older figure from a parallel session, or one that is no figure, changes nothing", async () => {
  const home = await working();
  for (const [i, percent] of [30, 20, "40", null, -1].entries())
    await redraw(home, percent, START + HOUR + i);
  expect((await home.json(["limits"], { now: START + 2 * HOUR })).windows).toMatchObject([
    { usedPercent: 30 },
  ]);
});

test("the meter that the index keeps is learned again when a request turns up between old readings", async () => {
  const home = await working();
  const now = START + 4 * HOUR;
  const windowsLearnedFrom = async () => (await home.json(["limits"], { now })).meter.windows;
  await redraw(home, 10, START + HOUR);
  await redraw(home, 20, START + 2 * HOUR);
  await redraw(home, 30, START + 3 * HOUR);
  expect(await windowsLearnedFrom()).toBe(0);
  home.save(bill(prompted("between two rises", START + 150 * MINUTE), { write5m: 1000 }));
  expect(await windowsLearnedFrom()).toBe(1);
});

test("a refusal in a transcript is a reading", async () => {
  const home = await scratchHome();
  const session = bill(prompted("one", START), { write5m: 1000 });
  const quotaLimits = { status: "rejected", rateLimitType: "five_hour", resetsAt: RESET / 1000 };
  bill(session, {}, { message: { model: "<synthetic>" }, row: { isApiErrorMessage: true, quotaLimits } });
  home.save(session);
  expect((await home.json(["limits"], { now: START + HOUR })).windows).toMatchObject([{ usedPercent: 100 }]);
});

test("bench and savings say which meter they used, and a bad one is wrong usage", async () => {
  const home = await scratchHome();
  home.save(ordinary());
  const { settings, policies } = await home.json(["bench", "--meter", "READ=1/4"]);
  expect(settings.meter).toEqual({ name: "custom", read: 0.25, write: 1, output: 1 });
  expect(policies[0].usd).toBeLessThan((await home.json(["bench"])).policies[0].usd);
  expect((await home.json(["savings", "--meter", "subscription"])).meter.name).toBe("subscription");
  for (const meter of ["quota", "read=1/0", "read=-1"])
    expect((await home.run(["bench", "--meter", meter])).code).toBe(2);
});

test("the overview takes --since", async () => {
  const home = await working();
  expect(await home.json(["--since", "2026-12-10"], { now: START + HOUR, env: { TZ: "UTC" } })).toMatchObject(
    {
      from: "2026-12-10",
      to: "2026-12-20",
      totals: { requests: 2 },
    },
  );
});
