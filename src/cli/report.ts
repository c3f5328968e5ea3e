// What the commands that print a report share.
import type { History } from "../sessions/billing/history.ts";
import { Sessions } from "../sessions/sessions.ts";
import { readConfig } from "../store/config.ts";
import { tuneForInput } from "../system/engine.ts";
import { Exit } from "./exit.ts";
import type { CommonFlags } from "./table/index.ts";
import { warn, withProgress } from "./terminal.ts";
import { openWorkspace } from "./workspace.ts";

const MAX_WARNINGS = 5;

export async function openSessions(flags: CommonFlags, loadConfig?: typeof readConfig): Promise<Sessions> {
  return new Sessions(await openWorkspace(flags, loadConfig), {
    track: withProgress,
    beforeRead: tuneForInput,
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
