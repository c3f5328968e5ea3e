// A running `lagan serve` with a clock that tests move, and a small agent that talks through it.
import { randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { beforeAll, expect } from "vitest";
import type { Reply, SimulatedApi, SimulatedApiOptions } from "./simulated-api/index.ts";
import { pointersIn } from "./autopilot.ts";
import { scratchHome, startServing, type Home, type ServerOptions } from "./lagan.ts";
import { bulk } from "./transcript.ts";
import { scratchApi } from "./wire.ts";

type Json = ReturnType<typeof JSON.parse>;

const childClock = fileURLToPath(new URL("clock.cjs", import.meta.url));

/**
 * Waits until this process has taken in all that its sockets and pipes had ready. A timer cannot do that: on a busy
 * machine it is due before they are polled. Between two turns of the event loop they always are.
 */
async function takeInReadyInput() {
  await nextTurn();
  await nextTurn();
}

let sharedProgramFolder: string | undefined;

/** A proxy that edits first copies the whole program into its store. This gives all the tests of a file one copy. */
export function shareProgramCopy() {
  beforeAll(() => {
    const folder = (sharedProgramFolder = mkdtempSync(join(tmpdir(), "lagan-program-")));
    return () => {
      sharedProgramFolder = undefined;
      rmSync(folder, { recursive: true });
    };
  });
}

type ProxyOptions = Pick<ServerOptions, "asChild" | "via">;

/** A restart kills a child outright, and ends a proxy in this process as Ctrl-C would. */
export async function startProxy(home: Home, upstream: string, flags: string[] = [], options?: ProxyOptions) {
  if (sharedProgramFolder) {
    mkdirSync(home.store, { recursive: true, mode: 0o700 });
    symlinkSync(sharedProgramFolder, join(home.store, "program"), "junction");
  }
  let offsetMs = 0;
  const clock = () => Date.now() + offsetMs;
  const env = {
    NODE_OPTIONS: `--require ${JSON.stringify(childClock)}`,
    CLOCK_FILE: home.write("clock", "0"),
  };
  const start = (port: string, given: string[]) =>
    startServing(home, ["serve", "--json", "--port", port, "--upstream", upstream, ...given], {
      ...options,
      ...(options?.asChild || options?.via ? { env } : { clock }),
    });
  const lives = [await start("0", flags)];
  const lines = () =>
    lives.flatMap(({ output }) => output().split("\n").slice(0, -1)).map((line) => JSON.parse(line));
  const { url, dashboard }: { url: string; dashboard: string } = lines()[0];
  /** Returns once the proxy has dealt with every request so far, which it does in order, and its lines have come. */
  const settle = () => fetch(url, { method: "HEAD" }).then(takeInReadyInput);
  return {
    url,
    dashboard,
    settle,
    async said(kind: string): Promise<string[]> {
      await settle();
      return lines().flatMap((notice) => (notice.kind === kind ? [notice.text] : []));
    },
    advance: (ms: number) => renameSync(home.write("clock.next", String((offsetMs += ms))), env.CLOCK_FILE),
    async restart(given = flags) {
      await settle();
      await lives.at(-1)!.stop("SIGKILL");
      // Lets `fetch` see its kept-alive connections close, or it would send the next request down one.
      await takeInReadyInput();
      lives.push(await start(new URL(url).port, given));
    },
  };
}

export type Proxy = Awaited<ReturnType<typeof startProxy>>;

export const MARKER = { type: "ephemeral" };
export const toolNamed = (name: string) => ({
  name,
  description: bulk(name, 30),
  input_schema: { type: "object" },
});

/** Sends its whole history with Claude Code's headers and markers, and runs each command by making up its output. */
export class Agent {
  session: string | undefined = randomUUID();
  messages: Json[] = [];
  marker: Json = MARKER;
  fields: Json = {
    model: "claude-opus-5-6",
    max_tokens: 4096,
    tools: ["Bash", "Read", "Workflow"].map(toolNamed),
  };
  system = [bulk("rules", 300)];
  headers: Record<string, string> = {};
  /** Every body that it sent. */
  bodies: string[] = [];
  output = (command: string): Json => bulk(command, Number(/\d+$/.exec(command)?.[0] ?? 1));
  url: string;

  constructor(url: string) {
    this.url = url;
  }

  fork(session: string | undefined = randomUUID()) {
    return Object.assign(new Agent(this.url), this, {
      session,
      messages: structuredClone(this.messages),
      bodies: [],
    });
  }

  body(markAt = -1): Json {
    const messages = structuredClone(this.messages);
    const marked = messages.at(markAt);
    if (typeof marked.content === "string") marked.content = [{ type: "text", text: marked.content }];
    marked.content.at(-1).cache_control = this.marker;
    const system = this.system.map((text) => ({ type: "text", text, cache_control: this.marker }));
    return { messages, system, ...this.fields };
  }

  async post(body: Json = this.body(), path = "/v1/messages", headers = {}) {
    const text = typeof body === "string" ? body : JSON.stringify(body);
    this.bodies.push(text);
    const response = await fetch(this.url + path, {
      method: "POST",
      headers: {
        "x-api-key": "dummy-secret-key",
        "user-agent": "test-agent/1.0",
        ...(this.session && { "x-claude-code-session-id": this.session }),
        ...this.headers,
        ...headers,
      },
      body: text,
    });
    return { status: response.status, reply: (await response.json()) as Json };
  }

  /** One request. True if the turn goes on. */
  async step() {
    const { status, reply } = await this.post();
    expect(status, reply.error?.message).toBe(200);
    const results = reply.content
      .filter(({ type }: Json) => type === "tool_use")
      .map(({ id, input }: Json) => ({
        type: "tool_result",
        tool_use_id: id,
        content: this.output(input.command),
      }));
    this.messages.push({ role: "assistant", content: reply.content });
    if (results.length > 0) this.messages.push({ role: "user", content: results });
    return results.length > 0;
  }

  async say(prompt: string) {
    this.messages.push({ role: "user", content: prompt });
    while (await this.step());
  }
}

let commands = 0;
/** A response that thinks, and runs one command for each size, in lines of about 16 tokens. */
export const running = (...lines: number[]): Reply => ({
  thinking: "Hm.",
  thinkingTokens: 100,
  tools: lines.map((count) => ({ name: "Bash", input: { command: `./job${commands++}x ${count}` } })),
});

/** A turn that leaves plenty to cut. */
export const heavyTurn = (): Reply[] => [
  running(600, 600),
  running(600),
  ...Array.from({ length: 6 }, () => running(2)),
  { thinking: "Hm.", thinkingTokens: 100, text: "Done." },
];

export async function proxied(
  flags: string[] = [],
  options?: SimulatedApiOptions,
  proxyOptions?: ProxyOptions,
) {
  const home = await scratchHome();
  const api = await scratchApi(options);
  const proxy = await startProxy(home, api.url, flags, proxyOptions);
  const agent = new Agent(proxy.url);
  return {
    home,
    api,
    proxy,
    agent,
    turn: async (script: Reply[], who = agent, prompt = `Go on, ${randomUUID()}.`) => {
      api.script = script;
      await who.say(prompt);
    },
    pause: async (ms = 2 * 3_600_000) => {
      await proxy.settle();
      api.clock.advance(ms);
      proxy.advance(ms);
    },
  };
}

/** The messages of a request, less their markers and with strings spelled as blocks. */
export function plainMessages({ raw }: SimulatedApi["requests"][number]): string[] {
  return JSON.parse(raw.toString()).messages.map(({ content, ...rest }: Json) =>
    JSON.stringify(
      { ...rest, content: typeof content === "string" ? [{ type: "text", text: content }] : content },
      (key, value) => (key === "cache_control" ? undefined : value),
    ),
  );
}

export const last = (api: SimulatedApi) => api.requests.at(-1)!;

/** A session whose first cut has just been made, on a cold cache. */
export async function cutSession(flags: string[] = [], prepare?: (agent: Agent) => unknown) {
  const scene = await proxied(["--optimize", ...flags]);
  prepare?.(scene.agent);
  await scene.turn(heavyTurn());
  await scene.pause();
  await scene.turn([running(2), { thinking: "Hm.", text: "Done." }]);
  expect(pointersIn(last(scene.api))).toBeGreaterThanOrEqual(3);
  return scene;
}
