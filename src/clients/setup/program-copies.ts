// Frees the copies of earlier builds under `program/`. Old pointers and running sessions name a copy's
// entry files, so those stay, as one line each that runs a newer copy.
import fs from "node:fs";
import path from "node:path";
import { asObject, asString, parseJson } from "../../base/json.ts";
import { installedSetupFile, programFolder } from "../../store/home.ts";
import { replaceFile } from "../../system/drafts.ts";
import { listFolder, readWhole, removeFile } from "../../system/files.ts";

const ENTRY_FILES = ["lagan.js", "plugin-helper.js"];
/** Tells Node that the files are modules. It is the last file of a copy to be written. */
const MANIFEST = "package.json";

/** The latest copy stays, and so does the one that the installed plugin runs. */
export function spareProgramCopies(home: string): { spare: string[]; latest: string } {
  const setup = installedSetupFile(home);
  const helper = fs.existsSync(setup) && asString(asObject(parseJson(readWhole(setup).toString()))?.helper);
  const copies = listFolder(programFolder(home))
    .filter((entry) => entry.isDirectory() && /^\d[\w.+-]*-[0-9a-f]{12}$/.test(entry.name))
    .map(({ name }) => path.join(programFolder(home), name))
    .filter(
      (folder) =>
        fs.existsSync(path.join(folder, MANIFEST)) && listFolder(folder).length > ENTRY_FILES.length + 1,
    )
    .toSorted((a, b) => fs.statSync(b).mtimeMs - fs.statSync(a).mtimeMs);
  const [latest = "", ...older] = copies;
  return {
    latest,
    spare: older.filter((folder) => !helper || path.basename(path.dirname(helper)) !== path.basename(folder)),
  };
}

export function retireProgramCopy(folder: string, latest: string): void {
  for (const name of ENTRY_FILES)
    replaceFile(
      path.join(folder, name),
      `import ${JSON.stringify(`../${path.basename(latest)}/${name}`)};\n`,
    );
  for (const { name } of listFolder(folder))
    if (name !== MANIFEST && !ENTRY_FILES.includes(name)) removeFile(path.join(folder, name));
}
