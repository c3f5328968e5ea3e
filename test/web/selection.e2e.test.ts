// The dashboard's figures for a selection, against `--json` and the terminal. One browser and one server serve all cases.
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { RecordedCall } from "../../src/recordings/recorded-call.ts";
import { Recorder } from "../../src/recordings/recorder.ts";
import { Recording } from "../../src/recordings/recordings.ts";
import { formatTotal } from "../../src/reports/words.ts";
import { recordingFile } from "../../src/store/home.ts";
import { keepReading } from "../../src/store/journals/readings.ts";
import { writeChanges } from "../../src/store/journals/settings-changes.ts";
import { createSandbox } from "../support/real-client/index.ts";
import { bill, prompted, sumOf } from "../support/billing.ts";
import { settled } from "../support/chromium.mjs";
import { browse, browserAvailable, startUi } from "../support/dashboard.ts";
import { laganIn, type Home } from "../support/lagan.ts";
import { MADE_UP } from "../support/other-clients.ts";
import type { Builder } from "../support/transcript.ts";

const DAY_MS = 86_400_000;
const ZONES = ["UTC", "Pacific/Auckland", "America/Los_Angeles", "Asia/Kathmandu"];
/** Beside the sessions' own days, which differ from zone to zone. */
const DATES = ["2026-06-30", "2026-07-01", "2026-07-31", "2026-08-01", "2026-11-20"];

const saveIn = (home: Home, cwd: string, session: Builder) =>
  home.save(session, session.text().replaceAll("/made/up", cwd));

const billedAt = (name: string, time: string, input: number) =>
  bill(prompted(name, Date.parse(time)), { input, output: 1000 });

function saveCodex(home: Home, day: string, ending: string, source: unknown = "cli") {
  const { text, path } = MADE_UP.codex("/srv/api");
  const own = (old: string) => old.replaceAll("2026-11-20", day).replaceAll("c0de", ending);
  home.write(own(path), own(text).replace('"source":"cli"', `"source":${JSON.stringify(source)}`));
}

/** Gives the proxy a recording of the session, with one request. */
function record(home: Home, session: string, time: string, input: number) {
  const call: RecordedCall = {
    at: Date.parse(time),
    firstByteMs: 1,
    totalMs: 2,
    format: "messages",
    kind: "main",
    version: "1",
    model: "claude-opus-5-6",
    status: 200,
    sizeBytes: 100,
    id: `msg_seen_${session}`,
    passes: [{ input, output: 1000, write5m: 0, write1h: 0, read: 0 }],
  };
  new Recorder(Recording.read(recordingFile(home.store, session))).append(call, { project: "/srv/api" });
}

