import { sessionsReport, type SessionsQuery } from "../../reports/sessions.ts";
import type { CommonOptions } from "../options.ts";
import { disclose, openSessions } from "../report.ts";
import { notice, print, printJson } from "../terminal.ts";
import { sessionsTable } from "../views/session.ts";

export interface SessionsOptions extends CommonOptions, SessionsQuery {
  readonly all?: boolean;
}

const SCREENFUL = 20;

export async function sessionsCommand(search: string | undefined, options: SessionsOptions): Promise<void> {
  const sessions = await openSessions(options);
  const { roots, now } = sessions.workspace;
  const limit = options.limit ?? (options.all || options.json ? undefined : SCREENFUL);
  const report = sessionsReport((await sessions.spending()).history, { ...options, search, limit }, now);
  disclose(report);
  if (options.json) return printJson(report);
  if (report.total === 0)
    return notice(`No matching sessions in ${roots.join(" or ")}. "lagan sessions --demo" shows samples.`);
  print(sessionsTable(report.sessions, now));
  const estimated = report.sessions.some(({ basis }) => basis !== "billed") ? " (~ is estimated)" : "";
  const more =
    report.total > report.sessions.length
      ? ` ${report.sessions.length} of ${report.total}; --all shows the rest.`
      : "";
  notice(`Windows are as last billed${estimated}.${more}`);
}
