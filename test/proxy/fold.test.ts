import { expect, test } from "vitest";
import { expectAppendOnly, expectClean, sent } from "../support/autopilot.ts";
import { last, proxied, running } from "../support/proxied.ts";
import { sentOfType } from "../support/wire.ts";

const longTurn = (steps: number, lines = 60) => [
  ...Array.from({ length: steps }, (_, i) => ({
    ...running(lines, 2),
    ...(i % 7 === 0 && { text: `Said ${i}.` }),
  })),
  { text: "Done." },
];
const LOW = { env: { CLAUDE_CODE_AUTO_COMPACT_WINDOW: "100000" } };

test("folds stay the same bytes over a restart and a second fold, around the client's system messages", async () => {
  const { api, agent, home, turn, pause, proxy } = await proxied(["--optimize"]);
  await turn(longTurn(30));
  const note = (content: string) => ({ role: "system", content });
  agent.messages.splice(9, 0, note("A standing note."));
  agent.messages.splice(5, 0, note("The user hasn't heard from you in a while."));
  // The first response's thinking was bound to a history without these.
  agent.messages[1].content.shift();
  agent.messages.splice(1, 0, note("The environment."));
  await pause();
  await turn(longTurn(2));
  const log = /\[lagan:(\w+) log .*?\[lagan:\1 end\]/.exec(sent(last(api)))![0];
  await proxy.restart();
  await turn(longTurn(30));
  expectAppendOnly(api.requests.slice(-33));
  await pause();
  await turn([{}]);

  expectClean(api);
  const said = [0, 7, 14, 21, 28].map((i) => `Said ${i}`);
  expect(sent(last(api)).match(/Said \d+|A standing note|hasn't heard/g)).toEqual([
    ...said.toSpliced(1, 0, "A standing note"),
    "Said 0",
    ...said,
  ]);
  expect(sent(last(api))).toContain(log);
  expect(sentOfType(last(api), "tool_use").length).toBeLessThanOrEqual(40);
  const id = /([0-9a-f]{8}) Bash \S+ 60/.exec(log)![1]!;
  expect((await home.run(["recall", id])).stdout).toContain(agent.messages[5].content[0].content);
  await proxy.settle();
  expect((await home.json(["context", "--latest"])).totalTokens).toBe(last(api).promptTokens);
});

test("before the client would summarise, a turn is folded, and the open round stays whole", async () => {
  const { api, agent, turn } = await proxied(["--optimize"], {}, LOW);
  await turn(longTurn(40, 300));
  expectClean(api);
  expect(Math.max(...api.requests.map(({ promptTokens }) => promptTokens!))).toBeLessThan(60_000);
  const results = api.requests.slice(1).map((request) => sentOfType(request, "tool_result").at(-2)!.content);
  expect(results).toEqual(agent.messages.flatMap(({ content }) => content[0].content ?? []));
});

test("after the API refuses a cut inside a turn, the proxy says so once and cuts at prompts", async () => {
  const { api, turn, proxy } = await proxied(["--optimize"], { strictOpenRound: true }, LOW);
  await turn(longTurn(20, 300));
  await turn([{}]);
  expect(api.requests.filter(({ status }) => status === 400)).toHaveLength(1);
  expect((await proxy.said("cut")).filter((text) => text.includes("only at prompts"))).toHaveLength(1);
  expect(sent(last(api))).toMatch(/\[lagan:\w+ log /);
});
