import { sessionsReport, type SessionsQuery } from "../../reports/sessions.ts";
import type { CommonOptions } from "../options.ts";
import { disclose, openSessions } from "../report.ts";
import { notice, print, printJson } from "../terminal.ts";
import { sessionsTable } from "../views/session.ts";

export interface SessionsOptions extends CommonOptions, SessionsQuery {
  readonly all?: boolean;
  readonly pick?: boolean;
}

const SCREENFUL = 20;

export async function sessionsCommand(search: string | undefined, options: SessionsOptions): Promise<void> {
  const sessions = await openSessions(options);
  const { roots, now } = sessions.workspace;
  const limit = options.limit ?? (options.all || options.json || options.pick ? undefined : SCREENFUL);
  const report = sessionsReport((await sessions.spending()).history, { ...options, search, limit }, now);
  disclose(report);
  if (options.json) return printJson(report);
  if (report.total === 0)
    return notice(
      `No matching sessions in ${roots.join(" or ")}. ${search ? '"lagan search" looks inside them.' : '"lagan sessions --demo" shows samples.'}`,
    );
  if (options.pick) {
    const labels = sessionsTable(report.sessions, now, "  ").slice(1);
    const choices = report.sessions.map(({ path, title, project }, i) => ({
      label: labels[i]!.slice(2),
      session: path,
      words: `${title} ${project}`,
    }));
    return (await import("../picker/browse.ts")).browse(choices, sessions, options);
  }
  print(sessionsTable(report.sessions, now));
  const estimated = report.sessions.some(({ basis }) => basis !== "billed") ? " (~ is estimated)" : "";
  const more =
    report.total > report.sessions.length
      ? ` ${report.sessions.length} of ${report.total}; --all shows the rest.`
      : "";
  notice(`Windows are as last billed${estimated}.${more}${process.stdout.isTTY ? " -i browses them." : ""}`);
}
