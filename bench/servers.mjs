// Starts servers in processes of their own, and sends them model calls.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { Agent, request } from "node:http";
import { createInterface } from "node:readline";
import { bareEnv } from "./measure.mjs";

export const agent = new Agent({ keepAlive: true });

/** Starts a server that prints its address as a line of JSON. */
export async function start(args, home, children) {
  mkdirSync(home, { recursive: true });
  const child = spawn(process.execPath, args, {
    cwd: home,
    env: bareEnv(home),
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  const stop = () => (child.kill(), exited);
  children.push(stop);
  const ready = once(createInterface({ input: child.stdout }), "line");
  const [line] = await Promise.race([ready, exited]);
  if (typeof line !== "string") throw new Error(`${args.join(" ")} ended before it was ready`);
  return { url: JSON.parse(line).url, pid: child.pid, home, stop };
}

export function send({ url }, { headers, body }, streams = 1) {
  return new Promise((resolve, reject) => {
    const options = { method: "POST", agent, headers: { ...headers, "x-streams": streams } };
    const startedAt = performance.now();
    const outgoing = request(`${url}/v1/messages?beta=true`, options, (reply) => {
      let firstByteMs;
      let text = "";
      reply.on("error", reject).on("data", (chunk) => {
        firstByteMs ??= performance.now() - startedAt;
        text += chunk;
      });
      reply.on("end", () => {
        if (!text.endsWith('"message_stop"}\n\n'))
          reject(new Error(`${url} answered ${reply.statusCode}: ${text}`));
        else resolve({ firstByteMs, intact: Number(reply.headers["x-received-bytes"]) === body.length });
      });
    });
    outgoing.on("error", reject).end(body);
  });
}
