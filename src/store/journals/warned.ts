// The limits that a session has been warned of. It is on disk so that a resumed session is not warned again.
import { isTime } from "../../base/time.ts";
import type { LimitLevel } from "../../core/billing/thresholds.ts";
import { Journal } from "../formats/journal.ts";
import { warnedFile } from "../home.ts";

export interface Warned extends LimitLevel {
  /** Names the limit, and where the warning was shown. */
  readonly key: string;
  /** Epoch milliseconds. */
  readonly resetsAt: number;
}

const WARNED = new Journal<Warned>({
  name: "lagan-warned",
  version: 1,
  isEntry: ({ key, resetsAt, usedPercent }) =>
    typeof key === "string" && isTime(resetsAt) && typeof usedPercent === "number",
  skipsNewer: true,
});

/** Oldest first. Of several entries for one window, the last holds. */
export const readWarned = (home: string, session: string): Warned[] =>
  WARNED.read(warnedFile(home, session)).entries;

export function appendWarned(home: string, session: string, entries: readonly Warned[]): void {
  WARNED.append(warnedFile(home, session), entries, false);
}
