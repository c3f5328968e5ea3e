// History belongs to the sessions that inherited it, and to no other.
import { spawn } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { keep } from "../../../src/plugin/keep.ts";
import { withFixture } from "../../product/release/old-cuts/fixtures.ts";
import { entry, read, scratchHome, type Home } from "../../support/lagan.ts";
import { MADE_UP, OTHER_CLIENTS } from "../../support/other-clients.ts";
import { Builder, bulk, ordinary, recordsIn, uuidOf } from "../../support/transcript.ts";

const SECRET = "profile line 7 ";
const FORK = uuidOf("the client's fork");

/** Cuts a session, and removes the uncut source. */
async function cut(home: Home, session = ordinary(), ...flags: string[]) {
  for (const record of session.records) record.cwd = home.cwd;
  const source = home.save(session);
  const trimmed = await home.json(["trim", source, ...flags]);
  rmSync(source);
  return trimmed as { forkId: string; forkPath: string; cuts: { id: string }[] };
}

/** Copies a transcript under a new id, as `--fork-session` does. */
function forkAsClient(file: string, id: string, copyId = FORK) {
  const copy = file.replace(id, copyId);
  writeFileSync(copy, read(file).replaceAll(id, copyId));
  return copy;
}

const grep = (home: Home, session: string, pattern = SECRET) =>
  home.run(["recall", "--session", session, "--grep", pattern]);

