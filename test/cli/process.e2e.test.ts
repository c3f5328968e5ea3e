// What only a real process can show: a shell, a terminal, a client that takes over, and several runs at once.
import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { expect, test } from "vitest";
import { bill, prompted } from "../support/billing.ts";
import { entry, filesUnder, scratchHome, startLagan } from "../support/lagan.ts";
import { inTerminal, tmuxAvailable } from "../support/terminal.ts";
import { ordinary } from "../support/transcript.ts";

const posix = process.platform !== "win32";

test.runIf(posix)("--resume hands over to the client, with its arguments and exit code", async () => {
  const home = await scratchHome();
  const { id } = ordinary();
  home.save(ordinary());
  const empty = join(home.home, "empty");
  expect(await home.run(["trim", "--resume"], { env: { PATH: empty } })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("not on the PATH"),
  });

  const claude = home.write("bin/claude", '#!/bin/sh\necho "claude got $*"\nexit 7\n');
  chmodSync(claude, 0o755);
  const { forkId } = await home.json(["trim", id]);
  const run = await home.spawn(["trim", id, "--resume", "--", "--model", "x"], {
    env: { PATH: dirname(claude) + delimiter + empty },
  });
  expect(run).toMatchObject({
    code: 7,
    stdout: expect.stringMatching(`claude got --allowedTools .* --resume ${forkId} --model x`),
  });
});

test("trims that run at once agree on one fork", async () => {
  const home = await scratchHome();
  const source = home.save(ordinary());
  const reports = await Promise.all([1, 2, 3, 4].map(() => home.spawnJson(["trim", source])));
  expect(new Set(reports.map(({ forkId }) => forkId)).size).toBe(1);
  expect(filesUnder(home.projectDir)).toHaveLength(2);
});

test("reports that run at once agree, while they merge the records of calls too", async () => {
  const home = await scratchHome();
  const session = bill(prompted().age(20), { input: 7777 }).age(20);
  const file = home.save(session);
  const input = async (): Promise<number> => (await home.spawnJson(["cost"])).totals.inputTokens;
  const before = await input();
  for (let round = 1; round <= 2; round++) {
    bill(session, { input: 1 });
    rmSync(file);
    home.save(session);
    rmSync(join(home.store, "index"));
    expect(await Promise.all([1, 2, 3, 4].map(input))).toEqual(Array(4).fill(before + round));
  }
  rmSync(file);
  expect(await input()).toBe(before + 2);
});

test("a reader that has seen enough is no failure", async () => {
  const home = await scratchHome();
  home.save(ordinary());
  const { child, done } = startLagan(home, ["context"]);
  child.stdout!.destroy();
  expect(await done).toMatchObject({ code: 0, stderr: "" });
});

test.skipIf(!tmuxAvailable)("in a terminal, delete asks first", async () => {
  const home = await scratchHome();
  home.save(ordinary());
  await home.json(["snapshot", "base"]);
  const terminal = inTerminal(home, { url: "" }, [process.execPath, entry, "delete", "base"]);
  await terminal.shows("[y/N]");
  await terminal.type("no!");
  await terminal.shows("Nothing was deleted");
  expect((await home.json(["tree", "base"])).roots).toHaveLength(1);
});

test.skipIf(process.platform !== "linux")("completion works in bash", async () => {
  const home = await scratchHome();
  home.save(ordinary());
  await home.json(["snapshot", "base"]);
  mkdirSync(join(home.home, "bin"));
  symlinkSync(entry, join(home.home, "bin", "lagan"));
  const script =
    'source <(lagan completion bash); COMP_WORDS=(lagan export ba); COMP_CWORD=2; COMP_LINE="lagan export ba"; COMP_POINT=15; $(complete -p lagan | sed "s/.*-F //; s/ .*//"); echo "${COMPREPLY[@]}"';
  const env = { ...home.env, PATH: join(home.home, "bin") + delimiter + home.env.PATH };
  expect(execFileSync("bash", ["-c", script], { env, encoding: "utf8" }).trim()).toBe("base");
});
