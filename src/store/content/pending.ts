// A pack is written before the record that names its content. If the disk fills or the run is killed in
// between, a note beside the pack still says whose content it is, so that deleting that session erases it.
import { randomBytes } from "node:crypto";
import path from "node:path";
import { listFolder } from "../../system/files.ts";
import { defineFormat } from "../formats/format.ts";
import { appendToJournal, readJournal, type JournalFormat } from "../formats/journal.ts";
import { packsFolder } from "../home.ts";

const EXTENSION = ".pending";
const PENDING: JournalFormat = {
  ...defineFormat({ name: "lagan-pending", version: 1 }),
  isEntry: ({ at, sessionId, ids }) =>
    typeof at === "string" && typeof sessionId === "string" && Array.isArray(ids),
};

export interface Pending {
  readonly at: string;
  readonly sessionId: string;
  readonly ids: readonly string[];
}

export const newPendingFile = (packs: string): string =>
  path.join(packs, randomBytes(8).toString("hex") + EXTENSION);

export function writePending(file: string, sessionId: string, ids: readonly string[]): void {
  appendToJournal(file, PENDING, [{ at: new Date().toISOString(), sessionId, ids }], false);
}

/** By file. A note that was not written whole is undefined, and its pack was never named. */
export function listPending(home: string): Map<string, Pending | undefined> {
  const files = listFolder(packsFolder(home)).flatMap(({ name }) =>
    name.endsWith(EXTENSION) ? path.join(packsFolder(home), name) : [],
  );
  return new Map(files.map((file) => [file, readJournal<Pending>(file, PENDING).entries[0]]));
}
