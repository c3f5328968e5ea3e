// Says which machines a report covers, and how old their figures are.
import { duration } from "../base/figures.ts";
import { inert, plural } from "../base/text.ts";
import type { Machine } from "../sessions/machines/pool.ts";

export interface MachineCoverage {
  /** Only with a shared folder: the machines that it covers. */
  readonly machines?: readonly Machine[];
}

/** One sentence, or none without a shared folder. */
export function machinesNote({ machines }: MachineCoverage, now: number): string[] {
  if (!machines) return [];
  // A machine that lost its store is there under two ids.
  const latest = new Map(
    machines
      .toSorted((a, b) => Number(a.local) - Number(b.local) || a.updatedAt.localeCompare(b.updatedAt))
      .map((machine) => [machine.label, machine]),
  );
  const named = [...latest.values()].toReversed().map(({ label, local, own, updatedAt }) => {
    if (local) return `${inert(label)} (this one)`;
    return `${inert(label)} (${own ? "" : "a teammate's, "}as of ${duration(now - Date.parse(updatedAt))} ago)`;
  });
  return [`It covers ${plural(latest.size, "machine")}: ${named.join(", ")}.`];
}
