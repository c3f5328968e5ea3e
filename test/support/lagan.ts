// Runs the built command line in a throwaway home.
import { spawn, type ChildProcess } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { createSandbox, type Sandbox } from "./real-client/index.ts";
import { runInProcess, startInProcess } from "./in-process.ts";
import type { Builder } from "./transcript.ts";

export const entry = fileURLToPath(new URL("../../dist/lagan.js", import.meta.url));

const STOP_WITHIN_MS = 8000;
const SNAPSHOT_DAY = "2026-12-20T12:00:00Z";

export interface RunOptions {
  env?: Record<string, string>;
  cwd?: string;
  stdin?: string | Buffer;
  /** Stops the clock at this time, in epoch milliseconds or ISO form. Worker threads keep the real one. */
  now?: number | string;
  /** Another of the built programs, to run in place of the command line. */
  program?: string;
}

export interface ChildOptions extends Omit<RunOptions, "now" | "program"> {
  /** Goes before `node lagan.js`, to start it through another program. */
  via?: string[];
}

/** Starts the built program as a child process. */
export function startLagan(box: Sandbox, args: string[], { env, cwd, stdin, via = [] }: ChildOptions = {}) {
  const [program, ...rest] = [...via, process.execPath, entry, ...args];
  const child = spawn(program!, rest, {
    cwd: cwd ?? box.cwd,
    env: { ...box.env, ...env },
    stdio: [stdin === undefined ? "ignore" : "pipe", "pipe", "pipe"],
  });
  child.stdin?.end(stdin);
  const [out, err]: Buffer[][] = [[], []];
  child.stdout.on("data", (chunk) => out!.push(chunk));
  child.stderr.on("data", (chunk) => err!.push(chunk));
  const done = new Promise<{ code: number | null; bytes: Buffer; stdout: string; stderr: string }>(
    (resolve, reject) => {
      child.on("error", reject).on("close", (code) => {
        const bytes = Buffer.concat(out!);
        resolve({ code, bytes, stdout: bytes.toString(), stderr: Buffer.concat(err!).toString() });
      });
    },
  );
  return { child, done };
}

/** A child that a signal has ended has no exit code. */
export const isRunning = (child: ChildProcess) => child.exitCode === null && child.signalCode === null;

function invocationOf(
  box: Sandbox,
  args: string[],
  { env, cwd = box.cwd, stdin, program = entry }: RunOptions,
) {
  return { argv: [process.execPath, program, ...args], env: { ...box.env, ...env }, cwd, stdin };
}

export interface ServerOptions extends ChildOptions {
  /** Starts it as a child, which can be killed and has a process id of its own. `via` implies it. */
  asChild?: boolean;
  /** The server's present, when it runs in this process. */
  clock?: () => number;
}

/** Starts a command that runs until it is stopped, and waits for its first line. Disposing of the box stops it. */
export async function startServing(box: Sandbox, args: string[], options: ServerOptions = {}) {
  const chunks: Buffer[] = [];
  const output = () => Buffer.concat(chunks).toString();
  let spoke: () => void;
  const firstLine = new Promise<void>((resolve) => (spoke = resolve));
  const onOutput = (chunk: Buffer) => {
    chunks.push(chunk);
    if (chunk.includes("\n")) spoke();
  };
  let running: { done: ReturnType<typeof startLagan>["done"]; stop(signal: NodeJS.Signals): unknown };
  let child: ChildProcess | undefined;
  if (options.asChild || options.via) {
    const started = startLagan(box, args, options);
    child = started.child;
    started.child.stdout!.on("data", onOutput);
    running = { done: started.done, stop: (signal) => started.child.kill(signal) };
  } else {
    let abandon: (value?: unknown) => void;
    const abandoned = new Promise((resolve) => (abandon = resolve));
    const invocation = { ...invocationOf(box, args, options), clock: options.clock };
    const { done, signal } = startInProcess(invocation, abandoned, onOutput);
    // Nothing in this process can be killed: it is asked to end, and given up if it does not.
    const stop = (name: NodeJS.Signals) => {
      signal(name === "SIGKILL" ? "SIGTERM" : name);
      setTimeout(abandon, STOP_WITHIN_MS).unref();
    };
    running = { done, stop };
  }
  const stop = (signal: NodeJS.Signals = "SIGTERM") => (running.stop(signal), running.done);
  box.onDispose(() => stop("SIGKILL"));
  const ended = await Promise.race([firstLine, running.done]);
  if (ended) throw new Error(`"lagan ${args.join(" ")}" did not start: ${ended.stderr}`);
  return { child, output, stop };
}

