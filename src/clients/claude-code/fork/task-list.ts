// Claude Code keeps a session's tasks in `tasks/SESSION_ID` beside its `projects` folder, and does not rebuild
// them from the transcript. A fork has a new id, so it needs a copy.
import path from "node:path";
import { unlessFault } from "../../../base/errors.ts";
import { writeNew } from "../../../system/drafts.ts";
import { listFolder, makePrivateFolder, readWhole } from "../../../system/files.ts";
import { sessionId } from "../transcript/session.ts";

/** A task, or the highest number that a task has had. The folder's lock is not copied. */
export const isTaskFile = (name: string): boolean => /^(?:[\w-]+\.json|\.highwatermark)$/.test(name);

/** Undefined for a transcript that is not in a client's `projects` folder. */
export function taskFolder(transcript: string): string | undefined {
  const root = path.dirname(path.dirname(path.resolve(transcript)));
  return path.basename(root) === "projects"
    ? path.join(path.dirname(root), "tasks", sessionId(transcript))
    : undefined;
}

export function taskFiles(transcript: string): string[] {
  const folder = taskFolder(transcript);
  if (folder === undefined) return [];
  return (unlessFault(() => listFolder(folder)) ?? []).flatMap((entry) =>
    entry.isFile() && isTaskFile(entry.name) ? path.join(folder, entry.name) : [],
  );
}

/** Leaves alone any task that the fork has already. */
export function copyTasks(source: string, fork: string): void {
  const folder = taskFolder(fork);
  if (folder === undefined) return;
  for (const file of taskFiles(source)) {
    makePrivateFolder(folder);
    writeNew(path.join(folder, path.basename(file)), readWhole(file));
  }
}
