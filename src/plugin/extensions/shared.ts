// What the modules for pi and opencode share. They run in the client's process, and leave all work to the helper.
import { execFile } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { asObject, type JsonObject } from "../../base/json.ts";
import { RUN_VARIABLE, type Setup } from "../../clients/setup/plugin-setup.ts";
import { PointerGuard } from "../../core/cut/guard.ts";
import type { MessageChange, Operations } from "../contract.ts";
import { callHelper, type Ending } from "../helper-line.ts";
import { recallRequest } from "../hooks/tools.ts";

/** lagan writes this above the module. */
declare const LAGAN_SETUP: Setup;

export type Message = Record<string, unknown>;

export const RECALL_NAME = "lagan_recall";

export const isReplaced = (): boolean =>
  LAGAN_SETUP.kind === "installed" && process.env[RUN_VARIABLE] === "1";
export const listIn = (message: Message): string => ("parts" in message ? "parts" : "content");

function runHelper(operation: string, stdin: string, timeout: number): Promise<Ending> {
  const { node, helper, home } = LAGAN_SETUP;
  return new Promise((resolve, reject) => {
    // A version manager can remove the Node that lagan was installed with.
    const child = execFile(
      fs.existsSync(node) ? node : "node",
      [helper, operation, home],
      { timeout, killSignal: "SIGKILL", maxBuffer: 1 << 29 },
      (error, stdout, stderr) => {
        const exitCode = error ? error.code : 0;
        if (typeof exitCode === "number") resolve({ exitCode, stdout, stderr });
        else reject(new Error(error?.killed ? "timed out" : error?.message));
      },
    );
    child.stdin?.on("error", () => undefined).end(stdin);
  });
}

const ask = <Name extends "step" | "recall">(
  operation: Name,
  request: Operations[Name][0],
): Promise<Operations[Name][1]> => callHelper(runHelper, LAGAN_SETUP, operation, request);

type Step = Omit<Operations["step"][0], "setup" | "messages"> & {
  readonly messages: readonly Message[];
};

const latest = new Map<string, { at: number; changes: readonly MessageChange[]; replaced: string }>();
/** Each session's last request, as it was sent. */
const windows = new Map<string, readonly Message[]>();
const guard = new PointerGuard(RECALL_NAME);

/** The messages to send. If the helper fails, the last request's edits are repeated, which keeps the cache. */
export async function edited(step: Step, tell: (notice: string) => void): Promise<Message[]> {
  const { messages, sessionId } = step;
  const [before, at] = [latest.get(sessionId), Date.now()];
  const replacedBy = (changes: readonly MessageChange[]): string =>
    JSON.stringify(changes.map(([i]) => messages[i]));
  const { changes, notice } = await ask("step", {
    ...step,
    setup: LAGAN_SETUP,
    lastUsedAt: Math.max(before?.at ?? 0, step.lastUsedAt ?? 0) || undefined,
  }).catch((error: Error) => ({
    changes: before && replacedBy(before.changes) === before.replaced ? before.changes : [],
    notice: `lagan cuts nothing new: ${error.message}`,
  }));
  latest.set(sessionId, { at, changes, replaced: replacedBy(changes) });
  if (notice) tell(notice);
  const lists = new Map(changes);
  const sent = messages.map((message, i) =>
    lists.has(i) ? { ...message, [listIn(message)]: lists.get(i) } : message,
  );
  windows.set(sessionId, sent);
  return sent;
}

export function recall(sessionId: string, input: JsonObject): Promise<Operations["recall"][1]> {
  return ask("recall", recallRequest(sessionId, input));
}

/** The reason to refuse a tool call, if there is one. `cwd` is the folder that its paths start from. */
export function refusalOf(
  { sessionId, cwd = "" }: { readonly sessionId: string; readonly cwd: string | undefined },
  tool: string,
  input: unknown,
): Promise<string | undefined> {
  return guard.refusalOf(
    { agent: sessionId, tool, input: asObject(input) ?? {} },
    {
      readWindow: () => Promise.resolve(windows.get(sessionId)),
      readFile: (file) => readPlainFile(path.resolve(cwd, file)).catch(() => undefined),
    },
  );
}

/** Reading a pipe would never end. */
async function readPlainFile(file: string): Promise<string | undefined> {
  return (await fs.promises.stat(file)).isFile() ? fs.promises.readFile(file, "utf8") : undefined;
}
