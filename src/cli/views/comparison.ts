import { dollars } from "../../base/figures.ts";
import type { Estimate } from "../../base/statistics.ts";
import type { ComparisonReport, ComparisonMeasure } from "../../reports/experiments/comparison.ts";
import { footnote, paint, paragraph, right, table } from "../layout.ts";

type Formatter = (value: number) => string;

const tenths: Formatter = (value) => String(Number(value.toFixed(1)));
const ROWS: readonly (readonly [ComparisonMeasure, string, Formatter])[] = [
  ["passRate", "Pass rate", (share) => `${Math.round(share * 100)}%`],
  ["usd", "Billed cost", (usd) => dollars(Number(usd.toFixed(6)))],
  ["requests", "Requests", tenths],
  ["recalls", "Recalls", tenths],
  ["rereads", "File re-reads", tenths],
  ["turnsWithoutCalls", "Turns with no call", tenths],
];

function rows(label: string, estimates: readonly (Estimate | null)[], format: Formatter): string[][] {
  const intervals = estimates.map((each) => paint.dim(each?.interval?.map(format).join(" to ") ?? ""));
  return [
    [label, ...estimates.map((each) => (each ? format(each.value) : "-"))],
    ...(estimates.some((each) => each?.interval) ? [["", ...intervals]] : []),
  ];
}

export function comparisonView(report: ComparisonReport): string[] {
  const { arms, difference, totalUsd, unfinishedUsd } = report;
  const titles = [...arms.map(({ name }) => name), "difference"];
  const unfinished =
    unfinishedUsd > 0 ? `, of which ${dollars(unfinishedUsd)} on runs that did not finish` : "";
  return [
    ...table(
      ["", ...titles.map(right)],
      [
        ["Passed", ...arms.map(({ passed, runs }) => `${passed} of ${runs}`)],
        ...ROWS.flatMap(([key, label, format]) =>
          rows(label, [...arms.map((arm) => arm[key]), difference[key]], format),
        ),
      ],
    ),
    "",
    ...report.conclusions.map((line) => paint.bold(paragraph(line))),
    "",
    footnote(
      `Means for one run, over their 95% intervals. Each run pays for its own first cache write, as after a break. Billed in all: ${dollars(totalUsd)} at API prices${unfinished}.`,
    ),
  ];
}