describe.skipIf(!browserAvailable)("a selection", () => {
  const endings: (() => Promise<void>)[] = [];
  let home: Home;
  let url: string;
  let ui: Awaited<ReturnType<typeof browse>>;
  const orphaned = billedAt("orphaned", "2026-07-10T12:00Z", 700_000);
  const june = billedAt("June", "2026-06-30T23:30Z", 100_000);

  const spent = async (...flags: string[]) => formatTotal((await home.json(["cost", ...flags])).totals);
  const listedTotal = async () => (await ui.text(".total")).split(" ")[0];
  const ask = async (route: string) => (await fetch(`${url}api/${route}`)).json();

  beforeAll(async () => {
    home = laganIn(await createSandbox());
    const laptop = laganIn(await createSandbox());
    const folder = join(laptop.home, "synced");
    mkdirSync(folder);
    for (const [label, { env }] of Object.entries({ desk: home, laptop }))
      Object.assign(env, { LAGAN_SHARED: folder, LAGAN_MACHINE: label, USER: "sam", TZ: "UTC" });

    const twoMonths = billedAt("two months", "2026-07-31T11:30Z", 300_000);
    twoMonths.clock += DAY_MS;
    saveIn(home, "/a/zoo", bill(twoMonths, { input: 400_000 }));
    saveIn(home, "/srv/api", june);
    saveIn(home, "/srv/api-gateway", billedAt("July", "2026-07-01T03:00Z", 200_000));
    saveIn(home, "/srv/api", prompted("unanswered"));
    const unpriced = prompted("unpriced", Date.parse("2026-08-01T00:10Z"));
    unpriced.model = "made-up-9";
    saveIn(home, "/a/zoo", bill(unpriced, { input: 5000 }));
    const agent = bill(prompted("its agent", orphaned.clock), { input: 50_000 });
    home.write(join(".claude/projects/p", orphaned.id, "subagents/agent-1.jsonl"), agent.text());
    const parent = saveIn(home, "/srv/api", orphaned);
    saveCodex(home, "2026-07-15", "aaaa");
    saveCodex(home, "2026-11-20", "bbbb");
    const thread_spawn = { parent_thread_id: "019e0000-0000-7000-8000-00000000dead" };
    saveCodex(home, "2026-07-16", "cccc", { subagent: { thread_spawn } });
    record(home, june.id, "2026-07-01T00:30Z", 20_000);
    record(home, "only-the-proxy-saw", "2026-07-12T12:00Z", 30_000);
    await home.json(["cost"]);
    rmSync(parent);

    saveIn(laptop, "/work/api", billedAt("away", "2026-07-20T12:00Z", 900_000));
    saveIn(laptop, "/work/api", june);
    await laptop.json(["cost"]);

    ({ url } = await startUi(home));
    ui = await browse(home, url, { onEnd: (end) => void endings.push(end) });
    for (const box of [home, laptop]) endings.push(() => box.dispose());
  });

  afterAll(async () => {
    const failures: unknown[] = [];
    for (const end of endings) await end().catch((error: unknown) => failures.push(error));
    expect(failures).toEqual([]);
  });

  test("has a row for a session that left only subagents, and for another machine's", async () => {
    await ui.open("sessions");
    const names = (await ui.rows("Sessions")).map(([name]) => name!);
    expect(names.filter((name) => name.includes("transcript deleted"))).toEqual([
      expect.stringContaining("019e0000"),
      expect.stringContaining("Work on orphaned."),
    ]);
    expect(names.filter((name) => name.includes("on laptop"))).toHaveLength(1);
    expect(await listedTotal()).toBe(await spent());
    expect(await ui.text()).toMatch(/desk \(this one\), laptop \(as of \w+ ago\)/);
    // The bill is held back until the page has heard that the session has no file here.
    const noFile = ui.page.waitForResponse(/api\/session\?/);
    const afterNoFile = (route) => noFile.then(() => sleep(300)).then(() => route.continue());
    await ui.page.route(/api\/bill\?/, afterNoFile, { times: 1 });
    await ui.click("tr:has-text('on laptop') a");
    expect(await ui.text()).toMatch(/It ran on laptop\s+It cost \$3\.62 in 1 request/);
  });

  test("of any period, zone, project and client adds up, and is the same on the page, in JSON and in the terminal", async () => {
    const maybe = (...values: string[]) => fc.option(fc.constantFrom(...values), { nil: undefined, freq: 2 });
    const selections = fc
      .record({
        since: maybe(...DATES),
        until: maybe(...DATES),
        timezone: maybe(...ZONES),
        project: maybe("=/srv/api", "api", "zoo"),
        client: maybe("claude-code", "codex", "proxy"),
      })
      .filter(({ since, until }) => !since || !until || since <= until);
    let billedSelections = 0;
    const agrees = fc.asyncProperty(selections, async (selection) => {
      const given = Object.entries(selection).filter((entry): entry is [string, string] => Boolean(entry[1]));
      const flags = given.flatMap(([name, value]) => [`--${name}`, value]);
      const query = new URLSearchParams(given).toString();
      const { totals, rows } = await home.json(["cost", "--by", "session", ...flags]);
      const spend = await ask(`spend?${query}`);
      const { sessions } = await ask(`sessions?${query}`);
      const costs = sessions.flatMap(({ id, cost }) => (cost ? { key: id, ...cost } : []));
      for (const parts of [rows, costs, spend.projects, spend.models, spend.clients, spend.machines])
        expect(sumOf(parts, "requests")).toBe(totals.requests);
      for (const parts of [rows, costs, spend.periods, spend.cost.rows, spend.projects, spend.machines])
        expect(sumOf(parts, "usd")).toBeCloseTo(totals.usd ?? 0, 9);
      if (selection.client) {
        const unchosen = new URLSearchParams(given.filter(([name]) => name !== "client")).toString();
        const row = (await ask(`spend?${unchosen}`)).clients.filter(({ key }) => key === selection.client);
        expect(totals.requests).toBe(sumOf(row, "requests"));
        expect(totals.usd ?? 0).toBeCloseTo(sumOf(row, "usd"), 9);
      }
      if (totals.requests === 0) return;
      billedSelections++;

      const total = formatTotal(totals);
      const { stdout } = await home.run(["cost", ...flags]);
      expect(/^total .* (\S+)$/m.exec(stdout)?.[1]).toBe(total);
      await ui.open(`?${query}`);
      expect(await ui.tile("Spend")).toBe(total);
      await ui.click("a:text('See the sessions')");
      expect(await listedTotal()).toBe(total);
      const shown = (await ui.rows("Sessions")).flatMap((cells) => cells[4] || []);
      expect(shown.toSorted()).toEqual(rows.map(formatTotal).toSorted());
    });
    const ofProxy = {
      since: undefined,
      until: undefined,
      timezone: undefined,
      project: undefined,
      client: "proxy",
    };
    await fc.assert(agrees, { seed: 20261225, numRuns: 17, examples: [[ofProxy]], endOnFailure: true });
    expect(billedSelections).toBeGreaterThan(7);
  });

  test("of July keeps its dates when a client is clicked, and the client can be changed", async () => {
    const july = ["--since", "2026-07-01", "--until", "2026-07-31"];
    await ui.open("?since=2026-07-01&until=2026-07-31");
    const row = (await ui.rows("By client")).find(([name]) => name === "codex")!;
    await ui.click("[aria-label='By client'] a:text('codex')");
    expect(await ui.rows("Sessions")).toHaveLength(2);
    expect(await listedTotal()).toBe(row.at(-1));
    expect(await listedTotal()).toBe(await spent(...july, "--client", "codex"));
    await ui.page.getByLabel("Client", { exact: true }).selectOption("");
    await expect.poll(listedTotal).toBe(await spent(...july));
    expect((await ask("spend?client=nobody")).error).toContain("codex");
  });

  test("says when a date is stepped to June 31, and has no end once the box is emptied", async () => {
    await ui.open("?until=2026-07-31");
    await ui.page.getByLabel("to", { exact: true }).focus();
    await ui.press("ArrowDown");
    expect(await ui.text(".bad-date")).toContain("no such day. The figures are still to 2026-07-31.");
    await ui.press("ArrowRight", "ArrowDown");
    expect(await ui.tile("Spend")).toBe(await spent("--until", "2026-06-30"));
    expect(await ui.page.locator(".bad-date").count()).toBe(0);

    await ui.press("ArrowLeft", "Backspace", "ArrowRight", "Backspace", "ArrowRight", "Backspace");
    expect(ui.page.url()).not.toContain("until");
    expect(await ui.tile("Spend")).toBe(await spent());

    await ui.open("?since=7d");
    await ui.page.getByLabel("From").focus();
    await ui.press("ArrowRight");
    expect(ui.page.url()).toContain("since=7d");
  });

  test("sorts by the project's name as it is shown", async () => {
    await ui.open("sessions?sort=project&client=claude-code");
    const projects = (await ui.rows("Sessions")).map((cells) => cells[1]);
    expect([...new Set(projects)]).toEqual(["api", "api-gateway", "zoo"]);
  });

  test("calls a forecast that loses money no saving", async () => {
    const real = await ask("autopilot");
    const json = { ...real, wouldSave: { ...real.wouldSave, savedUsd: -0.29, savedPercent: -2 } };
    await ui.page.route("**/api/autopilot", (route) => route.fulfill({ json }));
    await ui.open("");
    expect(await ui.tile("The autopilot would save")).toBe("Nothing");
    expect(await ui.text()).toContain("It would add a modelled $0.29");
    await ui.page.unrouteAll();
  });

  test("loses a session that is erased while it is open", async () => {
    const session = billedAt("a secret", "2026-09-01T12:00Z", 1000);
    const file = home.save(session);
    await ui.open("sessions?search=secret");
    await ui.shows("Work on a secret.");
    rmSync(file);
    await ui.shows("transcript deleted");
    await home.json(["delete", "--session", session.id, "--yes"]);
    await expect.poll(() => ui.rows("Sessions")).toEqual([]);
  });

  test("has a new reading of the quota in the very next answer, with its sessions' titles", async () => {
    const now = Date.now();
    const read = (usedPercent: number) =>
      keepReading(home.store, {
        at: Date.now(),
        source: "proxy",
        windows: [{ name: "five_hour", usedPercent, resetsAt: now + 3_600_000 }],
      });
    home.save(bill(prompted("the parser", now - 120_000), { input: 1000 }));
    read(10);
    await ui.open("quota");
    await ui.shows("Work on the parser.");
    const etag = (await fetch(`${url}api/limits`)).headers.get("etag")!;
    read(42);
    const next = await fetch(`${url}api/limits`, { headers: { "if-none-match": etag } });
    expect((await next.json()).windows[0].usedPercent).toBe(42);
    await expect.poll(() => ui.tile("Five-hour limit")).toBe("42%");
  });

  test("Savings comes to say of a diet and a holdout what the terminal says", async () => {
    await ui.open("savings");
    const members = ["cut", "held-out"].map((group) => {
      const session = billedAt(group, "2026-10-01T12:00Z", group.length * 10_000);
      const transcriptPath = home.save(session);
      return JSON.stringify({
        v: 1,
        at: "2026-01-01T00:00:00Z",
        sessionId: session.id,
        group,
        transcriptPath,
      });
    });
    home.write(".lagan/holdout.jsonl", `${members.join("\n")}\n`);
    const change = {
      keys: ["skillOverrides"],
      value: {},
      file: "settings.json",
      inserted: "",
      created: false,
      foundDepth: 0,
    };
    writeChanges(home.store, [{ ...change, by: "diet", at: Date.parse("2026-09-15") }]);
    await ui.shows("The diet, since 2026-09-15: a session's first request went from");
    await ui.shows("1 session cut, 1 left alone.");
    await settled(ui.page);
    const words = (text: string) => text.replaceAll(/\s+/g, " ").trim();
    const terminal = words((await home.run(["savings"])).stdout);
    const rows = (await ui.rows("Holdout")).map((cells) => cells.join(" "));
    expect(rows[0]).toMatch(/^cost \$/);
    for (const text of [await ui.text("[aria-label=Diet]"), ...rows]) expect(terminal).toContain(words(text));
  });
});
