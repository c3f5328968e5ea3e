import { Calendar } from "../../base/calendar.ts";
import { search } from "../../reports/search/search.ts";
import { disclose, openSessions } from "../report.ts";
import type { Flags } from "../table/index.ts";
import { notice, print, printJson } from "../terminal.ts";
import { highlighted, hitHeading, searchView } from "../views/search.ts";

export async function searchCommand(flags: Flags<"search">): Promise<void> {
  const sessions = await openSessions(flags);
  const limit = flags.limit ?? (flags.json || flags.pick ? 50 : 10);
  const report = await search.run({ ...flags, limit }, sessions);
  const calendar = new Calendar(flags.timezone);
  disclose(report);
  if (flags.json) return printJson(report);
  if (report.hits.length === 0) return notice("Nothing matches.");
  if (!flags.pick) return print(searchView(report, calendar));
  const choices = report.hits.map((hit) => ({
    label: hitHeading(hit, calendar),
    detail: highlighted(hit),
    session: hit.sessionId,
    at: hit.prompt ?? undefined,
  }));
  await (await import("../picker/browse.ts")).browse(choices, sessions, flags);
}
