import { expect, test } from "vitest";
import { assistant, beta, call, marked, result, startCaller, system, text, tool, user } from "./caller.ts";
import type { Message, RequestBody } from "./index.ts";

const betas = beta(
  "context-management-2025-06-27",
  "thinking-binding-controls-2026-08-01",
  "mid-conversation-output-config-2026-07-01",
  "mid-conversation-system-clear-at-2026-08-21",
  "mid-conversation-tool-changes-2026-07-01",
);
const after = (...messages: Message[]) => ({ messages: [user("go"), ...messages] });
const markers = (count: number) => Array.from({ length: count }, () => marked(text("a")));
const automatic = { type: "ephemeral" } as const;
const effortEntry = { ...system(), output_config: { effort: "low" } };
const fleeting = { ...system("Note."), clear_at: "next_user_message" };
const late = tool("Late", { defer_loading: true });
const loadsLate = after(
  assistant(call("a")),
  user(result("a", [{ type: "tool_reference", tool_name: "Late" }])),
);
const addsLate = after(system({ type: "tool_addition", tool: { type: "tool_reference", name: "Late" } }));
const image = { type: "image", source: { type: "base64", data: "" } };

test.for<[string, Partial<RequestBody>, string]>([
  [
    "a call with no result",
    after(assistant(call("a"), call("b")), user(result("a"))),
    "immediately after: b",
  ],
  [
    "a result with no call",
    after(assistant("hi"), user(result("a"))),
    "messages.2.content.0: unexpected `tool_use_id`",
  ],
  ["text before a result", after(assistant(call("a")), user("hi", result("a"))), "immediately after: a"],
  [
    "a late result",
    after(assistant(call("a")), user("hi"), assistant("hi"), user(result("a"))),
    "immediately after: a",
  ],
  ["two results for a call", after(assistant(call("a")), user(result("a"), result("a"))), "a single result"],
  [
    "a reused id",
    after(assistant(call("a")), user(result("a")), assistant(call("a")), user(result("a"))),
    "must be unique",
  ],
  ["a call from the user", after(user(call("a"))), "only be in `assistant`"],
  [
    "a call without input",
    after(assistant({ ...call("a"), input: undefined })),
    "messages.1.content.0.input",
  ],
  [
    "a fifth marker",
    { tools: [marked(tool("Read"))], system: markers(2), ...after(user(...markers(2))) },
    "Found 5",
  ],
  [
    "a fifth marker in a result",
    { system: markers(4), ...after(assistant(call("a")), user(result("a", markers(1)))) },
    "Found 5",
  ],
  ["a fifth marker at top level", { system: markers(4), cache_control: automatic }, "Found 5"],
  [
    "a top-level marker of another lifetime",
    { cache_control: automatic, ...after(user(marked(text("a"), "1h"))) },
    "ttl differs",
  ],
  ["1h after 5m", { system: markers(1), ...after(user(marked(text("a"), "1h"))) }, "must not come after"],
  [
    "a marker on thinking",
    after(assistant(marked({ type: "thinking", thinking: "", signature: "x" })), user("a")),
    "on a thinking block",
  ],
  ["a marker on empty text", after(user(marked(text("")))), "cannot be set for empty text"],
  ["a marker on a deferred tool", { tools: [tool("Read"), marked(late)] }, "on a deferred tool"],
  ["a marker on a clear_at entry", after({ ...fleeting, content: markers(1) }), "with clear_at"],
  ["a lone high surrogate", after(user("cut \ud83d")), "surrogate"],
  ["a lone low surrogate", after(user("\ude00 cut")), "surrogate"],
  ["no messages", { messages: [] }, "at least one message"],
  ["no max_tokens", { max_tokens: undefined }, "max_tokens"],
  ["empty content", after(assistant(), user("a")), "non-empty content"],
  ["an empty system entry", after(system()), "non-empty content"],
  ["empty text", after(user("")), "must be non-empty"],
  ["empty text in a result", after(assistant(call("a")), user(result("a", [text("")]))), "must be non-empty"],
  ["blank text", after(user(" \n")), "non-whitespace"],
  ["an empty error", after(assistant(call("a")), user({ ...result("a", ""), is_error: true })), "`is_error`"],
  ["a reference to a missing tool", loadsLate, "'Late' not found"],
  ["the addition of a missing tool", addsLate, "'Late' not found"],
  ["only deferred tools", { tools: [late] }, "must not be deferred"],
  ["two tools of one name", { tools: [tool("Read"), tool("Read")] }, "must be unique"],
  ["a system entry first", { messages: [system("a"), user("a")] }, "must follow"],
  ["a system entry after the assistant", after(assistant("a"), system("a")), "must follow"],
  ["a system entry before the user", after(system("a"), user("a")), "must precede"],
  ["a system entry on an older model", { model: "claude-sonnet-5", ...after(system("a")) }, "not supported"],
  [
    "an effort entry on an older model",
    { model: "claude-opus-4-8", ...after(effortEntry) },
    "messages.1.output_config",
  ],
  ["a prefill", after(assistant("a")), "prefill"],
  ["a thinking budget", { thinking: { type: "enabled", budget_tokens: 1024 } }, "not supported"],
  ["thinking off", { thinking: { type: "disabled" } }, "not supported"],
  [
    "block_binding between tools",
    { thinking: { type: "between_tools", block_binding: {} } },
    "not permitted when",
  ],
  ["a forced tool", { tools: [tool("Read")], tool_choice: { type: "any" } }, "forced tool"],
  ["a streamed warm-up", { max_tokens: 0, stream: true }, "max_tokens: 0"],
  [
    "too many images",
    { model: "claude-haiku-4-5", ...after(user(...Array.from({ length: 101 }, () => image))) },
    "101 > 100",
  ],
  [
    "server-side clearing",
    { context_management: { edits: [{ type: "clear_tool_uses_20250919" }] } },
    "does not model",
  ],
])("refuses %s", async ([, body, message]) => {
  const api = await startCaller();
  expect(await api.send(body, betas)).toMatchObject({
    status: 400,
    error: expect.stringContaining(message),
    usd: 0,
  });
});

