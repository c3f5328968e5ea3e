// Runs a check or a set-up command in a worktree.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

/** A shell's command line, or the source of a module. Node reads that from stdin, so the model cannot see it. */
export type Command = { readonly line: string } | { readonly module: string };

export interface Finished {
  readonly outcome: "passed" | "failed" | "timed-out";
  /** The shell could not find or start it. */
  readonly missing: boolean;
  readonly lastLine: string;
}

const WINDOWS = process.platform === "win32";
const NOT_STARTED = WINDOWS ? [9009] : [126, 127];
const DRAIN_MS = 500;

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
  command: Command,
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
  let late = false;
  const end = (): void => endWithChildren(child.pid);
  const timer = setTimeout(
    () => {
      late = true;
      end();
    },
    Math.min(timeoutMs, 2 ** 31 - 1),
  );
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
    return {
      outcome: late ? "timed-out" : code === 0 ? "passed" : "failed",
      missing: NOT_STARTED.includes(code ?? 0),
      lastLine: output.trim().split("\n").at(-1)!,
    };
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", end);
    for (const stream of [child.stdout, child.stderr]) stream.destroy();
  }
}
