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

export const confirm = async (question: string): Promise<boolean> => (await ask(question)) ?? false;

/** For a command that goes on after a no, which a user who breaks off does not want. Ask before changing anything. */
export async function confirmOrStop(question: string): Promise<boolean> {
  const answer = await ask(question);
  if (answer !== undefined) return answer;
  process.stderr.write("\n");
  throw new LaganError("Nothing was changed.", "refused");
}
