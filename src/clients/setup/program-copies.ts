// Retires the copies of earlier builds under `program/`. Old pointers name a copy's command, which becomes one line
// that runs a newer copy. Its helper cannot be passed on like that: an open session still runs the old plugin, which
// only the helper of its own build understands. So the rest of the copy stays until such sessions should have ended.
import fs from "node:fs";
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { DAY_MS } from "../../base/time.ts";
import { installedSetupFile, programFolder } from "../../store/home.ts";
import { replaceFile } from "../../system/drafts.ts";
import { listFolder, readWhole, removeFile } from "../../system/files.ts";
import { clientsWith } from "../registry.ts";
import { readText } from "./settings-file.ts";

const COMMAND = "lagan.js";
const HELPER = "plugin-helper.js";
/** Tells Node that the files are modules. It is the last file of a copy to be written. */
const MANIFEST = "package.json";
const LASTING_FILES = [COMMAND, HELPER, MANIFEST];

const KEPT_FOR_OPEN_SESSIONS_MS = 7 * DAY_MS;
const FORWARDING = 'import "../';
const FREED_HELPER = `process.stderr.write('lagan was upgraded; run "lagan install" for this client, and restart the session');
process.exitCode = 1;
`;

export interface ProgramCopies {
  readonly latest: string;
  /** Their commands are yet to be passed on to the latest. */
  readonly replaced: readonly string[];
  /** They were replaced long enough ago to be freed. */
  readonly spare: readonly string[];
}

/** When the copy's command was passed on, if it has been. */
function replacedAt(folder: string): number | undefined {
  const file = path.join(folder, COMMAND);
  const isForwarding = fs.existsSync(file) && readWhole(file).toString().startsWith(FORWARDING);
  return isForwarding ? fs.statSync(file).mtimeMs : undefined;
}

/** The texts in which each installed plugin or module names the copy that it runs. */
async function readInstalledSetups(home: string): Promise<string[]> {
  const extensions = await Promise.all(clientsWith("extension").map((client) => client.extension()));
  const files = [installedSetupFile(home), ...extensions.map((extension) => extension.installedFile())];
  return files.map((file) => unlessFault(() => readText(file)) ?? "");
}

/** The latest copy stays whole, and so does any that is still installed in a client. */
export async function sortProgramCopies(home: string): Promise<ProgramCopies> {
  const setups = await readInstalledSetups(home);
  const isUnused = (folder: string): boolean => !setups.some((text) => text.includes(path.basename(folder)));
  const copies = listFolder(programFolder(home))
    .filter((entry) => entry.isDirectory() && /^\d[\w.+-]*-[0-9a-f]{12}$/.test(entry.name))
    .map(({ name }) => path.join(programFolder(home), name))
    .filter(
      (folder) =>
        fs.existsSync(path.join(folder, MANIFEST)) && listFolder(folder).length > LASTING_FILES.length,
    )
    .toSorted((a, b) => fs.statSync(b).mtimeMs - fs.statSync(a).mtimeMs);
  const [latest = "", ...older] = copies.filter((folder) => replacedAt(folder) === undefined);
  const keptSince = Date.now() - KEPT_FOR_OPEN_SESSIONS_MS;
  return {
    latest,
    replaced: older.filter(isUnused),
    spare: copies.filter((folder) => isUnused(folder) && (replacedAt(folder) ?? Infinity) < keptSince),
  };
}

export function retireProgramCopies({ latest, replaced, spare }: ProgramCopies): void {
  for (const folder of replaced)
    replaceFile(path.join(folder, COMMAND), `${FORWARDING}${path.basename(latest)}/${COMMAND}";\n`);
  for (const folder of spare) {
    replaceFile(path.join(folder, HELPER), FREED_HELPER);
    for (const { name } of listFolder(folder))
      if (!LASTING_FILES.includes(name)) removeFile(path.join(folder, name));
  }
}
