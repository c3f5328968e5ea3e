// Whose call, whose project, which files and which model: what users of gateways, worktrees and other systems have.
import { appendFileSync, mkdirSync } from "node:fs";
import { basename, join } from "node:path";
import { describe, expect, test } from "vitest";
import { bill, prompted, usageOf } from "../support/billing.ts";
import { scratchHome, type Home } from "../support/lagan.ts";
import { Builder, bulk, ordinary, uuidOf, type Fields } from "../support/transcript.ts";

const DAY = Date.UTC(2026, 11, 1);
const folderName = (cwd: string) => cwd.replace(/[^a-zA-Z0-9]/g, "-");

/** Saves a session that ran in `cwd`, under the folder that the client would file it in. */
function saveIn(home: Home, cwd: string, session: Builder, filedAs = folderName(cwd)) {
  for (const record of session.records) if ("cwd" in record) record.cwd = cwd;
  return home.write(`.claude/projects/${filedAs}/${session.id}.jsonl`, session.text());
}

const billed = (name: string, hour = 0) =>
  bill(prompted(name, DAY + hour * 3_600_000), { input: 1000, output: 10 });
const madeFolder = (home: Home, name: string) => (
  mkdirSync(join(home.home, name), { recursive: true }),
  join(home.home, name)
);
const rowsBy = async (home: Home, by: string, ...args: string[]) =>
  Object.fromEntries(
    (await home.json(["cost", "--by", by, ...args], { cwd: home.cwd })).rows.map((row: any) => [
      row.key,
      row.requests,
    ]),
  );
const trimmedIn = async (home: Home, cwd: string, env = {}) => {
  const report = await home.json(["trim"], { cwd, env });
  return basename(report.session.path, ".jsonl");
};

describe.each(["relay", "chatcmpl-1", "msg_01FixedByTheGateway0001"])(
  "a gateway that calls every reply %s",
  (id) => {
    function relayed(name: string, hour: number) {
      const session = prompted(name, DAY + hour * 3_600_000);
      session.parallel([
        ["Bash", { command: "./a" }, bulk("a")],
        ["Bash", { command: "./b" }, bulk("b")],
      ]);
      for (const name of ["c", "d"]) session.bash(`./${name}`, bulk(name));
      session.say("Done.");
      for (const { type, message } of session.records)
        if (type === "assistant") Object.assign(message as Fields, { id, stop_reason: "end_turn" });
      return session;
    }

    test("has each reply billed once, in every session, fork and reading", async () => {
      const home = await scratchHome();
      const session = relayed("one", 0);
      const lines = session.lines();
      const file = home.save(session, `${lines.slice(0, 5).join("\n")}\n`);
      expect((await home.json(["cost"])).totals.requests).toBe(1);
      appendFileSync(file, `${lines.slice(5).join("\n")}\n`);
      home.save(relayed("two", 1));
      home.save(new Builder("copy"), session.text());
      const { totals, rows } = await home.json(["cost", "--by", "tool"]);
      expect(totals.requests).toBe(8);
      expect(rows.map(({ key }: Fields) => key)).toContain("Bash");
      expect(JSON.stringify(rows)).not.toContain("rewound");

      const { cuts, forkPath } = await home.json(["trim", file, "--keep", "2"]);
      expect(cuts).toHaveLength(3);
      expect((await home.json(["trim", forkPath, "--keep", "1"])).cuts).toHaveLength(1);
      expect((await home.json(["cost"])).totals).toEqual(totals);
    });
  },
);

test("the copy that opens a side question's transcript stays the main conversation's", async () => {
  const home = await scratchHome();
  const session = billed("main");
  const copy = session.records.map((record) => ({ ...record, isSidechain: true, requestId: "another" }));
  const aside = Object.assign(billed("aside"), { clock: session.clock });
  const records = [...copy, ...aside.records.map((record) => ({ ...record, isSidechain: true }))];
  home.save(bill(session, { input: 2000, output: 10 }));
  home.write(
    `.claude/projects/${basename(home.projectDir)}/${session.id}/subagents/agent-aside.jsonl`,
    records.map((record) => `${JSON.stringify(record)}\n`).join(""),
  );
  expect(await rowsBy(home, "agent")).toEqual({ main: 2, subagent: 1 });
});

