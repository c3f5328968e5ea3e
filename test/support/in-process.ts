// Runs the built command line inside the test's process, at a small part of the cost of starting Node.
//
// build.ts wraps each of `PROGRAMS` in one function. Each run calls that function afresh, so no state is left from
// the run before, and gives it its own arguments, standard streams, exit code and clock. The environment and the
// working folder belong to the whole process, so runs take turns.
import childProcess from "node:child_process";
import { Console } from "node:console";
import { EventEmitter } from "node:events";
import fs from "node:fs";
import { createRequire } from "node:module";
import { basename } from "node:path";
import { PassThrough, Readable, Writable } from "node:stream";
import { fileURLToPath } from "node:url";
import v8 from "node:v8";

/** The command line, and the helper that a plugin starts. Both are in dist/. */
export const PROGRAMS = ["lagan.js", "plugin-helper.js"];
export const functionFile = (program: string) =>
  fileURLToPath(new URL(`../../.cache/${basename(program, ".js")}.cjs`, import.meta.url));
const require = createRequire(import.meta.url);

export interface Invocation {
  argv: string[];
  env: Record<string, string>;
  cwd: string;
  stdin?: string | Buffer;
  clock?: () => number;
}

type Listener = (chunk: Buffer) => void;

function capture(listener?: Listener) {
  const chunks: Buffer[] = [];
  const stream = new Writable({
    write(chunk, _, written) {
      chunks.push(Buffer.from(chunk));
      listener?.(chunk);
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
    // Waiting for the disk was half of the time, and only a power cut could show the difference.
    fsyncSync: () => undefined,
    // Any plain file will do: the input is not a terminal.
    fstatSync: (fd: number, options) =>
      fd === 0 ? fs.statSync(process.execPath) : fs.fstatSync(fd, options),
    readFileSync: (file, encoding) =>
      file === 0 ? (encoding ? stdin.toString(encoding) : stdin) : fs.readFileSync(file, encoding),
    writeFileSync: (file, data, options) =>
      file === 1 ? void stdout.write(data) : fs.writeFileSync(file, data, options),
  };
}

/** Each report on a shared folder would start Node for the exchange. This does that child's work here instead. */
function spawnWithoutExchange(command: string, args: string[], options: object) {
  if (!args?.[0]?.endsWith("shared-exchange.js")) return childProcess.spawn(command, args, options);
  const [, home = "", folder = "", id = ""] = args;
  const child = Object.assign(new EventEmitter(), { stdout: new PassThrough() });
  child.stdout.on("end", () => child.emit("close"));
  void import("../../src/store/shared/exchange.ts").then(({ exchangeShares }) =>
    child.stdout.end(JSON.stringify(exchangeShares({ home, folder, id, beat: () => undefined }))),
  );
  return child;
}

type Place = Pick<Invocation, "cwd"> & { env: NodeJS.ProcessEnv };

/** The test's own place, and then those of the runs under way. The last is in force. */
const places: Place[] = [];

function moveTo({ env, cwd }: Place) {
  for (const name of Object.keys(process.env)) if (!(name in env)) delete process.env[name];
  Object.assign(process.env, env);
  process.chdir(cwd);
}

/** Gives the process a run's environment and folder. Returns the function that takes them back. */
function enter(place: Place) {
  if (places.length <= 1) places[0] = { env: { ...process.env }, cwd: process.cwd() };
  moveTo(place);
  places.push(place);
  return () => {
    places.splice(places.indexOf(place), 1);
    moveTo(places.at(-1)!);
  };
}

function invoke({ argv, stdin = "", clock }: Invocation, signals: EventEmitter, onOutput?: Listener) {
  const out = capture(onOutput);
  const err = capture();
  const input = Buffer.from(stdin);
  const own = Object.create(
    process,
    Object.getOwnPropertyDescriptors({
      argv,
      stdin: Readable.from([input]),
      stdout: out.stream,
      stderr: err.stream,
      exitCode: undefined,
      on: signals.on.bind(signals),
      once: signals.once.bind(signals),
      off: signals.off.bind(signals),
    }),
  );
  const builtin = (name: string) => modules[name.replace(/^node:/, "")] ?? require(name);
  const modules = {
    process: own,
    child_process: { ...childProcess, spawn: spawnWithoutExchange },
    fs: fsWith(input, out.stream),
    // Bundled CommonJS, such as the argument parser, reaches `process` through `createRequire`.
    module: { createRequire: () => builtin },
    // A command tunes the engine for its own short life, and the tuning would outlast the run.
    v8: { ...v8, setFlagsFromString: () => undefined },
  };
  const ended: Promise<void> = require(functionFile(argv[1]!))({
    process: own,
    console: new Console(out.stream, err.stream),
    Date: clock ? dateWith(clock) : Date,
    builtin,
  });
  return ended.then(() => {
    const bytes = out.bytes();
    return {
      code: Number(own.exitCode ?? 0),
      bytes,
      stdout: bytes.toString(),
      stderr: err.bytes().toString(),
    };
  });
}

/**
 * Starts a run at once, without waiting for a turn: for a server, beside which other commands run.
 * A run that hangs is given up once `abandoned` resolves, so that it fails one test and not all later ones.
 */
export function startInProcess(invocation: Invocation, abandoned: Promise<unknown>, onOutput?: Listener) {
  const signals = new EventEmitter();
  const leave = enter(invocation);
  const gaveUp = abandoned.then(() => Promise.reject(new Error("The test ended before this run did.")));
  const done = Promise.race([invoke(invocation, signals, onOutput), gaveUp]).finally(leave);
  return { done, signal: (name: NodeJS.Signals) => signals.emit(name, name) };
}

let lastTurn: Promise<unknown> = Promise.resolve();

export function runInProcess(invocation: Invocation, abandoned: Promise<unknown>) {
  const turn = lastTurn.then(() => startInProcess(invocation, abandoned).done);
  lastTurn = turn.catch(() => undefined);
  return turn;
}
