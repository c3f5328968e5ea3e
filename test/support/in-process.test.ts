// Holds a run in process to what the built program does as a child.
import { expect, test } from "vitest";
import { bill, prompted } from "./billing.ts";
import { scratchHome } from "./lagan.ts";

const status = JSON.stringify({
  model: { id: "claude-opus-5-6" },
  context_window: { current_usage: { input_tokens: 90_000, output_tokens: 10 } },
});

test.for([
  { args: ["cost", "--by", "model"], code: 0 },
  { args: ["cost", "--by", "model"], env: { FORCE_COLOR: "1" }, code: 0 },
  { args: ["cost", "--by", "colour"], code: 2 },
  { args: ["context", "missing.jsonl"], code: 1 },
  { args: ["completion", "bash"], code: 0 },
  { args: ["statusline"], stdin: status, code: 0 },
  { args: ["statusline"], code: 2 },
])("$args gives the same output and exit code $code both ways", async ({ args, code, ...options }) => {
  const home = await scratchHome();
  home.save(bill(prompted(), { input: 1000, output: 100 }));
  const own = await home.run(args, options);
  expect(own).toEqual(await home.spawn(args, options));
  expect(own.code).toBe(code);
  expect(own.stdout + own.stderr).not.toBe("");
});

test("a run has its own clock, and leaves the environment and the folder as they were", async () => {
  const home = await scratchHome();
  const before = { env: { ...process.env }, cwd: process.cwd() };
  const stdin = JSON.stringify({
    ...JSON.parse(status),
    prompt_cache: { expires_at: "2031-01-01T00:03:00Z" },
  });
  expect(await home.json(["statusline"], { stdin, now: "2031-01-01T00:00:00Z" })).toMatchObject({
    remainingMs: 180_000,
  });
  expect({ env: { ...process.env }, cwd: process.cwd() }).toEqual(before);
});
