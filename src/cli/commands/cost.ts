import { LaganError } from "../../base/errors.ts";
import { inert } from "../../base/text.ts";
import type { Destination } from "../../otlp/destination.ts";
import type { Delivery } from "../../otlp/sender.ts";
import { cost, type CostReport } from "../../reports/cost/cost.ts";
import type { Spending } from "../../sessions/billing/spending.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { withAbortOnSignal } from "../../system/signals.ts";
import { chosenDestination } from "../otlp.ts";
import { disclose, openSessions } from "../report.ts";
import type { Flags } from "../table/index.ts";
import { notice, print, printJson, warn, withProgress } from "../terminal.ts";
import { agentsView } from "../views/agents.ts";
import { costView } from "../views/cost.ts";
import { chooseSession } from "../workspace.ts";

const FIGURES = [
  "requests",
  "inputTokens",
  "outputTokens",
  "cacheWriteTokens",
  "cacheReadTokens",
  "usd",
  "unpricedRequests",
] as const;

/** The rows alone, with no total, so that a column adds up to the bill. */
function cells(report: CostReport, depth: number): (string | number | null)[][] {
  if (report.by === "tool" || report.by === "cause") {
    const header = [report.by, "detail", "tokens", "usd", "basis"];
    return [
      header,
      ...report.rows.flatMap((row) =>
        ((depth > 1 && row.parts) || [{ ...row, name: "" }]).map((part) => [
          row.name,
          part.name,
          part.tokens,
          part.usd,
          row.basis,
        ]),
      ),
    ];
  }
  const about = report.by === "session" ? (["title", "project"] as const) : [];
  const rows = report.rows.map((row) => [
    row.key,
    ...[...about, ...FIGURES].map((field) => row[field] ?? null),
  ]);
  return [[report.by, ...about, ...FIGURES], ...rows];
}

async function formatCsv(report: CostReport, depth: number): Promise<string> {
  const { stringify } = await import("csv-stringify/sync");
  const cast = {
    string: (text: string): string => inert(text).trim(),
    number: (value: number): string => (Number.isInteger(value) ? String(value) : value.toFixed(6)),
  };
  // A spreadsheet set to split on semicolons would otherwise start a new cell inside a title.
  return stringify(cells(report, depth), { escape_formulas: true, quoted_match: ";", cast });
}

async function send(workspace: Workspace, spending: Spending, destination: Destination): Promise<Delivery> {
  const { sendOnce, deliveryLine } = await import("../../otlp/once.ts");
  const delivery = await withAbortOnSignal((signal) =>
    withProgress("Sending", (progress) => sendOnce(workspace, spending, destination, { signal, progress })),
  );
  warn(delivery.warnings);
  notice(deliveryLine(delivery));
  return delivery;
}

export async function costCommand(flags: Flags<"cost">): Promise<void> {
  const destination = await chosenDestination(flags);
  const sessions = await openSessions(flags);
  const { workspace } = sessions;
  const file =
    flags.session !== undefined || flags.latest ? chooseSession(workspace, flags, "read") : undefined;
  const report = await cost.run({ ...flags, file }, sessions);
  disclose(report);
  const otlp = destination && (await send(workspace, await sessions.spending(flags, file), destination));
  const depth = flags.depth ?? 2;
  if (flags.json) {
    printJson({ ...report, otlp });
  } else if (flags.csv) {
    process.stdout.write(await formatCsv(report, depth));
    warn(report.unpricedModels.map(({ model }) => `${model} is unpriced, and not in the usd column.`));
  } else if (report.totals.requests === 0) {
    notice(
      `No billed calls in ${workspace.roots.join(" or ")}${flags.since || flags.until || flags.project ? " match." : '. "lagan cost --demo" shows samples.'}`,
    );
  } else {
    print([...costView(report, depth, workspace.now), ...agentsView(report.agents)]);
  }
  if (otlp?.error) throw new LaganError(otlp.error);
}
