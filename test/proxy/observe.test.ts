import { appendFileSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { inflateRawSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { expectPartsToAddUp, filesUnder, partAt, scratchHome, type Home } from "../support/lagan.ts";
import { startProvider, startServer } from "../support/providers.ts";
import { Agent, heavyTurn, proxied, running, startProxy, toolNamed } from "../support/proxied.ts";
import { bulk } from "../support/transcript.ts";

type Scene = Awaited<ReturnType<typeof proxied>>;

const recordingOf = (home: Home, agent: Agent) => join(home.store, "recordings", `${agent.session}.wire`);
const rawOf = async (home: Home, agent: Agent, number: number) =>
  (await home.run(["context", agent.session!, "--request", String(number), "--raw"])).stdout;

/** All that the store holds, with the recordings' pieces inflated. */
function everything(home: Home) {
  const stored = filesUnder(home.store)
    .map((file) => readFileSync(file, "latin1"))
    .join();
  return (
    stored +
    [...stored.matchAll(/"deflated":"([^"]*)"/g)]
      .map(([, data]) => inflateRawSync(Buffer.from(data!, "base64")).toString())
      .join()
  );
}

describe("recording", () => {
  test("each request comes back byte for byte, across a restart and a torn line, in little space", async () => {
    const { home, api, agent, turn, proxy } = await proxied();
    await turn(heavyTurn());
    await proxy.settle();
    appendFileSync(recordingOf(home, agent), '{"piece":"torn","defl');
    await proxy.restart();
    await turn(heavyTurn());
    await agent.post(`${JSON.stringify(agent.body(), undefined, "\t")}\r\n`);
    await agent.post('{"messages":[{"role":');
    await proxy.settle();
    expect(api.requests.map(({ raw }) => raw.toString())).toEqual(agent.bodies);
    for (const number of [1, 9, 10, 18, 19, 20])
      expect(await rawOf(home, agent, number)).toBe(agent.bodies[number - 1]);
    const { size, mode } = statSync(recordingOf(home, agent));
    expect(size).toBeLessThan(agent.bodies[17]!.length);
    expect(mode & 0o077).toBe(0);
    expect(everything(home).match(/rules line 300 /g)).toHaveLength(2);
  });

  test("no credential is kept, from a header, the query or the body", async () => {
    const { home, agent, proxy } = await proxied();
    agent.messages.push({ role: "user", content: "Hello there." });
    const body = { ...agent.body(), mcp_servers: [{ name: "a", authorization_token: "secret-in-body" }] };
    await agent.post(body, "/v1/messages?key=secret-in-query", {
      authorization: "Bearer secret-token",
      cookie: "secret",
    });
    await proxy.settle();
    expect(everything(home)).toContain("Hello there.");
    expect(everything(home)).not.toContain("secret");
  });

  test("--no-bodies keeps figures and no text", async () => {
    const { home, api, agent, turn, proxy } = await proxied(["--no-bodies"]);
    await turn(heavyTurn(), agent, "My working directory: /is/private.");
    agent.messages[2].content[0].content = "[Old tool result content cleared]";
    for (const { content } of agent.messages) if (content[0].type === "thinking") content.shift();
    await turn([{}]);
    await proxy.settle();
    expect((await home.json(["cost"])).totals.usd).toBeCloseTo(api.billUsd(), 8);
    expect((await home.json(["audit"])).events.map(({ kind }: { kind: string }) => kind)).toContain(
      "result-cleared",
    );
    expect(everything(home)).not.toMatch(/private|ordinary|job\d/);
    expect((await home.run(["context"])).stderr).toContain("--no-bodies");
  });

  test("a recording that is deleted while its session runs begins again, whole", async () => {
    const { home, agent, turn, proxy } = await proxied();
    await turn([running(50), {}]);
    await proxy.settle();
    rmSync(recordingOf(home, agent));
    await turn([{}]);
    await proxy.settle();
    expect(await rawOf(home, agent, 1)).toBe(agent.bodies.at(-1));
  });

  test.skipIf(process.platform === "win32")("a full disk stops the recording, not the traffic", async () => {
    const { api, turn, proxy, home } = await proxied(
      [],
      {},
      { via: ["sh", "-c", 'trap "" XFSZ; ulimit -f 24; exec "$0" "$@"'] },
    );
    await turn(heavyTurn());
    await turn(heavyTurn());
    expect(api.requests.map(({ status }) => status)).toEqual(Array(18).fill(200));
    expect(await proxy.said("warning")).toEqual([expect.stringContaining("size limit")]);
    expect((await home.json(["cost"])).totals.requests).toBeLessThan(18);
  });

  test("a session id cannot choose where its recording goes", async () => {
    const { home, agent, turn, proxy } = await proxied();
    agent.session = "../../escaped";
    await turn([{}]);
    await proxy.settle();
    expect(filesUnder(home.home).filter((file) => file.endsWith(".wire"))).toEqual([
      expect.stringMatching(/recordings.[0-9a-f-]{36}\.wire$/),
    ]);
  });

  test("the reports work on a session that has no transcript", async () => {
    const { home, api, agent, turn, pause, proxy } = await proxied();
    await turn(heavyTurn(), agent, "Mend the parser.");
    await pause();
    await turn(heavyTurn());
    const helper = Object.assign(new Agent(proxy.url), {
      session: agent.session,
      headers: { "x-claude-code-agent-id": "a1" },
    });
    await turn([{}], helper);
    await agent.post({
      model: "claude-haiku-5-5",
      max_tokens: 9,
      messages: [{ role: "user", content: "A title?" }],
    });
    await proxy.settle();
    const tokens = api.requests.at(-3)!.promptTokens;

    expect((await home.json(["sessions"])).sessions).toMatchObject([
      { id: agent.session, title: "Mend the parser.", tokens },
    ]);
    const context = await home.json(["context"]);
    expectPartsToAddUp(context.parts, tokens!);
    expect(partAt(context, "tool traffic", "Bash")!.tokens).toBeGreaterThan(tokens! * 0.8);
    expect(partAt(context, "fixed prefix", "tool definitions")!.parts).toHaveLength(3);
    expect((await home.json(["context", "--request", "2"])).totalTokens).toBe(api.requests[1]!.promptTokens);
    for (const by of ["agent", "tool", "cause"]) {
      const { rows } = await home.json(["cost", "--by", by]);
      expect(rows.reduce((sum: number, { usd }: { usd: number }) => sum + usd, 0)).toBeCloseTo(
        api.billUsd(),
        8,
      );
      expect(rows.map(({ key }: { key: string }) => key)).toContain(
        { agent: "side call", tool: "Bash", cause: "rewrite:idle" }[by],
      );
    }
    const { requests } = await home.json(["audit", "--requests"]);
    expect(requests.slice(-3).map(({ kind }: { kind: string }) => kind)).toEqual([
      "main",
      "subagent",
      "side",
    ]);
    const { policies } = await home.json(["bench", "--all"]);
    expect(policies.find(({ name }: { name: string }) => name === "cold").savedPercent).toBeGreaterThan(20);
    expect(await home.run(["trim", agent.session!])).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("no transcript"),
    });
    expect((await home.run([])).code).toBe(0);
  });
});

