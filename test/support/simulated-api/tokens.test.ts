import { expect, test } from "vitest";
import { assistant, call, result, sized, startCaller, tool, user } from "./caller.ts";
import type { Block } from "./index.ts";

function png(widthPx: number, heightPx: number, sizeBytes = 24): Block {
  const bytes = Buffer.alloc(sizeBytes);
  bytes.write("\x89PNG\r\n\x1a\n", "latin1");
  bytes.writeUInt32BE(widthPx, 16);
  bytes.writeUInt32BE(heightPx, 20);
  return {
    type: "image",
    source: { type: "base64", media_type: "image/png", data: bytes.toString("base64") },
  };
}

test.for<[string, string, string | Block, number]>([
  ["text", "claude-opus-4-7", "x".repeat(7440), 3100],
  ["text", "claude-sonnet-4-5-20250929", "x".repeat(7440), 2400],
  ["an image", "claude-opus-5-6", png(280, 57), 30],
  ["the same image in more bytes", "claude-opus-5-6", png(280, 57, 100_000), 30],
  ["an image that is scaled down", "claude-opus-5-6", png(5152, 560), 920],
  ["a huge image", "claude-opus-5-6", png(4000, 4000), 4784],
  ["a huge image", "claude-opus-4-6", png(4000, 4000), 1568],
])("counts %s on %s", async ([, model, content, tokens]) => {
  const api = await startCaller();
  expect((await api.send({ model, messages: [user(content)] })).promptTokens).toBe(tokens + 3);
});

test("a call costs its name and input, and a result its content", async () => {
  const api = await startCaller();
  const messages = [
    user(sized(10)),
    assistant(call("a", { path: "123456789" })),
    user(result("a", [png(280, 28)])),
  ];
  expect((await api.send({ messages })).promptTokens).toBe(10 + (3 + 24 / 2.4) + (3 + 10));
});

test("a deferred tool costs nothing until it is loaded", async () => {
  const api = await startCaller();
  const tools = [tool("Read"), tool("Late", { defer_loading: true, description: "x".repeat(2400) })];
  const answering = (content: Block["content"]) => ({
    tools,
    messages: [user("go"), assistant(call("a")), user(result("a", content))],
  });
  expect((await api.send(answering("ok"))).promptTokens).toBeLessThan(100);
  expect(
    (await api.send(answering([{ type: "tool_reference", tool_name: "Late" }]))).promptTokens,
  ).toBeGreaterThan(1000);
});

test("an entry with clear_at costs nothing after its turn", async () => {
  const api = await startCaller();
  const betas = { "anthropic-beta": "mid-conversation-system-clear-at-2026-08-21" };
  const messages = [
    user(sized(10)),
    { role: "system" as const, content: [sized(500)], clear_at: "next_user_message" },
  ];
  expect((await api.send({ messages }, betas)).promptTokens).toBe(510);
  expect(
    (await api.send({ messages: [...messages, assistant(sized(10)), user(sized(10))] }, betas)).promptTokens,
  ).toBe(30);
});

test("the window is the model's", async () => {
  const api = await startCaller();
  const messages = [user("x".repeat(620_000))];
  expect((await api.send({ model: "claude-sonnet-4-5", messages })).error).toBe(
    "prompt is too long: 200003 tokens > 200000 maximum",
  );
  expect((await api.send({ model: "claude-sonnet-4-6", messages })).status).toBe(200);
});
