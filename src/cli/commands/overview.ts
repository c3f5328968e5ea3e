import { Calendar, startOfWeek } from "../../base/calendar.ts";
import { dollars, percent } from "../../base/figures.ts";
import { inert, plural } from "../../base/text.ts";
import { windowTitle, windowWords } from "../../reports/limits/words.ts";
import { machinesNote } from "../../reports/machines.ts";
import { overview, type OverviewReport } from "../../reports/overview.ts";
import { LIST_PRICES, formatTotal } from "../../reports/words.ts";
import { bar, flexible, foldRest, footnote, paint, paragraph, right, table, withLead } from "../layout.ts";
import { disclose, openSessions } from "../report.ts";
import type { Flags } from "../table/index.ts";
import { notice, printReport, warn } from "../terminal.ts";
import { adviceView } from "../views/advice.ts";
import { sumUpShares } from "../views/cost.ts";
import { autopilotNote, clientsNote } from "../views/notes.ts";
import { sessionsTable } from "../views/session.ts";

const WEEKDAYS = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];

/** Such as "Thu 24". */
const dayLabel = (day: string): string => `${WEEKDAYS[new Date(day).getUTCDay()]} ${day.slice(-2)}`;

const MOST_BARS = 31;
/** Causes are folded to as many lines as there are bars, but to no fewer than this. */
const FEWEST_CAUSES = 7;
const SHOWN_ADVICE = 5;

/** From the finest. Each names the bar that a day is in, given the period's first day. */
const UNITS: Readonly<Record<string, (day: string, from: string) => string>> = {
  day: (day) => day,
  week: (day, from) => [startOfWeek(day), from].toSorted()[1]!,
  month: (day) => day.slice(0, 7),
  year: (day) => day.slice(0, 4),
};

type SpendBar = [label: string, usd: number];

/** The whole period, in the finest unit that fits a screen. */
function groupIntoBars({ days, from }: OverviewReport): { unit: string; bars: SpendBar[] } {
  const groupings = Object.entries(UNITS).map(([unit, nameBar]) => {
    const sums = new Map<string, number>();
    for (const { day, usd } of days) sums.set(nameBar(day, from), (sums.get(nameBar(day, from)) ?? 0) + usd);
    return {
      unit,
      bars: Array.from(sums, ([key, usd]): SpendBar => [unit === "day" ? dayLabel(key) : key, usd]),
    };
  });
  return groupings.find(({ bars }) => bars.length <= MOST_BARS) ?? groupings.at(-1)!;
}

function view(report: OverviewReport, today: string, now: number, isChosen: boolean): string[] {
  const { totals, largestSessions, quota } = report;
  const { unit, bars } = groupIntoBars(report);
  const peak = Math.max(...bars.map(([, usd]) => usd));
  const causes = foldRest(report.causes, Math.max(FEWEST_CAUSES, bars.length) - 1, sumUpShares);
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
    ...quota.map((window) => withLead(`${windowTitle(window)}:`, windowWords(window, now, quota))),
    ...(quota.length > 0 ? [paint.dim('"lagan limits" shows who used it.'), ""] : []),
    `${paint.bold(`${week}: ${formatTotal(totals)}`)} in ${plural(totals.requests, "request")}`,
    footnote([LIST_PRICES, ...clientsNote(report.clients), ...machinesNote(report, now)].join(" ")),
    ...(report.unpricedModels.length > 0
      ? [
          paint.yellow(
            paragraph(`Unpriced, and not in these figures: ${inert(report.unpricedModels.join(", "))}.`),
          ),
        ]
      : []),
    "",
    ...table([`by ${unit}`, right(), "", flexible("by cause"), right(), right()], rows),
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
  const foundNothing = batches.length + unreadable.length === 0 && !sessions.workspace.sharing;
  // Someone who has no sessions, and has not said where to look, is shown the samples.
  if (foundNothing && !flags.dir && !flags.client) {
    warn(warnings);
    notice(`No sessions in ${sessions.workspace.roots.join(" or ")}.`);
    sessions = await openSessions({ demo: true });
  }
  const { now } = sessions.workspace;
  const report = await overview.run(flags, sessions);
  disclose(report);
  printReport(flags, report, () =>
    view(report, new Calendar(flags.timezone).day(now), now, flags.since !== undefined),
  );
}
