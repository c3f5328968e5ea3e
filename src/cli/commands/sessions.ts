import { duration, shortCount } from "../../core/figures.ts";
import { inert } from "../../core/text.ts";
import { sessionsReport, type SessionsQuery, type SessionsReport } from "../../reports/sessions.ts";
import { Exit } from "../exit.ts";
import type { CommonOptions } from "../options.ts";
import { columns, fit, notice, paint, print, printJson, table, warn } from "../terminal.ts";
import { age, projectName, shortId, shortModel } from "../views/session.ts";
import { openWorkspace } from "../workspace.ts";

export interface SessionsOptions extends CommonOptions, SessionsQuery {
  readonly all?: boolean;
}

const SCREENFUL = 20;

function view({ sessions }: SessionsReport, now: number): string[] {
  return table(
    [
      { title: "id" },
      { title: "age", right: true },
      { title: "window", right: true },
      { title: "cache" },
      { title: "model" },
      { title: "project" },
      { title: "title", flexible: true },
    ],
    sessions.map((session) => [
      shortId(session.id),
      age(session, now),
      (session.basis === "billed" ? "" : "~") + shortCount(session.tokens),
      session.cache.warm ? paint.green(`${duration(session.cache.remainingMs)} left`) : paint.dim("cold"),
      shortModel(session.model),
      fit(projectName(session.project), Math.floor(columns() / 7)),
      (session.forkOf === null ? "" : paint.dim("trim: ")) + inert(session.title),
    ]),
  );
}

export async function sessions(search: string | undefined, options: SessionsOptions): Promise<void> {
  const { roots, models, now } = await openWorkspace(options);
  const limit = options.limit ?? (options.all || options.json ? undefined : SCREENFUL);
  const project = options.project === "." ? process.cwd() : options.project;
  const report = sessionsReport(roots, models, { ...options, search, project, limit }, now);
  warn([...report.warnings, ...report.unreadable]);
  if (report.unreadable.length > 0) process.exitCode = Exit.incomplete;
  if (options.json) return printJson(report);
  if (report.total === 0) return notice(`No matching sessions in ${roots.join(" or ")}.`);
  print(view(report, now));
  const estimated = report.sessions.some(({ basis }) => basis !== "billed") ? " (~ is estimated)" : "";
  const more =
    report.total > report.sessions.length
      ? ` ${report.sessions.length} of ${report.total}; --all shows the rest.`
      : "";
  notice(`Windows are as last billed${estimated}.${more}`);
}
