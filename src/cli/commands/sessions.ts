import { sessionsReport } from "../../reports/sessions.ts";
import { disclose, openSessions } from "../report.ts";
import type { Flags } from "../table/index.ts";
import { notice, print, printJson } from "../terminal.ts";
import { sessionsTable } from "../views/session.ts";

const SCREENFUL = 20;

export async function sessionsCommand(flags: Flags<"sessions">): Promise<void> {
  const sessions = await openSessions(flags);
  const { roots, now } = sessions.workspace;
  const limit = flags.limit ?? (flags.all || flags.json || flags.pick ? undefined : SCREENFUL);
  const report = sessionsReport((await sessions.spending()).history, { ...flags, limit }, now);
  disclose(report);
  if (flags.json) return printJson(report);
  if (report.total === 0)
    return notice(
      `No matching sessions in ${roots.join(" or ")}. ${flags.search ? '"lagan search" looks inside them.' : '"lagan sessions --demo" shows samples.'}`,
    );
  if (flags.pick) {
    const labels = sessionsTable(report.sessions, now, "  ").slice(1);
    const choices = report.sessions.map(({ path, title, project }, i) => ({
      label: labels[i]!.slice(2),
      session: path,
      words: `${title} ${project}`,
    }));
    return (await import("../picker/browse.ts")).browse(choices, sessions, flags);
  }
  print(sessionsTable(report.sessions, now));
  const estimated = report.sessions.some(({ basis }) => basis !== "billed") ? " (~ is estimated)" : "";
  const more =
    report.total > report.sessions.length
      ? ` ${report.sessions.length} of ${report.total}; --all shows the rest.`
      : "";
  notice(`Windows are as last billed${estimated}.${more}${process.stdout.isTTY ? " -i browses them." : ""}`);
}
