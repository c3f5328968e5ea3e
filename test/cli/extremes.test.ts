// Input that once hung lagan, crashed it or misled it.
import { gzipSync } from "node:zlib";
import { packTar } from "modern-tar";
import { expect, test } from "vitest";
import { scratchHome } from "../support/lagan.ts";
import { Builder, bulk, ordinary } from "../support/transcript.ts";

test("a config or saved results nested too deeply are refused by name", async () => {
  const home = await scratchHome();
  const refusal = { code: 1, stderr: expect.stringMatching(/json:1: it nests deeper/) };
  expect(await home.run(["bench", "--from", home.write("deep.json", "[".repeat(100_000))])).toMatchObject(
    refusal,
  );
  home.write(".lagan/config.json", '{"a":'.repeat(100_000));
  expect(await home.run(["cost"])).toMatchObject(refusal);
});

test("a pattern that would never finish is stopped", async () => {
  const home = await scratchHome();
  home.save(ordinary());
  const { cuts } = await home.json(["trim"]);
  expect(await home.spawn(["recall", cuts[0].id, "--grep", String.raw`(\w*\s?)*(\w+\s?)+=$`])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("pattern"),
  });
});

test.each(["\n", "x\n", "{}\n"])("an archive of endless lines of %j is refused", async (line) => {
  const home = await scratchHome();
  const session = ordinary();
  const files = {
    "meta.json": JSON.stringify({ name: "a", source_session_id: session.id }),
    [`session/${session.id}.jsonl`]: session.text() + line.repeat(60_000),
  };
  const entries = Object.entries(files).map(([name, text]) => ({
    header: { name, size: text.length },
    data: Buffer.from(text),
  }));
  expect(await home.run(["import", home.write("a.cmv", gzipSync(await packTar(entries)))])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("hold no record"),
  });
});

test.each([
  ["npm run build | tail", "Build failed", false],
  ["npm run build | tail", "Compiled successfully\nSegmentation fault", false],
  ["npm run build | tail", "something that says neither", false],
  ["npm test; echo end", "end", false],
  ["npm run build | tail", "built in 2.1s", true],
  ["npm test 2>&1 | tail", "test result: ok. 12 passed; 0 failed", true],
  ["cd app && npm run build 2>&1", "something that says neither", true],
])("%s ending in %j is a passing check: %s", async (command, ending, passing) => {
  const home = await scratchHome();
  const session = new Builder();
  session.user("Build it.");
  session.bash(command, `${bulk("build")}\n${ending}`);
  home.save(session.age());
  expect((await home.json(["trim", "--dry-run", "--level", "safe"])).cuts).toHaveLength(Number(passing));
});
