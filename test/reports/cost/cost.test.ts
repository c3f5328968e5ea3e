import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { bill, expectSharesToAddUp, prompted, sumOf, usageOf, type Share } from "../../support/billing.ts";
import { scratchHome } from "../../support/lagan.ts";
import { bulk, ordinary, thinking } from "../../support/transcript.ts";

const M = 1_000_000;
const keyed = (rows: Record<string, unknown>[], field: string) =>
  Object.fromEntries(rows.map((row) => [row.key, row[field]]));

describe("each call counts once", () => {
  test("at its largest output, with or without a request id, in however many files", async () => {
    const home = await scratchHome();
    const source = prompted("source");
    const copy = prompted("copy");
    for (const output of [9, 9, 159])
      bill(source, { input: 5, output }, { message: { id: "a" }, row: { requestId: "req" } });
    for (const output of [9, 159, 9]) bill(source, { input: 5, output }, { message: { id: "b" } });
    for (const id of ["a", "b"]) bill(copy, { input: 5, output: 9 }, { message: { id } });
    for (const session of [source, copy]) home.save(session);
    const { totals, rows } = await home.json(["cost", "--by", "session"]);
    expect(totals).toMatchObject({ requests: 2, inputTokens: 10, outputTokens: 318 });
    expect(keyed(rows, "requests")).toEqual({ [source.id]: 2 });
  });

  test("subagents included, however deep and wherever they are noted", async () => {
    const home = await scratchHome();
    const session = bill(prompted(), { input: 1 });
    const agent = bill(prompted("agent"), { input: 10, output: 4 }, { message: { stop_reason: null } });
    session.row("progress", { data: { message: agent.records[1] } });
    session.row("progress", { data: { message: bill(prompted("noted"), { input: 100 }).records[1] } });
    bill(session, { input: 1000 }, { row: { isSidechain: true } });
    session.user("report", { toolUseResult: { usage: usageOf({ input: 10, output: 4 }) } });
    home.save(session);
    const nested = join(".claude/projects/p", session.id, "subagents/workflows/run/agent-1");
    home.write(`${nested}.jsonl`, agent.text());
    home.write(`${nested}.meta.json`, '{"agentType":"Explore"}');

    const byAgent = await home.json(["cost", "--by", "agent"]);
    expect(keyed(byAgent.rows, "inputTokens")).toEqual({ main: 1, Explore: 10, subagent: 1100 });
    expect(keyed((await home.json(["cost", "--by", "session"])).rows, "requests")).toEqual({
      [session.id]: 4,
    });
    expect(await home.screen(["cost"])).toMatchSnapshot("by day");
  });

  test("with an advisor at its own model, a compaction pass added, and no refused attempt", async () => {
    const home = await scratchHome();
    const pass = (type: string, input: number, model?: string) => ({ type, model, ...usageOf({ input }) });
    const session = prompted();
    const advised = [pass("message", M), pass("advisor_message", M, "claude-fable-5"), pass("message", M)];
    bill(session, { input: 2 * M }, { usage: { iterations: advised } });
    bill(session, { input: M }, { usage: { iterations: [pass("message", M), pass("fallback_message", M)] } });
    bill(session, { input: M }, { usage: { iterations: [pass("compaction", M), pass("message", M)] } });
    home.save(session);
    const { totals, rows } = await home.json(["cost", "--by", "model"]);
    expect(totals.requests).toBe(3);
    expect(keyed(rows, "usd")).toEqual({ "claude-opus-5-6": 20, "claude-fable-5": 10 });
  });

  test("and a trim changes no total", async () => {
    const home = await scratchHome();
    home.save(ordinary());
    const before = await home.json(["cost", "--by", "session"]);
    expect((await home.json(["trim"])).cuts).not.toEqual([]);
    expect(await home.json(["cost", "--by", "session"])).toEqual(before);
  });
});

