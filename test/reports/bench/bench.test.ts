import { appendFileSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { BenchResults } from "../../../src/reports/bench/results.ts";
import { bill, prompted } from "../../support/billing.ts";
import { startUi } from "../../support/dashboard.ts";
import { filesUnder, read, installedHome } from "../../support/lagan.ts";
import { MADE_UP } from "../../support/other-clients.ts";
import { paced, WORKDAY, type Turn } from "../../support/paced.ts";
import { Builder, bulk, ordinary } from "../../support/transcript.ts";

const of = (results: BenchResults, name: string) => results.policies.find((policy) => policy.name === name)!;

/** Enough for a cut to pay, in a quarter of the requests of `WORKDAY`. */
const SHORT_DAY: Turn[] = [
  { results: [1200, 1200, 1200], thinks: true },
  { results: [5, 5, 5, 5, 5] },
  { pauseMinutes: 20, results: [5] },
  { results: [1500, 1500] },
  { results: [5, 5, 5, 5, 5] },
  { results: [5] },
];

async function workday(turns = SHORT_DAY) {
  const home = await installedHome();
  const session = new Builder();
  return { home, session, file: home.save(paced(turns, session)) };
}

describe("a replay", () => {
  test("starts from the bill, and compares every strategy with it", async () => {
    const { home, session } = await workday(WORKDAY);
    const results: BenchResults = await home.json(["bench"]);
    expect(of(results, "billed").usd).toBeCloseTo((await home.json(["cost"])).totals.usd, 6);
    expect(of(results, "auto")).toMatchObject({
      recalls: 1,
      forbiddenSessions: 0,
      sessions: [{ id: session.id }],
    });
    expect(of(results, "cold").savedPercent).toBeGreaterThan(20);
    expect(of(results, "auto").meanContextTokens).toBeLessThan(of(results, "cold").meanContextTokens);
    expect(of(results, "prune-old")).toMatchObject({
      dearerSessions: 1,
      dearerVsClientSessions: 1,
      forbiddenSessions: 1,
    });

    const { breakEven, projections } = results.sessions[0]!;
    expect(projections.map(({ requests, savedUsd }) => [requests, savedUsd >= 0])).toEqual(
      [5, 10, 20, 50].map((requests) => [requests, requests >= breakEven!]),
    );
    const stdout = await home.screen(["bench", "--latest"]);
    expect(stdout).toMatchSnapshot("by default");
    expect(await home.screen(["bench", "--latest", "--details"])).toMatchSnapshot("in detail");
    expect(Math.max(...stdout.split("\n").map((line) => line.length))).toBeLessThanOrEqual(80);
  });

  test.each([
    ["claude-opus-4-6", 1],
    ["claude-opus-4-6[1m]", 0],
  ])(
    "of %s has the client summarise %d times on the way to 190k, if 500k is set",
    async (modelId, summaries) => {
      const home = await installedHome();
      home.write(".claude/settings.json", JSON.stringify({ autoCompactWindow: 500_000 }));
      const session = prompted();
      session.model = "claude-opus-4-6";
      session.attach({ type: "model", identity: { modelId } });
      for (let tokens = 10_000; tokens <= 190_000; tokens += 10_000) {
        bill(session, { read: tokens - 10_000, write5m: 10_000, output: 10 });
        session.user(bulk("Go on", 600));
      }
      expect(of(await home.json(["bench", home.save(session)]), "client").summaries).toBe(summaries);
    },
  );

  test("on another cache lifetime costs what the session would have been billed on it", async () => {
    const { home, file } = await workday();
    const run = (...flags: string[]): Promise<BenchResults> => home.json(["bench", file, ...flags]);
    const own = await run();
    const short = await run("--cache-lifetime", "5m");
    const long = await run("--cache-lifetime", "1h");
    expect([own, short, long].map(({ settings }) => settings.cacheLifetime)).toEqual([null, "5m", "1h"]);
    expect(of(short, "auto").usd).toBeCloseTo(of(own, "auto").usd, 9);
    expect(of(long, "client").usd).toBeCloseTo(of(own, "other-lifetime").usd, 9);
    expect(of(long, "auto").usd).not.toBeCloseTo(of(own, "auto").usd, 2);
    expect(await home.screen(["bench", file, "--cache-lifetime", "1h"])).toMatch(/on\sa\s1h\scache/);
    expect((await home.run(["bench", file, "--cache-lifetime", "2h"])).code).toBe(2);
  });

  test("follows its flags", async () => {
    const { home, file } = await workday();
    const run = (...flags: string[]): Promise<BenchResults> => home.json(["bench", file, ...flags]);
    const [plain, cheaper, leaky, limited, ...uncut] = await Promise.all([
      run(),
      run("--model", "claude-sonnet-5-6"),
      run("--cache-hit-rate", "0.9"),
      run("--max-context", "60000"),
      run("--level", "safe"),
      run("--keep", "500"),
      run("--min-size", "99999"),
      run("--no-rule", "old-result"),
    ]);
    expect(of(cheaper, "billed").usd).toBeCloseTo(of(plain, "billed").usd / 2, 6);
    expect(of(leaky, "billed").usd).toBeGreaterThan(of(plain, "billed").usd * 1.5);
    expect([cheaper.settings.model, leaky.settings.cacheHitRate]).toEqual(["claude-sonnet-5-6", 0.9]);
    expect(of(limited, "cold").cuts).toBeGreaterThan(of(plain, "cold").cuts);
    for (const results of uncut) expect(of(results, "auto")).toMatchObject({ cuts: 0, savedPercent: 0 });
    expect(uncut[0]!.sessions[0]).toMatchObject({ breakEven: null, reductionPercent: 0 });
    expect(of(await run("--level", "safe", "--rule", "old-result"), "auto").cuts).toBe(
      of(await run("--no-fold"), "auto").cuts,
    );
  });

  test("of all sessions counts shared history once, and says what it left out", async () => {
    const { home, session } = await workday(WORKDAY);
    const { requests } = (await home.json(["bench"])).sessions[0];
    home.save(new Builder("copy"), session.text());
    home.save(new Builder("fork"), session.age(3).text());
    home.save(new Builder("short").age(2));
    home.save(Object.assign(new Builder("unpriced"), { model: "home-made" }).age(9));
    writeFileSync(home.transcriptPath("agent-a1"), ordinary("agent").text());

    const results: BenchResults = await home.json(["bench", "--all"]);
    expect(results.sessions.reduce((sum, each) => sum + each.requests, 0)).toBe(requests + 3);
    expect(results.leftOut).toEqual({
      subagentFiles: 1,
      short: 1,
      copies: 1,
      unpriced: 1,
      sharedRequests: 2 * requests,
    });
    expect(await home.screen(["bench", "--all"])).toMatchSnapshot();
  });

  test.for([
    [["x", "--all"], /not both/],
    [["x", "--from", "a.json"], /not both/],
    [["--from", "a.json", "--level", "max"], /cannot be used with/],
    [["--from", "a.json", "--model", "claude-opus-5-6"], /cannot be used with/],
    [["--model", "opus"], /unpriced/],
    [["--cache-hit-rate", "90"], /cache-hit-rate/],
    [["--out", "session.jsonl"], /\.json/],
    [["--chart", "session.jsonl"], /\.svg/],
    [["--split"], /needs --chart/],
    [["--theme", "blue"], /light, dark/],
  ] as const)("refuses %j", async ([flags, message]) => {
    expect(await (await installedHome()).run(["bench", ...flags])).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringMatching(message),
    });
  });
});

