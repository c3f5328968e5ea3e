import { expect, test } from "vitest";
import { expectClean, lastResult, reasonsIn, sent, summariesIn, think } from "../support/autopilot.ts";
import { bulk } from "../support/transcript.ts";
import { scriptedHost } from "./host/index.ts";

const LOW = { env: { CLAUDE_CODE_AUTO_COMPACT_WINDOW: "100000" } };
const search = (pattern: string) => ({ tools: [{ name: "mcp__lagan__recall", input: { pattern } }] });

test("a long turn is folded in place of each summary, and a round with a lasting note stays", async () => {
  const { api, home, large, start } = await scriptedHost();
  const steps = Array.from({ length: 14 }, () => ({ ...think, tools: [large()] }));
  api.script = [{ tools: [{ name: "Noted", input: {} }] }, ...steps, search("big0 line 9 ")];
  const client = start({ ...LOW, tools: { Noted: (_, { attach }) => (attach("A RULE"), bulk("noted")) } });
  await client.send("Work.");
  expectClean(api);
  const last = sent(api.mainRequests.at(-1));
  expect(new Set(reasonsIn(home))).toEqual(new Set(["compaction"]));
  expect([last.match(/A RULE/g)?.length, last.includes("noted line 30")]).toEqual([1, true]);
  expect(lastResult(api)?.content).toContain("9:big0 line 9 ");
  expect(client.status).toMatch(/^Last cut/);

  const [, id] = /^(\w{12}) {2}log/m.exec((await client.send("/lagan list")).result)!;
  expect((await client.send(`/lagan recall ${id}`)).result).toMatch(/^\[lagan:\w{12} /);
});

test("what a summary replaces can be searched, except under the policy off", async () => {
  for (const [policy, reasons] of [
    ["auto", ["summary"]],
    ["off", []],
  ] as const) {
    const { api, home, start } = await scriptedHost({ options: { policy } });
    api.script = [{ text: "The key is under the mat." }, { text: "Yes." }];
    const client = start();
    for (const prompt of ["Where?", "Sure?", "/compact"]) await client.send(prompt);
    expect([summariesIn(api), reasonsIn(home)]).toEqual([1, reasons]);
    expect((await client.send("/lagan recall key is")).result.includes("under the mat")).toBe(
      policy === "auto",
    );
    expect((await home.json(["savings"])).cuts).toEqual([]);
  }
});

test("/lagan off stops the cuts of this session, and /lagan on starts them again", async () => {
  const { api, home, work, start } = await scriptedHost();
  api.script = work();
  const client = start();
  await client.send("Work.");
  for (const [command, reasons] of [
    ["off", []],
    ["on", ["cold"]],
  ] as const) {
    await client.send(`/lagan ${command}`);
    await client.wait(600_000);
    await client.send("Go on.");
    expect(reasonsIn(home)).toEqual(reasons);
  }
});

test.for([
  ["claude-opus-5-6", true, 1],
  ["claude-opus-5-6", false, 0],
  ["claude-sonnet-4-5", true, 0],
] as const)(
  "on %s, with a probe's pass %s, a turn gets %i cuts that pay",
  async ([model, openRound, cuts]) => {
    const { api, home, large, small, start } = await scriptedHost({ options: { maxContext: 30_000 } });
    const verdict = { v: 1, kind: "verdict", question: "mid-turn", verdict: "accepted", model, openRound };
    home.write(".lagan/probes.jsonl", `${JSON.stringify(verdict)}\n`);
    api.script = [{ ...think, tools: [large(), large()] }, ...small(8)];
    await start({ model }).send("Work.");
    expectClean(api);
    expect(reasonsIn(home)).toHaveLength(cuts);
  },
);
