import { expect, test } from "vitest";
import { startProvider } from "./providers.ts";
import { responsesMock } from "./responses-mock.ts";

type Item = Record<string, any>;

const prompt = { role: "user", content: "Go on." };
const post = async (url: string, body: object) => {
  const response = await fetch(url, { method: "POST", body: JSON.stringify({ model: "gpt-5.5", ...body }) });
  return { status: response.status, text: await response.text() };
};

/** Two responses of the mock's own. Each is its reasoning, its words, a call, and that call's output. */
async function twoRounds() {
  const api = await responsesMock(() => ({ text: "Hm.", tools: [{ name: "shell", input: {} }] }));
  const send = (input: Item[], store = false) => post(`${api.url}/responses`, { input, store });
  const input: Item[] = [prompt];
  for (const _ of [1, 2]) {
    const { output } = JSON.parse((await send(input)).text.trim().split("data: ").at(-1)!).response;
    input.push(...output, { type: "function_call_output", call_id: output.at(-1).call_id, output: "ok" });
  }
  return { send, input };
}

const without =
  (...places: number[]) =>
  (input: Item[]) =>
    input.filter((_, i) => !places.includes(i));
const stripped = (field: string, input: Item[]) => input.map((item) => ({ ...item, [field]: undefined }));

test.for<[string, (input: Item[]) => Item[], RegExp | undefined]>([
  ["the whole history", without(), undefined],
  ["a whole response removed", without(1, 2, 3, 4), undefined],
  ["reasoning removed with the ids", (input) => stripped("id", without(1, 5)(input)), undefined],
  ["reasoning alone removed", without(1), /without its reasoning/],
  ["reasoning before the next response", without(2, 3, 4), /without the item after it/],
  ["reasoning at the end", without(6, 7, 8), /without the item after it/],
  ["an output removed", without(4), /No output/],
  ["a call removed", without(3), /No call/],
  ["an output before its call", (input) => input.with(3, input[4]!).with(4, input[3]!), /No call/],
  ["reasoning by id alone", (input) => stripped("encrypted_content", input), /not stored/],
])("the Responses mock, given %s", async ([, edit, refusal]) => {
  const { send, input } = await twoRounds();
  const { status, text } = await send(edit(input));
  expect(status).toBe(refusal ? 400 : 200);
  expect(text).toMatch(refusal ?? "response.completed");
});

test("stored reasoning needs no content", async () => {
  const { send, input } = await twoRounds();
  expect((await send(stripped("encrypted_content", input), true)).status).toBe(200);
});

test("the scripted providers refuse a call or a result that is alone", async () => {
  const call = { role: "assistant", content: null, tool_calls: [{ id: "a" }] };
  const result = { role: "tool", tool_call_id: "a", content: "ok" };
  const chat = await startProvider("chat");
  const histories = [[call, result], [call], [result], [call, prompt, result]];
  const answers = histories.map((rest) =>
    post(`${chat.url}/chat/completions`, { messages: [prompt, ...rest] }),
  );
  expect((await Promise.all(answers)).map(({ status }) => status)).toEqual([200, 400, 400, 400]);

  const responses = await startProvider("responses");
  const input = [prompt, { type: "function_call", call_id: "a" }];
  expect((await post(`${responses.url}/responses`, { input })).status).toBe(400);
});
