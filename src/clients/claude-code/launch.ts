// Starts Claude Code, or another agent.
import type { SpawnOptions } from "node:child_process";
import os from "node:os";
import spawn from "cross-spawn";
import { LaganError } from "../../base/errors.ts";
import { parseJson } from "../../base/json.ts";
import { errorCode } from "../../system/files.ts";

const SIGNALS = ["SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP"] as const;

/** The first client whose function hooks are on by default. */
export const FIRST_WITH_HOOKS = "2.1.287";

export interface Program {
  readonly command: string;
  readonly title: string;
}

export const CLAUDE_CODE: Program = { command: "claude", title: "Claude Code" };

export function cannotStart({ command, title }: Program, error: Error): LaganError {
  return new LaganError(
    `Cannot start ${title}: ${errorCode(error) === "ENOENT" ? `"${command}" is not on the PATH` : error.message}.`,
  );
}

/** Runs one of a program's own commands, and returns what it printed. */
export function ask(program: Program, args: readonly string[], cwd?: string): string {
  const { status, stdout, stderr, error } = spawn.sync(program.command, args, {
    cwd,
    encoding: "utf8",
    timeout: 60_000,
    maxBuffer: 1 << 26,
    stdio: ["ignore", "pipe", "pipe"],
  });
  if (error) throw cannotStart(program, error);
  if (status === 0) return stdout;
  throw new LaganError(
    `"${[program.command, ...args].join(" ")}" failed: ${(stderr || stdout).trim().slice(0, 600)}`,
  );
}

export function askForJson(program: Program, args: readonly string[], cwd?: string): unknown {
  const value = parseJson(ask(program, args, cwd));
  if (value !== undefined) return value;
  throw new LaganError(`Cannot understand what "${[program.command, ...args].join(" ")}" printed.`);
}

export function askClient(args: readonly string[]): string {
  return ask(CLAUDE_CODE, args);
}

/** Hands the terminal to a program, and returns its exit code. */
export async function launch(
  program: Program,
  args: readonly string[],
  options: Pick<SpawnOptions, "cwd" | "env">,
): Promise<number> {
  const child = spawn(program.command, args, { ...options, stdio: "inherit" });
  const pass = (signal: NodeJS.Signals): void => void child.kill(signal);
  for (const signal of SIGNALS) process.on(signal, pass);
  try {
    return await new Promise<number>((resolve, reject) => {
      child.on("error", (error) => {
        reject(cannotStart(program, error));
      });
      child.on("exit", (code, signal) => resolve(code ?? 128 + os.constants.signals[signal ?? "SIGTERM"]));
    });
  } finally {
    for (const signal of SIGNALS) process.off(signal, pass);
  }
}

export function launchClient(args: readonly string[], cwd: string | undefined): Promise<number> {
  return launch(CLAUDE_CODE, args, { cwd });
}

export function hasHooks(version: string): boolean {
  return version.localeCompare(FIRST_WITH_HOOKS, "en", { numeric: true }) >= 0;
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
