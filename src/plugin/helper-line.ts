// Bounds the wait for the helper, in every client. Work on a large session may take long, so a quick question
// goes first, which tells a slow helper from a hung one. A hung one is then left alone for a while.
import { QUICK_TIMEOUT_MS, type Setup } from "../clients/setup/plugin-setup.ts";
import type { Operations } from "./contract.ts";

const LEFT_ALONE_MS = 600_000;
/** The first look at the limits can read every transcript. */
const LIMITS_TIMEOUT_MS = 300_000;
const MAY_TAKE_LONG: ReadonlySet<keyof Operations> = new Set([
  "keep",
  "unfold",
  "logs",
  "recall",
  "forecast",
  "seed",
  "step",
]);

export interface Ending {
  readonly exitCode: number;
  readonly stdout: string;
  readonly stderr: string;
}

/** Runs the helper once. It rejects only if the helper did not start, or did not end in time. */
export type RunHelper = (operation: keyof Operations, stdin: string, timeoutMs: number) => Promise<Ending>;

let hasAnswered = false;
let silence: { readonly at: number; readonly error: Error } | undefined;

/** For when the user or the model asks for something, which is worth another wait. */
export function tryHelperAgain(): void {
  silence = undefined;
}

export async function callHelper<Name extends keyof Operations>(
  run: RunHelper,
  setup: Setup,
  operation: Name,
  request: Operations[Name][0],
): Promise<Operations[Name][1]> {
  if (operation === "recall") tryHelperAgain();
  if (silence && Date.now() - silence.at < LEFT_ALONE_MS) throw silence.error;
  const quickMs = Math.min(setup.timeoutMs, QUICK_TIMEOUT_MS);
  const mayTakeLong = MAY_TAKE_LONG.has(operation);
  let ending: Ending;
  try {
    if (mayTakeLong && !hasAnswered) await run("ping", "{}", quickMs);
    ending = await run(operation, JSON.stringify(request), mayTakeLong ? setup.timeoutMs : quickMs);
    hasAnswered = true;
  } catch (cause) {
    const error = new Error(
      `the helper did not answer (${cause instanceof Error ? cause.message : String(cause)})`,
    );
    hasAnswered = false;
    silence = { at: Date.now(), error };
    throw error;
  }
  return answerIn(ending) as Operations[Name][1];
}

/** No request waits for this answer. So it may take long, and its silence does not keep a cut from the helper. */
export async function askAboutLimits(
  run: RunHelper,
  question: Operations["limits"][0],
): Promise<Operations["limits"][1]> {
  return answerIn(
    await run("limits", JSON.stringify(question), LIMITS_TIMEOUT_MS),
  ) as Operations["limits"][1];
}

function answerIn({ exitCode, stdout, stderr }: Ending): unknown {
  if (exitCode !== 0) throw new Error(stderr.trim() || `the helper ended with ${exitCode}`);
  return JSON.parse(stdout);
}
