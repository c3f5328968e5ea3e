import {
  appendFileSync,
  existsSync,
  readdirSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { filesUnder, installedHome, read, scratchHome, type Home } from "../../support/lagan.ts";
import { proxied, cutSession, running } from "../../support/proxied.ts";
import { Builder, bulk, ordinary, pointerIds } from "../../support/transcript.ts";

const DRAFT = ".lagan-0123456789abcdef.tmp";

const sizeOf = ({ store }: Home) => filesUnder(store).reduce((sum, file) => sum + statSync(file).size, 0);
const holding = ({ store }: Home, text: string) =>
  filesUnder(store).filter((file) => read(file).includes(text));

async function withSnapshot(...flags: string[]) {
  const home = await installedHome();
  const session = ordinary();
  const file = home.save(session);
  await home.json(["snapshot", "base", ...flags]);
  return { home, session, file };
}

/** What `doctor` finds wrong with the store. */
async function faultsIn(home: Home) {
  const { checks } = JSON.parse((await home.run(["doctor", "--json"])).stdout);
  return (checks as Record<string, string>[]).flatMap(({ name, status, message }) =>
    name === "store" && status !== "ok" ? `${status}: ${message}` : [],
  );
}

test("a folder as the place to write to gets a file, which the tree then finds", async () => {
  const { home } = await withSnapshot();
  expect((await home.json(["export", "base", "-o", "."])).path).toBe(join(home.cwd, "base.lagan"));
  const { forkPath } = await home.json(["branch", "base", "--name", "away", "--out", home.cwd]);
  expect((await home.json(["tree", "away"])).roots).toMatchObject([{ path: forkPath }]);
});

describe("snapshot", () => {
  test("takes a session that is being written up to its last whole record, and never changes", async () => {
    const home = await scratchHome();
    const session = ordinary();
    const file = home.save(session, `${session.text()}{"type":"user","message":{"content":"half a thou`);
    expect(await home.json(["snapshot", "base", "-d", "What I know", "-t", "a,b", "-t", "c"])).toMatchObject({
      sizeBytes: session.text().length,
      tags: ["a", "b", "c"],
      prompts: 15,
    });
    appendFileSync(file, 'ght"}}\n');
    const { forkPath } = await home.json(["branch", "base", "--no-trim"]);
    expect(read(forkPath)).not.toContain("half a");
    expect(read(forkPath)).toContain("profile line 60");
    expect((await home.json(["savings"])).unjoined).toBe(0);
  });

  test("--at leaves out the later prompts, even queued, and the files that came after", async () => {
    const home = await scratchHome();
    const session = new Builder();
    const side = (name: string, content: string) =>
      home.write(join(home.projectDir.slice(home.home.length), session.id, name), content);
    for (const turn of ["one", "two", "three"]) {
      session.loose("queue-operation", { content: `prompt ${turn}` });
      session.user(`prompt ${turn}`);
      const agent = new Builder(turn, session.clock - 20_000);
      agent.user("Look.", { isSidechain: true });
      side(`subagents/agent-${turn}.jsonl`, agent.text());
      side(`subagents/agent-${turn}.meta.json`, "{}");
      session.bash("./job", `Saved to ${side(`tool-results/${turn}.txt`, turn)}`);
      session.say(`answer ${turn}`);
    }
    home.save(session);
    symlinkSync(
      home.write("private", "not the session's"),
      join(home.projectDir, session.id, "tool-results", "link.txt"),
    );
    const { files } = await home.json(["snapshot", "early", "--at", "2"]);
    expect(files.map((name: string) => /one|two|three|session/.exec(name)![0]).toSorted()).toEqual([
      "one",
      "one",
      "one",
      "session",
      "two",
      "two",
      "two",
    ]);
    expect(holding(home, "answer two")).toHaveLength(1);
    expect(holding(home, "three")).toEqual([]);
    expect((await home.json(["snapshot", "all"])).files).toHaveLength(10);
    expect(await home.run(["snapshot", "late", "--at", "4"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("3 prompts"),
    });
  });

  test.each(["growing", "descending"])(
    "five of one session, %s, take little more than the last alone",
    async (order) => {
      const many = await scratchHome();
      const one = await scratchHome();
      const session = new Builder();
      for (let i = 1; i <= 5; i++) {
        session.user(`Task ${i}.`);
        session.bash(`./job ${i}`, bulk(`job${i}`, 200));
        session.say("Done.");
        many.save(session);
        if (order === "growing") await many.json(["snapshot", `s${i}`]);
      }
      if (order === "descending")
        for (let i = 5; i >= 1; i--) await many.json(["snapshot", `s${i}`, "--at", String(i)]);
      one.save(session);
      await one.json(["snapshot", "s5"]);
      expect(sizeOf(many) / sizeOf(one)).toBeLessThan(1.2);
    },
  );

  test("a name that is taken or unportable is refused, and the store stays as it was", async () => {
    const { home } = await withSnapshot();
    const before = filesUnder(home.store);
    const refusal = (code: number, words: string) => ({ code, stderr: expect.stringContaining(words) });
    expect(await home.run(["snapshot", "BASE"])).toMatchObject(refusal(3, "already"));
    for (const name of [
      "a/b",
      "a\\b",
      "..",
      "nul",
      "COM1.txt",
      "a:b",
      "dot.",
      " ",
      "tab\there",
      "x".repeat(101),
    ])
      expect(await home.run(["snapshot", name]), name).toMatchObject(refusal(2, "cannot name a snapshot"));
    expect(filesUnder(home.store)).toEqual(before);
  });
});

describe("branch and tree", () => {
  test("say what each branch's first write costs, and show the lineage", async () => {
    const { home } = await withSnapshot("-t", "api", "-d", "All about \u001b[31mimports");
    const planned = await home.json(["branch", "base", "--name", "a", "b", "--dry-run"]);
    expect(readdirSync(home.projectDir)).toHaveLength(1);
    expect(planned.firstWriteUsd).toBeCloseTo((planned.tokensAfter * 5) / 1e6, 8);
    expect(await home.screen(["branch", "base", "--name", "a", "b", "--dry-run"])).toMatchSnapshot();
    await home.json(["branch", "base", "--name", "a", "b"]);
    const [a] = (await home.json(["tree", "a"])).roots;
    await home.json(["trim", a.id, "--out", home.projectDir]);
    await home.json(["snapshot", "later", a.id]);
    const { stdout } = await home.run(["tree"]);
    expect(
      stdout.split("\n").map((line) => line.replace(/[0-9a-f]{8} /, "").split(/ {2,}(?=[a-z]+ +\d)/)[0]),
    ).toEqual(
      [
        expect.stringMatching(/^name/),
        "Find out why the import is slow.",
        "└ base #api",
        "  ├ a",
        "  │ ├ later",
        "  │ └ a",
        "  └ b",
        "",
      ].toSpliced(4, 2, expect.stringMatching(/^ {2}│ ├ /), expect.stringMatching(/^ {2}│ └ /)),
    );
    expect((await home.json(["tree", "--tag", "api"])).roots).toMatchObject([{ name: "base" }]);
    expect((await home.json(["tree", "--tag", "other"])).roots).toEqual([]);
    expect((await home.run(["tree", "base"])).stdout).toMatch(/^base\n {2}All about imports\n/);
  });

  const REFUSED = [
    [["--name", "new", "TAKEN"], 3, "already"],
    [["--name", "x", "x"], 3, "already"],
    [["--name", "new", "a/b"], 2, "separator"],
    [["--name", "x", "y", "z", "--focus", "1", "--focus", "2"], 2, "one for each"],
    [["--name", "x", "y", "--resume"], 2, "one name"],
    [["--no-trim", "--level", "max"], 2, "--no-trim"],
    [["--project", "/no/such"], 2, "not a folder"],
  ] as const;

  test("wrong flags make no branch", async () => {
    const { home } = await withSnapshot();
    await home.json(["branch", "base", "--name", "taken"]);
    for (const [flags, code, words] of REFUSED)
      expect(await home.run(["branch", "base", ...flags]), flags.join(" ")).toMatchObject({
        code,
        stderr: expect.stringContaining(words),
      });
    expect(readdirSync(home.projectDir)).toHaveLength(2);
  });
});

describe("delete and gc", () => {
  test("a deleted snapshot is freed, and its branch still recalls", async () => {
    const { home, file } = await withSnapshot();
    const { cuts } = await home.json(["branch", "base"]);
    rmSync(file);
    expect((await home.json(["gc"])).freedBytes).toBe(0);
    await home.json(["delete", "base", "--yes"]);
    const before = sizeOf(home);
    const planned = await home.json(["gc", "--dry-run"]);
    expect(sizeOf(home)).toBe(before);
    expect(await home.json(["gc"])).toEqual({ ...planned, dryRun: false });
    expect(before - sizeOf(home)).toBeGreaterThanOrEqual(planned.freedBytes);
    expect(holding(home, "The parser runs twice")).toEqual([]);
    expect((await home.run(["recall", cuts[0].id])).stdout).toBe(bulk("import"));
  });

  test("--session erases all of one session at once, and nothing of another's", async () => {
    const { home, session, file } = await withSnapshot();
    const other = new Builder("other");
    other.user("Something else.");
    other.bash("./same", bulk("profile"));
    home.save(other.age());
    const own = await home.json(["trim", session.id]);
    const others = await home.json(["trim", other.id]);
    for (const command of ["cost", "savings", "tree"]) await home.json([command]);
    for (const each of [file, own.forkPath]) rmSync(each);
    const erased = await home.json(["delete", "--session", session.id.slice(0, 8), "--yes"]);
    expect(erased).toMatchObject({
      cuts: 1,
      snapshots: ["base"],
      forks: [own.forkId],
      sharedPieces: 1,
      sharedWith: [others.forkId],
    });
    await home.json(["delete", "--session", own.forkId, "--yes"]);
    for (const text of ["import line", "import is slow", session.id]) expect(holding(home, text)).toEqual([]);
    expect((await home.run(["recall", others.cuts[0].id])).stdout).toBe(bulk("profile"));
    expect((await home.run(["doctor"])).code).toBe(0);
    expect(await home.run(["delete", "--session", session.id, "--yes"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(session.id),
    });
  });

  test("--session erases a killed run's copy, and names the snapshots of its forks", async () => {
    const { home, session } = await withSnapshot();
    const { forkPath } = await home.json(["branch", "base", "--no-trim"]);
    await home.json(["snapshot", "later", forkPath]);
    for (const left of [`scratch/aB3xYz/${session.id}.jsonl`, `packs/${DRAFT}`, `snapshots/${DRAFT}`])
      home.write(`.lagan/${left}`, "left behind");
    expect((await home.run(["delete", "--session", session.id, "--dry-run"])).stdout).toMatch(/\slater\b/);
    expect((await home.json(["delete", "--session", session.id, "--yes"])).copiedIn).toEqual(["later"]);
    expect(holding(home, "left behind")).toEqual([]);
  });

  test("gc removes a draft at once where writers hold a lease, and elsewhere once it is a day old", async () => {
    const home = await scratchHome();
    const drafts = ["packs", "snapshots", "calls", "."].map((folder) =>
      home.write(`.lagan/${folder}/${DRAFT}`, "text"),
    );
    await home.json(["gc"]);
    expect(drafts.filter(existsSync)).toEqual(drafts.slice(2));
    for (const file of drafts.slice(2)) utimesSync(file, 1, 1);
    await home.json(["gc"]);
    expect(drafts.filter(existsSync)).toEqual([]);
  });

  test("gc removes no file that lagan did not write", async () => {
    const home = await scratchHome();
    const { id } = ordinary();
    const old = (name: string) => {
      const file = home.write(`.lagan/${name}`, "text");
      utimesSync(file, 1, 1);
      return file;
    };
    const others = ["scratch/python/a.py", "status/week.json", "launches/plan.md", "boards/a.wire"].map(old);
    const own = [`status/${id}.json`, `launches/probe-${id}/probe/a`, "recalled/0123456789ab.pdf"].map(old);
    await home.json(["gc"]);
    expect([...others, ...own].filter(existsSync)).toEqual(others);
  });

  test("a fork of a fork keeps what it inherited, and a trim that is run again is on record again", async () => {
    const home = await scratchHome();
    const session = ordinary();
    home.save(session);
    const first = await home.json(["trim"]);
    const second = await home.json(["trim", first.forkId, "--out", join(home.home, "second.jsonl")]);
    await home.json(["delete", "--session", session.id, "--yes"]);
    for (const id of pointerIds(read(second.forkPath))) expect((await home.run(["recall", id])).code).toBe(0);
    await home.json(["delete", "--session", second.forkId, "--yes"]);
    expect((await home.run(["recall", first.cuts[0].id])).code).toBe(1);
    await home.json(["trim", session.id]);
    await home.json(["gc"]);
    expect((await home.run(["recall", first.cuts[0].id])).code).toBe(0);
  });

  test("an old recording goes, while its cuts, costs and savings stay", async () => {
    const { home, api, agent, proxy, turn } = await cutSession();
    await proxy.settle();
    const recording = join(home.store, "recordings", `${agent.session}.wire`);
    await home.json(["gc"]);
    expect(existsSync(recording)).toBe(true);
    for (const name of ["calls", "index", "savings"]) rmSync(join(home.store, name), { recursive: true });
    utimesSync(recording, 0, Date.now() / 1000 - 31 * 86_400);
    await home.json(["gc"]);
    expect(existsSync(recording)).toBe(false);
    expect((await home.json(["cost"])).totals.usd).toBeCloseTo(api.billUsd(), 8);
    expect((await home.json(["savings"])).totals.cuts).toBe(1);
    await turn([{}]);
    const ids = pointerIds(api.requests.at(-1)!.raw.toString());
    // Two pointers, and a log's first and last lines.
    expect(ids).toHaveLength(4);
    for (const id of ids) expect((await home.run(["recall", id])).code).toBe(0);
  });

  test("the filter's many packs become one", async () => {
    const { home, agent, api, turn } = await proxied(["--filter"]);
    agent.fields.model = "claude-opus-5";
    await turn([
      ...Array.from({ length: 33 }, (_, i) => ({
        tools: [{ name: "Bash", input: { command: `cat f${i} 30` } }],
      })),
      running(1),
      {},
    ]);
    await home.json(["gc"]);
    expect(readdirSync(join(home.store, "packs"))).toHaveLength(1);
    expect(pointerIds(api.requests.at(-1)!.raw.toString())).toHaveLength(33);
    // Each result has its call's record beside it.
    expect((await home.json(["doctor"])).checks).toContainEqual(
      expect.objectContaining({ message: expect.stringContaining("66 stored pieces verified") }),
    );
  });

  test("damage frees nothing that may be needed, and doctor names it", async () => {
    const { home } = await withSnapshot();
    const { cuts } = await home.json(["trim"]);
    const ledger = join(home.store, "ledger.jsonl");
    const manifest = join(home.store, "snapshots", "base.snapshot");
    writeFileSync(ledger, read(ledger).replace("{", "?"));
    appendFileSync(manifest, "!");
    expect(await home.run(["gc"])).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("base.snapshot"),
    });
    expect(await faultsIn(home)).toEqual([
      expect.stringContaining("base.snapshot"),
      expect.stringContaining("ledger"),
      expect.stringContaining("Nothing names"),
    ]);
    await home.json(["delete", "base", "--yes"]);
    await home.json(["gc"]);
    expect((await home.run(["recall", cuts[0].id])).code).toBe(0);
    await home.json(["snapshot", "again"]);
    rmSync(join(home.store, "packs"), { recursive: true });
    expect(await faultsIn(home)).toContainEqual(expect.stringMatching(/^problem: .*snapshot again/));
    expect(await home.run(["branch", "again"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("missing or corrupt"),
    });
  });
});

describe("completion", () => {
  test("offers commands, options, their values, sessions and snapshots", async () => {
    const { home, session } = await withSnapshot("-t", "api");
    await home.json(["snapshot", "$(odd)"]);
    const offered = async (...words: string[]) =>
      (await home.run(["complete", "--", ...words])).stdout
        .trim()
        .split("\n")
        .map((line) => line.split("\t")[0]);
    expect(await offered("sn")).toEqual(["snapshot", ":4"]);
    expect(await offered("branch", "")).toEqual(["base", ":4"]);
    expect(await offered("branch", "base", "--fo")).toEqual(["--focus", ":4"]);
    expect(await offered("trim", "--level", "s")).toEqual(["safe", "standard", ":4"]);
    expect(await offered("tree", "--tag", "")).toEqual(["api", ":4"]);
    for (const words of [["context"], ["snapshot", "new"], ["delete", "--session"]])
      expect(await offered(...words, "")).toEqual([session.id, ":4"]);
    for (const words of [["import"], ["export", "base", "-o"]])
      expect(await offered(...words, "")).toEqual([":0"]);
  });
});