test("a stub or a shorter copy under the same id is the same session, and another conversation is not", async () => {
  const home = await scratchHome();
  const session = ordinary();
  const file = saveIn(home, join(home.cwd, ".claude/worktrees/search"), session);
  for (const leftover of ['{"type":"bridge-session"}', session.lines().slice(0, 4).join("\n")]) {
    home.save(session, `${leftover}\n`);
    expect((await home.json(["context", session.id.slice(0, 8)])).session.path).toBe(file);
    expect((await home.json(["trim", "--dry-run"])).session.path).toBe(file);
    expect((await home.json(["sessions"])).total).toBe(1);
  }
  home.save(session, ordinary("stranger").text());
  expect((await home.run(["context", session.id])).code).toBe(2);
});

describe("a project", () => {
  test("has its worktrees, whether the client made them or the user, and in any spelling on Windows", async () => {
    const home = await scratchHome();
    const byHand = madeFolder(home, "elsewhere");
    home.write("elsewhere/.git", `gitdir: ${home.cwd}/.git/worktrees/elsewhere\n`);
    const folders = [
      home.cwd,
      `${home.cwd}/.claude/worktrees/gone`,
      byHand,
      "C:\\Users\\a\\shop",
      "c:\\users\\A\\Shop\\.claude\\worktrees\\x",
      "/made/Up",
      "/made/up",
    ];
    for (const [i, cwd] of folders.entries()) saveIn(home, cwd, billed(`session ${i}`, i));
    expect(await rowsBy(home, "project")).toEqual({
      [home.cwd]: 3,
      "C:\\Users\\a\\shop": 2,
      "/made/Up": 1,
      "/made/up": 1,
    });
    expect(await trimmedIn(home, home.cwd)).toBe(uuidOf("session 2"));
  });

  test("has a session that moved, which resumes where it is now", async () => {
    const home = await scratchHome();
    const moved = ordinary("moved", DAY);
    const there = madeFolder(home, "there");
    saveIn(home, home.cwd, ordinary("stayed"));
    moved.loose("relocated", { relocatedCwd: there });
    saveIn(home, home.cwd, moved, folderName(there));
    expect(await home.json(["trim"], { cwd: there })).toMatchObject({
      warnings: [],
      resumeCommand: expect.stringMatching(/^claude /),
    });
    expect(await trimmedIn(home, home.cwd)).toBe(uuidOf("stayed"));
    expect(Object.keys(await rowsBy(home, "project")).toSorted()).toEqual([home.cwd, there].toSorted());
  });

  test("is told from another whose folder has the same name", async () => {
    const home = await scratchHome();
    const [tea, books, fish] = ["茶屋", "本屋", "魚屋"].map((name) => madeFolder(home, name));
    saveIn(home, tea!, billed("tea"));
    saveIn(home, books!, billed("books", 1));
    expect(await trimmedIn(home, tea!)).toBe(uuidOf("tea"));
    expect((await home.run(["trim"], { cwd: fish })).code).toBe(1);
  });

  test("is found under a folder name that the user chose, and a branch goes there", async () => {
    const home = await scratchHome();
    const env = { CLAUDE_CONFIG_DIR: join(home.home, ".claude"), CLAUDE_CODE_PROJECT_DIR_NAME: "work" };
    saveIn(home, "/made/up", billed("theirs", 1), "work");
    saveIn(home, home.cwd, billed("ours"), "work");
    expect(await trimmedIn(home, home.cwd, env)).toBe(uuidOf("ours"));
    await home.json(["snapshot", "now"], { env });
    expect((await home.json(["branch", "now"], { env })).forkPath).toContain(join("projects", "work"));
  });

  test('as "." is this folder and those under it', async () => {
    const home = await scratchHome();
    for (const cwd of [home.cwd, `${home.cwd}/web`, `${home.cwd}-admin`]) saveIn(home, cwd, billed(cwd));
    expect(await rowsBy(home, "project", "--project", ".")).toEqual({
      [home.cwd]: 1,
      [`${home.cwd}/web`]: 1,
    });
    expect((await home.json(["sessions", "--project", "."])).total).toBe(2);
    expect((await home.json(["sessions", "--project", basename(home.cwd)])).total).toBe(3);
  });

  test("is the same with its accents composed or not", async () => {
    const home = await scratchHome();
    const cwd = madeFolder(home, "cafe\u0301");
    saveIn(home, cwd.normalize("NFC"), billed("composed", 1));
    saveIn(home, cwd, billed("decomposed"));
    expect(await trimmedIn(home, cwd)).toBe(uuidOf("composed"));
    expect((await home.json(["sessions", "--project", "."], { cwd })).total).toBe(2);
    expect(Object.values(await rowsBy(home, "project"))).toEqual([2]);
  });
});

