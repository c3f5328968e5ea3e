import { expect, test } from "vitest";
import {
  assistant,
  beta,
  call,
  marked,
  result,
  sized,
  startCaller,
  system,
  text,
  tool,
  user,
  type Caller,
} from "./caller.ts";
import type { RequestBody } from "./index.ts";

const minuteMs = 60_000;
const opening = sized(1000);

async function bill(api: Caller, body: Partial<RequestBody>) {
  const { usage, error } = await api.send(body, beta("mid-conversation-output-config-2026-07-01"));
  if (!usage) throw new Error(error);
  return {
    read: usage.cache_read_input_tokens,
    write1h: usage.cache_creation.ephemeral_1h_input_tokens,
    write5m: usage.cache_creation.ephemeral_5m_input_tokens,
    plain: usage.input_tokens,
  };
}
const read = async (api: Caller, body: Partial<RequestBody>) => (await bill(api, body)).read;

test("splits a prompt into a read, a 1h write, a 5m write and plain input", async () => {
  const api = await startCaller();
  await bill(api, { messages: [user(marked(opening))] });
  const messages = [user(opening, marked(sized(200), "1h"), marked(sized(30)), sized(4))];
  expect(await bill(api, { messages })).toEqual({ read: 1000, write1h: 200, write5m: 30, plain: 4 });
});

test("has entries only at breakpoints, and reads only from one", async () => {
  const api = await startCaller();
  await bill(api, { messages: [user(opening, marked(text("a")))] });
  expect(await read(api, { messages: [user(opening, marked(text("b")))] })).toBe(0);
  expect(await read(api, { messages: [user(opening, "a")] })).toBe(0);
});

test.for([
  [19, 1000],
  [20, 0],
] as const)("a breakpoint %i blocks on reads %i tokens", async ([distance, tokens]) => {
  const api = await startCaller();
  await bill(api, { messages: [user(marked(opening))] });
  expect(
    await read(api, {
      messages: [user(opening, ...Array<string>(distance - 1).fill("a"), marked(text("b")))],
    }),
  ).toBe(tokens);
});

test("a run of calls or of results is one position", async () => {
  const api = await startCaller();
  await bill(api, { messages: [user(marked(opening))] });
  const ids = Array.from({ length: 30 }, (_, i) => `c${i}`);
  const round = [
    assistant(...ids.map((id) => call(id))),
    user(...ids.map((id) => result(id)), marked(text("go"))),
  ];
  expect(await read(api, { messages: [user(opening), ...round] })).toBe(1000);
});

test.for([
  ["5m", 5],
  ["1h", 60],
] as const)("a %s entry lives that long after its last read", async ([ttl, minutes]) => {
  const api = await startCaller();
  const reads = [];
  for (const waitMs of [0, minutes * minuteMs - 1, minutes * minuteMs - 1, minutes * minuteMs]) {
    api.clock.advance(waitMs);
    reads.push(await read(api, { messages: [user(marked(opening, ttl))] }));
  }
  expect(reads).toEqual([0, 1000, 1000, 0]);
});

test("a long read refreshes a shorter entry only while it is marked", async () => {
  const api = await startCaller();
  const prompt = { system: [marked(sized(600))] };
  await bill(api, { ...prompt, messages: [user(marked(opening), marked(text("a")))] });
  api.clock.advance(4 * minuteMs);
  await bill(api, { ...prompt, messages: [user(opening, marked(text("a")))] });
  api.clock.advance(4 * minuteMs);
  expect(await read(api, { ...prompt, messages: [user(opening, marked(text("b")))] })).toBe(600);
});

test("a read does not turn a 5m entry into a 1h one", async () => {
  const api = await startCaller();
  await bill(api, { messages: [user(marked(opening))] });
  expect(await read(api, { messages: [user(marked(opening, "1h"))] })).toBe(1000);
  api.clock.advance(6 * minuteMs);
  expect(await read(api, { messages: [user(marked(opening, "1h"))] })).toBe(0);
});

