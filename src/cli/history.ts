// What the commands that read all transcripts share.
import { loadHistory, type History } from "../sessions/billing/history.ts";
import { Calendar } from "../base/calendar.ts";
import { Spending } from "../sessions/billing/spending.ts";
import type { Workspace } from "../sessions/workspace.ts";
import { tuneFor } from "../system/engine.ts";
import { Exit } from "./exit.ts";
import type { RangeFlags } from "./options.ts";
import { withProgress, warn } from "./terminal.ts";

const MAX_WARNINGS = 5;

export function historyOf({ home, sources }: Pick<Workspace, "home" | "sources">): Promise<History> {
  return withProgress("Reading transcripts", (progress) =>
    loadHistory({ home, roots: sources, progress, beforeScan: tuneFor }),
  );
}

export async function spendingOf(workspace: Workspace, flags: RangeFlags = {}): Promise<Spending> {
  const calendar = new Calendar(flags.timezone);
  const range = await calendar.range(flags.since, flags.until, workspace.now);
  return new Spending(await historyOf(workspace), {
    models: workspace.models,
    calendar,
    range,
    project: flags.project,
  });
}

/** Says what a report skipped. A file that could not be read makes it incomplete. */
export function disclose({ warnings, unreadable }: Pick<History, "warnings" | "unreadable">): void {
  const more =
    warnings.length > MAX_WARNINGS ? [`and ${warnings.length - MAX_WARNINGS} more; --json lists them`] : [];
  warn([
    ...warnings.slice(0, MAX_WARNINGS),
    ...more,
    ...unreadable.map((fault) => `${fault} The report lacks what has not been read of it.`),
  ]);
  if (unreadable.length > 0) process.exitCode = Exit.incomplete;
}
