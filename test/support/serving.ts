// Runs `lagan serve`, and agents under `lagan run`.
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { until } from "./autopilot.ts";
import { read, startLagan, type Home, type ChildOptions } from "./lagan.ts";

/** Resolves once the proxy has said where it listens. Disposing of the home stops it. */
export async function startServe(home: Home, args: string[], options?: ChildOptions) {
  const { child, done } = startLagan(home, ["serve", ...args], options);
  home.onDispose(() => {
    child.kill("SIGKILL");
    return done;
  });
  let output = "";
  child.stdout.on("data", (chunk) => (output += chunk));
  await until(() => output.includes("\n") || child.exitCode !== null);
  const [url, port] = /http:\/\/127\.0\.0\.1:(\d+)/.exec(output) ?? [];
  if (!url || !port) throw new Error(`The proxy did not start: ${(await done).stderr}`);
  return {
    url,
    port,
    child,
    output: () => output,
    stop(signal: NodeJS.Signals = "SIGTERM") {
      child.kill(signal);
      return done;
    },
  };
}

export function postMessage(url: string, fields: object = {}, headers: Record<string, string> = {}) {
  return fetch(`${url}/v1/messages`, {
    method: "POST",
    headers: {
      "x-api-key": "dummy",
      "anthropic-version": "2023-06-01",
      "content-type": "application/json",
      ...headers,
    },
    body: JSON.stringify({
      model: "claude-opus-5-6",
      max_tokens: 100,
      messages: [{ role: "user", content: "Hello." }],
      ...fields,
    }),
  });
}

function binFolder(home: Home) {
  const bin = join(home.home, "bin");
  mkdirSync(bin, { recursive: true });
  return bin;
}

/** A PATH on which `name` is this binary. */
export function pathWith(home: Home, name: string, binary: string) {
  symlinkSync(binary, join(binFolder(home), name));
  return binFolder(home) + delimiter + home.env.PATH;
}

interface Started {
  args: string[];
  env: Record<string, string>;
}

/** An agent that answers the commands in `answers`, and otherwise notes how it was started and runs `body`. It calls nothing. */
export function fakeAgent(home: Home, name: string, answers: Record<string, string> = {}, body = "") {
  const log = join(home.home, `${name}.started`);
  const script = `#!${process.execPath}
    const fs = require("node:fs"), args = process.argv.slice(2), answer = ${JSON.stringify(answers)}[args.join(" ")];
    if (answer !== undefined) console.log(answer);
    else { fs.writeFileSync(${JSON.stringify(log)}, JSON.stringify({ args, env: process.env })); ${body} }`;
  writeFileSync(join(binFolder(home), name), script, { mode: 0o755 });
  const PATH = binFolder(home) + delimiter + home.env.PATH;
  return {
    PATH,
    started: (): Started => JSON.parse(read(log)),
    run: (args: string[], env: Record<string, string> = {}) =>
      home.spawn(["run", ...args], { env: { PATH, ...env } }),
  };
}