test("a call is priced by exact model, lifetime, speed, region and tier", async () => {
  const home = await scratchHome();
  const cases = [
    ["claude-opus-5-5", { read: M }, {}, 0.2],
    ["claude-opus-5", { read: M }, {}, 0.5],
    ["claude-opus-5", { write5m: M }, {}, 6.25],
    ["claude-opus-5", { write1h: M }, {}, 10],
    ["claude-opus-5", { write5m: M }, { cache_creation: null }, 6.25],
    ["claude-opus-5", { read: M, output: M }, { speed: "fast" }, 51],
    ["claude-opus-5", { input: M }, { inference_geo: "us" }, 5.5],
    ["claude-opus-5", { input: M }, { inference_geo: "us", service_tier: "batch" }, 2.75],
    ["claude-opus-5", { input: M }, { server_tool_use: { web_search_requests: 3 } }, 5.03],
    ["eu.anthropic.claude-opus-5-v1:0", { input: M }, {}, 5.5],
    ["global.anthropic.claude-opus-5-v1:0", { input: M }, {}, 5],
    ["claude-haiku-5-5", { input: 100_000 }, {}, 0.01],
    ["claude-haiku-5-5", { input: 200_000 }, {}, 0.1],
    ["claude-sonnet-4-5-20250929", { input: M }, {}, 6],
  ] as const;
  const expected = cases.map(([model, billed, usage, usd], i) => {
    const session = bill(prompted(`case ${i}`), billed, { usage, message: { model } });
    home.save(session);
    return [session.id, expect.closeTo(usd, 9)];
  });
  const { rows } = await home.json(["cost", "--by", "session"]);
  expect(keyed(rows, "usd")).toEqual(Object.fromEntries(expected));
});

