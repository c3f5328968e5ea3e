import { expect, test } from "vitest";
import { assistant, call, marked, post, result, sized, startCaller, user } from "./caller.ts";

test("streams a reply whose deltas add up to the message", async () => {
  const input = { path: "😀".repeat(300) };
  const api = await startCaller({
    script: [{ thinking: "Hm.", text: "Reading.", tools: [{ name: "Read", input }] }],
  });
  const response = await post(`${api.url}/prefix/v1/messages?beta=true`, { stream: true });
  const events = [...(await response.text()).matchAll(/^event: \w+\ndata: (.*)\n\n/gm)].map(([, data]) =>
    JSON.parse(data!),
  );
  const joined = (field: string) => events.map((event) => event.delta?.[field] ?? "").join("");
  const { response: message, usage, id, url } = api.requests[0]!;

  expect(response.headers.get("content-type")).toContain("text/event-stream");
  expect([response.headers.get("request-id"), url]).toEqual([id, "/prefix/v1/messages?beta=true"]);
  expect([...new Set(events.map((event) => event.type))].join(" ")).toBe(
    "message_start ping content_block_start content_block_delta content_block_stop message_delta message_stop",
  );
  expect([joined("thinking"), joined("text"), JSON.parse(joined("partial_json"))]).toEqual([
    "Hm.",
    "Reading.",
    input,
  ]);
  expect(joined("signature")).toBe(message?.content[0]?.signature);
  expect(events[0].message.usage).toMatchObject({ output_tokens: 1, cache_creation: usage?.cache_creation });
  expect(events.at(-2)).toMatchObject({
    delta: { stop_reason: "tool_use" },
    usage: { output_tokens: usage?.output_tokens },
  });
  expect(events.at(-2).usage).not.toHaveProperty("cache_creation");
});

test("answers without streaming, with ids that no other instance gives", async () => {
  const apis = [await startCaller(), await startCaller()];
  const replies = await Promise.all(
    apis.map(async (api) => (await post(`${api.url}/v1/messages`, {})).json()),
  );
  const [first, second] = apis.map((api) => api.requests[0]!);
  expect(replies).toEqual([first?.response, second?.response]);
  expect(first?.response).toMatchObject({
    content: [{ type: "text", text: "Done." }],
    stop_reason: "end_turn",
  });
  expect(first?.id).not.toBe(second?.id);
  expect(first?.response?.id).not.toBe(second?.response?.id);
});

test("counts tokens and greets for free", async () => {
  const api = await startCaller();
  const counted = await post(`${api.url}/v1/messages/count_tokens`, {
    max_tokens: undefined,
    messages: [user(sized(700))],
  });
  expect(await counted.json()).toEqual({ input_tokens: 700 });
  expect((await fetch(`${api.url}/api/hello`, { method: "HEAD" })).status).toBe(200);
  expect([api.billUsd(), api.mainRequests]).toEqual([0, []]);
});

test("refuses an unknown path, an unknown model, a missing key and broken JSON", async () => {
  const api = await startCaller();
  expect((await post(`${api.url}/v1/other`, {})).status).toBe(404);
  expect((await api.send({ model: "claude-opus-9" })).status).toBe(404);
  expect((await api.send({}, { "x-api-key": "" })).status).toBe(401);
  const broken = await fetch(`${api.url}/v1/messages`, {
    method: "POST",
    headers: { "x-api-key": "dummy" },
    body: "{",
  });
  expect(await broken.json()).toEqual({
    type: "error",
    error: { type: "invalid_request_error", message: expect.stringContaining("not valid JSON") },
    request_id: broken.headers.get("request-id"),
  });
  expect(api.requests.at(-1)?.raw.toString()).toBe("{");
});

test("side calls and refusals leave the main script alone, and a new script starts afresh", async () => {
  const api = await startCaller({ script: [{ text: "one" }], sideScript: [{ text: "title" }] });
  await api.send({}, { "x-claude-code-request-class": "auxiliary" });
  await api.send({}, { "x-claude-code-session-id": "no hints and no tools" });
  await api.send({}, { "x-claude-code-request-class": "compaction" });
  await api.send({ messages: [] });
  await api.send({});
  api.script = (request, index) => ({ text: `${request.class} ${index}` });
  await api.send({});
  const said = api.requests.map((request) => request.response?.content[0]?.text);
  expect(said).toEqual(["title", "Done.", expect.stringContaining("<summary>"), undefined, "one", "main 0"]);
});

test("a scripted error is free and caches nothing", async () => {
  const error = { status: 429, type: "rate_limit_error", message: "Slow down." };
  const api = await startCaller({ script: [{ error, headers: { "retry-after": "1" } }] });
  const body = { messages: [user(marked(sized(1000)))] };
  const response = await post(`${api.url}/v1/messages`, body);
  expect([response.status, response.headers.get("retry-after"), api.billUsd()]).toEqual([429, "1", 0]);
  expect((await api.send(body)).usage?.cache_read_input_tokens).toBe(0);
});

test("a script that throws gives a 500 that says why", async () => {
  const api = await startCaller({ script: () => Promise.reject(new Error("bad script")) });
  expect(await api.send({})).toMatchObject({ status: 500, error: "Error: bad script" });
});

test("handles a 2 MB conversation", async () => {
  const api = await startCaller();
  const rounds = Array.from({ length: 1000 }, (_, i) => [
    assistant(call(`c${i}`)),
    user(result(`c${i}`, "line\n".repeat(350))),
  ]);
  const { raw, status } = await api.send({
    messages: [user("go"), ...rounds.flat()],
    cache_control: { type: "ephemeral" },
  });
  expect(raw.length).toBeGreaterThan(2_000_000);
  expect(status).toBe(200);
});
