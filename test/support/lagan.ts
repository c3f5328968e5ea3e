// Runs the built command line in a throwaway home.
import { spawn } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { createSandbox, type Sandbox } from "../client/index.ts";
import { runInProcess } from "./in-process.ts";
import type { Builder } from "./transcript.ts";

export const entry = fileURLToPath(new URL("../../dist/lagan.js", import.meta.url));

export interface RunOptions {
  env?: Record<string, string>;
  cwd?: string;
  stdin?: string | Buffer;
  /** Stops the clock at this time, in epoch milliseconds or ISO form. Worker threads keep the real one. */
  now?: number | string;
}

export interface ChildOptions extends Omit<RunOptions, "now"> {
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

export function laganIn(box: Sandbox) {
  const disposed = new Promise<void>((resolve) => box.onDispose(async () => resolve()));
  const run = (args: string[], { env, cwd = box.cwd, stdin, now }: RunOptions = {}) =>
    runInProcess(
      {
        argv: [process.execPath, entry, ...args],
        env: { ...box.env, ...env },
        cwd,
        stdin,
        now: typeof now === "string" ? Date.parse(now) : now,
      },
      disposed,
    );
  return {
    ...box,
    store: join(box.home, ".lagan"),
    /** Runs a command in this process. Runs take turns, even under `Promise.all`. */
    run,
    /** Runs a command as a child: for pipes, limits, races, and the output of a client that it launches. */
    spawn: (args: string[], options?: ChildOptions) => startLagan(box, args, options).done,
    /** Runs a command that must succeed, and parses its report. */
    async json(args: string[], options?: RunOptions) {
      const { code, stdout, stderr } = await run(["--json", ...args], options);
      expect(code, stderr).toBe(0);
      return JSON.parse(stdout);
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
