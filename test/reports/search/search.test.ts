import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { SearchTerms } from "../../../src/base/terms.ts";
import { withFile } from "../../../src/system/files.ts";
import { fileMatches } from "../../../src/system/sieve.ts";
import { type Home, read, scratchHome } from "../../support/lagan.ts";
import { Builder, bulk, ordinary } from "../../support/transcript.ts";

const hits = async (home: Home, ...args: string[]) => (await home.json(["search", ...args])).hits;

function pushing(name = "push", startAt?: number) {
  const session = new Builder(name, startAt);
  session.user("Set the mirror up.");
  session.tool("Read", { file_path: "/made/up/src/auth.ts" }, bulk("auth"));
  session.say("It is set up.");
  session.user("Now sync it, and mind the git error.");
  session.bash("git push --mirror", `${bulk("remote", 9)}\nGH013: over 50k refs\n${bulk("hint", 9)}`);
  session.say("The push was refused.");
  session.loose("ai-title", { aiTitle: "Fix git sync error" });
  return session.age(14);
}

test("two commands find an error and branch from just before it", async () => {
  const home = await scratchHome();
  const session = pushing();
  home.save(session);
  home.save(ordinary());
  expect(await home.screen(["search", "gh013"])).toMatchSnapshot();
  const [hit] = await hits(home, "refs", "GH013");
  expect(hit).toMatchObject({ sessionId: session.id, prompt: 2, kind: "result" });
  expect(hit.marks.map(([start, end]) => hit.snippet.slice(start, end))).toEqual(["GH013", "refs"]);
  const { forkPath } = await home.json(["branch", hit.sessionId.slice(0, 8), "--at", "1", "--no-trim"]);
  expect(read(forkPath)).toContain("It is set up.");
  expect(read(forkPath)).not.toContain("Now sync it");
  expect(existsSync(join(home.store, "snapshots"))).toBe(false);
  expect((await home.json(["tree"])).roots).toMatchObject([
    { id: session.id, children: [{ kind: "branch" }] },
  ]);
  expect((await home.json(["sessions", "git error"])).total).toBe(1);
  expect((await home.run(["recall", hit.id, "--session", session.id])).stdout).toContain("hint line 9");
});

test("a search that a model runs in its shell does not find its own command", async () => {
  const home = await scratchHome();
  const past = pushing();
  const live = new Builder("live");
  live.user("Why was it refused?");
  live.respond([
    live.call("Bash", { command: 'cd /made/up && lagan search --limit 5 "50k refs" GH013 | head' }),
  ]);
  for (const session of [past, live.age(0)]) home.save(session);
  expect(await hits(home, "50k refs", "GH013")).toMatchObject([{ sessionId: past.id }]);
  expect(await hits(home, "lagan search")).toMatchObject([{ sessionId: live.id }]);
});

test("prompts are numbered alike by context, search, snapshot and branch", async () => {
  const home = await scratchHome();
  const session = pushing();
  session.user("[Request interrupted by user]");
  session.compact("A summary about mirrors.");
  session.user("The last word is zebra.");
  session.say("Noted.");
  home.save(session);
  const { prompts } = await home.json(["context", "--prompts"]);
  expect(prompts).toHaveLength(17);
  expect(prompts.reduce((sum, { usd }) => sum + usd, 0)).toBeCloseTo(
    (await home.json(["cost"])).totals.usd,
    9,
  );
  expect(prompts.at(-1).windowTokens).toBe((await home.json(["context"])).totalTokens);
  expect(await hits(home, "zebra")).toMatchObject([{ prompt: 17 }]);
  expect((await home.json(["snapshot", "all"])).prompts).toBe(17);
  const fork = read((await home.json(["branch", "all", "--at", "2", "--no-trim"])).forkPath);
  expect([fork.includes("The push was refused."), fork.includes("question")]).toEqual([true, false]);
  expect((await home.run(["branch", session.id, "--at", "18"])).code).toBe(2);
});

test("what was said ranks above tool output, whole words above parts, and a phrase above scattered words", async () => {
  const home = await scratchHome();
  const session = new Builder();
  session.user("Look at the walrus tusk.");
  session.bash("cat notes", "a tusk of the walrus");
  session.say("Walruses have tusks.");
  home.save(session);
  const kinds = async (...args: string[]) => (await hits(home, ...args)).map(({ kind }) => kind);
  expect(await kinds("tusk", "WALRUS")).toEqual(["prompt", "result", "reply"]);
  expect(await kinds("walrus tusk")).toEqual(["prompt"]);
  expect(await kinds('"tusk walrus"')).toEqual([]);
  expect(await kinds("tusk walrus")).toHaveLength(3);
  expect(await kinds("tusk", "--kind", "Reply")).toEqual(["reply"]);
  expect(await kinds("tusk", "--since", "2026-12-01")).toEqual([]);
  expect(await kinds("tusk", "--project", "elsewhere")).toEqual([]);
  expect((await home.run(["search"])).code).toBe(2);
});

