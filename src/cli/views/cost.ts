import { dollars, percent, shortCount } from "../../base/figures.ts";
import { grouped, inert, plural } from "../../base/text.ts";
import type { CostReport, CostRow } from "../../reports/cost/cost.ts";
import { machinesNote } from "../../reports/machines.ts";
import { basisWord, LIST_PRICES, priceOf, shortId } from "../../reports/words.ts";
import type { Share, Totals } from "../../sessions/billing/spending.ts";
import { bar, columns, fit, paint, paragraph, table } from "../terminal.ts";
import { clientsNote } from "./clients.ts";

const BAR_WIDTH = 12;
const MOST_ROWS = 14;
const MOST_PARTS = 3;
const NOT_SHARED: Partial<Record<CostReport["by"], string>> = {
  session: "their sessions' titles",
  project: "a project's path, only its folder's name",
  agent: 'the names of custom agents, which are under "subagent"',
  tool: 'what a request carried, so their input is under "no transcript"',
};

function rowsTable(by: string, rows: readonly CostRow[], totals: Totals): string[] {
  const figures = (row: Totals): string[] => [
    grouped(row.requests),
    ...[row.inputTokens, row.outputTokens, row.cacheWriteTokens, row.cacheReadTokens].map(shortCount),
    priceOf(row),
  ];
  const name = ({ key, title }: CostRow): string => {
    if (by === "project") return fit(key, columns() - 52, "start");
    return title === undefined ? inert(key) : `${shortId(key)} ${inert(title)}`;
  };
  const titles = ["requests", "input", "output", "written", "read", "cost"].map((title) => ({
    title,
    right: true,
  }));
  return table(
    [{ title: by === "week" ? "week of" : by, flexible: true }, ...titles],
    [
      ...rows.map((row) => [name(row), ...figures(row)]),
      ["total", ...figures(totals)].map((cell) => paint.bold(cell)),
    ],
  );
}

export function folded(shares: readonly Share[], most: number): readonly Share[] {
  if (shares.length <= most + 1) return shares;
  const rest = shares.slice(most);
  const sum = (field: "tokens" | "usd"): number => rest.reduce((total, share) => total + share[field], 0);
  const basis = rest.every((share) => share.basis === "billed") ? "billed" : "estimated";
  return [
    ...shares.slice(0, most),
    { key: "", name: `${rest.length} more`, tokens: sum("tokens"), usd: sum("usd"), basis },
  ];
}

function sharesTable(
  by: string,
  shares: readonly Share[],
  totals: CostReport["totals"],
  depth: number,
): string[] {
  const totalUsd = totals.usd ?? 0;
  const row = ({ name, count, tokens, usd, basis }: Share, indent: string): string[] => [
    indent +
      fit(name, columns() - 50, /[/\\]/.test(name) ? "start" : "end") +
      (count ? paint.dim(` ×${count}`) : ""),
    shortCount(tokens),
    dollars(usd),
    percent(usd, totalUsd),
    paint.cyan(bar(usd / totalUsd, BAR_WIDTH)),
    by === "tool" && indent === "" ? paint.dim(basisWord(basis)) : "",
  ];
  const rows = folded(shares, by === "tool" ? MOST_ROWS : Infinity).flatMap((share) => {
    const parts = depth > 1 && share.usd >= totalUsd / 50 ? folded(share.parts ?? [], MOST_PARTS) : [];
    return [row(share, ""), ...parts.map((part) => row(part, "  "))];
  });
  const total = [
    "total",
    shortCount(shares.reduce((sum, { tokens }) => sum + tokens, 0)),
    priceOf(totals),
  ].map((cell) => paint.bold(cell));
  return table(
    [
      { title: by, flexible: true },
      { title: "tokens", right: true },
      { title: "cost", right: true },
      { right: true },
      {},
      {},
    ],
    [...rows, total],
  );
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
          `Unpriced, and not in the cost: ${fit(model, 60)} (${plural(requests, "request")}, ${grouped(tokens)} tokens).`,
        ),
      );
    },
  );
  const body =
    report.by === "tool" || report.by === "cause"
      ? sharesTable(report.by, report.rows, report.totals, depth)
      : rowsTable(report.by, report.rows, report.totals);
  return [...body, "", ...unpriced, ...notes.map((note) => paint.dim(paragraph(note)))];
}
