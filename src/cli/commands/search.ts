// `search`.
import { Calendar } from "../../base/calendar.ts";
import { search, type SearchQuery } from "../../reports/search/search.ts";
import type { CommonOptions } from "../options.ts";
import { disclose, openSessions } from "../report.ts";
import { notice, print, printJson } from "../terminal.ts";
import { highlighted, hitHeading, searchView } from "../views/search.ts";

export interface SearchOptions extends CommonOptions, Partial<SearchQuery> {
  readonly pick?: boolean;
}

export async function searchCommand(words: readonly string[], options: SearchOptions): Promise<void> {
  const sessions = await openSessions(options);
  const limit = options.limit ?? (options.json || options.pick ? 50 : 10);
  const report = await search.run({ ...options, words, limit }, sessions);
  const calendar = new Calendar(options.timezone);
  disclose(report);
  if (options.json) return printJson(report);
  if (report.hits.length === 0) return notice("Nothing matches.");
  if (!options.pick) return print(searchView(report, calendar));
  const choices = report.hits.map((hit) => ({
    label: hitHeading(hit, calendar),
    detail: highlighted(hit),
    session: hit.sessionId,
    at: hit.prompt ?? undefined,
  }));
  await (await import("../picker/browse.ts")).browse(choices, sessions, options);
}
