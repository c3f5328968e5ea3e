import { describe, expect, test } from "vitest";
import { parseBudget } from "../../../src/core/billing/budget.ts";
import { bill, prompted } from "../../support/billing.ts";
import { type Home, read, scratchHome } from "../../support/lagan.ts";
import { linesOf, row } from "../../support/other-clients.ts";

const HOUR = 3_600_000;
/** A Wednesday. */
const NOON = Date.UTC(2026, 11, 16, 12);
const at = (now = NOON, TZ = "UTC") => ({ now, env: { TZ } });

/** One output token of the model `claude-test` costs a cent. */
async function budgeted(budget: unknown) {
  const home = await scratchHome();
  const prices = { input: 0, output: 10_000, write5m: 0, write1h: 0, read: 0 };
  const models = { "claude-test": { prices }, "gpt-test": { prices } };
  home.write(".lagan/config.json", JSON.stringify({ budget, models }));
  return home;
}

function spend(home: Home, usd: number, when: number, model = "claude-test") {
  const session = bill(prompted(`at ${when}`, when), { output: usd * 100 }, { message: { model } });
  home.save(session);
  return session.id;
}

const budgetsOf = async (home: Home, options = at()) =>
  (await home.json(["limits"], options)).windows.flatMap(({ budget }) => budget ?? []);

describe("the config", () => {
  test.each([
    [
      { day: 20, month: 300 },
      { day: 20, month: 300 },
    ],
    [
      { Daily: "$20", weekly: "100 USD", perMonth: "$1,200.50" },
      { day: 20, week: 100, month: 1200.5 },
    ],
    ["$300", { month: 300 }],
    [300, { month: 300 }],
    ["$1.5k/month", { month: 1500 }],
    [" 20 dollars a Day ", { day: 20 }],
    ["$.50 per day", { day: 0.5 }],
    [{ week: "$100/wk" }, { week: 100 }],
    [{}, {}],
  ])("takes %j", (typed, budget) => expect(parseBudget(typed)).toEqual(budget));

  test.each(
    [
      0,
      -5,
      "",
      "$",
      "€300",
      "1,5",
      "20 an hour",
      "1e3",
      true,
      null,
      [20],
      { year: 1 },
      { day: null },
      { day: "$20/week" },
      { day: 1, daily: 2 },
    ].map((typed) => [typed]),
  )("refuses %j", (typed) => expect(parseBudget(typed)).toBeNull());

  test("names the line and an example", async () => {
    const { code, stderr } = await (await budgeted("€300")).run(["limits"]);
    expect(code).toBeGreaterThan(0);
    expect(stderr.replace(/\s+/g, " ")).toMatch(/config\.json.*budget must be US dollars .*"day": 20/);
  });
});

test("a budget is one more limit, with its pace and its users", async () => {
  const home = await budgeted({ day: 20, week: 100, month: 1000 });
  const today = spend(home, 15, NOON - HOUR);
  spend(home, 7, Date.UTC(2026, 11, 14, 1));
  spend(home, 3, Date.UTC(2026, 11, 13, 23));
  spend(home, 500, Date.UTC(2026, 10, 30, 23));
  const { windows } = await home.json(["limits"], at());
  expect(windows).toMatchObject([
    {
      name: "budget_day",
      usedPercent: 75,
      budget: { usd: 15, limitUsd: 20 },
      resetsAt: "2026-12-17T00:00:00.000Z",
      runsOutAt: "2026-12-16T16:00:00.000Z",
      usedBy: { session: [{ name: today, percent: 75 }] },
    },
    { name: "budget_week", budget: { usd: 22 }, resetsAt: "2026-12-21T00:00:00.000Z", runsOutAt: null },
    { name: "budget_month", budget: { usd: 25 }, resetsAt: "2027-01-01T00:00:00.000Z" },
  ]);
  const line =
    /^Daily budget: \$15\.00 of \$20\.00 at list prices \(75%\), resets in 12h\. At \$1\.25 an hour it would run out in 4h\./;
  for (const args of [["limits"], [], ["--project", "no-such"]])
    expect((await home.screen(args, at())).replace(/\s+/g, " ")).toMatch(line);
});

test("its day is the user's", async () => {
  const home = await budgeted("$20 a day");
  spend(home, 5, NOON - 6 * HOUR);
  spend(home, 1, NOON - HOUR);
  const { windows } = await home.json(["limits"], at(NOON, "America/Los_Angeles"));
  expect(windows).toMatchObject([{ budget: { usd: 1 }, resetsAt: "2026-12-17T08:00:00.000Z" }]);
});

test("unpriced requests are never $0", async () => {
  const home = await budgeted({ day: 20 });
  spend(home, 1, NOON - HOUR, "mystery-1");
  expect(await budgetsOf(home)).toMatchObject([{ usd: null, unpricedRequests: 1 }]);
  expect(await home.screen(["limits"], at())).toContain("unpriced use of $20.00");
  spend(home, 2, NOON - 2 * HOUR);
  expect((await home.screen(["limits"], at())).replace(/\s+/g, " ")).toMatch(
    /\$2\.00\+ of \$20\.00 .* Not counted: 1 unpriced request\./,
  );
});