test("an unknown model is unpriced, with its tokens, until a hand-edited config prices it", async () => {
  const home = await scratchHome();
  home.save(bill(bill(prompted(), { input: M }), { input: M }, { message: { model: "claude-opus-5-9" } }));
  const report = await home.json(["cost", "--by", "model"]);
  expect(report.totals).toMatchObject({ usd: 4, inputTokens: 2 * M, unpricedRequests: 1 });
  expect(report.unpricedModels).toMatchObject([{ model: "claude-opus-5-9", inputTokens: M, usd: null }]);
  expect(await home.screen(["cost"])).toMatchSnapshot("by day");
  expect(await home.screen(["cost", "--by", "tool"])).toMatchSnapshot("by tool");

  const prices = '"prices": {"input": 7, "output": 1, "write5m": 1, "write1h": 1, "read": 1,}';
  home.write(".lagan/config.json", `\ufeff{\r\n// mine\r\n"models": {"claude-opus-5-9": {${prices}}},\r\n}`);
  expect(await home.json(["cost"])).toMatchObject({ totals: { usd: 11 }, unpricedModels: [] });
  home.write(".lagan/config.json", '{\n"models": {\n"a" {}}}');
  expect(await home.run(["cost"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("config.json:3:"),
  });
});

test("rows follow the calendar of the time zone, and filters include both ends", async () => {
  const home = await scratchHome();
  for (const [at, cwd] of [
    ["2026-10-31T23:30Z", "/code/alpha"],
    ["2026-11-01T12:00Z", "/code/alpha"],
    ["2026-11-02T12:00Z", "/code/beta"],
  ] as const) {
    const session = bill(prompted(at, Date.parse(at)), { input: M });
    home.save(session, session.text().replaceAll("/made/up", cwd));
  }
  const requests = async (...args: string[]) =>
    keyed((await home.json(["cost", ...args], { env: { TZ: "UTC" } })).rows, "requests");
  expect(
    await Promise.all([
      requests(),
      requests("--timezone", "Europe/Berlin"),
      requests("--by", "week"),
      requests("--by", "month"),
      requests("--by", "project", "--project", "ALPHA"),
      requests("--since", "Nov 1 2026", "--until", "2026-11-01"),
    ]),
  ).toEqual([
    { "2026-10-31": 1, "2026-11-01": 1, "2026-11-02": 1 },
    { "2026-11-01": 2, "2026-11-02": 1 },
    { "2026-10-26": 2, "2026-11-02": 1 },
    { "2026-10": 1, "2026-11": 2 },
    { "/code/alpha": 2 },
    { "2026-11-01": 1 },
  ]);
  const wrong = ["--since=soon", "--timezone=Mars", "--by=colour"].map((arg) => home.run(["cost", arg]));
  expect((await Promise.all(wrong)).map(({ code }) => code)).toEqual([2, 2, 2]);
});

describe("the split", () => {
  test("by tool charges a result for as long as it was carried", async () => {
    const home = await scratchHome();
    const session = prompted();
    session.tool("Read", { file_path: "/made/up/early.ts" }, bulk("one", 400));
    session.respond([thinking, { type: "text", text: "Hm." }]);
    session.age(40).user("And the other?");
    session.tool("Read", { file_path: "/made/up/late.ts" }, bulk("two", 400));
    session.say("Read.");
    home.save(session);
    const report = await home.json(["cost", "--by", "tool"]);
    expectSharesToAddUp(report);
    const rows: Share[] = report.rows;
    expect(rows.map(({ key }) => key)).toEqual(
      expect.arrayContaining(["fixed prefix", "conversation", "thinking", "output"]),
    );
    const [early, late] = rows.find(({ key }) => key === "Read")!.parts!;
    expect(early?.key).toContain("early.ts");
    // Both were written once at $5 a million; the early one was then read 42 times at $0.20.
    expect(early!.usd / late!.usd).toBeCloseTo((5 + 42 * 0.2) / 5, 1);
  });

  test("by cause tells a rewrite from new input", async () => {
    const home = await scratchHome();
    const session = bill(prompted(), { write5m: M, output: M });
    bill(session, { read: M, write5m: M }).clock += 600_000;
    session.user("Back.");
    home.save(bill(session, { write5m: 3 * M }));
    const { rows } = await home.json(["cost", "--by", "cause"]);
    expect(keyed(rows, "usd")).toEqual({ output: 20, "new-input": 15, "rewrite:idle": 10, carrying: 0.2 });
  });

  test("adds up to the bill on the samples, and fits 80 columns", async () => {
    const home = await scratchHome();
    for (const by of ["tool", "cause"]) expectSharesToAddUp(await home.json(["cost", "--demo", "--by", by]));
    const { rows, totals } = await home.json(["cost", "--demo"]);
    expect(sumOf(rows, "usd")).toBeCloseTo(totals.usd, 9);
    const screens = ["tool", "session"].map((by) => home.run(["cost", "--demo", "--by", by]));
    for (const { stdout } of await Promise.all(screens)) {
      expect(stdout).toContain("API-price equivalent");
      expect(stdout).not.toMatch(/.{81}/);
    }
  });
});

test("CSV cells never become formulas", async () => {
  const home = await scratchHome();
  const titles = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "a;=1", "＝1"];
  for (const customTitle of titles) {
    const session = bill(prompted(customTitle), { input: M });
    session.loose("custom-title", { customTitle });
    home.save(session);
  }
  const [header, ...rows] = (await home.run(["cost", "--csv", "--by", "session"])).stdout.trim().split("\n");
  expect(header).toMatch(/^session,title,project,requests,/);
  expect(rows.map((row) => row.split(",")[1]!).toSorted()).toEqual(
    ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "'=1", '"a;=1"', "'＝1"].toSorted(),
  );
});

test("an unreadable file is named, with exit 4, and a damaged line is a warning", async () => {
  const home = await scratchHome();
  const session = bill(bill(prompted(), { input: 1 }), { input: 2 });
  const lines = session.lines();
  const file = home.save(session, [lines[0], lines[1]!.slice(0, -30), lines[2], ""].join("\n"));
  expect(await home.json(["cost"])).toMatchObject({
    totals: { inputTokens: 2 },
    warnings: [`${file}:2: damaged line; skipped`],
  });
  symlinkSync(join(home.home, "gone"), join(home.projectDir, "lost.jsonl"));
  for (const args of [["cost"], ["audit", "--all"], []]) {
    const { code, stdout, stderr } = await home.run([...args, "--json"]);
    expect([code, JSON.parse(stdout).unreadable.length]).toEqual([4, 1]);
    expect(stderr).toContain("lost.jsonl");
  }
});