test.for<[string, Partial<RequestBody>]>([
  [
    "results in any order, then text",
    after(assistant(call("a"), call("b")), user(result("b"), result("a", ""), "hi")),
  ],
  [
    "a round split over messages",
    after(assistant(call("a")), assistant(call("b")), user(result("a")), user(result("b"))),
  ],
  ["four markers, 1h first", { system: [marked(text("a"), "1h"), ...markers(3)] }],
  ["a whole emoji, and an escape that is only text", after(user("😀 \\ud83d"))],
  ["a reference to a deferred tool", { tools: [tool("Read"), late], ...loadsLate }],
  ["system entries after user turns", after(system("a"), assistant("a"), user("a"), system("a"))],
  ["a prefill on an older model", { model: "claude-sonnet-4-5", ...after(assistant("a")) }],
  ["fields it does not know", { safeguards: [{ type: "anything" }] }],
])("accepts %s", async ([, body]) => {
  const api = await startCaller();
  expect((await api.send(body)).status).toBe(200);
});

test.for<[string, Partial<RequestBody>]>([
  [
    "context_management",
    { context_management: { edits: [{ type: "clear_thinking_20251015", keep: "all" }] } },
  ],
  ["block_binding", { thinking: { type: "adaptive", block_binding: { prefix_mismatch_behavior: "error" } } }],
  ["an effort entry", after(effortEntry)],
  ["clear_at", after(fleeting)],
  ["a tool addition", { tools: [tool("Read"), late], ...addsLate }],
])("%s needs its beta", async ([, body]) => {
  const api = await startCaller();
  expect((await api.send(body)).error).toContain("Extra inputs are not permitted");
  expect((await api.send(body, betas)).status).toBe(200);
});

test("the newer API version has no sampling parameters", async () => {
  const api = await startCaller();
  expect((await api.send({ temperature: 1 }, { "anthropic-version": "2023-06-01" })).status).toBe(200);
  expect((await api.send({ temperature: 1 }, { "anthropic-version": "2026-10-21" })).status).toBe(400);
});

test("the check of tool references can be switched off", async () => {
  const api = await startCaller({ checkToolReferences: false });
  expect((await api.send(loadsLate)).status).toBe(200);
});
