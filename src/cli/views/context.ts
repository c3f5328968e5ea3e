import { percent } from "../../base/figures.ts";
import { grouped } from "../../base/text.ts";
import type { ContextReport, Part } from "../../reports/context/context.ts";
import { basisWord, windowShare } from "../../reports/words.ts";
import { bar, columns, fit, paint, paragraph, table } from "../terminal.ts";
import { sessionHeading } from "./session.ts";

const BAR_WIDTH = 16;
/** Beyond these, a level's smaller parts share one row. */
const MOST_ROWS = 6;
const COLOURS = [paint.gray, paint.green, paint.yellow, paint.magenta, paint.cyan, paint.gray];

function folded(parts: readonly Part[]): readonly Part[] {
  if (parts.length <= MOST_ROWS + 1) return parts;
  const rest = parts.slice(MOST_ROWS);
  const tokens = rest.reduce((sum, part) => sum + part.tokens, 0);
  return [...parts.slice(0, MOST_ROWS), { name: `${rest.length} more`, tokens, basis: "estimated" }];
}

function rowsOf(
  part: Part,
  report: ContextReport,
  depth: number,
  colour: (text: string) => string,
): string[][] {
  const repeats = part.count !== undefined && part.count > 1 ? ` ×${part.count}` : "";
  const room = columns() - BAR_WIDTH - 29 - depth * 2 - repeats.length;
  const project = report.session.project;
  const inProject = part.name.startsWith(project) && /^[/\\]./.test(part.name.slice(project.length));
  const name = fit(
    inProject ? part.name.slice(project.length + 1) : part.name,
    room,
    /[/\\]/.test(part.name) ? "start" : "end",
  );
  const strong = depth === 0 ? paint.bold : String;
  const row = [
    "  ".repeat(depth) + strong(name) + paint.dim(repeats),
    strong(grouped(part.tokens)),
    percent(part.tokens, report.totalTokens),
    colour(bar(part.tokens / report.totalTokens, BAR_WIDTH).padEnd(BAR_WIDTH)),
    paint.dim(basisWord(part.basis)),
  ];
  return [row, ...folded(part.parts ?? []).flatMap((child) => rowsOf(child, report, depth + 1, colour))];
}

export function contextView(report: ContextReport, now: number): string[] {
  const { totalTokens } = report;
  const share = windowShare(report);
  const basis =
    report.basis === "billed"
      ? "as billed for the last request"
      : "estimated, as no request has carried it yet";
  return [
    ...sessionHeading(report.session, now),
    "",
    paragraph(`${paint.bold(`${grouped(totalTokens)} tokens`)}${share} (${basis})`),
    "",
    ...table(
      [{ flexible: true }, { right: true }, { right: true }, {}, {}],
      report.parts.flatMap((part, i) => rowsOf(part, report, 0, COLOURS[i] ?? String)),
    ),
  ];
}
