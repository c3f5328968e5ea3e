import { dollars, percent, shortCount } from "../../base/figures.ts";
import { formatThousands, inert, plural } from "../../base/text.ts";
import type { CostReport, CostRow } from "../../reports/cost/cost.ts";
import { machinesNote } from "../../reports/machines.ts";
import { basisWord, LIST_PRICES, formatTotal, shortId } from "../../reports/words.ts";
import type { BillShare, Totals } from "../../sessions/billing/spending.ts";
import {
  bar,
  columns,
  fit,
  flexible,
  foldRest,
  footnote,
  paint,
  paragraph,
  right,
  table,
} from "../layout.ts";
import { clientsNote } from "./notes.ts";

const BAR_WIDTH = 12;
const MOST_ROWS = 14;
const MOST_PARTS = 3;
const LEAST_SHARE_WITH_PARTS = 0.02;
/** What the other columns of each table take, which leaves the rest for a name. */
const FIGURES_WIDTH = { rows: 52, shares: 50 };
const NOT_SHARED: Partial<Record<CostReport["by"], string>> = {
  session: "their sessions' titles",
  project: "a project's path, only its folder's name",
  agent: 'the names of custom agents, which are under "subagent"',
  tool: 'what a request carried, so their input is under "no transcript"',
};

function rowsTable(by: string, rows: readonly CostRow[], totals: Totals): string[] {
  const figures = (row: Totals): string[] => [
    formatThousands(row.requests),
    ...[row.inputTokens, row.outputTokens, row.cacheWriteTokens, row.cacheReadTokens].map(shortCount),
    formatTotal(row),
  ];
  const name = ({ key, title }: CostRow): string => {
    if (by === "project") return fit(key, columns() - FIGURES_WIDTH.rows, "start");
    return title === undefined ? inert(key) : `${shortId(key)} ${inert(title)}`;
  };
  const titles = ["requests", "input", "output", "written", "read", "cost"].map(right);
  return table(
    [flexible(by === "week" ? "week of" : by), ...titles],
    [
      ...rows.map((row) => [name(row), ...figures(row)]),
      ["total", ...figures(totals)].map((cell) => paint.bold(cell)),
    ],
  );
}

export function sumUpShares(rest: readonly BillShare[]): BillShare {
  const sum = (field: "tokens" | "usd"): number => rest.reduce((total, share) => total + share[field], 0);
  const basis = rest.every((share) => share.basis === "billed") ? "billed" : "estimated";
  return { key: "", name: `${rest.length} more`, tokens: sum("tokens"), usd: sum("usd"), basis };
}

function sharesTable(
  by: string,
  shares: readonly BillShare[],
  totals: CostReport["totals"],
  depth: number,
): string[] {
  const totalUsd = totals.usd ?? 0;
  const row = ({ name, count, tokens, usd, basis }: BillShare, indent: string): string[] => [
    indent +
      fit(name, columns() - FIGURES_WIDTH.shares, /[/\\]/.test(name) ? "start" : "end") +
      (count ? paint.dim(` ×${count}`) : ""),
    shortCount(tokens),
    dollars(usd),
    percent(usd, totalUsd),
    paint.cyan(bar(usd / totalUsd, BAR_WIDTH)),
    by === "tool" && indent === "" ? paint.dim(basisWord(basis)) : "",
  ];
  const rows = foldRest(shares, by === "tool" ? MOST_ROWS : Infinity, sumUpShares).flatMap((share) => {
    const showsParts = depth > 1 && share.usd >= totalUsd * LEAST_SHARE_WITH_PARTS;
    const parts = showsParts ? foldRest(share.parts ?? [], MOST_PARTS, sumUpShares) : [];
    return [row(share, ""), ...parts.map((part) => row(part, "  "))];
  });
  const total = [
    "total",
    shortCount(shares.reduce((sum, { tokens }) => sum + tokens, 0)),
    formatTotal(totals),
  ].map((cell) => paint.bold(cell));
  return table([flexible(by), right("tokens"), right("cost"), right(), "", ""], [...rows, total]);
}

export function costView(report: CostReport, depth: number, now: number): string[] {
  const notes = [LIST_PRICES, ...clientsNote(report.clients), ...machinesNote(report, now)];
  if (report.machines?.some(({ local }) => !local) && Object.hasOwn(NOT_SHARED, report.by))
    notes.push(`Other machines do not share ${NOT_SHARED[report.by]}.`);
  if (report.by === "tool")
    notes.push("Each result is charged, and its tokens counted, for every request that carried it.");
  if (report.by === "cause" && report.rows.some(({ count }) => count))
    notes.push('A rewrite pays again for what had been cached; "lagan audit --all" lists them.');
  if (report.recordedModels.length > 0) {
    const names = report.recordedModels.map((model) => fit(model, 60)).join(", ");
    notes.push(
      `lagan has no price for ${names}: that cost is the client's own record, and its split by kind of token is estimated.`,
    );
  }
  if (report.partialOutputRequests > 0) {
    notes.push(
      `Output is a lower bound for ${plural(report.partialOutputRequests, "request")} that the client never recorded as finished.`,
    );
  }
  const unpriced = report.unpricedModels.map(
    ({ model, requests, inputTokens, outputTokens, cacheWriteTokens, cacheReadTokens }) => {
      const tokens = inputTokens + outputTokens + cacheWriteTokens + cacheReadTokens;
      return paragraph(
        paint.yellow(
          `Unpriced, and not in the cost: ${fit(model, 60)} (${plural(requests, "request")}, ${formatThousands(tokens)} tokens).`,
        ),
      );
    },
  );
  const body =
    report.by === "tool" || report.by === "cause"
      ? sharesTable(report.by, report.rows, report.totals, depth)
      : rowsTable(report.by, report.rows, report.totals);
  return [...body, "", ...unpriced, ...notes.map(footnote)];
}
