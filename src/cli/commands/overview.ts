import { Calendar, mondayOf } from "../../base/calendar.ts";
import { dollars, percent } from "../../base/figures.ts";
import { inert, plural } from "../../base/text.ts";
import { overview, type OverviewReport } from "../../reports/overview.ts";
import { windowTitle, windowWords } from "../../reports/limits/words.ts";
import { machinesNote } from "../../reports/machines.ts";
import { LIST_PRICES, priceOf } from "../../reports/words.ts";
import { disclose, openSessions } from "../report.ts";
import type { Flags } from "../table/index.ts";
import { bar, notice, paint, paragraph, print, printJson, table, warn } from "../terminal.ts";
import { adviceView } from "../views/advice.ts";
import { autopilotNote } from "../views/autopilot.ts";
import { clientsNote } from "../views/clients.ts";
import { folded } from "../views/cost.ts";
import { sessionsTable } from "../views/session.ts";

const WEEKDAYS = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];

const MOST_BARS = 31;
/** Causes are folded to as many lines as there are bars, but to no fewer than this. */
const FEWEST_CAUSES = 7;
const SHOWN_ADVICE = 5;

/** From the finest. Each names the bar that a day is in, given the period's first day. */
const UNITS: Readonly<Record<string, (day: string, from: string) => string>> = {
  day: (day) => day,
  week: (day, from) => [mondayOf(day), from].toSorted()[1]!,
  month: (day) => day.slice(0, 7),
  year: (day) => day.slice(0, 4),
};

/** The whole period, in the finest unit that fits a screen. */
function barsOf({ days, from }: OverviewReport): { unit: string; bars: [label: string, usd: number][] } {
  const sums = new Map<string, number>();
  for (const [unit, barOf] of Object.entries(UNITS)) {
    sums.clear();
    for (const { day, usd } of days) sums.set(barOf(day, from), (sums.get(barOf(day, from)) ?? 0) + usd);
    if (sums.size > MOST_BARS) continue;
    const labelOf = (key: string): string =>
      unit === "day" ? `${WEEKDAYS[new Date(key).getUTCDay()]} ${key.slice(8)}` : key;
    return { unit, bars: Array.from(sums, ([key, usd]) => [labelOf(key), usd]) };
  }
  return { unit: "year", bars: [...sums] };
}

function view(report: OverviewReport, today: string, now: number, isChosen: boolean): string[] {
  const { totals, largestSessions, quota } = report;
  const { unit, bars } = barsOf(report);
  const peak = Math.max(...bars.map(([, usd]) => usd));
  const causes = folded(report.causes, Math.max(FEWEST_CAUSES, bars.length) - 1);
  const rows = Array.from({ length: Math.max(bars.length, causes.length) }, (_, i) => {
    const [label = "", usd = 0] = bars[i] ?? [];
    const cause = causes[i];
    const split = cause ? [cause.name, dollars(cause.usd), percent(cause.usd, totals.usd ?? 0)] : [];
    return [
      label,
      usd > 0 ? dollars(usd) : label && "-",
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
        { title: `by ${unit}` },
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

export async function overviewCommand(flags: Flags<"overview">): Promise<void> {
  let sessions = await openSessions(flags);
  const { batches, unreadable, warnings } = (await sessions.spending()).history;
  if (
    batches.length + unreadable.length === 0 &&
    !flags.dir &&
    !flags.client &&
    !sessions.workspace.sharing
  ) {
    warn(warnings);
    notice(`No sessions in ${sessions.workspace.roots.join(" or ")}.`);
    sessions = await openSessions({ demo: true });
  }
  const { now } = sessions.workspace;
  const report = await overview.run(flags, sessions);
  disclose(report);
  if (flags.json) return printJson(report);
  print(view(report, new Calendar(flags.timezone).day(now), now, flags.since !== undefined));
}
