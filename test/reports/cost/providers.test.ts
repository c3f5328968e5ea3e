// What providers really bill, and how long they really keep a cache.
import { describe, expect, test } from "vitest";
import { bill, prompted, usageOf } from "../../support/billing.ts";
import { scratchHome } from "../../support/lagan.ts";
import { sse, startServer } from "../../support/providers.ts";
import { Agent, cutSession, last, running, startProxy } from "../../support/proxied.ts";
import { ordinary, type Fields } from "../../support/transcript.ts";
import { rmSync } from "node:fs";
import { join } from "node:path";

async function usdOf(session: ReturnType<typeof prompted>) {
  const home = await scratchHome();
  home.save(session);
  return (await home.json(["cost"])).totals.usd;
}

test("an attempt that was declined part-way is billed at its own model's prices", async () => {
  const answer = { input: 100_000, output: 1200 };
  const fellBack = (output: number) => {
    const iterations = [
      { type: "message", model: "claude-fable-5", ...usageOf({ input: 100_000, output }) },
      { type: "fallback_message", model: "claude-opus-4-8", ...usageOf(answer) },
    ];
    return bill(prompted(), answer, { usage: { iterations }, message: { model: "claude-opus-4-8" } });
  };
  expect(await usdOf(fellBack(2000))).toBeCloseTo(1.63);
  expect(await usdOf(fellBack(0))).toBeCloseTo(0.53);
});

test.each([
  ["deepseek-v4-pro", "2026-12-25T02:00Z", 0.132],
  ["deepseek-v4-pro", "2026-12-26T02:00Z", 0.066],
  ["deepseek-v4-pro", "2026-08-03T02:00Z", 0.0435],
  ["gpt-5.6-sol", "2026-08-03T02:00Z", 0.5],
  ["gpt-5.6-sol", "2026-12-25T02:00Z", 0.4],
  ["gpt-6.3-astra", "2026-12-25T02:00Z", 0.8],
])("100k tokens to %s at %s cost $%f", async (model, at, usd) => {
  expect(
    await usdOf(bill(prompted("s", Date.parse(at)), { input: 100_000 }, { message: { model } })),
  ).toBeCloseTo(usd, 6);
});

describe("trim's verdict", () => {
  async function verdictOf(model: string, idleHours: number, usage: Fields = {}) {
    const home = await scratchHome();
    const session = ordinary();
    for (const { type, message } of session.records as any[])
      if (type === "assistant") Object.assign(message, { model, usage: { ...message.usage, ...usage } });
    home.save(session);
    return (await home.json(["trim", "--dry-run"], { now: session.clock + idleHours * 3_600_000 })).verdict;
  }

  test.each(["deepseek-v4-pro", "gpt-5.5"])(
    "on %s is free only once the cache is surely gone",
    async (model) => {
      expect([(await verdictOf(model, 13)).kind, (await verdictOf(model, 25)).kind]).toEqual([
        "pays-back",
        "free",
      ]);
    },
  );

  test("is at the prices of fast mode", async () => {
    const plain = await verdictOf("claude-opus-5", 0);
    const fast = await verdictOf("claude-opus-5", 0, { speed: "fast" });
    expect(fast.savedPerRequestUsd).toBeCloseTo(plain.savedPerRequestUsd * 2, 9);
  });
});

