// Asks the user a yes-or-no question.
import { createInterface } from "node:readline/promises";

export const canAsk = (): boolean => process.stdin.isTTY && process.stderr.isTTY;

/** Anything but a yes is a no. */
export async function confirm(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<string>((resolve) => terminal.once("close", () => resolve("")));
  try {
    return /^\s*y(?:es)?\s*$/i.test(
      await Promise.race([terminal.question(`${question} [y/N] `).catch(() => ""), closed]),
    );
  } finally {
    terminal.close();
  }
}
