import { formatThousands, inert, plural } from "../../base/text.ts";
import { formatCounts } from "../../core/move/move-text.ts";
import type { MoveReport } from "../../reports/cuts/move.ts";
import { paint, paragraph } from "../layout.ts";
import { branchLines, everyCut } from "./trim.ts";

export function moveView(report: MoveReport, explain: boolean): string[] {
  const { from, to, history, filesChanged, stillRunning, cuts } = report;
  const leftOut = formatCounts(report.leftOut);
  const model = to.model === null ? "" : ` on ${inert(to.model)}`;
  const paragraphs = [
    `${formatCounts(history)}, and ${plural(filesChanged.length, "changed file")}: ` +
      `${paint.bold(formatThousands(report.tokensAfter))} tokens${model} (first request, estimated). ` +
      "The words are quoted, and each call has a line." +
      (cuts.length > 0
        ? ` The model can recall ${plural(cuts.length, "result or attachment", "results and attachments")}.`
        : ""),
    leftOut &&
      `That is without the older ${leftOut}, which do not fit ${to.title}'s window. "lagan recall ${report.historyId}" has them.`,
    stillRunning.length > 0 &&
      `${plural(stillRunning.length, "background task")} may still be running in ${from.title}. The model is told so.`,
    `Not carried over: ${report.notCarried.join(", ")}.`,
  ];
  return [
    paint.bold(`${inert(report.snapshot)}, from ${from.title} to ${to.title}`),
    "",
    ...(explain && cuts.length > 0 ? [...everyCut(report), ""] : []),
    ...paragraphs.flatMap((text) => (text ? [paragraph(text), ""] : [])),
    ...branchLines(report),
  ];
}
