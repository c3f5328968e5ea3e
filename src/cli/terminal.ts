// Prints. Data goes to stdout, and everything else to stderr.
import { percent } from "../base/figures.ts";
import { inert, showControls } from "../base/text.ts";
import { bar, paintNotice } from "./layout.ts";

export function print(lines: readonly string[]): void {
  process.stdout.write(`${lines.join("\n")}\n`);
}

/** A pipe gets the exact bytes. A terminal gets them with control characters made visible, and a final line end. */
export function printBytes(bytes: Buffer): void {
  const { stdout } = process;
  stdout.write(stdout.isTTY ? showControls(bytes.toString()).replace(/[^\n]$/, "$&\n") : bytes);
}

/** JSON leaves DEL, the C1 controls and direction overrides raw, and a terminal would act on them. */
export function printJson(report: object): void {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  print([JSON.stringify(report, undefined, 2).replace(/[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g, escape)]);
}

/** Prints a report as JSON if the flags ask for that, and otherwise as the view has it. */
export function printReport(
  { json }: { readonly json?: boolean },
  report: object,
  view: () => string[],
): void {
  if (json) printJson(report);
  else print(view());
}

export function notice(message: string): void {
  process.stderr.write(`${paintNotice.dim(inert(message))}\n`);
}

export function warn(messages: readonly string[]): void {
  for (const message of messages)
    process.stderr.write(`${paintNotice.yellow("warning:")} ${inert(message)}\n`);
}

const PROGRESS_DELAY_MS = 250;
const PROGRESS_EVERY_MS = 100;

/** Shows how far a job is, if it turns out slow and stderr is a terminal. */
export async function withProgress<T>(
  label: string,
  job: (update: (done: number, total: number) => void) => T | Promise<T>,
): Promise<T> {
  let nextAt = performance.now() + PROGRESS_DELAY_MS;
  let shown = false;
  try {
    return await job((done, total) => {
      if (!process.stderr.isTTY || performance.now() < nextAt) return;
      nextAt = performance.now() + PROGRESS_EVERY_MS;
      shown = true;
      process.stderr.write(`\r${label} ${bar(done / total, 20).padEnd(20, "·")} ${percent(done, total)} `);
    });
  } finally {
    if (shown) process.stderr.write("\r\u001b[K");
  }
}
