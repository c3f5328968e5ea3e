import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parseShare, sealShare, type SharePart } from "../../../src/store/shared/share.ts";
import { bill, expectSharesToAddUp, prompted, sumOf } from "../../support/billing.ts";
import { scratchCollector } from "../../support/collector.ts";
import { filesUnder, type Home } from "../../support/lagan.ts";
import { ordinary } from "../../support/transcript.ts";
import { allBytes, at, costOn, inputsBy, machine, newFolder, NOW, sessionOf } from "./machines.ts";

/** The laptop has shared 1,100 tokens of input, of which 1,000 are a month old. The desk has 5 of its own. */
async function pair(deskLogin?: string) {
  const folder = await newFolder();
  const laptop = await machine("laptop", folder);
  const desk = await machine("desk", folder, deskLogin);
  const recent = sessionOf("recent", [100]);
  laptop.save(recent);
  laptop.save(sessionOf("old", [1000], 24 * 30));
  desk.save(sessionOf("here", [5]));
  await laptop.json(["cost"], { now: NOW - 3_600_000 });
  const [head, part] = ["head", "2026-11"].map((name) =>
    join(
      folder,
      fs.readdirSync(folder).find((file) => file.includes(name))!,
    ),
  );
  return { folder, laptop, desk, recent, head: head!, part: part! };
}

const byMachine = async (home: Home, ...flags: string[]) =>
  inputsBy(await costOn(home, "--by", "machine", ...flags));

describe("reports", () => {
  test("cover every machine, and say how old its figures are", async () => {
    const { desk } = await pair();
    expect(await byMachine(desk)).toEqual({ laptop: 1100, desk: 5 });
    const note = /It covers 2 machines: desk \(this one\), laptop \(as of \w+ ago\)\./;
    for (const args of [["cost"], [], ["limits"], ["savings"]])
      expect((await desk.screen(args)).replaceAll("\n", " ")).toMatch(note);
    expect((await desk.json([], at)).totals.inputTokens).toBe(105);
    for (const by of ["cause", "tool"]) expectSharesToAddUp(await costOn(desk, "--by", by));
    expect(await desk.screen(["cost", "--by", "tool"])).toContain("on another machine");
    expect((await costOn(desk, "--by", "project")).rows).toHaveLength(1);
    expect(await byMachine(desk, "--client", "codex")).toEqual({});
  });

  test("exchange their figures through a process of its own", async () => {
    const { laptop, desk } = await pair();
    expect(inputsBy(await desk.spawnJson(["cost", "--by", "machine"]))).toEqual({ laptop: 1100, desk: 5 });
    expect(await byMachine(laptop)).toEqual({ laptop: 1100, desk: 5 });
  });

  test("split another machine's sums where the period begins", async () => {
    const { laptop, desk } = await pair();
    laptop.save(sessionOf("early", [20], 2 / 60 + 0.1));
    const straddling = sessionOf("late", [300], 0.1);
    laptop.save(straddling);
    await costOn(laptop);
    const since = new Date(NOW - 7 * 60_000).toISOString();
    expect(await byMachine(desk, "--since", since)).toEqual({ laptop: 300 });
  });

  test("keep the title of a session that two machines hold, and count its fuller copy", async () => {
    const { laptop, desk, recent } = await pair();
    desk.save(recent);
    const reply = (output: number) => bill(prompted("both", NOW - 60_000), { input: 7, output });
    laptop.save(reply(1));
    desk.save(reply(50));
    for (const home of [laptop, desk, laptop]) await costOn(home);
    for (const home of [laptop, desk]) expect(await byMachine(home)).toEqual({ laptop: 1100, desk: 12 });
    const { rows } = await costOn(desk, "--by", "session");
    expect(rows.find(({ key }) => key === recent.id).title).toBe("Work on recent.");
  });

  test("with --dir or --demo neither read nor write the folder, then or later", async () => {
    const { folder, laptop, desk } = await pair();
    const before = allBytes(folder);
    const other = desk.write("elsewhere/p/s.jsonl", sessionOf("other", [70]).text());
    expect((await costOn(desk, "--dir", join(other, "../.."))).totals.inputTokens).toBe(70);
    expect(await costOn(desk, "--demo")).not.toHaveProperty("machines");
    expect(allBytes(folder)).toBe(before);
    await costOn(desk);
    expect(await byMachine(laptop)).toEqual({ laptop: 1100, desk: 5 });
  });

  test("send a collector only this machine's requests", async () => {
    const { desk } = await pair();
    const { url } = await scratchCollector();
    const { totals, otlp } = await costOn(desk, "--otlp", url);
    expect([totals.requests, otlp.sentRequests]).toEqual([3, 1]);
  });

  test("pool savings and the holdout, with each session once", async () => {
    const { laptop, desk } = await pair();
    const session = ordinary();
    const file = laptop.save(session);
    await laptop.json(["trim", session.id, "--level", "max"]);
    const member = { v: 1, at: "2020-01-01T00:00:00Z", sessionId: session.id, group: "held-out" };
    laptop.write(".lagan/holdout.jsonl", `${JSON.stringify({ ...member, transcriptPath: file })}\n`);
    const alone = await laptop.json(["savings"], { env: { LAGAN_SHARED: "" } });
    expect(alone).toMatchObject({ totals: { cuts: 1 }, holdout: { sessions: { heldOut: 1 } } });
    await laptop.json(["savings"]);
    const expected = { totals: alone.totals, cuts: alone.cuts, holdout: alone.holdout };
    expect(await desk.json(["savings"])).toMatchObject(expected);
    fs.cpSync(join(laptop.store, "savings"), join(desk.store, "savings"));
    expect(await desk.json(["savings"])).toMatchObject(expected);
  });
});

