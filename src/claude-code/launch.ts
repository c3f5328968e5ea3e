import os from "node:os";
import spawn from "cross-spawn";
import { LaganError } from "../core/errors.ts";
import { errorCode } from "../store/files.ts";

const SIGNALS = ["SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP"] as const;

function cannotStart(error: Error): LaganError {
  return new LaganError(
    `Cannot start Claude Code: ${errorCode(error) === "ENOENT" ? '"claude" is not on the PATH' : error.message}.`,
  );
}

/** Runs one of the client's own commands, and returns what it printed. */
export function askClient(args: readonly string[]): string {
  const { status, stdout, stderr, error } = spawn.sync("claude", args, {
    encoding: "utf8",
    timeout: 60_000,
    stdio: ["ignore", "pipe", "pipe"],
  });
  if (error) throw cannotStart(error);
  if (status !== 0)
    throw new LaganError(`"claude ${args.join(" ")}" failed: ${(stderr || stdout).trim().slice(0, 600)}`);
  return stdout;
}

/** Hands the terminal to Claude Code, and returns its exit code. */
export async function launchClient(args: readonly string[], cwd: string | undefined): Promise<number> {
  const child = spawn("claude", args, { cwd, stdio: "inherit" });
  const pass = (signal: NodeJS.Signals): void => void child.kill(signal);
  for (const signal of SIGNALS) process.on(signal, pass);
  try {
    return await new Promise<number>((resolve, reject) => {
      child.on("error", (error) => {
        reject(cannotStart(error));
      });
      child.on("exit", (code, signal) => resolve(code ?? 128 + os.constants.signals[signal ?? "SIGTERM"]));
    });
  } finally {
    for (const signal of SIGNALS) process.off(signal, pass);
  }
}

/** Undefined if there is no client that runs. */
export function clientVersion(): string | undefined {
  const { stdout } = spawn.sync("claude", ["--version"], {
    encoding: "utf8",
    timeout: 10_000,
    stdio: ["ignore", "pipe", "ignore"],
  });
  return /\d+\.\d+\.\d+/.exec(stdout ?? "")?.[0];
}