describe("on the wire", () => {
  async function relayed(path: string, model: string, reply: string, times = 1) {
    const home = await scratchHome();
    const upstream = await startServer((request, response) =>
      request.resume().on("end", () => response.end(reply)),
    );
    const proxy = await startProxy(home, upstream.url);
    const body = JSON.stringify({ model, input: "Hello.", messages: [{ role: "user", content: "Hello." }] });
    const headers = { "x-claude-code-session-id": "one-session" };
    for (let i = 0; i < times; i++)
      await (await fetch(proxy.url + path, { method: "POST", body, headers })).text();
    await proxy.settle();
    return { home, totals: (await home.json(["cost"])).totals };
  }
  const openAi = (input_tokens: number, service_tier?: string) =>
    JSON.stringify({
      id: "resp_1",
      status: "completed",
      service_tier,
      usage: { input_tokens, output_tokens: 0 },
    });
  const anthropic = (id: string) =>
    JSON.stringify({ id, model: "claude-opus-5", usage: usageOf({ input: 100_000 }) });
  const vertex = (region: string) =>
    `/v1/projects/p/locations/${region}/publishers/anthropic/models/claude-opus-5:rawPredict`;
  const start = {
    type: "message_start",
    message: {
      id: "msg_1",
      model: "claude-opus-5",
      usage: usageOf({ input: 1000, write1h: 2000, read: 40_000, output: 1 }),
    },
  };

  test.each([
    ["OpenAI's priority tier", "/v1/responses", "gpt-5.5", openAi(100_000, "priority"), 1.25],
    ["its ultrafast tier", "/v1/responses", "gpt-5.5", openAi(100_000, "ultrafast"), 3],
    ["its flex tier", "/v1/responses", "gpt-5.5", openAi(100_000, "flex"), 0.25],
    ["a long prompt to gpt-5.4", "/v1/responses", "gpt-5.4", openAi(300_000), 1.5],
    ["a compaction by the server", "/v1/responses/compact", "gpt-5.5", openAi(100_000), 0.5],
    ["a region of Vertex", vertex("us-east5"), "", anthropic("msg_1"), 0.55],
    ["Vertex's global endpoint", vertex("global"), "", anthropic("msg_1"), 0.5],
    [
      "zeros for the counts that are not repeated",
      "/v1/messages",
      "claude-opus-5",
      sse(start) + sse({ type: "message_delta", usage: usageOf({ output: 20 }) }),
      0.0455,
    ],
  ])("%s is billed", async (_, path, model, reply, usd) => {
    expect((await relayed(path, model, reply)).totals.usd).toBeCloseTo(usd, 6);
  });

  test.each(["relay", "msg_1"])(
    "replies that are all called %s each count, and once beside their transcript",
    async (id) => {
      const { home, totals } = await relayed("/v1/messages", "claude-opus-5", anthropic(id), 3);
      expect(totals.requests).toBe(3);
      home.write(
        ".claude/projects/-p/one-session.jsonl",
        bill(prompted(), { input: 100_000 }, { message: { id } }).text(),
      );
      expect((await home.json(["cost"])).totals.requests).toBe(3);
    },
  );

  test.each([
    ["is dropped", "/v1/messages", sse(start)],
    ["carries an error", "/v1/responses", sse({ type: "error", message: "Overloaded" })],
  ])("a stream that %s is not shown as a success", async (_, path, reply) => {
    const { home } = await relayed(path, "claude-opus-5", reply);
    expect((await home.run(["audit", "one-session", "--requests"])).stdout).toContain("broken off");
  });
});

describe("after the proxy has cut a session", () => {
  test("content that the store has lost is stored again from the next request", async () => {
    const { home, api, proxy, turn } = await cutSession();
    for (const restarts of [false, true]) {
      rmSync(join(home.store, "packs"), { recursive: true });
      if (restarts) await proxy.restart();
      await turn([running(2), { text: "Done." }]);
      // Two pointers, a log, and the log's line.
      const ids = new Set(
        last(api)
          .raw.toString()
          .match(/(?<=\[lagan:)\w{12}|(?<=\\n)[0-9a-f]{8}(?= )/g),
      );
      expect(ids.size).toBe(4);
      for (const id of ids) expect((await home.run(["recall", id])).stdout).toMatch(/line 600 of/);
    }
  });

  test("trim promises what the fork sends, which is more than was last billed", async () => {
    const { home, agent } = await cutSession();
    const whole = ordinary();
    for (let i = 0; i < 3; i++) whole.bash(`./job ${i}`, new Agent("").output(`job${i} 900`));
    whole.say("Read.");
    whole.user("Go on.");
    const file = home.write(
      `.claude/projects/-p/${agent.session}.jsonl`,
      bill(whole, { read: 24_000 }).text(),
    );
    const { tokensBefore, tokensAfter } = await home.json(["trim", file, "--dry-run"]);
    expect(tokensBefore / whole.tokens).toBeCloseTo(1, 1);
    expect(tokensAfter).toBeGreaterThan(50_000);
  });
});
