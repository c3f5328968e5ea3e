// Which figures `limits` shows: every window, as the provider last gave it, of the account in use.
import { cpSync, mkdirSync, symlinkSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { groupByAccount } from "../../../src/core/billing/accounts.ts";
import { fromHeaders } from "../../../src/core/billing/quota-sources.ts";
import type { Reading } from "../../../src/core/billing/readings.ts";
import { everyStatus } from "../../../src/reports/limits/windows.ts";
import { isOnExtraUsage, keepReading, readReadings } from "../../../src/store/journals/readings.ts";
import { bill, prompted } from "../../support/billing.ts";
import { type Home, scratchHome } from "../../support/lagan.ts";
import { iso, linesOf, row, said } from "../../support/other-clients.ts";

const MINUTE = 60_000;
const HOUR = 3_600_000;
const DAY = 86_400_000;
const START = Date.UTC(2026, 11, 20, 9);
const RESET = START + 2 * DAY;

const figures = ({ windows }) => Object.fromEntries(windows.map((each) => [each.name, each.usedPercent]));
const shown = async (home: Home, now: number) => figures(await home.json(["limits"], { now }));
const words = async (home: Home, now: number, args = ["limits"]) =>
  (await home.screen(args, { now })).replace(/\s+/g, " ");
const week = (usedPercent: number, resetsAt = RESET) => ({ name: "seven_day", usedPercent, resetsAt });

/** A session whose last reply came at `at`. */
function answered(home: Home, name: string, at: number, folder = ".claude") {
  const session = bill(prompted(name, at - MINUTE), { write5m: 1000 }, { row: { timestamp: iso(at) } });
  return home.write(`${folder}/projects/shop/${session.id}.jsonl`, session.text());
}

function redraw(home: Home, transcript_path: string, used_percentage: number, now: number, resetsAt = RESET) {
  const rate_limits = { seven_day: { used_percentage, resets_at: resetsAt / 1000 } };
  return home.run(["statusline"], { now, stdin: JSON.stringify({ transcript_path, rate_limits }) });
}

const slot = (used_percent: number, window_minutes: number, resetsAt: number) => ({
  used_percent,
  window_minutes,
  resets_at: resetsAt / 1000,
});

/** A rollout with one request for each of `replies`. */
function rollout(home: Home, number: number, replies: [at: number, limits: object][], model = "gpt-5.5") {
  const id = `019f000${number}-0000-7000-8000-000000000000`;
  const last_token_usage = { input_tokens: 9000, output_tokens: 100 };
  const requests = replies.flatMap(([at, rate_limits], i) => [
    row(at - 1000, "response_item", said("user", "input_text", "Go on.")),
    row(at, "response_item", said("assistant", "output_text", "Done.")),
    row(at, "event_msg", {
      type: "token_count",
      info: { last_token_usage, total_token_usage: { total_tokens: i + 1 } },
      rate_limits,
    }),
  ]);
  const head = [
    row(START, "session_meta", { id, cwd: `/work${number}` }),
    row(START, "turn_context", { model }),
  ];
  home.write(
    `.codex/sessions/2026/12/20/rollout-2026-12-20T09-00-00-${id}.jsonl`,
    linesOf([...head, ...requests]),
  );
}

test("a cleared limit shows in the status line's next reply, and no idle session's figure undoes either", async () => {
  const home = await scratchHome();
  const idle = answered(home, "idle", START);
  await redraw(home, answered(home, "busy", START + HOUR), 60, START + HOUR);
  await redraw(home, idle, 40, START + HOUR + MINUTE);
  expect(await shown(home, START + 2 * HOUR)).toEqual({ seven_day: 60 });
  await redraw(home, answered(home, "busy", START + 2 * HOUR), 2, START + 2 * HOUR);
  await redraw(home, idle, 41, START + 3 * HOUR);
  // The pace is that since the clearing, which came after the last high figure.
  expect((await home.json(["limits"], { now: START + 3 * HOUR })).windows).toMatchObject([
    { usedPercent: 2, percentPerHour: 2, startedAt: iso(START + HOUR) },
  ]);
});

test.for(["file", "link"])(
  "a reply in a subagent's %s makes its waiting session's figure a new one",
  async (kind) => {
    const home = await scratchHome();
    const waiting = answered(home, "waiting", START);
    await redraw(home, answered(home, "other", START + HOUR), 10, START + HOUR);
    mkdirSync(waiting.replace(".jsonl", "/subagents"), { recursive: true });
    (kind === "link" ? symlinkSync : cpSync)(
      answered(home, "agent", START + 2 * HOUR, "aside"),
      waiting.replace(".jsonl", "/subagents/agent-a.jsonl"),
    );
    await redraw(home, waiting, 30, START + 2 * HOUR);
    expect(await shown(home, START + 2 * HOUR)).toEqual({ seven_day: 30 });
  },
);

test.each(["plugin", "proxy"] as const)(
  "the %s sees a clearing, which a slow request does not undo",
  async (source) => {
    const home = await scratchHome();
    const keep = (askedAt: number, at: number, used: number) =>
      keepReading(home.store, {
        at: START + at * MINUTE,
        askedAt: START + askedAt * MINUTE,
        source,
        windows: [week(used)],
      });
    keep(1, 2, 60);
    keep(0, 3, 55);
    expect(await shown(home, START + HOUR)).toEqual({ seven_day: 60 });
    keep(5, 6, 2);
    keep(4, 7, 61);
    expect(await shown(home, START + HOUR)).toEqual({ seven_day: 2 });
  },
);

test("Codex's files show a clearing, and a window of any length in either slot", async () => {
  const home = await scratchHome();
  const limits = (used: number) => ({
    primary: slot(64, 43_200, START + 9 * DAY),
    secondary: slot(used, 10_079, RESET),
  });
  rollout(home, 1, [
    [START + MINUTE, limits(60)],
    [START + 2 * MINUTE, limits(2)],
  ]);
  expect(await shown(home, START + HOUR)).toEqual({ seven_day: 2, "30_day": 64 });
  expect(await words(home, START + HOUR)).toContain("30-day limit (codex): 64% used");
});

test.each([
  [{ limit_id: "codex_otter", limit_name: "GPT-9-Otter" }, "gpt-9-otter", "Five-hour GPT-9-Otter limit"],
  [{ limit_id: "codex" }, "gpt-5.3-codex-spark", "Five-hour Spark limit"],
])(
  "a Codex model's own limit %o stands beside the plan's, with its own users",
  async (named, model, title) => {
    const home = await scratchHome();
    rollout(home, 1, [[START + MINUTE, { primary: slot(40, 300, START + HOUR) }]]);
    rollout(home, 2, [[START + 2 * MINUTE, { ...named, primary: slot(7, 300, START + 4 * HOUR) }]], model);
    const now = START + 3 * MINUTE;
    expect(await home.json(["limits"], { now })).toMatchObject({
      windows: [
        { usedPercent: 40, usedBy: { model: [{ name: "gpt-5.5", percent: 40 }] } },
        { usedPercent: 7, unexplainedPercent: 0, usedBy: { model: [{ name: model }] } },
      ],
      others: [],
    });
    expect(await words(home, now)).toContain(`${title} (codex): 7% used`);
  },
);

test("of two accounts in one Codex folder, the one in use is shown with its own requests, and the other listed", async () => {
  const home = await scratchHome();
  const first = { primary: slot(100, 300, START + 3 * HOUR), secondary: slot(88, 10_080, START + 6 * DAY) };
  rollout(home, 1, [[START + MINUTE, first]]);
  rollout(home, 2, [
    [START + HOUR, { primary: slot(6, 300, START + 3 * HOUR), secondary: slot(15, 10_080, RESET) }],
  ]);
  const report = await home.json(["limits"], { now: START + HOUR });
  expect([report, ...report.others].map(figures)).toEqual([
    { five_hour: 6, seven_day: 15 },
    { five_hour: 100, seven_day: 88 },
  ]);
  expect(report.windows[1].usedBy.project).toMatchObject([{ name: "/work2" }]);
  expect(await words(home, START + HOUR)).toContain("Weekly limit 88%, resets in 5d.");
  rollout(home, 3, [[START + 2 * HOUR, first]]);
  expect(await shown(home, START + 2 * HOUR)).toEqual({ five_hour: 100, seven_day: 88 });
});

test.each([RESET + DAY, RESET])(
  "two Claude Code folders are two accounts, with the first's reset at %i",
  async (resetsAt) => {
    const home = await scratchHome();
    const first = answered(home, "first", START);
    await redraw(home, first, 86, START + HOUR, resetsAt);
    await redraw(home, answered(home, "second", START + MINUTE, ".claude/office"), 9, START + HOUR + 1);
    // An idle session's redraw does not make its account the one in use.
    await redraw(home, first, 87, START + HOUR + 2, resetsAt);
    const report = await home.json(["limits"], { now: START + 2 * HOUR });
    expect([report, ...report.others].map(figures)).toEqual([{ seven_day: 9 }, { seven_day: 87 }]);
  },
);

test("readings from several machines give the same accounts in any order, over the weeks", () => {
  const readings = Array.from({ length: 60 }, (_, i): Reading => {
    const at = START + i * 8 * HOUR;
    const firstReset = i % 2 === 0 ? RESET : RESET + 3 * DAY;
    const resetsAt = firstReset + Math.ceil((at + 1 - firstReset) / (7 * DAY)) * 7 * DAY;
    const machine = [undefined, "desk", "laptop"][i % 3];
    return { at, source: "proxy", machine, folder: machine, windows: [week(1 + i, resetsAt)] };
  });
  fc.assert(
    fc.property(fc.shuffledSubarray(readings, { minLength: readings.length }), (shuffled) => {
      expect(groupByAccount(shuffled).map((account) => account.readings)).toEqual(
        [1, 0].map((which) => readings.filter((_, i) => i % 2 === which)),
      );
      expect(everyStatus(shuffled, readings.at(-1)!.at)).toMatchObject([{ usedPercent: 60 }]);
    }),
    { seed: 1, numRuns: 20 },
  );
});

test("a model's own limit is kept, is paid beyond for that model alone, and nothing is said to last", async () => {
  const home = await scratchHome();
  const headers = {
    "unified-status": "rejected",
    "unified-overage-status": "allowed",
    "unified-overage-utilization": "0.3",
    "unified-overage-reset": String(RESET / 1000),
    "unified-7d-utilization": "0.5",
    "unified-7d-reset": String(RESET / 1000),
    "unified-7d_oi-utilization": "1",
    "unified-7d_oi-reset": String(RESET / 1000),
  };
  for (const at of [START, START + 1])
    keepReading(home.store, { at, source: "proxy", ...fromHeaders(headers) });
  expect(readReadings(home.store)).toHaveLength(1);
  const later = prompted("later", START + 5 * MINUTE);
  home.save(bill(bill(later, { output: 1e6 }), { output: 1e5 }, { message: { model: "claude-fable-5-2" } }));
  for (const args of [["limits"], []]) {
    const text = await words(home, START + HOUR, args);
    expect(text).toContain(
      "Weekly limit: 50% used as of 60m ago, resets in 47h. But the weekly Fable limit is used up.",
    );
    expect(text).toMatch(/Weekly Fable limit: 100% used .* you are paying for extra usage/);
  }
  const now = START + HOUR;
  const { rows } = await home.json(["cost", "--by", "model"], { now });
  expect((await home.json(["limits"], { now })).windows).toMatchObject([
    { extraUsage: false, beyondUsd: 0 },
    { extraUsage: true, beyondUsd: expect.closeTo(rows.find(({ key }) => key.includes("fable")).usd) },
  ]);
  const models = ["claude-fable-5-2", "claude-opus-5-6"];
  expect(models.map((model) => isOnExtraUsage(home.store, now, model))).toEqual([true, false]);
});

test("a model's refusal stays in its status line and in the policy, however many readings follow", async () => {
  const home = await scratchHome();
  const quotaLimits = {
    status: "rejected",
    rateLimitType: "seven_day_overage_included",
    resetsAt: RESET / 1000,
  };
  const refused = { message: { model: "<synthetic>" }, row: { isApiErrorMessage: true, quotaLimits } };
  const line = async (id: string, transcript_path: string) => {
    const rate_limits = { seven_day: { used_percentage: 50, resets_at: RESET / 1000 } };
    const stdin = JSON.stringify({ transcript_path, rate_limits, model: { id } });
    return (await home.run(["statusline"], { now: START + HOUR, stdin })).stdout;
  };
  const first = home.save(bill(prompted("refused", START), {}, refused));
  expect(await line("claude-fable-5-2", first)).toContain("7d Fable limit 100%");
  for (let i = 0; i < 100; i++)
    keepReading(home.store, { at: START + MINUTE + i, source: "plugin", windows: [week(i / 2)] });
  const second = answered(home, "second", START + HOUR);
  expect(await line("claude-fable-5-2", second)).toContain("7d Fable limit 100%");
  expect(await line("claude-opus-5-6", second)).toContain("7d limit 50%");
  expect(isOnExtraUsage(home.store, START + HOUR, "claude-fable-5-2")).toBe(true);
  home.save(
    bill(prompted("paid", START + 30 * MINUTE), { output: 1e4 }, { message: { model: "claude-fable-5-2" } }),
  );
  expect((await home.json(["limits"], { now: START + HOUR })).windows[1].extraUsage).toBeNull();
  expect(await words(home, START + HOUR)).toMatch(
    /Requests since then \(\$[\d.]+ at list prices\) were extra usage/,
  );
});

test("the limit that a refusal names needs no headers of its own", () => {
  const claim = { "unified-representative-claim": "seven_day_opus", "unified-reset": String(RESET / 1000) };
  expect(fromHeaders({ ...claim, "unified-status": "allowed" }).windows).toEqual([]);
  expect(fromHeaders({ ...claim, "unified-status": "rejected" }).windows).toEqual([
    { ...week(100), name: "seven_day_opus" },
  ]);
});

test("a window that has only just begun is not said to last", async () => {
  const home = await scratchHome();
  keepReading(home.store, { at: START, source: "proxy", windows: [week(6, START + 7 * DAY - MINUTE)] });
  expect(await words(home, START)).toContain("resets in 6d. It is too early to tell its pace.");
});

test("a projection that has passed is still worded as one", async () => {
  const home = await scratchHome();
  keepReading(home.store, { at: START, source: "proxy", windows: [week(96)] });
  expect(await words(home, START + DAY)).toContain(
    "96% used as of 24h ago, resets in 24h. At 0.8% an hour it would have run out by now.",
  );
});

test.each([
  [{}, "subscription", 1 / 11],
  [{ LAGAN_METER: "api" }, "api", 1 / 3],
])("with %o the shares count in the advice's meter, %s", async (env, name, carried) => {
  const home = await scratchHome();
  // On this model a read is a twentieth of an input token at list prices, and a hundredth in the quota.
  home.save(bill(prompted("one", START), { read: 1_000_000, input: 100_000 }));
  keepReading(home.store, { at: START + MINUTE, source: "proxy", windows: [week(33)] });
  const options = { now: START + HOUR, env };
  const { meter, windows } = await home.json(["limits"], options);
  expect([meter.inUse.name, (await home.json([], options)).autopilot.meter]).toEqual([name, name]);
  expect(windows[0].usedBy.cause.at(-1)).toEqual({
    name: "carrying (cache reads)",
    percent: expect.closeTo(33 * carried),
  });
});

test("the readings that 0.1.0 stored open whole", async () => {
  const home = await scratchHome();
  mkdirSync(home.store, { recursive: true, mode: 0o700 });
  cpSync(
    new URL("../../fixtures/readings-1/readings.jsonl", import.meta.url),
    `${home.store}/readings.jsonl`,
  );
  const stored = readReadings(home.store);
  expect(stored).toHaveLength(4);
  expect(await home.json(["limits"], { now: stored[0]!.at + HOUR })).toMatchObject({
    account: "da53422a4618",
    otherAccounts: 0,
    windows: [
      { name: "five_hour", usedPercent: 37 },
      { name: "seven_day", usedPercent: 61 },
      { name: "five_hour", client: "codex", usedPercent: 12 },
    ],
  });
});
