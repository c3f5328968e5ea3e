import { spawnSync } from "node:child_process";
import { chmodSync, mkdirSync, readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { filesUnder, read, scratchHome } from "../support/lagan.ts";
import { Builder, bulk, ordinary, recordsIn, uuidOf } from "../support/transcript.ts";

const posix = process.platform !== "win32";
const session = ordinary();
const lines = session.lines();
const file = (...parts: string[]) => `${parts.join("\n")}\n`;
const withParent = (index: number, parentUuid: unknown) =>
  lines.with(index, JSON.stringify({ ...session.records[index], parentUuid }));
const novel = JSON.stringify({
  type: "novelty",
  uuid: uuidOf("novel"),
  parentUuid: session.records[2]?.uuid,
});

/** Each damaged form, and the warning that it earns. */
const DAMAGED: Record<string, [content: string, warning?: RegExp]> = {
  "a byte order mark": [`\ufeff${session.text()}`],
  CRLF: [session.text().replaceAll("\n", "\r\n")],
  "blank lines and no last newline": [lines.join("\n\n")],
  "a raw U+2028": [session.text().replace("import is slow", "import is slow\u2028")],
  "a child before its parent": [file(lines[0]!, lines[2]!, lines[1]!, ...lines.slice(3))],
  "a last child before its parent": [file(...lines.slice(0, -2), lines.at(-1)!, lines.at(-2)!)],
  "a torn last line": [session.text() + lines[1]!.slice(0, 90), /:35: unfinished last line/],
  "glued records": [file(lines[0]! + lines[1]!, ...lines.slice(2)), undefined],
  "a torn record glued to a whole one": [
    file(lines[0]!, lines[2]!.slice(0, 400) + lines[1]!, ...lines.slice(2)),
    /:2: part of the line/,
  ],
  "zeros after a crash": [file(lines[0]!, "\0".repeat(4096), ...lines.slice(1))],
  "a null line": [file(lines[0]!, "null", ...lines.slice(1)), /:2: not a record/],
  "a record with a null message": [
    file('{"type":"user","uuid":"u","message":null}', ...lines),
    /:1: incomplete user record/,
  ],
  "an unknown record in the chain": [
    file(...withParent(3, uuidOf("novel")).toSpliced(3, 0, novel)),
    /:4: unknown record type "novelty"/,
  ],
  "an unknown block": [
    session.text().replace('{"type":"text","text":"The parser', '{"type":"hologram"},$&'),
    /:6: unknown block type "hologram"/,
  ],
  "a dangling parent": [
    file(...withParent(5, uuidOf("never written"))),
    /:6: its parent is not in the file; joined to line 5/,
  ],
  "circular parents": [file(...withParent(5, session.records[7]?.uuid)), /:6: its parent links form a loop/],
  "a row that is its own parent": [
    file(...withParent(0, session.records[0]?.uuid)),
    /:1: its parent links form a loop/,
  ],
};

test.for(Object.entries(DAMAGED))("%s costs no word of the conversation", async ([, [content, warning]]) => {
  const home = await scratchHome();
  const source = home.save(session, content);
  const { code, stdout, stderr } = await home.run(["trim", "--json"]);
  expect(code, stderr).toBe(0);
  expect(stderr).toEqual(warning ? expect.stringMatching(warning) : "");
  expect(stderr.includes(source)).toBe(warning !== undefined);

  const report = JSON.parse(stdout);
  const chain = recordsIn(read(report.forkPath)).filter(({ message }) => message);
  expect(report.cuts).toHaveLength(3);
  // The second round is in the log.
  const kept = session.records.toSpliced(3, 2).map(({ uuid }) => uuid);
  expect(chain.map(({ uuid }) => uuid)).toEqual(kept);
  expect(chain.map(({ parentUuid }) => parentUuid)).toEqual([null, ...kept.slice(0, -1)]);
});

test("counts in quotes are read, and zeroed in a fork", async () => {
  const home = await scratchHome();
  const { totalTokens } = await home.json(["context", home.save(session)]);
  home.save(session, session.text().replace(/(_tokens":)(\d+)/g, '$1"$2"'));
  expect((await home.json(["context"])).totalTokens).toBe(totalTokens);
  expect((await home.json(["context", (await home.json(["trim"])).forkId])).basis).toBe("estimated");
});

test("invalid UTF-8 and lone surrogates recall as they were, and the fork is well formed", async () => {
  const home = await scratchHome();
  const text = session
    .text()
    .replace("import line 1 ", "import \xff\xc3 \\ud83d ")
    .replace("runs twice", "runs \\ud83d twice");
  home.save(session, Buffer.from(text, "latin1"));
  const { cuts, forkPath, warnings } = await home.json(["trim"]);
  expect(warnings).toEqual([expect.stringContaining(":3: invalid UTF-8")]);
  expect((await home.run(["recall", cuts[0].id])).bytes.toString("latin1")).toBe(
    bulk("import").replace("line 1 ", "\xff\xc3 \xed\xa0\xbd "),
  );
  expect(read(forkPath)).toContain("runs \\ufffd twice");
});

test("an orphaned result is left out, and a fork still opens with the user", async () => {
  const home = await scratchHome();
  const orphaned = new Builder();
  orphaned.result({ id: "toolu_gone" }, "first orphan");
  orphaned.bash("make", bulk("make"));
  orphaned.user([
    { type: "tool_result", tool_use_id: "toolu_lost", content: "second orphan" },
    { type: "text", text: "Typed." },
  ]);
  orphaned.result({ id: "toolu_refused" }, "The user doesn't want to go on; the user said: use make");
  home.save(orphaned.age());
  const fork = read((await home.json(["trim"])).forkPath);
  expect(fork).not.toContain("orphan");
  expect(fork).toContain(`{"type":"text","text":"The user doesn't want to go on; the user said: use make"}`);
  expect(recordsIn(fork)[0].type).toBe("user");
  expect(fork).toContain('"content":[{"type":"text","text":"Typed."}]');
});

test.for(["", "\n", lines[0]!.slice(0, 50)])(
  "a session with nothing in it yet (%j) is a warning",
  async (content) => {
    const home = await scratchHome();
    const source = home.save(session, content);
    expect(await home.json(["context", source])).toMatchObject({
      totalTokens: 0,
      warnings: expect.arrayContaining([expect.stringContaining("no conversation")]),
    });
    expect(await home.json(["trim", source])).toMatchObject({ forkId: null });
  },
);

describe("one clear error, and nothing written,", () => {
  async function expectRefusal(
    home: Awaited<ReturnType<typeof scratchHome>>,
    args: string[],
    code: number,
    cause: RegExp,
    via?: string[],
  ) {
    const before = filesUnder(home.home);
    const run = await (via ? home.spawn(args, { via }) : home.run(args));
    expect(run.stderr).toMatch(/^error: [^\n]*\n$/);
    expect(run).toMatchObject({ code, stdout: "", stderr: expect.stringMatching(cause) });
    expect(filesUnder(home.home)).toEqual(before);
  }

  test.for<[string, string | Buffer]>([
    ["prose", "Dear diary,\nnothing happened.\n"],
    ["other JSON lines", '{"level":"info"}\n{"type":"click"}\n'],
    ["a JSON document", '{\n  "name": "x"\n}\n'],
    ["a binary file", Buffer.from("89504e470d0a1a0a0000ff", "hex")],
    ["UTF-16", Buffer.from(`\ufeff${session.text()}`, "utf16le")],
  ])("for %s", async ([, content]) => {
    const home = await scratchHome();
    await expectRefusal(home, ["trim", home.save(session, content)], 1, /is not a Claude Code transcript/);
  });

  test("for a missing session, a folder, an ambiguous prefix and a subagent's file", async () => {
    const home = await scratchHome();
    for (const id of ["abc1", "abc2"]) home.write(`.claude/projects/p/${id}.jsonl`, session.text());
    const agent = home.write(
      "agent-1.jsonl",
      session.text().replaceAll('"isSidechain":false', '"isSidechain":true'),
    );
    await expectRefusal(home, ["trim", "fff"], 1, /No session "fff"/);
    await expectRefusal(home, ["trim", "gone.jsonl"], 1, /gone\.jsonl: no such file/);
    await expectRefusal(home, ["context", home.projectDir], 1, /not a regular file/);
    await expectRefusal(home, ["context", "--dir", "nowhere"], 1, /nowhere is not a folder/);
    await expectRefusal(home, ["trim", "abc"], 2, /ambiguous.*abc1, abc2/);
    await expectRefusal(home, ["trim", "abc1", "--out", "fork.txt"], 2, /ending in \.jsonl/);
    await expectRefusal(home, ["trim", agent], 3, /subagent/);
    await expectRefusal(home, ["trim", "abc1", "--out", "no/such/folder.jsonl"], 1, /no such file or folder/);
  });

  test("past the limits on nesting and line size", async () => {
    const home = await scratchHome();
    for (const depth of [501, 5_000_000]) {
      home.save(session, file(lines[0]!, `{"type":"user","a":${"[".repeat(depth)}${"]".repeat(depth)}}`));
      await expectRefusal(home, ["trim"], 3, /:2: .* limit of 500 levels/);
    }
    truncateSync(home.save(session), 140 << 20);
    await expectRefusal(home, ["trim"], 3, /:35: .* limit of 128 MiB/);
  });

  // Root ignores permissions unless it gives up the right to.
  const unprivileged = process.getuid?.() === 0 ? ["setpriv", "--bounding-set=-dac_override"] : [];
  test.runIf(posix && !spawnSync(unprivileged[0] ?? "true", ["--help"]).error)(
    "for a read-only folder",
    async () => {
      const home = await scratchHome();
      home.save(session);
      mkdirSync(home.store);
      for (const folder of [home.projectDir, home.store]) {
        chmodSync(folder, 0o500);
        await expectRefusal(home, ["trim"], 1, /permission denied/, unprivileged);
        chmodSync(folder, 0o700);
      }
    },
  );

  test.runIf(posix)("when a write runs out of room", async () => {
    const home = await scratchHome();
    home.save(session);
    await expectRefusal(home, ["trim"], 1, /file size limit/, [
      "sh",
      "-c",
      'trap "" XFSZ; ulimit -f 2; exec "$@"',
      "sh",
    ]);
  });

  test.for<[string, RegExp]>([
    ['{\n  "level": "safe"\n  "keep": 1\n}', /config\.json:3: comma expected/],
    ['{\n  "keep": -1\n}', /config\.json:2: keep must not be negative/],
    ['{\n\n  "levle": "max"\n}', /config\.json:3: levle is not a setting/],
    ['{"models":{"m":{"prices":{"input":1}}}}', /models\.m\.prices\.output must be a number/],
    ['{"maxContext":0}', /maxContext must be at least 1/],
    ['{"phases":[{"commands":["commit,push"],"effort":"low"}]}', /phases\.0\.commands\.0 must be the name/],
    ['{"version":3}', /newer lagan/],
  ])("for the config %j", async ([config, cause]) => {
    const home = await scratchHome();
    home.save(session);
    home.write(".lagan/config.json", config);
    await expectRefusal(home, ["trim"], 1, cause);
  });
});

test("transcript text never reaches the terminal as control codes", async () => {
  const home = await scratchHome();
  const nasty = "\x1b]0;title\x07\x1b[2J\x9b31m\r\u202e";
  const hostile = new Builder();
  hostile.model = `m${nasty}`;
  hostile.user(`Prompt${nasty}`, { cwd: `/p${nasty}` });
  hostile.tool(`Tool${nasty}`, { file_path: `/f${nasty}`, [`key${nasty}`]: bulk("in") }, nasty + bulk("out"));
  hostile.bash(`run${nasty}`, bulk("run"));
  hostile.attach({ type: `note${nasty}`, text: "x" });
  hostile.loose(`type${nasty}`);
  hostile.bash(`clear${nasty}`, "[Old tool result content cleared]");
  hostile.model = `claude-opus-5-6`;
  hostile.respond([{ type: "text", text: "A miss." }], {
    cache_read_input_tokens: 0,
    cache_creation_input_tokens: 9000,
  });
  hostile.model = `m${nasty}`;
  home.save(hostile.age());
  home.write(".claude.json", JSON.stringify({ cachedGrowthBookFeatures: { [`compact${nasty}`]: nasty } }));
  const commands = [
    [],
    ["sessions"],
    ["context", "--depth", "3"],
    ["trim", "--explain"],
    ...["project", "session", "model", "tool"].map((by) => ["cost", "--by", by]),
    ["cost", "--by", "session", "--csv"],
    ["cost", "--since", nasty],
    ["audit"],
    ["doctor"],
    ["context", nasty],
    [nasty],
  ];
  const outputs = await Promise.all(
    commands.flatMap((args) => [home.run(args), home.run([...args, "--json"])]),
  );
  for (const { stdout, stderr } of outputs) expect(stdout + stderr).not.toMatch(/(?!\n)[\p{Control}\u202e]/u);
  // A crash prints no transcript text, and so would pass.
  const refused = (args: string[]) => args.includes(nasty);
  expect(outputs.filter((_, i) => i % 2 === 0).map(({ code }) => code !== 0)).toEqual(commands.map(refused));

  // util-linux's `script` gives a command a terminal.
  if (spawnSync("script", ["-qec", "true", "/dev/null"]).status !== 0) return;
  const { cuts } = await home.json(["trim", hostile.id]);
  const log = join(home.home, "screen");
  await home.spawn(["recall", cuts[0].id], { via: ["sh", "-c", `script -qec "$*" ${log}`, "sh"] });
  expect(readFileSync(log, "utf8")).toContain("\\u001b]0;title\\u0007");
});