async function callTool(home: Home, cwd: string, name: string, input: object) {
  const clientInfo = { name: "test", version: "1" };
  const stdin = [
    { id: 1, method: "initialize", params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo } },
    { id: 2, method: "tools/call", params: { name, arguments: input } },
  ]
    .map((message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`)
    .join("");
  const server = spawn(process.execPath, [entry, "mcp"], { cwd, env: home.env });
  try {
    server.stdin.write(stdin);
    for await (const line of createInterface(server.stdout)) {
      const { id, result } = JSON.parse(line);
      if (id === 2) return result.content[0].text as string;
    }
    throw new Error("The server ended without an answer.");
  } finally {
    server.kill();
  }
}

test.for([["logs"], ["pointers", "--no-fold"]])(
  "a client's fork recalls the %s that it inherited, and is named when they are deleted",
  async ([, ...flags]) => {
    const home = await scratchHome();
    const { forkId, forkPath } = await cut(home, ordinary(), ...flags);
    forkAsClient(forkPath, forkId);
    const later = new Builder("later");
    later.user("Go on.");
    later.bash("node later.js", bulk("afterwards"));
    await cut(home, later.age(14));

    expect((await grep(home, FORK)).stdout).toContain(`7:${SECRET}`);
    const env = { CLAUDE_CODE_SESSION_ID: FORK };
    expect((await home.run(["recall", "import.ts"], { env })).stdout).toBe(bulk("import"));
    expect((await grep(home, FORK, "afterwards")).stdout).toBe("");
    expect(await callTool(home, home.cwd, "recall", { session: FORK, pattern: SECRET })).toContain(SECRET);
    expect((await home.json(["delete", "--session", forkId, "--yes"])).forks).toEqual([FORK]);
  },
);

test.for(OTHER_CLIENTS)("%s: a copy of a cut session recalls what it inherited", async (client) => {
  const home = await scratchHome();
  const { path, text } = MADE_UP[client](home.cwd);
  const source = home.write(path, text);
  const { forkId, forkPath } = await home.json(["trim", source, "--out", home.cwd]);
  const copy = forkAsClient(forkPath, forkId, client === "opencode" ? "ses_copy" : FORK);
  expect((await grep(home, copy, "log 0 line 7 ")).stdout).toContain("7:log 0 line 7 ");
});

test.for(["fork-folded", "fork-pointers", "plugin"])(
  "a fork inherits all of 0.1.0's cuts: %s",
  async (name) => {
    const home = await scratchHome();
    const text = withFixture(home, name);
    const parent: string = recordsIn(text).at(-1).sessionId;
    writeFileSync(home.transcriptPath(FORK), text.replaceAll(parent, FORK));
    const idsOf = async (session: string) =>
      new Set((await home.json(["recall", "--session", session])).cuts.map(({ id }: { id: string }) => id));
    const own = await idsOf(parent);
    expect(own.size).toBeGreaterThan(50);
    expect(await idsOf(FORK)).toEqual(own);
  },
);

test("a fork inherits a folded note that no call's record names", async () => {
  const home = await scratchHome();
  const session = new Builder();
  session.user("Go.");
  session.bash("pwd", "/made/up");
  session.attach({ type: "hook_additional_context", hookName: "PostToolUse", content: [bulk("hooked")] });
  session.bash("ls", bulk("listing", 200));
  session.say("Done.");
  const { forkId, forkPath } = await cut(home, session.age(14));
  expect(read(forkPath)).not.toContain("hooked line 7 ");
  forkAsClient(forkPath, forkId);
  expect((await grep(home, FORK, "hooked line 7 ")).stdout).toContain("hooked line 7 ");
});

test("a fork made after a summary inherits what the summary replaced, and a stranger does not", async () => {
  const home = await scratchHome();
  const parent = ordinary("parent", Date.now() + 60_000);
  const stranger = ordinary("stranger", Date.now() + 60_000);
  const from = parent.records.length;
  parent.compact("The parser runs twice.");
  stranger.compact("Something else.");
  home.save(stranger);
  const note = { sessionId: parent.id, transcriptPath: home.save(parent), afterUuid: "", reason: "summary" };
  const sizes = { tokensBefore: 0, tokensAfter: 0, contentTokens: 0 };
  keep(home.store, [{ text: bulk("profile") }], () => ({ kind: "plugin", ...note, ...sizes }));
  parent.records = parent.records.slice(from);
  writeFileSync(home.transcriptPath(FORK), parent.text().replaceAll(parent.id, FORK));

  expect((await grep(home, FORK)).stdout).toContain(SECRET);
  expect((await grep(home, stranger.id)).stdout).toBe("");
});

test.for([["logs"], ["pointers", "--no-fold"]])(
  "quoting another session's %s does not search, export or keep their content",
  async ([, ...flags]) => {
    const home = await scratchHome();
    const { forkId, forkPath, cuts } = await cut(home, ordinary(), ...flags);
    const pointers = cuts.map(({ id }) => `[lagan:${id} Bash node profile.js, 60 lines]`);
    const quoting = new Builder("quoting");
    quoting.user(`What is ${pointers.join(" or ")}?`);
    quoting.bash("cat other.jsonl", read(forkPath));
    for (const [i, pointer] of pointers.entries()) quoting.bash(`sed -n ${i}p notes`, pointer);
    quoting.say(pointers.join("\n"));
    const own = await cut(home, quoting.age(14));

    // The quoted transcript has the last lines of each result, but not this one.
    expect((await grep(home, own.forkId)).stdout).toBe("");
    await home.json(["snapshot", "quoting", own.forkPath]);
    const archive = join(home.cwd, "quoting.lagan");
    await home.json(["export", "quoting", "-o", archive]);
    expect(gunzipSync(readFileSync(archive)).includes(SECRET)).toBe(false);
    const erased = await home.json(["delete", "--session", forkId, "--yes"]);
    expect(erased).toMatchObject({ sharedWith: [], forks: [] });
    expect((await home.run(["search", `"${SECRET.trim()}"`])).stdout).not.toContain(SECRET);
  },
);

test.for([true, false])(
  "folders filed under one name stay apart (project recorded: %s)",
  async (recorded) => {
    const home = await scratchHome();
    const [first, second] = ["客户甲", "客户乙"].map((name) => join(home.home, name)) as [string, string];
    const folder = join(dirname(home.projectDir), first.replace(/[^a-zA-Z0-9]/g, "-"));
    for (const each of [first, second, folder]) mkdirSync(each, { recursive: true });
    const session = ordinary();
    for (const record of session.records) record.cwd = first;
    const source = join(folder, `${session.id}.jsonl`);
    writeFileSync(source, session.text());
    const { cuts } = await home.json(["trim", source]);
    rmSync(folder, { recursive: true });
    for (const name of recorded ? [] : ["ledger.jsonl", "ledger.copy.jsonl"])
      writeFileSync(join(home.store, name), read(join(home.store, name)).replace(/,"project":"[^"]*"/, ""));

    const query = { query: `"${SECRET.trim()}"` };
    expect(await callTool(home, second, "search", query)).toContain("Nothing matches.");
    expect(await callTool(home, second, "recall", { id: cuts[0].id })).toContain("Nothing has the id");
    expect(await home.run(["recall", "--grep", SECRET], { cwd: second })).toMatchObject({
      code: 2,
      stdout: "",
    });
    if (!recorded) return;
    expect(await callTool(home, first, "search", query)).toContain(SECRET);
    expect((await home.run(["recall", "--grep", SECRET], { cwd: first })).stdout).toContain(SECRET);
  },
);

test("a folder with no sessions is not given another project's latest", async () => {
  const home = await scratchHome();
  await cut(home);
  const cwd = dirname(home.write("elsewhere/file", ""));
  for (const args of [["--grep", SECRET], [], ["import.ts"]])
    expect(await home.run(["recall", ...args], { cwd })).toMatchObject({ code: 2, stdout: "" });
});

test("a damaged ledger is read from its copy, and with both damaged the answer is incomplete", async () => {
  const home = await scratchHome();
  const { forkId } = await cut(home);
  const ledger = join(home.store, "ledger.jsonl");
  const torn = `${read(ledger).slice(0, 40)}\n`;
  for (const damaged of [torn, ""]) {
    writeFileSync(ledger, damaged);
    expect(await grep(home, forkId)).toMatchObject({ code: 0, stdout: expect.stringContaining(SECRET) });
    expect((await home.run(["search", `"${SECRET.trim()}"`])).stdout).toContain(SECRET);
  }
  for (const file of [ledger, join(home.store, "ledger.copy.jsonl")]) writeFileSync(file, torn);
  for (const args of [
    ["recall", "--grep", SECRET],
    ["search", "profile"],
    ["context"],
    ["savings"],
    ["tree"],
  ])
    expect(await home.run(args), args[0]).toMatchObject({
      code: 4,
      stderr: expect.stringMatching(/nor\s+can\s+its\s+copy/),
    });
});

test("a result that looks like a pointer is stored, recalled and searched as it is", async () => {
  const home = await scratchHome();
  const { cuts } = await cut(home);
  const outputs = ["0123456789ab", cuts.at(-1)!.id].map(
    (id, i) => `[lagan:${id} Bash other, 3 lines] It ended:\n> zebra${i} one\n> two\n> three`,
  );
  const session = new Builder("lookalike");
  session.user("Go.");
  session.bash("pwd", "/made/up");
  session.bash("ls", bulk("listing", 200));
  for (const [i, output] of outputs.entries()) session.bash(`cat ${i}.txt`, output);
  session.bash("ls -a", bulk("more", 200));
  session.say("Done.");
  const { forkId, forkPath } = await cut(home, session.age(14));
  expect(read(forkPath)).not.toContain("Bash other");
  rmSync(forkPath);
  for (const [i, output] of outputs.entries()) {
    expect((await home.run(["recall", "--session", forkId, `zebra${i}`])).stdout).toBe(output);
    expect((await home.json(["search", `zebra${i}`, "--kind", "result"])).hits).toHaveLength(1);
  }

  const note = { sessionId: FORK, transcriptPath: forkPath, afterUuid: "", reason: "summary" };
  const sizes = { tokensBefore: 0, tokensAfter: 0, contentTokens: 0 };
  const text = outputs[1]!.replace("zebra1", "okapi");
  keep(home.store, [{ text }], () => ({ kind: "plugin", ...note, ...sizes }));
  expect((await home.json(["search", "okapi"])).hits).toHaveLength(1);
});
