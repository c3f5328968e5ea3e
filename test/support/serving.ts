// Runs `lagan serve`, and agents under `lagan run`.
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { read, startServing, type Home, type ServerOptions } from "./lagan.ts";

/** Resolves once the proxy has said where it listens. Disposing of the home stops it. */
export async function startServe(home: Home, args: string[], options?: ServerOptions) {
  const server = await startServing(home, ["serve", ...args], options);
  const { origin, port } = new URL(/http:\/\/127\.0\.0\.1:\d+/.exec(server.output())![0]);
  return { ...server, url: origin, port };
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
      home.run(["run", ...args], { env: { PATH, ...env } }),
  };
}
