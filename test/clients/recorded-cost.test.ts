// What a request costs when its model is not Anthropic's or OpenAI's.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseRequest } from "../../src/clients/opencode/messages.ts";
import { scratchHome } from "../support/lagan.ts";

/** A pi session with one request of 10,000 tokens in and 1,000 out for each recorded cost. */
async function piHome(model: string, costs: readonly unknown[]) {
  const home = await scratchHome();
  const timestamp = "2026-11-20T09:00:00.000Z";
  const messages = costs.flatMap((total, i) => [
    { role: "user", content: [{ type: "text", text: "Go on." }] },
    {
      role: "assistant",
      model,
      responseId: `reply-${i}`,
      content: [{ type: "text", text: "Done." }],
      usage: { input: 10_000, output: 1000, cacheRead: 0, cacheWrite: 0, cost: { total } },
      stopReason: "stop",
    },
  ]);
  const id = "bbbbbbbb-0000-7000-8000-000000000000";
  const rows = [
    { type: "session", version: 3, id, timestamp, cwd: "/made/up" },
    ...messages.map((message, i) => ({
      type: "message",
      id: `m${i}`,
      parentId: i ? `m${i - 1}` : null,
      timestamp,
      message,
    })),
  ];
  const folder = join(home.home, ".pi", "agent", "sessions", "--made-up--");
  mkdirSync(folder, { recursive: true });
  writeFileSync(
    join(folder, `2026-11-20T09-00-00-000Z_${id}.jsonl`),
    rows.map((row) => `${JSON.stringify(row)}\n`).join(""),
  );
  return home;
}

test.each([
  ["kimi-k2.5", 0.009],
  ["moonshotai/Kimi-K2.5", 0.009],
  ["google/gemini-3.1-pro-preview", 0.032],
  ["GLM-5.3", 0.0184],
  ["MiniMax-M2.5", 0.0042],
])("%s has its list price, whatever the client recorded", async (model, usd) => {
  const report = await (await piHome(model, [7])).json(["cost"]);
  expect(report.totals.usd).toBeCloseTo(usd, 9);
  expect(report.recordedModels).toEqual([]);
});

test("an unknown model costs what the client recorded, and 0 is no price", async () => {
  const home = await piHome("kimi-k9", [0.25, 0.0123456, 0, -1, "free", 0.5]);
  // The second report reads lagan's own record of the calls.
  for (const by of ["model", "cause"]) {
    const { totals, rows, recordedModels } = await home.json(["cost", "--by", by]);
    expect(totals.usd).toBeCloseTo(0.7623456, 9);
    expect(totals.unpricedRequests).toBe(3);
    expect(rows.reduce((sum: number, { usd }: { usd: number }) => sum + usd, 0)).toBeCloseTo(0.7623456, 9);
    expect(recordedModels).toEqual(["kimi-k9"]);
  }
  expect((await home.run(["cost"])).stdout).toMatch(/no price for kimi-k9: that cost is the client's own/);
});

test("opencode's record of a cost is read too", () => {
  const info = { role: "assistant", modelID: "kimi-k9", tokens: { input: 10, output: 1 }, cost: 0.25 };
  expect(parseRequest({ info }, "")?.recordedUsd).toBe(0.25);
  expect(parseRequest({ ...info, type: "assistant" }, "")?.recordedUsd).toBe(0.25);
});
