// The temporary folder in which an archive is unpacked and checked. It holds a whole conversation.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { HOUR_MS } from "../../base/time.ts";
import { attempt, listFolder } from "../../system/files.ts";

const PREFIX = "lagan-import-";

export const removeImportFolder = (folder: string): void =>
  attempt(`remove ${folder}`, () => fs.rmSync(folder, { recursive: true, force: true }));

/** A killed import cannot remove its folder. Another user's cannot be removed, which is no fault. */
export function removeAbandonedImports(): void {
  for (const { name } of unlessFault(() => listFolder(os.tmpdir())) ?? []) {
    if (!new RegExp(`^${PREFIX}\\w{6}$`).test(name)) continue;
    const folder = path.join(os.tmpdir(), name);
    const changedAt = fs.lstatSync(folder, { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
    if (Date.now() - changedAt > HOUR_MS) unlessFault(() => removeImportFolder(folder));
  }
}

export function makeImportFolder(): string {
  removeAbandonedImports();
  return attempt("make a temporary folder", () => fs.mkdtempSync(path.join(os.tmpdir(), PREFIX)));
}
