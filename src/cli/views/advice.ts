// "Worth doing".
import { dollars } from "../../base/figures.ts";
import { inert } from "../../base/text.ts";
import { adviceBasis, topAdvice, sizeWords } from "../../reports/advice/words.ts";
import type { OverviewReport } from "../../reports/overview.ts";
import { paint, paragraph } from "../layout.ts";

/** The first `count` lines, after an empty one. Nothing if there is no advice. */
export function adviceView({ advice, autopilot }: OverviewReport, heading: string, count: number): string[] {
  if (advice.length === 0) return [];
  const shown = topAdvice(advice, count);
  const width = Math.max(7, ...shown.map(({ usd }) => dollars(usd).length));
  const indent = " ".repeat(width + 2);
  const rest = advice.length - shown.length;
  return [
    "",
    paragraph(`${paint.bold(heading)} ${paint.dim(`(${adviceBasis(autopilot.meter)})`)}`),
    ...shown.flatMap((each) => [
      `${(each.basis === "saving" ? paint.green : paint.yellow)(dollars(each.usd).padStart(width))}  ${paragraph(inert(each.title), indent.length)}`,
      indent + paint.dim(paragraph(sizeWords(each), indent.length)),
      indent + paint.bold(inert(each.command)),
    ]),
    ...(rest > 0 ? [paint.dim(`${indent}"lagan --json" and "lagan ui" have ${rest} more.`)] : []),
  ];
}
