// What the modules for pi and opencode share. They run in the client's process, and leave all work to the helper.
import fs from "node:fs";
import path from "node:path";
import { getOrInsert } from "../../base/lists.ts";
import { asObject, type JsonObject } from "../../base/json.ts";
import { isOn } from "../../base/typed.ts";
import { RUN_VARIABLE, type Setup } from "../../clients/setup/plugin-setup.ts";
import { PointerGuard } from "../../core/cut/guard.ts";
import type { MessageChange, Operations, KnownCuts } from "../contract.ts";
import { callHelper } from "../helper-line.ts";
import { createHelperRunner, createLimitHost } from "../helper-process.ts";
import { recallRequest } from "../hooks/tools.ts";
import { watchLimits } from "../limit-watch.ts";

/** lagan writes this above the module. */
declare const LAGAN_SETUP: Setup;

export type HostMessage = Record<string, unknown>;

export const RECALL_NAME = "lagan_recall";

/** Under "lagan run" the installed module stands down, since the run loads its own. */
export const isReplaced = (): boolean =>
  LAGAN_SETUP.kind === "installed" && process.env[RUN_VARIABLE] === "1";

/** The key under which a message has its parts. */
export const partsKey = (message: HostMessage): string => ("parts" in message ? "parts" : "content");

const ask = <Name extends "step" | "recall">(
  operation: Name,
  request: Operations[Name][0],
): Promise<Operations[Name][1]> =>
  callHelper(createHelperRunner(LAGAN_SETUP), LAGAN_SETUP, operation, request);

export type HostStep = Omit<Operations["step"][0], "setup" | "messages" | "standing"> & {
  readonly messages: readonly HostMessage[];
};

/** What this process remembers of a session. */
interface KnownSession {
  /** When its last request was sent. */
  usedAt: number;
  standing?: KnownCuts | undefined;
  thresholdTokens?: number | null | undefined;
  /** The last request as it was sent, its changes, and the JSON of the messages that those replaced. */
  last?: { window: readonly HostMessage[]; changes: readonly MessageChange[]; replaced: string };
}

const sessions = new Map<string, KnownSession>();
const guard = new PointerGuard(RECALL_NAME);

/** The size at which the client summarises the session, once one request has shown that. */
export const knownThreshold = (sessionId: string): number =>
  sessions.get(sessionId)?.thresholdTokens ?? Infinity;

/**
 * What to send for each message: the same object if it is unchanged, and undefined if it is left out. If the helper
 * fails, the last request's edits are repeated, which keeps the cache.
 */
export async function editMessages(
  step: HostStep,
  tell: (notice: string) => void,
): Promise<(HostMessage | undefined)[]> {
  const { messages, sessionId, purpose } = step;
  const session = getOrInsert(sessions, sessionId, () => ({ usedAt: 0 }));
  const at = Date.now();
  const { last } = session;
  const replacedBy = (changes: readonly MessageChange[]): string =>
    JSON.stringify(changes.map(([i]) => messages[i]));
  const { changes, notice, standing, thresholdTokens } = await ask("step", {
    ...step,
    setup: LAGAN_SETUP,
    standing: session.standing,
    lastUsedAt: Math.max(session.usedAt, step.lastUsedAt ?? 0) || undefined,
  }).catch((error: Error): Operations["step"][1] => ({
    changes: last && replacedBy(last.changes) === last.replaced ? last.changes : [],
    notice: `lagan cuts nothing new: ${error.message}`,
  }));
  if (notice) tell(notice);
  const lists = new Map(changes);
  const sent = messages.map((message, i) => {
    if (!lists.has(i)) return message;
    return lists.get(i) === null ? undefined : { ...message, [partsKey(message)]: lists.get(i) };
  });
  session.standing = standing ?? session.standing;
  if (thresholdTokens !== undefined) session.thresholdTokens = thresholdTokens;
  if (!purpose || purpose === "aside") session.usedAt = at;
  if (!purpose || purpose === "full")
    session.last = { window: present(sent), changes, replaced: replacedBy(changes) };
  return sent;
}

export const present = (messages: readonly (HostMessage | undefined)[]): HostMessage[] =>
  messages.filter((message) => message !== undefined);

/** Neither client shows lagan a quota, so this warns of budgets. It returns at once. */
export function warnInTime(client: string, sessionId: string, tell: (warning: string) => void): void {
  if (LAGAN_SETUP.options.unattended || isOn(process.env.LAGAN_UNATTENDED)) return;
  watchLimits({ sessionId, client, windows: [], shownBy: "client" }, createLimitHost(LAGAN_SETUP, tell));
}

export function recall(sessionId: string, input: JsonObject): Promise<Operations["recall"][1]> {
  return ask("recall", recallRequest(sessionId, input));
}

/** The reason to refuse a tool call, if there is one. `cwd` is the folder that its paths start from. */
export function checkToolCall(
  sessionId: string,
  tool: string,
  input: unknown,
  cwd = "",
): Promise<string | undefined> {
  return guard.checkCall(
    { agent: sessionId, tool, input: asObject(input) ?? {} },
    {
      readWindow: () => Promise.resolve(sessions.get(sessionId)?.last?.window),
      readFile: (file) => readPlainFile(path.resolve(cwd, file)).catch(() => undefined),
    },
  );
}

/** Reading a pipe would never end. */
async function readPlainFile(file: string): Promise<string | undefined> {
  return (await fs.promises.stat(file)).isFile() ? fs.promises.readFile(file, "utf8") : undefined;
}
