import { expect, test } from "vitest";
import {
  assistant,
  beta,
  marked,
  post,
  result,
  startCaller,
  system,
  text,
  tool,
  user,
  type Caller,
} from "./caller.ts";
import type { Block, Message, RequestBody, SimulatedApiOptions } from "./index.ts";

const bound = "The block is bound to a different conversation";
const controls = beta("thinking-binding-controls-2026-08-01");
const onMismatch = (behavior: "error" | "drop_block") => ({
  type: "adaptive",
  block_binding: { prefix_mismatch_behavior: behavior },
});
const script = () => ({
  thinking: "Hm.",
  thinkingTokens: 1000,
  tools: [{ name: "Read", input: { a: 1, b: 2 } }],
});

/** Adds a round of thinking, a call and its result. */
async function step(api: Caller, body: RequestBody): Promise<void> {
  const { response, error } = await api.send(body, controls);
  if (!response) throw new Error(error);
  body.messages.push(assistant(...response.content), user(result(response.content.at(-1)!.id!)));
}

/** Three rounds: thinking opens messages 1, 3 and 5. */
async function converse(model = "claude-opus-5-6", options: SimulatedApiOptions = {}) {
  const api = await startCaller({ script, ...options });
  const thinking = model.endsWith("4-5") ? { type: "enabled", budget_tokens: 1024 } : { type: "adaptive" };
  const body: RequestBody = {
    model,
    thinking,
    system: "Be brief.",
    tools: [tool("Read"), tool("Grep")],
    messages: [user("go")],
  };
  for (let i = 0; i < 3; i++) await step(api, body);
  return { api, body: structuredClone(body) };
}

const blocks = (body: RequestBody, index: number) => body.messages[index]!.content as Block[];
const strip = (body: RequestBody, ...indexes: number[]) =>
  indexes.map((index) => blocks(body, index).shift()!);
const stub = (body: RequestBody, index: number) => Object.assign(blocks(body, index)[0]!, { content: "cut" });
const closeRound = (body: RequestBody) => body.messages.push(assistant("Done."), user("Next."));
const thinkingRead = ({ promptTokens }: { promptTokens?: number }) => Math.floor(promptTokens! / 1000);

test.for<[string, (body: RequestBody) => unknown]>([
  ["shortening a result", (body) => stub(body, 2)],
  ["changing a call's input", (body) => (blocks(body, 1)[1]!.input = {})],
  ["inserting a message", (body) => body.messages.splice(3, 0, system("Note."))],
  ["deleting a round", (body) => body.messages.splice(1, 2)],
  ["changing the system prompt", (body) => (body.system = "Be long.")],
  ["removing a tool", (body) => body.tools!.pop()],
  ["rewording a tool", (body) => (body.tools![0]!.description = "Reads.")],
  ["removing thinking from the middle", (body) => strip(body, 3)],
])("%s invalidates later thinking", async ([, edit]) => {
  const { api, body } = await converse();
  edit(body);
  expect(await api.send(body)).toMatchObject({ status: 400, error: expect.stringContaining(bound) });
});

test.for<[string, (body: RequestBody) => unknown]>([
  ["shortening a result before its first send", (body) => stub(body, 6)],
  ["reordering tools", (body) => (body.tools = body.tools!.toReversed())],
  ["adding a deferred tool", (body) => body.tools!.push(tool("Late", { defer_loading: true }))],
  ["removing the oldest thinking", (body) => strip(body, 1, 3)],
  ["removing the newest thinking", (body) => strip(body, 3, 5)],
  ["removing all thinking", (body) => strip(body, 1, 3, 5)],
  ["editing, and removing the thinking after it", (body) => [stub(body, 2), strip(body, 3, 5)]],
  ["adding a marker", (body) => (body.messages[0] = user(marked(text("go"), "1h")))],
  ["a string with outer whitespace", (body) => (body.messages[0]!.content = " go\n")],
  ["key order", (body) => (blocks(body, 1)[1]!.input = { b: 2, a: 1 })],
  ["effort", (body) => (body.output_config = { effort: "low" })],
  ["a billing block", (body) => (body.system = [text("x-anthropic-billing-header: v=2"), text("Be brief.")])],
])("%s does not, on any instance", async ([, edit]) => {
  const { body } = await converse();
  edit(body);
  closeRound(body);
  expect(await (await startCaller()).send(body)).toMatchObject({ status: 200, transformations: [] });
});

test.for([[[1]], [[1, 3, 5]]])(
  "putting back thinking %j invalidates what was made without it",
  async ([indexes]) => {
    const { api, body } = await converse();
    closeRound(body);
    const removed = strip(body, ...indexes!);
    await step(api, body);
    expect((await api.send(body)).status).toBe(200);
    indexes!.forEach((index, i) => blocks(body, index).unshift(removed[i]!));
    expect((await api.send(body)).error).toMatch(/^messages\.9\.content\.0: .*bound to a different/);
  },
);

test("count_tokens checks too", async () => {
  const { api, body } = await converse();
  stub(body, 2);
  expect(await (await post(`${api.url}/v1/messages/count_tokens`, body)).text()).toContain(bound);
});

