import { expect, test } from "vitest";
import { marked, sized, startCaller, user } from "./caller.ts";
import type { RequestBody } from "./index.ts";

test("bills each kind of token at its own rate", async () => {
  const api = await startCaller({ script: () => ({ thinkingTokens: 900, text: sized(100).text }) });
  const body = { system: [marked(sized(1000), "1h")], messages: [user(marked(sized(2000)), sized(400))] };
  const cold = await api.send(body);
  const warm = await api.send(body);
  expect(cold.usage).toMatchObject({ output_tokens: 1000, output_tokens_details: { thinking_tokens: 900 } });
  expect(cold.usd * 1e6).toBeCloseTo(1000 * 8 + 2000 * 5 + 400 * 4 + 1000 * 20);
  expect(warm.usd * 1e6).toBeCloseTo(3000 * 0.2 + 400 * 4 + 1000 * 20);
  expect(api.billUsd()).toBe(cold.usd + warm.usd);
});

test.for<[Partial<RequestBody>, number, number]>([
  [{ model: "claude-opus-5" }, 1000, 5],
  [{ model: "claude-opus-5-5", speed: "fast" }, 1000, 8],
  [{ model: "claude-sonnet-5-6", inference_geo: "us" }, 1000, 2.2],
  [{ model: "claude-haiku-5-5" }, 100_000, 0.1],
  [{ model: "claude-haiku-5-5" }, 100_001, 0.5],
])("prices %j at %i tokens", async ([body, tokens, usdPerMillion]) => {
  const api = await startCaller();
  const { usd } = await api.send({ ...body, max_tokens: 0, messages: [user(sized(tokens))] });
  expect((usd * 1e6) / tokens).toBeCloseTo(usdPerMillion);
});
