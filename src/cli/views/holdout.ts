import type { HoldoutReport } from "../../reports/cuts/holdout.ts";
import { HOLDOUT_BASIS, HOLDOUT_COLUMNS, holdoutRows, holdoutWords } from "../../reports/cuts/words.ts";
import { paint, paragraph, table } from "../terminal.ts";

export function holdoutView(holdout: HoldoutReport): string[] {
  const rows = holdoutRows(holdout);
  const columns = HOLDOUT_COLUMNS.map((title, i) => ({ title, right: i > 0 }));
  return [
    paragraph(`${paint.bold("Holdout:")} ${holdoutWords(holdout)}`),
    ...(rows.length > 0 ? ["", ...table(columns, rows), ""] : []),
    paint.dim(paragraph(HOLDOUT_BASIS)),
  ];
}
