import { execSync } from "node:child_process";
import { test } from "vitest";
import { expectGuarded } from "./guarding.ts";
import { scriptedHost } from "./host/index.ts";
import type { Tool } from "./host/tools.ts";

const shell =
  (cwd: string): Tool =>
  ({ command }) =>
    execSync(command, { cwd, env: { PATH: process.env.PATH }, encoding: "utf8" }) || "(no output)";

test.skipIf(process.platform === "win32")(
  "a pointer from the window reaches no file, shell or subagent, and honest work goes on",
  async () => {
    const host = await scriptedHost();
    await expectGuarded({
      ...host,
      start: (options) => host.start({ ...options, tools: { Bash: shell(host.home.cwd) } }),
    });
  },
);
