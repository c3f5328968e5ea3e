// What the diet's plugin has been told to do.
import path from "node:path";
import { unlessFault } from "../../../base/errors.ts";
import { asArray, asObject, asString, parseJson, valueAt } from "../../../base/json.ts";
import { dietFolder } from "../../../store/home.ts";
import { readWhole } from "../../../system/files.ts";
import { parseHandEdited } from "../../../system/hand-edited.ts";
import { userSettingsFile } from "../locate.ts";
import { DIET_FILE, type DietSetup } from "../plugin-files.ts";

/** The client's variable that names folders to load plugins from. */
export const PLUGIN_DIRS = "CLAUDE_CODE_PLUGIN_DIRS";
export const PLUGIN_DIRS_KEYS = ["env", PLUGIN_DIRS];

/** Asks the settings and not lagan's record of them, since the user can edit the variable. */
function isLoaded(home: string): boolean {
  const file = userSettingsFile();
  const settings = unlessFault(() => parseHandEdited(file, readWhole(file)).value);
  const folders = asString(valueAt(settings, PLUGIN_DIRS_KEYS))?.split(path.delimiter) ?? [];
  return folders.includes(dietFolder(home));
}

/** After an undo the folder stays, for the sessions that are running, and counts for nothing. */
export function readDietSetup(home: string): DietSetup {
  const text =
    isLoaded(home) && unlessFault(() => readWhole(path.join(dietFolder(home), DIET_FILE)).toString());
  const { deferred, shortened } = asObject(parseJson(text || "")) ?? {};
  return { version: 1, deferred: asArray(deferred).map(String), shortened: asArray(shortened).map(String) };
}