describe("on a subscription", () => {
  const reading = (home: Home, used_percentage: number, now: number) => {
    const rate_limits = { five_hour: { used_percentage, resets_at: (NOON + HOUR) / 1000 } };
    const config = read(`${home.store}/config.json`);
    // With a budget, a redraw would also start a count.
    home.write(".lagan/config.json", "{}");
    return home
      .run(["statusline"], { now, stdin: JSON.stringify({ rate_limits }) })
      .then(() => home.write(".lagan/config.json", config));
  };

  test("only extra usage, and work outside the plan's windows, counts", async () => {
    const home = await budgeted({ day: 20 });
    spend(home, 1, NOON - 9 * HOUR);
    spend(home, 2, NOON - 3.5 * HOUR);
    await reading(home, 40, NOON - 3 * HOUR);
    spend(home, 4, NOON - 2.5 * HOUR);
    await reading(home, 100, NOON - 2 * HOUR);
    spend(home, 8, NOON - HOUR);
    expect(await budgetsOf(home)).toMatchObject([{ usd: 9, subscriptionRequests: 2 }]);
  });

  test("a client that is signed in to a plan pays nothing before its first reading", async () => {
    const home = await budgeted({ day: 20 });
    spend(home, 30, NOON - HOUR);
    expect(await budgetsOf(home)).toMatchObject([{ usd: 30 }]);
    home.write(".claude.json", JSON.stringify({ oauthAccount: { organizationType: "claude_max" } }));
    expect(await budgetsOf(home)).toMatchObject([{ usd: 0, subscriptionRequests: 1 }]);
  });

  test("Codex's files show which of the month's sessions were on its plan", async () => {
    const home = await budgeted({ month: 100 });
    for (const [day, isOnPlan] of [
      [2, true],
      [3, false],
      [15, true],
    ] as const) {
      const when = Date.UTC(2026, 11, day, 9);
      const id = `019f0000-0000-7000-8000-${String(day).padStart(12, "0")}`;
      const usage = { input_tokens: 10, output_tokens: day * 100, total_tokens: 10 + day * 100 };
      const primary = { used_percent: 5, window_minutes: 300, resets_at: (when + HOUR) / 1000 };
      const info = { last_token_usage: usage, total_token_usage: usage };
      home.write(
        `.codex/sessions/2026/12/01/rollout-2026-12-01T09-00-00-${id}.jsonl`,
        linesOf([
          row(when, "session_meta", { id, cwd: home.cwd, source: "cli" }),
          row(when, "turn_context", { model: "gpt-test" }),
          row(when, "response_item", {
            type: "message",
            role: "user",
            content: [{ type: "input_text", text: "Go." }],
          }),
          row(when, "response_item", {
            type: "message",
            role: "assistant",
            content: [{ type: "output_text", text: "Done." }],
          }),
          row(when, "event_msg", { type: "token_count", info, rate_limits: isOnPlan ? { primary } : null }),
        ]),
      );
    }
    for (let run = 0; run < 2; run++)
      expect(await budgetsOf(home)).toMatchObject([{ usd: 3, subscriptionRequests: 2 }]);
  });

  test("--check names a limit that is used up, until its reset", async () => {
    const home = await budgeted({});
    await reading(home, 99, NOON - HOUR);
    expect((await home.run(["limits", "--check"], at())).code).toBe(0);
    await reading(home, 100, NOON - HOUR / 2);
    expect(await home.run(["limits", "--check"], at())).toMatchObject({
      code: 3,
      stderr: expect.stringMatching(/Five-hour limit: 100% used[^]*used\sup/),
    });
    expect((await home.run(["limits", "--check"], at(NOON + 2 * HOUR))).code).toBe(0);
  });
});

test("--check exits with 3 only once a budget is passed, and still prints the report", async () => {
  expect((await (await scratchHome()).run(["limits", "--check"])).code).toBe(0);
  const home = await budgeted({ day: 20, month: 300 });
  spend(home, 19.75, NOON - 2 * HOUR);
  expect((await home.run(["limits", "--check"], at())).code).toBe(0);
  spend(home, 0.25, NOON - HOUR);
  const { code, stdout, stderr } = await home.run(["limits", "--check", "--json"], at());
  expect(code).toBe(3);
  expect(JSON.parse(stdout).windows).toHaveLength(2);
  expect(stderr).toMatch(/Daily budget: \$20\.00 of \$20\.00[^]*used\sup/);
  expect(stderr).not.toContain("Monthly");
  expect((await home.run(["limits"], at())).code).toBe(0);
  expect((await home.run(["limits", "--check"], at(NOON + 24 * HOUR))).code).toBe(0);
});

test("the status line has the fullest budget added up in the background, and a narrowed report leaves that alone", async () => {
  const home = await budgeted({ week: 1000, month: 50 });
  spend(home, 12, Date.now() - 10_000);
  const line = async () => (await home.run(["statusline"], { stdin: "{}" })).stdout;
  expect(await line()).toBe("no request yet\n");
  await expect.poll(line).toBe("no request yet · monthly budget $12.00 of $50.00 (list)\n");
  await home.json(["limits", "--client", "pi"]);
  expect(await line()).toContain("$12.00");
  home.write(".lagan/config.json", "{}");
  expect(await line()).toBe("no request yet\n");
});
