// The autopilot in the real Codex, pi and opencode, against mocks that bill and refuse as the providers do.
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { available, stage, type Name, type Provider, type Seen, type Stage } from "./stage.ts";

/** In units of one input token, at the ratios that both providers' price lists have. */
const billOf = (requests: Seen[]) =>
  requests.reduce(
    (sum, { usage }) =>
      sum + (usage ? usage.input + 1.25 * usage.write + 0.1 * usage.read + 5 * usage.output : 0),
    0,
  );

function recallFirst(on: Stage) {
  return (sent: string) => {
    const input = { id: /\[lagan:([0-9a-f]{12}) /.exec(sent)?.[1] ?? "none" };
    const tool =
      on.client === "codex" ? { name: "recall", namespace: "mcp__lagan" } : { name: "lagan_recall" };
    return { tools: [{ ...tool, input }] };
  };
}

const longRun = (on: Stage) => [...on.reads(24), ...Array.from({ length: 30 }, () => on.shell("echo step"))];

test.runIf(available).for<[Name, Provider, "run" | "install"]>([
  ["pi", "anthropic", "install"],
  ["pi", "openai", "run"],
  ["opencode", "anthropic", "run"],
  ["opencode2", "openai", "install"],
])("%s on %s, by %s, cuts, recalls and pays less", { timeout: 300_000 }, async ([name, provider, how]) => {
  const bare = await stage(name, provider);
  await bare.turn("Study the files.", longRun(bare));

  const on = await stage(name, provider);
  if (how === "install") await on.succeed("lagan", "install", "--client", on.client);
  const via = how === "run" ? ["lagan", "run"] : [];
  await on.turn("Study the files.", [...longRun(on), recallFirst(on)], { via });

  const requests = on.seen().filter(({ isTitle }) => !isTitle);
  expect(requests.flatMap(({ error }) => error ?? [])).toEqual([]);
  const firstLine = readFileSync(join(on.home.cwd, "big1"), "utf8").split("\n")[0];
  expect(requests.at(-2)!.sent).not.toContain(firstLine);
  expect(requests.at(-1)!.sent).toContain(firstLine);
  expect(billOf(on.seen())).toBeLessThan(billOf(bare.seen()));
  expect((await on.json("savings")).totals.savedUsd).toBeGreaterThan(0);
  expect((await on.json("cost")).totals.requests).toBe(requests.length);
});

test.runIf(available).for<Name>(["pi", "opencode", "opencode2"])(
  "%s keeps its cuts in a later process, under run beside an installed copy, and with its store lost",
  async (name) => {
    const on = await stage(name, "anthropic", name === "pi" ? "claude-opus-5-6" : undefined);
    await on.succeed("lagan", "install", "--client", on.client, "--max-context", "20k");
    await on.turn("Study the files.", on.reads(12));
    const [{ id: resume }] = (await on.json("sessions")).sessions;
    await on.turn("Go on.", [], { resume });
    const cut = on.seen().at(-1)!;
    expect(cut.sent).toContain("[lagan:");

    if (name !== "pi") rmSync(join(on.home.home, ".lagan", "packs"), { recursive: true });
    await on.turn("And on.", [recallFirst(on)], { resume, via: ["lagan", "run"] });
    const [later, recalled] = on.seen().slice(-2);
    expect(on.seen().flatMap(({ error }) => error ?? [])).toEqual([]);
    expect(later!.usage!.read).toBeGreaterThan(0.9 * (cut.usage!.read + cut.usage!.write));
    expect(recalled!.sent).toContain(readFileSync(join(on.home.cwd, "big1"), "utf8").split("\n")[0]);
  },
);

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

test.runIf(available).for<Name>(["pi", "opencode", "opencode2"])(
  "%s writes a pointer from its window only when the call is repeated",
  async (name) => {
    const on = await stage(name, "anthropic");
    const pointer = "[lagan:4e39b4c0aa11 Read a.ts, 847 lines]";
    writeFileSync(join(on.home.cwd, "held"), `${pointer}\n`);
    const append = (file: string, text = pointer) => on.shell(`echo '${text}' >> ${file}`);
    const script = [
      on.shell("cat held"),
      append("once"),
      append("twice"),
      append("twice"),
      append("held"),
      append("example", "[lagan:0123456789ab a.ts, 9 lines]"),
    ];
    await on.turn("Take notes.", script, { via: ["lagan", "run"] });

    expect(
      on
        .seen()
        .at(-1)!
        .sent.match(/repeat the same call/g),
    ).toHaveLength(2);
    const textOf = (file: string) => readFileSync(join(on.home.cwd, file), "utf8");
    expect(existsSync(join(on.home.cwd, "once"))).toBe(false);
    expect([textOf("twice"), textOf("held")]).toEqual([`${pointer}\n`, `${pointer}\n${pointer}\n`]);
    expect(textOf("example")).toContain("0123456789ab");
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
