import { join } from "node:path";
import { expect, test } from "vitest";
import { expectPartsToAddUp, filesUnder, partAt, read, scratchHome } from "../../support/lagan.ts";
import { Builder, bulk, imageBlock, ordinary, png, thinking } from "../../support/transcript.ts";

test("the total is the last billed request, the parts add up to it, and nothing is written", async () => {
  const home = await scratchHome();
  const session = ordinary();
  session.user("One more.");
  session.respond([{ type: "text", text: "Done." }], {
    input_tokens: 7,
    cache_read_input_tokens: 31_000,
    cache_creation_input_tokens: 450,
    cache_creation: {},
  });
  const file = home.save(session);
  const report = await home.json(["context"]);

  expect(report).toMatchObject({ totalTokens: 31_457, basis: "billed" });
  expectPartsToAddUp(report.parts, 31_457);
  expect(filesUnder(home.home)).toEqual([file]);
  expect(read(file)).toBe(session.text());
});

test("tool traffic goes by tool, then by file or command, with repeat counts", async () => {
  const home = await scratchHome();
  const session = new Builder();
  session.user("Look around.");
  session.parallel([
    ["Read", { file_path: "/made/up/a.ts" }, bulk("a")],
    ["Read", { file_path: "/made/up/a.ts" }, bulk("a")],
    ["Bash", { command: "cd src && git diff | head" }, bulk("diff")],
  ]);
  session.say("Seen.");
  home.save(session);

  const report = await home.json(["context"]);
  expect(partAt(report, "tool traffic", "Read", "/made/up/a.ts")).toMatchObject({ count: 2 });
  expect(partAt(report, "tool traffic", "Bash", "git diff")).toMatchObject({ count: 1 });
  expect(partAt(report, "unattributed")).toBeUndefined();
  expect(await home.screen(["context", "--depth", "3"])).toMatchSnapshot();
  expect((await home.run(["context", "--depth", "1"])).stdout).not.toContain("Read");
});

test("only the live chain counts: no rewound turn, and of the compacted history only what was preserved", async () => {
  const home = await scratchHome();
  const session = new Builder();
  session.user("Start.");
  session.bash("compacted-away", bulk("old"));
  session.say("Old answer.");
  const from = session.records.length;
  session.user("Keep this.");
  session.bash("preserved", bulk("kept"));
  const summary = session.compact(
    "A summary.",
    session.records.slice(from).map(({ uuid }) => String(uuid)),
  );
  session.user("A wrong turn.");
  session.bash("rewound", bulk("rewound"));
  session.head = summary;
  session.user("The right turn.");
  session.bash("live", bulk("live"));
  session.say("Done.");
  home.save(session);

  const commands = partAt(await home.json(["context"]), "tool traffic", "Bash")?.parts?.map(
    ({ name }) => name,
  );
  expect(commands?.toSorted()).toEqual(["live", "preserved"]);
});

test("with iterations, the window is the main model's last pass", async () => {
  const home = await scratchHome();
  const session = ordinary();
  const pass = (type: string, tokens: number) => ({ type, input_tokens: tokens, output_tokens: 10 });
  session.respond([{ type: "text", text: "Advised." }], {
    input_tokens: 61_000,
    iterations: [pass("message", 30_000), pass("advisor_message", 90_000), pass("message", 31_000)],
  });
  home.save(session);
  expect((await home.json(["context"])).totalTokens).toBe(31_000);
});

test("an image counts by its area, and reported thinking is billed", async () => {
  const home = await scratchHome();
  const session = new Builder();
  session.user([imageBlock(png(1400, 700))]);
  session.respond([thinking, { type: "text", text: "A chart." }], {
    output_tokens_details: { thinking_tokens: 290 },
  });
  session.age(1);
  home.save(session);
  const report = await home.json(["context"]);
  expect(partAt(report, "conversation", "pasted media")?.tokens).toBe(50 * 25);
  expect(partAt(report, "thinking")).toMatchObject({ tokens: 290, basis: "billed" });
});

test("a model that drops earlier turns' thinking carries none of it", async () => {
  const home = await scratchHome();
  const session = new Builder();
  session.model = "claude-sonnet-4-5-20250929";
  session.user("Think.");
  session.respond([thinking, { type: "text", text: "Thought." }]);
  home.save(session.age(1));
  expect(partAt(await home.json(["context"]), "thinking")?.tokens).toBe(0);
});

test("sessions are found by id, prefix, path or --latest, and under each kind of root", async () => {
  const home = await scratchHome();
  const mine = ordinary("mine");
  const other = ordinary("other", Date.UTC(2026, 10, 9));
  const file = home.save(mine);
  home.write(`.config/claude/projects/elsewhere/${other.id}.jsonl`, other.text());
  const idOf = async (args: string[], env = {}) =>
    (await home.json(["context", ...args], { env })).session.id;

  for (const args of [[], [mine.id], [mine.id.slice(0, 4)], [file]]) expect(await idOf(args)).toBe(mine.id);
  expect(await idOf(["--latest"])).toBe(other.id);
  expect(await idOf(["--dir", join(home.home, ".config/claude/projects")])).toBe(other.id);
  expect(await idOf([], { CLAUDE_CONFIG_DIR: join(home.home, ".config/claude") })).toBe(other.id);
  // A command that writes does not guess beyond the current project.
  expect(await home.run(["trim"], { cwd: home.home })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--latest"),
  });
});

test("sessions lists title, size and cache state, and filters and sorts", async () => {
  const home = await scratchHome();
  const old = ordinary("old");
  old.loose("ai-title", { aiTitle: "Generated" });
  old.loose("custom-title", { customTitle: "Slow import" });
  const fresh = new Builder("fresh", Date.now() - 600_000);
  Object.assign(fresh, { ttl: "1h", model: "claude-sonnet-5-6" });
  fresh.user("<local-command-caveat>A caveat.</local-command-caveat>", { isMeta: true });
  fresh.user("<command-name>/clear</command-name>");
  fresh.user("Rename the module.");
  fresh.say("Renamed.");
  for (const session of [old, fresh]) home.save(session);
  const titles = async (...args: string[]) =>
    (await home.json(["sessions", ...args])).sessions.map((session: { title: string }) => session.title);

  expect(await titles()).toEqual(["Rename the module.", "Slow import"]);
  expect(await titles("--sort", "size")).toEqual(["Slow import", "Rename the module."]);
  expect(await titles("--reverse", "--limit", "1")).toEqual(["Slow import"]);
  expect(await titles("--warm")).toEqual(["Rename the module."]);
  expect(await titles("--model", "opus")).toEqual(["Slow import"]);
  expect(await titles("--min-tokens", "21k")).toEqual(["Slow import"]);
  expect(await titles("IMPORT")).toEqual(["Slow import"]);
  expect(await titles("--project", "nowhere")).toEqual([]);
  expect((await home.run(["sessions"])).stdout).toMatch(/20k +\d\dm left +sonnet-5-6 +up +Rename/);

  home.write(`.claude/projects/p/agent-notes.jsonl`, "not a transcript\n");
  expect(await home.run(["sessions"])).toMatchObject({
    code: 4,
    stdout: expect.stringContaining("Slow import"),
    stderr: expect.stringContaining("notes.jsonl"),
  });
});
