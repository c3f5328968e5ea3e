import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { clientPath } from "./binary.ts";
import type { Sandbox } from "./sandbox.ts";

/** The simulated API, or a proxy in front of it. */
interface Endpoint {
  url: string;
}

export interface ClientOptions {
  /** A session id or a transcript's path. */
  resume?: string;
  model?: string;
  /** Tools that run without asking. Default: Read, Write, Edit and Bash. */
  allowedTools?: string[];
  args?: string[];
  /** Laid over `clientEnv`; undefined removes a variable. */
  env?: Record<string, string | undefined>;
  /** The client is killed after this long, as it retries a closed port for minutes. Default: 200 s. */
  timeoutMs?: number;
}

export interface ClientEvent {
  type: string;
  [field: string]: unknown;
}

export interface ClientResult extends ClientEvent {
  type: "result";
  subtype: string;
  is_error: boolean;
  result?: string;
  session_id: string;
  num_turns: number;
  total_cost_usd: number;
}

export interface ClientExit {
  /** Null when the client was killed. */
  exitCode: number | null;
  stdout: string;
  stderr: string;
}

export interface ClientRun extends ClientExit {
  result: ClientResult;
  sessionId: string;
  transcriptPath: string;
}

export interface LiveClient {
  /** Every event printed so far. */
  events: ClientEvent[];
  /** Sends text or content blocks as the user, and waits for the turn's result. */
  send(prompt: string | object[]): Promise<ClientResult>;
  /** Closes the input and waits for the exit, after which the transcript is complete. */
  end(): Promise<ClientRun>;
}

/** The environment in which a client talks to `api` and nothing else. */
export function clientEnv(box: Sandbox, api: Endpoint): Record<string, string> {
  return {
    ...box.env,
    ANTHROPIC_API_KEY: "dummy",
    ANTHROPIC_BASE_URL: api.url,
    CLAUDE_CODE_GATEWAY_HINT_HEADERS: "1",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    // The switch above also shrinks Opus's auto-compact window to 400k.
    CLAUDE_CODE_AUTO_COMPACT_WINDOW: "1000000",
  };
}

/** Runs one prompt headless. A failed turn is returned; a client that prints no result at all throws. */
export async function runClient(
  box: Sandbox,
  api: Endpoint,
  options: ClientOptions & { prompt: string },
): Promise<ClientRun> {
  const { child, exited } = launch(box, api, options, ["--output-format", "json"]);
  // On stdin, a prompt has no length limit and cannot be taken for a flag's value.
  child.stdin.end(options.prompt);
  return finish(box, await exited);
}

/** Starts a client that takes several turns in one process. Disposing of the sandbox stops it. */
export function startClient(box: Sandbox, api: Endpoint, options: ClientOptions = {}): LiveClient {
  const format = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"];
  const { child, exited } = launch(box, api, options, format);
  const events: ClientEvent[] = [];
  const waiting: ((result: ClientResult) => void)[] = [];
  createInterface({ input: child.stdout }).on("line", (line) => {
    for (const event of eventsIn(line)) {
      events.push(event);
      if (isResult(event)) waiting.shift()?.(event);
    }
  });

  return {
    events,
    send: (prompt) =>
      new Promise((resolve, reject) => {
        waiting.push(resolve);
        exited.then((exit) => reject(noResult(exit)), reject);
        child.stdin.write(
          `${JSON.stringify({ type: "user", message: { role: "user", content: prompt } })}\n`,
        );
      }),
    async end() {
      child.stdin.end();
      return finish(box, await exited);
    },
  };
}

function launch(box: Sandbox, api: Endpoint, options: ClientOptions, format: string[]) {
  const {
    resume,
    model,
    allowedTools = ["Read", "Write", "Edit", "Bash"],
    args = [],
    timeoutMs = 200_000,
  } = options;
  const child = spawn(
    clientPath(),
    [
      "-p",
      ...format,
      ...(allowedTools.length > 0 ? ["--allowedTools", allowedTools.join(",")] : []),
      ...(model === undefined ? [] : ["--model", model]),
      ...(resume === undefined ? [] : ["--resume", resume]),
      ...args,
    ],
    {
      cwd: box.cwd,
      env: { ...clientEnv(box, api), ...options.env },
      timeout: timeoutMs,
      killSignal: "SIGKILL",
    },
  );

  let stdout = "";
  let stderr = "";
  child.stdout.setEncoding("utf8").on("data", (text: string) => (stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr += text));
  // A client that exits early breaks the pipe; its own output says more than EPIPE does.
  child.stdin.on("error", (error) => (stderr += `\n[stdin: ${error.message}]`));
  const exited = new Promise<ClientExit>((resolve, reject) => {
    child.on("error", reject).on("close", (exitCode) => resolve({ exitCode, stdout, stderr }));
  });
  box.onDispose(() => {
    child.kill("SIGKILL");
    return Promise.allSettled([exited]);
  });
  return { child, exited };
}

function finish(box: Sandbox, exit: ClientExit): ClientRun {
  const result = exit.stdout.split("\n").flatMap(eventsIn).findLast(isResult);
  if (result === undefined) throw noResult(exit);
  return {
    ...exit,
    result,
    sessionId: result.session_id,
    transcriptPath: box.transcriptPath(result.session_id),
  };
}

/** With `--verbose`, the JSON format prints one array of events instead of one event. */
function eventsIn(line: string): ClientEvent[] {
  return /^\[?\{"/.test(line) && /\}\]?\s*$/.test(line) ? [JSON.parse(line)].flat() : [];
}

function isResult(event: ClientEvent): event is ClientResult {
  return event.type === "result";
}

function noResult({ exitCode, stdout, stderr }: ClientExit): Error {
  const ending = exitCode === null ? "was killed" : `exited with ${exitCode}`;
  return new Error(
    `The client ${ending} without a result.\nstderr: ${stderr}\nstdout: ${stdout.slice(-2000)}`,
  );
}
