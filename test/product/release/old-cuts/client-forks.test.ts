// Forks that 0.1.0 made of the made-up sessions of Codex, pi and opencode. They have pointers and no logs.
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { read, scratchHome } from "../../../support/lagan.ts";
import { OTHER_CLIENTS, outputOf, REPLY } from "../../../support/other-clients.ts";
import { pointerIds } from "../../../support/transcript.ts";
import { withFixture } from "./fixtures.ts";

test.for(OTHER_CLIENTS)("%s: a release's fork opens, recalls, and is folded", async (client) => {
  const home = await scratchHome();
  const folder = new URL(`../../../fixtures/old-cuts/${client}-fork`, import.meta.url);
  const name = readdirSync(folder).find((each) => each !== "home")!;
  const old = withFixture(home, `${client}-fork`, name);
  const file = home.write(`old/${name}`, old);
  expect((await home.json(["context", file])).totalTokens).toBe(Number(/"tokens":(\d+)/.exec(old)![1]));
  expect((await home.run(["recall", pointerIds(old)[2]!])).stdout).toBe(outputOf(2));

  const { forkPath } = await home.json(["trim", file, "--level", "max", "--out", home.cwd]);
  const fork = read(forkPath);
  expect(fork).toContain(REPLY);
  for (const round of [2, 11]) {
    const [, line] = new RegExp(`([0-9a-f]{8}) \\w+ \\./job ${round}\\b`).exec(fork)!;
    expect((await home.run(["recall", line!])).stdout).toContain(outputOf(round));
  }
});