test("--file finds who read or changed it, and not who only named it", async () => {
  const home = await scratchHome();
  const reader = pushing();
  const writer = new Builder("w", Date.UTC(2026, 10, 5));
  const talker = new Builder("t");
  writer.user("Mend it.");
  writer.tool("Edit", { file_path: "/made/up/src/auth.ts", old_string: "a", new_string: "b" }, "ok");
  talker.user("What is src/auth.ts for? Mend it.");
  talker.tool("Read", { file_path: "/made/up/src/oauth.ts" }, "x");
  for (const session of [reader, writer, talker]) home.save(session);
  expect(await hits(home, "--file", "src/auth.ts")).toMatchObject([
    { sessionId: writer.id, tool: "changed" },
    { sessionId: reader.id, tool: "read" },
  ]);
  expect(await hits(home, "mend", "--file", "auth.ts")).toMatchObject([{ sessionId: writer.id }]);

  const searcher = new Builder("searcher");
  searcher.user("Who checks the token?");
  searcher.bash("grep -n token src/session.ts", "3: token");
  home.save(searcher);
  expect(await hits(home, "--file", "session.ts")).toMatchObject([{ sessionId: searcher.id, tool: "read" }]);
});

test("shared history shows once, and is still found in the store when the transcripts are gone", async () => {
  const home = await scratchHome();
  const session = pushing();
  const file = home.save(session);
  const { forkPath } = await home.json(["trim"]);
  await home.json(["snapshot", "kept", session.id, "--at", "1"]);
  for (const words of ["GH013", "mirror up"])
    expect(await hits(home, words)).toMatchObject([{ sessionId: session.id, where: "session" }]);
  for (const gone of [file, forkPath]) rmSync(gone);
  expect(await hits(home, "mirror up")).toMatchObject([
    { where: "snapshot", command: "lagan branch kept --at 1" },
  ]);
  const [cut] = await hits(home, "GH013");
  expect(cut).toMatchObject({ where: "cut", sessionId: session.id, command: `lagan recall ${cut.id}` });
  expect((await home.run(["recall", cut.id])).stdout).toContain("GH013");
  await home.json(["delete", "--session", session.id, "--yes"]);
  expect(await hits(home, "GH013")).toEqual([]);
});

test("rewound turns, subagents and saved outputs are searched", async () => {
  const home = await scratchHome();
  const session = pushing();
  const head = session.head;
  session.user("An abandoned idea: yaks.");
  session.head = head;
  home.save(session.age(1));
  const agent = new Builder("agent", Date.UTC(2026, 10, 2, 9, 1, 30));
  agent.user("Look.");
  agent.say("I found ocelots.");
  const folder = join(home.projectDir, session.id).slice(home.home.length);
  home.write(
    join(folder, "subagents", "agent-a1.jsonl"),
    agent.text().replaceAll(agent.id, session.id).replaceAll('"isSidechain":false', '"isSidechain":true'),
  );
  home.write(join(folder, "tool-results", "big.txt"), "narwhals");
  expect(await hits(home, "yaks")).toMatchObject([{ sessionId: session.id }]);
  expect(await hits(home, "ocelots")).toMatchObject([
    { sessionId: session.id, where: "subagent", prompt: 2 },
  ]);
  expect(await hits(home, "narwhals")).toMatchObject([{ sessionId: session.id }]);
});

test("JSON's escapes neither hide a hit nor fake one, and a snippet is inert", async () => {
  const home = await scratchHome();
  const session = new Builder();
  session.user('first\name C:\\temp "quoted" a/b Ünïcode plain \u001b[31mred');
  home.save(
    session,
    session.text().replace("plain", "pl\\u0061in").replace("Ü", "\\u00dc").replace("a/b", "a\\/b"),
  );
  for (const word of ["plain", "ÜNÏCODE", "c:\\temp", "a/b", '"quoted"', "first ame"])
    expect(await hits(home, word), word).toHaveLength(1);
  for (const word of ["name", "u0061", "u001b", "parentUuid"])
    expect(await hits(home, word), word).toEqual([]);
  expect((await home.run(["search", "plain"])).stdout).not.toContain("\u001b");
});

test("the sieve never rules out JSON that holds the words, wherever it lies in a file", async () => {
  const home = await scratchHome();
  const escaped = (text: string) =>
    text.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  const word = fc.string({ unit: fc.constantFrom(...Array.from("aZ9_-/\\\"'.*(é字Ж😀")), minLength: 1 });
  fc.assert(
    fc.property(word, fc.string(), fc.boolean(), fc.nat(40), (typed, around, isEscaped, back) => {
      const terms = new SearchTerms([typed]);
      const text = around + typed.toUpperCase() + around;
      const raw = Buffer.from(isEscaped ? escaped(text) : JSON.stringify(text)).toString("latin1");
      expect([terms.find(text) !== undefined, terms.mayMatchBytes(raw)]).toEqual([true, true]);
      const file = home.write(
        "sifted",
        Buffer.from(" ".repeat(back % 2 === 0 ? back : 2 ** 18 - back) + raw, "latin1"),
      );
      expect(withFile(file, (fd) => fileMatches(fd, terms.sieves[0]!))).toBe(true);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test.each([[[]], [["--no-fold"]]])(
  "recall lists a session's cuts, and takes a path or words (%j)",
  async (flags) => {
    const home = await scratchHome();
    home.save(pushing().age(10));
    await home.json(["trim", ...flags]);
    const { cuts } = await home.json(["recall"]);
    expect(cuts.map(({ what }) => what)).toContain("Read /made/up/src/auth.ts, 60 lines");
    expect((await home.run(["recall", "src/auth.ts"])).stdout).toBe(bulk("auth"));
    expect((await home.run(["recall", "refs", "gh013", "--lines", "10"])).stdout).toContain("GH013");
    expect((await home.json(["recall", "ordinary", "output"])).cuts).toHaveLength(2);
    expect((await home.run(["recall", "nothing-has-this"])).code).toBe(2);
  },
);
