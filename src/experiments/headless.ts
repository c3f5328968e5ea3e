// Runs the user's own Claude Code without a terminal, behind a relay that enforces the budget.
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import { createInterface } from "node:readline";
import spawn from "cross-spawn";
import { CLAUDE_CODE, requireHooks } from "../clients/claude-code/launch.ts";
import { asArray, asObject, asString, parseJson, type JsonObject } from "../base/json.ts";
import { headline } from "../base/text.ts";
import { PLUGIN_ID } from "../clients/claude-code/setup/plugin-folder.ts";
import type { Launch } from "../clients/launcher.ts";
import { launcher } from "../clients/claude-code/launcher.ts";
import { unlessFault } from "../base/errors.ts";
import { writeSegment } from "../store/billing/call-records.ts";
import { tabulate } from "../store/billing/charge-table.ts";
import { recordingsFolder } from "../store/home.ts";
import { realPath } from "../system/files.ts";
import { budgetTap, type BilledRequest, type BudgetTapOptions } from "./budget-tap.ts";
import { cannotStart, commandLine } from "../system/programs.ts";
import { withRelays } from "../proxy/run.ts";

interface Headless extends BudgetTapOptions {
  /** lagan's own folder. */
  readonly home: string;
  /** The command under whose name the spending shows in `lagan cost`. */
  readonly command: "probe" | "compare";
  readonly cwd: string;
  /** For the client, beside those that make it headless. */
  readonly args: readonly string[];
  /** Laid over the user's settings. */
  readonly settings?: JsonObject;
  /** Each is sent once the one before has been answered. */
  readonly prompts: readonly string[];
  /** Ends the client. */
  readonly signal: AbortSignal;
}

export interface HeadlessEnd {
  /** The client's `result` event for each prompt that it answered. */
  readonly results: readonly JsonObject[];
  /** Turns of the main conversation that the model ended with a reply, having called no tool. */
  readonly turnsWithoutCalls: number;
  /** Why the client did not answer every prompt, in its own words where it gave any. */
  readonly failure: string | undefined;
}

const FORMAT = ["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"];
/** The client would retry an API that is down for minutes. */
const MAX_RETRIES = "3";
const KILL_AFTER_MS = 5000;

/** lagan's variables would change what a plugin under test does. */
function environment(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("LAGAN_")));
}

/** The types of the blocks in an event, if it has a response of the main conversation's model. */
function listBlockTypes({ type, parent_tool_use_id: parent, message }: JsonObject): unknown[] {
  const { model, content } = asObject(message) ?? {};
  // The client words a command's output, or an error, as a response of its own.
  if (type !== "assistant" || parent || model === "<synthetic>") return [];
  return asArray(content).map((block) => asObject(block)?.type);
}

async function converse({ cwd, prompts, signal }: Headless, { args, env }: Launch): Promise<HeadlessEnd> {
  const child = spawn(...commandLine(CLAUDE_CODE, args), {
    cwd,
    env: { CLAUDE_CODE_MAX_RETRIES: MAX_RETRIES, ...environment(), ...env },
  });
  const { stdin, stdout, stderr } = child as ChildProcessWithoutNullStreams;
  const results: JsonObject[] = [];
  const typesInTurn = new Set<unknown>();
  let turnsWithoutCalls = 0;
  let complaint = "";
  const sendNextPrompt = (): void => {
    const content = results.at(-1)?.is_error ? undefined : prompts[results.length];
    if (content === undefined) stdin.end();
    else stdin.write(`${JSON.stringify({ type: "user", message: { role: "user", content } })}\n`);
  };
  const end = (): void => {
    child.kill();
    setTimeout(() => child.kill("SIGKILL"), KILL_AFTER_MS).unref();
  };
  // A client that exits early breaks the pipe, and says why itself.
  stdin.on("error", () => undefined);
  stderr.setEncoding("utf8").on("data", (text: string) => (complaint = (complaint + text).slice(-2000)));
  createInterface({ input: stdout }).on("line", (line) => {
    const event = asObject(parseJson(line));
    for (const type of listBlockTypes(event ?? {})) typesInTurn.add(type);
    if (event?.type !== "result") return;
    if (!event.is_error && typesInTurn.has("text") && !typesInTurn.has("tool_use")) turnsWithoutCalls++;
    typesInTurn.clear();
    results.push(event);
    if (!stdin.writableEnded) sendNextPrompt();
  });
  signal.addEventListener("abort", end);
  if (signal.aborted) end();
  else sendNextPrompt();
  try {
    const [code] = (await once(child, "close")) as [number | null];
    const failed = results.find(({ is_error }) => is_error === true);
    const isDone = !failed && results.length >= prompts.length;
    const words = asString(failed?.result) ?? asString(failed?.subtype) ?? complaint.trim();
    const failure = isDone ? undefined : headline(words, 400) || `it ended with ${code ?? "a signal"}`;
    return { results, turnsWithoutCalls, failure };
  } catch (error) {
    throw cannotStart(CLAUDE_CODE, error as Error);
  } finally {
    signal.removeEventListener("abort", end);
  }
}

/** An experiment's transcripts are removed, so its bill goes straight into lagan's records, beside the proxy's. */
function recordSpending({ home, command }: Headless, { charges }: BilledRequest): void {
  const name = `lagan ${command}`;
  const file = path.join(realPath(recordingsFolder(home)), command);
  const origin = { path: file, session: command, main: false, project: `(${name})`, title: name };
  const batch = { origin: { ...origin, generation: 0, readFrom: 0, readTo: 0 }, table: tabulate(charges) };
  // The experiment's own log is on the same disk, and reports a failure to write.
  if (charges.length > 0) unlessFault(() => writeSegment(home, [batch]));
}

/** An installed lagan plugin is switched off, so that only what `args` loads can cut. */
export async function runHeadless(run: Headless): Promise<HeadlessEnd> {
  const plan = launcher.plan({
    args: [...FORMAT, ...run.args],
    upstream: undefined,
    home: run.home,
    recallPlugin: undefined,
    settings: { ...run.settings, enabledPlugins: { [PLUGIN_ID]: false } },
  });
  function onBilled(request: BilledRequest): void {
    recordSpending(run, request);
    run.onBilled(request);
  }
  const tap = budgetTap({ ...run, onBilled });
  return withRelays(plan, { tap, warn: () => undefined }, (launch) => converse(run, launch));
}

/** Throws unless the client on the PATH can load the plugins that experiments use. */
export function requireClient(): void {
  requireHooks("Upgrade it.");
}