describe("whose machine it is", () => {
  const signIn = (home: Home, accountUuid: string) =>
    home.write(".claude.json", JSON.stringify({ oauthAccount: { accountUuid } }));

  test.for([
    { why: "one login", logins: ["sam", "sam"], own: true },
    { why: "two logins", logins: ["sam", "kim"], own: false },
    { why: "a login that everyone has", logins: ["root", "root"], own: false },
    { why: "one account", logins: ["sam", "root"], accounts: ["acct-a", "acct-a"], own: true },
    { why: "two accounts", logins: ["sam", "sam"], accounts: ["acct-a", "acct-b"], own: false },
    { why: "an account and a key", logins: ["sam", "sam"], accounts: ["acct-a"], own: true },
    { why: "one owner", logins: ["sam", "kim"], owners: ["Me", "me "], own: true },
  ])("$why", async ({ logins, accounts = [], owners = [], own }) => {
    const folder = await newFolder();
    const [far, near] = await Promise.all(
      ["far", "near"].map((label, i) => machine(label, folder, logins[i])),
    );
    for (const [i, home] of [far!, near!].entries()) {
      delete home.env.CLAUDE_CONFIG_DIR;
      if (accounts[i]) signIn(home, accounts[i]);
      if (owners[i]) home.write(".lagan/config.json", JSON.stringify({ owner: owners[i] }));
    }
    far!.save(sessionOf("far", [100], 1));
    const windows = [{ name: "five_hour", usedPercent: 40, resetsAt: NOW + 3_600_000 }];
    const reading = { v: 1, at: NOW - 60_000, source: "plugin", windows };
    far!.write(".lagan/readings.jsonl", `${JSON.stringify(reading)}\n`);
    await costOn(far!);
    expect(await byMachine(near!)).toEqual({ far: 100 });
    const limits = await near!.json(["limits"], at);
    expect(limits.windows.map(({ usedPercent }) => usedPercent)).toEqual(own ? [40] : []);
    expect(limits.windows.flatMap(({ usedBy }) => usedBy.session)).toHaveLength(Number(own));
    expect(limits.blocks).toHaveLength(Number(own));
    expect(allBytes(folder)).not.toMatch(/acct-|"sam"/);
  });
});

test("limits are of the account in use here, though another machine used its own since", async () => {
  const { laptop, desk } = await pair();
  for (const [i, home] of [desk, laptop].entries()) {
    const windows = [{ name: "five_hour", usedPercent: 10 + i, resetsAt: NOW + (1 + i) * 3_600_000 }];
    const reading = { v: 1, at: NOW - 60_000 + i, source: "plugin", account: `account${i}`, windows };
    home.write(".lagan/readings.jsonl", `${JSON.stringify(reading)}\n`);
    await costOn(home);
  }
  expect(await desk.json(["limits"], at)).toMatchObject({
    account: "account0",
    windows: [{ usedPercent: 10 }],
    others: [{ account: "account1", windows: [{ usedPercent: 11 }] }],
  });
});

