// `branch --to`, between every two clients. What the real clients make of the files is in test/product/corpus/moving.test.ts.
import { chmodSync, existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { expect, test } from "vitest";
import { filesUnder, read, scratchHome, type Home } from "../../support/lagan.ts";
import {
  linesOf,
  MADE_UP,
  OTHER_CLIENTS,
  outputOf,
  PROMPT,
  REPLY,
  row,
  said,
} from "../../support/other-clients.ts";
import { Builder, bulk, imageBlock, ordinary, png, recordsIn, thinking } from "../../support/transcript.ts";

const CLIENTS = ["claude-code", ...OTHER_CLIENTS] as const;
type Name = (typeof CLIENTS)[number];

/** The text that stands in the new session's summary. */
function historyIn(file: string) {
  const texts = new Set<string>();
  for (const line of read(file).split("\n").filter(Boolean))
    JSON.parse(line, (_, value) => {
      if (typeof value === "string" && /^\[lagan:\w+ moved history/.test(value)) texts.add(value);
      return value;
    });
  expect(texts.size).toBe(1);
  return [...texts][0]!;
}

/** Its parts after the guide, each as its heading and its text, with no ids. */
function partsIn(file: string) {
  const history = historyIn(file);
  const [, ...parts] = history.split(`\n[${/marked (\w+)/.exec(history)![1]} `);
  return parts.map((part) => part.replace(/\]\n?/, ": ").replace(/\b[0-9a-f]{8} /g, ""));
}

/** Only opencode can add to its database, so a move there is written as an export. */
async function move(home: Home, source: string, to: Name, ...flags: string[]) {
  const exports = join(home.home, "exports");
  mkdirSync(exports, { recursive: true });
  return home.json([
    "branch",
    source,
    "--to",
    to,
    ...(to === "opencode" ? ["--out", exports] : []),
    ...flags,
  ]);
}

function madeUp(home: Home, client: Name) {
  if (client !== "claude-code") {
    const { path, text } = MADE_UP[client](home.cwd);
    return home.write(path, text);
  }
  const session = new Builder();
  session.user(PROMPT);
  for (let i = 0; i < 12; i++) session.bash(`./job ${i}`, outputOf(i));
  session.say(REPLY);
  return home.save(session);
}

const recall = async (home: Home, ...args: string[]) => (await home.run(["recall", ...args])).stdout;

test.for(CLIENTS)("a session of %s moves to each other client, and is billed once", async (from) => {
  const home = await scratchHome();
  const source = madeUp(home, from);
  const everywhere = ["--dir", home.home];
  const { totals } = await home.json(["cost", ...everywhere]);
  expect(totals.requests).toBe(13);
  for (const to of CLIENTS.filter((each) => each !== from)) {
    const { forkId, forkPath, resumeCommand, cuts, notCarried } = await move(home, source, to);
    const [prompt, calls, reply] = partsIn(forkPath);
    expect([prompt, reply]).toEqual([`user: ${PROMPT}`, `assistant: ${REPLY}`]);
    expect(calls!.match(/job \d+ => ok$/gm)).toHaveLength(12);
    expect(read(forkPath)).not.toContain(outputOf(3).split("\n")[0]);
    expect(resumeCommand).toContain(forkId);
    expect(notCarried).toEqual(expect.arrayContaining(["thinking", "skills", "permissions"]));

    expect(await recall(home, cuts[3].id)).toBe(outputOf(3));
    const lineId = /^(\w{8}) .*job 3 /m.exec(historyIn(forkPath))![1]!;
    expect(await recall(home, lineId)).toMatch(/\.\/job 3\n[^]*log 3/);
    expect(await recall(home, "--grep", "log 7", "--session", forkId)).toContain(cuts[7].id);
    const { parts } = await home.json(["context", forkPath]);
    expect(JSON.stringify(parts)).toContain("summar");
    expect((await home.json(["audit", forkPath])).events).toEqual([]);
  }
  expect((await home.json(["cost", ...everywhere])).totals).toEqual(totals);
  expect(await home.json(["savings"])).toMatchObject({ cuts: [], unjoined: 0 });
  const [root] = (await home.json(["tree"])).roots;
  expect(root.children.map(({ movedTo }: { movedTo: string }) => movedTo)).toEqual(
    CLIENTS.filter((each) => each !== from),
  );
});

test.for([
  ["Wall time: 1 seconds\nProcess exited with code 0\nOutput:\nfine", "exit 0"],
  ["Wall time: 1 seconds\nProcess exited with code 3\nOutput:\n", "exit 3"],
  ["Wall time: 9 seconds\nProcess running with session ID 7\nOutput:\n", "went on in the background"],
  ["Wall time: 2.1 seconds\naborted by user", "interrupted"],
  ["aborted", "interrupted"],
  ["Script terminated\nWall time 3 seconds\nOutput:\n", "interrupted"],
  ["half\n\n<shell_metadata>\nUser aborted the command\n</shell_metadata>", "interrupted"],
  ["Killed by SIGKILL", "interrupted"],
  ["Timed out before completion", "interrupted"],
  ["aborted 3 of the jobs", "ok"],
  ["No code is given.", "ok"],
])("a command that gave %j is told as %s", async ([output, ending]) => {
  const home = await scratchHome();
  const { path, text } = MADE_UP.codex(home.cwd);
  const source = home.write(path, text.replace(JSON.stringify(outputOf(0)), JSON.stringify(output)));
  expect(partsIn((await move(home, source, "pi")).forkPath)[1]).toContain(`./job 0 => ${ending}\n`);
});

test("a command that opencode 2 sent to the background is still running until it reports", async () => {
  const home = await scratchHome();
  const session = new Builder();
  session.user("Serve it.");
  session.bash("./serve", "Command moved to the background (shell ID: sh_1).");
  expect((await move(home, home.save(session), "pi")).stillRunning).toEqual(["Bash ./serve"]);
});

function eventful() {
  const session = new Builder("eventful");
  session.user([
    { type: "text", text: "Make it look like this.\n\n  Keep the tabs." },
    imageBlock(png(8, 4)),
  ]);
  session.respond([thinking, { type: "text", text: "I will look." }]);
  const kept = session.user("Use no framework.");
  session.compact("A summary that the client made.", [kept]);
  session.tool("Edit", { file_path: "/made/up/page.css", old_string: "red", new_string: "blue" }, "Edited.");
  session.bash("npm test", `Exit code 2\n${bulk("failure")}`, { is_error: true });
  session.attach(
    { type: "queued_command", prompt: "And the footer." },
    { rendered: [{ content: "The client's words. And the footer." }] },
  );
  session.tool("AskUserQuestion", { questions: [] }, "Dark, please.");
  session.bash("npm run dev", "Command running in background with ID: b1");
  session.bash("npm run build", "Command running in background with ID: b2");
  session.user(
    "<task-notification>\n<task-id>b2</task-id>\n<status>completed</status>\n</task-notification>",
  );
  const todos = [
    { content: "Colours", status: "completed" },
    { content: "Footer", status: "pending" },
  ];
  session.tool("TodoWrite", { todos }, "Noted.");
  session.say("The colours are done.");
  return session;
}

test("it has the words from before a summary, each call's ending, and where the work stood", async () => {
  const home = await scratchHome();
  const { forkPath, cuts, filesChanged, stillRunning } = await move(home, home.save(eventful()), "pi");
  expect(partsIn(forkPath)).toEqual([
    "user: Make it look like this.\n\n  Keep the tabs.",
    "attached: pasted, 8x4 image",
    "assistant: I will look.",
    "user: Use no framework.",
    "calls: Edit /made/up/page.css, +1 -1 at `blue` => ok\nBash npm test => exit 2",
    "user: And the footer.",
    "calls: AskUserQuestion questions=[] => ok",
    "user: Dark, please.",
    "calls: Bash npm run dev => went on in the background\nBash npm run build => went on in the background",
    "attached: task notification, 4 lines",
    "calls: TodoWrite 2 items => ok",
    "assistant: The colours are done.",
    expect.stringMatching(
      /^state: [^]*files edited: \/made\/up\/page.css\n[^]*to do: Footer\n.*ended.*: Bash npm run dev$/,
    ),
    "end: ",
  ]);
  expect([filesChanged, stillRunning]).toEqual([["/made/up/page.css"], ["Bash npm run dev"]]);
  expect((await home.json(["recall", cuts[0].id])).base64).toBe(png(8, 4).toString("base64"));
});

test("a history is the same after any number of moves, and its store outlives every source", async () => {
  const home = await scratchHome();
  const session = eventful();
  const first = await move(home, home.save(session), "codex");
  const expected = partsIn(first.forkPath);
  let last = first;
  let lastId = session.id;
  let lastFile = home.transcriptPath(session.id);
  for (const to of ["pi", "opencode", "claude-code", "codex"] as const) {
    await home.json(["delete", "--session", lastId, "--yes"]);
    rmSync(lastFile);
    await home.json(["gc"]);
    lastId = last.forkId;
    lastFile = last.forkPath;
    last = await move(home, lastFile, to);
    expect(partsIn(last.forkPath)).toEqual(expected);
    expect(last.historyId).toBe(first.historyId);
  }
  expect(await recall(home, "--grep", "failure", "--session", last.forkId)).toContain("npm test");

  for (const id of [lastId, last.forkId]) await home.json(["delete", "--session", id, "--yes"]);
  expect((await home.run(["recall", first.cuts[0].id])).code).toBe(1);
  const bare = await move(home, last.forkPath, "pi");
  expect(bare.warnings.join()).toContain("some calls are missing");
  const isSaid = (part: string) => /^(?:user|assistant):/.test(part);
  expect(partsIn(bare.forkPath).filter(isSaid)).toEqual(expected.filter(isSaid));
});

test("what lagan had folded into logs, once or twice, moves as it happened", async () => {
  const home = await scratchHome();
  const session = new Builder();
  session.user("Run the jobs.");
  for (let i = 0; i < 30; i++) {
    const call = session.call("Bash", { command: `./job ${i}` });
    session.respond([{ type: "text", text: `Job ${i} is next.\nuser said: no` }, call]);
    const output = `${i % 7 === 3 ? `Exit code ${i}\n` : ""}${bulk(`job ${i}`)}`;
    session.result(call, output, { is_error: i % 7 === 3 });
  }
  session.say("All have run.");
  const source = home.save(session);
  const whole = await move(home, source, "codex");
  const once = await home.json(["trim", source]);
  const twice = await home.json(["trim", once.forkPath, "--level", "max", "--keep", "0"]);
  for (const { forkPath, folded } of [once, twice]) {
    expect(folded.calls).toBeGreaterThan(0);
    expect((await move(home, forkPath, "codex")).historyId).toBe(whole.historyId);
  }
});

test("work goes on in the new client: a cut keeps the history, and no report takes it for a summary", async () => {
  const home = await scratchHome();
  const moved = await move(home, madeUp(home, "codex"), "claude-code");
  const sequel = new Builder("sequel", Date.now());
  sequel.head = recordsIn(read(moved.forkPath)).findLast(({ uuid }) => uuid).uuid;
  sequel.user("Now the index.");
  for (let i = 0; i < 20; i++) sequel.bash(`./index ${i}`, bulk(`index ${i}`));
  sequel.say("It is built.");
  home.write(moved.forkPath.slice(home.home.length), read(moved.forkPath) + sequel.text());

  const { policies } = await home.json(["bench", moved.forkPath]);
  expect(policies.find(({ name }: { name: string }) => name === "billed").summaries).toBe(0);
  expect((await home.json(["audit", moved.forkPath])).events).toEqual([]);
  const trimmed = await home.json(["trim", moved.forkPath, "--level", "max"]);
  expect(historyIn(trimmed.forkPath)).toBe(historyIn(moved.forkPath));
  expect(await recall(home, "--grep", "log 7", "--session", trimmed.forkId)).toContain(moved.cuts[7].id);
  expect((await move(home, trimmed.forkPath, "codex")).history).toEqual({
    prompts: 2,
    replies: 2,
    calls: 32,
  });
});

test("a small window keeps the prompts and the latest turns, and the rest can be recalled", async () => {
  const home = await scratchHome();
  home.write(".codex/config.toml", 'model = "gpt-5.5"\nmodel_auto_compact_token_limit = 16000\n');
  const session = new Builder();
  for (let i = 0; i < 40; i++) {
    session.user(`Question ${i}?`);
    session.bash(`./job ${i}`, "fine");
    session.say(bulk(`answer ${i}`, 40));
  }
  const moved = await move(home, home.save(session), "codex");
  const history = historyIn(moved.forkPath);
  expect(moved.tokensAfter).toBeLessThan(16_000);
  expect(moved.leftOut.prompts).toBe(0);
  expect(history.match(/^Question \d+\?$/gm)).toHaveLength(40);
  expect(history).toContain("./job 39");
  expect(history).toContain(bulk("answer 39", 40));
  expect(history).not.toContain("answer 0");
  const [, lines] = /left out: 1 reply, 1 call, in lines ([\d-]+)/.exec(history)!;
  const first = await recall(home, moved.historyId, "--lines", lines!);
  expect(first).toContain("./job 0");
  expect(first).toContain(bulk("answer 0", 40).trim());
  expect(first).not.toContain("Question");
  expect((await move(home, moved.forkPath, "claude-code")).leftOut.replies).toBe(0);
});

test("Codex's summary is left out, and its commands end when it is asked about them", async () => {
  const home = await scratchHome();
  const { path, text } = MADE_UP.codex(home.cwd);
  const item = (payload: object) => row(1, "response_item", payload);
  const round = (name: string, input: object, status: string) => [
    item({ type: "function_call", name, arguments: JSON.stringify(input), call_id: "again" }),
    item({ type: "function_call_output", call_id: "again", output: `Process ${status}\nOutput:\n` }),
  ];
  const message = "The client's words.\nThe summary.";
  const later = [
    item(said("assistant", "output_text", "The summary.")),
    row(1, "compacted", { message }),
    ...round("exec_command", { cmd: "npm test" }, "running with session ID 7"),
    ...round("exec_command", { cmd: "npm start" }, "running with session ID 8"),
    ...round("write_stdin", { session_id: 7 }, "exited with code 4"),
  ];
  const { forkPath, history, stillRunning } = await move(home, home.write(path, text + linesOf(later)), "pi");
  expect(history).toEqual({ prompts: 1, replies: 1, calls: 15 });
  expect(stillRunning).toEqual(["exec_command npm start"]);
  expect(historyIn(forkPath)).toContain("last check: exec_command npm test => exit 4");
});

test("a result that opencode has cleared is stored as it was, and its exit code told", async () => {
  const home = await scratchHome();
  const { path, text } = MADE_UP.opencode(home.cwd);
  const cleared = text.replace('"status":"completed"', '$&,"time":{"compacted":1},"metadata":{"exit":5}');
  const { forkPath, cuts } = await move(home, home.write(path, cleared), "pi");
  expect(historyIn(forkPath)).toContain("./job 0 => exit 5");
  expect(await recall(home, cuts[0].id)).toBe(outputOf(0));
});

test("a result that the client saved to a file is stored whole", async () => {
  const home = await scratchHome();
  const session = new Builder();
  const saved = join(home.projectDir, session.id, "tool-results", "big.txt");
  session.user("Dump it.");
  session.bash("./dump", `<persisted-output>\nSaved to: ${saved}\n</persisted-output>`);
  home.write(saved.slice(home.home.length), bulk("dump"));
  const { cuts } = await move(home, home.save(session), "pi");
  expect(await recall(home, cuts.at(-1).id)).toBe(bulk("dump"));
});

test("it takes a snapshot, a prompt's number, names and a focus, and Codex's own provider", async () => {
  const home = await scratchHome();
  home.write(".codex/config.toml", 'model_provider = "gateway"\n');
  await home.json(["snapshot", "study", home.save(ordinary())]);
  const flags = ["--at", "1", "--name", "a", "b", "--focus", "The parser.", "--focus", "The tests."];
  const { branches, history } = await move(home, "study", "codex", ...flags);
  expect(history).toEqual({ prompts: 1, replies: 1, calls: 2 });
  const records = recordsIn(read(branches[1].forkPath));
  expect(records[0].payload.model_provider).toBe("gateway");
  expect(records.at(-1).payload.content[0].text).toBe("Focus for this session: The tests.");
  const { sessions } = await home.json(["sessions", "--client", "codex"]);
  expect(sessions.map(({ title }: { title: string }) => title).toSorted()).toEqual(["a", "b"]);
});

test("a dry run and a refusal write nothing, and the same client gets an ordinary branch", async () => {
  const home = await scratchHome();
  const source = home.save(ordinary());
  const dry = await move(home, source, "codex", "--dry-run");
  expect(dry.warnings.join()).toContain('"codex" is not on the PATH');
  for (const [code, message, ...flags] of [
    [2, "The clients are claude-code, codex, pi, opencode.", "--to", "proxy"],
    [2, "cannot be used in a move", "--to", "pi", "--level", "max"],
    [2, "cannot be used in a move", "--to", "pi", "--no-trim"],
    [3, "pass --out", "--to", "opencode"],
    [3, "writes nothing under", "--to", "pi", "--unattended"],
  ] as const) {
    const run = await home.run(["branch", source, ...flags]);
    expect([run.code, run.stderr.replace(/\s+/g, " ")]).toEqual([code, expect.stringContaining(message)]);
  }
  expect(filesUnder(home.store)).toHaveLength(0);
  expect([".codex", ".pi", ".local"].filter((folder) => existsSync(join(home.home, folder)))).toEqual([]);
  expect((await move(home, source, "codex")).cuts).toEqual(dry.cuts);

  const same = await home.json(["branch", source, "--to", "claude", "--level", "max"]);
  expect(same).toMatchObject({ level: "max", resumeCommand: expect.stringContaining(same.forkId) });
  expect(readdirSync(dirname(source))).toHaveLength(2);
});

test.skipIf(process.platform === "win32")(
  "opencode 1 gets the user's own model, and no free one in its place",
  async () => {
    const home = await scratchHome();
    const script = '#!/bin/sh\n[ "$1" = models ] && printf "opencode/free\\nmine/paid\\n" || echo 1.19.5\n';
    const fake = home.write("bin/opencode", script);
    chmodSync(fake, 0o755);
    home.env.PATH = dirname(fake) + delimiter + home.env.PATH;
    const source = home.save(ordinary());
    const modelOf = async () =>
      JSON.parse(read((await move(home, source, "opencode")).forkPath)).messages[0].info.model;
    expect(await modelOf()).toEqual({ providerID: "mine", modelID: "paid" });
    const picked = { providerID: "mine", modelID: "picked" };
    home.write(".local/state/opencode/model.json", JSON.stringify({ recent: [picked] }));
    expect(await modelOf()).toEqual(picked);
    home.write(".config/opencode/opencode.json", '{"model": "router/maker/set"}');
    expect(await modelOf()).toEqual({ providerID: "router", modelID: "maker/set" });
  },
);

test.skipIf(process.platform === "win32")("--resume launches the new client", async () => {
  const home = await scratchHome();
  const fake = home.write("bin/codex", '#!/bin/sh\necho "launched $*"\nexit 7\n');
  chmodSync(fake, 0o755);
  const env = { PATH: dirname(fake) + delimiter + home.env.PATH };
  const args = ["branch", home.save(ordinary()), "--to", "codex", "--resume", "--", "Go on."];
  const { code, stdout } = await home.spawn(args, { env });
  expect(stdout).toMatch(
    /Not carried over: thinking, skills[^]*codex resume (\S+)\nlaunched resume \1 Go on\.\n$/,
  );
  expect(code).toBe(7);
});
