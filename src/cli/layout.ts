// Lays text out for the terminal: colours, paragraphs, tables and bars. Nothing here prints.
// Text from a transcript must be made inert first, by `inert` or `fit`. That takes out the control characters with
// which it could act on the terminal.
import truncatedWidth from "fast-string-truncated-width";
import stringWidth from "fast-string-width";
import picocolors from "picocolors";
import type { Calendar } from "../base/calendar.ts";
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
export const paintNotice = colours(process.stderr);

export function columns(): number {
  return Math.max(40, Math.min(120, process.stdout.columns || 80));
}

/**
 * Wraps text to the terminal. The caller fills the first line's `indent`.
 * No library does this, because they all load Unicode's segmenter at start-up, which adds a tenth to a quick report.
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

/** A dim paragraph, for what explains the figures above it. */
export const footnote = (text: string): string => paint.dim(paragraph(text));

/** A paragraph whose first words are bold. */
export const withLead = (lead: string, rest: string): string =>
  paragraph(`${paint.bold(lead)} ${rest}`.trim());

/** A command for the user to copy, on a line of its own. */
export const commandLine = (command: string): string => `  ${paint.bold(inert(command))}`;

/** The month, day and minute of an ISO time, such as `12-24 18:30`. */
export const shortTime = (calendar: Calendar, at: string): string =>
  calendar.minute(Date.parse(at)).slice("YYYY-".length);

interface Column {
  readonly title: string;
  readonly isRightAligned?: boolean;
  readonly isFlexible?: boolean;
}

/** A column of figures. */
export const right = (title = ""): Column => ({ title, isRightAligned: true });
/** The column that is shortened when the table is too wide. */
export const flexible = (title = ""): Column => ({ title, isFlexible: true });

const MIN_FLEXIBLE_WIDTH = 8;
const GAP = "  ";

/**
 * Aligns rows under their columns. A plain column is given as its title, and if no column has a title there is no
 * heading. Cells may be coloured, so the caller must make their text inert.
 */
export function table(
  given: readonly (Column | string)[],
  body: readonly (readonly string[])[],
  indent = "",
): string[] {
  const layout = given.map((column): Column => (typeof column === "string" ? { title: column } : column));
  const rows = layout.some(({ title }) => title)
    ? [layout.map(({ title }) => paint.dim(title)), ...body]
    : body;
  const widths = layout.map((_, i) =>
    rows.reduce((widest, row) => Math.max(widest, stringWidth(row[i] ?? "")), 0),
  );
  const excess =
    widths.reduce((sum, width) => sum + width + GAP.length, indent.length - GAP.length) - columns();
  const yielding = layout.findIndex(({ isFlexible }) => isFlexible);
  if (excess > 0 && yielding >= 0)
    widths[yielding] = Math.max(MIN_FLEXIBLE_WIDTH, widths[yielding]! - excess);
  return rows.map((row) => {
    const cells = layout.map(({ isRightAligned }, i) => {
      const cell = i === yielding ? truncate(row[i] ?? "", widths[i]!) : (row[i] ?? "");
      const padding = " ".repeat(Math.max(0, widths[i]! - stringWidth(cell)));
      return isRightAligned ? padding + cell : cell + padding;
    });
    return (indent + cells.join(GAP)).trimEnd();
  });
}

/** Keeps the first `most` items, and sums the rest up in one more. A single further item is shown as it is. */
export function foldRest<Item>(
  items: readonly Item[],
  most: number,
  sumUp: (rest: readonly Item[]) => Item,
): readonly Item[] {
  return items.length <= most + 1 ? items : [...items.slice(0, most), sumUp(items.slice(most))];
}

/** A bar in eighths of a character. */
export function bar(share: number, width: number): string {
  const eighths = share > 0 ? Math.max(1, Math.round(Math.min(1, share) * width * 8)) : 0;
  return "█".repeat(eighths >> 3) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths & 7]!;
}
