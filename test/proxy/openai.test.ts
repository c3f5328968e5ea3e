// What is particular to folding in OpenAI's formats. The conformance test has all that they share with the others.
import { createHash } from "node:crypto";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { read, scratchHome } from "../support/lagan.ts";
import { startProvider } from "../support/providers.ts";
import { Agent, startProxy, toolNamed } from "../support/proxied.ts";
import { bulk, png } from "../support/transcript.ts";

const CUTTING = ["--optimize", "--max-context", "1"];
const output = (call_id: string, text: string) => ({
  type: "custom_tool_call_output",
  call_id,
  output: text,
});
const image = { type: "input_image", image_url: `data:image/png;base64,${png(8, 8).toString("base64")}` };

/** Twelve rounds in code mode, a reply, and a prompt that ends with an image. */
const turn = (first = 0): object[] => [
  ...Array.from({ length: 12 }, (_, i) => first + i).flatMap((i) => [
    { type: "reasoning", id: `rs_${i}`, summary: [], encrypted_content: `sealed${i}` },
    { type: "custom_tool_call", id: `ctc_${i}`, call_id: `c${i}`, name: "exec", input: `text(${i})` },
    output(`c${i}`, bulk(`job${i}`, 300)),
  ]),
  { role: "assistant", content: [{ type: "output_text", text: "Done." }] },
  { role: "user", content: [{ type: "input_text", text: `More, ${first}.` }, image] },
];

async function scene(flags: string[], ledger?: string) {
  const home = await scratchHome();
  const upstream = await startProvider("responses");
  if (ledger) home.write(".lagan/ledger.jsonl", ledger);
  const proxy = await startProxy(home, upstream.url, flags);
  const agent = Object.assign(new Agent(proxy.url), { session: "a-session" });
  const input: object[] = [{ role: "user", content: "Work." }];
  async function send(...more: object[]) {
    input.push(...more);
    const before = upstream.requests.length;
    await agent.post({ model: "gpt-5.5", store: false, tools: [toolNamed("shell")], input }, "/v1/responses");
    await proxy.settle();
    expect(upstream.requests, "a refusal would be followed by a second try").toHaveLength(before + 1);
    return upstream.requests.at(-1)!.raw.toString();
  }
  return { home, proxy, send };
}

test("a folded call that is answered again is sent again, and stays", async () => {
  const { send } = await scene(CUTTING);
  expect(await send(...turn())).not.toContain('"ctc_2"');
  const [reasoning, call, result, ...rest] = turn(12);
  expect(await send(reasoning!, call!, result!, output("c2", "Still running."))).toContain('"ctc_2"');
  const later = await send(...rest);
  expect(later).not.toContain('"ctc_15"');
  expect(later).toMatch(/"rs_2".*"ctc_2".*Still running/);
});

test.for([
  ["Success. Updated the following files:\nM a.ts", false],
  ["apply_patch verification failed: no such line", true],
  ["Command blocked by PreToolUse hook: no", true],
  ["Could not find the text in a.ts", true],
] as const)(
  "an edit that was answered %j is not logged as done unless it was",
  async ([answer, isQuoted]) => {
    const { send } = await scene(CUTTING);
    const input = "*** Begin Patch\n*** Update File: a.ts\n@@\n-a\n+b\n*** End Patch";
    const edit = [
      { type: "custom_tool_call", call_id: "edit", name: "apply_patch", input },
      output("edit", answer),
    ];
    const sent = await send(...turn().toSpliced(3, 0, ...edit));
    const [line] = /[0-9a-f]{8} apply_patch a\.ts.*?\\n/.exec(sent)!;
    expect(line.includes(answer)).toBe(isQuoted);
    expect(line.includes("=>")).toBe(isQuoted);
  },
);

test("the pointers that lagan 0.1.0 made are made again byte for byte, and later folded", async () => {
  const fixture = (name: string) =>
    read(fileURLToPath(new URL(`../fixtures/responses-pointers/${name}`, import.meta.url)));
  const { home, proxy, send } = await scene(["--optimize", "--policy", "off"], fixture("ledger.jsonl"));
  const sent = await send(...turn());
  expect(createHash("sha256").update(sent).digest("hex")).toBe(fixture("sent.sha256").trim());

  await proxy.restart(CUTTING);
  const [, id] = /\\n([0-9a-f]{8}) exec/.exec(await send(...turn(12)))!;
  expect((await home.run(["recall", id!])).stdout).toContain(bulk("job1", 300));
});
