// Bounds the wait for the helper, in every client. Work on a large session may take long, so a quick question
// goes first, which tells a slow helper from a hung one. A hung one is then left alone for a while.
import { errorText } from "../base/errors.ts";
import { QUICK_TIMEOUT_MS, type Setup } from "../clients/setup/plugin-setup.ts";
import type { Operations } from "./contract.ts";

const LEFT_ALONE_MS = 600_000;
/** The first look at the limits can read every transcript. */
const LIMITS_TIMEOUT_MS = 300_000;
const MAY_TAKE_LONG: (keyof Operations)[] = ["keep", "unfold", "logs", "recall", "forecast", "seed", "step"];

export interface ProcessResult {
  readonly exitCode: number;
  readonly stdout: string;
  readonly stderr: string;
}

/** Runs the helper once. It rejects only if the helper did not start, or did not end in time. */
export type RunHelper = (
  operation: keyof Operations,
  stdin: string,
  timeoutMs: number,
) => Promise<ProcessResult>;

/** How the last call went: the helper answered, or it has been silent since some time. */
const helper: { hasAnswered?: boolean; silence?: { readonly at: number; readonly error: Error } } = {};

/** For when the user or the model asks for something, which is worth another wait. */
export function tryHelperAgain(): void {
  helper.silence = undefined;
}

export async function callHelper<Name extends keyof Operations>(
  run: RunHelper,
  setup: Setup,
  operation: Name,
  request: Operations[Name][0],
): Promise<Operations[Name][1]> {
  if (operation === "recall") tryHelperAgain();
  const { silence } = helper;
  if (silence && Date.now() - silence.at < LEFT_ALONE_MS) throw silence.error;
  const quickMs = Math.min(setup.timeoutMs, QUICK_TIMEOUT_MS);
  const mayTakeLong = MAY_TAKE_LONG.includes(operation);
  let result: ProcessResult;
  try {
    if (mayTakeLong && !helper.hasAnswered) await run("ping", "{}", quickMs);
    result = await run(operation, JSON.stringify(request), mayTakeLong ? setup.timeoutMs : quickMs);
    helper.hasAnswered = true;
  } catch (cause) {
    const error = new Error(`the helper did not answer (${errorText(cause)})`);
    helper.hasAnswered = false;
    helper.silence = { at: Date.now(), error };
    throw error;
  }
  return parseAnswer<Name>(result);
}

/** No request waits for this answer. So it may take long, and if it never comes the helper is still used for cuts. */
export async function askAboutLimits(
  run: RunHelper,
  question: Operations["limits"][0],
): Promise<readonly string[]> {
  return parseAnswer<"limits">(await run("limits", JSON.stringify(question), LIMITS_TIMEOUT_MS));
}

function parseAnswer<Name extends keyof Operations>({
  exitCode,
  stdout,
  stderr,
}: ProcessResult): Operations[Name][1] {
  if (exitCode !== 0) throw new Error(stderr.trim() || `the helper ended with ${exitCode}`);
  return JSON.parse(stdout) as Operations[Name][1];
}
