// Whatever the plugin takes out comes back.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  bash,
  expectAppendOnly,
  expectClean,
  lastResult,
  reasonsIn,
  sent,
  think,
} from "../support/autopilot.ts";
import { read } from "../support/lagan.ts";
import { bulk, imageBlock, png, pointerIds } from "../support/transcript.ts";
import { sentOfType } from "../support/wire.ts";
import { scriptedHost } from "./host/index.ts";

test("the model can recall an original, in pages, and cannot write a pointer", async () => {
  const host = await scriptedHost();
  const { home, api } = host;
  writeFileSync(join(home.cwd, "long.txt"), bulk("long", 1200));
  api.script = [
    { tools: [{ name: "Read", input: { file_path: join(home.cwd, "long.txt") } }] },
    ...host.work(16),
  ];
  const first = host.start();
  await first.send("Work.");
  const originals = sentOfType(api.mainRequests.at(-1)!, "tool_result").map(
    ({ content }) => content as string,
  );
  const client = host.start({ resume: await host.leave(first) });
  await client.send("I am back.");
  const [long, id] = pointerIds(sent(api.mainRequests.at(-1)));
  const use = async (name: string, input: object) => {
    api.script = [{ tools: [{ name, input }] }];
    await client.send("Go on.");
    return lastResult(api)!;
  };
  const recall = async (input: object) => (await use("mcp__lagan__recall", input)).content as string;

  expect(await recall({ id })).toBe(originals[1]);
  expect(await recall({ id, pattern: "line 600" })).toMatch(
    /^600:big\d line 600 of some ordinary output\s*$/,
  );
  expect(await recall({ id, lines: "2" })).toMatch(/^big\d line 2 of some ordinary output\s*$/);
  const [page, offset] = (await recall({ id: long })).split(/\n\[lagan: .* offset (\d+)/);
  expect((page! + (await recall({ id: long, offset: Number(offset) }))).trimEnd()).toBe(
    originals[0]?.trimEnd(),
  );
  expect(await use("mcp__lagan__recall", { id: "0123456789ab" })).toMatchObject({
    is_error: true,
    content: expect.stringContaining("0123456789ab"),
  });

  const file_path = join(home.cwd, "long.txt");
  const pointer = `[lagan:${id} content, 600 lines]`;
  expect(await use("Write", { file_path, content: pointer })).toMatchObject({
    is_error: true,
    content: expect.stringContaining("mcp__lagan__recall"),
  });
  expect(await use("Edit", { file_path, old_string: "long line 77 ", new_string: pointer })).toMatchObject({
    is_error: true,
  });
  expect(read(file_path)).toBe(bulk("long", 1200));
  await use("Write", { file_path: join(home.cwd, "doc.md"), content: `A pointer looks like ${pointer}.` });
  expect(read(join(home.cwd, "doc.md"))).toContain(pointer);
  expectClean(api);
  expect((await home.json(["savings"])).totals.recalls).toBe(6);
});

test("an image comes back as an image", async () => {
  const { home, api, small, start } = await scriptedHost();
  const image = imageBlock(png(900, 900));
  api.script = [{ tools: [bash("./shot")] }, ...small(6)];
  const client = start({ tools: { Bash: ({ command }) => (command === "./shot" ? [image] : "ok") } });
  for (const prompt of ["Look.", "/lagan trim", "Go on."]) await client.send(prompt);
  const id = /lagan:(\w+) Bash \.\/shot, 900x900 image/.exec(sent(api.mainRequests.at(-1)))?.[1];
  expect((await home.run(["recall", id!])).bytes.equals(png(900, 900))).toBe(true);
  api.script = [{ tools: [{ name: "mcp__lagan__recall", input: { id } }] }];
  await client.send("Show me.");
  expect(lastResult(api)?.content).toEqual([image]);
});

test("terminal noise and exact repeats are shortened as they arrive, and the originals kept", async () => {
  const { home, api, start } = await scriptedHost();
  const noisy = `${Array.from({ length: 100 }, (_, i) => `\x1b[32m${i}%\x1b[0m`).join("\r")}\n${"retrying\n".repeat(50)}finished`;
  writeFileSync(join(home.cwd, "noisy"), noisy);
  // Lines that end in a carriage return are no progress display.
  const plain = bulk("plain").replaceAll("\n", "\r");
  writeFileSync(join(home.cwd, "plain"), plain);
  api.script = ["noisy", "plain", "plain"].map((name) => ({ ...think, tools: [bash(`cat ${name}`)] }));
  const client = start();
  await client.send("Work.");
  const { sessionId } = await client.end();
  await start({ resume: sessionId, plugins: [] }).send("Go on.");
  const [tidy, whole, repeat] = sentOfType(api.mainRequests.at(-1)!, "tool_result").map(
    ({ content }) => content as string,
  );

  expect(tidy).toMatch(/^99%\nretrying\n.*50 times.*\nfinished\n\[lagan:/);
  expect([whole, repeat]).toEqual([plain, expect.stringMatching(/^\[lagan:\w+ [^\n]*$/)]);
  expect(reasonsIn(home)).toEqual(["noise", "repeat"]);
  expect((await home.run(["recall", pointerIds(tidy!)[0]!])).stdout).toBe(noisy);
  expectClean(api);
  expectAppendOnly(api.mainRequests);
  expect((await home.json(["savings"])).totals).toMatchObject({
    cuts: 2,
    savedUsd: expect.toSatisfy((usd: number) => usd > 0),
  });
});

test("a repeat of output that a rewind has taken away arrives whole", async () => {
  const { home, api, start } = await scriptedHost();
  writeFileSync(join(home.cwd, "plain"), bulk("plain"));
  const client = start();
  for (let turn = 0; turn < 2; turn++) {
    api.script = [{ tools: [bash("cat plain")] }];
    await client.send("Work.");
    expect(lastResult(api)?.content).toBe(bulk("plain"));
    client.rewind();
  }
});
