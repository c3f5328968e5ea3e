// What the diet's plugin has been told to do.
import path from "node:path";
import { unlessFault } from "../base/errors.ts";
import { asArray, asObject, parseJson } from "../base/json.ts";
import { DIET_FILE, type DietSetup } from "../clients/claude-code/plugin-setup.ts";
import { dietFolder } from "../store/home.ts";
import { readChanges } from "../store/journals/settings-changes.ts";
import { readWhole } from "../system/files.ts";

/** The client's variable that names folders to load plugins from. */
export const PLUGIN_DIRS = "CLAUDE_CODE_PLUGIN_DIRS";

/** After an undo the folder stays, for the sessions that are running, and counts for nothing. */
export function readDietSetup(home: string): DietSetup {
  const isLoaded = readChanges(home).some(({ keys }) => keys.includes(PLUGIN_DIRS));
  const text = isLoaded
    ? unlessFault(() => readWhole(path.join(dietFolder(home), DIET_FILE)).toString())
    : undefined;
  const { deferred, shortened } = asObject(parseJson(text ?? "")) ?? {};
  return { version: 1, deferred: asArray(deferred).map(String), shortened: asArray(shortened).map(String) };
}