function reportOf({ code, stdout, stderr }: { code: number | null; stdout: string; stderr: string }) {
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout);
}

export function laganIn(box: Sandbox) {
  const disposed = new Promise<void>((resolve) => box.onDispose(async () => resolve()));
  const run = (args: string[], { now, ...options }: RunOptions = {}) =>
    runInProcess(
      { ...invocationOf(box, args, options), clock: now === undefined ? undefined : () => +new Date(now) },
      disposed,
    );
  const asChild = (args: string[], options?: ChildOptions) => startLagan(box, args, options).done;
  return {
    ...box,
    store: join(box.home, ".lagan"),
    /** Runs a command in this process. Runs take turns, even under `Promise.all`. */
    run,
    /** Runs a command as a child: for pipes, limits, races, and the output of a client that it launches. */
    spawn: asChild,
    /** Runs a command that must succeed, and parses its report. */
    json: async (args: string[], options?: RunOptions) => reportOf(await run(["--json", ...args], options)),
    /** As `json`, in a child, so that several can really run at once. */
    spawnJson: async (args: string[], options?: ChildOptions) =>
      reportOf(await asChild(["--json", ...args], options)),
    /** What a command that must succeed prints, for a snapshot: on a fixed day, and with no temporary path. */
    async screen(args: string[], options?: RunOptions) {
      const env = { TZ: "UTC", ...options?.env };
      const { code, stdout, stderr } = await run(args, { now: SNAPSHOT_DAY, ...options, env });
      expect(code, stderr).toBe(0);
      return stdout.replaceAll(box.projectDir, "<sessions>").replaceAll(dirname(box.home), "<scratch>");
    },
    /** Saves a session in the current project, as it is or as `content`. */
    save(session: Builder, content: string | Buffer = session.text()) {
      writeFileSync(box.transcriptPath(session.id), content);
      return box.transcriptPath(session.id);
    },
    write(relative: string, content: string | Buffer) {
      const file = join(box.home, relative);
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, content);
      return file;
    },
  };
}

export type Home = ReturnType<typeof laganIn>;

export async function scratchHome() {
  const box = await createSandbox();
  onTestFinished(() => box.dispose());
  return laganIn(box);
}

/**
 * A home with `lagan` on its PATH. Elsewhere a pointer spells out the paths of Node and of the checkout,
 * so its size, and every figure after a cut, would differ between machines.
 */
export async function installedHome() {
  const home = await scratchHome();
  const bin = join(home.home, "installed");
  mkdirSync(bin);
  symlinkSync(entry, join(bin, "lagan"));
  home.env.PATH = bin + delimiter + home.env.PATH;
  return home;
}

export const read = (file: string) => readFileSync(file, "utf8");

export function filesUnder(folder: string) {
  return readdirSync(folder, { recursive: true, encoding: "utf8" })
    .map((name) => join(folder, name))
    .filter((file) => statSync(file).isFile())
    .toSorted();
}

interface Part {
  name: string;
  tokens: number;
  basis: string;
  parts?: Part[];
}

export function expectPartsToAddUp(parts: Part[], total: number) {
  expect(parts.reduce((sum, part) => sum + part.tokens, 0)).toBe(total);
  for (const part of parts) {
    expect(Number.isInteger(part.tokens) && part.tokens >= 0, part.name).toBe(true);
    expect(["billed", "estimated", "residual"]).toContain(part.basis);
    if (part.parts) expectPartsToAddUp(part.parts, part.tokens);
  }
}

export function partAt(report: { parts?: Part[] }, ...names: string[]) {
  return names.reduce<{ parts?: Part[] } | undefined>(
    (part, name) => part?.parts?.find((child) => child.name === name),
    report,
  ) as Part | undefined;
}
