import { Calendar } from "../../base/calendar.ts";
import { LaganError } from "../../base/errors.ts";
import { formatThousands, inert } from "../../base/text.ts";
import { limits, type LimitsReport } from "../../reports/limits/limits.ts";
import type { LimitWindow } from "../../reports/limits/users.ts";
import {
  meterWords,
  OTHERS_NOTE,
  otherWords,
  runsShort,
  sessionWords,
  sharesWords,
  windowTitle,
  windowWords,
} from "../../reports/limits/words.ts";
import { lastSegment, formatTotal, shortId } from "../../reports/words.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import { flexible, footnote, paint, paragraph, right, table, withLead } from "../layout.ts";
import { disclose, openSessions } from "../report.ts";
import type { Flags } from "../table/index.ts";
import { print, printJson } from "../terminal.ts";
import { adviceView } from "../views/advice.ts";
import { machinesLines } from "../views/notes.ts";

const SHOWN = 3;
const NAMES = {
  project: lastSegment,
  session: shortId,
  model: String,
  agent: String,
  cause: String,
} as const;

function windowLines(window: LimitWindow, now: number, beside: readonly LimitWindow[]): string[] {
  const points = (percent: number): string => `${percent.toFixed(1)}%`;
  const rows = Object.entries(NAMES).flatMap(([by, nameOf]) =>
    window.usedBy[by as keyof typeof NAMES]
      .slice(0, SHOWN)
      .map((user, i) => [
        i === 0 ? `by ${by}` : "",
        inert(`${nameOf(user.name)} ${sessionWords(user)}`).trim(),
        points(user.percent),
      ]),
  );
  if (window.unexplainedPercent >= 0.5)
    rows.push(["elsewhere", "another device, or the web", points(window.unexplainedPercent)]);
  return [
    withLead(`${windowTitle(window)}:`, windowWords(window, now, beside)),
    ...table(["", flexible(), right()], rows, "  "),
    "",
  ];
}

function otherLines({ others }: LimitsReport, now: number): string[] {
  if (others.length === 0) return [];
  return [
    paint.bold("Other accounts, not in use:"),
    ...others.map((other) => paragraph(otherWords(other, now))),
    footnote(OTHERS_NOTE),
    "",
  ];
}

function meterLines({ meter, windows }: LimitsReport): string[] {
  return [
    withLead("What the quota charges:", meterWords(meter)),
    footnote(sharesWords(meter.inUse, windows)),
  ];
}

function withoutReading({ blocks }: LimitsReport): string[] {
  const calendar = new Calendar();
  const rows = blocks.map((row) => [
    calendar.minute(Date.parse(row.key) || 0),
    formatThousands(row.requests),
    formatTotal(row),
  ]);
  const columns = ["five hours from", right("requests"), right("list price")];
  return [
    withLead(
      "No reading of a quota yet.",
      'On a subscription, "lagan install" gets them from your next session, as do the status line and the proxy.',
    ),
    ...(rows.length > 0 ? ["", ...table(columns, rows)] : []),
  ];
}

async function printAdvice(sessions: Sessions): Promise<void> {
  const { overview } = await import("../../reports/overview.ts");
  const lines = adviceView(await overview.run({}, sessions), "To make it last", SHOWN);
  if (lines.length > 0) print(lines);
}

function refuseIfPassed({ windows }: LimitsReport, now: number): void {
  const passed = windows
    .filter(({ usedPercent }) => usedPercent >= 100)
    .map((window) => `${windowTitle(window)}: ${windowWords(window, now, windows)}`);
  if (passed.length > 0) throw new LaganError(passed.join(" "), "refused");
}

export async function limitsCommand(flags: Flags<"limits">): Promise<void> {
  const sessions = await openSessions(flags);
  const { now } = sessions.workspace;
  const report = await limits.run({}, sessions);
  disclose(report);
  const covered = machinesLines(report, now);
  if (flags.json) printJson(report);
  else if (report.windows.length === 0) print([...withoutReading(report), ...covered]);
  else {
    print([
      ...report.windows.flatMap((window) => windowLines(window, now, report.windows)),
      ...otherLines(report, now),
      ...(report.windows.every(({ budget }) => budget) ? [] : meterLines(report)),
      ...covered,
    ]);
    if (report.windows.some(runsShort)) await printAdvice(sessions);
  }
  if (flags.check) refuseIfPassed(report, now);
}