describe("saved results", () => {
  test("hold no text, names or paths, and show and plot the same again", async () => {
    const home = await installedHome();
    home.write(
      ".lagan/config.json",
      JSON.stringify({
        models: { "claude-secret": { prices: { input: 1, output: 5, write5m: 2, write1h: 3, read: 0.1 } } },
      }),
    );
    writeFileSync(home.transcriptPath("secret-plan"), paced(SHORT_DAY).text());
    home.save(paced(SHORT_DAY, Object.assign(new Builder("other"), { model: "claude-secret" })));
    appendFileSync(home.transcriptPath("secret-plan"), "a damaged line\n");
    const first = await home.run(["bench", "--all", "--out", "r.json", "--chart", "a.svg"]);
    const again = await home.run(["bench", "--from", "r.json", "--chart", "b.svg"]);

    const strings = new Set<string>();
    JSON.parse(
      read(join(home.cwd, "r.json")),
      (_key, value) => (typeof value === "string" && strings.add(value), value),
    );
    expect([...strings].filter((text) => !/^[a-z\d-]{1,20}$/.test(text) || text.includes("secret"))).toEqual(
      [],
    );
    expect([...strings]).toEqual(expect.arrayContaining(["session-2", "other", "claude-opus-5-6"]));
    expect([again.code, again.stdout]).toEqual([0, first.stdout]);
    expect(read(join(home.cwd, "b.svg"))).toBe(read(join(home.cwd, "a.svg")));
  });

  test.for([
    ["cut short", '{"version":1,', /bad\.json/],
    ["of another kind", "[]", /not from "lagan bench --out"/],
    ["incomplete", '{"version":1,"basis":"modelled"}', /settings is missing/],
    ["from a later release", '{"version":2}', /newer lagan/],
    ["missing", undefined, /bad\.json/],
  ] as const)("that are %s are refused", async ([, content, message]) => {
    const home = await installedHome();
    const file = content === undefined ? "bad.json" : home.write("bad.json", content);
    expect(await home.run(["bench", "--from", file])).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringMatching(message),
    });
  });

  test("cannot put markup in a chart or controls on the terminal", async () => {
    const { home } = await workday();
    const results = await home.json(["bench"]);
    results.settings.model = results.sessions[0].id = "</text><script>\u001b[2J\uffff";
    const { code, stdout } = await home.run([
      "bench",
      "--from",
      home.write("r.json", JSON.stringify(results)),
      "--chart",
      "c.svg",
    ]);
    expect([code, stdout.includes("\u001b")]).toEqual([0, false]);
    expect(read(join(home.cwd, "c.svg"))).not.toMatch(/script|\uffff/);
  });
});