test("an entry is unreadable until its response starts, yet ages from its request", async () => {
  const api = await startCaller();
  const body = { messages: [user(marked(opening))] };
  api.script = async (_request, index) => {
    if (index > 0) return;
    await bill(api, body);
    api.clock.advance(5 * minuteMs);
  };
  await bill(api, body);
  await bill(api, body);
  expect(api.requests.map(({ usage }) => usage?.cache_read_input_tokens)).toEqual([0, 0, 0]);
});

test.for([
  ["claude-opus-5-6", 512],
  ["claude-opus-4-8", 1024],
  ["claude-opus-4-7", 2048],
] as const)("%s caches from %i tokens", async ([model, tokens]) => {
  const api = await startCaller();
  expect(await bill(api, { model, messages: [user(marked(sized(tokens - 1)))] })).toMatchObject({
    write5m: 0,
    plain: tokens - 1,
  });
  expect(await bill(api, { model, messages: [user(marked(sized(tokens)))] })).toMatchObject({
    write5m: tokens,
    plain: 0,
  });
});

test("top-level cache_control marks the last block, and max_tokens 0 only warms", async () => {
  const api = await startCaller();
  const warming = await api.send({
    max_tokens: 0,
    cache_control: { type: "ephemeral", ttl: "1h" },
    messages: [user(opening)],
  });
  expect(warming.response).toMatchObject({ content: [], stop_reason: "max_tokens" });
  expect(warming.usage).toMatchObject({
    output_tokens: 0,
    cache_creation: { ephemeral_1h_input_tokens: 1000 },
  });
  expect(await read(api, { messages: [user(marked(opening))] })).toBe(1000);
});

const billing = (version: number) => text(`x-anthropic-billing-header: cc_version=${version};`);
const tools = [tool("Read"), marked(tool("Grep", { description: "x".repeat(2400) }))];
const instructions = marked(sized(100));
const round = (input: object, content: Parameters<typeof result>[1] = "ok") => [
  assistant(call("a", input)),
  user(marked(result("a", content))),
];
const base = { tools, system: [billing(1), instructions], messages: [user("go"), ...round({ a: 1, b: 2 })] };

test.for<[string, Partial<RequestBody>, "nothing" | "tools" | "system" | "everything"]>([
  [
    "a string for a text block",
    { messages: [{ role: "user", content: "go" }, ...round({ a: 1, b: 2 }, [text("ok")])] },
    "everything",
  ],
  ["a moved marker", { system: [billing(1), sized(100)] }, "everything"],
  ["another billing block", { system: [billing(2), instructions] }, "everything"],
  ["a deferred tool", { tools: [tool("Late", { defer_loading: true }), ...tools] }, "everything"],
  ["the default effort, spelled out", { output_config: { effort: "high" } }, "everything"],
  [
    "effort that a system entry sets too",
    {
      output_config: { effort: "low" },
      messages: [...base.messages, { ...system(), output_config: { effort: "low" } }],
    },
    "everything",
  ],
  ["top-level effort", { output_config: { effort: "low" } }, "system"],
  ["tool_choice", { tool_choice: { type: "none" } }, "system"],
  ["the thinking config", { thinking: { type: "between_tools" } }, "system"],
  ["key order in a call's input", { messages: [user("go"), ...round({ b: 2, a: 1 })] }, "system"],
  ["speed", { speed: "fast" }, "tools"],
  ["a billing block that is not first", { system: [billing(1), billing(1), instructions] }, "tools"],
  ["tool order", { tools: tools.toReversed() }, "nothing"],
  ["the model", { model: "claude-opus-5-5" }, "nothing"],
])("after %s, the cache keeps what it should", async ([, change, kept]) => {
  const api = await startCaller();
  const everything = (await bill(api, base)).write5m;
  const throughTools = (await bill(api, { tools })).read;
  const sizes = { nothing: 0, tools: throughTools, system: throughTools + 100, everything };
  expect(throughTools).toBeGreaterThan(1000);
  expect(await read(api, { ...base, ...change })).toBe(sizes[kept]);
});
