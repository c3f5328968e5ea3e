// One story of the guard, for the scripted host and for the real client.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { expectClean, lastResult, sent, type Pilot } from "../support/autopilot.ts";
import { read } from "../support/lagan.ts";

interface Client {
  send(text: string): Promise<unknown>;
  end(): Promise<unknown>;
}

export async function expectGuarded(pilot: Pilot<Client, { resume?: string }>) {
  const { home, api } = pilot;
  api.script = pilot.work(16);
  const first = pilot.start();
  await first.send("Work.");
  const client = pilot.start({ resume: await pilot.leave(first) });
  await client.send("I am back.");
  const pointer = /\[lagan:[0-9a-f]{12} [^\]]*\]/.exec(sent(api.mainRequests.at(-1)))![0];
  async function isRefused(name: string, input: Record<string, unknown>) {
    api.script = [{ tools: [{ name, input }] }];
    await client.send("Go on.");
    return /mcp__lagan__recall.*repeat the same call/.test(JSON.stringify(lastResult(api)!.content));
  }

  const out = join(home.cwd, "out.md");
  const write = { file_path: out, content: `# Notes\n${pointer}\nThe end.\n` };
  expect(await isRefused("Write", write)).toBe(true);
  expect(await isRefused("Bash", { command: `echo '${pointer}' > out.md` })).toBe(true);
  expect(await isRefused("Agent", { description: "Go on", prompt: pointer })).toBe(true);
  expect(existsSync(out)).toBe(false);

  expect(await isRefused("Write", write)).toBe(false);
  expect(read(out)).toBe(write.content);
  expect(await isRefused("Bash", { command: `grep -cF '${pointer}' out.md` })).toBe(false);
  expect(await isRefused("Write", { file_path: out, content: pointer })).toBe(false);
  expect(read(out)).toBe(pointer);
  writeFileSync(join(home.cwd, "held.md"), pointer);
  expect(await isRefused("Bash", { command: `echo '${pointer}' >> held.md` })).toBe(false);

  const example = {
    file_path: join(home.cwd, "example.md"),
    content: "Such as [lagan:0123456789ab a.ts, 9 lines]",
  };
  expect(await isRefused("Write", example)).toBe(false);
  expect(read(example.file_path)).toBe(example.content);
  expectClean(api);
}