test.for([
  ["claude-opus-5-6", false, 400],
  ["claude-fable-5-2", false, 400],
  ["claude-opus-5-5", true, 400],
  ["claude-opus-5-5", false, 200],
  ["claude-opus-5", true, 200],
  ["claude-sonnet-4-5", true, 200],
] as const)(
  "stale thinking on %s, with enforcement %s, gives %i",
  async ([model, enforceBinding, status]) => {
    const { api, body } = await converse(model, { enforceBinding });
    stub(body, 2);
    expect((await api.send(body)).status).toBe(status);
  },
);

test("a lenient account reads and bills stale thinking, unless asked to refuse it", async () => {
  const { api, body } = await converse("claude-opus-5-5", { enforceBinding: false });
  stub(body, 4);
  const allowed = await api.send(body, controls);
  expect(thinkingRead(allowed)).toBe(3);
  expect(allowed.response?.input_transformations).toEqual([
    { type: "thinking_mismatch_allowed", path: "messages.5.content.0", reason: "prefix_binding_mismatch" },
  ]);
  expect((await api.send({ ...body, thinking: onMismatch("error") }, controls)).error).toContain(bound);
});

test("drop_block drops stale thinking unbilled, keeps new thinking, and is not remembered", async () => {
  const { api, body } = await converse();
  stub(body, 2);
  await step(api, { ...body, thinking: onMismatch("drop_block") });
  const next = await api.send({ ...body, thinking: onMismatch("drop_block") }, controls);
  expect(next.response?.input_transformations?.map(({ type, path }) => `${type} ${path}`)).toEqual([
    "thinking_dropped messages.3.content.0",
    "thinking_dropped messages.5.content.0",
  ]);
  expect(thinkingRead(next)).toBe(2);
  expect((await api.send(body)).error).toContain(bound);
});

test("another model's and another account's thinking is dropped in silence", async () => {
  const { api, body } = await converse();
  blocks(body, 1)[0]!.signature = "QUJD".repeat(5000);
  const request = await api.send({ ...body, model: "claude-sonnet-5-6" });
  expect(thinkingRead(request)).toBe(0);
  expect(request.response).not.toHaveProperty("input_transformations");
  expect(request.transformations.map(({ reason }) => reason.split("_")[0])).toEqual([
    "organization",
    "model",
    "model",
  ]);
});

test.for<[string, number, (block: Block) => unknown, string]>([
  [
    "a signature cut short",
    1,
    (block) => (block.signature = block.signature!.slice(0, -4)),
    "Invalid `signature`",
  ],
  [
    "a signature without its start",
    1,
    (block) => (block.signature = block.signature!.slice(4)),
    "Invalid `signature`",
  ],
  [
    "a signature changed inside",
    1,
    (block) => (block.signature = block.signature!.replace("eyJ", "eyK")),
    "Invalid `signature`",
  ],
  ["altered earlier text", 1, (block) => (block.thinking = "Other."), "Invalid `signature`"],
  ["altered latest text", 5, (block) => (block.thinking = "Other."), "cannot be modified"],
])("%s is refused even where binding is not checked", async ([, index, edit, message]) => {
  const { api, body } = await converse("claude-opus-4-6");
  edit(blocks(body, index)[0]!);
  expect(await api.send(body)).toMatchObject({ status: 400, error: expect.stringContaining(message) });
});

test.for([
  ["claude-opus-4-5", 3],
  ["claude-sonnet-4-5", 0],
] as const)("%s reads %i blocks of an earlier turn's thinking", async ([model, count]) => {
  const { api, body } = await converse(model);
  expect(thinkingRead(await api.send(body))).toBe(3);
  closeRound(body);
  expect(thinkingRead(await api.send(body))).toBe(count);
});

test.for<[Message[]]>([[[]], [[system("Note.")]]])(
  "an open round may lose its thinking along with all the rest, unless the API is strict, with %j after it",
  async ([trailing]) => {
    const { body } = await converse();
    strip(body, 1, 3, 5);
    body.messages.push(...trailing);
    expect((await (await startCaller()).send(body)).status).toBe(200);
    expect((await (await startCaller({ strictOpenRound: true })).send(body)).error).toMatch(
      /^messages\.5\.content\.0\.type: Expected `thinking`/,
    );
  },
);

test("an open round that never had thinking needs none", async () => {
  const { api, body } = await converse(undefined, { script: () => ({ tools: script().tools }) });
  expect((await api.send(body)).status).toBe(200);
});

test("omitted thinking is billed without its text, and thinking that is off is not sent", async () => {
  const api = await startCaller({ script });
  const omitted = await api.send({ thinking: { type: "adaptive", display: "omitted" } });
  expect(omitted.response?.content[0]).toMatchObject({ type: "thinking", thinking: "" });
  expect(omitted.usage?.output_tokens_details.thinking_tokens).toBe(1000);
  expect((await api.send({ model: "claude-sonnet-4-5" })).response?.content.map(({ type }) => type)).toEqual([
    "tool_use",
  ]);
});
