// Claude Code keeps a session's tasks in `tasks/SESSION_ID` beside its `projects` folder, and does not rebuild
// them from the transcript. A fork has a new id, so it needs a copy.
import path from "node:path";
import { unlessFault } from "../../../base/errors.ts";
import { writeNew } from "../../../system/drafts.ts";
import { readWhole } from "../../../system/files.ts";
import { listMatchingFiles, sessionId } from "../locate.ts";

/** A task, or the highest number that a task has had. The folder's lock is not copied. */
export const TASK_FILE = /^(?:[\w-]+\.json|\.highwatermark)$/;

/** Undefined for a transcript that is not in a client's `projects` folder. */
export function taskFolder(transcript: string): string | undefined {
  const root = path.dirname(path.dirname(path.resolve(transcript)));
  return path.basename(root) === "projects"
    ? path.join(path.dirname(root), "tasks", sessionId(transcript))
    : undefined;
}

export function listTaskFiles(transcript: string): string[] {
  const folder = taskFolder(transcript);
  return folder === undefined ? [] : (unlessFault(() => listMatchingFiles(folder, TASK_FILE)) ?? []);
}

/** Leaves alone any task that the fork has already. */
export function copyTasks(source: string, fork: string): void {
  const folder = taskFolder(fork);
  if (folder === undefined) return;
  for (const file of listTaskFiles(source)) writeNew(path.join(folder, path.basename(file)), readWhole(file));
}
