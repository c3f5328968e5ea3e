// The autopilot in the real Codex, pi and opencode, against mocks that bill and refuse as the providers do.
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { available, stage, type Name, type Seen, type Stage } from "../support/real-client/other-clients.ts";

/** In units of one input token, at the ratios that both providers' price lists have. */
const billOf = (requests: Seen[]) =>
  requests.reduce(
    (sum, { usage }) =>
      sum + (usage ? usage.input + 1.25 * usage.write + 0.1 * usage.read + 5 * usage.output : 0),
    0,
  );

function recallFirst(sent: string) {
  return {
    tools: [{ name: "lagan_recall", input: { id: /\[lagan:([0-9a-f]{12}) /.exec(sent)?.[1] ?? "none" } }],
  };
}

const longRun = (on: Stage) => [...on.reads(24), ...Array.from({ length: 30 }, () => on.shell("echo step"))];

test.runIf(available)("pi cuts a warm cache where that pays, recalls, and pays less", async () => {
  const bare = await stage("pi", "openai");
  await bare.turn("Study the files.", longRun(bare));

  const on = await stage("pi", "openai");
  await on.turn("Study the files.", [...longRun(on), recallFirst], { via: ["lagan", "run"] });

  const requests = on.seen().filter(({ isTitle }) => !isTitle);
  expect(requests.flatMap(({ error }) => error ?? [])).toEqual([]);
  const firstLine = readFileSync(join(on.home.cwd, "big1"), "utf8").split("\n")[0];
  expect(requests.at(-2)!.sent).not.toContain(firstLine);
  expect(requests.at(-1)!.sent).toContain(firstLine);
  expect(billOf(on.seen())).toBeLessThan(billOf(bare.seen()));
  expect((await on.json("savings")).totals.savedUsd).toBeGreaterThan(0);
  expect((await on.json("cost")).totals.requests).toBe(requests.length);
});

test.runIf(available).for<Name>(["pi", "opencode", "codex"])(
  "%s's own fork recalls by pattern what it inherited, also once the parent is deleted",
  async (name) => {
    const on = await stage(name, name === "codex" ? "openai" : "anthropic");
    const via = ["lagan", "run", "--max-context", "20k"];
    await on.turn("Study the files.", on.reads(12), { via });
    const [{ id: parent }] = (await on.json("sessions")).sessions;
    await on.turn("Go on.", [], { resume: parent, via });
    const line = "big1 line 100 of";
    expect(on.seen().at(-1)!.sent).not.toContain(line);

    const tool = name === "codex" ? { name: "recall", namespace: "mcp__lagan" } : { name: "lagan_recall" };
    const ask = { tools: [{ ...tool, input: { pattern: "^big1 line 100 " } }] };
    await on.turn("Look it up.", [ask], { fork: parent, via });
    expect(on.seen().findLast(({ isTitle }) => !isTitle)!.sent).toContain(line);

    const fork = (await on.json("sessions")).sessions.find(({ id }: { id: string }) => id !== parent).id;
    expect((await on.json("delete", "--session", parent, "--yes")).sharedWith).toEqual([fork]);
    expect(await on.succeed("lagan", "recall", "--session", fork, "--grep", line)).toContain(line);
  },
);

test.runIf(available).for<Name>(["codex", "pi", "opencode"])(
  "uninstall leaves %s's settings as they were",
  async (name) => {
    const on = await stage(name, "openai");
    const before = readFileSync(on.settings);
    await on.json("install", "--client", name);
    const { file } = await on.json("install", "--client", name);
    expect(readFileSync(file, "utf8").match(/Added by "lagan install"/g)).toHaveLength(1);
    if (name === "codex") expect(await on.succeed("codex", "mcp", "list")).toContain("lagan.js");

    await on.json("uninstall", "--client", name);
    expect(readFileSync(on.settings)).toEqual(before);
    expect(existsSync(dirname(file))).toBe(name === "codex");
  },
);
