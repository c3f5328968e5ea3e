// A pack is written before the record that names its content. If the disk fills or the run is killed in
// between, a note beside the pack still says whose content it is, so that deleting that session erases it.
// Such a "pending note" is a journal of one line. It keeps nothing alive.
import { randomBytes } from "node:crypto";
import path from "node:path";
import { listFiles } from "../../system/files.ts";
import { Journal } from "../formats/journal.ts";
import { packsFolder } from "../home.ts";

const EXTENSION = ".pending";
export interface PendingNote {
  readonly at: string;
  readonly sessionId: string;
  readonly ids: readonly string[];
}

const PENDING = new Journal<PendingNote>({
  name: "lagan-pending",
  version: 1,
  isEntry: ({ at, sessionId, ids }) =>
    typeof at === "string" && typeof sessionId === "string" && Array.isArray(ids),
});

/** Returns the note's file. */
export function writePending(folder: string, sessionId: string, ids: readonly string[]): string {
  const file = path.join(folder, randomBytes(8).toString("hex") + EXTENSION);
  PENDING.append(file, [{ at: new Date().toISOString(), sessionId, ids }], false);
  return file;
}

/** By file. A note that was not written whole is undefined, and its pack was never named. */
export function listPending(home: string): Map<string, PendingNote | undefined> {
  return new Map(
    listFiles(packsFolder(home), EXTENSION).map((file) => [file, PENDING.read(file).entries[0]]),
  );
}