describe("findings", () => {
  const inSeconds = (seconds: number) => String(Math.round(Date.now() / 1000) + seconds);
  const quota = (used: number, resetsInSeconds: number) => ({
    "anthropic-ratelimit-unified-5h-utilization": String(used),
    "anthropic-ratelimit-unified-5h-reset": inSeconds(resetsInSeconds),
  });
  const plain = (...lines: number[]) => ({ tools: running(...lines).tools });

  /** Each is staged between turns, and lasts. */
  const STAGED: Record<string, [stage: (scene: Scene) => unknown, events: RegExp[]]> = {
    "nothing but growth, a rewind and a changing attribution block": [
      ({ agent }) => {
        agent.messages.length -= 2;
        const body = agent.body.bind(agent);
        agent.body = () => {
          const plainBody = body();
          plainBody.system.unshift({
            type: "text",
            text: `x-anthropic-billing-header: cch=${agent.bodies.length}`,
          });
          return plainBody;
        };
      },
      [],
    ],
    "an edited message": [
      ({ agent }) => (agent.messages[3].content[0].input.command += "!"),
      [/^miss: history changed diverged at messages\.3\.content\.0 \(tool_use of Bash\)/],
    ],
    "a cleared result": [
      ({ agent }) => (agent.messages[2].content[1].content = "[Old tool result content cleared]"),
      [
        /^result cleared Bash \.\/job/,
        /^miss: results cleared diverged at messages\.2\.content\.1 \(tool_result of Bash\)/,
      ],
    ],
    "a shortened result": [
      ({ agent }) => (agent.messages[2].content[0].content = bulk("cut short", 3)),
      [
        /^result shortened Bash .* from \d+k to \d+ characters/,
        /^miss: results cleared diverged at messages\.2\.content\.0/,
      ],
    ],
    "a new tool": [
      ({ agent }) => agent.fields.tools.push(toolNamed("Monitor")),
      [/^request changed shape tools \+Monitor$/, /^miss: tools changed diverged at tools\.3 \(Monitor\)/],
    ],
    "a reworded system prompt": [
      ({ agent }) => (agent.system[0] += "!"),
      [/^request changed shape system\.0/, /^miss: system changed diverged at system\.0/],
    ],
    "a new beta": [
      ({ agent }) => (agent.headers["anthropic-beta"] += ",novel-2027"),
      [/^request changed shape betas \+novel-2027$/],
    ],
    "a new marker": [
      ({ agent }) => (agent.fields.tools[2].cache_control = agent.marker),
      [/^request changed shape markers \+on tools/],
    ],
    "a shorter lifetime": [
      ({ agent }) => (agent.marker = { type: "ephemeral" }),
      [/^cache lifetime 1h to 5m$/],
    ],
    "the 1M beta going": [
      ({ agent }) => (agent.headers["anthropic-beta"] = "usual-2026"),
      [/^1M window withdrawn the client stopped/],
    ],
  };

  test.each(Object.keys(STAGED))("%s", async (name) => {
    const [stage, expected] = STAGED[name]!;
    const scene = await proxied();
    const { agent, turn, proxy, home } = scene;
    agent.marker = { type: "ephemeral", ttl: "1h" };
    agent.headers["anthropic-beta"] = "context-1m-2025-08-07,usual-2026";
    await turn([plain(300, 300), plain(300), { headers: quota(0.1, 17_000) }]);
    await turn([{}]);
    await proxy.restart();
    stage(scene);
    await turn([plain(20), {}]);
    await proxy.restart();
    await turn([plain(20), {}]);
    expect(await proxy.said("finding")).toHaveLength(expected.length);
    const { events } = await home.json(["audit"]);
    expect(events.map((event: { name: string; detail: string }) => `${event.name} ${event.detail}`)).toEqual(
      expected.map((pattern) => expect.stringMatching(pattern)),
    );
  });

  test("a client's new shape shows in its next session, and another client's does not", async () => {
    const { agent, turn, proxy } = await proxied();
    await turn([{}]);
    await proxy.restart();
    for (const client of ["other-agent/1.0", "test-agent/2.0", "test-agent/2.0"]) {
      const next = Object.assign(new Agent(proxy.url), {
        system: [...agent.system, "More."],
        headers: { "user-agent": client },
      });
      await turn([{}], next);
    }
    expect(await proxy.said("finding")).toEqual([
      "request changed shape: system +tiny block 2; markers +on system (2)",
    ]);
  });

  test("thinking that the server drops", async () => {
    const { agent, turn, proxy } = await proxied();
    agent.headers["anthropic-beta"] = "thinking-binding-controls-2026-08-01";
    agent.fields.thinking = { type: "adaptive", block_binding: { prefix_mismatch_behavior: "drop_block" } };
    await turn([running(2), running(2), {}]);
    agent.messages[2].content[0].content += "!";
    await turn([running(2), {}]);
    await turn([{}]);
    expect(await proxy.said("finding")).toEqual([
      "thinking dropped by the server: 1 block from messages.3.content.0: prefix binding mismatch",
    ]);
  });

  test("quota that will not last, with the time that is left", async () => {
    const { turn, proxy, home } = await proxied();
    const reset = quota(0, 4 * 3600);
    const used = (share: number) => ({
      headers: { ...reset, "anthropic-ratelimit-unified-5h-utilization": String(share) },
    });
    await turn([{ ...running(2), ...used(0.1) }, { ...running(2), ...used(0.6) }, used(0.75)]);
    expect(await proxy.said("finding")).toEqual([
      expect.stringMatching(/^quota running out: 5h 60% used, gone in (39|40)m at this pace/),
    ]);
    const { at, windows } = (await home.json(["audit"])).quota;
    expect((windows[0].exhaustedAt - Date.parse(at)) / 60_000).toBeCloseTo(20, 0);
    expect((await home.run(["audit"])).stdout).toContain("5h 75% used");
  });

  test.each([
    [
      "another model",
      { model: "claude-sonnet-5-6" },
      "another model answered: asked for claude-opus-5-6, got claude-sonnet-5-6",
    ],
    ["a dated name for the same model", { model: "claude-opus-5-6-20261221" }, undefined],
    ["5m billed for 1h", { usage: { write5m: 900 } }, "cache lifetime: asked for 1h, billed as 5m"],
    [
      "a refusal at 200k",
      { error: { status: 400, message: "prompt is too long: 212000 tokens > 200000 maximum" } },
      "1M window withdrawn: refused above 200k",
    ],
  ])("%s", async (_, reply, finding) => {
    const home = await scratchHome();
    const proxy = await startProxy(home, (await startProvider("anthropic", () => reply)).url);
    const agent = Object.assign(new Agent(proxy.url), {
      marker: { type: "ephemeral", ttl: "1h" },
      messages: [{ role: "user", content: "Hi." }],
    });
    for (let i = 0; i < 3; i++) await agent.post();
    expect(await proxy.said("finding")).toEqual(finding ? [finding] : []);
  });

  test("a request's price is what the bill has for it, with its searches and its advisor", async () => {
    const pass = { input_tokens: 1000, output_tokens: 100 };
    const iterations = [
      { type: "message", ...pass },
      { type: "advisor_message", model: "claude-fable-5-2", ...pass },
    ];
    const usage = { ...pass, iterations, server_tool_use: { web_search_requests: 2 } };
    const reply = { id: "m", type: "message", model: "claude-opus-5-6", content: [], usage };
    const upstream = await startServer((_, response) => response.end(JSON.stringify(reply)));
    const home = await scratchHome();
    const proxy = await startProxy(home, upstream.url);
    await Object.assign(new Agent(proxy.url), { messages: [{ role: "user", content: "Hi." }] }).post();
    await proxy.settle();
    const [{ usd }] = (await home.json(["audit", "--requests"])).requests;
    expect(usd).toBeCloseTo(0.006 + 0.012 + 0.02, 8);
    expect(usd).toBeCloseTo((await home.json(["cost"])).totals.usd, 8);
  });

  test("what the server's own context editing clears", async () => {
    const context_management = {
      applied_edits: [{ type: "clear_tool_uses_20250919", cleared_input_tokens: 40_000 }],
    };
    const reply = {
      id: "m",
      type: "message",
      content: [],
      stop_reason: "end_turn",
      usage: { input_tokens: 9 },
      context_management,
    };
    const upstream = await startServer((_, response) =>
      response.setHeader("content-type", "application/json").end(JSON.stringify(reply)),
    );
    const proxy = await startProxy(await scratchHome(), upstream.url);
    const agent = Object.assign(new Agent(proxy.url), { messages: [{ role: "user", content: "Hi." }] });
    for (let i = 0; i < 2; i++) await agent.post();
    expect(await proxy.said("finding")).toEqual(["cleared by the server: clear_tool_uses_20250919"]);
  });
});
