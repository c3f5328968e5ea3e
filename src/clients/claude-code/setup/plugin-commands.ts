// Runs those of Claude Code's plugin commands that write the user's settings.
//
// Each rewrites the whole file: it reorders keys, changes line ends and drops values that it finds invalid. So
// the text from before is held in memory and written again, with only the plugin's own two keys spliced in or
// out. No copy of the file, which can hold secrets, is stored.
import { isDeepStrictEqual } from "node:util";
import { unlessFault } from "../../../base/errors.ts";
import { asObject, isObject } from "../../../base/json.ts";
import { PLUGIN_NAME } from "../../setup/program-folder.ts";
import { askClient } from "../launch.ts";
import { userSettingsFile } from "../locate.ts";
import { readIntactChanges, withSettingsLock } from "../../../store/journals/settings-changes.ts";
import { nodeAt, withEntry, withSourceAt } from "../../setup/json-splices.ts";
import { PLUGIN_ID } from "./plugin-folder.ts";
import { settingIn, SettingsDraft } from "./settings-edits.ts";

export const ENABLED_KEYS = ["enabledPlugins", PLUGIN_ID];
const OWN_KEYS = [ENABLED_KEYS, ["extraKnownMarketplaces", PLUGIN_NAME]];

/** Whether `after` has nothing that `before` lacks. The client drops values and turns numbers into strings. */
function addsNothing(before: unknown, after: unknown): boolean {
  if (Array.isArray(after))
    return Array.isArray(before) && after.every((item) => before.some((each) => addsNothing(each, item)));
  if (isObject(after))
    return Object.entries(after).every(([key, value]) => addsNothing(asObject(before)?.[key], value));
  return before === after || JSON.stringify(before) === after;
}

/** Keeps what another program has set while the command ran. */
function carryOver(draft: SettingsDraft, keys: readonly string[], value: unknown): void {
  if (OWN_KEYS.some((own) => isDeepStrictEqual(own, keys))) return;
  const before = draft.valueAt(keys);
  if (addsNothing(before, value)) return;
  const source = JSON.stringify(value);
  if (isObject(before) && isObject(value))
    for (const [key, inner] of Object.entries(value)) carryOver(draft, [...keys, key], inner);
  else if (nodeAt(draft.text, keys)) draft.text = withSourceAt(draft.text, keys, source);
  else
    draft.text = withEntry(draft.text, keys.slice(0, -1), `${JSON.stringify(keys.at(-1))}: ${source}`).text;
}

/** Gives one of the plugin's keys the value that the client gave it. False if something is in its way. */
function follow(draft: SettingsDraft, keys: readonly string[], value: unknown): boolean {
  if (isDeepStrictEqual(draft.valueAt(keys), value)) return true;
  const recorded = draft.changes.filter(
    (change) => change.file === draft.file && isDeepStrictEqual(change.keys, keys),
  );
  // The key is lagan's whatever it holds now. With no record, the client made the object around it.
  if (draft.valueAt(keys) !== undefined) draft.remove(keys, recorded.at(-1)?.foundDepth ?? 0);
  draft.changes = draft.changes.filter((change) => !recorded.includes(change));
  return value === undefined || draft.add("install", { keys, value });
}

export function runPluginCommand(home: string, ...args: string[]): void {
  withSettingsLock(home, () => {
    const file = userSettingsFile();
    const recorded = unlessFault(() => readIntactChanges(home));
    // The client says what is wrong with a file that cannot be parsed.
    const draft = unlessFault(() => new SettingsDraft(file, recorded ?? []));
    try {
      askClient(["plugin", ...args]);
    } finally {
      const after = unlessFault(() => settingIn(file, []));
      if (draft && after && OWN_KEYS.every((keys) => follow(draft, keys, settingIn(file, keys)))) {
        carryOver(draft, [], after);
        // A damaged record is not written over, so that an undo can still tell the user of it.
        if (recorded) draft.save(home);
        else draft.write();
      }
    }
  });
}
