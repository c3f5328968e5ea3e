// Output. Data goes to stdout and everything else to stderr; no text from a transcript gets here raw.
import truncatedWidth from "fast-string-truncated-width";
import stringWidth from "fast-string-width";
import picocolors from "picocolors";
import { percent } from "../base/figures.ts";
import { inert, pathTail } from "../base/text.ts";
import { parseSwitch } from "../base/typed.ts";

function colours(stream: NodeJS.WriteStream): ReturnType<typeof picocolors.createColors> {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
  const forced = FORCE_COLOR ? parseSwitch(FORCE_COLOR) !== false : undefined;
  // A pipe has no `isTTY`. Given undefined, picocolors decides for itself, and colours all output on Windows and in CI.
  const isTerminal = stream.isTTY as boolean | undefined;
  return picocolors.createColors(Boolean(!NO_COLOR && (forced ?? (isTerminal && TERM !== "dumb"))));
}

export const paint = colours(process.stdout);
const paintNotice = colours(process.stderr);

export function columns(): number {
  return Math.max(40, Math.min(120, process.stdout.columns || 80));
}

export function print(lines: readonly string[]): void {
  process.stdout.write(`${lines.join("\n")}\n`);
}

/** JSON leaves DEL, the C1 controls and direction overrides raw, and a terminal would act on them. */
export function printJson(report: object): void {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  print([JSON.stringify(report, undefined, 2).replace(/[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g, escape)]);
}

export function notice(message: string): void {
  process.stderr.write(`${paintNotice.dim(inert(message))}\n`);
}

export function warn(messages: readonly string[]): void {
  for (const message of messages)
    process.stderr.write(`${paintNotice.yellow("warning:")} ${inert(message)}\n`);
}

const PROGRESS_DELAY_MS = 250;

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
      nextAt = performance.now() + 100;
      shown = true;
      process.stderr.write(`\r${label} ${bar(done / total, 20).padEnd(20, "·")} ${percent(done, total)} `);
    });
  } finally {
    if (shown) process.stderr.write("\r\u001b[K");
  }
}

/**
 * Wraps text to the terminal. The caller fills the first line's `indent`.
 * The wrapping libraries load Unicode's segmenter at start-up, which takes a tenth of a repeat run.
 */
export function paragraph(text: string, indent = 0): string {
  const lines: string[] = [];
  for (const given of text.split("\n")) {
    for (const [i, word] of given.trim().split(" ").entries()) {
      const longer = `${lines.at(-1)} ${word}`;
      if (i > 0 && stringWidth(longer) <= columns() - indent) lines[lines.length - 1] = longer;
      else lines.push(word);
    }
  }
  return lines.join(`\n${" ".repeat(indent)}`);
}

function truncate(text: string, limit: number): string {
  const { truncated, index } = truncatedWidth(text, { limit, ellipsis: "…" });
  return truncated ? `${text.slice(0, index)}…${text.includes("\u001b") ? paint.reset("") : ""}` : text;
}

/** Makes untrusted text safe, and no wider than `width`. A path keeps its end. */
export function fit(text: string, width: number, drop: "start" | "end" = "end"): string {
  const limit = Math.max(2, width);
  if (drop === "end") return truncate(inert(text), limit);
  let points = limit;
  while (points > 2 && stringWidth(pathTail(text, points)) > limit) points--;
  return pathTail(text, points);
}

export interface Column {
  readonly title?: string;
  readonly right?: boolean;
  /** This column gives way when the table is too wide. */
  readonly flexible?: boolean;
}

const GAP = "  ";

/** Cells may be coloured, so the caller makes their text inert. */
export function table(
  layout: readonly Column[],
  body: readonly (readonly string[])[],
  indent = "",
): string[] {
  const titled = layout.some(({ title }) => title !== undefined);
  const rows = titled ? [layout.map(({ title }) => paint.dim(title ?? "")), ...body] : body;
  const widths = layout.map((_, i) =>
    rows.reduce((widest, row) => Math.max(widest, stringWidth(row[i] ?? "")), 0),
  );
  const excess =
    widths.reduce((sum, width) => sum + width + GAP.length, indent.length - GAP.length) - columns();
  const flexible = layout.findIndex((column) => column.flexible);
  if (excess > 0 && flexible >= 0) widths[flexible] = Math.max(8, widths[flexible]! - excess);
  return rows.map((row) => {
    const cells = layout.map(({ right }, i) => {
      const cell = i === flexible ? truncate(row[i] ?? "", widths[i]!) : (row[i] ?? "");
      const padding = " ".repeat(Math.max(0, widths[i]! - stringWidth(cell)));
      return right ? padding + cell : cell + padding;
    });
    return (indent + cells.join(GAP)).trimEnd();
  });
}

/** A bar in eighths of a character. */
export function bar(share: number, width: number): string {
  const eighths = share > 0 ? Math.max(1, Math.round(Math.min(1, share) * width * 8)) : 0;
  return "█".repeat(eighths >> 3) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths & 7]!;
}
