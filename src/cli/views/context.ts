import { percent } from "../../base/figures.ts";
import { formatThousands } from "../../base/text.ts";
import type { ContextReport, Part } from "../../reports/context/context.ts";
import { basisWord, windowShare } from "../../reports/words.ts";
import { bar, columns, fit, flexible, foldRest, paint, paragraph, right, table } from "../layout.ts";
import { sessionHeading } from "./session.ts";

const BAR_WIDTH = 16;
/** The tokens, the share and the basis, with the gaps between columns. */
const FIGURES_WIDTH = 29;
/** Beyond these, a level's smaller parts share one row. */
const MOST_ROWS = 6;
const COLOURS = [paint.gray, paint.green, paint.yellow, paint.magenta, paint.cyan, paint.gray];

function sumUp(rest: readonly Part[]): Part {
  const tokens = rest.reduce((sum, part) => sum + part.tokens, 0);
  return { name: `${rest.length} more`, tokens, basis: "estimated" };
}

function partRows(
  part: Part,
  report: ContextReport,
  depth: number,
  colour: (text: string) => string,
): string[][] {
  const repeats = part.count !== undefined && part.count > 1 ? ` ×${part.count}` : "";
  const room = columns() - BAR_WIDTH - FIGURES_WIDTH - depth * 2 - repeats.length;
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
    strong(formatThousands(part.tokens)),
    percent(part.tokens, report.totalTokens),
    colour(bar(part.tokens / report.totalTokens, BAR_WIDTH).padEnd(BAR_WIDTH)),
    paint.dim(basisWord(part.basis)),
  ];
  return [
    row,
    ...foldRest(part.parts ?? [], MOST_ROWS, sumUp).flatMap((child) =>
      partRows(child, report, depth + 1, colour),
    ),
  ];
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
    paragraph(`${paint.bold(`${formatThousands(totalTokens)} tokens`)}${share} (${basis})`),
    "",
    ...table(
      [flexible(), right(), right(), "", ""],
      report.parts.flatMap((part, i) => partRows(part, report, 0, COLOURS[i] ?? String)),
    ),
  ];
}
