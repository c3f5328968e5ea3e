// Conversations that do not simply grow.
import { expect, test } from "vitest";
import { cutsIn } from "../support/autopilot.ts";
import { scratchHome } from "../support/lagan.ts";
import { startProvider } from "../support/providers.ts";
import {
  Agent,
  cutSession,
  heavyTurn,
  last,
  proxied,
  running,
  startProxy,
  toolNamed,
} from "../support/proxied.ts";
import { bulk } from "../support/transcript.ts";
import type { SimulatedApi } from "../support/simulated-api/index.ts";

const done = () => ({ thinking: "Hm.", text: "Done." });
const statuses = (api: SimulatedApi, from: number) => api.requests.slice(from).map(({ status }) => status);

test("a fork does not take the dropped tools of a stranger with the same first prompt", async () => {
  const { api, agent, turn, proxy } = await proxied(["--optimize"]);
  await turn([running(2), done()], agent, "/review");
  await proxy.restart(["--optimize", "--drop-tools", "Read"]);
  await turn([running(2), done()], new Agent(proxy.url), "/review");
  await proxy.restart(["--optimize"]);
  const n = api.requests.length;
  await turn([{}], agent.fork());
  expect([statuses(api, n), last(api).body.tools.length]).toEqual([[200], 3]);
});

test("a fork that has inherited a cut does not take its parent's later ones", async () => {
  const { api, agent, turn, pause } = await cutSession(["--policy", "cold"]);
  await turn(heavyTurn());
  const fork = agent.fork();
  await pause(200_000);
  await turn([running(2), done()], fork, "continue");
  await pause(200_000);
  await turn([{}], agent, "continue");
  const n = api.requests.length;
  await turn([{}], fork);
  expect([statuses(api, n), cutsIn(last(api))]).toEqual([[200], 3]);
});

test("a rewind to before what was cut ends the saving", async () => {
  const bills = [];
  let said = 0;
  for (const flags of [[], ["--optimize"]]) {
    const { api, agent, turn, pause, home, proxy } = await proxied(flags);
    await turn([{ text: "Hello." }]);
    await turn(heavyTurn());
    await pause();
    await turn([{}]);
    agent.messages.length = 2;
    for (let i = 0; i < 6; i++) {
      await pause();
      await turn([running(2), {}]);
    }
    await proxy.settle();
    bills.push(api.billUsd());
    if (flags.length) {
      said = (await home.json(["savings"])).totals.savedUsd;
    }
  }
  expect(said).toBeCloseTo(bills[0]! - bills[1]!, 1);
});

test("where every call has the same id, a recall or a second run still arrives whole", async () => {
  const home = await scratchHome();
  const upstream = await startProvider("deepseek", ({ raw }) => ({
    usage: { input: Math.round(raw.length / 3), read: 0 },
  }));
  const proxy = await startProxy(home, upstream.url, ["--optimize"]);
  const agent = new Agent(proxy.url);
  let history: object[] = [{ role: "user", content: "Work." }];
  const round = (command: string, content: string) => [
    {
      role: "assistant",
      content: null,
      tool_calls: [
        {
          id: "call_0",
          type: "function",
          function: { name: "bash", arguments: JSON.stringify({ command }) },
        },
      ],
    },
    { role: "tool", tool_call_id: "call_0", content },
  ];
  const send = async (...more: object[]) => {
    history.push(...more);
    await agent.post(
      { model: "deepseek-v4-pro", tools: [toolNamed("bash")], messages: history },
      "/v1/chat/completions",
    );
    await proxy.settle();
    return JSON.parse(upstream.requests.at(-1)!.raw.toString()).messages;
  };
  await send();
  for (let i = 0; i < 9; i++) await send(...round(`./job ${i}`, bulk(`job${i}`, i < 3 ? 900 : 1)));
  proxy.advance(25 * 3_600_000);
  const cut = await send({ role: "assistant", content: "Done." }, { role: "user", content: "More." });
  const id = /lagan:(\w+)/.exec(cut[2].content)![1];
  const recalled = await send(...round(`lagan recall ${id}`, bulk("job0", 900)));
  expect(recalled.at(-1).content.slice(0, 100)).not.toContain("[lagan:");
  const rerun = await send(...round(`./job 2`, bulk("job2", 900)));
  expect(rerun.at(-1).content.slice(0, 100)).not.toContain("[lagan:");
  history = [{ role: "user", content: "A summary." }];
  await send(...round("ls", "a b"));
  expect(await proxy.said("finding")).not.toContainEqual(expect.stringContaining("shortened:"));
});

test("a cut whose first try met a 529 can still be taken back", async () => {
  const { api, agent, turn, pause } = await proxied(["--optimize"]);
  await turn(heavyTurn());
  await pause();
  agent.messages.push({ role: "user", content: "More." });
  api.script = [
    { error: { status: 529, type: "overloaded_error", message: "Busy." } },
    ...Array(4).fill({ error: { status: 400, type: "invalid_request_error", message: "No." } }),
  ];
  const n = api.requests.length;
  for (let i = 0; i < 3; i++) await agent.post();
  expect(api.requests.slice(n).map(cutsIn)).toContain(0);
});

test("a cut that was never billed is not counted", async () => {
  const { api, agent, turn, pause, home, proxy } = await proxied(["--optimize"]);
  await turn(heavyTurn());
  await pause();
  agent.messages.push({ role: "user", content: "More." });
  api.script = [{ error: { status: 529, type: "overloaded_error", message: "Busy." } }];
  await agent.post();
  agent.messages.pop();
  await turn([{}]);
  await proxy.settle();
  expect((await home.json(["savings"])).totals.cuts).toBe(1);
});

test("a cut outlasts a note that rides only on the newest message", async () => {
  const { api, agent, turn, pause } = await proxied(["--optimize"]);
  agent.fields.model = "claude-opus-5";
  const body = agent.body.bind(agent);
  agent.body = () => {
    const b = body();
    b.messages.at(-1).content.push({ type: "text", text: "<environment_details>now</environment_details>" });
    return b;
  };
  await turn(heavyTurn());
  await pause();
  const n = api.requests.length;
  await turn([running(2), running(2), done()]);
  expect(api.requests.slice(n).map(cutsIn)).toEqual([3, 3, 3]);
});

test("a compaction just after the proxy was bypassed is not refused", async () => {
  const { api, agent, turn, proxy } = await cutSession();
  const direct = agent.fork(agent.session);
  for (const m of direct.messages.slice(-3)) if (m.role === "assistant") m.content.shift();
  direct.url = api.url;
  await turn([running(2), done()], direct);
  direct.url = proxy.url;
  direct.messages.push({ role: "user", content: "Write a <summary>." });
  api.script = [{}];
  expect((await direct.post(direct.body(-2))).status).toBe(200);
});

test("nothing is cut if the shell was dropped and there is no other way to recall", async () => {
  const { api, turn, pause } = await proxied(["--optimize", "--drop-tools", "Bash"]);
  await turn(heavyTurn());
  await pause();
  await turn([{}]);
  expect(cutsIn(last(api))).toBe(0);
});

test("a proxy that only observes says so when a cut session comes to it", async () => {
  const { agent, proxy } = await cutSession();
  await proxy.restart([]);
  agent.messages.push({ role: "user", content: "More." });
  await agent.post();
  expect(await proxy.said("warning")).toEqual([expect.stringContaining("--optimize --policy off")]);
});
