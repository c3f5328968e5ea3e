import { expect, test } from "vitest";
import { read, scratchHome } from "../support/lagan.ts";
import { Builder, bulk, recordsIn } from "../support/transcript.ts";

function worked() {
  const session = new Builder("worked");
  session.user("Find out why the import is slow.");
  for (let i = 0; i < 2; i++) session.tool("Read", { file_path: "/made/up/import.ts" }, bulk(`import${i}`));
  session.bash("npm test", `Exit code 1\n${bulk("test")}\n1 failed`, { is_error: true });
  session.attach({ type: "queued_command", prompt: "Mind the tabs." });
  session.bash("ls", "import.ts");
  session.tool("Agent", { description: "Survey", prompt: "Look." }, bulk("report"));
  session.say("The parser runs twice.");
  session.user("Mend it.");
  session.bash("git status", "Nothing to commit.");
  const edit = session.call("Edit", {
    file_path: "/made/up/import.ts",
    old_string: bulk("a", 9),
    new_string: "parse();",
  });
  session.respond([{ type: "text", text: "Once is enough." }, edit]);
  session.result(edit, "Done.");
  session.bash("npm test", `${bulk("again")}\n41 passed`);
  session.say("Mended.");
  return session.age(21);
}

/** The results that carry a log. */
const carriersIn = (fork: string): string[] =>
  recordsIn(read(fork))
    .map(({ message }) => message?.content[0]?.content)
    .filter((text) => text?.endsWith(" end]"));

test("old rounds become logs, each after a result that stays", async () => {
  const home = await scratchHome();
  const { forkPath, folded } = await home.json(["trim", home.save(worked())]);
  expect(folded.calls).toBe(4);
  expect(
    carriersIn(forkPath)
      .join("\n\n")
      .replace(/run `.*?` with Bash/, "run `…`"),
  ).toMatchSnapshot();
  expect(read(forkPath)).toContain("Mind the tabs.");
  expect(read(forkPath)).not.toContain("report line 40");
});

test.for([["--no-fold"], ["--keep", "30"], ["--no-rule", "old-input"], ["--level", "safe"]])(
  "nothing is folded with %s %s",
  async (flags) => {
    const home = await scratchHome();
    expect((await home.json(["trim", home.save(worked()), "--dry-run", ...flags])).folded.calls).toBe(0);
  },
);

test("recall takes several ids, and searches a session with none", async () => {
  const home = await scratchHome();
  const { forkPath, forkId } = await home.json(["trim", home.save(worked())]);
  const ids = carriersIn(forkPath)
    .join()
    .match(/^[0-9a-f]{8}(?= Read| Agent)/gm)!;
  const { pieces } = await home.json(["recall", ...ids]);
  expect(pieces.map(({ text }: { text: string }) => text)).toEqual(
    ["import1", "report"].map((name) => expect.stringContaining(bulk(name))),
  );
  const found = await home.run(["recall", "--grep", "import0 line 7 ", "--session", forkId]);
  expect(found.stdout).toMatch(
    /^\[lagan:[0-9a-f]{12}\] Read .*\n7:import0 line 7 of some ordinary output\n$/,
  );
});

test("a fork with pointers can be folded, and a fork of that outlives the sessions before it", async () => {
  const home = await scratchHome();
  const source = worked();
  const first = await home.json(["trim", home.save(source), "--no-fold"]);
  const second = await home.json(["trim", first.forkPath]);
  const third = await home.json(["trim", second.forkPath, "--out", home.projectDir]);
  expect(second.folded.calls).toBeGreaterThan(0);
  for (const id of [source.id, first.forkId]) await home.json(["delete", "--session", id, "--yes"]);
  await home.json(["gc"]);
  const found = await home.json(["recall", "--grep", "import0 line 7 ", "--session", third.forkId]);
  expect(found.pieces).toHaveLength(1);
  for (const { id } of [...first.cuts, ...second.cuts]) expect((await home.run(["recall", id])).code).toBe(0);
});
