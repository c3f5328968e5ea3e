// Asks the user a yes-or-no question.
import { createInterface } from "node:readline/promises";
import { LaganError } from "../base/errors.ts";

export const canAsk = (): boolean => process.stdin.isTTY && process.stderr.isTTY;

/** Anything but a yes is a no. Undefined after Ctrl-C or Ctrl-D. */
async function ask(question: string): Promise<boolean | undefined> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<undefined>((resolve) => terminal.once("close", () => resolve(undefined)));
  try {
    const answer = await Promise.race([
      terminal.question(`${question} [y/N] `).catch(() => undefined),
      closed,
    ]);
    return answer === undefined ? undefined : /^\s*y(?:es)?\s*$/i.test(answer);
  } finally {
    terminal.close();
  }
}

/**
 * Returns whether the user agrees, by --yes or when asked. With neither the flag nor a terminal it refuses, and
 * `nothingDone` opens the message.
 */
export async function confirm(
  question: string,
  yes: boolean | undefined,
  nothingDone: string,
): Promise<boolean> {
  if (yes) return true;
  if (!canAsk()) throw new LaganError(`${nothingDone} Pass --yes to agree without a terminal.`, "refused");
  return (await ask(question)) ?? false;
}

/** The same for a command that ends at a no. */
export async function requireConsent(
  question: string,
  yes: boolean | undefined,
  nothingDone: string,
): Promise<void> {
  if (!(await confirm(question, yes, nothingDone))) throw new LaganError(nothingDone, "refused");
}

/** For a command that goes on after a no, but must stop at Ctrl-C. Call it before anything has been changed. */
export async function confirmOrStop(question: string): Promise<boolean> {
  const answer = await ask(question);
  if (answer !== undefined) return answer;
  process.stderr.write("\n");
  throw new LaganError("Nothing was changed.", "refused");
}
