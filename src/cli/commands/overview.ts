import { Calendar } from "../../base/calendar.ts";
import { dollars, percent } from "../../base/figures.ts";
import { inert, plural } from "../../base/text.ts";
import { overview, type OverviewReport } from "../../reports/overview.ts";
import { windowTitle, windowWords } from "../../reports/limits/words.ts";
import { machinesNote } from "../../reports/machines.ts";
import { LIST_PRICES, priceOf } from "../../reports/words.ts";
import type { CommonOptions, RangeFlags } from "../options.ts";
import { disclose, openSessions } from "../report.ts";
import { bar, notice, paint, paragraph, print, printJson, table, warn } from "../terminal.ts";
import { adviceView } from "../views/advice.ts";
import { autopilotNote } from "../views/autopilot.ts";
import { clientsNote } from "../views/clients.ts";
import { folded } from "../views/cost.ts";
import { sessionsTable } from "../views/session.ts";

const WEEKDAYS = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];

const MOST_DAYS = 31;
const SHOWN_ADVICE = 5;

function view(report: OverviewReport, today: string, now: number, isChosen: boolean): string[] {
  const { totals, largestSessions, quota } = report;
  const days = report.days.slice(-MOST_DAYS);
  const peak = Math.max(...days.map(({ usd }) => usd));
  const causes = folded(report.causes, Math.max(0, days.length - 1));
  const rows = days.map(({ day, usd }, i) => {
    const cause = causes[i];
    const split = cause ? [cause.name, dollars(cause.usd), percent(cause.usd, totals.usd ?? 0)] : [];
    return [
      `${WEEKDAYS[new Date(day).getUTCDay()]} ${day.slice(8)}`,
      usd > 0 ? dollars(usd) : "-",
      paint.cyan(bar(usd / peak, 12).padEnd(13)),
      ...split,
    ];
  });
  const week =
    report.to === today
      ? `The last ${plural(report.days.length, "day")}`
      : `${isChosen ? "From" : "The latest active week,"} ${report.from} to ${report.to}`;
  const lines = [
    ...quota.map((window) =>
      paragraph(`${paint.bold(`${windowTitle(window)}:`)} ${windowWords(window, now, quota)}`),
    ),
    ...(quota.length > 0 ? [paint.dim('"lagan limits" shows who used it.'), ""] : []),
    `${paint.bold(`${week}: ${priceOf(totals)}`)} in ${plural(totals.requests, "request")}`,
    paint.dim(
      paragraph([LIST_PRICES, ...clientsNote(report.clients), ...machinesNote(report, now)].join(" ")),
    ),
    ...(report.unpricedModels.length > 0
      ? [
          paint.yellow(
            paragraph(`Unpriced, and not in these figures: ${inert(report.unpricedModels.join(", "))}.`),
          ),
        ]
      : []),
    "",
    ...table(
      [
        { title: "by day" },
        { right: true },
        {},
        { title: "by cause", flexible: true },
        { right: true },
        { right: true },
      ],
      rows,
    ),
  ];
  lines.push(
    ...autopilotNote(
      report.autopilot,
      `in main conversations${report.days.length === 7 ? " that week" : ""}`,
      report.benchCommand,
    ),
  );
  if (largestSessions.length > 0)
    lines.push(
      "",
      paint.bold(report.to === today ? "Largest open sessions" : "Largest sessions of that time"),
      ...sessionsTable(largestSessions, now),
    );
  lines.push(...adviceView(report, "Worth doing", SHOWN_ADVICE));
  return lines;
}

export async function overviewCommand(options: CommonOptions & RangeFlags): Promise<void> {
  let sessions = await openSessions(options);
  const { batches, unreadable, warnings } = (await sessions.spending()).history;
  if (
    batches.length + unreadable.length === 0 &&
    !options.dir &&
    !options.client &&
    !sessions.workspace.sharing
  ) {
    warn(warnings);
    notice(`No sessions in ${sessions.workspace.roots.join(" or ")}.`);
    sessions = await openSessions({ demo: true });
  }
  const { now } = sessions.workspace;
  const report = await overview.run(options, sessions);
  disclose(report);
  if (options.json) return printJson(report);
  print(view(report, new Calendar(options.timezone).day(now), now, options.since !== undefined));
}
