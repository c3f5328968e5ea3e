// Takes sessions out of the billed calls. The only text there is each session's title, which is mostly its
// first prompt, and which its forks have too.
import { replaceFile } from "../../system/drafts.ts";
import { readWhole } from "../../system/files.ts";
import { joinByTranscript, mergeSegments, readRecords, type Batch } from "./call-records.ts";
import { rowKey, listColumn } from "./charge-table.ts";

/**
 * The other sessions that may have taken their title from `sessions`: their known `forks`, and any session that has
 * the same title and repeats one of their calls, as a fork that the client made does.
 */
export function findTitleHeirs(
  batches: readonly Batch[],
  sessions: ReadonlySet<string>,
  forks: ReadonlySet<string>,
): string[] {
  const own = batches.filter(({ origin }) => sessions.has(origin.session));
  const titles = new Set(own.map(({ origin }) => origin.title));
  const keys = new Set(own.flatMap(({ table }) => listColumn(table, rowKey)));
  const heirs = batches.filter(({ origin: { session, title }, table }) => {
    if (title === "" || sessions.has(session)) return false;
    return (
      forks.has(session) || (titles.has(title) && listColumn(table, rowKey).some((key) => keys.has(key)))
    );
  });
  return [...new Set(heirs.map(({ origin }) => origin.session))];
}

/** Captures all of a listed origin up to its title, its session's id, and the title. */
const LISTED_TITLE =
  /("session":"([^"]*)","main":\w+,"project":"(?:[^"\\]|\\.)*","title":")((?:[^"\\]|\\.)*)/g;

/** A damaged segment may be all that is left of other sessions' calls, so it stays, with these titles blanked. */
function blankTitles(file: string, goes: (session: string) => boolean): void {
  const text = readWhole(file).toString("latin1");
  const blanked = text.replace(LISTED_TITLE, (whole, start: string, session: string, title: string) =>
    goes(session) ? start + " ".repeat(title.length) : whole,
  );
  if (blanked !== text) replaceFile(file, Buffer.from(blanked, "latin1"));
}

/** Erases the calls of `sessions`, and the titles of the `untitled` sessions. */
export function forgetCalls(
  home: string,
  sessions: ReadonlySet<string>,
  untitled: ReadonlySet<string>,
): void {
  const records = readRecords(home);
  const losesTitle = (session: string): boolean => sessions.has(session) || untitled.has(session);
  for (const file of [...records.damaged, ...records.setAside]) blankTitles(file, losesTitle);
  if (!records.batches.some(({ origin }) => losesTitle(origin.session))) return;
  const rest = joinByTranscript(records.batches)
    .filter(({ origin }) => !sessions.has(origin.session))
    .map(({ origin, table }) => ({
      origin: untitled.has(origin.session) ? { ...origin, title: "" } : origin,
      table,
    }));
  mergeSegments(home, records, rest);
}
