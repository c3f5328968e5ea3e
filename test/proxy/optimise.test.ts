import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { SimulatedApi } from "../support/simulated-api/index.ts";
import { expectAppendOnly, expectClean, cutsIn } from "../support/autopilot.ts";
import { scratchHome } from "../support/lagan.ts";
import { startProvider } from "../support/providers.ts";
import {
  Agent,
  cutSession,
  heavyTurn,
  last,
  plainMessages,
  proxied,
  running,
  shareProgramCopy,
  startProxy,
  toolNamed,
} from "../support/proxied.ts";
import { bulk } from "../support/transcript.ts";
import { sentOfType } from "../support/wire.ts";

type Request = SimulatedApi["requests"][number];

const markersIn = ({ raw }: Request) => raw.toString().match(/"cache_control":\{[^}]*\}/g) ?? [];
const idsIn = ({ raw }: Request) =>
  [...raw.toString().matchAll(/\[lagan:([0-9a-f]{12})/g)].map(([, id]) => id!);

function expectToRepeat(earlier: Request, later: Request) {
  const before = plainMessages(earlier);
  expect(plainMessages(later).slice(0, before.length)).toEqual(before);
}

shareProgramCopy();

describe("a cut", () => {
  test("drops the thinking after it for good, keeps new thinking, and recalls byte for byte", async () => {
    const { api, agent, home, turn, proxy } = await cutSession();
    const [before, cut] = api.requests.slice(-3);
    expect(cut!.promptTokens).toBeLessThan(before!.promptTokens! / 3);
    expect(sentOfType(cut!, "thinking")).toHaveLength(1);
    await turn([{}]);
    expect(sentOfType(last(api), "thinking")).toHaveLength(3);
    expectClean(api);
    expectAppendOnly(api.requests.slice(-3));
    const { stdout } = await home.run(["recall", idsIn(cut!)[0]!]);
    expect(stdout).toBe(agent.messages[2].content[0].content);
    expect(await proxy.said("cut")).toHaveLength(1);
    expect((await home.json(["savings"])).cuts).toMatchObject([{ kind: "proxy", reason: "cold" }]);
  });

  test("is the only change in 40 growing requests, with a restart in the middle", async () => {
    const { api, turn, proxy, home } = await proxied(["--optimize", "--max-context", "60k"]);
    for (let i = 0; i < 10; i++) {
      if (i === 5 || i === 8) await proxy.restart();
      await turn([running(300), running(200), running(2), { thinking: "Hm.", text: "Done." }]);
    }
    expectClean(api);
    const changed = api.requests.slice(1).filter((request, i) => {
      const before = plainMessages(api.requests[i]!);
      return plainMessages(request).slice(0, before.length).join() !== before.join();
    });
    await proxy.settle();
    const { cuts } = await home.json(["savings"]);
    expect(cuts.length).toBeGreaterThan(0);
    expect(changed.map(({ promptTokens }) => promptTokens)).toEqual(
      cuts.map((cut: { windowAfter: number }) => cut.windowAfter),
    );
  });

  test("is repeated on retries, side calls, token counts and forks, across a restart", async () => {
    const { api, agent, turn, proxy } = await cutSession();
    const cut = last(api);
    await proxy.restart();
    await agent.post(agent.bodies.at(-1));
    expect(last(api).raw.equals(cut.raw)).toBe(true);

    const aside = agent.fork(agent.session);
    aside.messages.push({ role: "user", content: "By the way?" });
    await aside.post(aside.body(-2));
    expectToRepeat(cut, last(api));
    aside.session = undefined;
    await aside.post({ ...aside.body(), max_tokens: undefined }, "/v1/messages/count_tokens");
    expectToRepeat(cut, last(api));

    const fork = agent.fork();
    for (const who of [fork, agent, fork]) {
      await turn([running(2), {}], who);
      expectToRepeat(cut, api.requests.at(-2)!);
      expect(api.requests.at(-2)!.usage!.cache_read_input_tokens).toBeGreaterThanOrEqual(cut.promptTokens!);
      await proxy.restart();
    }
    expectClean(api);
  });

  test("leaves alone a fork that parted before it, and has thought since", async () => {
    const { api, agent, turn, pause } = await proxied(["--optimize", "--policy", "cold"]);
    await turn(heavyTurn());
    const sibling = agent.fork();
    await pause(200_000);
    await turn([running(2), {}], sibling);
    await pause(200_000);
    await turn([{}]);
    expect(cutsIn(last(api))).toBeGreaterThan(0);
    await turn([{}], sibling);
    expect(cutsIn(last(api))).toBe(0);
    expectClean(api);
  });

  test("outlasts a rewind to before its prompt, and the client clearing a result", async () => {
    const { api, agent, turn, proxy } = await cutSession();
    agent.messages.length -= 4;
    await turn([running(2), {}]);
    const rewound = last(api);
    expect(cutsIn(rewound)).toBe(3);
    await proxy.restart();
    await turn([{}]);
    expectToRepeat(rewound, last(api));
    expectClean(api);
    agent.messages[2].content[1].content = "[Old tool result content cleared]";
    await turn([{}]);
    expect(cutsIn(last(api))).toBe(2);
  });

  test("keeps what rides in a result, and never touches a result that loaded a tool", async () => {
    const attachment = "\n\n<system-reminder>\nThe user sent a new message: use tabs 😀\n</system-reminder>";
    const reference = [
      { type: "tool_reference", tool_name: "Late" },
      { type: "text", text: bulk("loaded", 200) },
    ];
    const { api, home } = await cutSession([], (agent) => {
      const { output } = agent;
      let count = 0;
      agent.fields.tools.push({ ...toolNamed("Late"), defer_loading: true });
      agent.output = (command) =>
        ++count === 4 ? reference : output(command) + (count === 1 ? attachment : "");
    });
    const results = sentOfType(last(api), "tool_result");
    expect(results[0]!.content).toMatch(/^\[lagan:.*\) It ended:(?:\n> .*)+\n\n<system/);
    expect((results[0]!.content as string).endsWith(attachment)).toBe(true);
    expect(results[3]!.content).toEqual(reference);
    expect((await home.run(["recall", idsIn(last(api))[0]!])).stdout).not.toContain("tabs");
    expectClean(api);
  });

  test("changes no other byte, however the body is spelled", async () => {
    const odd = '{"b":1.0,"2":9007199254740993,"a":"\\u00e9"}';
    const { api, agent, turn, pause } = await proxied(["--optimize", "--no-fold"]);
    // With all four markers taken, the proxy adds none. Whether it would depends on the length of the made-up commands,
    // whose numbers run on from earlier tests.
    agent.system.push("Two.", "Three.");
    const post = agent.post.bind(agent);
    agent.post = (body = agent.body()) =>
      post(
        JSON.stringify({ ...body, invented: "ODD" }, undefined, 1)
          .replace(/"ODD"/, odd)
          .replaceAll(/"input": \{/g, `$&"odd":${odd},`),
      );
    agent.fields.thinking = { type: "adaptive", display: "omitted" };
    await turn(heavyTurn().map(({ tools }, i) => ({ tools, thinking: i === 0 ? "" : undefined })));
    expect(api.requests.map(({ raw }) => raw.toString())).toEqual(agent.bodies);
    await pause();
    await turn([{}]);
    const strip = (text: string) => text.replaceAll(/"content": "(?:\[lagan:|\.\/job)[^\n]*/g, "");
    expect(cutsIn(last(api))).toBe(3);
    expect(strip(last(api).raw.toString())).toBe(strip(agent.bodies.at(-1)!));
  });

  test("inside a turn is made only on request, and leaves no thinking if it takes the open round's", async () => {
    const long = () => [
      ...heavyTurn().slice(0, -1),
      ...Array.from({ length: 6 }, () => running(2)),
      { tools: running(2).tools },
      running(2),
      {},
    ];
    for (const flags of [[], ["--mid-turn"], ["--mid-turn", "--no-fold"]]) {
      const { api, turn } = await proxied(["--optimize", "--max-context", "20k", ...flags]);
      await turn(long());
      const first = api.requests.findIndex((request) => cutsIn(request) > 0);
      expect(first).toBe(flags.length > 0 ? 6 : -1);
      if (first >= 0) expect(sentOfType(api.requests[first]!, "thinking")).toEqual([]);
      expectClean(api);
    }
  });

  test("is not taken for free in a session that the proxy has only just met", async () => {
    const { api, agent, turn, proxy } = await proxied(["--optimize", "--policy", "cold"]);
    agent.url = api.url;
    await turn(heavyTurn());
    agent.url = proxy.url;
    await turn([{}]);
    expectAppendOnly(api.requests);
  });
});

describe("markers", () => {
  const opening = `Read this first.\n${bulk("brief", 400)}`;

  test("a spare one keeps the stretch before the first cuttable block, with the client's own fields", async () => {
    const { api, agent, turn } = await proxied(["--optimize", "--no-fold", "--max-context", "30k"]);
    agent.marker = { type: "ephemeral", ttl: "1h", scope: "own" };
    await turn(heavyTurn(), agent, opening);
    await turn([{}]);
    expect(cutsIn(last(api))).toBe(3);
    expect(last(api).usage!.cache_read_input_tokens).toBeGreaterThan(api.requests[0]!.promptTokens!);
    expect(markersIn(last(api))).toEqual(Array(3).fill(`"cache_control":${JSON.stringify(agent.marker)}`));
    expectClean(api);
  });

  test("lifetimes stay in order as the client changes them, and there is never a fifth", async () => {
    const { api, agent, turn } = await proxied(["--optimize", "--no-fold", "--policy", "cold"]);
    agent.marker = { type: "ephemeral", ttl: "1h" };
    await turn(heavyTurn(), agent, opening);
    agent.messages.push({ role: "user", content: "More." });
    const mixed = agent.body();
    mixed.messages.at(-1).content[0].cache_control = { type: "ephemeral" };
    await agent.post(mixed);
    expect(markersIn(last(api)).map((marker) => marker.includes("1h"))).toEqual([false, false, true]);
    for (const { content } of agent.messages) if (content[0].type === "thinking") content.shift();
    agent.system.push("Two.");
    for (const body of [
      { ...agent.body(), cache_control: agent.marker },
      (agent.system.push("Three."), agent.body()),
    ]) {
      await agent.post(body);
      expect(last(api).raw.toString()).toBe(agent.bodies.at(-1));
    }
    expectClean(api);
  });
});

describe("faults", () => {
  test("a store that cannot be written keeps the earlier cuts and adds none", async () => {
    const { api, turn, pause, home, proxy } = await cutSession();
    await turn(heavyTurn());
    const before = last(api);
    rmSync(join(home.store, "packs"), { recursive: true });
    writeFileSync(join(home.store, "packs"), "");
    await pause();
    await turn([{}]);
    expectToRepeat(before, last(api));
    expectClean(api);
    expect(await proxy.said("warning")).toEqual(
      ["cannot be recalled", "nothing new is cut"].map((what) => expect.stringMatching(`${what}.*packs`)),
    );
  });

  test("a new cut that is refused is taken back unseen, and the earlier ones stay", async () => {
    const { api, turn, pause, home, proxy } = await cutSession();
    await turn(heavyTurn());
    const before = last(api);
    await pause();
    await turn([{ error: { status: 400, type: "invalid_request_error", message: "No." } }, {}]);
    expect(api.requests.slice(-2).map(cutsIn)).toEqual([11, 3]);
    await proxy.restart(["--optimize", "--policy", "off"]);
    await turn([{}]);
    expectToRepeat(before, last(api));
    await proxy.settle();
    expect(await home.json(["savings"])).toMatchObject({ totals: { cuts: 1 }, unjoined: 0 });
  });

  test("a 400 of the client's own reaches it", async () => {
    const { agent } = await cutSession();
    const { status, reply } = await agent.post({ ...agent.body(), thinking: { type: "disabled" } });
    expect([status, reply.error.message]).toEqual([400, expect.stringContaining("not supported")]);
  });

  test("thinking made while the proxy was bypassed is left out, and the client sees no error", async () => {
    const { api, agent, turn, proxy } = await cutSession();
    const direct = agent.fork(agent.session);
    for (const message of direct.messages.slice(-3))
      if (message.role === "assistant") message.content.shift();
    direct.url = api.url;
    await turn([running(2), { thinking: "Hm.", text: "Done." }], direct);
    direct.url = proxy.url;
    await turn([running(2), {}], direct);
    expect(api.requests.slice(-3).map(({ status }) => status)).toEqual([400, 200, 200]);
    expect(cutsIn(last(api))).toBe(3);
    expect((await proxy.said("cut")).at(-1)).toContain("refused thinking");
  });
});

describe("--filter", () => {
  const looking = (...names: string[]) => ({
    tools: names.map((name) => ({ name: "Bash", input: { command: `cat ${name} 200` } })),
  });
  const script = () => [looking("a", "b"), running(2), looking("c"), running(50), running(2), running(2), {}];

  test("sends a batch in full once, behind the last marker, and saves what `savings` says", async () => {
    const bills = [];
    for (const flags of [[], ["--filter"]]) {
      const { api, agent, turn, proxy, home } = await proxied(flags);
      agent.fields.model = "claude-opus-5";
      agent.marker = { type: "ephemeral", ttl: "1h" };
      await turn(script());
      await proxy.settle();
      bills.push(api.billUsd());
      expectClean(api);
      if (flags.length === 0) continue;
      expect(api.requests.map(cutsIn)).toEqual([0, 0, 2, 2, 3, 3, 3]);
      expect(api.requests.map(({ usage }) => usage!.input_tokens > 1000)).toEqual([
        false,
        true,
        false,
        true,
        false,
        false,
        false,
      ]);
      expect(api.requests.flatMap(markersIn).every((marker) => marker.includes("1h"))).toBe(true);
      expect((await home.run(["recall", idsIn(last(api))[1]!])).stdout).toBe(agent.output("cat b 200"));
      const { totals } = await home.json(["savings"]);
      const saved = 100 * (1 - bills[1]! / bills[0]!);
      expect(saved).toBeGreaterThan(10);
      expect(Math.abs(totals.savedPercent - saved)).toBeLessThan(3);
    }
  });

  test("stays off on a model that binds thinking, and says why", async () => {
    const { api, agent, turn, proxy } = await proxied(["--filter"]);
    await turn(script());
    expect(api.requests.map(({ raw }) => raw.toString())).toEqual(agent.bodies);
    expect(await proxy.said("warning")).toEqual([
      expect.stringMatching(/stays off for claude-opus-5-6: its thinking/),
    ]);
  });
});

describe("--drop-tools", () => {
  const names = ({ body }: Request) => body.tools!.map(({ name }) => name);

  test("holds from a conversation's first request, in its forks too, and never starts later", async () => {
    const { api, agent, turn, proxy, home } = await proxied(["--drop-tools", "Workflow,Read"]);
    const older = new Agent(api.url);
    await turn([running(2), {}], older);
    older.url = proxy.url;
    await turn([{}], older);
    expect(names(last(api))).toEqual(["Bash", "Read", "Workflow"]);

    await turn([running(2), { thinking: "Hm.", text: "Done." }]);
    await proxy.restart(["--optimize"]);
    await turn([{}], agent.fork());
    await turn([{}]);
    expect(api.requests.slice(-4).map(names)).toEqual(Array(4).fill(["Bash"]));
    expect(last(api).body.system).toEqual(api.requests[0]!.body.system);
    expectClean(api);
    agent.messages = [];
    await turn([{}], agent, "A summary.");
    expect(names(last(api))).toEqual(["Bash"]);
    await proxy.settle();
    expect((await home.json(["savings"])).totals.savedUsd).toBeGreaterThan(0);
  });

  test("keeps a deferred tool, and sends one that the history refers to as deferred", async () => {
    const { api, agent, turn } = await proxied(["--drop-tools", "Late,Read"]);
    agent.fields.tools.push({ ...toolNamed("Late"), defer_loading: true });
    agent.output = () => [{ type: "tool_reference", tool_name: "Read" }];
    await turn([running(1), {}]);
    expectAppendOnly(api.requests);
    expect(api.requests.map(names)).toEqual([
      ["Bash", "Workflow", "Late"],
      ["Bash", "Read", "Workflow", "Late"],
    ]);
    expectClean(api);
  });
});

describe("other providers", () => {
  const chat = (i: number, output: string) => [
    {
      role: "assistant",
      content: null,
      reasoning_content: "Hm.",
      tool_calls: [
        { id: `c${i}`, type: "function", function: { name: "bash", arguments: `{"command":"./job ${i}"}` } },
      ],
    },
    { role: "tool", tool_call_id: `c${i}`, content: output },
  ];
  const responses = (i: number, output: string) => [
    { type: "reasoning", summary: [], encrypted_content: "Hm." },
    { type: "function_call", call_id: `c${i}`, name: "exec_command", arguments: `{"cmd":"./job ${i}"}` },
    { type: "function_call_output", call_id: `c${i}`, output: [{ type: "input_text", text: output }] },
  ];
  const messages = (i: number, output: string) => [
    {
      role: "assistant",
      content: [{ type: "tool_use", id: `c${i}`, name: "Bash", input: { command: `./job ${i}` } }],
    },
    { role: "user", content: [{ type: "tool_result", tool_use_id: `c${i}`, content: output }] },
  ];

  test.each([
    ["deepseek", "/v1/chat/completions", "deepseek-v4-pro", chat, 25],
    ["responses", "/v1/responses", "gpt-5.5", responses, 25],
    ["bedrock", "/model/us.anthropic.claude-opus-5-6/invoke", undefined, messages, 2],
    [
      "vertex",
      "/v1/projects/p/locations/l/publishers/anthropic/models/claude-opus-5-6:rawPredict",
      undefined,
      messages,
      2,
    ],
  ] as const)(
    "%s is cut once its cache is cold, and each call that stays keeps its reasoning",
    async (provider, path, model, round, coldHours) => {
      const home = await scratchHome();
      let before = 0;
      const upstream = await startProvider(provider, ({ raw }) => {
        const tokens = Math.round(raw.length / 3);
        const read = before;
        before = tokens;
        return {
          usage: {
            input: 0,
            read: Math.min(read, tokens),
            [model ? "input" : "write5m"]: Math.max(0, tokens - read),
          },
        };
      });
      const proxy = await startProxy(home, upstream.url, ["--optimize", "--policy", "cold"]);
      const agent = Object.assign(new Agent(proxy.url), { session: undefined });
      const history: object[] = [{ role: "user", content: "Work." }];
      const send = async (...more: object[]) => {
        history.push(...more);
        await agent.post({ model, [provider === "responses" ? "input" : "messages"]: history }, path);
        await proxy.settle();
        return upstream.requests.at(-1)!.raw.toString();
      };
      const next = [
        { role: "assistant", content: "Done." },
        { role: "user", content: "More." },
      ];
      await send();
      for (let i = 0; i < 9; i++) await send(...round(i, bulk(`job${i}`, i < 3 ? 900 : 1)));
      // Ten minutes end Anthropic's cache, but not an automatic one.
      proxy.advance(model ? 600_000 : 0);
      expect(await send(...next)).toBe(agent.bodies.at(-1));
      proxy.advance(coldHours * 3_600_000);
      const cut = await send(...next);
      expect(cut.match(/\[lagan:\w{12} (?!log |end\])|\\n[0-9a-f]{8} /g)).toHaveLength(4);
      expect(cut).toContain(" end]");
      expect(cut.match(/Hm\./g)?.length).toBe(model && cut.match(/"arguments"/g)!.length);
      expect((await send(...next)).startsWith(cut.slice(0, -2))).toBe(true);
      expect((await home.run(["recall", /lagan:(\w+)/.exec(cut)![1]!])).stdout).toBe(bulk("job0", 900));
      expect((await home.json(["cost"])).totals).toMatchObject({ requests: 13, unpricedRequests: 0 });
      expect((await home.json(["savings"])).totals.cuts).toBe(1);
    },
  );

  test.each([
    [
      "anthropic",
      "/v1/messages",
      {
        thread: { type: "continue", previous_message_id: "r0" },
        messages: messages(1, bulk("x", 900)).slice(1),
      },
    ],
    [
      "responses",
      "/v1/responses",
      { previous_response_id: "r0", input: responses(1, bulk("x", 900)).slice(2) },
    ],
  ] as const)(
    "a continuation in %s passes untouched, raises nothing, and stays in its session",
    async (provider, path, rest) => {
      const home = await scratchHome();
      const upstream = await startProvider(provider, [{ id: "r0" }]);
      const proxy = await startProxy(home, upstream.url, [
        "--optimize",
        "--filter",
        "--max-context",
        "1",
        "--mid-turn",
      ]);
      const agent = Object.assign(new Agent(proxy.url), { session: undefined });
      await agent.post(
        {
          model: "claude-opus-5",
          tools: [toolNamed("Bash")],
          [provider === "responses" ? "input" : "messages"]: [{ role: "user", content: "Hi." }],
        },
        path,
      );
      await agent.post({ model: "claude-opus-5", ...rest }, path);
      expect(upstream.requests.map(({ raw }) => raw.toString())).toEqual(agent.bodies);
      expect(await proxy.said("finding")).toEqual([]);
      expect((await home.json(["cost", "--by", "session"])).rows).toMatchObject([{ requests: 2 }]);
    },
  );
});
