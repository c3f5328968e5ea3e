// Runs the built command line inside the test's process, at a small part of the cost of starting Node.
//
// build.ts wraps dist/lagan.js in one function. Each run calls that function afresh, so no state is left from
// the run before, and gives it its own arguments, standard streams, exit code and clock. The environment and the
// working folder belong to the whole process, so runs take turns.
import { Console } from "node:console";
import { EventEmitter } from "node:events";
import fs from "node:fs";
import { createRequire } from "node:module";
import { Readable, Writable } from "node:stream";
import { fileURLToPath } from "node:url";

export const programFunctionFile = fileURLToPath(new URL("../../.cache/program.cjs", import.meta.url));
const require = createRequire(import.meta.url);

export interface Invocation {
  argv: string[];
  env: Record<string, string>;
  cwd: string;
  stdin?: string | Buffer;
  now?: number;
}

function capture() {
  const chunks: Buffer[] = [];
  const stream = new Writable({
    write(chunk, _, written) {
      chunks.push(Buffer.from(chunk));
      written();
    },
  });
  return { stream, bytes: () => Buffer.concat(chunks) };
}

/** `Date`, but with `now` for the present. */
function dateWith(now: () => number) {
  return new Proxy(Date, {
    construct: (real, args) => Reflect.construct(real, args.length > 0 ? args : [now()]),
    get: (real, name) => (name === "now" ? now : Reflect.get(real, name)),
  });
}

/** The status line reads and writes by descriptor, to start sooner. This points 0 and 1 at the run's own streams. */
function fsWith(stdin: Buffer, stdout: Writable) {
  return {
    ...fs,
    // Any plain file will do: the input is not a terminal.
    fstatSync: (fd: number, options) =>
      fd === 0 ? fs.statSync(programFunctionFile) : fs.fstatSync(fd, options),
    readFileSync: (file, encoding) =>
      file === 0 ? (encoding ? stdin.toString(encoding) : stdin) : fs.readFileSync(file, encoding),
    writeSync: (fd: number, data, ...rest) =>
      fd === 1 ? (stdout.write(data), Buffer.byteLength(data)) : fs.writeSync(fd, data, ...rest),
  };
}

function replaceEnv(env: NodeJS.ProcessEnv) {
  for (const name of Object.keys(process.env)) if (!(name in env)) delete process.env[name];
  Object.assign(process.env, env);
}

async function invoke({ argv, stdin = "", now }: Invocation) {
  const [out, err] = [capture(), capture()];
  const input = Buffer.from(stdin);
  const signals = new EventEmitter();
  const own = Object.create(process, {
    ...Object.getOwnPropertyDescriptors({
      argv,
      stdin: Readable.from([input]),
      stdout: out.stream,
      stderr: err.stream,
      exitCode: undefined as number | undefined,
      on: signals.on.bind(signals),
      once: signals.once.bind(signals),
      off: signals.off.bind(signals),
    }),
  });
  const builtin = (name: string) => modules[name.replace(/^node:/, "")] ?? require(name);
  // Bundled CommonJS, such as the argument parser, reaches `process` through `createRequire`.
  const modules = { process: own, fs: fsWith(input, out.stream), module: { createRequire: () => builtin } };
  await require(programFunctionFile)({
    process: own,
    console: new Console(out.stream, err.stream),
    Date: now === undefined ? Date : dateWith(() => now),
    builtin,
  });
  const bytes = out.bytes();
  return { code: own.exitCode ?? 0, bytes, stdout: bytes.toString(), stderr: err.bytes().toString() };
}

let lastTurn: Promise<unknown> = Promise.resolve();

/** A run that hangs gives up its turn once `abandoned` resolves, so that it fails one test and not all later ones. */
export function runInProcess(invocation: Invocation, abandoned: Promise<unknown>) {
  const turn = lastTurn.then(async () => {
    const before = { env: { ...process.env }, cwd: process.cwd() };
    process.chdir(invocation.cwd);
    replaceEnv(invocation.env);
    try {
      const gaveUp = abandoned.then(() => Promise.reject(new Error("The test ended before this run did.")));
      return await Promise.race([invoke(invocation), gaveUp]);
    } finally {
      replaceEnv(before.env);
      process.chdir(before.cwd);
    }
  });
  lastTurn = turn.catch(() => undefined);
  return turn;
}