describe("charts", () => {
  test("come combined or one a panel, in either theme", async () => {
    const { home } = await workday();
    const results = await home.json(["bench", "--chart", "all.svg"]);
    await home.json(["bench", "--chart", "one.svg", "--split", "--theme", "dark"]);
    const combined = read(join(home.cwd, "all.svg"));
    const cost = read(join(home.cwd, "one-cost.svg"));
    expect(
      readdirSync(home.cwd)
        .filter((name) => name.startsWith("one"))
        .toSorted(),
    ).toEqual(
      ["break-even", "composition", "cost", "policies", "reduction"].map((name) => `one-${name}.svg`),
    );
    for (const svg of [combined, cost]) {
      expect(svg).toContain(`breaks even at request ${results.sessions[0].breakEven}<`);
      expect(svg).toContain("Modelled, not billed");
    }
    expect(combined).toContain(`>${of(results, "prune-old").savedPercent.toFixed(1)}%<`);
    expect([combined, cost].map((svg) => /<rect[^>]*fill="(.*?)"/.exec(svg)?.[1])).toEqual([
      "#ffffff",
      "#0d1117",
    ]);
  });

  test("cope with no session, and with one that never breaks even", async () => {
    const home = await installedHome();
    const drawn = async (session: Builder) => {
      home.save(session);
      await home.json(["bench", "--all", "--chart", "c.svg"]);
      const svg = read(join(home.cwd, "c.svg"));
      expect(svg).not.toMatch(/NaN|Infinity|undefined|(width|height)="-/);
      return svg;
    };
    expect(await drawn(new Builder().age(1))).toContain("No session to replay.");
    expect(await drawn(new Builder().age(9))).toContain("never breaks even");
  });
});

describe("what the autopilot would have saved", () => {
  const savedUsd = (results: BenchResults) => of(results, "client").usd - of(results, "auto").usd;

  test("is bench's figure in trim, unless the session is large", async () => {
    const { home, session, file } = await workday(WORKDAY);
    expect((await home.json(["trim", "--dry-run"])).autopilot.savedUsd).toBeCloseTo(
      savedUsd(await home.json(["bench"])),
      9,
    );
    expect(await home.screen(["trim", "--dry-run"])).toMatchSnapshot();
    appendFileSync(file, `${JSON.stringify({ type: "progress", data: "x".repeat(21e6) })}\n`);
    expect((await home.run(["trim", "--dry-run"])).stdout).toContain(`lagan bench ${session.id.slice(0, 8)}`);
  });

  test("is an action in the overview, which replays only what has changed", async () => {
    const { home, session } = await workday();
    home.save(new Builder("copy"), session.text());
    const expectBenchFigure = async () => {
      const [overview, results] = await Promise.all([home.json([]), home.json(["bench", "--all"])]);
      expect(overview.autopilot.savedUsd).toBeCloseTo(savedUsd(results), 9);
      return overview;
    };
    const { actions, autopilot } = await expectBenchFigure();
    expect(actions).toContainEqual(
      expect.objectContaining({ command: "lagan install", usd: autopilot.savedUsd }),
    );

    const memory = filesUnder(join(home.store, "extracts"));
    const writtenAt = () => memory.map((file) => statSync(file).mtimeMs);
    const before = writtenAt();
    expect((await home.json([])).autopilot).toEqual(autopilot);
    expect(writtenAt()).toEqual(before);
    for (const file of memory) writeFileSync(file, "damaged");
    expect((await home.json([])).autopilot).toEqual(autopilot);

    home.save(session.age(5));
    expect((await expectBenchFigure()).autopilot.savedUsd).toBeGreaterThan(autopilot.savedUsd);
    home.write(".lagan/config.json", '{"level":"safe"}');
    expect((await home.json([])).autopilot.savedUsd).toBe(0);
    expect((await home.screen([])).replaceAll("\n", " ")).toMatch(
      /saved nothing .* The reason to install it is the memory/,
    );
  });

  test("is bench's figure for a past month on the dashboard, whatever came after it", async () => {
    const home = await installedHome();
    home.save(paced(SHORT_DAY, new Builder("october", Date.UTC(2026, 9, 5, 9))));
    const later = home.save(paced(SHORT_DAY, new Builder("november")));
    appendFileSync(later, `${JSON.stringify({ type: "progress", data: "x".repeat(21e6) })}\n`);
    const { url } = await startUi(home);
    const answer = await fetch(`${url}api/autopilot?since=2026-10-01&until=2026-10-31`);
    const { wouldSave } = JSON.parse(await answer.text());
    const results = await home.json(["bench", "--since", "2026-10-01", "--until", "2026-10-31"]);
    expect(savedUsd(results)).toBeGreaterThan(0.1);
    expect(wouldSave).toMatchObject({ savedUsd: expect.closeTo(savedUsd(results), 9), skippedSessions: 0 });
  });

  test.for(["api", "subscription"])("is one figure over every client, in the %s meter", async (meter) => {
    const home = await installedHome();
    home.write(".lagan/config.json", JSON.stringify({ meter }));
    home.save(paced(SHORT_DAY, new Builder("long", Date.UTC(2026, 10, 19, 9))));
    home.save(new Builder("short", Date.UTC(2026, 10, 19, 9)).age(2));
    const { path, text } = MADE_UP.pi("/made/up");
    home.write(path, text);
    const results: BenchResults = await home.json(["bench", "--all"]);
    const { autopilot } = await home.json([]);
    expect(results.sessions).toHaveLength(2);
    expect(autopilot.meter).toBe(meter);
    expect(autopilot.clientUsd).toBeCloseTo(of(results, "client").usd, 9);
    expect(autopilot.savedPercent).toBeCloseTo(of(results, "auto").savedVsClientPercent!, 9);
    const [share] = /[\d.]+%/.exec(await home.screen(["bench", "--all"]))!;
    expect(await home.screen([])).toContain(share);
    const installed = await home.screen(["install", "--client", "pi"]);
    const [sentence] = /The autopilot would have saved \S+/.exec(await home.screen(["--client", "pi"]))!;
    expect(installed).toContain(sentence);
  });
});
