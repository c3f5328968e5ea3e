// Answers the plugin's `$.process.run`.
import { spawnSync } from "node:child_process";
import type { Host } from "../../../src/plugin/hooks/host.ts";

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
