// The limits that a session has been warned of. It is on disk so that a resumed session is not warned again.
import { isTime } from "../../base/time.ts";
import type { Level } from "../../core/billing/thresholds.ts";
import { defineFormat } from "../formats/format.ts";
import { appendToJournal, readJournal, type JournalFormat } from "../formats/journal.ts";
import { warnedFile } from "../home.ts";

export interface Warned extends Level {
  /** Names the limit, and where the warning was shown. */
  readonly key: string;
  /** Epoch milliseconds. */
  readonly resetsAt: number;
}

const WARNED: JournalFormat = {
  ...defineFormat({ name: "lagan-warned", version: 1 }),
  isEntry: ({ key, resetsAt, usedPercent }) =>
    typeof key === "string" && isTime(resetsAt) && typeof usedPercent === "number",
  skipsNewer: true,
};

/** Oldest first. */
export const readWarned = (home: string, session: string): Warned[] =>
  readJournal<Warned>(warnedFile(home, session), WARNED).entries;

export function appendWarned(home: string, session: string, entries: readonly Warned[]): void {
  if (entries.length > 0) appendToJournal(warnedFile(home, session), WARNED, entries, false);
}
