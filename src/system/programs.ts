// Runs other programs: either to read what they print, or in the user's terminal.
import type { SpawnOptions, SpawnSyncOptions, SpawnSyncReturns } from "node:child_process";
import os from "node:os";
import path from "node:path";
import spawn from "cross-spawn";
import which from "which";
import { LaganError } from "../base/errors.ts";
import { parseJson } from "../base/json.ts";
import { errorCode, readWhole } from "./files.ts";
import { withRelayedSignals } from "./relayed-signals.ts";

export interface Program {
  readonly command: string;
  readonly title: string;
}

export const isInstalled = ({ command }: Program): boolean => which.sync(command, { nothrow: true }) !== null;

export function cannotStart({ command, title }: Program, error: Error): LaganError {
  const cause = errorCode(error) === "ENOENT" ? `"${command}" is not on the PATH` : error.message;
  return new LaganError(`Cannot start ${title}: ${cause}.`);
}

/** Runs a command with no input. A failure is in the result, and is not thrown. */
export function captureOutput(
  command: string,
  args: readonly string[],
  options?: Pick<SpawnSyncOptions, "cwd" | "env" | "timeout" | "killSignal">,
): SpawnSyncReturns<string> {
  return spawn.sync(command, args, {
    timeout: 60_000,
    ...options,
    encoding: "utf8",
    maxBuffer: 1 << 28,
    stdio: ["ignore", "pipe", "pipe"],
  });
}

/** Returns what the program printed, and throws if it failed. */
export function askProgram(
  program: Program,
  args: readonly string[],
  cwd?: string,
  env?: NodeJS.ProcessEnv,
): string {
  const { status, stdout, stderr, error } = captureOutput(program.command, args, { cwd, env });
  if (error) throw cannotStart(program, error);
  if (status === 0) return stdout;
  const complaint = (stderr || stdout).trim().slice(0, 600);
  throw new LaganError(`"${[program.command, ...args].join(" ")}" failed: ${complaint}`);
}

/** Like `askProgram`, for a program that prints JSON. */
export function askForJson(program: Program, args: readonly string[], cwd?: string): unknown {
  const value = parseJson(askProgram(program, args, cwd));
  if (value !== undefined) return value;
  throw new LaganError(`Cannot understand what "${[program.command, ...args].join(" ")}" printed.`);
}

/** What npm's `.cmd` file starts: a program, or Node and a script. */
export function shimTarget(shim: string, text: string): string[] | undefined {
  const relative = /"%~?dp0%?\\([^"]+)"\s+%\*/.exec(text)?.[1];
  const target = relative && path.win32.join(path.win32.dirname(shim), relative);
  if (!target) return undefined;
  return /\.(?:exe|com)$/i.test(target) ? [target] : [process.execPath, target];
}

/** Windows runs a `.cmd` file through its shell, which cannot pass a line break, so that goes to the file's target. */
export function commandLine(
  { command }: Program,
  args: readonly string[],
): [command: string, args: string[]] {
  const multiLine = process.platform === "win32" && args.some((arg) => /[\r\n]/.test(arg));
  const shim = multiLine && which.sync(command, { nothrow: true });
  if (!shim || !/\.(?:cmd|bat)$/i.test(shim)) return [command, [...args]];
  const [program, ...before] = shimTarget(shim, readWhole(shim).toString()) ?? [];
  if (program) return [program, [...before, ...args]];
  throw new LaganError(`${shim} cannot take an argument of several lines. Put it on one line.`, "usage");
}

/** Hands the terminal to a program, and returns its exit code. */
export function launch(
  program: Program,
  args: readonly string[],
  options: Pick<SpawnOptions, "cwd" | "env">,
): Promise<number> {
  return withRelayedSignals(
    () => spawn(...commandLine(program, args), { ...options, stdio: "inherit" }),
    (child) =>
      new Promise((resolve, reject) => {
        child.on("error", (error) => reject(cannotStart(program, error)));
        child.on("exit", (code, signal) => resolve(code ?? 128 + os.constants.signals[signal ?? "SIGTERM"]));
      }),
  );
}
