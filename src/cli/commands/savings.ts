import { Calendar } from "../../base/calendar.ts";
import { shortCount } from "../../base/figures.ts";
import { formatThousands, plural } from "../../base/text.ts";
import { savings, type SavingsReport } from "../../reports/cuts/savings.ts";
import { detoursNote, shareWords, unjoinedNote } from "../../reports/cuts/words.ts";
import {
  KEPT_WARM_BASIS,
  keptWarmWords,
  formatPrice,
  reasonWords,
  savingsWords,
  shortId,
} from "../../reports/words.ts";
import { userAutopilotCommand } from "../../sessions/client-in-use.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { footnote, paragraph, right, shortTime, table, withLead } from "../layout.ts";
import { disclose, openSessions } from "../report.ts";
import type { Flags } from "../table/index.ts";
import { printReport } from "../terminal.ts";
import { dietEffectView } from "../views/diet.ts";
import { holdoutView } from "../views/holdout.ts";
import { machinesLines } from "../views/notes.ts";

const SCREENFUL = 20;

const size = (tokens: number | null): string => (tokens === null ? "-" : shortCount(tokens));

const leadLine = (report: SavingsReport): string => withLead(savingsWords(report), shareWords(report));

function keptWarmLines(report: SavingsReport): string[] {
  const words = keptWarmWords(report);
  if (!words) return [];
  const { keptWarm } = report;
  const calendar = new Calendar();
  const rows = keptWarm
    .slice(-SCREENFUL)
    .map(({ at, session, agentId, refreshes, refreshUsd, savedUsd }) => [
      shortTime(calendar, at),
      shortId(session),
      agentId === null ? "main" : "subagent",
      formatThousands(refreshes),
      formatPrice(savedUsd === null ? null : refreshUsd),
      formatPrice(savedUsd),
    ]);
  const columns = ["time", "session", "agent", ...["refreshes", "billed", "saved"].map(right)];
  const more =
    keptWarm.length > SCREENFUL ? ` The last ${SCREENFUL} of ${keptWarm.length}; --json lists them all.` : "";
  return ["", paragraph(words), "", ...table(columns, rows), "", footnote(KEPT_WARM_BASIS + more)];
}

function cutLines(report: SavingsReport, workspace: Workspace): string[] {
  const { cuts, keptWarm } = report;
  const notes = unjoinedNote(report);
  if (cuts.length === 0 && keptWarm.length > 0) return [leadLine(report), ...notes];
  if (cuts.length === 0)
    return [
      paragraph(
        `No cuts yet. "lagan bench --all" shows what the autopilot would have saved, and "${userAutopilotCommand(workspace)}" turns it on.`,
      ),
      ...notes,
    ];
  const calendar = new Calendar();
  const listed = cuts.filter(({ kind, reason }) => kind !== "arrival" && reason !== "filter");
  const shown = listed.slice(-SCREENFUL);
  const rows = shown.map(
    ({ at, session, reason, windowBefore, windowAfter, requests, recalls, savedUsd }) => [
      shortTime(calendar, at),
      shortId(session),
      reasonWords(reason)[0],
      size(windowBefore),
      size(windowAfter),
      formatThousands(requests),
      formatThousands(recalls),
      formatPrice(savedUsd),
    ],
  );
  if (listed.length > SCREENFUL)
    notes.push(`The last ${SCREENFUL} of ${listed.length} cuts; --json lists them all.`);
  if (shown.some(({ requests }) => requests === 0))
    notes.push("A cut saves nothing until a request follows it; a fork has to be resumed first.");
  if (listed.length < cuts.length)
    notes.push(
      `The total includes ${plural(cuts.length - listed.length, "result or batch", "results or batches")} shortened on arrival or by the filter.`,
    );
  notes.push(...detoursNote(report));
  const columns = [
    "time",
    "session",
    "why",
    ...["before", "after", "requests", "recalls", "saved"].map(right),
  ];
  return [
    leadLine(report),
    ...(rows.length > 0 ? ["", ...table(columns, rows)] : []),
    "",
    ...[
      "Windows are as billed. Savings are modelled against the same requests in a client that summarises, net of rewrites and recalls; each row runs until the next cut.",
      ...notes,
    ].map(footnote),
  ];
}

export async function savingsCommand(flags: Flags<"savings">): Promise<void> {
  const sessions = await openSessions(flags);
  const report = await savings.run(flags, sessions);
  disclose(report);
  printReport(flags, report, () => [
    ...cutLines(report, sessions.workspace),
    ...keptWarmLines(report),
    ...(report.holdout ? ["", ...holdoutView(report.holdout)] : []),
    ...(report.diet ? ["", dietEffectView(report.diet)] : []),
    ...machinesLines(report, sessions.workspace.now),
  ]);
}