test("a budget counts what was paid for on the user's own machines", async () => {
  const { folder, desk } = await pair();
  const teammate = await machine("kim's", folder, "kim");
  const subscribed = await machine("plan", folder);
  const windows = [{ name: "five_hour", usedPercent: 40, resetsAt: NOW + 3_600_000 }];
  subscribed.write(
    ".lagan/readings.jsonl",
    `${JSON.stringify({ v: 1, at: NOW, source: "plugin", windows })}\n`,
  );
  for (const [i, home] of [teammate, subscribed].entries()) {
    home.save(sessionOf(`other ${i}`, [1_000_000]));
    await costOn(home);
  }
  desk.write(".lagan/config.json", '{ "budget": { "day": 1 } }');
  const { rows } = await costOn(desk, "--by", "machine", "--since", "2026-12-20");
  const paid = rows.filter(({ key }) => key === "laptop" || key === "desk");
  expect((await desk.json(["limits"], at)).windows.at(-1).budget).toMatchObject({
    usd: expect.closeTo(sumOf(paid, "usd"), 9),
    subscriptionRequests: 1,
  });
});

describe("a machine's id", () => {
  test("is given up by one of two machines that have copies of one store", async () => {
    const { folder, laptop, desk } = await pair();
    const clone = await machine("clone", folder);
    fs.cpSync(laptop.store, clone.store, { recursive: true });
    clone.save(sessionOf("cloned", [30]));
    for (const home of [clone, laptop, clone]) await costOn(home);
    expect(await byMachine(desk)).toEqual({ laptop: 1100, clone: 30, desk: 5 });
  });

  test("is given up when a disk's image writes under it too", async () => {
    const { folder, laptop, desk } = await pair();
    const image = await machine("laptop", folder);
    fs.cpSync(laptop.store, image.store, { recursive: true });
    image.save(sessionOf("on the image", [30]));
    laptop.save(sessionOf("on the original", [400]));
    for (const home of [image, laptop, image]) await costOn(home);
    expect(await byMachine(desk)).toEqual({ laptop: 1530, desk: 5 });
  });

  test("is new after a lost store, and nothing counts twice or is lost", async () => {
    const { laptop, recent } = await pair();
    fs.rmSync(laptop.store, { recursive: true });
    fs.rmSync(laptop.transcriptPath(recent.id));
    expect(await byMachine(laptop)).toEqual({ laptop: 1100 });
  });
});