test("logs among the transcripts are no fault, but a transcript that cannot be read is", async () => {
  const home = await scratchHome();
  const session = ordinary();
  home.save(session);
  const folder = `.claude/projects/${basename(home.projectDir)}`;
  home.write(`${folder}/${session.id}/subagents/workflows/w/journal.jsonl`, '{"type":"started","key":"a"}\n');
  home.write(`${folder}/hook.jsonl`, 'started\n{"tokens":3,"cwd":"/"}\n');
  for (const line of ["cost", "sessions", "audit --all", "bench --all"])
    expect(await home.run(line.split(" ")), line).toMatchObject({
      code: 0,
      stderr: expect.not.stringContaining("warning"),
    });
  home.write(`${folder}/${uuidOf("broken")}.jsonl`, "not a record\n");
  expect((await home.run(["cost"])).code).toBe(4);
});

test("Xcode's and Cowork's sessions are found, unless --dir names others", async () => {
  const home = await scratchHome();
  home.save(billed("terminal"));
  const task = "Library/Application Support/Claude/local-agent-mode-sessions/org/account/local_1";
  home.write(`${task}/audit.jsonl`, billed("repeated").text());
  for (const config of [`${task}/.claude`, "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig"])
    home.write(`${config}/projects/-app/${uuidOf(config)}.jsonl`, billed(config).text());
  expect((await home.json(["cost"])).totals.requests).toBe(3);
  expect((await home.json(["sessions", "--dir", home.projectDir])).total).toBe(1);
});

test("a gateway's spelling of a model is priced, unless the table lacks that version", async () => {
  const home = await scratchHome();
  const session = prompted();
  for (const model of [
    "anthropic/claude-4.6-opus-20260205",
    "Claude-Haiku-4.5",
    "claude-haiku-3.5",
    "claude-opus-4.9",
    "openai/gpt-5.5",
  ])
    bill(session, { input: 100_000 }, { message: { model } });
  home.save(session);
  const { rows } = await home.json(["cost", "--by", "model"]);
  expect(Object.fromEntries(rows.map(({ key, usd }: any) => [key, usd]))).toEqual({
    "claude-opus-4-6": 0.5,
    "claude-haiku-4-5": 0.1,
    "claude-3-5-haiku": 0.08,
    "claude-opus-4-9": null,
    "gpt-5.5": 0.5,
  });
});

describe("the status line", () => {
  async function drawn() {
    const home = await scratchHome();
    const session = bill(prompted(), { write5m: 150_000 });
    const transcript_path = home.save(session);
    const context_window = { current_usage: usageOf({ write5m: 150_000 }) };
    const draw = (id: string) =>
      home.json(["statusline"], {
        stdin: JSON.stringify({ transcript_path, context_window, model: { id } }),
      });
    return { home, session, draw };
  }

  test("prices an alias as the model that answered, and an exact id as itself", async () => {
    const { draw } = await drawn();
    for (const alias of ["opus", "opus[1m]", "Opus 5.6 (1M context)"])
      expect((await draw(alias)).coldUsd).toBeCloseTo(0.75);
    expect((await draw("claude-haiku-4-5")).coldUsd).toBeCloseTo(0.1875);
    expect((await draw("claude-opus-9")).coldUsd).toBeNull();
  });

  test("shows a compaction that the client has not yet reported", async () => {
    const { home, session, draw } = await drawn();
    expect((await draw("opus")).tokens).toBe(150_000);
    session.compact("The summary.");
    session.user("Go on.");
    home.save(session);
    const { totalTokens } = await home.json(["context"]);
    expect([(await draw("opus")).tokens, totalTokens < 30_000]).toEqual([totalTokens, true]);
  });
});

test("two records glued on one line are read without a warning", async () => {
  const home = await scratchHome();
  const session = billed("glued");
  home.save(session, session.text().replace("\n", ""));
  expect(await home.json(["cost"])).toMatchObject({ warnings: [], totals: { requests: 1 } });
});

test("dates and choices are taken as people type them", async () => {
  const home = await scratchHome();
  home.save(billed("December"));
  const now = "2026-12-27T12:00:00Z";
  for (const [since, until] of [
    ["Dec 1", "Dec 31"],
    ["1.12.", "31.12."],
  ])
    expect(
      (
        await home.json(["cost", "--by", "Model", "--since", since!, "--until", until!], {
          now,
          env: { TZ: "UTC" },
        })
      ).totals.requests,
    ).toBe(1);
  expect((await home.run(["cost", "--since", "Dec 10", "--until", "Dec 5"], { now })).code).toBe(2);
  home.write(".lagan/config.json", '{"level": "Safe"}');
  expect((await home.json(["trim", "--dry-run"])).level).toBe("safe");
  expect((await home.json(["trim", "--dry-run"], { env: { LAGAN_LEVEL: "MAX" } })).level).toBe("max");
});
