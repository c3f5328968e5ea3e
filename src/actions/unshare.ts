// Takes deleted sessions out of the shared folder. `forget` has marked them, so any later share lacks them too.
import { LaganError } from "../base/errors.ts";
import { shareFigures } from "../sessions/machines/pool.ts";
import type { Workspace } from "../sessions/workspace.ts";
import { readRecords, joinByTranscript } from "../store/billing/call-records.ts";
import { hasShared } from "../store/shared/membership.ts";

const LATER =
  "What this machine shared of it leaves the shared folder when a report or the autopilot next reaches that.";

/** Returns warnings. It reads no transcript, which would put the deleted calls on record again. */
export async function unshare(workspace: Workspace): Promise<string[]> {
  const { home, sharing } = workspace;
  if (!hasShared(home)) return [];
  if (!sharing) return [LATER];
  try {
    const recorded = joinByTranscript(readRecords(home).batches);
    const { exchanged } = await shareFigures(workspace, sharing, { recorded, roots: [] });
    return exchanged.isSent ? [] : [...exchanged.unreadable, ...exchanged.warnings, LATER];
  } catch (error) {
    if (error instanceof LaganError) return [error.message, LATER];
    throw error;
  }
}
