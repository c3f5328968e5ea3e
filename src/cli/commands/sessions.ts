import { sessionsReport, type SessionsQuery } from "../../reports/sessions.ts";
import { disclose, historyOf } from "../history.ts";
import type { CommonOptions } from "../options.ts";
import { notice, print, printJson } from "../terminal.ts";
import { sessionsTable } from "../views/session.ts";
import { openWorkspace } from "../workspace.ts";

export interface SessionsOptions extends CommonOptions, SessionsQuery {
  readonly all?: boolean;
}

const SCREENFUL = 20;

export async function sessions(search: string | undefined, options: SessionsOptions): Promise<void> {
  const workspace = await openWorkspace(options);
  const { roots, now } = workspace;
  const limit = options.limit ?? (options.all || options.json ? undefined : SCREENFUL);
  const report = sessionsReport(await historyOf(workspace), { ...options, search, limit }, now);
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
