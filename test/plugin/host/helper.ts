// Answers the plugin's `$.process.run`.
import { spawnSync } from "node:child_process";
import type { Host } from "../../../src/plugin/hooks/host.ts";
import type { Home } from "../../support/lagan.ts";

export type RunProcess = Host["process"]["run"];

/** Starts the program, as the client does. */
export const asProcess =
  (env: Record<string, string>): RunProcess =>
  async ([program, ...args], { stdin, timeoutMs }) => {
    const options = { input: stdin, timeout: timeoutMs, env, encoding: "utf8" } as const;
    const { status, signal, stdout, stderr } = spawnSync(program!, args, options);
    if (signal === "SIGTERM") throw new Error(`${program} timed out`);
    return { exitCode: status ?? 1, stdout, stderr };
  };

/** Runs the built helper in this process, which is several times as quick. It cannot be timed out. */
export const inProcess =
  (home: Home): RunProcess =>
  async ([, program, ...args], { stdin }) => {
    const { code, stdout, stderr } = await home.run(args, { program, stdin });
    return { exitCode: code, stdout, stderr };
  };
