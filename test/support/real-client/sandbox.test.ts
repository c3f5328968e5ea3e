import { existsSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { clientEnv, createSandbox } from "./index.ts";

test("a sandbox inherits nothing and leaves nothing", async () => {
  vi.stubEnv("CLAUDE_CONFIG_DIR", "/inherited");
  vi.stubEnv("PATH", "/inherited");
  onTestFinished(() => void vi.unstubAllEnvs());
  const box = await createSandbox();
  expect(JSON.stringify(clientEnv(box, { url: "http://127.0.0.1:1" }))).not.toContain("/inherited");
  expect([box.env.HOME, existsSync(box.projectDir)]).toEqual([box.home, true]);
  await box.dispose();
  expect([box.home, box.cwd].filter((dir) => existsSync(dir))).toEqual([]);
});
