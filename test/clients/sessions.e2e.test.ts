// Sessions that the real Codex, pi and opencode wrote: their totals, and the forks that lagan makes of them.
import { copyFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bulk } from "../support/transcript.ts";
import {
  available,
  stage,
  type Name,
  type Provider,
  type Stage,
} from "../support/real-client/other-clients.ts";

const CASES: [Name, Provider][] = [
  ["codex", "openai"],
  ["pi", "anthropic"],
  ["pi", "openai"],
  ["opencode", "anthropic"],
  ["opencode2", "openai"],
];

async function expectBilledTotals(on: Stage) {
  const billed = on.seen().flatMap(({ usage, isTitle }) => (usage && !isTitle ? usage : []));
  const sum = (key: keyof (typeof billed)[0]) => billed.reduce((total, usage) => total + usage[key], 0);
  const { totals } = await on.json("cost");
  expect(totals).toMatchObject({
    inputTokens: sum("input"),
    cacheReadTokens: sum("read"),
    cacheWriteTokens: sum("write"),
    outputTokens: sum("output"),
  });
}

async function expectBackupToAddNothing(on: Stage) {
  const paths = async () => (await on.json("sessions")).sessions.map(({ path }: any) => path);
  const before = await paths();
  const stem = join(on.home.home, ".local/share/opencode/opencode");
  for (const end of [".db", ".db-wal"])
    if (existsSync(stem + end)) copyFileSync(stem + end, `${stem}_backup${end}`);
  expect(await paths()).toEqual(before);
}

test.runIf(available).for(CASES)(
  "%s on %s resumes a trim and a branch, and no request counts twice",
  async ([name, provider]) => {
    const on = await stage(name, provider);
    await on.turn("Study the files.", [...on.reads(18), { text: "I have studied them." }]);
    const [{ id }] = (await on.json("sessions")).sessions;
    await on.turn(
      "Now check.",
      [...Array.from({ length: 5 }, () => on.shell("true")), { text: "All is well." }],
      { resume: id },
    );
    const whole = on.seen().at(-1)!;
    const { input, read, write } = whole.usage!;
    const context = await on.json("context", id);
    expect(context.totalTokens).toBe(input + read + write);
    expect(context.parts.reduce((sum: number, part: any) => sum + part.tokens, 0)).toBe(context.totalTokens);

    const trimmed = await on.json("trim", "--client", on.client);
    await on.turn("Go on.", [], { resume: trimmed.forkId });
    const { sent } = on.seen().at(-1)!;
    expect(sent.length).toBeLessThan(whole.sent.length / 2);
    for (const words of ["Study the files.", "I have studied them.", "Now check.", "All is well."])
      expect(sent).toContain(words);
    expect(sent).toMatch(/\[lagan:\w+ log .* cat big2\b/);
    expect(await on.succeed("lagan", "recall", trimmed.cuts[0].id)).toContain(
      readFileSync(join(on.home.cwd, "big1"), "utf8").trim(),
    );

    await on.json("snapshot", "study", id, "--at", "1");
    const { branches } = await on.json("branch", "study", "--focus", "Only the tests.");
    await on.turn("Begin.", [], { resume: branches[0].forkId });
    expect(on.seen().at(-1)!.sent).toMatch(/I have studied them.*Only the tests.*Begin/);
    expect(on.seen().at(-1)!.sent).not.toContain("Now check.");

    await on.turn("Another way.", [], { fork: id });
    expect(on.seen().flatMap(({ error }) => error ?? [])).toEqual([]);
    if (on.client === "opencode") await expectBackupToAddNothing(on);
    await expectBilledTotals(on);
  },
);

test.runIf(available).for<Name>(["codex", "pi", "opencode", "opencode2"])(
  "%s's compactions and subagents are counted",
  async (name) => {
    const on = await (name === "codex" ? stage(name, "openai", "gpt-6.3-astra") : stage(name, "anthropic"));
    const task = { description: "Look", prompt: "Look around.", subagent_type: "general", agent: "general" };
    const subagent = {
      codex: [
        {
          tools: [
            {
              name: "spawn_agent",
              namespace: "collaboration",
              input: { task_name: "look", message: "Look around." },
            },
          ],
        },
        on.shell("sleep 2"),
        on.shell("sleep 2"),
      ],
      pi: [],
      opencode: [{ tools: [{ name: "task", input: task }] }],
      opencode2: [{ tools: [{ name: "subagent", input: task }] }],
    }[name];
    await on.turn("Delegate.", subagent);
    const [{ id }] = (await on.json("sessions")).sessions;
    on.summariseAt(20_000);
    await on.turn("Study the files.", on.reads(14), { resume: id });

    await expectBilledTotals(on);
    const agents = (await on.json("cost", "--by", "agent")).rows.map((row: any) => row.key);
    expect(agents).toContain("compaction");
    expect(agents).toHaveLength(name === "pi" ? 2 : 3);
    expect((await on.json("sessions")).sessions).toHaveLength(1);
  },
);

test.runIf(available).for<[Name, Provider, string]>([
  ["codex", "openai", "gpt-6.3-astra"],
  ["codex", "openai", "gpt-5.5"],
  ["opencode", "openai", "gpt-5.5"],
  ["opencode2", "anthropic", "claude-sonnet-4-6"],
])("%s on %s sends every log of a fork whole (%s)", async ([name, provider, model]) => {
  const on = await stage(name, provider, model);
  // More words than one log may hold, after a call that fails. In opencode 2 its error can carry no log.
  const words = Array.from({ length: 9 }, (_, i) => bulk(`words${i}`, 200));
  const talk = on.reads(words.length, 60).map((reply, i) => ({ ...reply, text: words[i] }));
  const failing =
    on.client === "codex"
      ? on.shell("false")
      : { tools: [{ name: "read", input: { filePath: "gone", path: "gone" } }] };
  await on.turn("Study the files.", [failing, ...talk, { text: "I have studied them." }]);
  const { forkId } = await on.json("trim", "--client", on.client, "--level", "max");
  await on.turn("Go on.", [], { resume: forkId });

  const { sent, error } = on.seen().at(-1)!;
  expect(error).toBeUndefined();
  expect(sent.match(/\[lagan:\w+ end\]/g)!.length).toBeGreaterThan(1);
  for (const each of words) expect(sent).toContain(JSON.stringify(each).slice(1, -1));
  expect(sent).toMatch(/\\n[0-9a-f]{8} \w+ cat big2\\n/);
});
