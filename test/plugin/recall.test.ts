// Whatever the plugin takes out comes back.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bash, expectClean, lastResult, sent } from "../support/autopilot.ts";
import { bulk, imageBlock, png, pointerIds } from "../support/transcript.ts";
import { sentOfType } from "../support/wire.ts";
import { scriptedHost } from "./host/index.ts";

test("the model can recall an original, in pages", async () => {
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
  const [long] = pointerIds(sent(api.mainRequests.at(-1)));
  const callId = /([0-9a-f]{8}) Bash cat big0/.exec(sent(api.mainRequests.at(-1)))![1];
  const use = async (name: string, input: object) => {
    api.script = [{ tools: [{ name, input }] }];
    await client.send("Go on.");
    return lastResult(api)!;
  };
  const recall = async (input: object) => (await use("mcp__lagan__recall", input)).content as string;

  expect(await recall({ id: callId })).toContain(`command: cat big0\n[lagan: its result]\n${originals[1]}`);
  const id = /^\[lagan:(\w+)\] Bash cat big0, 600 lines, turn 1\n600:/.exec(
    await recall({ pattern: "BIG0 line 600" }),
  )![1];
  expect(await recall({ id })).toBe(originals[1]);
  expect(await recall({ path: "long.txt", lines: "2" })).toMatch(/^long line 2 /);
  writeFileSync(join(home.cwd, "long.txt"), "Rewritten.");
  expect(await recall({ path: "long.txt", lines: "2" })).toMatch(/has changed on disk.*\nlong line 2 /);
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
  expectClean(api);
  expect((await home.json(["savings"])).totals.recalls).toBe(10);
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

test("results arrive as the tool gave them, also under settings that still have `shorten`", async () => {
  const stored = JSON.parse('{"shorten": true}');
  const { home, api, start } = await scriptedHost({ options: stored });
  const rows = Array.from({ length: 300 }, (_, i) => `item ${i},${i % 100}%`).join("\r");
  writeFileSync(join(home.cwd, "rows.csv"), rows);
  api.script = [{ tools: [bash("cat rows.csv")] }, { tools: [bash("cat rows.csv")] }];
  await start().send("Work.");
  const results = sentOfType(api.mainRequests.at(-1)!, "tool_result");
  expect(results.map(({ content }) => content)).toEqual([rows, rows]);

  home.write(".lagan/config.json", JSON.stringify(stored));
  expect((await home.json(["savings"])).totals.cuts).toBe(0);
});
