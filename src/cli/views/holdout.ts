import type { HoldoutReport } from "../../reports/cuts/holdout.ts";
import { HOLDOUT_BASIS, HOLDOUT_COLUMNS, holdoutRows, holdoutWords } from "../../reports/cuts/words.ts";
import { footnote, right, table, withLead } from "../layout.ts";

export function holdoutView(holdout: HoldoutReport): string[] {
  const rows = holdoutRows(holdout);
  const columns = HOLDOUT_COLUMNS.map((title, i) => (i > 0 ? right(title) : title));
  return [
    withLead("Holdout:", holdoutWords(holdout)),
    ...(rows.length > 0 ? ["", ...table(columns, rows), ""] : []),
    footnote(HOLDOUT_BASIS),
  ];
}
