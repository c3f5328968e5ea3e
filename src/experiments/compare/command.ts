// Runs a check or a set-up command in a worktree.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

/** A shell's command line, or the source of a module. Node reads that from stdin, so the model cannot see it. */
export type CheckCommand = { readonly line: string } | { readonly module: string };

export interface Finished {
  readonly outcome: "passed" | "failed" | "timed-out";
  /** The shell could not find or start it. */
  readonly missing: boolean;
  readonly lastLine: string;
}

const WINDOWS = process.platform === "win32";
/** A shell's exit codes for a command that it cannot find or run. */
const NOT_STARTED = WINDOWS ? [9009] : [126, 127];
/** How long to wait for the last output, which a child that lives on could hold back for ever. */
const DRAIN_MS = 500;
const MAX_TIMER_MS = 2 ** 31 - 1;

function endWithChildren(pid: number | undefined): void {
  if (pid === undefined) return;
  try {
    if (WINDOWS) spawnSync("taskkill", ["/pid", String(pid), "/t", "/f"], { stdio: "ignore" });
    else process.kill(-pid, "SIGKILL");
  } catch {
    // They have all ended already.
  }
}

export async function runCommand(
  command: CheckCommand,
  cwd: string,
  timeoutMs: number,
  signal: AbortSignal,
): Promise<Finished> {
  const options = { cwd, detached: !WINDOWS };
  const child =
    "line" in command
      ? spawn(command.line, { ...options, shell: true })
      : spawn(process.execPath, ["--input-type=module"], options);
  let output = "";
  const end = (): void => endWithChildren(child.pid);
  const timeout = AbortSignal.timeout(Math.min(timeoutMs, MAX_TIMER_MS));
  timeout.addEventListener("abort", end);
  const closed = new Promise((resolve) => child.on("close", resolve));
  child.stdin.on("error", () => undefined).end("module" in command ? command.module : "");
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding("utf8").on("data", (text: string) => (output = (output + text).slice(-2000)));
  signal.addEventListener("abort", end);
  if (signal.aborted) end();
  try {
    const [code] = (await once(child, "exit")) as [number | null];
    // A server left running would answer the next run's check. On Windows the pid may be another's by now.
    if (!WINDOWS) end();
    await Promise.race([closed, sleep(DRAIN_MS, undefined, { ref: false })]);
    const verdict = code === 0 ? "passed" : "failed";
    return {
      outcome: timeout.aborted ? "timed-out" : verdict,
      missing: NOT_STARTED.includes(code ?? 0),
      lastLine: output.trim().split("\n").at(-1)!,
    };
  } finally {
    timeout.removeEventListener("abort", end);
    signal.removeEventListener("abort", end);
    for (const stream of [child.stdout, child.stderr]) stream.destroy();
  }
}