describe("the folder", () => {
  test("holds no text that a prompt could have chosen, and of a project only its name", async () => {
    const folder = await newFolder();
    const home = await machine("laptop", folder);
    const row = { cwd: "/clients/planted/shop" };
    const session = prompted("planted", NOW - 60_000);
    bill(session, { write5m: 50_000 }, { row, message: { model: "claude-planted-5" } });
    bill(session, { write5m: 50_000 }, { row });
    home.write(
      ".claude/projects/-planted/planted.jsonl",
      session.text().replace(/"cwd":"[^"]*"/g, '"cwd":"/planted/shop"'),
    );
    const agent = ".claude/projects/-planted/planted/subagents/agent-planted";
    home.write(`${agent}.jsonl`, sessionOf("planted too", [1]).text());
    home.write(`${agent}.meta.json`, '{"agentType":"planted"}');
    home.write(
      ".claude/projects/-planted/bare.jsonl",
      sessionOf("bare", [1])
        .text()
        .replace(/"cwd":"[^"]*",/g, ""),
    );
    expect(inputsBy(await costOn(home, "--by", "agent"))).toHaveProperty("planted");
    expect(allBytes(folder)).toContain('"shop"');
    expect(allBytes(folder)).not.toContain("planted");
  });

  test("changes in one small file as a day goes on, and not at all with nothing new", async () => {
    const { folder, laptop, head, part } = await pair();
    const changes = () => [head, part].map((file) => fs.statSync(file).ctimeMs);
    const before = changes();
    await costOn(laptop);
    expect(changes()).toEqual(before);
    laptop.save(sessionOf("more", [1]));
    await costOn(laptop);
    expect(changes().map((each, i) => each === before[i])).toEqual([false, true]);
    expect(fs.readdirSync(folder)).toHaveLength(2);
  });

  const replace = (file: string, make: () => unknown) => (fs.rmSync(file), make());
  test.for<[string, RegExp, (file: string) => unknown]>([
    ["half a file", /incomplete/, (file) => fs.truncateSync(file, 150)],
    ["a placeholder", /empty/, (file) => fs.truncateSync(file)],
    ["a newer format", /newer lagan/, (file) => fs.writeFileSync(file, "lagan-share 2 new\n")],
    ["a link", /not a regular/, (file) => replace(file, () => fs.symlinkSync(`${file}.none`, file))],
    ["a pipe", /not a regular/, (file) => replace(file, () => execFileSync("mkfifo", [file]))],
  ])("with %s gives the last good figures, a warning and exit 4", async ([, words, spoil]) => {
    const { folder, laptop, desk, head } = await pair();
    await costOn(desk);
    spoil(head);
    const stderr = expect.stringMatching(words);
    expect(await costOn(desk)).toMatchObject({ code: 4, stderr, totals: { inputTokens: 1105 } });
    expect(await costOn(await machine("new", folder))).toMatchObject({ code: 4, totals: { inputTokens: 5 } });
    await costOn(laptop);
    expect(await costOn(desk)).toMatchObject({ code: 0, stderr: "" });
    expect(fs.existsSync(`${head}.none`)).toBe(false);
  });

  test("that is away or unmounted blocks no report, and is not written in its place", async () => {
    const { folder, desk } = await pair();
    await costOn(desk);
    fs.renameSync(folder, `${folder}.away`);
    const stale = { code: 4, totals: { inputTokens: 1105 } };
    expect(await costOn(desk)).toMatchObject(stale);
    fs.mkdirSync(folder);
    expect(await costOn(desk)).toMatchObject(stale);
    expect(fs.readdirSync(folder)).toEqual([]);
  });

  test("that hangs is given up", async () => {
    const { folder, desk } = await pair();
    await costOn(desk);
    const hang = desk.write(
      "dead-mount.cjs",
      `const fs = require("node:fs"), { readdirSync } = fs;
       fs.readdirSync = (...args) => args[0] === ${JSON.stringify(folder)}
         ? Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0) : readdirSync(...args);`,
    );
    const env = { NODE_OPTIONS: `--require ${JSON.stringify(hang)}` };
    const { code, stdout, stderr } = await desk.spawn(["cost", "--json"], { env });
    expect([code, JSON.parse(stdout).totals.inputTokens]).toEqual([4, 1105]);
    expect(stderr).toContain("does not answer");
  });

  test("is other people's input, which stays text and names no file here", async () => {
    const { desk, head } = await pair();
    const share = parseShare(fs.readFileSync(head), head);
    const evil = "=cmd()\u001b[2J\n../../x";
    const forged = (parts: SharePart[]) =>
      sealShare({
        head: { ...share.head!, label: evil, parts },
        calls: share.calls.map(({ table }) => ({
          session: evil,
          project: evil,
          client: evil,
          table: { ...table, texts: [evil, evil] },
        })),
        readings: [evil, { at: 1, windows: [{ name: evil }] }],
        savings: [null, { cuts: [{ at: "2026-01-01", reason: evil, requests: evil }] }],
      }).bytes;
    fs.writeFileSync(head, forged([{ name: "older", digest: "../../../x", sizeBytes: 1 }]));
    expect(await costOn(desk)).toMatchObject({ code: 4, totals: { inputTokens: 5 } });
    fs.writeFileSync(head, forged([]));
    const groupings = ["machine", "session", "project", "model", "client"];
    for (const args of [[], ["limits"], ["savings"], ...groupings.map((by) => ["cost", "--by", by])])
      expect(await desk.screen(args)).not.toContain("\u001b");
    expect(await desk.screen(["cost", "--by", "machine", "--csv"])).toContain("\n'=cmd() ../../x,1,100");
    expect(filesUnder(desk.home).filter((file) => file.endsWith("x") && !file.endsWith("index"))).toEqual([]);
  });

  test("loses a deleted session, also if it was away then and the transcript stays", async () => {
    const { folder, laptop, desk, recent, head } = await pair();
    fs.copyFileSync(head, head.replace(".lagan", ".sync-conflict-1.lagan"));
    expect(await byMachine(desk)).toEqual({ laptop: 1100, desk: 5 });
    fs.renameSync(folder, `${folder}.away`);
    const { stderr } = await laptop.run(["delete", "--session", recent.id, "--yes"], at);
    expect(stderr).toContain("leaves the shared folder when");
    fs.renameSync(`${folder}.away`, folder);
    await costOn(laptop);
    expect(allBytes(folder)).not.toContain(recent.id);
    await laptop.json(["delete", "--session", sessionOf("old", []).id, "--yes"], at);
    expect(await byMachine(desk)).toEqual({ desk: 5 });
  });
});
